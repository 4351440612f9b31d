"""A finished prior of a larger encoder, whose features and answers a new prior learns."""

from collections.abc import Sequence

import torch
from torch import Tensor

from ...encoder_transformer import TransformerEncoder
from ...tokenization_localcrf import LocalCRFTokenizer
from ...training.prior.adapter import Prior
from ...training.prior.named_head import embed_names
from ...word_encoder import Tokens


class Teacher:
    def __init__(self, prior: Prior, names: Sequence[str], device: torch.device) -> None:
        about = prior.about
        self.device = device
        self.tokenizer = LocalCRFTokenizer.from_encoder(about["encoder"])
        self.encoder = TransformerEncoder.from_pretrained(about["encoder"], about["layers"])
        prior.merge_into(self.encoder.model)
        self.encoder.to(device).requires_grad_(False).train()  # It then reads a batch whole.
        self.encoder.model.eval()
        self.named = prior.named_head().requires_grad_(False)
        self.meanings = dict(zip(names, self.named.meanings(embed_names(names, about["name_encoder"])), strict=True))
        self.named.to(device)

    def features(self, words: Sequence[Sequence[str]]) -> Tensor:
        """[words, width], standardised."""
        return self.named.scaler(self.encoder(Tokens.of(self.tokenizer.token_arrays(words)[0], self.device)))
