"""New heads over a tagger's encoders, trained quickly on parts of one corpus from its cached features."""

import logging
import tempfile
from collections.abc import Iterator, Sequence

from transformers import set_seed

from ..data.documents import Document, cut_by, sentences_of
from ..data.passages import words_of
from ..inference.beliefs import Beliefs
from ..inference.predictor import Predictor
from ..modeling_localcrf import LocalCRFPreTrainedModel
from ..storage.feature_cache import WordFeatures
from .examples import Examples, fit_scaler
from .progress import report_on_stderr
from .run_flags import TrainerFlags
from .schedule import training_arguments
from .splits import labels_of, shuffled_units
from .starting_model import with_new_head
from .trainer import LocalCRFTrainer

logger = logging.getLogger(__name__)


def with_features(predictor: Predictor, documents: Sequence[Document], cache: str | None = None) -> Predictor:
    """The same model, reading these documents from cached features."""
    model, tokenizer = predictor.model, predictor.tokenizer
    features = WordFeatures(model, tokenizer, list(map(words_of, predictor.passages(documents))), cache)
    return Predictor(model, tokenizer, features=features)


def train_head(model: LocalCRFPreTrainedModel, train: Examples, given: TrainerFlags) -> None:
    """Quietly, with no checkpoint. Of the flags it takes the seed, the device, the precision and the epochs."""
    fit_scaler(model, train)
    sentences, words = sum(map(len, train.passages)), sum(len(words_of(passage)) for passage in train.passages)
    with tempfile.TemporaryDirectory() as folder:
        flags = TrainerFlags(
            folder,
            given.seed,
            use_cpu=given.use_cpu,
            fp16=given.fp16,
            num_train_epochs=given.num_train_epochs,
            save_strategy="no",
            others={**given.others, "logging_strategy": "no"},
        )
        args = training_arguments(flags, sentences, sentences / len(train), words, has_dev=False)
        trainer = LocalCRFTrainer(model, args, train_dataset=train, processing_class=train.tokenizer)
        report_on_stderr(trainer, lines=False)
        trainer.train()


def fit_head(
    cached: Predictor, labels: Sequence[str], documents: Sequence[Document], seed: int = 42, epochs: int | None = None
) -> Predictor:
    """A model like that of `cached`, with a head that is trained on `documents` alone."""
    set_seed(seed)
    model, passages = with_new_head(cached.model, labels), cached.passages(documents)
    model.freeze_encoder()
    flags = TrainerFlags("", seed, use_cpu=cached.model.device.type == "cpu", num_train_epochs=epochs)
    train_head(model, Examples(model, cached.tokenizer, passages, cached.features), flags)
    return Predictor(model, cached.tokenizer, features=cached.features)


def cross_validated(
    predictor: Predictor, documents: Sequence[Document], folds: int, cache: str | None
) -> Iterator[Beliefs]:
    """About each fold, the beliefs of a model that did not see it."""
    encoders = predictor.model.encoders
    if any(encoder.spec["kind"] == "onnx" for encoder in encoders):
        raise ValueError("--folds trains new heads, and an export can only tag; name the model that it was made from.")
    if any(encoder.spec["kind"] == "stock" for encoder in encoders):
        raise ValueError("--folds trains new heads, and this stock model has none; train a tagger on it first.")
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
    cached, labels = with_features(predictor, units, cache), labels_of(documents)
    for fold in range(folds):
        logger.info("Fold %d of %d.", fold + 1, folds)
        rest = [unit for number, unit in enumerate(units) if number % folds != fold]
        # Half the usual epochs on a large corpus: a head that is less sure of itself is the better judge of noise.
        epochs = 3 if len(sentences_of(rest)) > 4000 else None
        yield from fit_head(cached, labels, rest, epochs=epochs).read(units[fold::folds])
