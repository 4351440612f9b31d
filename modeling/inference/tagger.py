"""Text → entities with exact probabilities."""

import math
import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

import torch
from transformers.utils import cached_file

from ..chain import LinearChain
from ..decoding import choose_spans, span_probabilities
from ..encoder import length_batches
from ..hub.loading import EXPORTED, load, read_config
from ..schemes import Span
from ..views.pages import Picture
from .answers import MAX_ANSWERS, answer_log_probability, best_answers, best_joined
from .constraints import known_type
from .devices import choose_device, has_fast_bf16
from .exported import load_exported
from .gazetteer import Gazetteer
from .texts import Rules, Text, blocks, prepare

Entity = dict[str, Any]

_FIRST_PROCESS = os.getpid()
_LOWEST_THRESHOLD = 0.001
_ALTERNATIVES_FROM = 0.01
_PRECISIONS = {"fp32": torch.float32, "bf16": torch.bfloat16, "fp16": torch.float16}


class Tagger:
    """Tags a text, or an iterable of texts or word lists. docs/tagging.md has the options of a call.

    Args:
        model_name_or_path: a trained or exported tagger, in a folder or on the Hub.
        device: by default a GPU if there is one.
        split_sentences: by default, a model that was trained on sentences gets a long text sentence by sentence.
            With False the answer is the stock pipeline's.
        precision: of the encoder and the head: fp32, bf16, fp16, or auto for bf16 where the hardware has it.
        hub: `revision`, `token`, `cache_dir`, `local_files_only`.

    >>> tagger = Tagger("tests/checkpoints/format-1")
    >>> [(entity["word"], entity["entity_group"]) for entity in tagger("We met Mara Voss", force=[(7, 16, "PER")])]
    [('Mara Voss', 'PER')]
    """

    _origin: tuple[Any, ...] = ()

    def __init__(
        self,
        model_name_or_path: str | os.PathLike,
        device: str | int | torch.device | None = None,
        *,
        split_sentences: bool | None = None,
        precision: str = "fp32",
        **hub: Any,
    ) -> None:
        if precision not in (*_PRECISIONS, "auto"):
            raise ValueError(f"precision must be auto or one of {', '.join(_PRECISIONS)}, but is {precision!r}.")
        if read_config(model_name_or_path, **hub).get("model_type") == EXPORTED:
            if choose_device(device if device is not None else "cpu").type != "cpu" or precision in ("bf16", "fp16"):
                raise ValueError(f"{model_name_or_path} is an export, which runs on a CPU in its own precision.")
            device, precision = "cpu", "fp32"
            model, tokenizer = load_exported(model_name_or_path, **hub)
        else:
            device = choose_device(device)
            model, tokenizer = load(model_name_or_path, **hub)
        self._adopt(model.to(device), tokenizer, split_sentences, precision)
        # A download lies in a folder that is named after its commit.
        config = cached_file(os.fspath(model_name_or_path), "config.json", **hub)
        stamp = os.path.getmtime(config) if os.path.isdir(model_name_or_path) else os.path.dirname(config)
        self._origin = os.fspath(model_name_or_path), str(device), precision, hub, stamp

    @classmethod
    def from_model(cls, model: Any, tokenizer: Any, *, split_sentences: bool | None = None) -> "Tagger":
        """A tagger over a model in memory, on the model's device."""
        tagger = cls.__new__(cls)
        tagger._adopt(model, tokenizer, split_sentences, "fp32")
        return tagger

    def _adopt(self, model: Any, tokenizer: Any, split_sentences: bool | None, precision: str) -> None:
        self.model, self.tokenizer, self.split_sentences = model.eval(), tokenizer, split_sentences
        self._lattice = model.crf.lattice
        fast = "bf16" if has_fast_bf16(model.device.type) else "fp32"
        self._precision = _PRECISIONS[fast if precision == "auto" else precision]

    def __reduce_ex__(self, protocol: Any) -> Any:
        """Another process, as of `datasets.map`, loads the model again; the weights are neither sent nor hashed."""
        if not self._origin:
            return super().__reduce_ex__(protocol)
        return _reload, (self.split_sentences, *self._origin)

    def __call__(
        self,
        texts: Any,
        *,
        threshold: float | None = None,
        alternatives: bool = False,
        **constraints: Any,
    ) -> Any:
        """A list of entities for a text; for several texts, a list of those."""
        found = list(self.stream(texts, threshold=threshold, alternatives=alternatives, **constraints))
        return found[0] if _is_one(texts) else found

    def stream(
        self, texts: Any, *, threshold: float | None = None, alternatives: bool = False, **constraints: Any
    ) -> Iterator[list[Entity]]:
        """Each text's entities in turn, in memory that does not grow with the number of texts."""
        for text in self._read(self._prepare(texts, **constraints), candidate_floor(threshold, alternatives)):
            yield self._entities(text, threshold, alternatives)

    def nbest(self, texts: Any, k: int, **constraints: Any) -> Any:
        """The k most probable answers, as dicts of `entities` and `probability`; for several texts, a list of those."""
        if not 1 <= k <= MAX_ANSWERS:
            raise ValueError(f"k must be 1 to {MAX_ANSWERS:,}, but is {k}.")
        found = [self._answers(text, k) for text in self._read(self._prepare(texts, **constraints), k=k)]
        return found[0] if _is_one(texts) else found

    def uncertainty(self, texts: Any, **constraints: Any) -> Any:
        """One minus the probability of a text's whole answer; for several texts, a list of those."""
        read = self._read(self._prepare(texts, **constraints), whole=True)
        found = [abs(math.expm1(text.log_probability)) for text in read]
        return found[0] if _is_one(texts) else found

    def show(self, text: str, **options: Any) -> Picture:
        """The text with its entities, for a notebook or `print`. `options` are those of a call."""
        return Picture(text, self(text, **options), self._lattice.types)

    def _prepare(
        self,
        texts: Any,
        *,
        force: Sequence[Any] = (),
        forbid: Sequence[Any] = (),
        types: Iterable[str] | None = None,
        gazetteer: Any = None,
        gazetteer_bonus: float | None = None,
    ) -> Iterator[Text]:
        if force or forbid:
            if not isinstance(texts, str):
                raise ValueError("force and forbid are for one string; else give dicts of text, force and forbid.")
            texts = {"text": texts, "force": force, "forbid": forbid}
        known, rule = self._lattice.types, self.tokenizer.word_rule
        if gazetteer is not None and not isinstance(gazetteer, Gazetteer):
            gazetteer = Gazetteer(gazetteer, known, rule)
        wanted = (
            None
            if types is None
            else [known_type(one, known) for one in ([types] if isinstance(types, str) else types)]
        )
        rules = Rules(wanted, gazetteer, gazetteer_bonus)
        limit = {None: self.model.config.split_above or math.inf, True: 0, False: math.inf}[self.split_sentences]
        return (prepare(item, self._lattice, rule, limit, rules) for item in ([texts] if _is_one(texts) else texts))

    def _chains(
        self, passages: Sequence[list[str]], pos: Sequence[list[str] | None]
    ) -> Iterator[tuple[list[int], LinearChain]]:
        """Batches of word lists of like length, by their indices, with the model's distribution over each."""
        _calm_a_fork()
        device = self.model.device
        for indices in length_batches([len(words) for words in passages], 2048 if device.type == "cpu" else 16384):
            tags = [pos[index] for index in indices]
            batch = self.tokenizer(
                [passages[index] for index in indices],
                is_split_into_words=True,
                pos_tags=None if None in tags else tags,
                padding=True,
                padding_side="right",
                return_tensors="pt",
            )
            with torch.inference_mode(), torch.autocast(device.type, self._precision, self._precision != torch.float32):
                chain = self.model.chain(**batch.to(device))
            yield indices, chain

    def _read(self, texts: Iterable[Text], floor: float = 2.0, whole: bool = False, k: int = 0) -> Iterator[Text]:
        """Fill in each text's answer and the spans above `floor`; if asked, its `whole` probability or `k` best."""
        lattice = self._lattice
        for block in blocks(texts, lambda text: len(text.sentence.words)):
            parts = [(text, start, end) for text in block for start, end in text.parts]
            words = [text.sentence.words[start:end] for text, start, end in parts]
            pos = [text.sentence.pos and text.sentence.pos[start:end] for text, start, end in parts]
            for indices, chain in self._chains(words, pos):
                batch = [parts[index] for index in indices]
                if any(text.weights is not None for text, _, _ in batch):
                    weights = torch.zeros(chain.emissions.shape)
                    for row, (text, start, end) in enumerate(batch):
                        if text.weights is not None:
                            weights[row, : end - start] = torch.from_numpy(text.weights[start:end, lattice.state_label])
                    chain = chain.restrict(weights)
                self._query(chain, batch, floor, whole, k)
            yield from block

    def _query(self, chain: LinearChain, batch: list[tuple[Text, int, int]], floor: float, whole: bool, k: int) -> None:
        lattice, answer = self._lattice, self.model.crf.decode(chain)
        chain = chain.temper(self.model.config.span_temperature)
        answers = [answer]
        for (text, start, end), ids in zip(batch, answer.tolist(), strict=True):
            text.answer += (_shifted(span, start) for span in lattice.spans(ids[: end - start]))
        if whole:
            for (text, _, _), log_probability in zip(
                batch, answer_log_probability(chain, lattice, answer), strict=True
            ):
                text.log_probability += log_probability
        if k:
            answers = [torch.full_like(answer, -1) for _ in range(k)]
            for row, ((text, start, end), ranked) in enumerate(
                zip(batch, best_answers(chain, lattice, k), strict=True)
            ):
                text.ranked[start] = ranked
                for labels, (_, ids) in zip(answers, ranked, strict=False):
                    labels[row, : end - start] = labels.new_tensor(ids)
        for labels in answers:
            for (text, start, _), probabilities in zip(
                batch, span_probabilities(chain, lattice, floor, labels), strict=True
            ):
                text.probabilities.update({_shifted(span, start): value for span, value in probabilities.items()})

    def _entities(self, text: Text, threshold: float | None = None, alternatives: bool = False) -> list[Entity]:
        if threshold is not None:
            text.answer = choose_spans(text.probabilities, max(threshold, _LOWEST_THRESHOLD))
        text.answer.sort()
        entities = [text.entity(span) for span in text.answer]
        if alternatives:
            owners = {word: index for index, span in enumerate(text.answer) for word in range(span.start, span.end)}
            for entity in entities:
                entity["alternatives"] = []
            losers = [span for span, value in text.probabilities.items() if value >= _ALTERNATIVES_FROM]
            for span in sorted(set(losers) - set(text.answer), key=lambda span: (-text.probabilities[span], span)):
                for index in {owners[word] for word in range(span.start, span.end) if word in owners}:
                    entities[index]["alternatives"].append(text.entity(span))
        return entities

    def _answers(self, text: Text, k: int) -> list[dict[str, Any]]:
        ranked = best_joined([text.ranked[start] for start, _ in text.parts], k)
        return [
            {"entities": [text.entity(span) for span in self._lattice.spans(ids)], "probability": math.exp(weight)}
            for weight, ids in ranked
        ]


def _is_one(texts: Any) -> bool:
    return isinstance(texts, str | Mapping)


def _shifted(span: Span, by: int) -> Span:
    return Span(span.start + by, span.end + by, span.type)


def candidate_floor(threshold: float | None, alternatives: bool) -> float:
    if threshold is not None and not 0 <= threshold <= 1:
        raise ValueError(f"threshold is a probability, from 0 to 1, but is {threshold}.")
    return min(
        2.0 if threshold is None else max(threshold, _LOWEST_THRESHOLD), _ALTERNATIVES_FROM if alternatives else 2.0
    )


def _calm_a_fork() -> None:
    """With several threads, a forked process would wait for its parent's for ever."""
    if os.getpid() != _FIRST_PROCESS:
        torch.set_num_threads(1)


def _reload(split: bool | None, name: str, device: str, precision: str, hub: dict[str, Any], stamp: Any) -> Tagger:
    """`stamp` tells a retrained model from the one before it, to whoever hashes the pickle."""
    _calm_a_fork()
    return Tagger(name, device, split_sentences=split, precision=precision, **hub)
