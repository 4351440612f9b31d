"""Linear layers in 8 bits, for the ONNX exporter.

Each row of the input gets its own scale. ONNX Runtime's own quantiser takes one scale for the whole batch, so the
few tokens with huge activations blur all the others, and a text's tags depend on the texts beside it.
"""

import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.onnx.ops import symbolic

from ...quick_kernels import QuickLinear

_LARGE_TABLE = 10_000  # Rows. Those of positions are fewer, and some models read their weights directly.
_WEIGHT_LEVELS = 63  # Of 127: AVX2 adds pairs of products in 16 bits, which whole bytes would overflow.


class _Int8Linear(nn.Module):
    weights: Tensor
    scales: Tensor

    def __init__(self, linear: nn.Linear) -> None:
        super().__init__()
        weights = linear.weight.detach().T
        self.register_buffer("scales", weights.abs().amax(0).clamp(min=1e-20) / _WEIGHT_LEVELS)
        self.register_buffer("weights", (weights / self.scales).round().to(torch.int8).contiguous())
        self.bias = linear.bias

    def forward(self, values: Tensor) -> Tensor:
        rows = values.flatten(0, -2)
        scales = torch.maximum(rows.amax(1), -rows.amin(1)).clamp(min=1e-20) / 127
        middles = torch.full_like(scales, 128, dtype=torch.uint8)
        levels = symbolic("QuantizeLinear", (rows, scales, middles), {"axis": 0}, dtype=torch.uint8, shape=rows.shape)
        sums = symbolic(
            "com.microsoft::MatMulIntegerToFloat",
            (levels, self.weights, torch.tensor(1.0), self.scales, torch.tensor(128, dtype=torch.uint8)),
            dtype=torch.float32,
            shape=(rows.shape[0], len(self.scales)),
            version=1,
        )
        output = (sums * scales[:, None]).unflatten(0, values.shape[:-1])
        return output if self.bias is None else output + self.bias


class _Int8Embedding(nn.Module):
    weights: Tensor
    scales: Tensor

    def __init__(self, embedding: nn.Embedding) -> None:
        super().__init__()
        weights = embedding.weight.detach()
        self.register_buffer("scales", weights.abs().amax(1, keepdim=True).clamp(min=1e-20) / 127)
        self.register_buffer("weights", (weights / self.scales).round().to(torch.int8))

    def forward(self, ids: Tensor) -> Tensor:
        return functional.embedding(ids, self.weights).float() * functional.embedding(ids, self.scales)


def quantise(module: nn.Module) -> None:
    """Replace the linear layers and the vocabulary within `module`. It can then be exported, but not run."""
    for name, child in module.named_children():
        if type(child) is nn.Linear or type(child) is QuickLinear:
            setattr(module, name, _Int8Linear(child))
        elif type(child) is nn.Embedding and child.num_embeddings > _LARGE_TABLE:
            setattr(module, name, _Int8Embedding(child))
        else:
            quantise(child)
