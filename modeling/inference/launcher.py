"""The processes of `torchrun` or `accelerate launch`. One process alone needs no torch."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta


def launched() -> tuple[int, int]:
    """This process's rank, and the number of processes."""
    return int(os.environ.get("RANK", 0)), int(os.environ.get("WORLD_SIZE", 1))


def own_gpu() -> str | None:
    """The GPU of this process among a launcher's."""
    if launched()[1] == 1:
        return None
    import torch

    return f"cuda:{os.environ.get('LOCAL_RANK', 0)}" if torch.cuda.is_available() else None


@contextmanager
def ending_together() -> Iterator[None]:
    """No process leaves this block until all have finished it."""
    if launched()[1] == 1:
        yield
        return
    from torch import distributed

    distributed.init_process_group("gloo", timeout=timedelta(days=7))
    yield
    distributed.barrier()
    distributed.destroy_process_group()
