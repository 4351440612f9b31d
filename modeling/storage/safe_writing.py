"""Files and model folders that appear only once they are whole."""

import errno
import gzip
import os
import re
import shutil
import sys
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

from safetensors import SafetensorError

from ..shipping import ENCODER_KINDS

STAGING = ".saving"
RUN_DATA = ".run_data.json"
# What a run says of its model.
REPORTS = ("README.md", "all_results.json", "predictions.txt", "predictions.jsonl", "learning_curve.html", RUN_DATA)
OF_ONE_MODEL = (
    *(
        "model*.safetensors*",
        "crf.safetensors",
        "encoder-*.onnx*",
        "head.onnx*",
        "head-*.onnx*",
        "extra_tokenizers.json",
    ),
    *(f"encoder_{kind}.py" for kind in ENCODER_KINDS),
)
# How safetensors and torch tell of a write that failed.
_FAILED_WRITE = re.compile(r"No space left|os error \d+|file write failed|unexpected pos|open file failed")


@contextmanager
def replacing(path: str | os.PathLike, mode: int = 0o666) -> Iterator[Path]:
    """A path to write to, which takes the place of `path` only once it is whole and on disk.

    As with a write in place, a symbolic link is followed, and a file keeps its permissions, as far as `mode` allows.
    """
    path = Path(os.path.realpath(path))
    path.parent.mkdir(parents=True, exist_ok=True)
    if path.exists() and not os.access(path, os.W_OK):
        raise PermissionError(errno.EACCES, "it is read-only", str(path))
    partial = path.with_name(f".{path.name[:50]}.{uuid.uuid4().hex[:8]}.partial")
    try:
        partial.touch(0o600 if path.exists() else mode)
        if path.exists():
            partial.chmod(path.stat().st_mode & (mode | 0o111) & 0o777)
        yield partial
        with partial.open("rb+") as file:
            os.fsync(file.fileno())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def is_plain_file(path: str | None) -> bool:
    """Whether output goes to a file that may be replaced, and not to standard output, a device or a pipe."""
    if path is None or re.fullmatch(r"-|/dev/std\w+|/(dev|proc/\w+)/fd/\d+", path):
        return False
    return Path(path).is_file() or not Path(path).exists()


@contextmanager
def writing(path: str | None, mode: int = 0o666) -> Iterator[IO[str]]:
    """Standard output, or a file that appears only once it is whole."""
    if path is None or path == "-":
        yield sys.stdout
    elif not is_plain_file(path):
        with open(path, "a", encoding="utf-8") as file:
            yield file
    else:
        opener = gzip.open if path.lower().endswith(".gz") else open
        with (
            replacing(path, mode) as partial,
            opener(partial, "wt", encoding="utf-8", errors="backslashreplace", newline="\n") as file,
        ):
            yield file


@contextmanager
def staging(folder: str | os.PathLike, owner: bool = True) -> Iterator[Path]:
    """A hidden folder to save into, which its `owner` among the processes removes afterwards, whatever happens."""
    hidden = Path(folder, STAGING)
    if owner:
        shutil.rmtree(hidden, ignore_errors=True)
        hidden.mkdir(parents=True)
    try:
        yield hidden
    except (SafetensorError, RuntimeError) as error:
        if not _FAILED_WRITE.search(str(error)):
            raise
        hint = "" if re.search(r"os error (?!28\b)|open file", str(error)) else "; is the disk full?"
        raise OSError(f"Cannot save in {folder}{hint or '.'} Earlier checkpoints are whole. ({error})") from None
    finally:
        if owner:
            shutil.rmtree(hidden, ignore_errors=True)


def move_model(source: Path, folder: Path) -> None:
    """Move a saved model's files into place. The config goes first and comes last, so that a mixture never loads.

    All get the permissions of the model that they replace, or else those of a new file.
    """
    if (source / "config.json").exists():  # An adapter has none, and may lie beside its base model.
        example = folder / "config.json" if (folder / "config.json").exists() else source / "config.json"
        for file in filter(Path.is_file, source.iterdir()):
            shutil.copymode(example, file)
        (folder / "config.json").unlink(missing_ok=True)
        for stale in [file for pattern in OF_ONE_MODEL for file in folder.glob(pattern)]:
            stale.unlink()
    for file in sorted(source.iterdir(), key=lambda file: file.name == "config.json"):
        file.replace(folder / file.name)


def remove_reports(folder: Path) -> None:
    """Delete the reports about a model that has been replaced."""
    for name in REPORTS:
        (folder / name).unlink(missing_ok=True)
