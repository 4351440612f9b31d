"""New heads over a tagger's encoders, trained quickly on parts of one corpus from its cached features."""

import logging
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import cast

from transformers import set_seed

from ...data.documents import Document, cut_by, sentences_of
from ...inference.backends.cached import CachedBackend
from ...inference.backends.pytorch import TorchBackend
from ...inference.backends.softmax import SoftmaxBackend
from ...inference.predictions import Predictions
from ...inference.predictor import Predictor
from ..data.cached_features import with_features
from ..data.examples import Examples
from ..data.splits import labels_of, shuffled_units
from ..encoders.starting_model import with_new_head
from ..loop.solving import solve_head
from ..options.flags import TrainerFlags
from ..prior.choice import prior_of
from ..prior.start import start_named
from .frozen_heads import train_head

logger = logging.getLogger(__name__)


def fit_head(
    cached: Predictor, labels: Sequence[str], documents: Sequence[Document], seed: int = 42, epochs: int | None = None
) -> Predictor:
    """A model like that of `cached`, with a head that is trained on `documents` alone."""
    backend = cast(CachedBackend, cached.backend)
    set_seed(seed)
    model = with_new_head(backend.model, labels)
    model.freeze_encoder()
    examples = Examples(model, backend.tokenizer, cached.passages(documents), backend.features)
    if prior := prior_of(model.config):
        start_named(model, prior, model.label_set.types, {}, {}, is_new=True)
        solve_head(model.to(backend.model.device), examples, model.label_set.types)
    else:
        train_head(model, examples, TrainerFlags("", seed, use_cpu=backend.device == "cpu", num_train_epochs=epochs))
    return Predictor(replace(backend, model=model))


def cross_validated(
    predictor: Predictor, documents: Sequence[Document], folds: int, cache: str | None
) -> Iterator[Predictions]:
    """About each fold, the predictions of a model that did not see it."""
    backend = predictor.backend
    if not isinstance(backend, TorchBackend):
        raise ValueError("--folds trains new heads, and an export can only tag; name the model that it was made from.")
    if isinstance(backend, SoftmaxBackend):
        raise ValueError(
            "--folds trains new heads, and a pretrained softmax model has none; train a tagger on it first."
        )
    encoders = backend.model.encoders
    if predictor.model.config.annotation_layers:
        raise ValueError("--folds is not for a model of nested spans or several layers; audit without it.")
    if any(encoder.gives_scores for encoder in encoders):
        raise ValueError("--folds needs word features that can be cached, and this model has n-gram features.")
    if any(encoder.spec.get("tuned") for encoder in encoders):
        logger.warning("This model's encoder was fine-tuned: if on this file, it remembers some of the wrong labels.")
    units = shuffled_units([cut_by(document, predictor.tokenizer.word_rule) for document in documents])
    if not 2 <= folds <= len(units):
        count = len(sentences_of(documents))
        raise ValueError(f"--folds must be 2 to {len(units)} for these {count} sentences, but is {folds}.")
    cached = with_features(predictor, units, cache)
    labels = labels_of(documents)
    for fold in range(folds):
        logger.info("Fold %d of %d.", fold + 1, folds)
        rest = [unit for number, unit in enumerate(units) if number % folds != fold]
        # Half the usual epochs on a large corpus: a head that is less sure of itself is the better judge of noise.
        epochs = 3 if len(sentences_of(rest)) > 4000 else None
        yield from fit_head(cached, labels, rest, epochs=epochs).read(units[fold::folds])
