"""What weak labels say, as log-weights on each word's true label.

A weight is about the log probability of the weak label given the true one. A span that was missed or has another type
pays once, at its first word; the lattice then binds its other words.
"""

import math
from functools import lru_cache

import numpy as np

from ...data.documents import Coverage, Sentence
from ...schemes import UNKNOWN, LabelSet

_SPURIOUS = 0.02  # The weight of no span at all, where the weak labels have one.


@lru_cache(16)
def _table(coverage: Coverage, label_set: LabelSet) -> np.ndarray:
    """[weak label, true label]. The last two rows are for an `O` that follows no span, and for an unknown word."""
    assert coverage.errors is not None and coverage.types is not None
    missed, mistyped, shifted = map(math.log, coverage.errors)
    labels = label_set.labels
    retyped = mistyped - math.log(max(len(label_set.types) - 1, 1))

    def weight(weak: str, true: str) -> float:
        other_type = retyped * (weak[2:] != true[2:])
        if label_set.plain:
            return retyped * (weak != true)
        if weak == "O":
            return {"O": 0.0, "B": missed * (true[2:] in (coverage.types or ())), "I": shifted}[true[0]]
        if weak[0] == "B":
            return {"O": math.log(_SPURIOUS), "B": other_type, "I": other_type + shifted}[true[0]]
        return {"O": shifted, "B": other_type + shifted, "I": 0.0}[true[0]]

    rows = [[weight(weak, true) for true in labels] for weak in labels]
    far_from_spans = [0.0 if true[:2] == "I-" else weight("O", true) for true in labels]
    return np.array([*rows, far_from_spans, [0.0] * len(labels)], np.float32)


def weak_weights(sentence: Sentence, label_set: LabelSet) -> np.ndarray:
    """[words, labels]."""
    pairs = zip(["O", *sentence.labels], sentence.labels, strict=False)
    rows = [
        -2 if label == "O" and before in ("O", UNKNOWN) and not label_set.plain else label_set.ids.get(label, -1)
        for before, label in pairs
    ]
    return _table(sentence.coverage, label_set)[rows]
