"""The quicker kernels give what torch's own give."""

import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
import torch
from helpers import EXAMPLES, sentences, spans_of
from torch import nn

from localcrf import Tagger, quick_kernels
from localcrf.inference.backends import contract, pytorch
from localcrf.inference.predictor import Predictor
from localcrf.storage.finding_models import find_model


@pytest.mark.parametrize("bias", [True, False])
@pytest.mark.parametrize("shape", [(1, 7), (3, 5, 7), (0, 7), (7,)])
def test_a_quick_linear_layer_has_the_same_values_and_gradients(monkeypatch, bias, shape):
    monkeypatch.setattr(quick_kernels, "prefers_onednn", torch.backends.mkldnn.is_available)
    torch.manual_seed(0)
    layer, rows = nn.Linear(7, 4, bias), torch.randn(shape, requires_grad=True)

    def results():
        output = layer(rows)
        return output, *torch.autograd.grad(output.square().sum(), [rows, *layer.parameters()])

    expected = results()
    quick_kernels.use_quick_kernels(layer)
    assert isinstance(layer, quick_kernels.QuickLinear)
    torch.testing.assert_close(results(), expected)


def test_packed_weights_give_the_same_values_and_do_not_outlive_their_block(monkeypatch):
    monkeypatch.setattr(quick_kernels, "prefers_onednn", torch.backends.mkldnn.is_available)
    torch.manual_seed(0)
    layer, rows = quick_kernels.QuickLinear(70, 40), torch.randn(3, 5, 70)
    for _ in range(2):
        with torch.no_grad(), quick_kernels.packed_weights():
            for part in (rows, rows[0, :1]):
                torch.testing.assert_close(layer(part), nn.functional.linear(part, layer.weight, layer.bias))
        layer.weight.data.mul_(2)


def test_an_inner_block_shares_the_packed_weights_of_an_outer_one(monkeypatch):
    monkeypatch.setattr(quick_kernels, "prefers_onednn", torch.backends.mkldnn.is_available)
    with torch.no_grad(), quick_kernels.packed_weights():
        with quick_kernels.packed_weights():
            quick_kernels.QuickLinear(70, 40)(torch.randn(3, 70))
        assert quick_kernels.has_packed_weights() == torch.backends.mkldnn.is_available()
    assert not quick_kernels.has_packed_weights()


@pytest.fixture
def two_cores(monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "2")
    monkeypatch.setattr(pytorch, "prefers_onednn", lambda: True)
    monkeypatch.setattr(contract, "CPU_BATCH", 64)
    torch.set_num_threads(2)
    yield
    torch.set_num_threads(1)


@pytest.mark.parametrize("model", ["trained", "exported"])
def test_batches_side_by_side_give_each_text_its_own_answer(request, two_cores, monkeypatch, model):
    tagger = Tagger(request.getfixturevalue(model))
    texts = [one.text for one in sentences(EXAMPLES / "train.conll")]
    expected = [spans_of(tagger(text)) for text in texts]
    workers = set()
    posteriors = Predictor._posteriors
    monkeypatch.setattr(
        Predictor, "_posteriors", lambda *given: workers.add(threading.current_thread()) or posteriors(*given)
    )
    assert list(map(spans_of, tagger(texts))) == expected and any(expected)
    assert threading.current_thread() not in workers and not any(one.is_alive() for one in workers)


def test_side_by_side_halves_the_threads_of_its_workers_alone(two_cores, trained):
    with pytorch.TorchBackend.load(find_model(trained), "cpu", "fp32").side_by_side() as mapper:
        assert set(mapper(lambda _: torch.get_num_threads(), range(50))) == {1}
    with ThreadPoolExecutor(1) as later:
        assert torch.get_num_threads() == later.submit(torch.get_num_threads).result() == 2
