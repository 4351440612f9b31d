"""Exports a tagger, and keeps the export only if it gives the model's answers."""

from collections.abc import Iterable
from pathlib import Path

import numpy as np

from ...data.documents import Document, Sentence
from ...storage.finding_models import SavedModel, find_model
from ...storage.loading_models import load_tagger
from ..backends.pytorch import TorchBackend
from ..predictions import Predictions
from ..predictor import Predictor
from .graph_writer import write_export

_ROUNDING = 1e-3  # In a probability. An fp32 export that differs by more is wrong.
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
    return report


def write_checked(saved: SavedModel, folder: Path, int8: bool, sample: Iterable[Document] | None) -> str:
    """Write an export, and return a report of how far it is from the model on the first block of `sample`."""
    model, tokenizer = load_tagger(saved)
    predictor = Predictor(TorchBackend(model.float(), tokenizer))
    predictions = next(predictor.read(_built_in_sample() if sample is None else sample), None)
    if predictions is None or not predictions.batches:
        raise ValueError("There is no text in the --sample.")
    write_export(model, tokenizer, folder, int8)
    (exported,) = Predictor.load(find_model(folder)).read(predictions.documents)
    return _compare(_answers(predictions), _answers(exported), int8)
