"""Collects the n-gram features of the training data, each with the states that it meets."""

from collections.abc import Sequence

import numpy as np
import torch

from ...chain import LinearChain
from ...data.passages import Passage, pos_of, words_of
from ...encoder_ngrams import NgramEncoder, feature_keys
from ...schemes import Lattice
from ...tokenization_localcrf import LocalCRFTokenizer
from ...word_encoder import Pieces, length_batches
from . import Builder, Built, Material
from .table_tokenizers import numbered, table_tokenizer


def _gold_states(passages: Sequence[Passage], lattice: Lattice) -> torch.Tensor:
    """[words, states]: those on a path that spells the labels. An unknown word has none."""
    rows = [
        torch.tensor([lattice.ids.get(label, -1) for one in passage for label in one.labels]) for passage in passages
    ]
    labels = torch.nn.utils.rnn.pad_sequence(rows, True, -2)[..., None]
    shown = labels == torch.from_numpy(lattice.state_label)
    moves, start, end = (
        torch.from_numpy(allowed).float().log() for allowed in (lattice.moves, lattice.starts, lattice.ends)
    )
    chain = LinearChain((shown | (labels < 0)).float().log(), moves, list(map(len, rows)), start, end)
    return ((chain.marginals() > 0) & shown)[labels[..., 0] > -2]


def _build(_: str, material: Material) -> Built:
    passages, lattice, with_pos = material.passages, material.lattice, all(map(pos_of, material.passages))
    stock = table_tokenizer(numbered(word for passage in passages for word in words_of(passage)))
    tokenizer, keys, states = LocalCRFTokenizer.from_stock([stock], "standard"), [], []
    for indices in length_batches([len(words_of(passage)) for passage in passages], 8192):
        batch = [passages[index] for index in indices]
        words, pos = list(map(words_of, batch)), list(map(pos_of, batch)) if with_pos else None
        inputs = tokenizer(words, is_split_into_words=True, pos_tags=pos, padding=True, return_tensors="pt")
        tags = inputs["pos_ids"][inputs["pos_ids"] > 0] if with_pos else None
        lengths = torch.tensor(list(map(len, words)))
        own = feature_keys(
            Pieces.pack(inputs["input_ids"], inputs["attention_mask"].bool(), inputs["word_index"], lengths, tags),
            with_pos,
        )
        word, state = torch.nonzero(_gold_states(batch, lattice), as_tuple=True)
        keys.append(own[word].flatten().numpy())
        states.append(state.short().repeat_interleave(own.shape[1]).numpy())
    features, rows = np.unique(np.concatenate(keys), return_inverse=True)
    rows, columns = np.divmod(np.unique(rows * len(lattice.states) + np.concatenate(states)), len(lattice.states))
    encoder = NgramEncoder(
        {
            "kind": "ngrams",
            "pos": with_pos,
            "features": len(features),
            "weights": len(rows),
            "states": len(lattice.states),
        }
    )
    encoder.keys.copy_(torch.from_numpy(features))
    encoder.bounds.copy_(torch.from_numpy(np.searchsorted(rows, np.arange(len(features) + 1))))
    encoder.states.copy_(torch.from_numpy(columns))
    return encoder, stock


BUILDERS: dict[str, Builder] = {"ngrams": _build}
