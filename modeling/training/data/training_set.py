"""What a run trains on and is scored on."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from random import Random

from ...data.documents import Document, count_words
from ...data.passages import Passage
from .folds import Fold


@dataclass(frozen=True)
class TrainingSet:
    """Each passage is here once, under the source of its labels. sampler.py adds the copies and the repeats."""

    true: Sequence[Passage]
    weak: Sequence[Passage] = ()
    matched: Sequence[Passage] = ()  # Marked by a gazetteer or by patterns.
    taught: Sequence[Passage] = ()  # Labelled by teachers.
    teachers: Sequence[str] = ()  # Their fingerprints.
    dev: Sequence[Document] = ()
    test: Sequence[Document] = ()
    folds: Sequence[Fold] = ()  # If there are any, their documents are `dev`, and are among the `true` passages too.
    held_back: Sequence[Passage] = ()  # The passages of `dev`, if the head is to learn from them once it is scored.

    @property
    def unlabelled_words(self) -> int:
        return sum(map(count_words, [*self.matched, *self.taught]))

    @property
    def scores_epochs(self) -> bool:
        """Whether it has dev data that is not trained on."""
        return bool(self.dev and not self.folds)

    def by_fold(self) -> list["TrainingSet"]:
        """Return sets that do not train on their own dev data, and whose dev data together is that of this set."""
        return [replace(self, true=fold.passages, dev=fold.documents, folds=()) for fold in self.folds] or [self]


def share_of(passages: Sequence[Passage], share: float, seed: int = 0) -> list[Passage]:
    """Draw a share of the passages, rounded up. With the same seed, a larger share includes a smaller one."""
    shuffled = Random(seed).sample(list(passages), len(passages))
    return shuffled[: math.ceil(share * len(passages))]
