"""How much of the annotated entities a redaction hides, and the threshold that hides enough."""

from collections.abc import Collection, Iterable
from typing import TypedDict

import numpy as np

from ..inference.beliefs import Beliefs
from ..inference.redaction import THRESHOLD, suspicions
from ..schemes import UNKNOWN


class Expectation(TypedDict):
    """Recall and precision count characters."""

    threshold: float
    recall: float
    precision: float
    entities: int
    visible: int  # Those of which some part is not hidden.


def expectation(
    blocks: Iterable[Beliefs], types: Collection[str], recall: float | None, threshold: float | None = None
) -> Expectation:
    """At `threshold`, or at the highest one that gives `recall`."""
    if recall is not None and not 0 < recall <= 1:
        raise ValueError(f"recall is a share, above 0 and up to 1, but is {recall}.")
    words, weakest = [], []
    for one in (one for beliefs in blocks for one in suspicions(beliefs, types)):
        inside, sentence = np.zeros(len(one.chances)), one.sentence
        for start, end, kind in sentence.spans:
            if kind in types:
                inside[start:end] = 1
                weakest.append(one.chances[start:end].min())
        sizes = [len(word) * (label != UNKNOWN) for word, label in zip(sentence.words, sentence.labels, strict=True)]
        words.append(np.stack([one.chances, sizes, inside * sizes]))
    if not weakest:
        raise ValueError("The annotated data has no entity of these types, so it shows nothing about recall.")
    chances, size, wanted = np.concatenate(words, 1)
    if recall is not None:
        order = np.argsort(-chances)
        threshold = min(0.5, float(chances[order][np.searchsorted(wanted[order].cumsum(), recall * wanted.sum())]))
    threshold = THRESHOLD if threshold is None else threshold
    hidden = (chances >= threshold) & (chances > 0)
    return {
        "threshold": threshold,
        "recall": float(wanted[hidden].sum() / wanted.sum()),
        "precision": float(wanted[hidden].sum() / max(size[hidden].sum(), 1)),
        "entities": len(weakest),
        "visible": int(sum(chance < threshold or chance == 0 for chance in weakest)),
    }
