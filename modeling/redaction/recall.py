"""How much of the annotated entities a redaction hides, and the threshold that hides enough."""

from collections.abc import Collection, Iterable
from typing import TypedDict

import numpy as np

from ..schemes import UNKNOWN
from .redactor import THRESHOLD, Findings


class Expectation(TypedDict):
    """Recall and precision count characters."""

    threshold: float
    recall: float
    precision: float
    entities: int
    visible: int  # Those of which some part is not hidden.


def expectation(
    found: Iterable[Findings], types: Collection[str], recall: float | None, threshold: float | None = None
) -> Expectation:
    """Estimate what is hidden at `threshold`, or at the highest one that gives `recall`."""
    if recall is not None and not 0 < recall <= 1:
        raise ValueError(f"recall is a share, above 0 and up to 1, but is {recall}.")
    characters = []
    weakest = []
    for one in found:
        own = one.chances()
        offsets = one.sentence.offsets
        known = np.zeros(len(own), bool)
        inside = np.zeros(len(own))
        for (start, end), label in zip(offsets, one.sentence.labels, strict=True):
            known[start:end] = label != UNKNOWN
        for first, last, kind in one.sentence.spans:
            if kind in types:
                entity = slice(offsets[first][0], offsets[last - 1][1])
                inside[entity] = 1
                weakest.append(own[entity][known[entity]].min(initial=1))
        characters.append(np.stack([own, inside])[:, known])
    if not weakest:
        raise ValueError("The annotated data has no entity of these types, so it shows nothing about recall.")
    chances, wanted = np.concatenate(characters, 1)
    if recall is not None:
        order = np.argsort(-chances)
        threshold = min(0.5, float(chances[order][np.searchsorted(wanted[order].cumsum(), recall * wanted.sum())]))
    threshold = THRESHOLD if threshold is None else threshold
    hidden = (chances >= threshold) & (chances > 0)
    return {
        "threshold": threshold,
        "recall": float(wanted[hidden].sum() / wanted.sum()),
        "precision": float(wanted[hidden].sum() / max(hidden.sum(), 1)),
        "entities": len(weakest),
        "visible": int(sum(chance < threshold or chance == 0 for chance in weakest)),
    }
