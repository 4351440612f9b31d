"""Copies of some training sentences as they also come in use: alone, in lower case and in capitals."""

import zlib
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

from ...data.documents import Sentence
from ...data.passages import Passage
from ...data.sentence_ends import own_sentences
from ...word_tokens import WordTokenizer

_ALONE = 0.25  # Of the sentences that have neighbours.
_RECASED: dict[Callable[[str], str], float] = {str.lower: 0.2, str.upper: 0.1}


def _is_drawn(sentence: Sentence, purpose: str, share: float) -> bool:
    """By its text alone, so that any part of a corpus gets the same copies, and their cached features."""
    return zlib.crc32(" ".join([*sentence.words, purpose]).encode(errors="replace")) % 997 < 997 * share


def _recased(sentence: Sentence, tokenizer: WordTokenizer) -> Iterator[Sentence]:
    for case, share in _RECASED.items():
        if _is_drawn(sentence, case.__name__, share):
            words = list(map(case, sentence.words))
            if tokenizer.token_ids(words) != tokenizer.token_ids(sentence.words):
                yield replace(sentence.part(0, len(words)), words=words)


def copies_of(passages: Sequence[Passage], tokenizer: WordTokenizer) -> list[Passage]:
    copies: list[Sentence] = []
    for passage in passages:
        sentences = [part for one in passage if one.words for part in own_sentences(one, tokenizer.language)]
        if len(sentences) > 1:
            copies += [one for one in sentences if _is_drawn(one, "alone", _ALONE)]
        if tokenizer.letter_case == "any":
            copies += [copy for one in sentences for copy in _recased(one, tokenizer)]
    return [[copy] for copy in copies]
