"""Where a run's data lay, so that an export can be taught and scored on it. The note has no text and is not pushed."""

import json
import logging
import os
from dataclasses import asdict, replace
from pathlib import Path
from typing import NamedTuple

from ..data.documents import Document
from ..storage.finding_models import SavedModel
from ..storage.safe_writing import RUN_DATA, replacing
from .data.splits import read_splits
from .options.flags import DataFlags
from .options.run_options import Options

logger = logging.getLogger(__name__)


class RunData(NamedTuple):
    train: list[Document] = []
    dev: list[Document] = []  # Only that of `--validation_file`.
    others: list[Document] = []  # Its weakly labelled and unlabelled text.


def note_run_data(folder: Path, options: Options) -> None:
    data = replace(options.data, data_dir=os.path.abspath(options.data.data_dir or "."), test_file=None)
    if data.train_file or data.weak_train_file or data.unlabeled_file:
        with replacing(folder / RUN_DATA) as path:
            path.write_text(json.dumps(asdict(data)))


def run_data_of(saved: SavedModel) -> RunData:
    """Read the files again. A model from the Hub, or from data in memory, has none."""
    path = Path(saved.place, RUN_DATA)
    if not (os.path.isabs(saved.place) and path.is_file()):
        return RunData()
    try:
        splits = read_splits(replace(DataFlags(**json.loads(path.read_bytes())), dataset_name=None), 0, {})
    except (ValueError, OSError, TypeError) as error:
        logger.warning("The data that %s was trained on cannot be read again: %s", saved.name, error)
        return RunData()
    return RunData(splits.train, splits.dev, [*splits.weak, *splits.unlabelled, *splits.matched])
