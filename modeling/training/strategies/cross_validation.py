"""`audit --folds`: new heads over a tagger's encoders, which judge the parts of a corpus that they did not see."""

import logging
from collections.abc import Iterator, Sequence
from typing import cast

from ...data.documents import Document, cut_by, sentences_of
from ...inference.backends.cached import CachedBackend
from ...inference.backends.pytorch import TorchBackend
from ...inference.backends.softmax import SoftmaxBackend
from ...inference.predictions import Predictions
from ...inference.predictor import Predictor
from ..data.cached_features import with_features
from ..data.splits import labels_of, shuffled_units
from ..encoders.starting_model import with_new_head
from ..loop.solving import Solver

logger = logging.getLogger(__name__)


def _check(predictor: Predictor) -> None:
    backend = predictor.backend
    if not isinstance(backend, TorchBackend):
        raise ValueError("--folds trains new heads, and an export can only tag; name the model that it was made from.")
    if isinstance(backend, SoftmaxBackend):
        raise ValueError(
            "--folds trains new heads, and a pretrained softmax model has none; train a tagger on it first."
        )
    if any(encoder.gives_scores for encoder in backend.model.encoders):
        raise ValueError("--folds needs word features that can be cached, and this model has n-gram features.")
    if any(encoder.spec.get("tuned") for encoder in backend.model.encoders):
        logger.warning("This model's encoder was fine-tuned: if on this file, it remembers some of the wrong labels.")


def cross_validated(
    predictor: Predictor, documents: Sequence[Document], folds: int, cache: str | None
) -> Iterator[Predictions]:
    """Predict each fold of the documents with a head that has learnt from the others."""
    _check(predictor)
    units = shuffled_units([cut_by(document, predictor.tokenizer.word_rule) for document in documents])
    if not 2 <= folds <= len(units):
        count = len(sentences_of(documents))
        raise ValueError(f"--folds must be 2 to {len(units)} for these {count} sentences, but is {folds}.")
    backend = cast(CachedBackend, with_features(predictor, units, cache).backend)
    layers = [{"name": None, "tiers": predictor.tiers}] if predictor.nested else None
    model = with_new_head(backend.model, labels_of(documents), annotation_layers=layers).to(backend.model.device)
    solver = Solver(model, backend.tokenizer, backend.features, model.label_set.types)
    solver = solver.restarted(predictor.passages(units), {}, {})
    for fold in range(folds):
        logger.info("Fold %d of %d.", fold + 1, folds)
        rest = [unit for number, unit in enumerate(units) if number % folds != fold]
        yield from solver.solved(predictor.passages(rest)).predict(units[fold::folds])
