"""What a prior learns: to find the types that it is asked for by name, with features that stay near the original."""

from collections.abc import Mapping, Sequence
from functools import partial

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from ...encoder_transformer import TransformerEncoder
from ...sequences import neighbour_counts
from ...training.prior.adapter import Prior
from ...training.prior.named_head import MEANING_WIDTH, PLACES, NamedHead, embed_names
from ...transformer_families import layer_list
from ...word_encoder import Tokens
from ...word_tokens import WordTokenizer
from .mixture import Batch, Text
from .questions import Question, Questioner
from .teacher import Teacher
from .type_names import OTHER, spellings_of

_PULL_WEIGHT = 0.7
_TEACHER_WEIGHT = 4.0  # Of the pull towards a teacher's features, which replaces that towards the original ones.
_TEACHER_SHARE = 0.5  # Of its answers in the targets.
_NAME_NOISE = 0.4  # Against a name's own deviation of 1, so that near names get near weights.
_DROPOUT = 0.1
_FIRST_PLACE_SCORE = -5.0  # Most words are in no span.


class LowRank(nn.Module):
    """A change of `up @ down` to a linear layer's weights."""

    def __init__(self, linear: nn.Linear, rank: int) -> None:
        super().__init__()
        self.down = nn.Parameter(torch.empty(rank, linear.in_features).uniform_(-1, 1) / linear.in_features**0.5)
        self.up = nn.Parameter(torch.zeros(linear.out_features, rank))

    def forward(self, inputs: Tensor, outputs: Tensor) -> Tensor:
        return torch.addmm(outputs.flatten(0, -2), inputs.flatten(0, -2) @ self.down.T, self.up.T).view_as(outputs)


def _targets(questions: Sequence[Question], lengths: Sequence[int], names: Mapping[str, int]) -> tuple[Tensor, Tensor]:
    """For each word: the names that its text is asked for, and ones for its span's name and for its place there."""
    asked = torch.zeros(len(questions), len(names), dtype=torch.bool)
    right = np.zeros((sum(lengths), len(names) + len(PLACES)), np.float32)
    first = 0
    for row, (question, length) in enumerate(zip(questions, lengths, strict=True)):
        numbers = [names[name] for name in question.names]
        asked[row, numbers] = True
        for start, end, number in question.spans:
            words = np.arange(first + start, first + end)
            places = "U" if end - start == 1 else f"B{'I' * (end - start - 2)}L"
            right[words] = 0
            right[words, numbers[number]] = 1
            right[words, [len(names) + PLACES.index(place) for place in places]] = 1
        first += length
    return asked.repeat_interleave(torch.tensor(lengths), 0), torch.from_numpy(right)


def _scores(named: NamedHead, features: Tensor, meanings: Tensor, asked: Tensor, lengths: Tensor) -> list[Tensor]:
    """Each word's scores for the names and for the places. A state scores their sum, and `O` scores 0."""
    outputs = named.head(features, *(one.to(features.device) for one in neighbour_counts(lengths)))
    return [(outputs[:, :MEANING_WIDTH] @ meanings.T).masked_fill(~asked, -1e4), outputs[:, MEANING_WIDTH:]]


def _span_odds(scores: Sequence[Tensor]) -> Tensor:
    """The log odds that a word is in a span."""
    return scores[0].logsumexp(1) + scores[1].logsumexp(1)


class PriorLearner(nn.Module):
    """Holds only what is trained, so that its checkpoints are small. The encoder stays frozen and without dropout."""

    def __init__(
        self,
        encoder: TransformerEncoder,
        tokenizer: WordTokenizer,
        sources: Mapping[str, Sequence[Text]],
        name_encoder: str,
        layers: int,
        rank: int,
        teacher: Prior | None = None,
    ) -> None:
        super().__init__()
        self.tokenizer = tokenizer
        encoder.train()  # It then reads a batch whole.
        encoder.model.eval().requires_grad_(False)
        self.encode = encoder.forward
        self.device = encoder.model.device
        self.frozen_linears = [one for one in encoder.modules() if isinstance(one, nn.Linear)]
        adapted = set((layer_list(encoder.model) or encoder.model)[-layers:].modules())
        self.linears = {
            name: one for name, one in encoder.model.named_modules() if isinstance(one, nn.Linear) and one in adapted
        }
        self.changes = nn.ModuleList(LowRank(linear, rank) for linear in self.linears.values())
        self.changing = False
        for linear, change in zip(self.linears.values(), self.changes, strict=True):
            linear.register_forward_hook(partial(self._changed, change))

        texts = [text for own in sources.values() for text in own]
        types = {OTHER, *(kind for text in texts for kind in [*(text.known or ()), *(one[2] for one in text.spans)])}
        names = sorted({name for kind in types for name in spellings_of(kind)}, key=lambda name: (len(name), name))
        self.embeddings = dict(zip(names, embed_names(names, name_encoder), strict=True))
        self.questioner = Questioner(sources, seed=0)
        self.named = self._new_head([text.words for text in texts[:: 1 + len(texts) // 200]])
        self.teacher = Teacher(teacher, names, self.device) if teacher else None
        if self.teacher:
            self.projection = nn.Linear(encoder.width, self.teacher.encoder.width)
            self.frozen_linears += [one for one in self.teacher.encoder.modules() if isinstance(one, nn.Linear)]

    @torch.no_grad()
    def _new_head(self, sample: Sequence[Sequence[str]]) -> NamedHead:
        features = torch.cat([self._features([words]) for words in sample]).cpu()
        embeddings = torch.stack(list(self.embeddings.values()))
        named = NamedHead(features.shape[1], embeddings.shape[1])
        named.scaler.deviation, named.scaler.mean = torch.std_mean(features, 0)
        named.name_centre = embeddings.mean(0)
        named.head.get_parameter("networks.1.out.bias")[MEANING_WIDTH:] = _FIRST_PLACE_SCORE
        return named

    def _changed(self, change: nn.Module, linear: nn.Module, inputs: tuple[Tensor], outputs: Tensor) -> Tensor:
        return change(inputs[0], outputs) if self.changing else outputs

    def _features(self, words: Sequence[Sequence[str]], changing: bool = False) -> Tensor:
        self.changing = changing
        return self.encode(Tokens.of(self.tokenizer.token_arrays(words)[0], self.device))

    def keep_weights_in(self, precision: torch.dtype) -> None:
        for linear in self.frozen_linears:
            linear.to(precision)

    def factors(self) -> dict[str, tuple[Tensor, Tensor]]:
        changes = zip(self.linears, self.changes, strict=True)
        return {name: (one.get_parameter("up"), one.get_parameter("down")) for name, one in changes}

    def _naming_loss(self, features: Tensor, texts: Sequence[Text], taught: Tensor | None) -> Tensor:
        """The mean, over the words, of a softmax over `O` and each place of each type that is asked for."""
        questions = [self.questioner.ask(text) for text in texts]
        names = {name: at for at, name in enumerate(dict.fromkeys(name for one in questions for name in one.names))}
        lengths = torch.tensor([len(text.words) for text in texts])
        asked, right = (one.to(self.device) for one in _targets(questions, lengths.tolist(), names))
        if self.teacher and taught is not None:
            meanings = torch.stack([self.teacher.meanings[name] for name in names]).to(self.device)
            answers = _scores(self.teacher.named, taught, meanings, asked, lengths)
            shares = torch.cat([one.softmax(1) for one in answers], 1) * _span_odds(answers).sigmoid()[:, None]
            right = right.lerp(shares, _TEACHER_SHARE)
        embeddings = torch.stack([self.embeddings[name] for name in names]).to(self.device)
        dropped = functional.dropout(self.named.scaler(features), _DROPOUT)
        scores = _scores(self.named, dropped, self.named.meanings(embeddings, _NAME_NOISE), asked, lengths)
        return (functional.softplus(_span_odds(scores)) - (right * torch.cat(scores, 1)).sum(1)).mean()

    def forward(self, batch: Batch) -> dict[str, Tensor]:
        features = self._features(batch.shown, changing=True)
        written = [text.words for text in batch.texts]
        taught = self.teacher.features(written) if self.teacher else None
        with torch.autocast(self.device.type, enabled=False):
            loss = self._naming_loss(features, batch.texts, taught)
        if taught is not None:
            loss = loss + _TEACHER_WEIGHT * (self.projection(self.named.scaler(features)) - taught).square().mean()
        elif batch.anchored:
            original = self._features(written)
            loss = loss + _PULL_WEIGHT * ((features - original) / self.named.scaler.deviation).square().mean()
        return {"loss": loss}
