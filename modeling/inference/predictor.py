"""The one way from Documents to Posteriors: it cuts text, makes batches, and puts a chain over a backend's scores."""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, replace
from itertools import accumulate, pairwise
from typing import NamedTuple

import numpy as np

from ..data.documents import Document, Sentence, count_words, cut_by
from ..data.passages import Passage, group, passages_of, pos_of, runs, sections, words_of
from ..data.problems import quote
from ..data.sentence_ends import sentence_starts
from ..nesting import LayerPosterior
from ..storage.finding_models import SavedModel
from ..tagger_settings import TaggerConfig, settings_of
from ..tiers import layer_posteriors
from ..windows import length_batches
from ..words import BLANK, CELL, FIRST_RULES, ITEM, SPACE, line_breaks
from .backends import load_backend
from .backends.contract import Backend, Device
from .constraints import Known, Question, Rules, known_about
from .predictions import Batch, Predictions
from .propagation import propagated

BLOCK_WORDS = 20_000  # Read ahead and sorted by length. Memory is bounded by this, not by the input.
BLOCK_TEXTS = 2_000
_EVEN_BATCHES = 5  # Side by side, half the cores wait for the last batch, so each must be a small part of the work.
NO_RULES = Rules()

Progress = Callable[[int], object]  # Gets about how many texts are done, after each batch.


class _Cut(NamedTuple):
    document: Document  # In the model's words.
    passages: list[Passage]  # They hold its words in order.
    known: Known
    breaks: list[int]  # What comes before each of them.


def words_in(document: Document) -> int:
    return count_words(document.sentences)


@dataclass(eq=False)
class Predictor:
    """A model, ready to read.

    Args:
        backend: what computes the scores.
        split_sentences: whether raw text is read a sentence at a time; by default, where it is longer than the
            sentences that the model was trained on.
        batch_size: at most so many passages at a time.
        chosen_layer: the only one of the model's annotation layers to answer for.
    """

    backend: Backend
    split_sentences: bool | None = None
    batch_size: int | None = None
    chosen_layer: str | None = None

    def __post_init__(self) -> None:
        self.model = self.backend.model
        self.tokenizer = self.backend.tokenizer
        known = self.model.annotation_layers
        if self.chosen_layer is not None and self.chosen_layer not in known:
            has = f"it has {', '.join(map(str, known))}" if len(known) > 1 else "it has only one, so name none"
            raise ValueError(f"The model has no layer {quote(self.chosen_layer)}; {has}.")
        if self.batch_size is not None and self.batch_size < 1:
            raise ValueError(f"batch_size must be 1 or more, but is {self.batch_size}.")
        self.layers = {name: tiers[0].lattice for name, tiers in known.items() if self.chosen_layer in (None, name)}
        self.layer, self.label_set = next(iter(self.layers.items()))
        self.fields = [one for one in self.model.config.fields or () if one["name"] in self.label_set.types]
        self.tiers = len(known[self.layer])
        self.nested = self.tiers > 1
        self.types = list(dict.fromkeys(kind for label_set in self.layers.values() for kind in label_set.types))

    def only(self, layer: str | None) -> "Predictor":
        """A predictor that answers for one annotation layer; or with None, for all."""
        return replace(self, chosen_layer=layer)

    def identity(self) -> list[object]:
        """Values that differ between two models, wherever each lies."""
        settings = settings_of(self.model.config)
        reading = self.tokenizer.word_rule, self.tokenizer.letter_case
        return [self.backend.fingerprint(), settings, self.label_set.labels, *reading]

    def refuse_several_layers(self, purpose: str) -> None:
        if len(self.layers) > 1:
            names = ", ".join(map(str, self.layers))
            raise ValueError(f"The model has the layers {names}. {purpose}, choose one with --layer or layer=.")

    def checked(self, rules: Rules) -> Rules:
        """Spell each type of the rules as this model spells it."""
        if rules.apply:
            self.refuse_several_layers("To use types, known names or other rules")
        if self.nested and (rules.propagate or rules.bonus is not None):
            raise ValueError("A model of nested spans takes neither propagate nor a gazetteer_bonus; leave it out.")
        return rules.checked(self.label_set)

    @classmethod
    def load(
        cls, saved: SavedModel, device: Device = None, precision: str = "fp32", split_sentences: bool | None = None
    ) -> "Predictor":
        return cls(load_backend(saved, device, precision), split_sentences)

    def read(
        self, documents: Iterable[Document | Question], rules: Rules = NO_RULES, progress: Progress | None = None
    ) -> Iterator[Predictions]:
        """The model's predictions for the documents, a block at a time and in their order."""
        cuts = (cut for document in documents for cut in self._cut(document, rules))
        blocks = runs(cuts, lambda cut: words_in(cut.document), BLOCK_WORDS, BLOCK_TEXTS)
        found = self._counted(blocks, progress) if progress else map(self._predict, blocks)
        return map(propagated, found) if rules.propagate else found

    def _counted(self, blocks: Iterable[Sequence[_Cut]], progress: Progress) -> Iterator[Predictions]:
        done = 0
        for cuts in blocks:
            yield self._predict(cuts, lambda share: progress(done + int(share * len(cuts))))  # noqa: B023
            done += len(cuts)
            progress(done)

    def passages(self, documents: Iterable[Document]) -> list[Passage]:
        """What the model would read at once."""
        cuts = (cut for document in documents for cut in self._cut(document, NO_RULES))
        return [passage for cut in cuts for passage in cut.passages]

    def _cut(self, given: Document | Question, rules: Rules) -> Iterator[_Cut]:
        question = given if isinstance(given, Question) else Question(given)
        config = self.model.config
        if question.force or question.forbid:
            self.refuse_several_layers("To force or forbid spans")
        for section in sections(question.document):
            document = cut_by(section, self.tokenizer.word_rule)
            known = known_about(question._replace(document=document), rules, self.label_set, self.nested)
            breaks = [kind for sentence in document.sentences for kind in self._breaks(sentence)]
            passages = []
            start = 0
            for passage in passages_of([document], config.context, config.passage_words):
                passages += self._split(passage, start, known, breaks)
                start += count_words(passage)
            yield _Cut(document, passages, known, breaks)

    def _breaks(self, sentence: Sentence) -> list[int]:
        """The first word rules know no layout. Under them, only cells and a document's blocks end an entity."""
        if not sentence.raw:
            return [SPACE] * len(sentence.words)
        breaks = line_breaks(sentence.text, sentence.offsets)
        if self.tokenizer.word_rule in FIRST_RULES:
            return [kind if kind == CELL or (kind == BLANK and sentence.raw.extracted) else SPACE for kind in breaks]
        return breaks

    def _split(self, passage: Passage, start: int, known: Known, breaks: Sequence[int]) -> list[Passage]:
        """Cut raw text into paragraphs, cells and items, and long ones into sentences, but never inside a known span.

        Each paragraph is judged by its own length. Words that were given as words stay whole.
        """
        config = self.model.config
        text = passage[0]
        limit = {None: config.split_above or math.inf, True: 0, False: math.inf}[self.split_sentences]
        if len(passage) > 1 or not text.raw or limit == math.inf or not text.words:
            return [passage] if any(sentence.words for sentence in passage) else []
        ends = (BLANK, CELL, ITEM) if config.line_break_cost >= TaggerConfig.line_break_cost else (BLANK, CELL)
        kinds = breaks[start : start + len(text.words)]
        starts = {0, *(at for at, kind in enumerate(kinds) if kind in ends)}
        paragraphs = [0, *(at for at, kind in enumerate(kinds) if at and kind == BLANK), len(kinds)]
        for first, last in pairwise(paragraphs):
            if last - first > limit:
                low = text.offsets[first][0]
                offsets = [(begin - low, end - low) for begin, end in text.offsets[first:last]]
                own = text.text[low : text.offsets[last - 1][1]]
                starts.update(first + at for at in sentence_starts(own, offsets, self.tokenizer.language))
        kept = sorted(at for at in starts if not at or start + at not in known.inside)
        if config.context == "document" and self.split_sentences is None:  # The sentences go together again.
            parts = group([text.part(*ends) for ends in pairwise([*kept, len(text.words)])], config.passage_words)
            kept = list(accumulate(map(count_words, parts[:-1]), initial=0))
        return [[text.part(*ends)] for ends in pairwise([*kept, len(text.words)])] if kept[1:] else [passage]

    def _predict(self, cuts: Sequence[_Cut], after_batch: Callable[[float], object] | None = None) -> Predictions:
        passages = [passage for cut in cuts for passage in cut.passages]
        sizes = list(map(count_words, passages))
        starts = list(accumulate(sizes, initial=0))
        breaks = np.array([kind for cut in cuts for kind in cut.breaks], np.int64)
        batches: dict[str | None, list[Batch]] = {name: [] for name in self.layers}
        groups = list(self._batches(sizes))

        def score(indices: list[int]) -> dict[str | None, Batch]:
            own = [passages[index] for index in indices]
            own_breaks = np.concatenate([breaks[starts[index] : starts[index + 1]] for index in indices])
            own_starts = [starts[index] for index in indices]
            return {name: Batch(own, own_starts, one) for name, one in self._posteriors(own, own_breaks).items()}

        words = [sum(sizes[index] for index in indices) for indices in groups]
        is_many = len(breaks) > self.backend.batch_words
        is_even = is_many and _EVEN_BATCHES * max(words) <= len(breaks)
        with (
            self.backend.for_many_batches() if is_many else nullcontext(),
            self.backend.side_by_side() if is_even else nullcontext(map) as mapper,
        ):
            for done, scored in zip(accumulate(words), mapper(score, groups), strict=True):
                for name, layer in batches.items():
                    layer.append(scored[name])
                if after_batch:
                    after_batch(done / len(breaks))
        firsts = accumulate((words_in(cut.document) for cut in cuts), initial=0)
        foreign = [span.shifted(first) for cut, first in zip(cuts, firsts, strict=False) for span in cut.known.foreign]
        documents = [cut.document for cut in cuts]
        tiers = self.model.annotation_layers
        predictions, *others = (
            Predictions(documents, batches[name], label_set, foreign, name, len(tiers[name]))
            for name, label_set in self.layers.items()
        )
        predictions.others = others
        weights = self._weights(cuts)
        return predictions if weights is None else predictions.given(weights)

    def _batches(self, sizes: Sequence[int]) -> Iterator[list[int]]:
        budget = self.backend.batch_words
        few = 0 < len(sizes) * max(sizes, default=0) <= budget  # The encoder groups them by length again anyway.
        for alike in [list(range(len(sizes)))] if few else length_batches(sizes, budget):
            yield from runs(alike, lambda _: 1, self.batch_size or len(alike))

    def _posteriors(self, passages: Sequence[Passage], breaks: np.ndarray) -> dict[str | None, LayerPosterior]:
        words = list(map(words_of, passages))
        pos = [tags for tags in map(pos_of, passages) if tags is not None]
        scores = self.backend.scores(words, pos if len(pos) == len(words) else None)
        lengths = np.array(list(map(len, words)))
        layers = self.model.annotation_layers
        tiers = (tier for own in layers.values() for tier in own)
        chains = [tier.array_chain(own, lengths, breaks) for tier, own in zip(tiers, scores, strict=True)]
        return layer_posteriors(layers, chains)

    def _weights(self, cuts: Sequence[_Cut]) -> np.ndarray | None:
        """[words, labels]: the constraints of a block, if it has any."""
        if all(cut.known.weights is None for cut in cuts):
            return None
        width = len(self.label_set.labels)
        return np.concatenate(
            [
                np.zeros((words_in(cut.document), width), np.float32)
                if cut.known.weights is None
                else cut.known.weights
                for cut in cuts
            ]
        )
