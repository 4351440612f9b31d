"""Text → entities with exact probabilities."""

import math
import os
import tempfile
from collections.abc import Iterable, Iterator, Sized
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, SupportsIndex, TypedDict, Unpack, cast, overload

from tqdm.auto import tqdm

from ..data.documents import Corpus
from ..data.entity_tables import entity_columns
from ..data.formats.contract import Entity, ReadOptions
from ..data.inputs import Data, read_data, rereadable
from ..data.reading import Reading, warn_about
from ..inference.backends import load_backend
from ..inference.backends.contract import Backend, Device, State
from ..inference.constraints import Question, Rules
from ..inference.predictions import MAX_ANSWERS, Predictions, Threshold, check_threshold
from ..inference.predictor import Predictor
from ..redaction.placeholders import redacted
from ..redaction.recall import Expectation, expectation
from ..redaction.redactor import THRESHOLD, Redactor, words_to_keep
from ..scoring.drift import Drift, dev_profile, drift, profile_of
from ..scoring.evaluation import Results, evaluate_model
from ..scoring.matching_data import read_for
from ..storage.finding_models import SavedModel, find_model
from ..tagger_settings import HubOptions
from ..views.pages import Picture
from .questions import CallOptions, One, Several, is_one, questions, rules_of, unchecked_rules
from .tables import Frame, table_of

if TYPE_CHECKING:  # An export is used without torch. What needs torch is imported by the method that does.
    from ..modeling_localcrf import LocalCRFPreTrainedModel
    from ..tokenization_localcrf import LocalCRFTokenizer

Keep = str | os.PathLike | Iterable[str] | None


class RankedAnswer(TypedDict):
    entities: list[Entity]
    probability: float


class Tagger:
    """Finds the entities in texts, each with its probability.

    Args:
        model_name_or_path: a trained tagger, an export or a pretrained softmax model, in a folder or on the Hub.
        device: such as `"cpu"` or `"cuda:0"`. By default it is a GPU if there is one.
        split_sentences: by default, a model that was trained on sentences gets a long text sentence by sentence.
            With False the answer is that of the transformers pipeline.
        precision: of the encoder and the head: fp32, bf16, fp16, or auto for bf16 where the hardware has it.
        layer: the only one to answer for, of a model with several annotation layers.
        hub: `revision`, `token`, `cache_dir` and `local_files_only`, as in transformers.

    >>> tagger = Tagger("tests/checkpoints/format-1")
    >>> [(entity["word"], entity["entity_group"]) for entity in tagger("We met Mara Voss", force=[(7, 16, "PER")])]
    [('Mara Voss', 'PER')]
    >>> tagger.evaluate("examples/test.conll")["support"]
    27
    """

    _saved: SavedModel | None = None
    _card: str | None = None  # Of a model whose folder is gone.
    _in_fork: Backend | None = None
    _as_loaded: State | None = None  # Taken when the model or the tokenizer is first handed out.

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
        self._saved = find_model(model_name_or_path, **hub)
        self._precision = precision
        self._predictor = Predictor.load(self._saved, device, precision, split_sentences).only(layer)

    @classmethod
    def from_model(
        cls,
        model: "LocalCRFPreTrainedModel",
        tokenizer: "LocalCRFTokenizer",
        *,
        split_sentences: bool | None = None,
        precision: str = "fp32",
        card: str | None = None,
        layer: str | None = None,
    ) -> "Tagger":
        """Tag with a model that is in memory.

        Args:
            model: it stays on its device, and is put in evaluation mode.
            tokenizer: the model's own.
            split_sentences, precision, layer: as for `Tagger`.
            card: the README.md to save with it. By default one is made from the model's settings.

        Returns:
            A `Tagger` that shares the model's weights.
        """
        from ..inference.backends.pytorch import TorchBackend

        backend = TorchBackend.over(model, tokenizer, precision)
        return tagger_over(Predictor(backend, split_sentences, chosen_layer=layer), card)

    def _editable(self) -> Backend:
        if self._saved is not None and self._as_loaded is None:
            self._as_loaded = _state(self._predictor.backend)
        return self._predictor.backend

    def _is_edited(self) -> bool:
        if self._as_loaded is None:
            return False
        before = self._as_loaded
        now = _state(self._predictor.backend)
        comparable = before.contents is not None and now.contents is not None
        return before.settings != now.settings or (comparable and before.contents != now.contents)

    def _same_files(self) -> SavedModel | None:
        """Those that still hold exactly this model."""
        return self._saved if self._saved and self._saved.is_unchanged() and not self._is_edited() else None

    @property
    def model(self) -> "LocalCRFPreTrainedModel":
        """The torch model. That of an export has only its `config` and its `label_set`."""
        return cast("LocalCRFPreTrainedModel", self._editable().model)

    @model.setter
    def model(self, model: "LocalCRFPreTrainedModel") -> None:
        self._predictor = replace(self._predictor, backend=replace(self._editable(), model=model))

    @property
    def tokenizer(self) -> "LocalCRFTokenizer":
        """The model's tokenizer. That of an export has only its `word_rule`, its `language` and `cut`."""
        return cast("LocalCRFTokenizer", self._editable().tokenizer)

    @tokenizer.setter
    def tokenizer(self, tokenizer: "LocalCRFTokenizer") -> None:
        self._predictor = replace(self._predictor, backend=replace(self._editable(), tokenizer=tokenizer))

    @property
    def types(self) -> list[str]:
        """The types of entity that it finds."""
        return list(self._predictor.types)

    @property
    def split_sentences(self) -> bool | None:
        """As it was given to `Tagger`. You may change it."""
        return self._predictor.split_sentences

    @split_sentences.setter
    def split_sentences(self, split: bool | None) -> None:
        self._predictor = replace(self._predictor, split_sentences=split)

    def __reduce_ex__(self, protocol: SupportsIndex) -> str | tuple[object, ...]:
        """While its files hold the same model, another process loads them again: no weights are sent or hashed."""
        if saved := self._same_files():
            device = self._predictor.backend.device
            return _reload, (saved, device, self._precision, self.split_sentences, self._predictor.chosen_layer)
        return _restore, (vars(self) | {"_in_fork": None},)

    def _usable(self, batch_size: int | None = None) -> Predictor:
        """A forked process inherits a model on a GPU that it cannot use, and loads one of its own."""
        backend = self._predictor.backend
        if not backend.lost_in_fork:
            return self._predictor if batch_size is None else replace(self._predictor, batch_size=batch_size)
        saved = self._same_files()
        if saved is None:
            raise ValueError("A forked process cannot use a model on a GPU; save it and load it, or drop num_proc.")
        self._in_fork = self._in_fork or load_backend(saved, backend.device, self._precision)
        return replace(self._predictor, backend=self._in_fork, batch_size=batch_size)

    def _read(self, texts: One | Several, options: CallOptions) -> Iterator[Predictions]:
        asked = questions(texts, options, self._predictor.tokenizer.word_rule)
        rules = rules_of(options, self._predictor)
        predictor = self._usable(options.get("batch_size"))
        if options.get("show_progress_bar"):
            return _with_progress_bar(predictor, asked, rules, _count(texts))
        return predictor.read(asked, rules)

    @overload
    def __call__(  # type: ignore[overload-overlap]
        self, texts: One, *, threshold: Threshold = None, alternatives: bool = False, **options: Unpack[CallOptions]
    ) -> list[Entity]: ...

    @overload
    def __call__(
        self, texts: Several, *, threshold: Threshold = None, alternatives: bool = False, **options: Unpack[CallOptions]
    ) -> list[list[Entity]]: ...

    def __call__(
        self,
        texts: One | Several,
        *,
        threshold: Threshold = None,
        alternatives: bool = False,
        **options: Unpack[CallOptions],
    ) -> list[Entity] | list[list[Entity]]:
        """Find the entities in one text, or in several.

        Args:
            texts: a string; or an iterable of strings, of lists of words, or of dicts with `text` or `words` and
                maybe `pos`, `force` and `forbid`.
            threshold: keep the spans of at least this probability, instead of the best answer. A dict gives one
                for each type.
            alternatives: give each entity a list of the overlapping candidates that lost.
            options: `batch_size`, `show_progress_bar` and the constraints of `CallOptions`.

        Returns:
            For a string, a list of dicts with `entity_group`, `word`, `start`, `end` and `score`. For several texts,
            one such list for each.
        """
        found = list(self.stream(texts, threshold=threshold, alternatives=alternatives, **options))
        return found[0] if is_one(texts) else found

    def stream(
        self,
        texts: One | Several,
        *,
        threshold: Threshold = None,
        alternatives: bool = False,
        **options: Unpack[CallOptions],
    ) -> Iterator[list[Entity]]:
        """Tag texts as they come, in memory that does not grow with their number.

        Args:
            texts, threshold, alternatives, options: as for a call.

        Returns:
            An iterator over each text's list of entities.
        """
        check_threshold(threshold)
        return (
            row.entities
            for predictions in self._read(texts, options)
            for row in predictions.rows(threshold, alternatives)
        )

    @overload
    def nbest(self, texts: One, k: int, **options: Unpack[CallOptions]) -> list[RankedAnswer]: ...  # type: ignore[overload-overlap]

    @overload
    def nbest(self, texts: Several, k: int, **options: Unpack[CallOptions]) -> list[list[RankedAnswer]]: ...

    def nbest(
        self, texts: One | Several, k: int, **options: Unpack[CallOptions]
    ) -> list[RankedAnswer] | list[list[RankedAnswer]]:
        """Rank the whole answers for a text.

        Args:
            texts, options: as for a call.
            k: how many answers, up to 1,000.

        Returns:
            Dicts of `entities` and `probability`, the most probable first. For several texts, a list for each.
        """
        if not 1 <= k <= MAX_ANSWERS:
            raise ValueError(f"k must be 1 to {MAX_ANSWERS:,}, but is {k}.")
        self._predictor.refuse_several_layers("For nbest")
        if self._predictor.nested:
            raise ValueError("nbest is not for a model of nested spans; ask for alternatives, or give a threshold.")
        found = [
            [RankedAnswer(entities=entities, probability=math.exp(weight)) for weight, entities in answers]
            for predictions in self._read(texts, options)
            for answers in predictions.nbest(k)
        ]
        return found[0] if is_one(texts) else found

    @overload
    def uncertainty(self, texts: One, **options: Unpack[CallOptions]) -> float: ...  # type: ignore[overload-overlap]

    @overload
    def uncertainty(self, texts: Several, **options: Unpack[CallOptions]) -> list[float]: ...

    def uncertainty(self, texts: One | Several, **options: Unpack[CallOptions]) -> float | list[float]:
        """Say how unsure the model is of a text.

        Args:
            texts, options: as for a call.

        Returns:
            One minus the probability of the text's whole answer. For several texts, a list of those.
        """
        found = [
            abs(math.expm1(value))
            for predictions in self._read(texts, options)
            for value in predictions.log_probabilities()
        ]
        return found[0] if is_one(texts) else found

    def table(
        self, frame: Frame, column: str = "text", *, threshold: Threshold = None, **options: Unpack[CallOptions]
    ) -> Frame:
        """Tag a column of a table.

        Args:
            frame: a DataFrame or a `datasets` data set.
            column: the one with the texts.
            threshold, options: as for a call.

        Returns:
            A table of the same kind with a row for each entity: `id`, the other columns, and the entity's keys.
        """
        keys = entity_columns(self._predictor.layer is not None)
        return table_of(frame, column, lambda texts: self.stream(iter(texts), threshold=threshold, **options), keys)

    def _redactor(self, options: CallOptions, keep: Keep, identifiers: bool) -> Redactor:
        rules = unchecked_rules(CallOptions(propagate=True) | options, self._predictor)
        return Redactor(self._usable(options.get("batch_size")), rules, words_to_keep(keep), identifiers)

    @overload
    def redact(  # type: ignore[overload-overlap]
        self,
        texts: One,
        *,
        threshold: float = ...,
        consistent: bool = ...,
        keep: Keep = ...,
        identifiers: bool = ...,
        **options: Unpack[CallOptions],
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
        **options: Unpack[CallOptions],
    ) -> list[str]: ...

    def redact(
        self,
        texts: One | Several,
        *,
        threshold: float = THRESHOLD,
        consistent: bool = False,
        keep: Keep = None,
        identifiers: bool = True,
        **options: Unpack[CallOptions],
    ) -> str | list[str]:
        """Replace each entity by `[TYPE]`. Some entities stay visible.

        Args:
            texts, options: as for a call.
            threshold: it also hides each word whose probability of being in an entity reaches this.
            consistent: number the names of a text, as in `[PER_1]`.
            keep: words and phrases never to hide, or a file with one on each line.
            identifiers: also hide long numbers, codes, full dates, postcodes and addresses, by their shape.

        Returns:
            The redacted text. For several texts, a list of those.
        """
        check_threshold(threshold)
        asked = questions(texts, options, self._predictor.tokenizer.word_rule)
        found = redacted(self._redactor(options, keep, identifiers).findings(asked), threshold, consistent)
        shown = tqdm(found, "Redacting", _count(texts), unit=" texts") if options.get("show_progress_bar") else found
        results = [one.text for one in shown]
        return results[0] if is_one(texts) else results

    def redaction_threshold(
        self, data: Data, recall: float, *, keep: Keep = None, identifiers: bool = True, **options: Unpack[CallOptions]
    ) -> Expectation:
        """Find the threshold at which `redact` hides enough.

        Args:
            data: annotated texts, in any form that `train` takes.
            recall: the share of their entities' characters that must be hidden.
            keep, identifiers, options: as for `redact`.

        Returns:
            A dict of the `threshold`, its `recall` and `precision`, and how many `entities` stay `visible`.
        """
        redactor = self._redactor(options, keep, identifiers)
        return expectation(redactor.findings(_annotated(self._predictor, data, {})[1]), redactor.types, recall)

    def show(
        self, text: str, *, threshold: Threshold = None, alternatives: bool = False, **options: Unpack[CallOptions]
    ) -> Picture:
        """Show a text with its entities marked.

        Args:
            text: a string.
            threshold, alternatives, options: as for a call.

        Returns:
            A picture, which a notebook shows in colour and `print` as text.
        """
        return Picture(
            text, self(text, threshold=threshold, alternatives=alternatives, **options), self._predictor.types
        )

    def evaluate(self, data: Data, *, threshold: Threshold = None, **options: Unpack[Reading]) -> Results:
        """Score the model against annotations.

        Args:
            data: annotated texts, in any form that `train` takes.
            threshold: as for a call.
            options: those of `read`.

        Returns:
            What `localcrf evaluate --json` prints, such as `f1`, `f1_interval` and `per_type`.
        """
        return evaluate_model(*_annotated(self._usable(), data, options), threshold).results

    def drift(self, texts: One | Several, *, reference: One | Several | None = None) -> Drift:
        """Say whether unlabelled texts are so unlike the dev data that the model's score does not hold for them.

        Args:
            texts: as for a call. A few thousand words are enough.
            reference: texts on which the model is known to be good, in place of what it has kept of its dev data.

        Returns:
            What `localcrf drift --json` prints, such as `drifted`, `signs` and `advice`.
        """
        dev = dev_profile(self._predictor, "reference=") if reference is None else profile_of(self._read(reference, {}))
        return drift(dev, profile_of(self._read(texts, {})))

    def save(self, folder: str | os.PathLike, *, overwrite: bool = False) -> None:
        """Write the model, its tokenizer, its code and its card.

        Args:
            folder: where they go.
            overwrite: replace a model that is there.
        """
        from ..hub.saving import save_tagger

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
        """Publish the model in one commit, as `localcrf push` does.

        Args:
            repo_id: such as `me/tagger`. It is created if need be.
            private: whether a new repository is private.
            revision: the branch to commit to.
            create_pr: open a pull request instead.
            commit_message: its title.
            token: by default, that of `hf auth login`.

        Returns:
            The address of the commit or of the pull request.
        """
        from ..hub.publishing import push

        with tempfile.TemporaryDirectory() as scratch:
            folder = Path(scratch, repo_id.rpartition("/")[2].strip(".") or "tagger")
            self.save(folder)
            return push(folder, repo_id, private, revision, create_pr, commit_message, token)


def tagger_over(predictor: Predictor, card: str | None = None) -> Tagger:
    return _restore({"_predictor": predictor, "_card": card})


def _state(backend: Backend) -> State:
    tokenizer = backend.tokenizer
    reading = tokenizer.word_rule, tokenizer.letter_case, tokenizer.language
    words = id(tokenizer), reading, tokenizer.backend_tokenizer.get_vocab_size()
    model = backend.state()
    return State([model.settings, words], model.contents)


def _count(texts: One | Several) -> int | None:
    return 1 if is_one(texts) else len(texts) if isinstance(texts, Sized) else None


def _with_progress_bar(
    predictor: Predictor, asked: Iterable[Question], rules: Rules, total: int | None
) -> Iterator[Predictions]:
    with tqdm(desc="Tagging", total=total, unit=" texts") as bar:
        yield from predictor.read(asked, rules, lambda done: bar.update(done - bar.n))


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
