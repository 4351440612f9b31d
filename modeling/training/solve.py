"""Corrects a head from labels, over frozen features: a small, smooth problem that takes about a second.

The correction is a linear map of each word's features and its neighbours'. A state's weights are a sum of those of its
place in a span, those of its type and its own, so a rare type borrows its edges from the others.
"""

from collections.abc import Collection, Iterator, Sequence
from typing import NamedTuple

import torch
from torch import Tensor

from ..chain import LinearChain
from ..heads import neighbours
from ..schemes import Lattice
from ..sequences import neighbour_counts
from ..windows import length_batches

_STEPS = 40
_TOLERANCE = 1e-4  # Of the loss.
_FEW_SPANS = 10
_BATCH_SCORES = 4_000_000  # In one padded batch.


class Freedom(NamedTuple):
    """How far each part of a correction may go, as the deviation of a normal prior."""

    word: float = 5.0  # Of the score that a word's own features add, for its type.
    neighbour: float = 0.35  # Times that.
    place: float = 0.5  # For the weights that all types share, times a type's own.
    state: float = 0.3
    bias: float = 0.4
    all_scales: float = 0.3  # Of the factor on the start's scores.
    type_scale: float = 0.2

    def for_spans(self, count: int) -> "Freedom":
        """Text with hardly a span says mostly what is none, and would soon teach a head to find nothing."""
        share = (count / (count + _FEW_SPANS)) ** 0.5
        return self._replace(word=self.word * share, bias=self.bias * share)


class Problem(NamedTuple):
    features: Tensor  # [words, width], packed
    lengths: Tensor  # [sequences]
    start: Tensor  # [words, states]: the scores to correct
    transitions: tuple[Tensor, Tensor, Tensor]  # With the scores of a first and a last state, as in `LinearChain`.
    allowed: Tensor  # [words, states]: what the labels say, as log-weights


class Correction(NamedTuple):
    """A new score is `scale` times the old one, plus `bias`, plus the features at each offset times `weights`."""

    scale: Tensor  # [states]
    bias: Tensor  # [states]
    weights: Tensor  # [offsets, states, width]


def _sharing(lattice: Lattice, types: Collection[str], freedom: Freedom) -> tuple[Tensor, Tensor]:
    """[parts, states]: how much of each part's weights a state takes, and of each part's scale."""
    states = lattice.states
    is_free = torch.tensor([state.type in types for state in states])
    places = sorted({(state.half, state.prefix) for state in states if state.type})
    by_place = torch.tensor([[(state.half, state.prefix) == place for state in states] for place in places])
    by_type = torch.tensor([[state.type == kind for state in states] for kind in lattice.types if kind in types])
    own = torch.eye(len(states))[is_free]
    weights = torch.cat([freedom.place * (by_place & is_free), by_type, freedom.state * own])
    return weights, torch.cat([freedom.all_scales * is_free[None], freedom.type_scale * by_type]).float()


def _padded_rows(lengths: Tensor, states: int) -> Iterator[tuple[Tensor, Tensor]]:
    """Batches of like length: the packed row of each word [batch, words], and the lengths."""
    starts = lengths.cumsum(0) - lengths
    for batch in length_batches(lengths.tolist(), _BATCH_SCORES // states):
        steps = torch.arange(int(lengths[batch[0]]))
        yield starts[batch, None] + torch.minimum(steps, lengths[batch, None] - 1), lengths[batch]


def solve(
    problem: Problem, lattice: Lattice, offsets: Sequence[int], types: Collection[str], freedom: Freedom
) -> Correction:
    """The most probable correction of the states of `types`. All others keep their scores."""
    features, lengths, start, (transitions, first, last), allowed = problem
    device = features.device
    shared, scaled = (part.to(device) for part in _sharing(lattice, types, freedom))
    before, after = (part.to(device) for part in neighbour_counts(lengths))
    size = features.norm() / len(features) ** 0.5 + 1e-6
    reach = torch.tensor([freedom.neighbour if offset else 1.0 for offset in offsets], device=device)
    batches = [(rows.to(device), own) for rows, own in _padded_rows(lengths, len(lattice.states))]
    shapes = (len(scaled),), (len(shared),), (len(offsets), len(shared), features.shape[1])
    unknowns = [torch.zeros(shape, device=device, requires_grad=True) for shape in shapes]

    def correction() -> Correction:
        scale, bias, weights = unknowns
        weights = shared.T @ weights * (freedom.word / size * reach)[:, None, None]
        return Correction(1 + (scale[None] @ scaled)[0], (freedom.bias * bias[None] @ shared)[0], weights)

    def loss() -> Tensor:
        """log Z − log Z(restricted), summed, and the prior."""
        optimizer.zero_grad()
        scale, bias, weights = correction()
        added = (features @ weights.flatten(0, 1).T).unflatten(1, weights.shape[:2]).unbind(1)
        scores = scale * start + bias
        for own, offset in zip(added, offsets, strict=True):
            scores = scores + neighbours(own, offset, before, after)
        total = torch.stack([part.square().sum() for part in unknowns]).sum() / 2
        for rows, counts in batches:
            chain = LinearChain(scores[rows], transitions, counts, first, last)
            total = total - chain.log_mass(allowed[rows]).nan_to_num(neginf=0).sum()
        total.backward()
        return total

    optimizer = torch.optim.LBFGS(
        unknowns, max_iter=_STEPS, tolerance_change=_TOLERANCE, history_size=10, line_search_fn="strong_wolfe"
    )
    optimizer.step(loss)
    return Correction(*(part.detach() for part in correction()))
