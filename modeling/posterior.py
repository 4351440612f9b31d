"""What a model believes about a batch. Every question about answers and their probabilities is asked here."""

from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from typing import NamedTuple, TypedDict, Unpack

import numpy as np

from .array_chain import ArrayChain
from .ranking import best_answers
from .schemes import LabelSet, Lattice, Span
from .span_probabilities import Regions, choose_spans, label_marginals, pair_marginals, span_probabilities

Scored = dict[Span, float]  # Spans, each with the probability that exactly it is an entity.
DECODINGS = ("viterbi", "spans", "threshold")
LOWEST_THRESHOLD = 0.001  # The work of finding spans grows with one over the threshold.


class Calibration(TypedDict, total=False):
    """The settings of a `Posterior` that are fitted on dev data."""

    temperature: float
    decoding: str
    threshold: float


class Answer(NamedTuple):
    log_probability: float
    spans: Scored


class Region(NamedTuple):
    """Labels for some neighbouring words of one sequence."""

    row: int
    start: int
    labels: Sequence[str]


class Posterior:
    """A distribution over the answers for each sequence of a batch. A probability sums all the paths of its answer.

    Args:
        temperature: divides the scores in every probability, though not in the loss.
        decoding: the best answer is that of the best path (`viterbi`), the `spans` that are more likely than not, or
            the spans whose probability reaches a `threshold`. Only the last depends on the temperature.
        threshold: for that decoding.
        word_by_word: for the softmax head, which was trained to label each word alone.
    """

    def __init__(
        self,
        chain: ArrayChain,
        lattice: Lattice,
        *,
        temperature: float = 1.0,
        decoding: str = "viterbi",
        threshold: float = 0.5,
        word_by_word: bool = False,
    ) -> None:
        self.chain = chain
        self._lattice = lattice
        self._temperature = temperature
        self._word_by_word = word_by_word
        self.decoding = decoding
        self.threshold = threshold
        self.label_set: LabelSet = lattice
        self.lengths: list[int] = chain.lengths.tolist()

    def _like(self, chain: ArrayChain, **changes: Unpack[Calibration]) -> "Posterior":
        own: Calibration = {"temperature": self._temperature, "decoding": self.decoding, "threshold": self.threshold}
        return Posterior(chain, self._lattice, word_by_word=self._word_by_word, **own | changes)

    def _tempered(self) -> ArrayChain:
        return self.chain.temper(self._temperature)

    def given(self, weights: np.ndarray) -> "Posterior":
        """The distribution under constraints, as `[batch, words, labels]` log-weights. -inf rules a label out."""
        return self._like(self.chain.restrict(weights[..., self._lattice.state_label]))

    def calibrated(self, **changes: Unpack[Calibration]) -> "Posterior":
        """The same model under these settings."""
        return self._like(self.chain, **changes)

    @cached_property
    def best_labels(self) -> np.ndarray:
        """`[batch, words]`: the label ids of the best answer, padded with -1."""
        chain = self.chain
        lattice = self._lattice
        if self._word_by_word:
            answer = lattice.well_formed(lattice.state_label[chain.emissions.argmax(-1)])
        elif self.decoding == "viterbi":
            answer = lattice.state_label[chain.viterbi()]
        elif lattice.plain:
            answer = label_marginals(chain, lattice).argmax(-1)
        else:
            answer = np.zeros(chain.emissions.shape[:2], np.int64)
            by_threshold = self.decoding == "threshold"
            likely = self.candidates(self.threshold) if by_threshold else span_probabilities(chain, lattice, 0.5)
            for row, (found, length) in enumerate(zip(likely, self.lengths, strict=True)):
                answer[row, :length] = lattice.spell(choose_spans(found), length)
        return np.where(chain.real, answer, -1)

    @property
    def tiers(self) -> Sequence["Posterior"]:
        return [self]

    def best_spans(self) -> list[list[Span]]:
        return [self._lattice.spans(label for label in row if label >= 0) for row in self.best_labels.tolist()]

    def probabilities(self, wanted: Sequence[Sequence[Span]]) -> list[Scored]:
        """Return the probabilities of each sequence's `wanted` spans."""
        return span_probabilities(self._tempered(), self._lattice, wanted=wanted)

    def best(self) -> list[Scored]:
        """The spans of each sequence's best answer."""
        if self.decoding == "threshold" and not (self._word_by_word or self._lattice.plain):
            return self.above(self.threshold)
        return self.probabilities(self.best_spans())

    def best_log_probability(self) -> list[float]:
        return self.log_probability(self.best_labels)

    def candidates(self, floor: float) -> list[Scored]:
        """All the spans whose probability reaches `floor`. They may overlap."""
        return span_probabilities(self._tempered(), self._lattice, floor)

    def above(self, threshold: float | Mapping[str, float]) -> list[Scored]:
        """The spans whose probability reaches `threshold`, or their type's; of two that overlap, the more probable."""
        floors = threshold if isinstance(threshold, Mapping) else dict.fromkeys(self._lattice.types, threshold)
        found = self.candidates(min(floors.values(), default=1))
        return [choose_spans({span: p for span, p in own.items() if p >= floors[span.type]}) for own in found]

    def nbest(self, k: int) -> list[list[Answer]]:
        """Up to `k` distinct answers for each sequence, the most probable first."""
        chain = self._tempered()
        lattice = self._lattice
        ranked = [[(weight, lattice.spans(ids)) for weight, ids in own] for own in best_answers(chain, lattice, k)]
        scores = span_probabilities(chain, lattice, wanted=[{x for _, spans in own for x in spans} for own in ranked])
        return [
            [Answer(weight, {span: known[span] for span in spans}) for weight, spans in own]
            for own, known in zip(ranked, scores, strict=True)
        ]

    def marginals(self) -> np.ndarray:
        """`[batch, words, labels]`: each label's probability at each word."""
        return label_marginals(self._tempered(), self._lattice)

    def pair_marginals(self, floor: float) -> list[tuple[np.ndarray, np.ndarray]]:
        """For each sequence, rows of (word, label before it, its label) that pass `floor`, and their probabilities."""
        return pair_marginals(self._tempered(), self._lattice, floor)

    def log_probability(self, labels: np.ndarray) -> list[float]:
        """Return the log probabilities of whole answers, given as `[batch, words]` label ids."""
        allowed = labels[..., None] == self._lattice.state_label
        return self._tempered().log_mass(allowed).tolist()

    def log_probability_of_regions(self, regions: Iterable[Region]) -> list[float]:
        """That each region has its labels, with the last of its spans ending where it does."""
        known = Regions(self._tempered(), self._lattice)
        ids = self._lattice.ids
        return [known.log_probability(row, start, [ids[label] for label in labels]) for row, start, labels in regions]
