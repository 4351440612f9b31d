"""Sparse weights for the hand-crafted features of ngram_keys.py."""

import torch
from torch import Tensor, nn

from .ngram_keys import feature_keys
from .word_encoder import Encoder, EncoderSpec, Tokens


class NgramSpec(EncoderSpec):
    pos: bool
    features: int
    weights: int
    states: int


class NgramEncoder(Encoder, kind="ngrams"):
    """Scores each word by looking its features up.

    As in CRFsuite, a feature has weights only for the states that it met in the training data. `keys` is sorted, and
    feature i's weights and their states lie at `bounds[i] : bounds[i + 1]`.
    """

    gives_scores = True
    keys: Tensor
    bounds: Tensor
    states: Tensor

    def __init__(self, spec: NgramSpec) -> None:
        super().__init__(spec)
        self.width = spec["states"]
        self.needs_pos = spec["pos"]
        self.register_buffer("keys", torch.zeros(spec["features"], dtype=torch.long))
        self.register_buffer("bounds", torch.zeros(spec["features"] + 1, dtype=torch.int32))
        self.register_buffer("states", torch.zeros(spec["weights"], dtype=torch.int16))
        self.scores = nn.Parameter(torch.zeros(spec["weights"]))

    def freeze(self) -> None:
        """Its weights are scores, not features: they always train."""

    def forward(self, tokens: Tokens) -> Tensor:
        keys = torch.from_numpy(feature_keys(tokens.arrays(), self.needs_pos)).to(tokens.ids.device)
        rows = torch.searchsorted(self.keys, keys).clamp(max=len(self.keys) - 1)
        word, column = torch.nonzero(self.keys[rows] == keys, as_tuple=True)
        first, last = (self.bounds[rows[word, column] + step].long() for step in (0, 1))
        owner = torch.repeat_interleave(last - first)
        at = torch.arange(len(owner), device=keys.device) + (last - (last - first).cumsum(0))[owner]
        scores = torch.zeros(len(keys) * self.width, device=keys.device)
        scores = scores.index_add(
            0, word[owner] * self.width + self.states[at], self.scores.index_select(0, at).float()
        )
        return scores.view(len(keys), self.width)
