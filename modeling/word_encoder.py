"""What every encoder is: a module from one tokenizer's tokens to one row of features a word."""

import importlib
from typing import ClassVar, NamedTuple, NotRequired, TypedDict

import torch
from torch import Tensor, nn

from .word_tokens import TokenArrays


class Tokens(NamedTuple):
    """A batch of one encoder's tokens, packed."""

    ids: Tensor  # [tokens]
    word: Tensor  # [tokens]: the token's row among all the batch's words; -1 on special tokens
    counts: Tensor  # [batch], on the host: tokens in each sequence
    lengths: Tensor  # [batch], on the host: words in each sequence
    pos: Tensor | None = None  # [words]: ids of POS tags, where the data has them
    host_word: Tensor | None = None  # `word` as it was before it went to a device

    @classmethod
    def pack(
        cls, ids: Tensor, mask: Tensor, word_index: Tensor, lengths: Tensor, pos: Tensor | None = None
    ) -> "Tokens":
        """Pack padded [batch, tokens] inputs. Words beyond `lengths`, which truncation leaves, count as special."""
        limit = lengths.to(ids.device)[:, None]
        word = torch.where((word_index > 0) & (word_index <= limit), word_index - 1 + limit.cumsum(0) - limit, -1)
        return cls(ids[mask], word[mask], mask.sum(1).cpu(), lengths, pos)

    @classmethod
    def of(cls, arrays: TokenArrays, device: torch.device) -> "Tokens":
        ids, word, counts, lengths = map(torch.from_numpy, arrays[:4])
        return cls(ids, word, counts, lengths, None if arrays.pos is None else torch.from_numpy(arrays.pos)).to(device)

    def to(self, device: torch.device) -> "Tokens":
        pos = None if self.pos is None else self.pos.to(device)
        return Tokens(self.ids.to(device), self.word.to(device), self.counts, self.lengths, pos, self.word)

    def arrays(self) -> TokenArrays:
        ids, word, counts, lengths = (part.numpy(force=True) for part in self[:4])
        return TokenArrays(ids, word, counts, lengths, None if self.pos is None else self.pos.numpy(force=True))

    def first_ids(self) -> Tensor:
        """[words]: each word's first token."""
        return self.ids[(self.word >= 0) & (self.word != nn.functional.pad(self.word, (1, 0), value=-1)[:-1])]


class EncoderSpec(TypedDict):
    """An entry of `config.encoders`. Each kind adds what it needs to be built again."""

    kind: str
    tuned: NotRequired[bool]  # It has seen the labels of its training data.


class Encoder(nn.Module):
    """A subclass lies in `encoder_KIND.py`, is built from its spec, and maps `Tokens` to [words, width]."""

    kinds: ClassVar[dict[str, type["Encoder"]]] = {}
    gives_scores: ClassVar[bool] = False  # Its output is added to the head's, instead of being read by it.
    width: int
    needs_pos = False

    def __init_subclass__(cls, kind: str) -> None:
        Encoder.kinds[kind] = cls

    def __init__(self, spec: EncoderSpec) -> None:
        super().__init__()
        self.spec = spec
        self.frozen = False

    def freeze(self) -> None:
        self.requires_grad_(False).eval()
        self.frozen = True

    def train(self, mode: bool = True) -> "Encoder":
        """A frozen encoder stays as it is in use, with no dropout."""
        return self if self.frozen else super().train(mode)


def encoder_from(spec: EncoderSpec) -> Encoder:
    """An encoder with the spec's shape, whose weights are still to be loaded."""
    if spec["kind"] not in Encoder.kinds:
        importlib.import_module(f".encoder_{spec['kind']}", __package__)
    return Encoder.kinds[spec["kind"]](spec)
