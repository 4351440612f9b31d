"""The head that ships with a prior. It knows what entities look like, and a type's name gives its output weights."""

import re
from collections.abc import Sequence
from typing import Unpack

import torch
from torch import Tensor, nn
from torch.nn import functional
from transformers import AutoTokenizer

from ...crf import Scaler
from ...data.type_lists import plain_name
from ...encoder_transformer import TransformerEncoder
from ...heads import Head
from ...storage.finding_models import find_model
from ...tagger_settings import HubOptions

HEAD = "local-residual"
HEAD_WIDTH = 192
PLACES = "BILU"  # Of a word in its span.
MEANING_WIDTH = 256
_UNNAMED = "entity"
_NAMES_AT_ONCE = 128


def wording(kind: str, description: str) -> str:
    """What the name encoder reads for a type. A name such as `T047` says nothing, and is left out."""
    name = plain_name(kind) if re.search(r"[^\W\d]{3}|[^\W\x00-\x7f]", plain_name(kind)) else ""
    if description and "".join(description.split()).lower() == name:
        return description  # It only spells `musicalartist` out.
    return ": ".join(filter(None, [name, description])) or _UNNAMED


@torch.no_grad()
def embed_names(names: Sequence[str], encoder_name: str, **hub: Unpack[HubOptions]) -> Tensor:
    """[names, width]: a sentence encoder's unit vector for each name or description."""
    find_model(encoder_name, **hub)  # For its one-line errors.
    tokenizer = AutoTokenizer.from_pretrained(encoder_name, **hub)
    encoder = TransformerEncoder.from_pretrained(encoder_name, **hub).eval()
    sums = []
    for start in range(0, len(names), _NAMES_AT_ONCE):
        block = list(names[start : start + _NAMES_AT_ONCE])
        tokens = tokenizer(block, padding=True, truncation=True, return_tensors="pt")
        mask = tokens["attention_mask"]
        sums.append((encoder.read(tokens["input_ids"], mask) * mask[..., None]).sum(1))
    return functional.normalize(torch.cat(sums), dim=1)


class NamedHead(nn.Module):
    """A CRF⊗ head that gives each word a vector of meaning and a score for each place.

    A state scores its place, plus the product of the word's meaning and its type's. `O` scores 0.
    """

    name_centre: Tensor

    def __init__(self, width: int, name_width: int) -> None:
        super().__init__()
        self.scaler = Scaler(width)
        self.head = Head(HEAD, width, HEAD_WIDTH, MEANING_WIDTH + len(PLACES))
        self.naming = nn.Linear(name_width, MEANING_WIDTH)
        self.register_buffer("name_centre", torch.zeros(name_width))

    def meanings(self, embeddings: Tensor, noise: float = 0.0) -> Tensor:
        """[types, MEANING_WIDTH], from the vectors of `embed_names`."""
        centred = functional.normalize(embeddings - self.name_centre, dim=1) * embeddings.shape[1] ** 0.5
        if noise:
            centred = centred + noise * torch.randn_like(centred)
        return self.naming(centred) / MEANING_WIDTH**0.5
