"""Files and model folders that appear only once they are whole."""

import gzip
import os
import shutil
import sys
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

from safetensors import SafetensorError

from ..shipping import ENCODER_KINDS, shipped_files

STAGING = ".saving"
REPORTS = ("README.md", "all_results.json", "predictions.txt", "predictions.jsonl")  # What a run says of its model.
_OF_ONE_MODEL = (
    *("model*.safetensors*", "crf.safetensors", "encoder-*.onnx*", "head.onnx*", "extra_tokenizers.json"),
    *(f"encoder_{kind}.py" for kind in ENCODER_KINDS),
)


@contextmanager
def replacing(path: str | os.PathLike) -> Iterator[Path]:
    """A path to write to, which takes the place of `path` only once it is whole and on disk."""
    path = Path(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{path.name}.{uuid.uuid4().hex[:8]}.partial")
    try:
        yield partial
        with partial.open("rb+") as file:
            os.fsync(file.fileno())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def is_plain_file(path: str | None) -> bool:
    """Whether output goes to a file that may be replaced, and not to standard output, a device or a pipe."""
    return path not in (None, "-") and (Path(str(path)).is_file() or not Path(str(path)).exists())


@contextmanager
def writing(path: str | None) -> Iterator[IO[str]]:
    """Standard output, or a file that appears only once it is whole."""
    if path is None or path == "-":
        yield sys.stdout
    elif not is_plain_file(path):
        with open(path, "w", encoding="utf-8") as file:
            yield file
    else:
        opener = gzip.open if path.lower().endswith(".gz") else open
        with (
            replacing(path) as partial,
            opener(partial, "wt", encoding="utf-8", errors="backslashreplace", newline="\n") as file,
        ):
            yield file


def refuse_overwriting(output: str | None, *inputs: str | None) -> None:
    if output and Path(output).is_dir():
        raise ValueError(f"{output} is a folder; name a file.")
    if (
        output
        and Path(output).is_file()
        and any(one and Path(one).exists() and os.path.samefile(one, output) for one in inputs)
    ):
        raise ValueError(f"{output} is also an input; name another file for the output.")


def refuse_replacing_a_model(folder: Path, remedy: str) -> None:
    """Nor may a model's files take the place of others, such as the user's own README.md."""
    if (folder / "config.json").exists() or any(folder.glob("*.safetensors")):
        raise ValueError(f"{folder} already holds a model; name another folder, or add {remedy}.")
    written = (*REPORTS, "tokenizer*.json", *shipped_files("modeling_localcrf", ENCODER_KINDS))
    if others := [path.name for pattern in written for path in sorted(folder.glob(pattern))]:
        raise ValueError(f"Saving would replace files such as {others[0]} in {folder}; add {remedy}.")


@contextmanager
def staging(folder: str | os.PathLike, owner: bool = True) -> Iterator[Path]:
    """A hidden folder to save into, which its `owner` among the processes removes afterwards, whatever happens."""
    hidden = Path(folder, STAGING)
    if owner:
        shutil.rmtree(hidden, ignore_errors=True)
        hidden.mkdir(parents=True)
    try:
        yield hidden
    except (SafetensorError, RuntimeError) as error:  # How safetensors and torch report a full disk.
        raise OSError(f"Cannot save in {folder}; is the disk full? Earlier checkpoints are whole. ({error})") from None
    finally:
        if owner:
            shutil.rmtree(hidden, ignore_errors=True)


def move_model(source: Path, folder: Path) -> None:
    """Move a saved model's files into place. The config goes first and comes last, so that a mixture never loads."""
    (folder / "config.json").unlink(missing_ok=True)
    for stale in [file for pattern in _OF_ONE_MODEL for file in folder.glob(pattern)]:
        stale.unlink()
    for file in sorted(source.iterdir(), key=lambda file: file.name == "config.json"):
        file.replace(folder / file.name)


def remove_reports(folder: Path) -> None:
    """For when the model that they are about has been replaced."""
    for name in REPORTS:
        (folder / name).unlink(missing_ok=True)
