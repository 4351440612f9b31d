"""How far the probabilities of predicted spans can be trusted."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from ..data.documents import Sentence
from ..data.formats.contract import Row
from .metrics import compare

THRESHOLDS = (0.9999, 0.999, *(step / 100 for step in range(99, 1, -1)))


class Judged(NamedTuple):
    probability: float
    right: bool


class Point(NamedTuple):
    threshold: float
    recall: float
    precision: float


def judge(gold: Sequence[Sentence], rows: Sequence[Row]) -> Iterator[Judged]:
    """Judge each predicted span about which the annotation says enough."""
    for truth, row in zip(gold, rows, strict=True):
        if row.predicted:
            comparison = compare(truth, row.sentence)
            truths = set(comparison.truths)
            for span, entity in zip(comparison.all_guesses, row.predicted, strict=True):
                if comparison.can_judge(span):
                    yield Judged(entity["score"], span in truths)


def curve(spans: Sequence[Judged], true: int) -> list[Point]:
    """What each of `THRESHOLDS` gives, from the spans that the lowest one keeps."""
    scores, right = np.array(spans, float).reshape(-1, 2).T
    kept = ((threshold, right[scores >= threshold]) for threshold in THRESHOLDS)
    return [Point(threshold, float(own.sum()) / max(true, 1), float(own.mean())) for threshold, own in kept if len(own)]


def reliability(spans: Sequence[Judged], bins: int = 10) -> list[tuple[int, float, float]]:
    """For each bin of equal width that holds a span: their number, mean score, and share that is right."""
    scores, right = np.array(spans, float).reshape(-1, 2).T
    members = (np.minimum((scores * bins).astype(int), bins - 1) == number for number in range(bins))
    return [
        (int(inside.sum()), float(scores[inside].mean()), float(right[inside].mean()))
        for inside in members
        if inside.any()
    ]


def calibration_error(spans: Sequence[Judged]) -> float:
    rows = reliability(spans)
    return sum(count * abs(score - right) for count, score, right in rows) / max(sum(row[0] for row in rows), 1)
