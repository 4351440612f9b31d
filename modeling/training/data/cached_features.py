"""A frozen model's features for the text of a run."""

from collections.abc import Sequence
from typing import cast

from transformers.training_args import TrainingArguments

from ...data.documents import Document
from ...data.passages import Passage, words_of
from ...inference.backends.cached import CachedBackend
from ...inference.backends.pytorch import TorchBackend
from ...inference.predictor import Predictor
from ...storage.feature_cache import WordFeatures
from ..options.flags import ModelFlags
from ..options.schedule import precision_of


def with_features(predictor: Predictor, documents: Sequence[Document], cache: str | None = None) -> Predictor:
    """Return a predictor over the same torch model, which reads these documents from cached features."""
    backend = cast(TorchBackend, predictor.backend)
    passages = list(map(words_of, predictor.passages(documents)))
    features = WordFeatures(backend.model, backend.tokenizer, passages, cache)
    return Predictor(CachedBackend(backend.model, backend.tokenizer, features=features))


def run_features(
    backend: TorchBackend,
    passages: Sequence[Passage],
    dev: Sequence[Document],
    flags: ModelFlags,
    args: TrainingArguments,
) -> WordFeatures:
    """Compute or find the features of a run's training passages and dev data."""
    words = list(map(words_of, [*passages, *Predictor(backend).passages(dev)]))
    folder = flags.feature_cache_dir
    return WordFeatures(backend.model, backend.tokenizer, words, folder, precision_of(args), flags.overwrite_cache)
