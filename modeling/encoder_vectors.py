"""Static word vectors, with a BiLSTM and self-attention above them if asked."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from .sequences import mirrored, over_sequences
from .windows import attention_blocks
from .word_encoder import Encoder, EncoderSpec, Tokens


class VectorSpec(EncoderSpec):
    seen: int  # The number of vectors for words of the training data.
    others: int
    width: int
    lstm: int  # Units each way, or 0.
    attention: bool
    dropout: float


class VectorEncoder(Encoder, kind="vectors"):
    """Only the vectors of the training words can get a gradient, so the others are kept out of the optimizer."""

    spec: VectorSpec
    others: Tensor

    def __init__(self, spec: VectorSpec) -> None:
        super().__init__(spec)
        self.seen = nn.Parameter(torch.zeros(spec["seen"], spec["width"]))
        self.register_buffer("others", torch.zeros(spec["others"], spec["width"]))
        self.lstms = nn.ModuleList(
            nn.LSTM(spec["width"], spec["lstm"], batch_first=True) for _ in range(2 * bool(spec["lstm"]))
        )
        self.width = 2 * spec["lstm"] or spec["width"]
        self.attention = nn.Linear(self.width, 3 * self.width) if spec["attention"] else None

    def _attend(self, padded: Tensor, mask: Tensor) -> Tensor:
        queries, keys, values = padded.chunk(3, -1)
        return functional.scaled_dot_product_attention(queries, keys, values, attn_mask=mask[:, None])

    def forward(self, tokens: Tokens) -> Tensor:
        ids = tokens.first_ids()
        lengths = tokens.lengths
        if not len(ids):
            return self.seen.new_zeros(0, self.width)
        other = ids >= len(self.seen)
        words = functional.embedding(ids.masked_fill(other, 0), self.seen)
        words = words.index_put((other,), self.others[ids[other] - len(self.seen)])
        if self.lstms:
            words = functional.dropout(words, self.spec["dropout"], self.training)
            ahead = over_sequences(lambda padded, _: self.lstms[0](padded)[0], words, lengths)
            back = over_sequences(lambda padded, _: self.lstms[1](padded)[0], mirrored(words, lengths), lengths)
            words = torch.cat([ahead, mirrored(back, lengths)], 1)
        if self.attention:
            blocks = attention_blocks(lengths.tolist())
            words = words + over_sequences(self._attend, self.attention(words), torch.tensor(blocks))
        return words.float()
