"""Words → tokens, with the tokenizers library alone."""

import json
import zlib
from collections.abc import Iterable, Sequence
from itertools import chain
from pathlib import Path
from threading import Lock
from typing import NamedTuple

import numpy as np
from tokenizers import Encoding, Tokenizer

from .words import FIRST_RULES, WORD_RULES, as_read, cut_words, recased

EXTRA_FILE = "extra_tokenizers.json"
_LONGEST_WORD = 100  # Characters. The encoder reads a longer word by its two ends.
_SETTING = Lock()
_STAND_IN = "_"  # Read for a word of which the vocabulary keeps nothing, such as a zero-width space.


class TokenArrays(NamedTuple):
    """A batch of one encoder's tokens, packed."""

    ids: np.ndarray  # [tokens]
    word: np.ndarray  # [tokens]: the token's row among all the batch's words; -1 on special tokens
    counts: np.ndarray  # [batch]: tokens in each sequence
    lengths: np.ndarray  # [batch]: words in each sequence
    pos: np.ndarray | None = None  # [words]: ids of POS tags, where the data has them

    def firsts(self) -> np.ndarray:
        """[words]: the place of each word's first token."""
        return np.flatnonzero((self.word >= 0) & (np.diff(self.word, prepend=-1) != 0))


def saved_word_rule(rule: str, revised: bool) -> str:
    """Some saved tokenizers name a rule's second version as its first, with `word_rule_revised`."""
    if rule not in WORD_RULES:
        raise ValueError(f"word_rule must be one of {', '.join(WORD_RULES)}, but is {rule!r}.")
    return f"{rule}-2" if revised and rule in FIRST_RULES else rule


def read_extra_backends(path: str | Path | None) -> list[Tokenizer]:
    specs = json.loads(Path(path).read_bytes()) if path else []
    return [Tokenizer.from_str(json.dumps(spec)) for spec in specs]


def encode_words(backend: Tokenizer, batch: list[list[str]], special: bool) -> list[Encoding]:
    """Encode word lists so that every word has at least one token."""
    if not backend.encode_special_tokens:
        with _SETTING:  # It cannot be set again while another thread encodes.
            if not backend.encode_special_tokens:
                backend.encode_special_tokens = True  # "[SEP]" in a user's text is text.
    encodings = backend.encode_batch(batch, is_pretokenized=True, add_special_tokens=special)
    for row, (words, encoding) in enumerate(zip(batch, encodings, strict=True)):
        seen = set(encoding.word_ids) - {None}
        if len(seen) < len(words):
            words = [word if index in seen else _STAND_IN for index, word in enumerate(words)]
            encodings[row] = backend.encode(words, is_pretokenized=True, add_special_tokens=special)
    return encodings


def readable(word: str, rule: str) -> str:
    word = as_read(word, rule)
    if len(word) > _LONGEST_WORD:
        word = word[: _LONGEST_WORD // 2] + word[-_LONGEST_WORD // 2 :]
    return word if word.isascii() else word.encode(errors="replace").decode()  # A lone surrogate is not UTF-8.


def word_index(encoding: Encoding) -> list[int]:
    return [0 if word is None else word + 1 for word in encoding.word_ids]


def pos_id(tag: str) -> int:
    """A POS tag's id: never 0, and needing no vocabulary."""
    return zlib.crc32(tag.encode()) + 1


class WordTokenizer:
    """What tagging needs of a tokenizer. `LocalCRFTokenizer` is one, and so is that of an export."""

    backend_tokenizer: Tokenizer
    extra_backends: list[Tokenizer]  # Those of the encoders after the first.
    word_rule: str
    letter_case: str
    language: str  # Its own rules cut long text into sentences.

    def cut(self, text: str) -> list[tuple[int, int]]:
        """The character offsets of the words of `text`."""
        return cut_words(text, self.word_rule)

    def as_read(self, words: Iterable[str]) -> list[str]:
        """What the encoders are given for the words of one passage."""
        return recased([readable(word, self.word_rule) for word in words], self.letter_case)

    def token_ids(self, words: Iterable[str]) -> list[int]:
        """The first encoder's, with no special tokens."""
        return encode_words(self.backend_tokenizer, [self.as_read(words)], False)[0].ids

    def token_arrays(
        self, batch: Sequence[Sequence[str]], pos_tags: Sequence[Sequence[str]] | None = None
    ) -> list[TokenArrays]:
        """Return each encoder's tokens for a batch of word lists."""
        read = list(map(self.as_read, batch))
        lengths = np.array(list(map(len, batch)), np.int64)
        pos = None if pos_tags is None else np.array([pos_id(tag) for tags in pos_tags for tag in tags], np.int64)
        found = []
        for backend in (self.backend_tokenizer, *self.extra_backends):
            encodings = encode_words(backend, read, True)
            ids = np.fromiter(chain.from_iterable(one.ids for one in encodings), np.int64)
            index = np.fromiter(chain.from_iterable(map(word_index, encodings)), np.int64)
            counts = np.array(list(map(len, encodings)), np.int64)
            word = np.where(index > 0, index - 1 + np.repeat(lengths.cumsum() - lengths, counts), -1)
            found.append(TokenArrays(ids, word, counts, lengths, pos))
        return found

    def save_extra_backends(self, folder: Path) -> None:
        path = folder / EXTRA_FILE
        path.unlink(missing_ok=True)
        if self.extra_backends:
            path.write_text(f"[{','.join(backend.to_str() for backend in self.extra_backends)}]", encoding="utf-8")
