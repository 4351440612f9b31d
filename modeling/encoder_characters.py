"""One of Flair's character language models, forward or backward."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from .windows import length_batches
from .word_encoder import Encoder, EncoderSpec, Tokens

_STEPS = 256  # Characters through the LSTM at a time, which bounds memory.


class CharacterSpec(EncoderSpec):
    forward: bool
    newline: int  # The ids of these two characters.
    space: int
    characters: int
    embedding: int
    hidden: int
    layers: int
    output: int | None


class CharacterEncoder(Encoder, kind="characters"):
    """An LSTM over the characters of a whole sequence.

    It reads a newline, the words with spaces between them (backwards for a backward model), and a space. A word's
    features are the output at the space that follows it in that order.
    """

    spec: CharacterSpec

    def __init__(self, spec: CharacterSpec) -> None:
        super().__init__(spec)
        self.encoder = nn.Embedding(spec["characters"], spec["embedding"])
        self.rnn = nn.LSTM(spec["embedding"], spec["hidden"], spec["layers"], batch_first=True)
        self.proj = nn.Linear(spec["hidden"], spec["output"]) if spec["output"] else None
        self.width = spec["output"] or spec["hidden"]

    def _text(self, ids: Tensor, word: Tensor) -> tuple[Tensor, Tensor]:
        """One sequence's characters as the model reads them, and the word that each one ends, or -1."""
        ids = ids[word >= 0]
        word = word[word >= 0]
        if not self.spec["forward"]:
            ids = ids.flip(0)
            word = word.flip(0)
        last = word != functional.pad(word, (0, 1), value=-1)[1:]
        at = 1 + torch.arange(len(ids), device=ids.device) + last.cumsum(0) - last.long()
        text = ids.new_full((1 + len(ids) + int(last.sum()),), self.spec["space"])
        text[0] = self.spec["newline"]
        text[at] = ids
        return text, torch.full_like(text, -1).index_put((at[last] + 1,), word[last])

    def forward(self, tokens: Tokens) -> Tensor:
        counts = tokens.counts.tolist()
        texts = [self._text(*own) for own in zip(tokens.ids.split(counts), tokens.word.split(counts), strict=True)]
        features = torch.zeros(int(tokens.lengths.sum()), self.width, device=tokens.ids.device)
        for batch in length_batches([len(text) for text, _ in texts], 16_384):
            text, ends = (nn.utils.rnn.pad_sequence([texts[i][side] for i in batch], True, -side) for side in (0, 1))
            state = None
            for characters, words in zip(text.split(_STEPS, 1), ends.split(_STEPS, 1), strict=True):
                output, state = self.rnn(self.encoder(characters), state)
                output = output[words >= 0]
                features[words[words >= 0]] = (self.proj(output) if self.proj else output).float()
        return features
