"""Refuses an output that would take the place of an input, or of a model."""

import os
import stat
import sys
from collections.abc import Iterable
from pathlib import Path
from typing import IO

from ..shipping import ENCODER_KINDS, shipped_files
from .safe_writing import OF_ONE_MODEL, REPORTS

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
