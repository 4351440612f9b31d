"""Refuses an output that would take the place of an input or of a model, or that another job is writing."""

import os
import stat
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO

import filelock

from ..shipping import ENCODER_KINDS, shipped_files
from .checkpoints import checkpoints_in
from .safe_writing import OF_ONE_MODEL, REPORTS, STAGING

_LOCK = ".localcrf.lock"
_WITH_ANY_MODEL = ("config.json", "tokenizer*.json")


def _identity(path: str | Path | None, stream: IO[str]) -> tuple[int, int] | None:
    """Of a regular file, by whatever name or link. None and `-` stand for `stream`."""
    try:
        status = os.fstat(stream.fileno()) if path in (None, "-") else os.stat(str(path))
    except (OSError, ValueError):
        return None
    return (status.st_dev, status.st_ino) if stat.S_ISREG(status.st_mode) else None


def model_files(folder: str) -> list[Path]:
    patterns = (*_WITH_ANY_MODEL, *OF_ONE_MODEL, *shipped_files("modeling_localcrf"))
    return [path for pattern in patterns for path in Path(folder).glob(pattern)]


def refuse_overwriting(output: str | None, inputs: Iterable[str | Path]) -> None:
    """With no `output`, it is standard output that is checked."""
    if output and Path(output).is_dir():
        raise ValueError(f"{output} is a folder; name a file.")
    target = _identity(output, sys.stdout)
    if target and any(_identity(one, sys.stdin) == target for one in inputs):
        name = "Standard output" if output in (None, "-") else output
        raise ValueError(f"{name} is also an input; name another file for the output, outside any input folder.")


def refuse_replacing_a_model(folder: Path, remedy: str) -> None:
    """Nor may a model's files take the place of others, such as the user's own README.md."""
    if (folder / "config.json").exists() or any(folder.glob("*.safetensors")):
        raise ValueError(f"{folder} already holds a model; name another folder, or add {remedy}.")
    written = (*REPORTS, *_WITH_ANY_MODEL, *shipped_files("modeling_localcrf", ENCODER_KINDS))
    if others := [path.name for pattern in written for path in sorted(folder.glob(pattern))]:
        raise ValueError(f"Saving would replace files such as {others[0]} in {folder}; add {remedy}.")


def refuse_losing_inputs(folder: Path, inputs: Iterable[Path], scratch: Sequence[str] = ()) -> None:
    """Refuses an input that saving a model in `folder` would replace or remove, with its `scratch` folders."""
    names = (*REPORTS, STAGING, *scratch)
    doomed = [*model_files(str(folder)), *checkpoints_in(folder), *(folder / name for name in names)]
    places = {path.resolve() for path in doomed}
    for path in inputs:
        if not places.isdisjoint([path.resolve(), *path.resolve().parents]):
            raise ValueError(f"{path} is an input, and the run would replace it; move it out of {folder}.")


@contextmanager
def locked(folder: Path, mode: int = 0o777) -> Iterator[None]:
    """Keeps other jobs from writing to a folder. Of a launcher's processes, the first holds the lock for all.

    The system frees the lock of a job that is killed. A folder that was made for the lock goes again if it stays empty.
    """
    if os.environ.get("RANK", "0") != "0":
        yield
        return
    made = [path for path in (folder, *folder.parents) if not path.exists()]
    folder.mkdir(mode, parents=True, exist_ok=True)
    lock = filelock.FileLock(folder / _LOCK, blocking=False)
    try:
        lock.acquire()
    except filelock.Timeout:
        raise ValueError(f"Another job is writing to {folder}; wait for it, or name another output.") from None
    try:
        yield
    finally:
        with suppress(OSError):  # Before it is released, so that nobody can lock a file that is about to go.
            (folder / _LOCK).unlink()
        lock.release()
        with suppress(OSError):
            for path in made:
                path.rmdir()
