"""A teacher's soft labels, computed once and kept on disk, a file for each block of text."""

import logging
import zlib
from collections.abc import Callable
from pathlib import Path

import numpy as np
from safetensors.numpy import load_file, save

from ...data.soft_labels import SoftLabels
from ...storage.fingerprints import checksum
from ...storage.safe_writing import replacing

logger = logging.getLogger(__name__)


def cached_labels(folder: Path, key: str, compute: Callable[[], SoftLabels], overwrite: bool) -> SoftLabels:
    """A file's name ends in its checksum."""
    for path in folder.glob(f"{key}-*.safetensors"):
        whole = path.stem.endswith(checksum(path))
        if whole and not overwrite:
            return SoftLabels(**load_file(path))
        if not whole:
            logger.warning("The teacher's labels in %s are damaged, and will be computed again.", path)
        path.unlink(missing_ok=True)
    labels = compute()
    content = save({name: np.ascontiguousarray(part) for name, part in labels._asdict().items()})
    folder.mkdir(parents=True, exist_ok=True)
    with replacing(folder / f"{key}-{zlib.crc32(content):08x}.safetensors") as partial:
        partial.write_bytes(content)
    return labels
