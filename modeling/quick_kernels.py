"""The quicker of a CPU's exact kernels for a transformer's matrix products and its GELU."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional
from transformers.activations import GELUActivation

_USUAL_ROWS = 256
_PACKED: ContextVar[dict[nn.Module, Tensor] | None] = ContextVar("packed", default=None)


@cache
def prefers_onednn() -> bool:
    """Torch's own fp32 product goes to MKL, which leaves AMD's AVX-512 unused and so runs at half of oneDNN's speed."""
    capabilities = torch.cpu.get_capabilities()
    is_amd = "AMD" in str(capabilities.get("cpu_name"))
    return is_amd and bool(capabilities.get("avx512_f")) and torch.backends.mkldnn.is_available()


def _product(rows: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    """`rows @ weight.T + bias`."""
    return torch.ops.mkldnn._linear_pointwise(rows, weight, bias, "none", [], "")  # noqa: SLF001


class _Linear(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, rows: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:  # noqa: ANN401
        ctx.save_for_backward(rows if ctx.needs_input_grad[1] else None, weight)
        return _product(rows, weight, bias).detach()  # It may be a view, which nobody could change in place.

    @staticmethod
    @torch.autograd.function.once_differentiable
    def backward(ctx: Any, upstream: Tensor) -> tuple[Tensor | None, ...]:  # noqa: ANN401
        rows, weight = ctx.saved_tensors
        at_rows, at_weight, at_bias = ctx.needs_input_grad
        return (
            _product(upstream, weight.T) if at_rows else None,
            _product(upstream.flatten(0, -2).T, rows.flatten(0, -2).T) if at_weight else None,
            upstream.flatten(0, -2).sum(0) if at_bias else None,
        )


@contextmanager
def packed_weights() -> Iterator[None]:
    """Keep a copy of each weight in oneDNN's own layout, which it would otherwise make for every product.

    The weights must not change meanwhile, and the copies are dropped after the outermost such block.
    """
    outer = _PACKED.get()
    token = _PACKED.set({} if outer is None else outer)
    try:
        yield
    finally:
        _PACKED.reset(token)


def has_packed_weights() -> bool:
    return bool(_PACKED.get())


class QuickLinear(nn.Linear):
    """An `nn.Linear` with the same weights and results, which takes oneDNN's product where that is quicker."""

    def forward(self, rows: Tensor) -> Tensor:
        is_plain = rows.is_cpu and rows.dtype == self.weight.dtype == torch.float32 and rows.dim() > 1 and rows.numel()
        is_traced = torch.compiler.is_compiling() or torch.jit.is_tracing()
        if is_traced or not (is_plain and prefers_onednn()) or torch.is_autocast_enabled("cpu"):
            return super().forward(rows)
        if (packed := _PACKED.get()) is None or torch.is_grad_enabled():
            return _Linear.apply(rows, self.weight, self.bias)
        if self not in packed:
            packed[self] = torch.ops.mkldnn._reorder_linear_weight(self.weight, _USUAL_ROWS)  # noqa: SLF001
        return _product(rows, packed[self], self.bias)


def _gelu_in_flat_memory(values: Tensor) -> Tensor:
    """oneDNN's GELU keeps a kernel for each shape, which comes to hundreds of MB over a long input.

    Torch uses its own kernel, which is as fast, for a view that is not contiguous.
    """
    if values.is_cpu and values.dtype == torch.float32 and not torch.compiler.is_exporting():
        return functional.gelu(values.mT).mT
    return functional.gelu(values)


def use_quick_kernels(model: nn.Module) -> None:
    for module in model.modules():
        if type(module) is nn.Linear:
            module.__class__ = QuickLinear
        elif isinstance(module, GELUActivation) and module.act is functional.gelu:
            module.act = _gelu_in_flat_memory
