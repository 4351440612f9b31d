"""Heads turn word features into a score for each state: a set of offsets, and a kind of network."""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from .head_kinds import BLOCK, HEADS, REACH

_NEGLIGIBLE = 1e-3  # Of a batch's gradient: less than bf16 rounds away.


class SparseBackward(torch.autograd.Function):
    """A network over fixed features, whose backward pass leaves out the words that hold next to none of the gradient.

    Once a head is right and sure of most words, that is nine words in ten, and half of a step's time on a CPU.
    """

    @staticmethod
    def forward(ctx: Any, features: Tensor, *weights: Tensor) -> Tensor:  # noqa: ANN401
        first, first_bias, second, second_bias, skip, out, out_bias = weights
        lower = functional.linear(features, first, first_bias).relu_()
        upper = functional.linear(lower, second, second_bias).addmm_(features, skip.T).relu_()
        ctx.save_for_backward(features, lower, upper, second, out)
        return functional.linear(upper, out, out_bias)

    @staticmethod
    @torch.autograd.function.once_differentiable
    def backward(ctx: Any, upstream: Tensor) -> tuple[Tensor | None, ...]:  # noqa: ANN401
        *activations, second, out = ctx.saved_tensors
        sizes, order = upstream.abs().sum(1).sort()
        words = order[~(sizes.cumsum(0) < _NEGLIGIBLE * sizes.sum())]
        features, lower, upper, at_out = (part[words] for part in (*activations, upstream))
        at_upper = (at_out @ out) * (upper > 0)
        at_lower = (at_upper @ second) * (lower > 0)
        hidden = at_lower.T @ features, at_lower.sum(0), at_upper.T @ lower, at_upper.sum(0), at_upper.T @ features
        return None, *hidden, at_out.T @ upper, upstream.sum(0)


class Network(nn.Module):
    """Two ReLU layers, with a skip from the input to the second. It may have a `linear` map beside them."""

    def __init__(self, inputs: int, width: int, outputs: int, linear: bool = False) -> None:
        super().__init__()
        self.first = nn.Linear(inputs, width)
        self.second = nn.Linear(width, width)
        self.skip = nn.Linear(inputs, width, bias=False)
        self.out = nn.Linear(width, outputs)
        self.linear = nn.Linear(inputs, outputs, bias=False) if linear else None

    def forward(self, features: Tensor) -> Tensor:
        scores = self._layers(features)
        return scores if self.linear is None else scores + self.linear(features)

    def _layers(self, features: Tensor) -> Tensor:
        if not torch.compiler.is_exporting() and len(features) > BLOCK:
            return torch.cat([self._layers(block) for block in features.split(BLOCK)])
        plain = features.is_cpu and features.dtype == torch.float32 and not torch.is_autocast_enabled("cpu")
        adapted = any(type(layer) is not nn.Linear for layer in self.children())  # As by LoRA.
        if self.training and plain and not adapted and not features.requires_grad:
            first, second, out = ((layer.weight, layer.bias) for layer in (self.first, self.second, self.out))
            return SparseBackward.apply(features, *first, *second, self.skip.weight, *out)
        return self.out((self.second(self.first(features).relu_()) + self.skip(features)).relu_())


class ResidualNetwork(nn.Module):
    """One ReLU layer, with a skip from the input to the output."""

    def __init__(self, inputs: int, width: int, outputs: int) -> None:
        super().__init__()
        self.first = nn.Linear(inputs, width)
        self.out = nn.Linear(width, outputs)
        self.linear = nn.Linear(inputs, outputs, bias=False)

    def forward(self, features: Tensor) -> Tensor:
        return self.out(self.first(features).relu_()) + self.linear(features)


def neighbours(values: Tensor, offset: int, before: Tensor, after: Tensor) -> Tensor:
    """For each packed word, the row of the word at `offset`; zeros beyond its sequence's ends."""
    if offset == 0:
        return values
    shifted = functional.pad(values, (0, 0, REACH, REACH)).narrow(0, REACH + offset, values.shape[0])
    return shifted * ((after if offset > 0 else before) >= abs(offset))[:, None]


class Head(nn.Module):
    """Scores packed words. A neighbour beyond a sequence's ends adds nothing."""

    def __init__(self, name: str, inputs: int, width: int, states: int, linear: bool = False) -> None:
        super().__init__()
        self.kind = HEADS[name]
        count = len(self.kind.offsets)
        inputs, count = (inputs * count, 1) if self.kind.joined else (inputs, count)

        def network() -> nn.Module:
            if self.kind.residual:
                return ResidualNetwork(inputs, width, states)
            return Network(inputs, width, states, linear) if self.kind.nonlinear else nn.Linear(inputs, states)

        self.networks = nn.ModuleList(network() for _ in range(count))

    def forward(self, features: Tensor, before: Tensor, after: Tensor) -> Tensor:
        """[words, inputs] → [words, states]; `before` and `after` count each word's neighbours in its sequence."""
        offsets = self.kind.offsets
        if self.kind.joined:
            return self.networks[0](torch.cat([neighbours(features, at, before, after) for at in offsets], 1)).float()
        pairs = zip(self.networks, offsets, strict=True)
        return torch.stack([neighbours(network(features).float(), at, before, after) for network, at in pairs]).sum(0)

    @torch.no_grad()
    def correct(self, scale: Tensor, bias: Tensor, weights: Tensor) -> None:
        """Multiply each state's score by `scale`, and add `bias` and a linear map [offsets, states, inputs]."""
        maps = [torch.cat(weights.unbind(), 1)] if self.kind.joined else weights.unbind()
        for number, (network, added) in enumerate(zip(self.networks, maps, strict=True)):
            out, linear = (network.get_submodule(name * self.kind.nonlinear) for name in ("out", "linear"))
            for own in {*out.parameters(), *linear.parameters()}:
                own.mul_(scale.view(-1, *[1] * (own.dim() - 1)))
            linear.get_parameter("weight").add_(added)
            if self.kind.joined or self.kind.offsets[number] == 0:
                out.get_parameter("bias").add_(bias)
