"""Whether one system's answers are really better than another's, and where."""

from collections.abc import Iterator, Sequence
from typing import TypedDict

from ..data.documents import Document, Sentence, sentences_of
from .error_kinds import describe, differences
from .intervals import difference_interval
from .metrics import Ratios, compare
from .tallies import Outcome, by_type, counts_of, outcomes, ratios_of


class Contrast(TypedDict):
    a: Ratios
    b: Ratios
    difference: float  # B's F1 minus A's.
    interval: list[float]


class Disagreement(TypedDict):
    line: int
    a: str
    b: str
    annotated: str
    right: str  # a, b or neither.


class Verdict(Contrast):
    per_type: dict[str, Contrast]
    disagreements: list[Disagreement]


def _contrast(first: Sequence[Outcome], second: Sequence[Outcome]) -> Contrast:
    a = ratios_of(first)
    b = ratios_of(second)
    own = counts_of(first)
    other = counts_of(second)
    paired = (own.get(unit, (0, 0)) + other.get(unit, (0, 0)) for unit in own.keys() | other.keys())
    return {"a": a, "b": b, "difference": b["f1"] - a["f1"], "interval": difference_interval(paired)}


def _disagreements(truth: Sentence, first: Sentence, second: Sentence) -> Iterator[Disagreement]:
    a, b = compare(truth, first), compare(truth, second)
    spans = truth.spans
    owners = {word: span for span in spans for word in range(span.start, span.end)}
    for one in differences(map(a.in_words, a.guesses), map(b.in_words, b.guesses)):
        gold = sorted({owners[word] for word in range(one.start, one.end) if word in owners})
        yield {
            "line": truth.line_of(one.start),
            "a": describe(one.gold, truth),
            "b": describe(one.predicted, truth),
            "annotated": describe(gold, truth),
            "right": "a" if one.gold == gold else "b" if one.predicted == gold else "neither",
        }


def verdict(documents: Sequence[Document], first: Sequence[Sentence], second: Sequence[Sentence]) -> Verdict:
    a = list(outcomes(documents, first))
    b = list(outcomes(documents, second))
    own = by_type(a)
    other = by_type(b)
    sides = zip(sentences_of(documents), first, second, strict=True)
    return {
        **_contrast(a, b),
        "per_type": {kind: _contrast(own[kind], other[kind]) for kind in sorted(own.keys() | other.keys())},
        "disagreements": [one for three in sides for one in _disagreements(*three)],
    }
