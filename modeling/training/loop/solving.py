"""Applies `solve` to each tier of a model, from examples with cached features."""

import random
from collections.abc import Collection, Iterator, Sequence
from typing import Any

import torch
from torch import Tensor

from ...crf import CRF
from ...data.passages import runs, words_of
from ...losses import allowed_states, as_trained
from ...modeling_localcrf import LocalCRFPreTrainedModel
from ..data.collation import padded_targets
from ..data.examples import Examples
from ..data.weak_labels import is_weak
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


def solve_head(model: LocalCRFPreTrainedModel, examples: Examples, types: Collection[str]) -> None:
    """Corrects the states of `types` in place. Weak labels come first, so that the true ones have the last word.

    A passage counts once, however often an epoch would have it. What teachers labelled is left to `Trainer`.
    """
    model.eval()
    numbered = enumerate(zip(examples.places, examples.passages, strict=True))
    distinct = {(place, *(tuple(one.labels) for one in run)): at for at, (place, run) in numbered if not run[0].soft}
    numbers = random.Random(0).sample(list(distinct.values()), len(distinct))
    for weak in (True, False):
        own = (at for at in numbers if is_weak(examples.passages[at]) == weak)
        if chosen := next(runs(own, lambda at: len(words_of(examples.passages[at])), _MOST_WORDS), None):
            spans = sum(len(one.spans) for at in chosen for one in examples.passages[at])
            _solve_tiers(model, [examples[at] for at in chosen], types, Freedom().for_spans(spans))
