"""What a prior learns: each word's place in its span and its type, while its features stay near the original ones."""

import re
from collections.abc import Iterable, Sequence
from functools import partial

import torch
from torch import Tensor, nn
from torch.nn import functional

from ...encoder_transformer import TransformerEncoder
from ...transformer_families import layer_list
from ...word_encoder import Tokens
from ...word_tokens import WordTokenizer
from .mixture import Batch, Text

_PLACES = "OBILU"
_PLACE_WEIGHT = 2.0
_PULL_WEIGHT = 2.0
_SPELT_OUT = {"per": "person", "loc": "location", "org": "organization", "prod": "product", "corp": "company"}


def _name_words(name: str) -> list[str]:
    """`OtherPER` and `person-other` have the same."""
    words = map(str.lower, re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+", name))
    return [_SPELT_OUT.get(word, word) for word in words]


class LowRank(nn.Module):
    """A change of `up @ down` to a linear layer's weights."""

    def __init__(self, linear: nn.Linear, rank: int) -> None:
        super().__init__()
        self.down = nn.Parameter(torch.empty(rank, linear.in_features).uniform_(-1, 1) / linear.in_features**0.5)
        self.up = nn.Parameter(torch.zeros(linear.out_features, rank))

    def forward(self, inputs: Tensor, outputs: Tensor) -> Tensor:
        return torch.addmm(outputs.flatten(0, -2), inputs.flatten(0, -2) @ self.down.T, self.up.T).view_as(outputs)


class TypeHeads(nn.Module):
    """Scores for every source. A type's vector is a sum over the words of its name, so sources share what they know."""

    def __init__(self, texts: Iterable[Text], width: int) -> None:
        super().__init__()
        types = sorted({(text.source, kind) for text in texts for *_, kind in text.spans})
        self.types = {pair: number for number, pair in enumerate(types)}
        self.sources = sorted({source for source, _ in types})
        names = [{f"{source} {kind}", *_name_words(kind)} for source, kind in types]
        words = sorted(set().union(*names))
        self.spelling = torch.tensor([[(word in name) / len(name) ** 0.5 for word in words] for name in names])
        self.source_of = torch.tensor([self.sources.index(source) for source, _ in types])
        self.name_words = nn.Linear(width, len(words))
        self.places = nn.Linear(width, (1 + len(self.sources)) * len(_PLACES))  # Those of all, and of each.
        for weights in self.parameters():
            nn.init.zeros_(weights)

    def _targets(self, texts: Sequence[Text]) -> tuple[Tensor, Tensor, Tensor, Tensor]:
        """Each word's source, place and type, and the types that it may have without being marked."""
        sources: list[int] = []
        places: list[str] = []
        types: list[int] = []
        unmarked = []
        for text in texts:
            first = len(places)
            sources += [self.sources.index(text.source)] * len(text.words)
            places += "O" * len(text.words)
            types += [-1] * len(text.words)
            for start, end, kind in text.spans:
                places[first + start : first + end] = "U" if end - start == 1 else f"B{'I' * (end - start - 2)}L"
                types[first + start : first + end] = [self.types[text.source, kind]] * (end - start)
            hidden = torch.tensor([text.known is not None and kind not in text.known for _, kind in self.types])
            unmarked.append(hidden.expand(len(text.words), -1))
        numbered = list(map(_PLACES.index, places))
        return torch.tensor(sources), torch.tensor(numbered), torch.tensor(types), torch.cat(unmarked)

    def forward(self, features: Tensor, texts: Sequence[Text]) -> Tensor:
        source, place, kind, unmarked = (one.to(features.device) for one in self._targets(texts))
        words = torch.arange(len(features))
        by_source = self.places(features).unflatten(1, (-1, len(_PLACES)))
        places = (by_source[:, 0] + by_source[words, 1 + source]).log_softmax(1)
        foreign = self.source_of.to(source) != source[:, None]
        types = (self.name_words(features) @ self.spelling.to(features).T).masked_fill(foreign, -1e4).log_softmax(1)
        in_hidden_span = places[:, 1:].logsumexp(1) + types.masked_fill(~unmarked, -1e4).logsumexp(1)
        placed = torch.where(kind < 0, torch.logaddexp(places[:, 0], in_hidden_span), places[words, place])
        typed = functional.nll_loss(types, kind, ignore_index=-1, reduction="sum") / (10 + (kind >= 0).sum())
        return typed - _PLACE_WEIGHT * placed.mean()


class PriorLearner(nn.Module):
    """Holds only what is trained, so that its checkpoints are small. The encoder stays frozen and without dropout."""

    centre: Tensor
    spread: Tensor

    def __init__(
        self, encoder: TransformerEncoder, tokenizer: WordTokenizer, texts: Sequence[Text], layers: int, rank: int
    ) -> None:
        super().__init__()
        self.tokenizer = tokenizer
        encoder.train()  # It then reads a batch whole.
        encoder.model.eval().requires_grad_(False)
        self.encode = encoder.forward
        self.device = encoder.model.device
        self.frozen_linears = [one for one in encoder.modules() if isinstance(one, nn.Linear)]
        self.heads = TypeHeads(texts, encoder.width)
        adapted = set((layer_list(encoder.model) or encoder.model)[-layers:].modules())
        self.linears = {
            name: one for name, one in encoder.model.named_modules() if isinstance(one, nn.Linear) and one in adapted
        }
        self.changes = nn.ModuleList(LowRank(linear, rank) for linear in self.linears.values())
        self.changing = False
        for linear, change in zip(self.linears.values(), self.changes, strict=True):
            linear.register_forward_hook(partial(self._changed, change))
        spread, centre = torch.std_mean(self._features([text.words for text in texts[:: 1 + len(texts) // 200]]), 0)
        self.register_buffer("centre", centre)
        self.register_buffer("spread", spread)

    def _changed(self, change: nn.Module, linear: nn.Module, inputs: tuple[Tensor], outputs: Tensor) -> Tensor:
        return change(inputs[0], outputs) if self.changing else outputs

    def _features(self, words: Sequence[Sequence[str]], changing: bool = False) -> Tensor:
        self.changing = changing
        return self.encode(Tokens.of(self.tokenizer.token_arrays(words)[0], self.device))

    def keep_weights_in(self, precision: torch.dtype) -> None:
        for linear in self.frozen_linears:
            linear.to(precision)

    def factors(self, strength: float) -> dict[str, tuple[Tensor, Tensor]]:
        changes = zip(self.linears, self.changes, strict=True)
        return {name: (strength * one.get_parameter("up"), one.get_parameter("down")) for name, one in changes}

    def forward(self, batch: Batch) -> dict[str, Tensor]:
        features = self._features(batch.shown, changing=True)
        with torch.autocast(self.device.type, enabled=False):
            loss = self.heads((features - self.centre) / self.spread, batch.texts)
        if batch.anchored:
            original = self._features([text.words for text in batch.texts])
            loss = loss + _PULL_WEIGHT * ((features - original) / self.spread).square().mean()
        return {"loss": loss}
