import math

import numpy as np
import pytest
import torch
import torchcrf
from helpers import BACKENDS, enumerate_paths, every_lattice, random_chain
from hypothesis import given, settings
from hypothesis import strategies as st
from torch.testing import assert_close

from localcrf import LinearChain
from localcrf.schemes import Lattice, Span, labels_from_spans, spans_from_labels

both_backends = pytest.mark.parametrize("backend", BACKENDS)
lengths = st.lists(st.integers(0, 3), min_size=1, max_size=3)
seeds = st.integers(0, 10_000)


def assert_same_gradients(ours, theirs, leaves, **tolerance):
    gradients = (torch.autograd.grad(one, leaves, retain_graph=True, materialize_grads=True) for one in (ours, theirs))
    assert_close(*gradients, **tolerance)


@both_backends
@every_lattice
@settings(max_examples=10)
@given(lengths=lengths, seed=seeds, scale=st.sampled_from([1.5, 400.0]))
def test_every_query_equals_enumeration(lattice, backend, lengths, seed, scale):
    chain, leaves = random_chain(lattice, lengths, seed, backend, scale)
    log_z, log_p, marginals = [], [], torch.zeros_like(chain.emissions)
    best, tags = (torch.full(chain.emissions.shape[:2], -1) for _ in range(2))
    for row, length in enumerate(lengths):
        paths, scores = enumerate_paths(chain, row)
        log_z.append(scores.logsumexp(0))
        log_p.append(scores.log_softmax(0)[seed % len(paths)])
        best[row, :length], tags[row, :length] = paths[scores.argmax()], paths[seed % len(paths)]
        for word in range(length):
            marginals[row, word].index_add_(0, paths[:, word], scores.detach().softmax(0))
    weights = torch.tensor([1.0, -2.5, 0.0][: len(lengths)], dtype=torch.float64)
    for ours, theirs in ((chain.log_partition(), torch.stack(log_z)), (chain.log_prob(tags), torch.stack(log_p))):
        assert_close(ours, theirs)
        assert_same_gradients(ours @ weights, theirs @ weights, leaves)
    with torch.no_grad():
        assert_close(chain.marginals(), marginals)
    assert torch.equal(chain.viterbi(), best)
    arrays = chain.arrays()
    assert_close(torch.from_numpy(arrays.log_partition()), torch.stack(log_z).detach())
    assert_close(torch.from_numpy(arrays.marginals()), marginals)
    assert (arrays.viterbi() == best.numpy()).all()


@both_backends
@every_lattice
@settings(max_examples=10)
@given(lengths=lengths, seed=seeds)
def test_the_mass_of_any_mask_equals_enumeration_and_is_at_most_one(lattice, backend, lengths, seed):
    chain, leaves = random_chain(lattice, lengths, seed, backend)
    allowed = torch.rand(chain.emissions.shape, generator=torch.Generator().manual_seed(seed)) < 0.7
    ours = chain.log_mass(allowed)
    assert (ours <= 0).all()
    assert_close(torch.from_numpy(chain.arrays().log_mass(allowed.numpy())), ours.detach())
    masked = chain.restrict(allowed)
    assert (masked.arrays().viterbi() == masked.viterbi().numpy()).all()
    assert_close(torch.from_numpy(masked.arrays().marginals()), masked.marginals().detach())
    for row, length in enumerate(lengths):
        paths, scores = enumerate_paths(chain, row)
        inside = allowed[row, torch.arange(length), paths].all(1)
        assert_close(ours[row], scores.log_softmax(0)[inside].logsumexp(0))
        if inside.any():
            assert_same_gradients(ours[row], scores.log_softmax(0)[inside].logsumexp(0), leaves)


@both_backends
def test_an_unconstrained_chain_equals_pytorch_crf(backend):
    torch.manual_seed(0)
    peer, counts = torchcrf.CRF(7, batch_first=True).double(), torch.tensor([12, 1, 5, 9])
    emissions, tags = torch.randn(4, 12, 7, dtype=torch.float64, requires_grad=True), torch.randint(7, (4, 12))
    mask = torch.arange(12) < counts[:, None]
    chain = LinearChain(
        emissions, peer.transitions, counts, peer.start_transitions, peer.end_transitions, backend=backend
    )
    ours, theirs = chain.log_prob(tags), peer(emissions, tags, mask, reduction="none")
    assert_close(ours, theirs)
    assert_same_gradients(ours.sum(), theirs.sum(), [emissions, *peer.parameters()])
    assert [path[path >= 0].tolist() for path in chain.viterbi()] == peer.decode(emissions, mask)


@pytest.mark.parametrize("scheme", ["bio", "bilo", "bilou", "latent-sentence", "latent-word"])
@given(st.lists(st.sampled_from(["O", "B-X", "I-X", "B-Y", "I-Y"]), min_size=1, max_size=12))
def test_how_many_paths_the_gold_mask_admits(scheme, labels):
    lattice = Lattice(scheme, ["O", "B-X", "B-Y"])
    ids = np.array([lattice.ids[label] for label in labels_from_spans(spans_from_labels(labels), len(labels))])
    chain, _ = random_chain(lattice, [len(labels)], 0, "numba", scale=0.0)
    count = chain.restrict(torch.from_numpy(ids[:, None] == lattice.state_label)[None]).log_partition().exp()
    assert count.item() == pytest.approx({"latent-sentence": 2, "latent-word": 2 ** len(labels)}.get(scheme, 1))


def test_each_half_of_a_latent_lattice_has_its_own_outside_state():
    states = Lattice("latent-word", ["O", "B-X", "B-Y", "B-Z"]).states
    assert len(states) == 6 * 3 + 2 and [state.half for state in states if state.prefix == "O"] == [0, 1]


@both_backends
@every_lattice
def test_a_sequence_does_not_depend_on_its_batch_or_its_padding(lattice, backend):
    chain, _ = random_chain(lattice, [9, 0, 4, 1], 3, backend)
    emissions = chain.emissions.detach().masked_fill((torch.arange(9) >= chain.lengths[:, None])[..., None], torch.nan)
    shared = chain.transitions.detach(), chain.start.detach(), chain.end.detach()
    batch = LinearChain(emissions, shared[0], chain.lengths, *shared[1:], backend=backend)
    for row, length in enumerate(chain.lengths.tolist()):
        alone = LinearChain(emissions[row : row + 1, :length], shared[0], [length], *shared[1:], backend=backend)
        assert_close(alone.log_partition()[0], batch.log_partition()[row])
        assert_close(alone.marginals()[0], batch.marginals()[row, :length])
        assert torch.equal(alone.viterbi()[0], batch.viterbi()[row, :length])


@pytest.mark.parametrize("scheme", ["bio", "latent-sentence", "latent-word"])
@pytest.mark.parametrize("scale", [0.1, 3.0, 100.0])
@pytest.mark.parametrize("prefix", ["B-", ""])
def test_the_back_ends_agree_on_a_large_lattice(scheme, scale, prefix):
    lattice = Lattice(scheme, [f"{prefix}T{number}" for number in range(12)])
    (ours, leaves), (theirs, others) = (random_chain(lattice, [7, 1, 12], 0, one, scale) for one in ("numba", "torch"))
    assert torch.equal(ours.viterbi(), theirs.viterbi())
    assert_close(torch.from_numpy(ours.arrays().marginals()), theirs.marginals().detach())
    assert (ours.arrays().viterbi() == theirs.viterbi().numpy()).all()
    assert_close(
        torch.autograd.grad(ours.log_partition().sum(), leaves),
        torch.autograd.grad(theirs.log_partition().sum(), others),
    )


@both_backends
@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
def test_large_scores_in_half_precision_stay_close_to_fp64(backend, dtype):
    torch.manual_seed(0)
    scores, transitions, tags = (300 * torch.randn(1, 400, 5)).to(dtype), torch.randn(5, 5), torch.randint(5, (1, 400))
    results = []
    for emissions in (scores.clone().requires_grad_(), scores.double().requires_grad_()):
        with torch.autocast("cpu", dtype):
            loss = -LinearChain(emissions, transitions, [400], backend=backend).log_prob(tags).sum()
        results.append((loss.double(), torch.autograd.grad(loss, emissions)[0].double()))
    assert_close(*results, rtol=1e-5, atol=1e-2)


def test_the_halves_of_a_lattice_may_drift_thousands_of_nats_apart_and_back():
    lattice = Lattice("latent-sentence", ["O", "B-X"])
    half = torch.tensor([state.half for state in lattice.states])
    drift = torch.cat([10.0 * half.expand(300, -1), 10.1 * (1 - half).expand(300, -1)])[None].double()
    ours, twin = (random_chain(lattice, [600], 0, backend, 0.1)[0].restrict(drift) for backend in BACKENDS)
    with torch.no_grad():
        assert_close(ours.log_partition(), twin.log_partition())
        assert_close(ours.marginals(), twin.marginals())


@both_backends
def test_inference_mode(backend):
    with torch.inference_mode():
        chain = LinearChain(torch.tensor([[[0.0, math.log(3)]]]), torch.zeros(2, 2), [1], backend=backend)
        assert chain.viterbi().tolist() == [[1]]
        assert chain.marginals()[0, 0].tolist() == pytest.approx([0.25, 0.75])
        assert chain.log_prob(torch.tensor([[0]])).exp().item() == pytest.approx(0.25)


@both_backends
def test_scores_that_favour_an_illegal_sequence_give_a_legal_one(backend):
    lattice = Lattice("bio", ["O", "B-PER", "I-PER"])
    chain, _ = random_chain(lattice, [2], 0, backend, scale=0.0)
    path = chain.restrict(torch.tensor([[[9.0, 1.0, 0.0], [0.0, 2.0, 9.0]]])).viterbi()[0]
    assert lattice.spans(lattice.state_label[path.numpy()]) == [Span(1, 2, "PER")]


def test_errors_give_the_expected_and_the_actual():
    with pytest.raises(ValueError, match=r"\[3, 3\], but has \[2, 2\]"):
        LinearChain(torch.zeros(1, 4, 3), torch.zeros(2, 2), [4])
    with pytest.raises(ValueError, match=r"lie in \[0, 4\]"):
        LinearChain(torch.zeros(1, 4, 3), torch.zeros(3, 3), [5])
    for backend in BACKENDS:
        with pytest.raises(ValueError, match="index of a state"):
            LinearChain(torch.zeros(1, 1, 3), torch.zeros(3, 3), [1], backend=backend).log_prob(torch.tensor([[3]]))
