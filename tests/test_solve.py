"""`solve` against enumeration, and its correction inside a head."""

import itertools

import pytest
import torch
from helpers import every_lattice

from localcrf.head_kinds import HEADS
from localcrf.heads import Head, neighbours
from localcrf.losses import allowed_states
from localcrf.schemes import Lattice
from localcrf.sequences import neighbour_counts
from localcrf.training.solve import Freedom, Problem, solve

OFFSETS = (-1, 0, 1)
LENGTHS = torch.tensor([3, 2, 1])


def problem_over(lattice, seed=0):
    """The first word's label is unknown."""
    torch.manual_seed(seed)
    kind = lattice.types[0]
    spelt = (
        [[None, kind, kind], [kind, kind], [kind]]
        if lattice.plain
        else [[None, f"B-{kind}", "O"], [f"B-{kind}", f"I-{kind}"], ["O"]]
    )
    rows = [torch.tensor([[lattice.ids.get(label, -1) for label in own]]) for own in spelt]
    allowed = [allowed_states(lattice, own, torch.zeros(*own.shape, len(lattice.labels)))[0] for own in rows]
    legal = (
        torch.where(torch.from_numpy(one), 0.0, -torch.inf)
        for one in (lattice.transitions, lattice.starts, lattice.ends)
    )
    return Problem(torch.randn(6, 4), LENGTHS, torch.randn(6, len(lattice.states)), tuple(legal), torch.cat(allowed))


def corrected(problem, correction):
    around = neighbour_counts(problem.lengths)
    added = (
        neighbours(problem.features @ own.T, at, *around) for own, at in zip(correction.weights, OFFSETS, strict=True)
    )
    return correction.scale * problem.start + correction.bias + sum(added)


def enumerated_loss(problem, scores):
    transitions, first, last = problem.transitions
    total = 0
    for own, allowed in zip(scores.split(LENGTHS.tolist()), problem.allowed.split(LENGTHS.tolist()), strict=True):
        paths = torch.tensor(list(itertools.product(range(own.shape[1]), repeat=len(own))))
        words = torch.arange(len(own))
        weights = (
            own[words, paths].sum(1)
            + transitions[paths[:, :-1], paths[:, 1:]].sum(1)
            + first[paths[:, 0]]
            + last[paths[:, -1]]
        )
        total = total + weights.logsumexp(0) - (weights + allowed[words, paths].sum(1)).logsumexp(0)
    return total


@every_lattice
def test_the_correction_is_the_most_probable_one(lattice):
    """At the optimum, a type's weights are its prior variance times minus the gradient of the loss."""
    problem = problem_over(lattice)
    freedom = Freedom(word=2, neighbour=1, place=0, state=0, bias=0, all_scales=0, type_scale=0)
    correction = solve(problem, lattice, OFFSETS, lattice.types, freedom)
    weights = correction.weights.requires_grad_()
    enumerated_loss(problem, corrected(problem, correction)).backward()
    variance = 4 / problem.features.square().sum(1).mean()
    for kind in lattice.types:
        states = [number for number, state in enumerate(lattice.states) if state.type == kind]
        assert torch.allclose(weights[:, states[0]], -variance * weights.grad[:, states].sum(1), atol=0.02)
    assert weights.abs().max() > 0.05


def test_only_the_named_types_change():
    lattice = Lattice("bilou", ["O", "B-X", "I-X", "B-Y", "I-Y"])
    problem = problem_over(lattice)
    scores = corrected(problem, solve(problem, lattice, OFFSETS, ["X"], Freedom()))
    is_free = torch.tensor([state.type == "X" for state in lattice.states])
    assert torch.equal(scores[:, ~is_free], problem.start[:, ~is_free])
    assert enumerated_loss(problem, scores) < enumerated_loss(problem, problem.start) / 2


@pytest.mark.parametrize("name", HEADS)
def test_any_head_takes_a_correction_whole(name):
    torch.manual_seed(0)
    head, features, around = Head(name, 4, 8, 5, linear=True).eval(), torch.randn(6, 4), neighbour_counts(LENGTHS)
    scale, bias, weights = torch.randn(5), torch.randn(5), torch.randn(len(head.kind.offsets), 5, 4)
    added = sum(neighbours(features @ own.T, at, *around) for own, at in zip(weights, head.kind.offsets, strict=True))
    wanted = scale * head(features, *around) + bias + added
    head.correct(scale, bias, weights)
    assert torch.allclose(head(features, *around), wanted, atol=1e-5)
