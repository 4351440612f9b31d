"""The one loss, log Z − log Z(restricted), and its soft form under a teacher."""

from collections.abc import Sequence

import torch
from torch import Tensor

from .chain import LinearChain
from .schemes import Lattice
from .tiers import Tier


def as_trained(chain: LinearChain, tier: Tier) -> LinearChain:
    """Under the softmax head each word has a softmax of its own, which the lattice does not bind."""
    if tier.word_by_word:
        return LinearChain(chain.emissions, torch.zeros_like(chain.transitions), chain.lengths)
    return chain


def allowed_states(lattice: Lattice, labels: Tensor, unknown_weights: Tensor | None = None) -> Tensor:
    """`[batch, words, states]`: those that agree with label ids `[batch, words]`.

    A negative label leaves its word open. With `unknown_weights` `[batch, words, labels]`, the result is log-weights.
    """
    shown = torch.from_numpy(lattice.state_label).to(labels.device)
    labels = torch.from_numpy(lattice.well_formed(labels.numpy(force=True))).to(labels.device)[..., None]
    allowed = (labels < 0) | (labels == shown)
    if unknown_weights is None:
        return allowed
    return torch.where(allowed, unknown_weights.to(labels.device)[:, : labels.shape[1], shown], float("-inf"))


def label_loss(chain: LinearChain, lattice: Lattice, labels: Tensor, unknown_weights: Tensor | None = None) -> Tensor:
    """`[batch]`: minus the log probability of the paths that agree with the labels."""
    return -chain.log_mass(allowed_states(lattice, labels.to(chain.emissions.device), unknown_weights))


def taught_loss(chain: LinearChain, states: Tensor, transitions: Tensor) -> Tensor:
    """`[batch]`: the cross-entropy with a teacher, who expects these states at each word and these transitions."""
    return chain.cross_entropy(states[:, : chain.emissions.shape[1]], transitions)


def summed_loss(
    tiers: Sequence[Tier],
    chains: Sequence[LinearChain],
    labels: Tensor,
    later_tiers: Tensor | None = None,
    unknown_weights: Tensor | None = None,
) -> Tensor:
    """Over a batch and the tiers that have labels. The tiers' `unknown_weights` lie side by side."""
    each = [labels, *(() if later_tiers is None else later_tiers[:, : labels.shape[1]].unbind(-1))]
    losses = []
    done = 0
    for tier, chain, own in zip(tiers, chains, each, strict=False):
        weights = None if unknown_weights is None else unknown_weights[..., done:]
        losses.append(label_loss(as_trained(chain, tier), tier.lattice, own, weights).sum())
        done += len(tier.lattice.labels)
    return torch.stack(losses).sum()
