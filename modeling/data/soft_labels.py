"""What a teacher believes about a sentence, in a form that does not depend on its lattice or its vocabulary."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np


class SoftLabels(NamedTuple):
    """The probability of each likely pair of neighbouring labels. A pair that is listed twice has the sum."""

    places: np.ndarray  # [pairs, 3]: the word, the id of the label before it, and that of its own; by word.
    probabilities: np.ndarray  # [pairs]

    @classmethod
    def mean(cls, several: Sequence["SoftLabels"]) -> "SoftLabels":
        places, probabilities = map(np.concatenate, zip(*several, strict=True))
        order = places[:, 0].argsort(kind="stable")
        return cls(places[order], probabilities[order] / len(several))

    def part(self, start: int, end: int) -> "SoftLabels":
        own = slice(*np.searchsorted(self.places[:, 0], np.array([start, end], self.places.dtype)))
        return SoftLabels(self.places[own] - np.array([start, 0, 0], np.int32), self.probabilities[own])

    def relabelled(self, ids: np.ndarray) -> "SoftLabels":
        """Replace each label's id by its entry in `ids`."""
        places = self.places.copy()
        places[:, 1:] = ids[places[:, 1:]]
        return SoftLabels(places, self.probabilities)

    def pairs(self, words: int, labels: int) -> np.ndarray:
        """[words, label before, label]."""
        dense = np.zeros((words, labels, labels), np.float32)
        np.add.at(dense, tuple(self.places.T), self.probabilities)
        return dense
