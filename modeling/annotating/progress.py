"""How good the model is now, from the passages that were drawn at random and scored before it saw them."""

from collections.abc import Collection, Sequence
from typing import TypedDict

from ..schemes import Span
from ..scoring.intervals import difference_interval, f1_interval

Counts = tuple[int, int]  # The right spans, and the predicted ones plus the true ones.
_FEWEST_CHECKS = 5
_SMALLEST_WINDOW = 10
_SMALL_GAIN = 0.03


class Score(TypedDict):
    f1: float
    interval: list[float]
    checks: int  # The passages that it rests on.


def counts_of(predicted: Collection[Span], true: Collection[Span]) -> Counts:
    return len(set(predicted) & set(true)), len(predicted) + len(true)


def recent_count(checks: int) -> int:
    """Only the later checks count, since the earlier ones scored a weaker model."""
    return min(checks, max(_SMALLEST_WINDOW, checks // 2))


def score_of(checks: Sequence[Counts]) -> Score | None:
    recent = checks[len(checks) - recent_count(len(checks)) :]
    total = sum(count for _, count in recent)
    if len(recent) < _FEWEST_CHECKS or not total:
        return None
    return {"f1": 2 * sum(right for right, _ in recent) / total, "interval": f1_interval(recent), "checks": len(recent)}


def advice_from(earlier: Sequence[Counts], later: Sequence[Counts]) -> str:
    """Compare two heads on the same checks, of which the later had about twice the labels."""
    low, high = difference_interval((*before, *after) for before, after in zip(earlier, later, strict=True))
    if low > 0:
        return "More labels still help."
    return (
        "More labels will help little." if high < _SMALL_GAIN else "It is too early to tell whether more labels help."
    )
