"""How far an F1, or the difference of two, could move on another sample of the same kind of text.

It is a Bayesian bootstrap: whole documents or sentences get random weights. Half a span of each possible outcome is
added, as Jeffreys' prior, since four spans that are all right would otherwise give an interval from 1 to 1.
"""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence

import numpy as np

from ..data.documents import Document

Counts = tuple[int, ...]  # For each system: its right spans, and its predicted spans plus the true ones.

_DRAWS = 2_000
_ENOUGH_DOCUMENTS = 20
_ALONE = (1, 2), (0, 1), (0, 1)  # Right, missed, spurious.
_PAIRED = (1, 2, 0, 1), (0, 1, 1, 2)  # Only the first is right, or only the second.


def units_of(documents: Sequence[Document]) -> list[int]:
    """For each sentence, the part that is drawn whole. A document repeats its names, and so its errors."""
    owners = [number for number, document in enumerate(documents) for _ in document.sentences]
    return owners if len(documents) >= _ENOUGH_DOCUMENTS else list(range(len(owners)))


def _f1(totals: np.ndarray) -> np.ndarray:
    return 2 * totals[..., 0] / np.maximum(totals[..., 1], 1e-300)


def _interval(
    units: Iterable[Counts], prior: Sequence[Counts], statistic: Callable[[np.ndarray], np.ndarray]
) -> list[float]:
    alike = sorted(Counter(one for one in units if any(one)).items())  # Equal units' weights add up to one gamma.
    counts = np.array([*(one for one, _ in alike), *prior], float)
    shapes = np.array([*(number for _, number in alike), *[0.5] * len(prior)])
    chance = np.random.default_rng(0)
    totals = np.concatenate([chance.gamma(shapes, size=(100, len(shapes))) @ counts for _ in range(_DRAWS // 100)])
    low, high = np.quantile(statistic(totals), [0.025, 0.975])
    seen = float(statistic(shapes[: len(alike)] @ counts[: len(alike)]))
    return [round(min(float(low), seen), 4), round(max(float(high), seen), 4)]


def f1_interval(units: Iterable[Counts]) -> list[float]:
    """The 95% interval, as `[low, high]`."""
    return _interval(units, _ALONE, _f1)


def share_interval(units: Iterable[Counts]) -> list[float]:
    """The 95% interval of a share, from each unit's count of successes and of trials."""
    return _interval(units, [(1, 1), (0, 1)], lambda totals: _f1(totals) / 2)


def difference_interval(units: Iterable[Counts]) -> list[float]:
    """The 95% interval of the second system's F1 minus the first's, on the same units."""
    return _interval(units, _PAIRED, lambda totals: _f1(totals[..., 2:]) - _f1(totals[..., :2]))
