"""How good the model is now, on the passages that were drawn at random: a head that has not seen them is scored."""

from collections.abc import Sequence
from typing import TypedDict

from ..data.documents import Sentence
from ..scoring.intervals import difference_interval, f1_interval
from .learner import Learner

Counts = tuple[int, int]  # The right spans, and the predicted ones plus the true ones.
_FEWEST_CHECKS = 5
_SMALL_GAIN = 0.03


class Score(TypedDict):
    f1: float
    interval: list[float]
    checks: int  # The passages that it rests on.


def checked(learner: Learner, taught: Sequence[Sentence], checks: Sequence[Sentence]) -> list[Counts]:
    """Solve a head from `taught` alone, and count its right spans in each check. Too few checks give no counts."""
    if len(checks) < _FEWEST_CHECKS:
        return []
    rows = (row for block in learner.predict(checks, learner.solved(taught)) for row in block.rows())
    counts = []
    for row, check in zip(rows, checks, strict=True):
        covered = check.coverage and check.coverage.types
        found = {span for span in row.sentence.spans if not covered or span.type in covered}
        counts.append((len(found & set(check.spans)), len(found) + len(check.spans)))
    return counts


def score_of(counts: Sequence[Counts]) -> Score | None:
    total = sum(count for _, count in counts)
    if not total:
        return None
    return {"f1": 2 * sum(right for right, _ in counts) / total, "interval": f1_interval(counts), "checks": len(counts)}


def advice_from(earlier: Sequence[Counts], later: Sequence[Counts]) -> str:
    """Compare two heads on the same checks, of which the later had twice the labels."""
    low, high = difference_interval((*before, *after) for before, after in zip(earlier, later, strict=True))
    if low > 0:
        return "More labels still help."
    return (
        "More labels will help little." if high < _SMALL_GAIN else "It is too early to tell whether more labels help."
    )
