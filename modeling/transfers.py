"""Brings several tensors from a device to the host at once, since each transfer waits for all the device's work."""

from collections.abc import Mapping, Sequence

import torch
from torch import Tensor


def inputs_on_host(inputs: Mapping[str, Tensor | None]) -> dict[str, Tensor | None]:
    """The tensors may have any types, and get no gradient."""
    away = {name: one for name, one in inputs.items() if one is not None and not one.is_cpu and one.numel()}
    if len({one.device for one in away.values()}) == 1:
        each = [one.detach().flatten().contiguous().view(torch.uint8) for one in away.values()]
        parts = torch.cat(each).cpu().split(list(map(len, each)))
        pairs = zip(away.items(), parts, strict=True)
        inputs = {**inputs, **{name: part.clone().view(one.dtype).view(one.shape) for (name, one), part in pairs}}
    return {name: one if one is None else one.cpu() for name, one in inputs.items()}


def scores_on_host(tensors: Sequence[Tensor]) -> list[Tensor]:
    """The tensors are floats on one device, and their gradients go back in one transfer too."""
    if tensors[0].is_cpu:
        return list(tensors)
    parts = torch.cat([one.float().flatten() for one in tensors]).cpu().split([one.numel() for one in tensors])
    return [part.view(one.shape) for one, part in zip(tensors, parts, strict=True)]
