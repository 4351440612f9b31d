"""A teacher's soft labels → how often it expects each state and each transition of the student's lattice.

The pairs of neighbouring labels define a distribution over answers. Where several of the student's paths spell one
answer, they share its probability equally.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import TypedDict

import numpy as np

from ...data.documents import Sentence
from ...data.soft_labels import SoftLabels
from ...schemes import Lattice

_RARE = 1e-7  # Given to every pair, so that leaving out the unlikely ones cuts off no path.


@dataclass
class TaughtSentence(Sentence):
    """A sentence with a teacher's soft labels, which training takes in the place of its own."""

    soft: SoftLabels = field(kw_only=True, compare=False, repr=False)

    def part(self, start: int, end: int) -> "TaughtSentence":
        return TaughtSentence(**vars(super().part(start, end)), soft=self.soft.part(start, end))


class SoftTargets(TypedDict):
    teacher_states: np.ndarray  # [words, states]
    teacher_transitions: np.ndarray  # [from, to]


def _steps(sentence: TaughtSentence, lattice: Lattice) -> np.ndarray:
    """[words, labels, labels]: each label's probability after each other. The first word does not look back."""
    count = len(lattice.labels)
    pairs = sentence.soft.pairs(len(sentence.words), count)
    opened = np.eye(count, dtype=np.float32)[np.arange(count) if lattice.plain else lattice.opening]
    pairs[0] = pairs[0].sum(0) @ opened  # The teacher's span may have begun in the sentence before.
    pairs[1:2] = opened.T @ pairs[1:2]
    pairs += _RARE
    return pairs / pairs.sum(2, keepdims=True)


def soft_targets(passage: Sequence[TaughtSentence], lattice: Lattice) -> SoftTargets:
    shown = lattice.state_label
    steps = np.concatenate([_steps(one, lattice) for one in passage if one.words])[:, shown[:, None], shown]
    ahead = [steps[0, 0] * lattice.starts]
    steps = steps[1:] * lattice.transitions
    for step in steps:
        ahead.append(ahead[-1] @ step / ahead[-1].sum())
    behind = [lattice.ends.astype(np.float32)]
    for step in steps[::-1]:
        behind.append(step @ behind[-1] / behind[-1].sum())
    forward = np.array(ahead)
    backward = np.array(behind[::-1])
    states = forward * backward
    transitions = forward[:-1, :, None] * steps * backward[1:, None]
    return {
        "teacher_states": states / states.sum(1, keepdims=True),
        "teacher_transitions": (transitions / transitions.sum((1, 2), keepdims=True)).sum(0),
    }
