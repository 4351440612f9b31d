"""The quicker kernels give what torch's own give."""

import pytest
import torch
from torch import nn

from localcrf import quick_kernels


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
