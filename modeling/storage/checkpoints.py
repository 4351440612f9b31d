"""A run's checkpoints: which there are, whether each is whole, and what run it belongs to."""

import json
import re
import shutil
import zipfile
from collections.abc import Mapping
from pathlib import Path

from safetensors import SafetensorError, safe_open

from .fingerprints import checksum

_RECORD = "run.json"
_NEEDED = {
    "weights": "*model*.safetensors",
    "optimizer state": "optimizer.pt",
    "schedule": "scheduler.pt",
    "random state": "rng_state*.pth",
    "trainer state": "trainer_state.json",
}

Definition = Mapping[str, object]  # What makes a run this run, by the names that a user knows.


def step_of(checkpoint: Path) -> int:
    match = re.fullmatch(r"checkpoint-(\d+)", checkpoint.name)
    return int(match[1]) if match else -1


def checkpoints_in(folder: Path) -> list[Path]:
    """The latest first."""
    found = (path for path in folder.glob("checkpoint-*") if path.is_dir() and step_of(path) >= 0)
    return sorted(found, key=step_of, reverse=True)


def remove_checkpoints(folder: Path, keep: int = -1) -> None:
    """All but that of the step `keep`."""
    for checkpoint in checkpoints_in(folder):
        if step_of(checkpoint) != keep:
            shutil.rmtree(checkpoint, ignore_errors=True)


def seal(checkpoint: Path, definition: Definition) -> None:
    files = {path.name: checksum(path) for path in sorted(checkpoint.iterdir()) if path.is_file()}
    (checkpoint / _RECORD).write_text(json.dumps({"run": definition, "crc32": files}, indent=2), encoding="utf-8")


def _record(checkpoint: Path) -> Mapping[str, Mapping[str, object]]:
    """Checkpoints of release 0.1.0 have none."""
    path = checkpoint / _RECORD
    return json.loads(path.read_bytes()) if path.exists() else {"run": {}, "crc32": {}}


def definition_of(checkpoint: Path) -> Definition:
    return _record(checkpoint)["run"]


def _is_whole(path: Path, expected: object) -> bool:
    try:
        if expected is not None:
            return checksum(path) == expected
        if path.suffix == ".safetensors":
            safe_open(path, "numpy")
        elif path.suffix == ".json":
            json.loads(path.read_bytes())
        elif path.suffix in (".pt", ".pth"):
            with zipfile.ZipFile(path) as archive:
                return archive.testzip() is None
    except (OSError, ValueError, SafetensorError, zipfile.BadZipFile):
        return False
    return True


def fault_of(checkpoint: Path, weights_only: bool = False) -> str | None:
    """Why a run cannot go on from here, if it cannot."""
    try:
        _ = definition_of(checkpoint)
        sums = _record(checkpoint)["crc32"]
    except (ValueError, KeyError, TypeError):
        return f"has a damaged {_RECORD}"
    for what, pattern in list(_NEEDED.items())[: 1 if weights_only else None]:
        names = {path.name for path in checkpoint.glob(pattern)} | {name for name in sums if Path(name).match(pattern)}
        if not any((checkpoint / name).exists() for name in names):
            return f"has no {what}"
        if damaged := [name for name in sorted(names) if not _is_whole(checkpoint / name, sums.get(name))]:
            return f"has a damaged {damaged[0]}"
    if not weights_only and not _is_whole(checkpoint / "config.json", sums.get("config.json")):
        return "has a damaged config.json"
    return None
