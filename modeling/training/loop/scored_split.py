"""A run's dev or test data, scored as `localcrf evaluate` scores it, and with its loss."""

from collections.abc import Sequence
from dataclasses import dataclass
from statistics import mean

from ...chain import LinearChain
from ...data.documents import Document, Sentence, count_words, sentences_of
from ...inference.predictions import Predictions
from ...losses import summed_loss
from ...modeling_localcrf import LocalCRFPreTrainedModel
from ...scoring.metrics import headline, score
from ..data.collation import padded_targets
from ..data.tier_targets import tier_targets


@dataclass(frozen=True)
class ScoredSplit:
    gold: list[Sentence]
    predicted: dict[str | None, list[Sentence]]  # By annotation layer.
    summed_loss: float

    @classmethod
    def of(
        cls,
        documents: Sequence[Document],
        blocks: Sequence[Predictions],
        model: LocalCRFPreTrainedModel,
        marked_share: float,
    ) -> "ScoredSplit":
        loss = 0.0
        predicted: dict[str | None, list[Sentence]] = {name: [] for name in model.annotation_layers}
        for layers in (predictions.layers for predictions in blocks):
            for batches in zip(*(layer.batches for layer in layers), strict=True):
                wanted = padded_targets([tier_targets(passage, model, marked_share) for passage in batches[0].passages])
                rest = wanted.get("later_tiers"), wanted.get("unknown_weights")
                chains = [LinearChain.from_arrays(tier.chain) for batch in batches for tier in batch.posterior.tiers]
                loss += float(summed_loss(model.crfs, chains, wanted["labels"], *rest))
            for layer in layers:
                predicted[layer.layer] += [row.sentence for row in layer.rows()]
        return cls(sentences_of(documents), predicted, loss)

    @classmethod
    def joined(cls, parts: Sequence["ScoredSplit"]) -> "ScoredSplit":
        return cls(
            [sentence for part in parts for sentence in part.gold],
            {name: [sentence for part in parts for sentence in part.predicted[name]] for name in parts[0].predicted},
            sum(part.summed_loss for part in parts),
        )

    @property
    def first(self) -> list[Sentence]:
        """The predictions in the first layer."""
        return next(iter(self.predicted.values()))

    @property
    def loss(self) -> float:
        return self.summed_loss / max(count_words(self.first), 1)

    def headline(self) -> dict[str, float]:
        """The mean over the layers that the data has."""
        each = [score([one.in_layer(name) for one in self.gold], own) for name, own in self.predicted.items()]
        scores = [headline(one) for one in each if one["support"]] or [headline(each[0])]
        return {name: mean(one[name] for one in scores) for name in scores[0]}
