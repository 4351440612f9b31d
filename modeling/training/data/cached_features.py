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
    """The same model in torch, reading these documents from cached features."""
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
    """Of all that a run reads in every epoch."""
    return WordFeatures(
        backend.model,
        backend.tokenizer,
        list(map(words_of, [*passages, *Predictor(backend).passages(dev)])),
        folder=flags.feature_cache_dir,
        device=args.device,
        precision=precision_of(args),
        overwrite=flags.overwrite_cache,
    )
