"""Exports a tagger, and keeps the export only if it gives the model's answers."""

import logging
from collections.abc import Iterable
from pathlib import Path

import numpy as np

from ...data.documents import Document, Sentence
from ...storage.finding_models import EXPORTED, SavedModel, find_model
from ...storage.loading_models import load_tagger
from ...storage.output_guards import locked
from ...storage.safe_writing import move_model, staging
from ..backends.pytorch import TorchBackend
from ..predictions import Predictions
from ..predictor import Predictor
from .graph_writer import write_export

logger = logging.getLogger(__name__)

_ROUNDING = 1e-3  # In a probability. An fp32 export that differs by more is wrong.
_NOTICEABLE = 0.01  # The share of words whose label int8 may change without a warning.
_SENTENCES = (
    "Oslo",
    "Mara Voss left .",
    "On 3 May , Northgate Freight named Ines Calloway as the head of its office in Rotterdam .",
    "The p53 protein binds DNA , a team at the University of Tartu wrote in the spring of 2019 .",
)


def _built_in_sample() -> list[Document]:
    """Texts of many lengths, the last of several windows."""
    texts = map(str.split, [*_SENTENCES, " ".join(_SENTENCES * 3), " ".join(_SENTENCES * 15)])
    return [Document([Sentence(words, ["O"] * len(words), pos=["NN"] * len(words))]) for words in texts]


def _answers(predictions: Predictions) -> tuple[np.ndarray, np.ndarray]:
    """Each word's label in each tier, and its probabilities of all the tiers' labels."""
    labels = []
    shares = []
    for batches in zip(*(layer.batches for layer in predictions.layers), strict=True):
        tiers = [tier.calibrated(temperature=1.0) for batch in batches for tier in batch.posterior.tiers]
        real = tiers[0].best_labels >= 0
        labels.append(np.stack([tier.best_labels[real] for tier in tiers], 1))
        shares.append(np.concatenate([tier.marginals()[real] for tier in tiers], 1))
    return np.concatenate(labels), np.concatenate(shares)


def _compare(original: tuple[np.ndarray, np.ndarray], exported: tuple[np.ndarray, np.ndarray], int8: bool) -> str:
    changed = int((original[0] != exported[0]).any(1).sum())
    gaps = abs(original[1] - exported[1]).max(1)
    report = (
        f"Of {len(gaps):,} sample words, {changed:,} changed their label. "
        f"A word's probabilities moved by {gaps.mean():.1g} on average, and by {gaps.max():.1g} at most."
    )
    if not gaps.max() <= (1.0 if int8 else _ROUNDING):  # int8 is refused only for NaN; its losses are reported.
        raise ValueError(f"The export does not match the model, so it was not kept. {report}")
    if int8 and changed > _NOTICEABLE * len(gaps):
        logger.warning("int8 changes many labels of this model; compare the two with `localcrf evaluate`.")
    return report


def _check_free(folder: Path, overwrite: bool) -> None:
    if folder.exists() and (not folder.is_dir() or any(not path.name.startswith(".") for path in folder.iterdir())):
        if not (folder / "config.json").is_file() or find_model(folder).kind != EXPORTED:
            raise ValueError(f"{folder} holds something other than an export; name another --output_dir.")
        if not overwrite:
            raise ValueError(f"{folder} already holds an export; name another, or add --overwrite_output_dir.")


def export(saved: SavedModel, folder: Path, int8: bool, overwrite: bool, sample: Iterable[Document] | None) -> str:
    """Returns a report of how far the export is from the model, on the first block of `sample`."""
    _check_free(folder, overwrite)
    model, tokenizer = load_tagger(saved)
    predictions = next(
        Predictor(TorchBackend(model.float(), tokenizer)).read(_built_in_sample() if sample is None else sample), None
    )
    if predictions is None or not predictions.batches:
        raise ValueError("There is no text in the --sample.")
    with locked(folder), staging(folder) as hidden:
        _check_free(folder, overwrite)  # Another job may have finished meanwhile.
        write_export(model, tokenizer, hidden, int8)
        (exported,) = Predictor.load(find_model(hidden)).read(predictions.documents)
        report = _compare(_answers(predictions), _answers(exported), int8)
        move_model(hidden, folder)
    return report
