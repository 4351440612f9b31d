"""Simulated mistakes of a labelling model."""

import random
from collections.abc import Sequence

from localcrf.data.documents import Sentence
from localcrf.schemes import Span, labels_from_spans, outermost


def _spoilt(span: Span, length: int, types: Sequence[str], rates: Sequence[float], chance: random.Random) -> list[Span]:
    (error,) = chance.choices(["missed", "mistyped", "shifted", "none"], [*rates, 1 - sum(rates)])
    start, end, kind = span
    if error == "missed":
        return []
    if error == "mistyped":  # With only one type, the span is lost as it would be to a type that is not asked for.
        others = [one for one in types if one != kind]
        return [Span(start, end, chance.choice(others))] if others else []
    if error == "shifted":
        edges = [(start - 1, end), (start + 1, end), (start, end - 1), (start, end + 1)]
        chance.shuffle(edges)
        start, end = next(((a, b) for a, b in edges if 0 <= a < b <= length), (start, end))
    return [Span(start, end, kind)]


def with_errors(sentences: Sequence[Sentence], rates: Sequence[float], by_name: bool, seed: int = 0) -> list[Sentence]:
    """`rates` are the shares of missed, mistyped and shifted spans. With `by_name`, a name always has the same fate."""
    types = sorted({span.type for one in sentences for span in one.spans})
    spoilt = []
    for number, one in enumerate(sentences):
        spans = []
        for span in one.spans:
            key = " ".join(one.words[span.start : span.end]).lower() if by_name else f"{number} {span.start}"
            spans += _spoilt(span, len(one.words), types, rates, random.Random(f"{seed} {key}"))
        spoilt.append(Sentence(one.words, labels_from_spans(outermost(spans, len(one.words))[0], len(one.words))))
    return spoilt
