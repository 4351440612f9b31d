"""Text → entities with exact probabilities."""

import copy
import io
import math
import os
import tempfile
from collections.abc import Iterable, Iterator
from functools import partial
from pathlib import Path
from typing import SupportsIndex, TypedDict, Unpack, overload

import torch

from ..data.documents import Corpus
from ..data.entity_tables import entity_columns
from ..data.formats.contract import Entity, ReadOptions
from ..data.inputs import Data, read_data, rereadable
from ..data.reading import Reading, warn_about
from ..encoder_transformer import HubOptions
from ..hub.publishing import push
from ..hub.saving import save_tagger
from ..inference.beliefs import MAX_ANSWERS, Beliefs, Threshold, check_threshold
from ..inference.devices import Device, choose_device, choose_precision, lost_in_fork
from ..inference.predictor import Predictor
from ..modeling_localcrf import LocalCRFPreTrainedModel
from ..redaction.placeholders import redacted
from ..redaction.recall import Expectation, expectation
from ..redaction.redactor import THRESHOLD, Redactor, words_to_keep
from ..scoring.evaluation import Results, evaluate_model
from ..scoring.matching_data import read_for
from ..storage.finding_models import SavedModel, find_model
from ..tokenization_localcrf import LocalCRFTokenizer
from ..views.pages import Picture
from .edits import Snapshot
from .questions import Facts, One, Several, is_one, questions, rules_of, unchecked_rules
from .tables import Frame, table_of

Keep = str | os.PathLike | Iterable[str] | None


class RankedAnswer(TypedDict):
    entities: list[Entity]
    probability: float


class Tagger:
    """Tags a text, or an iterable of texts or word lists. docs/tagging.md has the options of a call.

    Args:
        model_name_or_path: a trained or exported tagger, in a folder or on the Hub.
        device: by default a GPU if there is one.
        split_sentences: by default, a model that was trained on sentences gets a long text sentence by sentence.
            With False the answer is the stock pipeline's.
        precision: of the encoder and the head: fp32, bf16, fp16, or auto for bf16 where the hardware has it.
        layer: the only one to answer for, of a model with several annotation layers.
        hub: `revision`, `token`, `cache_dir`, `local_files_only`.

    >>> tagger = Tagger("tests/checkpoints/format-1")
    >>> [(entity["word"], entity["entity_group"]) for entity in tagger("We met Mara Voss", force=[(7, 16, "PER")])]
    [('Mara Voss', 'PER')]
    >>> tagger.evaluate("examples/test.conll")["support"]
    27
    """

    _saved: SavedModel | None = None
    _card: str | None = None  # Of a model whose folder is gone.
    _in_fork: Predictor | None = None
    _as_loaded: Snapshot | None = None  # Taken when the model or the tokenizer is first handed out.

    def __init__(
        self,
        model_name_or_path: str | os.PathLike,
        device: Device = None,
        *,
        split_sentences: bool | None = None,
        precision: str = "fp32",
        layer: str | None = None,
        **hub: Unpack[HubOptions],
    ) -> None:
        self._saved, self._precision = find_model(model_name_or_path, **hub), precision
        self._predictor = Predictor.load(self._saved, device, precision, split_sentences).only(layer)

    @classmethod
    def from_model(
        cls,
        model: LocalCRFPreTrainedModel,
        tokenizer: LocalCRFTokenizer,
        *,
        split_sentences: bool | None = None,
        precision: str = "fp32",
        card: str | None = None,
        layer: str | None = None,
    ) -> "Tagger":
        """A tagger over a model in memory, on the model's device. `card` is the README.md to save with it."""
        tagger = cls.__new__(cls)
        dtype = choose_precision(precision, model.device)
        predictor = Predictor(model, tokenizer, split_sentences=split_sentences, precision=dtype, layer=layer)
        tagger._predictor, tagger._card = predictor, card  # noqa: SLF001
        return tagger

    def _editable(self) -> Predictor:
        if self._saved is not None and self._as_loaded is None:
            self._as_loaded = Snapshot(self._predictor)
        return self._predictor

    def _is_edited(self) -> bool:
        return self._as_loaded is not None and not self._as_loaded.matches(self._predictor)

    def _same_files(self) -> SavedModel | None:
        """Those that still hold exactly this model."""
        return self._saved if self._saved and self._saved.is_unchanged() and not self._is_edited() else None

    @property
    def model(self) -> LocalCRFPreTrainedModel:
        return self._editable().model

    @model.setter
    def model(self, model: LocalCRFPreTrainedModel) -> None:
        self._editable().model = model.eval()
        self._predictor = self._predictor.only(self._predictor.chosen_layer)  # Its labels may differ.

    @property
    def tokenizer(self) -> LocalCRFTokenizer:
        return self._editable().tokenizer

    @tokenizer.setter
    def tokenizer(self, tokenizer: LocalCRFTokenizer) -> None:
        self._editable().tokenizer = tokenizer

    @property
    def split_sentences(self) -> bool | None:
        return self._predictor.split_sentences

    @split_sentences.setter
    def split_sentences(self, split: bool | None) -> None:
        self._predictor.split_sentences = split

    def __reduce_ex__(self, protocol: SupportsIndex) -> str | tuple[object, ...]:
        """While its files hold the same model, another process loads them again: no weights are sent or hashed."""
        device = str(self._predictor.model.device)
        if saved := self._same_files():
            return _reload, (saved, device, self._precision, self.split_sentences, self._predictor.chosen_layer)
        state = vars(self) | {"_predictor": copy.copy(self._predictor), "_in_fork": None}
        if device == "cpu":
            return _restore, (state,)
        torch.save(state, packed := io.BytesIO())  # The other process may be unable to use this device.
        return _restore_on, (packed.getvalue(), device)

    def _usable(self) -> Predictor:
        """A forked process inherits a model on a GPU that it cannot use, and loads one of its own."""
        device = self._predictor.model.device
        if not lost_in_fork(device):
            return self._predictor
        saved = self._same_files()
        if saved is None:
            raise ValueError("A forked process cannot use a model on a GPU; save it and load it, or drop num_proc.")
        if self._in_fork is None:
            loaded = Predictor.load(saved, device, self._precision, self.split_sentences)
            self._in_fork = loaded.only(self._predictor.chosen_layer)
        return self._in_fork

    def _read(self, texts: One | Several, facts: Facts) -> Iterator[Beliefs]:
        asked = questions(texts, facts, self._predictor.tokenizer.word_rule)
        return self._usable().read(asked, rules_of(facts, self._predictor))

    @overload
    def __call__(  # type: ignore[overload-overlap]
        self, texts: One, *, threshold: Threshold = None, alternatives: bool = False, **facts: Unpack[Facts]
    ) -> list[Entity]: ...

    @overload
    def __call__(
        self, texts: Several, *, threshold: Threshold = None, alternatives: bool = False, **facts: Unpack[Facts]
    ) -> list[list[Entity]]: ...

    def __call__(
        self,
        texts: One | Several,
        *,
        threshold: Threshold = None,
        alternatives: bool = False,
        **facts: Unpack[Facts],
    ) -> list[Entity] | list[list[Entity]]:
        """A list of entities for a text; for several texts, a list of those."""
        found = list(self.stream(texts, threshold=threshold, alternatives=alternatives, **facts))
        return found[0] if is_one(texts) else found

    def stream(
        self,
        texts: One | Several,
        *,
        threshold: Threshold = None,
        alternatives: bool = False,
        **facts: Unpack[Facts],
    ) -> Iterator[list[Entity]]:
        """Each text's entities in turn, in memory that does not grow with the number of texts."""
        check_threshold(threshold)
        return (row.entities for beliefs in self._read(texts, facts) for row in beliefs.rows(threshold, alternatives))

    @overload
    def nbest(self, texts: One, k: int, **facts: Unpack[Facts]) -> list[RankedAnswer]: ...  # type: ignore[overload-overlap]

    @overload
    def nbest(self, texts: Several, k: int, **facts: Unpack[Facts]) -> list[list[RankedAnswer]]: ...

    def nbest(
        self, texts: One | Several, k: int, **facts: Unpack[Facts]
    ) -> list[RankedAnswer] | list[list[RankedAnswer]]:
        """The k most probable answers, as dicts of `entities` and `probability`; for several texts, a list of those."""
        if not 1 <= k <= MAX_ANSWERS:
            raise ValueError(f"k must be 1 to {MAX_ANSWERS:,}, but is {k}.")
        self._predictor.refuse_several_layers("For nbest")
        if self._predictor.nested:
            raise ValueError("nbest is not for a model of nested spans; ask for alternatives, or give a threshold.")
        found = [
            [RankedAnswer(entities=entities, probability=math.exp(weight)) for weight, entities in answers]
            for beliefs in self._read(texts, facts)
            for answers in beliefs.nbest(k)
        ]
        return found[0] if is_one(texts) else found

    @overload
    def uncertainty(self, texts: One, **facts: Unpack[Facts]) -> float: ...  # type: ignore[overload-overlap]

    @overload
    def uncertainty(self, texts: Several, **facts: Unpack[Facts]) -> list[float]: ...

    def uncertainty(self, texts: One | Several, **facts: Unpack[Facts]) -> float | list[float]:
        """One minus the probability of a text's whole answer; for several texts, a list of those."""
        found = [
            abs(math.expm1(value)) for beliefs in self._read(texts, facts) for value in beliefs.log_probabilities()
        ]
        return found[0] if is_one(texts) else found

    def table(
        self, frame: Frame, column: str = "text", *, threshold: Threshold = None, **facts: Unpack[Facts]
    ) -> Frame:
        """A DataFrame or a `datasets` data set with a row an entity: `id`, the other columns, and the entity's keys."""
        keys = entity_columns(self._predictor.layer is not None)
        return table_of(frame, column, lambda texts: self.stream(iter(texts), threshold=threshold, **facts), keys)

    def _redactor(self, facts: Facts, keep: Keep, identifiers: bool) -> Redactor:
        rules = unchecked_rules({"propagate": True, **facts}, self._predictor)
        return Redactor(self._usable(), rules, words_to_keep(keep), identifiers)

    @overload
    def redact(  # type: ignore[overload-overlap]
        self,
        texts: One,
        *,
        threshold: float = ...,
        consistent: bool = ...,
        keep: Keep = ...,
        identifiers: bool = ...,
        **facts: Unpack[Facts],
    ) -> str: ...

    @overload
    def redact(
        self,
        texts: Several,
        *,
        threshold: float = ...,
        consistent: bool = ...,
        keep: Keep = ...,
        identifiers: bool = ...,
        **facts: Unpack[Facts],
    ) -> list[str]: ...

    def redact(
        self,
        texts: One | Several,
        *,
        threshold: float = THRESHOLD,
        consistent: bool = False,
        keep: Keep = None,
        identifiers: bool = True,
        **facts: Unpack[Facts],
    ) -> str | list[str]:
        """The text with each entity replaced by `[TYPE]`. Some entities stay visible.

        Args:
            threshold: it also hides each word whose probability of being in an entity reaches this.
            consistent: number the names of a text, as in `[PER_1]`.
            keep: words and phrases never to hide, or a file with one on each line.
            identifiers: also hide e-mail addresses, phone numbers, card numbers and IBANs.
        """
        check_threshold(threshold)
        found = self._redactor(facts, keep, identifiers).findings(
            questions(texts, facts, self._predictor.tokenizer.word_rule)
        )
        results = [one.text for one in redacted(found, threshold, consistent)]
        return results[0] if is_one(texts) else results

    def redaction_threshold(
        self, data: Data, recall: float, *, keep: Keep = None, identifiers: bool = True, **facts: Unpack[Facts]
    ) -> Expectation:
        """The `threshold` at which `redact` hides this share of the annotated entities' characters, and its scores."""
        redactor = self._redactor(facts, keep, identifiers)
        return expectation(redactor.findings(_annotated(self._predictor, data, {})[1]), redactor.types, recall)

    def show(
        self, text: str, *, threshold: Threshold = None, alternatives: bool = False, **facts: Unpack[Facts]
    ) -> Picture:
        """The text with its entities, for a notebook or `print`. The options are those of a call."""
        return Picture(text, self(text, threshold=threshold, alternatives=alternatives, **facts), self._predictor.types)

    def evaluate(self, data: Data, *, threshold: Threshold = None, **options: Unpack[Reading]) -> Results:
        """The scores of `localcrf evaluate --json`, on any data that `train` takes. `options` are those of `read`."""
        return evaluate_model(*_annotated(self._usable(), data, options), threshold).results

    def save(self, folder: str | os.PathLike, *, overwrite: bool = False) -> None:
        """Write the model, its tokenizer, code and card. A model that is there is replaced only with `overwrite`."""
        save_tagger(self._predictor, self._saved, self._card, Path(folder), overwrite)

    def push_to_hub(
        self,
        repo_id: str,
        *,
        private: bool | None = None,
        revision: str | None = None,
        create_pr: bool = False,
        commit_message: str = "Upload the tagger",
        token: str | None = None,
    ) -> str:
        """The commit of `localcrf push`. Returns its address."""
        with tempfile.TemporaryDirectory() as scratch:
            folder = Path(scratch, repo_id.rpartition("/")[2].strip(".") or "tagger")
            self.save(folder)
            return push(folder, repo_id, private, revision, create_pr, commit_message, token)


def _annotated(predictor: Predictor, data: Data, options: Reading) -> tuple[Predictor, Corpus, str]:
    name = os.fspath(data) if isinstance(data, str | os.PathLike) else "the data"
    predictor, corpus = read_for(predictor, partial(read_data, rereadable(data), name), ReadOptions(**options))
    warn_about(corpus, name)
    return predictor, corpus, name


def _reload(
    saved: SavedModel, device: str, precision: str, split_sentences: bool | None, layer: str | None = None
) -> Tagger:
    """The stamp in `saved` also tells a retrained model from the one before it, to whoever hashes the pickle."""
    return Tagger(saved.place, device, split_sentences=split_sentences, precision=precision, layer=layer, **saved.hub)


def _restore(state: dict[str, object]) -> Tagger:
    tagger = Tagger.__new__(Tagger)
    vars(tagger).update(state)
    return tagger


def _restore_on(packed: bytes, device: str) -> Tagger:
    state = torch.load(io.BytesIO(packed), "cpu", weights_only=False)  # It is part of a pickle.
    state["_predictor"].model.to(choose_device(device))
    return _restore(state)
