"""Scores from a model's heads alone, over the cached features of its frozen encoders."""

from dataclasses import dataclass, field

import torch
from torch import Tensor

from ...modeling_localcrf import LocalCRFPreTrainedModel
from ...storage.feature_cache import Features
from ...tokenization_localcrf import LocalCRFTokenizer
from .contract import Words
from .pytorch import TorchBackend


@dataclass(frozen=True, eq=False)
class CachedBackend(TorchBackend):
    features: Features = field(kw_only=True)  # Of all the passages that will be read.

    def _emissions(self, words: Words, pos_tags: Words | None, device: torch.device) -> list[Tensor]:
        with torch.autocast("cpu", enabled=False):  # Under bf16 it refuses to join features in fp16.
            rows = torch.cat([self.features.of(own) for own in words]).to(device)
        lengths = torch.tensor(list(map(len, words)))
        return [crf.score(rows, lengths) for crf in self.model.crfs]


def backend_over(
    model: LocalCRFPreTrainedModel,
    tokenizer: LocalCRFTokenizer,
    features: Features | None,
    precision: torch.dtype = torch.float32,
) -> TorchBackend:
    """The one that reads `features`, if there are any."""
    if features is None:
        return TorchBackend(model, tokenizer, precision)
    return CachedBackend(model, tokenizer, precision, features=features)
