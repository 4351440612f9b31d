"""A `TrainingSet` → the passages of an epoch, with copies in other forms and with repeats of the trusted ones."""

import zlib
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

from ...data.documents import Sentence, count_words
from ...data.passages import Passage
from ...data.sentence_ends import own_sentences
from ...word_tokens import WordTokenizer
from .training_set import TrainingSet

Copier = Callable[[Passage], list[Passage]] | None  # Makes the copies of a passage, if a run has any.
_ALONE = 0.25  # Of the sentences that have neighbours.
_RECASED: dict[Callable[[str], str], float] = {str.lower: 0.2, str.upper: 0.1}
_TRUSTED_SHARE = 0.25  # Beside less trusted labels, the better ones are repeated until they are this much of those.
_MOST_REPEATS = 8


def _is_drawn(sentence: Sentence, purpose: str, share: float) -> bool:
    """The draw depends only on the text, so any part of a corpus gets the same copies, whose features are cached."""
    return zlib.crc32(" ".join([*sentence.words, purpose]).encode(errors="replace")) % 997 < 997 * share


def _recased(sentence: Sentence, tokenizer: WordTokenizer) -> Iterator[Sentence]:
    for case, share in _RECASED.items():
        if _is_drawn(sentence, case.__name__, share):
            words = list(map(case, sentence.words))
            if tokenizer.token_ids(words) != tokenizer.token_ids(sentence.words):
                yield replace(sentence.part(0, len(words)), words=words)


def sentence_copies(passage: Passage, tokenizer: WordTokenizer) -> list[Passage]:
    """Copy some of a passage's sentences as they also come in use: alone, in lower case and in capitals."""
    sentences = [part for one in passage if one.words for part in own_sentences(one, tokenizer.language)]
    copies = [one for one in sentences if sentences[1:] and _is_drawn(one, "alone", _ALONE)]
    if tokenizer.letter_case == "any":
        copies += [copy for one in sentences for copy in _recased(one, tokenizer)]
    return [[copy] for copy in copies]


def _with_copies(passages: Sequence[Passage], copier: Copier) -> list[Passage]:
    return [*passages, *(copy for passage in passages for copy in (copier(passage) if copier else ()))]


def _repeats(trusted: Sequence[Passage], others: Sequence[Passage]) -> int:
    wanted = _TRUSTED_SHARE * sum(map(count_words, others)) / max(sum(map(count_words, trusted)), 1)
    return min(max(round(wanted), 1), _MOST_REPEATS)


def trusted_passages(data: TrainingSet, copier: Copier) -> list[Passage]:
    return _with_copies([*data.true, *data.matched], copier)


def weak_passages(data: TrainingSet, copier: Copier) -> list[Passage]:
    """Only the most trusted labels that a run has are copied."""
    return _with_copies(data.weak, None if data.true or data.matched else copier)


def epoch_passages(data: TrainingSet, copier: Copier) -> list[Passage]:
    trusted = [*data.true, *data.matched]
    marked = trusted_passages(data, copier) * _repeats(trusted, data.weak) + weak_passages(data, copier)
    taught = _with_copies(data.taught, None if marked else copier)
    return marked * _repeats([*trusted, *data.weak], data.taught) + taught
