"""The trainable layer above the encoders: a head, transition scores, and the lattice that forbids some transitions."""

import re
from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional

from .chain import LinearChain
from .heads import Head
from .sequences import neighbour_counts
from .tagger_settings import TaggerConfig
from .tiers import Tier
from .transfers import scores_on_host

_NEVER = float("-inf")
_NEW_STATE_COST = 4.5  # In nats.


class Transitions(nn.Module):
    def __init__(self, states: int) -> None:
        super().__init__()
        self.moves = nn.Parameter(torch.zeros(states, states))  # [from, to], under its name in saved files
        self.start = nn.Parameter(torch.zeros(states))
        self.end = nn.Parameter(torch.zeros(states))

    def forward(self, scores: Tensor) -> tuple[Tensor, ...]:
        """On the device of `scores`. It is called, not read, since that is what brings offloaded weights back."""
        return tuple(part.to(scores.device) for part in (self.moves, self.start, self.end))


class Scaler(nn.Module):
    """Standardises features; the identity until training measures those of a frozen encoder."""

    mean: Tensor
    deviation: Tensor

    def __init__(self, width: int) -> None:
        super().__init__()
        self.register_buffer("mean", torch.zeros(width))
        self.register_buffer("deviation", torch.ones(width))

    def forward(self, features: Tensor) -> Tensor:
        return (features.to(self.mean.dtype) - self.mean).div_(self.deviation)


class CRF(Tier, nn.Module):
    """Word features → a chain over the lattice, for one tier of the annotation layer with the number `layer`.

    The lattice is numpy data, not buffers: `from_pretrained` leaves tensors that it does not load uninitialised.
    """

    word_dropout = least_dropout = 0.0  # More noise, which one run may add. It is not saved.

    def __init__(self, config: TaggerConfig, width: int, layer: int = 0) -> None:
        nn.Module.__init__(self)
        Tier.__init__(self, config, layer)
        states = len(self.lattice.states)
        self.scaler = Scaler(width) if width else None
        self.head = Head(config.head, width, config.head_width, states, config.head_linear) if width else None
        self.transitions = None if self.word_by_word else Transitions(states)

    def score(self, features: Tensor, lengths: Tensor) -> Tensor:
        """Packed features [words, width] → packed scores [words, states]."""
        assert self.scaler is not None and self.head is not None
        features = self.scaler(features)
        if self.training and self.word_dropout:
            features = features * (torch.rand_like(features[:, :1]) > self.word_dropout)
        if self.training and (keep := 1.0 - max(self.config.feature_dropout, self.least_dropout)) < 1:
            # Dropout, by a uniform draw: on a CPU that is several times as fast as torch's Bernoulli one.
            features = features * torch.rand_like(features).lt_(keep).div_(keep)
        before, after = neighbour_counts(lengths)
        # Round the number of rows up: CPU libraries compile a kernel for each shape that they meet.
        spare = -len(features) % 32 if len(features) < 8192 else 0
        before, after = (functional.pad(part, (0, spare)).to(features.device) for part in (before, after))
        if torch.is_autocast_enabled(features.device.type):
            features = features.to(torch.get_autocast_dtype(features.device.type))
        rows = functional.pad(features, (0, 0, 0, spare)) if spare else features
        return self.head(rows, before, after)[: len(features)]

    def across_lines(self, scores: Tensor, line_breaks: Tensor | None, lengths: Tensor) -> Tensor:
        """Packed scores, less a cost on each state that would carry a span over the line break before its word."""
        if line_breaks is None or self.lattice.plain:
            return scores
        line_breaks = line_breaks.cpu().long()
        kinds = line_breaks[(line_breaks > 0) & ((line_breaks > 0).cumsum(1) <= lengths[:, None])]
        return scores - torch.from_numpy(self.line_costs(kinds.numpy())).to(scores.device)

    def chain(self, scores: Tensor, lengths: Tensor, on_host: bool = False) -> LinearChain:
        """Return the distribution over legal paths, given packed scores."""
        learned: Sequence[Tensor] = self.transitions(scores) if self.transitions else (scores.new_zeros(()),) * 3
        if on_host:
            scores, *learned = scores_on_host([scores, *learned])
        real = (torch.arange(max(lengths.tolist(), default=0)) < lengths[:, None]).to(scores.device)
        emissions = scores.new_zeros(*real.shape, scores.shape[1]).index_put((real,), scores)
        lattice = self.lattice
        transitions, start, end = (
            torch.where(torch.from_numpy(allowed).to(scores.device), values, _NEVER)
            for allowed, values in zip((lattice.transitions, lattice.starts, lattice.ends), learned, strict=True)
        )
        return LinearChain(emissions, transitions, lengths, start, end)

    def by_state(self) -> dict[str, Tensor]:
        """The weights whose first axis has an entry for each state."""
        pattern = r"transitions\..*|head\.networks\.\d+(\.out|\.linear)?\.(weight|bias)"
        return {name: weights for name, weights in self.named_parameters() if re.fullmatch(pattern, name)}

    @torch.no_grad()
    def take_over(self, old: "CRF") -> None:
        """Copy a trained head of the same kind. A state that it lacks starts as a less likely kind of `O`."""
        known = {state: number for number, state in enumerate(old.lattice.states)}
        is_new = torch.tensor([state not in known for state in self.lattice.states])
        source = torch.tensor([known.get(state, 0) for state in self.lattice.states])
        before = old.state_dict()
        by_state = self.by_state()
        for name, weights in self.state_dict().items():
            if name not in before:  # A linear map that the old head lacked.
                weights.zero_()
            elif name not in by_state:
                weights.copy_(before[name])
            elif name == "transitions.moves":
                weights.copy_(before[name][source[:, None], source])
            else:
                weights.copy_(before[name][source])
                if name.endswith(".bias"):
                    weights[is_new] -= _NEW_STATE_COST / len(self.head.networks) if self.head else 0
