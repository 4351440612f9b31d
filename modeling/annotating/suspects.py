"""The places where a model disagrees with annotations, and how strongly."""

import math
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple, TypedDict

from ..data.documents import Sentence
from ..data.formats.contract import Entity, as_entities
from ..inference.predictions import Predictions
from ..schemes import UNKNOWN
from ..scoring.error_kinds import Difference, differences

_CONTEXT = 12  # Words on each side.
_FLOOR = 1e-4


class Finding(TypedDict):
    file: str
    line: int
    kind: str
    annotated: list[Entity]
    suggested: list[Entity]
    probability: float
    annotated_probability: float
    context: str


class Suspect(NamedTuple):
    source: str
    sentence: Sentence
    difference: Difference
    suggested: float  # The log probability of the model's labels on the words of the difference.
    annotated: float

    def finding(self) -> Finding:
        sentence = self.sentence
        difference = self.difference
        offsets = sentence.offsets
        low = offsets[max(difference.start - _CONTEXT, 0)][0]
        high = offsets[min(difference.end + _CONTEXT, len(offsets)) - 1][1]
        return {
            "file": self.source,
            "line": sentence.line_of(difference.start),
            "kind": difference.kind,
            "annotated": as_entities(difference.gold, sentence),
            "suggested": as_entities(difference.predicted, sentence),
            "probability": math.exp(self.suggested),
            "annotated_probability": math.exp(self.annotated),
            "context": sentence.text[low:high],
        }


def _suspects(predictions: Predictions) -> Iterator[Suspect]:
    sources = (document.source for document in predictions.documents for _ in document.sentences)
    places = []
    regions: list[tuple[int, Sequence[str]]] = []
    for source, sentence, row, start in zip(
        sources, predictions.sentences, predictions.rows(), predictions.starts, strict=False
    ):
        found = differences(sentence.spans, row.sentence.spans)
        sentence = sentence.placed() if found else sentence
        for one in found:
            ours, given = (own.labels[one.start : one.end] for own in (row.sentence, sentence))
            known = all(label in predictions.label_set.ids for label in given)
            if known and UNKNOWN not in sentence.labels[one.end : one.end + 1]:
                places.append((source, sentence, one))
                regions += [(start + one.start, ours), (start + one.start, given)]
    values = predictions.log_probabilities_of(regions)
    return (Suspect(*place, *pair) for place, *pair in zip(places, values[::2], values[1::2], strict=True))


def _nested_suspects(predictions: Predictions) -> Iterator[Suspect]:
    """No one sequence of labels spells an answer, so each span counts by itself."""
    sources = (document.source for document in predictions.documents for _ in document.sentences)
    likely = predictions.candidates(_FLOOR)
    for index, (source, sentence, row) in enumerate(
        zip(sources, predictions.sentences, predictions.rows(), strict=True)
    ):
        gold = [span for span in sentence.spans if span.type in predictions.label_set.types]
        found = differences(gold, row.sentence.spans)
        sentence = sentence.placed() if found else sentence
        for one in (one for one in found if UNKNOWN not in sentence.labels[one.start : one.end + 1]):
            given, ours = ([min(likely[index].get(span, _FLOOR), 1 - _FLOOR) for span in side] for side in one)
            yield Suspect(source, sentence, one, _log_chance(ours, given), _log_chance(given, ours))


def _log_chance(present: Iterable[float], absent: Iterable[float]) -> float:
    return sum(map(math.log, present)) + sum(math.log1p(-share) for share in absent)


def ranked_suspects(stream: Iterable[Predictions]) -> list[Suspect]:
    """By the odds of the model's labels against the file's. Unknown words and types are passed over."""
    found = (
        suspect
        for predictions in stream
        for suspect in (_nested_suspects if predictions.tiers > 1 else _suspects)(predictions)
    )
    return sorted(found, key=lambda suspect: suspect.annotated - suspect.suggested)
