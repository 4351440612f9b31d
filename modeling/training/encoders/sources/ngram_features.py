"""Collects the n-gram features of the training data, each with the states that it meets."""

from collections.abc import Sequence

import numpy as np
import torch

from ....chain import LinearChain
from ....data.passages import Passage, pos_of, words_of
from ....encoder_ngrams import NgramEncoder
from ....ngram_keys import feature_keys
from ....schemes import Lattice
from ....tokenization_localcrf import LocalCRFTokenizer
from ....windows import length_batches
from . import Builder, Built, Material
from .table_tokenizers import numbered, table_tokenizer


def _gold_states(passages: Sequence[Passage], lattice: Lattice) -> torch.Tensor:
    """[words, states]: those on a path that spells the labels. An unknown word has none."""
    rows = [
        torch.tensor([lattice.ids.get(label, -1) for one in passage for label in one.labels]) for passage in passages
    ]
    labels = torch.nn.utils.rnn.pad_sequence(rows, True, -2)[..., None]
    shown = labels == torch.from_numpy(lattice.state_label)
    transitions, start, end = (
        torch.from_numpy(allowed).float().log() for allowed in (lattice.transitions, lattice.starts, lattice.ends)
    )
    chain = LinearChain((shown | (labels < 0)).float().log(), transitions, list(map(len, rows)), start, end)
    return ((chain.marginals() > 0) & shown)[labels[..., 0] > -2]


def _build(_: str, material: Material) -> Built:
    passages = material.passages
    lattice = material.lattice
    with_pos = all(map(pos_of, material.passages))
    table = table_tokenizer(numbered(word for passage in passages for word in words_of(passage)))
    tokenizer = LocalCRFTokenizer.from_tokenizers([table], "standard")
    keys = []
    states = []
    for indices in length_batches([len(words_of(passage)) for passage in passages], 8192):
        batch = [passages[index] for index in indices]
        pos = [pos_of(passage) or [] for passage in batch] if with_pos else None
        own = feature_keys(tokenizer.token_arrays(list(map(words_of, batch)), pos)[0], with_pos)
        word, state = np.nonzero(_gold_states(batch, lattice).numpy())
        keys.append(own[word].ravel())
        states.append(state.astype(np.int16).repeat(own.shape[1]))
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
    return encoder, table


BUILDERS: dict[str, Builder] = {"ngrams": _build}
