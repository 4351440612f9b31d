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
