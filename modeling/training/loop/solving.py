"""Heads that are solved over one encoder's cached features: a run's own, and all those that it only compares."""

import random
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from copy import deepcopy
from dataclasses import dataclass, replace
from typing import Any

import torch
from torch import Tensor

from ...crf import CRF
from ...data.documents import Document
from ...data.passages import Passage, runs, words_of
from ...inference.backends.cached import CachedBackend
from ...inference.predictions import Predictions
from ...inference.predictor import Predictor
from ...losses import allowed_states, as_trained
from ...modeling_localcrf import LocalCRFPreTrainedModel
from ...storage.feature_cache import Features
from ...tagger_settings import HubOptions
from ...tokenization_localcrf import LocalCRFTokenizer
from ..data.collation import padded_targets
from ..data.examples import Examples, fit_scaler
from ..data.sampler import Copier, trusted_passages, weak_passages
from ..data.training_set import TrainingSet
from ..encoders.starting_model import with_new_head
from ..prior.choice import prior_of
from ..prior.named_head import HEAD, HEAD_WIDTH
from ..prior.start import start_named
from ..solve import Freedom, Problem, solve

_AT_ONCE = 64  # Examples.
_MOST_WORDS = 150_000  # More would cost memory, and teach a linear correction next to nothing.

Item = dict[str, Any]  # Of `Examples`.


def _allowed(items: Sequence[Item], crfs: Sequence[CRF]) -> Iterator[Tensor]:
    """[words, states] for each tier."""
    targets = padded_targets(items)
    first = targets["labels"]
    is_word = torch.arange(first.shape[1]) < torch.tensor([len(one["word_features"]) for one in items])[:, None]
    widths = [len(crf.lattice.labels) for crf in crfs]
    weights = targets.get("unknown_weights", torch.zeros(*first.shape, sum(widths))).split(widths, -1)
    labels = [first, *(targets["later_tiers"].unbind(-1) if crfs[1:] else ())]
    for crf, own, unknown in zip(crfs, labels, weights, strict=True):
        yield allowed_states(crf.lattice, own, unknown)[is_word]


@torch.no_grad()
def _solve_tiers(
    model: LocalCRFPreTrainedModel, items: Sequence[Item], types: Collection[str], freedom: Freedom
) -> None:
    features = torch.cat([one["word_features"] for one in items]).to(model.device)
    lengths = torch.tensor([len(one["word_features"]) for one in items])
    parts = (items[first : first + _AT_ONCE] for first in range(0, len(items), _AT_ONCE))
    by_tier = zip(*(_allowed(part, model.crfs) for part in parts), strict=True)
    for crf, allowed in zip(model.crfs, by_tier, strict=True):
        assert crf.scaler is not None and crf.head is not None
        scores = crf.score(features, lengths)
        chain = as_trained(crf.chain(scores[:1], lengths.new_ones(1)), crf)
        problem = Problem(
            features=crf.scaler(features),
            lengths=lengths,
            start=scores,
            transitions=(chain.transitions, chain.start, chain.end),
            allowed=torch.cat(allowed).to(model.device),
        )
        if own := set(types).intersection(crf.lattice.types):
            crf.head.correct(*solve(problem, crf.lattice, crf.head.kind.offsets, own, freedom))


@dataclass(frozen=True)
class Solver:
    """A head, and what is needed to correct it from any passages whose features are cached."""

    model: LocalCRFPreTrainedModel
    tokenizer: LocalCRFTokenizer
    features: Features
    types: Collection[str]  # Only their states are corrected.
    marked_share: float = 1.0
    copier: Copier = None

    def correct(self, passages: Sequence[Passage]) -> None:
        """Correct the model's own head. A passage that comes twice with the same labels counts once."""
        examples = Examples(self.model.eval(), self.tokenizer, passages, self.features, self.marked_share)
        numbered = enumerate(zip(examples.places, examples.passages, strict=True))
        distinct = {(place, *(tuple(one.labels) for one in run)): at for at, (place, run) in numbered}
        numbers = random.Random(0).sample(list(distinct.values()), len(distinct))
        if chosen := next(runs(numbers, lambda at: len(words_of(examples.passages[at])), _MOST_WORDS), None):
            spans = sum(len(one.spans) for at in chosen for one in examples.passages[at])
            _solve_tiers(self.model, [examples[at] for at in chosen], self.types, Freedom().for_spans(spans))

    def rounds(self, data: TrainingSet) -> list[list[Passage]]:
        """Return the passages to correct a head with, in turn. The true ones come last, and so have the last word."""
        return [weak_passages(data, self.copier), trusted_passages(data, self.copier)]

    def _with_head(self, **changes: object) -> LocalCRFPreTrainedModel:
        layers = deepcopy(self.model.config.annotation_layers)
        model = with_new_head(self.model, self.model.label_set.labels, annotation_layers=layers, **changes)
        return model.to(self.model.device)

    def solved(self, *rounds: Sequence[Passage]) -> "Solver":
        """Return a solver over a copy of this head, which is corrected with each list of passages in turn."""
        twin = replace(self, model=self._with_head())
        for crf, start in zip(twin.model.crfs, self.model.crfs, strict=True):
            crf.load_state_dict(start.state_dict())
        for passages in rounds:
            twin.correct(passages)
        return twin

    def restarted(self, passages: Sequence[Passage], described: Mapping[str, str], hub: HubOptions) -> "Solver":
        """Return a solver over a new head that has seen no label: that of the encoder's prior, or else a linear one."""
        scheme = None if self.model.label_set.plain else "bilou"
        if prior := prior_of(self.model.config):
            model = self._with_head(head=HEAD, head_width=HEAD_WIDTH, scheme=scheme)
            with suppress(ValueError):  # The encoder of the names is out of reach.
                start_named(model, prior, list(self.types), described, hub, is_new=True)
                return replace(self, model=model)
        model = self._with_head(head="local", scheme=scheme)
        for crf in model.crfs:
            for weights in crf.parameters():
                weights.detach().zero_()
        fit_scaler(model, Examples(model, self.tokenizer, passages, self.features))
        return replace(self, model=model)

    def predict(self, documents: Sequence[Document]) -> list[Predictions]:
        return list(Predictor(CachedBackend(self.model, self.tokenizer, features=self.features)).read(documents))

    def dev_predictions(self, data: TrainingSet) -> list[Predictions]:
        """Predict a set's dev data with copies of this head, none of which has learnt from what it predicts."""
        start = self.solved(self.rounds(data)[0])  # The weak labels are the same in every fold.
        return [block for own in data.by_fold() for block in start.solved(self.rounds(own)[1]).predict(own.dev)]
