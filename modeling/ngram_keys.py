"""Hand-crafted features as hashes: the words and POS tags around a word, and their n-grams."""

import numpy as np

from .windows import places
from .word_tokens import TokenArrays

# Offsets from the word: a window of three, and every 2-, 3- and 4-gram that holds the word.
TEMPLATES = [(-1,), (0,), (1,), *(tuple(range(first, first + n)) for n in (2, 3, 4) for first in range(1 - n, 1))]
_REACH = 3
_MIX = 0x5851F42D4C957F2D


def feature_keys(tokens: TokenArrays, with_pos: bool) -> np.ndarray:
    """[words, features]: 64-bit hashes. The first is a bias."""
    columns = [tokens.ids[tokens.firsts()]]
    if with_pos and len(columns[0]):
        if tokens.pos is None or len(tokens.pos) != len(columns[0]):
            raise ValueError(
                "This model reads POS tags, which raw text lacks: give Tagger dicts of words and pos, "
                "or the command line a file and --pos_column_name."
            )
        columns.append(tokens.pos)
    before, after = places(tokens.lengths)
    keys = [np.zeros_like(columns[0])]
    for ids in columns:
        near = {
            offset: np.where((before if offset < 0 else after) < abs(offset), -1, np.roll(ids, -offset))
            for offset in range(-_REACH, _REACH + 1)
        }
        for template in TEMPLATES:
            key = np.full_like(ids, len(keys))
            for offset in template:
                key = (key ^ (key >> 29)) * _MIX + near[offset]
            keys.append(key)
    return np.stack(keys, 1)
