"""The questions of `Posterior` against enumeration, for every lattice."""

import itertools
import math

import pytest
import torch
from helpers import enumerate_answers, every_lattice, random_chain, span_totals
from hypothesis import given, settings
from hypothesis import strategies as st

from localcrf.data.documents import Coverage, Sentence
from localcrf.inference.constraints import Constraint, label_weights
from localcrf.inference.predictions import best_joined
from localcrf.losses import label_loss
from localcrf.posterior import Posterior, Region
from localcrf.schemes import Span
from localcrf.training.data.collation import padded_targets
from localcrf.training.data.partial_annotation import targets

pytestmark = every_lattice
seeds = st.integers(0, 10_000)
few = settings(max_examples=6)
LENGTHS = [4, 0, 1, 3]


def some_chain(lattice, lengths, seed):
    return random_chain(lattice, lengths, seed, "torch")[0]


@few
@given(seed=seeds, floor=st.sampled_from([1e-9, 0.05, 0.5]))
def test_span_probabilities(lattice, seed, floor):
    chain = some_chain(lattice, LENGTHS, seed)
    posterior = Posterior(chain.arrays(), lattice)
    for row, (best, found, above) in enumerate(
        zip(posterior.best(), posterior.candidates(floor), posterior.above(floor), strict=True)
    ):
        chosen = lattice.spans(posterior.best_labels[row, : LENGTHS[row]].tolist())
        totals = span_totals(enumerate_answers(chain, lattice, row), lattice)
        assert best == pytest.approx({span: totals[span] for span in chosen}, abs=1e-9)
        assert found == pytest.approx({span: p for span, p in totals.items() if p >= floor}, abs=1e-9)
        for span, probability in found.items():
            rivals = [p for one, p in above.items() if one != span and one.start < span.end and span.start < one.end]
            assert not rivals if span in above else max(rivals) >= probability


@few
@given(seed=seeds, threshold=st.sampled_from([0.15, 0.4]), temperature=st.sampled_from([0.6, 2.0]))
def test_decoding_by_a_threshold(lattice, seed, threshold, temperature):
    if lattice.plain:
        pytest.skip("every word has a tag")
    chain = some_chain(lattice, LENGTHS, seed)
    posterior = Posterior(chain.arrays(), lattice, decoding="threshold", threshold=threshold, temperature=temperature)
    for row, best in enumerate(posterior.best()):
        totals, wanted = span_totals(enumerate_answers(chain.temper(temperature), lattice, row), lattice), {}
        for span in sorted(totals, key=totals.get, reverse=True):
            if totals[span] >= threshold and not any(one.start < span.end and span.start < one.end for one in wanted):
                wanted[span] = totals[span]
        assert best == pytest.approx(wanted, abs=1e-9)
        assert posterior.best_spans()[row] == sorted(wanted)


@few
@given(seed=seeds, k=st.sampled_from([1, 3, 200]))
def test_the_best_answers_and_their_probabilities(lattice, seed, k):
    chain = some_chain(lattice, LENGTHS, seed)
    posterior = Posterior(chain.arrays(), lattice)
    whole = posterior.log_probability(posterior.best_labels)
    for row, ranked in enumerate(posterior.nbest(k)):
        by_labels = enumerate_answers(chain, lattice, row)
        answers, totals = (
            {tuple(lattice.spans(ids)): p for ids, p in by_labels.items()},
            span_totals(by_labels, lattice),
        )
        found = [tuple(answer.spans) for answer in ranked]
        assert len(set(found)) == len(found) == min(k, len(answers))
        assert [math.exp(weight) for weight, _ in ranked] == pytest.approx([answers[spans] for spans in found])
        assert found == sorted(found if lattice.latent else answers, key=answers.get, reverse=True)[:k]
        assert all(spans == pytest.approx({span: totals[span] for span in spans}, abs=1e-9) for _, spans in ranked)
        assert math.exp(whole[row]) == pytest.approx(
            by_labels[tuple(posterior.best_labels[row, : LENGTHS[row]].tolist())]
        )


def test_the_best_answers_of_a_text_in_parts(lattice):
    ranked = Posterior(some_chain(lattice, [2, 1, 2], 0).arrays(), lattice).nbest(5)
    parts = [[answer.log_probability for answer in own] for own in ranked]
    every = [(sum(w for _, w in picks), [at for at, _ in picks]) for picks in itertools.product(*map(enumerate, parts))]
    assert best_joined(parts, 5) == sorted(every, reverse=True)[:5]


@few
@given(seed=seeds)
def test_the_probability_of_a_region(lattice, seed):
    chain = some_chain(lattice, [4], seed)
    totals = span_totals(enumerate_answers(chain, lattice, 0), lattice)
    for (start, end, kind), probability in totals.items():
        labels = [kind] if lattice.plain else [f"B-{kind}"] + [f"I-{kind}"] * (end - start - 1)
        (found,) = Posterior(chain.arrays(), lattice).log_probability_of_regions([Region(0, start, labels)])
        assert math.exp(found) == pytest.approx(probability)


@few
@given(seed=seeds, hidden=st.lists(st.booleans(), min_size=4, max_size=4))
def test_unknown_words_are_summed_over(lattice, seed, hidden):
    chain = some_chain(lattice, [4], seed)
    answers = enumerate_answers(chain, lattice, 0)
    labels = [-1 if hide else label for label, hide in zip(list(answers)[seed % len(answers)], hidden, strict=True)]
    mass = sum(
        p for ids, p in answers.items() if all(given in (-1, one) for given, one in zip(labels, ids, strict=True))
    )
    assert label_loss(chain, lattice, torch.tensor([labels])).item() == pytest.approx(-math.log(mass), abs=1e-9)


@pytest.mark.parametrize("coverage", [Coverage(None, True), Coverage(frozenset("X")), Coverage(frozenset("X"), True)])
def test_the_loss_of_a_partly_annotated_file(lattice, coverage):
    if lattice.plain:
        pytest.skip("only spans can be unmarked")
    chain, share, mass = some_chain(lattice, [4], 1), 0.4, 0.0
    for ids, probability in enumerate_answers(chain, lattice, 0).items():
        if Span(1, 2, "X") in (spans := lattice.spans(ids)):
            covered = sum(span.type in (coverage.types or "XY") for span in spans) - 1
            mass += probability * (1 - share if coverage.incomplete else 0.0) ** covered
    wanted = targets([Sentence(list("abcd"), ["O", "B-X", "O", "O"], coverage=coverage)], lattice, share)
    loss = label_loss(chain, lattice, **padded_targets([wanted]))
    assert loss.item() == pytest.approx(-math.log(mass))


@few
@given(seed=seeds, start=st.integers(0, 1), size=st.integers(1, 2), bonus=st.floats(-2, 2))
def test_constrained_decoding(lattice, seed, start, size, bonus):
    one, other = lattice.types
    forced, favoured = Span(start, start + size, one), Span(3, 4, other)
    weights = label_weights(
        lattice, 4, [Constraint(forced, "")], [Constraint(Span(3, 4, one), "")], None, [favoured], bonus
    )
    chain = some_chain(lattice, [4], seed)
    wanted = {Span(word, word + 1, one) for word in range(*forced[:2])} if lattice.plain else {forced}
    expected = {}
    for ids, probability in enumerate_answers(chain, lattice, 0).items():
        spans = lattice.spans(ids)
        if wanted <= set(spans) and not any(span.type == one and span.end > 3 for span in spans):
            expected[ids] = probability * math.exp(bonus * (favoured in spans))
    expected = {ids: weight / sum(expected.values()) for ids, weight in expected.items()}
    constrained = Posterior(chain.arrays(), lattice).given(weights[None])
    assert constrained.candidates(1e-9)[0] == pytest.approx(span_totals(expected, lattice), abs=1e-6)
    best = tuple(constrained.best_labels[0].tolist())
    assert best in expected if lattice.latent else best == max(expected, key=expected.get)
