"""Packed rows ↔ padded batches, for the encoders that are not transformers."""

from collections.abc import Callable

import torch
from torch import Tensor

from .windows import CPU_BATCH, length_batches, mirrored_rows, places


def neighbour_counts(lengths: Tensor) -> tuple[Tensor, Tensor]:
    """For each packed row, how many rows of its sequence lie before it, and how many after."""
    before, after = places(lengths.numpy())
    return torch.from_numpy(before), torch.from_numpy(after)


def mirrored(rows: Tensor, lengths: Tensor) -> Tensor:
    """Turn each sequence back to front."""
    return rows[torch.from_numpy(mirrored_rows(lengths.numpy())).to(rows.device)]


def over_sequences(layer: Callable[[Tensor, Tensor], Tensor], rows: Tensor, lengths: Tensor) -> Tensor:
    """Apply `layer(padded, mask)` to batches of like length, and pack its output. There must be a row."""
    lengths = lengths[lengths > 0]
    starts = lengths.cumsum(0) - lengths
    outputs = []
    order = []
    for batch in length_batches(lengths.tolist(), CPU_BATCH):
        steps = torch.arange(int(lengths[batch[0]]))
        mask = (steps < lengths[batch, None]).to(rows.device)
        at = (starts[batch, None] + steps).to(rows.device) * mask
        outputs.append(layer(rows[at], mask)[mask])
        order.append(at[mask])
    return torch.cat(outputs)[torch.cat(order).argsort()]
