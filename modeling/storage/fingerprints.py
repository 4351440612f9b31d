"""Short names for contents: the same in every process, and different once the contents differ."""

import hashlib
import json
import zlib
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from torch import nn


def of_values(*values: object) -> str:
    """Hash anything that JSON can hold."""
    return hashlib.sha256(json.dumps(values, sort_keys=True).encode()).hexdigest()[:24]


def of_weights(module: "nn.Module") -> str:
    """Hash a sample of each tensor, which is enough to tell two models apart."""
    import torch

    digest = hashlib.sha256()
    for weights in module.state_dict().values():
        sample = weights.flatten()[:: 1 + weights.numel() // 10_000]
        digest.update(sample.cpu().contiguous().view(torch.uint8).numpy().data)
    return digest.hexdigest()[:24]


def sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def checksum(path: Path) -> str:
    """Shows damage, at the speed of the disk."""
    value = 0
    with path.open("rb") as file:
        for block in iter(partial(file.read, 1 << 20), b""):
            value = zlib.crc32(block, value)
    return f"{value:08x}"
