"""The Posteriors of a block of Documents, with their answers put back in the Documents' own terms."""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import accumulate
from typing import NamedTuple, TypeVar, Unpack

import numpy as np

from ..data.documents import Document, Sentence, sentences_of
from ..data.formats.contract import Entity, Row, as_entities
from ..data.passages import Passage
from ..data.soft_labels import SoftLabels
from ..nesting import LayerPosterior
from ..posterior import LOWEST_THRESHOLD, Answer, Calibration, Region, Scored
from ..schemes import UNKNOWN, LabelSet, Span, in_order, labels_from_spans
from ..windows import padded
from .gazetteer import known_type

Result = TypeVar("Result")
Threshold = float | Mapping[str, float] | None  # One for all types, or one each; `*` is for the others, by default 0.5.

MAX_ANSWERS = 1_000
_ALTERNATIVES_FROM = 0.01
_PAIRS_FROM = 1e-5


class Batch(NamedTuple):
    passages: list[Passage]
    starts: list[int]  # Each passage's first word, among all the words of the block.
    posterior: LayerPosterior


def check_threshold(threshold: Threshold) -> None:
    for one in threshold.values() if isinstance(threshold, Mapping) else [threshold]:
        if one is not None and not 0 <= one <= 1:
            raise ValueError(f"threshold is a probability, from 0 to 1, but is {one}.")


def _floors(threshold: float | Mapping[str, float], types: Sequence[str]) -> dict[str, float]:
    given = threshold if isinstance(threshold, Mapping) else {"*": threshold}
    named = {known_type(kind, types): value for kind, value in given.items() if kind != "*"}
    return {kind: max(named.get(kind, given.get("*", 0.5)), LOWEST_THRESHOLD) for kind in types}


def best_joined(parts: Sequence[Sequence[float]], k: int) -> list[tuple[float, list[int]]]:
    """The k largest sums of one value from each of independent parts, with the place of each value in its part."""
    totals = np.zeros(1)
    trail = []
    for values in parts:
        sums = (totals[:, None] + np.array(values)).ravel()
        kept = np.argsort(-sums, kind="stable")[:k]
        totals = sums[kept]
        trail.append(np.divmod(kept, len(values)))
    joined = []
    for place, total in enumerate(totals.tolist()):
        choices = []
        for parent, choice in reversed(trail):
            choices.append(int(choice[place]))
            place = parent[place]
        joined.append((total, choices[::-1]))
    return joined


@dataclass(eq=False)
class Predictions:
    """Any number of questions may be asked, and none runs the model again. Words are counted through the block.

    It is about one annotation layer. Where others are wanted too, `rows` and `log_probabilities` include them.
    """

    documents: list[Document]
    batches: list[Batch]
    label_set: LabelSet
    foreign: Sequence[Span] = ()  # What rules found, and no chain was made to. They are part of every answer.
    layer: str | None = None
    tiers: int = 1
    others: Sequence["Predictions"] = ()

    def __post_init__(self) -> None:
        self.sentences = sentences_of(documents := self.documents)
        self.starts = list(accumulate((len(sentence.words) for sentence in self.sentences), initial=0))
        self.owners = [number for number, document in enumerate(documents) for _ in document.sentences]
        self._placed: dict[int, Sentence] = {}

    @property
    def layers(self) -> list["Predictions"]:
        """The predictions of each annotation layer by itself."""
        return [replace(self, others=()), *self.others] if self.others else [self]

    def calibrated(self, **changes: Unpack[Calibration]) -> "Predictions":
        batches = [batch._replace(posterior=batch.posterior.calibrated(**changes)) for batch in self.batches]
        return replace(self, batches=batches)

    def given(self, weights: np.ndarray) -> "Predictions":
        """Under constraints, as `[words, labels]` log-weights."""
        batches = []
        for batch in self.batches:
            own = padded(weights, batch.starts, batch.posterior.lengths)
            batches.append(batch._replace(posterior=batch.posterior.given(own)))
        return replace(self, batches=batches)

    def _ask(self, question: Callable[[LayerPosterior], Sequence[Result]]) -> list[tuple[int, Result]]:
        """Return each passage's start and result, in the text's order."""
        found = (pair for batch in self.batches for pair in zip(batch.starts, question(batch.posterior), strict=True))
        return sorted(found, key=lambda pair: pair[0])

    def _sentence_at(self, word: int) -> int:
        return bisect_right(self.starts, word) - 1

    def _by_sentence(self, found: Sequence[tuple[int, Scored]]) -> dict[int, Scored]:
        """A span that crosses a sentence's end becomes two."""
        own: dict[int, Scored] = defaultdict(dict)
        for start, scored in found:
            for span, probability in scored.items():
                for index, low, high in _parts(span.shifted(start), self.starts):
                    own[index][Span(low, high, span.type)] = probability
        return own

    def _entities(self, index: int, scored: Scored, spans: Sequence[Span]) -> list[Entity]:
        if spans and index not in self._placed:
            self._placed[index] = self.sentences[index].placed()
        entities = as_entities(spans, self._placed[index]) if spans else []
        for entity, span in zip(entities, spans, strict=True):
            entity["score"] = scored[span]
            if self.layer is not None:
                entity["layer"] = self.layer
        return entities

    def _add_alternatives(self, index: int, spans: Sequence[Span], entities: list[Entity], candidates: Scored) -> None:
        owners: dict[int, list[int]] = defaultdict(list)
        for at, span in enumerate(spans):
            for word in range(span.start, span.end):
                owners[word].append(at)
        for entity in entities:
            entity["alternatives"] = []
        losers = sorted(candidates.keys() - spans, key=lambda span: (-candidates[span], span))
        for span, loser in zip(losers, self._entities(index, candidates, losers), strict=True):
            for at in {at for word in range(span.start, span.end) for at in owners[word]}:
                entities[at]["alternatives"].append(loser.copy())

    def best(self, threshold: Threshold = None) -> dict[int, Scored]:
        """By sentence: the best answer, or the spans that reach `threshold`; of two that overlap, the more probable."""
        check_threshold(threshold)
        floors = None if threshold is None else _floors(threshold, self.label_set.types)
        found = self._ask(lambda one: one.best() if floors is None else one.above(floors))
        return self._by_sentence([*found, (0, dict.fromkeys(self.foreign, 1.0))])

    def candidates(self, floor: float) -> dict[int, Scored]:
        """Return, for each sentence, all the spans that reach `floor`."""
        return self._by_sentence(self._ask(lambda one: one.candidates(floor)))

    def marginals(self) -> np.ndarray:
        """`[words, labels]`."""
        found = self._ask(lambda one: [own[:size] for own, size in zip(one.marginals(), one.lengths, strict=True)])
        return np.concatenate([np.zeros((0, len(self.label_set.labels))), *(own for _, own in found)])

    def soft_labels(self) -> SoftLabels:
        found = self._ask(lambda one: one.pair_marginals(_PAIRS_FROM))
        places = [own + np.array([start, 0, 0], np.int32) for start, (own, _) in found]
        return SoftLabels(np.concatenate(places), np.concatenate([own for _, (_, own) in found]))

    def rows(self, threshold: Threshold = None, alternatives: bool = False) -> list[Row]:
        """Each sentence with its `best` spans. Its labels are the first layer's, and its entities those of all."""
        if self.others:
            return _merged(self.layers, threshold, alternatives)
        chosen = self.best(threshold)
        rivals = self.candidates(_ALTERNATIVES_FROM) if alternatives else {}
        rows = []
        plain = self.label_set.plain
        for index, sentence in enumerate(self.sentences):
            if self.tiers > 1:
                spans = (answer := sentence.with_spans(chosen[index])).spans
            else:
                labels = labels_from_spans(spans := in_order(chosen[index]), len(sentence.words))
                answer = sentence.relabelled([label[2:] or UNKNOWN for label in labels] if plain else labels, plain)
            entities = self._entities(index, chosen[index], spans)
            if alternatives:
                self._add_alternatives(index, spans, entities, rivals[index])
            number = None if sentence.raw else self.documents[self.owners[index]].number
            rows.append(Row(answer, entities, number, sentence.origin._asdict() if sentence.origin else {}, self.tiers))
        return rows

    def log_probabilities(self) -> list[float]:
        """Return the log probability of each document's whole best answer."""
        totals = [0.0] * len(self.documents)
        for layer in self.layers:
            for start, value in layer._ask(lambda one: one.best_log_probability()):  # noqa: SLF001
                totals[self.owners[self._sentence_at(start)]] += value
        return totals

    def nbest(self, k: int) -> list[list[tuple[float, list[Entity]]]]:
        """Return each document's `k` most probable answers, as a log probability and entities."""
        parts: list[list[tuple[int, list[Answer]]]] = [[] for _ in self.documents]
        for start, answers in self._ask(lambda one: one.nbest(k)):
            parts[self.owners[self._sentence_at(start)]].append((start, answers))
        ruled: dict[int, Scored] = defaultdict(dict)
        for span in self.foreign:
            ruled[self.owners[self._sentence_at(span.start)]][span] = 1.0
        for owner, spans in ruled.items():
            parts[owner].append((0, [Answer(0.0, spans)]))

        def entities(own: list[tuple[int, list[Answer]]], choices: list[int]) -> list[Entity]:
            found = self._by_sentence([(start, one[at].spans) for (start, one), at in zip(own, choices, strict=True)])
            return [
                entity
                for index in sorted(found)
                for entity in self._entities(index, found[index], sorted(found[index]))
            ]

        return [
            [
                (total, entities(own, choices))
                for total, choices in best_joined([[one.log_probability for one in answers] for _, answers in own], k)
            ]
            for own in parts
        ]

    def log_probabilities_of(self, regions: Sequence[tuple[int, Sequence[str]]]) -> list[float]:
        """That the words from each start on have these labels. Across two passages, as two spans."""
        places = sorted((start, at, row) for at, one in enumerate(self.batches) for row, start in enumerate(one.starts))
        bounds = [*(start for start, _, _ in places), self.starts[-1]]
        asked: list[list[tuple[int, Region]]] = [[] for _ in self.batches]
        for number, (start, labels) in enumerate(regions):
            for index, low, high in _parts(Span(start, start + len(labels), ""), bounds):
                first, batch, row = places[index]
                own = list(labels[first + low - start : first + high - start])
                if low == 0 and not self.label_set.plain and own[0].startswith("I-"):
                    own[0] = f"B-{own[0][2:]}"
                asked[batch].append((number, Region(row, low, own)))
        totals = [0.0] * len(regions)
        for one, questions in zip(self.batches, asked, strict=True):
            values = one.posterior.log_probability_of_regions(region for _, region in questions)
            for (number, _), value in zip(questions, values, strict=True):
                totals[number] += value
        return totals


def answers_in(blocks: Iterable[Predictions]) -> list[Sentence]:
    """Return each sentence with the labels of its best answer."""
    return [row.sentence for block in blocks for row in block.rows()]


def _merged(layers: Sequence[Predictions], threshold: Threshold, alternatives: bool) -> list[Row]:
    types = list(dict.fromkeys(kind for layer in layers for kind in layer.label_set.types))
    floors = None if threshold is None else _floors(threshold, types)
    each = (one.rows(floors and {kind: floors[kind] for kind in one.label_set.types}, alternatives) for one in layers)
    rows = []
    for own in zip(*each, strict=True):
        entities = (entity for row in own for entity in row.entities)
        rows.append(own[0]._replace(predicted=sorted(entities, key=lambda one: (one["start"], -one["end"]))))
    return rows


def _parts(span: Span, bounds: Sequence[int]) -> Iterator[tuple[int, int, int]]:
    """For each stretch between `bounds` that holds some of the span: its number, and the span's ends within it."""
    index = bisect_right(bounds, span.start) - 1
    while bounds[index] < span.end:
        low = max(span.start, bounds[index])
        high = min(span.end, bounds[index + 1])
        if low < high:
            yield index, low - bounds[index], high - bounds[index]
        index += 1
