"""Hand-crafted features with sparse weights: the words and POS tags around a word, and their n-grams."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from .sequences import places
from .word_encoder import Encoder, EncoderSpec, Pieces

# Offsets from the word: a window of three, and every 2-, 3- and 4-gram that holds the word.
TEMPLATES = [(-1,), (0,), (1,), *(tuple(range(first, first + n)) for n in (2, 3, 4) for first in range(1 - n, 1))]
_REACH = 3
_MIX = 0x5851F42D4C957F2D


def feature_keys(pieces: Pieces, with_pos: bool) -> Tensor:
    """[words, features]: 64-bit hashes. The first is a bias."""
    columns = [pieces.first_ids()]
    if with_pos and len(columns[0]):
        if pieces.pos is None or len(pieces.pos) != len(columns[0]):
            raise ValueError(
                "This model reads POS tags, which raw text lacks: give Tagger dicts of words and pos, "
                "or the command line a file and --pos_column_name."
            )
        columns.append(pieces.pos)
    before, after = (part.to(pieces.ids.device) for part in places(pieces.lengths))
    keys = [torch.zeros_like(columns[0])]
    for ids in columns:
        padded = functional.pad(ids, (_REACH, _REACH))
        near = {
            offset: padded[_REACH + offset :][: len(ids)].masked_fill(
                (before if offset < 0 else after) < abs(offset), -1
            )
            for offset in range(-_REACH, _REACH + 1)
        }
        for template in TEMPLATES:
            key = torch.full_like(ids, len(keys))
            for offset in template:
                key = (key ^ (key >> 29)) * _MIX + near[offset]
            keys.append(key)
    return torch.stack(keys, 1)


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
        self.width, self.needs_pos = spec["states"], spec["pos"]
        self.register_buffer("keys", torch.zeros(spec["features"], dtype=torch.long))
        self.register_buffer("bounds", torch.zeros(spec["features"] + 1, dtype=torch.int32))
        self.register_buffer("states", torch.zeros(spec["weights"], dtype=torch.int16))
        self.scores = nn.Parameter(torch.zeros(spec["weights"]))

    def freeze(self) -> None:
        """Its weights are scores, not features: they always train."""

    def forward(self, pieces: Pieces) -> Tensor:
        keys = feature_keys(pieces, self.needs_pos)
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
