"""What a model believes about spans that may lie inside each other: one chain for each tier, and their sum."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import NoReturn, Unpack

import numpy as np

from .posterior import Calibration, Posterior, Scored
from .schemes import Span, outermost
from .span_probabilities import choose_spans


class NestedPosterior:
    """Answers as a `Posterior` does. A true span is in exactly one tier, so its probability is the sum over them."""

    def __init__(self, tiers: Sequence[Posterior]) -> None:
        self.tiers = tiers
        self.label_set = tiers[0].label_set
        self.lengths = tiers[0].lengths

    def given(self, weights: np.ndarray) -> "NestedPosterior":
        """Every tier gets the same weights."""
        return NestedPosterior([tier.given(weights) for tier in self.tiers])

    def calibrated(self, **changes: Unpack[Calibration]) -> "NestedPosterior":
        return NestedPosterior([tier.calibrated(**changes) for tier in self.tiers])

    def _by_tier(self, wanted: Sequence[Sequence[Span]]) -> list[dict[Span, list[float]]]:
        each = [tier.probabilities(wanted) for tier in self.tiers]
        return [{span: [own[row][span] for own in each] for span in spans} for row, spans in enumerate(wanted)]

    def _likely(self, floor: float) -> list[dict[Span, list[float]]]:
        each = [tier.candidates(floor / len(self.tiers)) for tier in self.tiers]
        found = self._by_tier([[span for own in row for span in own] for row in zip(*each, strict=True)])
        return [{span: shares for span, shares in own.items() if sum(shares) >= floor} for own in found]

    def probabilities(self, wanted: Sequence[Sequence[Span]]) -> list[Scored]:
        return [{span: min(sum(shares), 1.0) for span, shares in own.items()} for own in self._by_tier(wanted)]

    def best(self) -> list[Scored]:
        """The spans of all the tiers' best paths, or those that are likely enough in sum. Earlier tiers come first."""
        if self.tiers[0].decoding == "threshold":
            return self.above(self.tiers[0].threshold)
        if self.tiers[0].decoding == "spans":
            return self.probabilities(list(map(list, self.calibrated(temperature=1.0).above(0.5))))
        each = [tier.best_spans() for tier in self.tiers]
        return self.probabilities([[span for own in row for span in own] for row in zip(*each, strict=True)])

    def candidates(self, floor: float) -> list[Scored]:
        return [{span: min(sum(shares), 1.0) for span, shares in own.items()} for own in self._likely(floor)]

    def above(self, threshold: float | Mapping[str, float]) -> list[Scored]:
        """Return the spans above a threshold. Of two that overlap in one tier, the more probable wins."""
        floors = threshold if isinstance(threshold, Mapping) else dict.fromkeys(self.label_set.types, threshold)
        found = []
        for own in self._likely(min(floors.values(), default=1)):
            tiers: list[Scored] = [{} for _ in self.tiers]
            for span, shares in own.items():
                if sum(shares) >= floors[span.type]:
                    tiers[shares.index(max(shares))][span] = min(sum(shares), 1.0)
            found.append({span: share for tier in tiers for span, share in choose_spans(tier).items()})
        return found

    @cached_property
    def best_labels(self) -> np.ndarray:
        """`[batch, words]`: the label ids of the best answer's outermost spans, padded with -1."""
        labels = self.tiers[0].best_labels.copy()
        for row, (spans, length) in enumerate(zip(self.best(), self.lengths, strict=True)):
            labels[row, :length] = self.label_set.spell(outermost(spans, length)[0], length)
        return labels

    def marginals(self) -> np.ndarray:
        """`[batch, words, labels]`: a label's highest probability in any tier, and for `O` its lowest."""
        each = np.stack([tier.marginals() for tier in self.tiers])
        outside = self.label_set.ids["O"]
        highest = each.max(0)
        highest[..., outside] = each[..., outside].min(0)
        return highest

    def best_log_probability(self) -> list[float]:
        return list(map(sum, zip(*(tier.best_log_probability() for tier in self.tiers), strict=True)))

    def _refuse(self, *unused: object) -> NoReturn:
        raise ValueError("A model of nested spans cannot do this, since its answer is not one sequence of labels.")

    nbest = pair_marginals = log_probability_of_regions = _refuse


LayerPosterior = Posterior | NestedPosterior  # About one annotation layer.
