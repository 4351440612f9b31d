"""Which passage would teach the model most, for the work of checking it."""

from collections import Counter
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from ..data.documents import Sentence
from ..inference.predictions import Predictions

_FLOOR = 0.03  # Of a span's probability.
_RARITY = 0.25  # A type with sixteen times the labels counts half as much.
_OVERHEAD = 3  # What opening a passage costs, in words.
_ALIKE = 0.6  # The share of its words that a near-duplicate has in common with another passage.

Name = tuple[str, str]  # In lower case, with its type.


class Candidate(NamedTuple):
    sentence: Sentence
    doubts: dict[Name, float]  # For each name that the model considers, how unsure it is of it.


def name_of(sentence: Sentence, start: int, end: int, kind: str) -> Name:
    return " ".join(sentence.words[start:end]).casefold(), kind


def judged(blocks: Iterable[Predictions]) -> Iterable[Candidate]:
    for block in blocks:
        likely = block.candidates(_FLOOR)
        for index, sentence in enumerate(block.sentences):
            doubts = {name_of(sentence, *span): share * (1 - share) for span, share in likely[index].items()}
            yield Candidate(sentence, doubts)


class Chooser:
    """Weighs the model's doubts against what has been labelled. A rare type counts more, and a known name less."""

    def __init__(self, labelled: Iterable[Sentence], recent: Sequence[Sentence]) -> None:
        names = [name_of(sentence, *span) for sentence in labelled for span in sentence.spans]
        self._names = Counter(name for name, _ in names)
        self._types = Counter(kind for _, kind in names)
        self._recent = list(map(_vocabulary, recent))

    def worth(self, candidate: Candidate) -> float:
        doubt = sum(
            own / (1 + self._names[name]) / (3 + self._types[kind]) ** _RARITY
            for (name, kind), own in candidate.doubts.items()
        )
        return doubt / (len(candidate.sentence.words) + _OVERHEAD)

    def is_like_a_recent_one(self, sentence: Sentence) -> bool:
        own = _vocabulary(sentence)
        return any(len(own & other) > _ALIKE * len(own | other) for other in self._recent)


def _vocabulary(sentence: Sentence) -> frozenset[str]:
    return frozenset(word.casefold() for word in sentence.words if word.isalpha())
