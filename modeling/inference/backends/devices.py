"""Where a model runs, and in what precision."""

import logging
import os
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import cache
from threading import Lock

import torch

from .contract import Device

logger = logging.getLogger(__name__)

_FIRST_PROCESS = os.getpid()
_LIMITING = Lock()
_PRECISIONS = {"fp32": torch.float32, "bf16": torch.bfloat16, "fp16": torch.float16}


def _has_kernels(device: torch.device) -> bool:
    """A card that is too old for this build of torch counts as available, and fails only when it computes."""
    try:
        return bool(torch.ones(2, device=device).sum().item())
    except RuntimeError:
        return False


@cache
def _working_accelerator() -> torch.device | None:
    found = torch.accelerator.current_accelerator(check_available=True)
    if found is None or lost_in_fork(found) or _has_kernels(found):
        return found
    logger.warning("This build of torch cannot compute on this machine's %s device, so the CPU is used.", found.type)
    return None


def has_accelerator() -> bool:
    return _working_accelerator() is not None


def choose_device(device: Device) -> torch.device:
    """Return the named device, or else the machine's accelerator if it has one. -1 is the CPU, as in a pipeline."""
    try:
        if device is None:
            chosen = _working_accelerator() or torch.device("cpu")
        else:
            chosen = torch.device("cpu" if str(device) == "-1" else int(device) if str(device).isdecimal() else device)  # type: ignore[arg-type]
        if lost_in_fork(chosen):
            logger.warning("A forked process cannot use its parent's %s, so it tags on the CPU.", chosen.type)
            return torch.device("cpu")
        torch.empty(0, device=chosen)
    except (RuntimeError, AssertionError, ImportError):
        raise ValueError(f"There is no device {device!r} here; leave it out, or name cpu.") from None
    if chosen.type not in ("cpu", "meta") and not _has_kernels(chosen):
        raise ValueError(f"This build of torch has no kernels for the device {device!r}; leave it out, or name cpu.")
    return chosen


def lost_in_fork(device: torch.device) -> bool:
    """Whether this process was forked from one that had started the device, as those of `datasets.map` are."""
    asks = getattr(getattr(torch, device.type, None), "_is_in_bad_fork", None)  # Torch has no public name for it.
    return bool(asks and asks())


def has_fast_bf16(kind: str) -> bool:
    if kind == "cuda":
        return torch.cuda.is_available() and torch.cuda.is_bf16_supported(including_emulation=False)
    return kind == "cpu" and bool(torch.cpu.get_capabilities().get("avx512_bf16"))


def choose_precision(name: str, device: torch.device) -> torch.dtype:
    if name == "auto":
        name = "bf16" if has_fast_bf16(device.type) else "fp32"
    if name not in _PRECISIONS:
        raise ValueError(f"precision must be auto or one of {', '.join(_PRECISIONS)}, but is {name!r}.")
    return _PRECISIONS[name]


@contextmanager
def fork_safe() -> Iterator[None]:
    """A forked process, as of `datasets.map`, works on one thread: it would wait for its parent's others for ever."""
    threads = torch.get_num_threads()
    forked = os.getpid() != _FIRST_PROCESS and threads > 1
    if forked:
        torch.set_num_threads(1)
    try:
        yield
    finally:
        if forked:
            torch.set_num_threads(threads)


def limit_this_thread(threads: int) -> None:
    """Torch takes the number that was last set as that of every later thread, so another thread sets it back."""
    with _LIMITING, ThreadPoolExecutor(1) as other:
        usual = torch.get_num_threads()
        torch.set_num_threads(threads)
        other.submit(torch.set_num_threads, usual)
