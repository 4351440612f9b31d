"""Spans given by character offsets → labelled words, with one rule for each way in which they may not fit."""

from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import accumulate
from operator import itemgetter
from typing import NamedTuple

from ..schemes import UNKNOWN, Span, labels_from_spans
from ..words import cut_words
from .problems import DataError, Repair, quote
from .text_files import MAX_WORDS, check_text


class Mark(NamedTuple):
    """A span as its file gives it."""

    start: int
    end: int
    type: str
    line: int = 0
    text: str | None = None  # What the file says lies there.


@dataclass(frozen=True)
class RawText:
    """A string, where its words lie under a word rule, and what became of its marks."""

    text: str
    offsets: list[tuple[int, int]]
    rule: str
    marks: Sequence[Mark] = ()
    spans: list[Span] = field(default_factory=list)  # In words.
    repairs: Sequence[Repair] = ()


def utf16_offsets(text: str) -> list[int]:
    """For each offset in `text`, the same offset in UTF-16 units, as JavaScript counts."""
    return list(accumulate((1 + (character > "\uffff") for character in text), initial=0))


def from_utf16(text: str) -> Callable[[Mark], Mark]:
    units = utf16_offsets(text)

    def convert(offset: int) -> int:
        return bisect_left(units, offset) if 0 <= offset <= units[-1] else offset

    return lambda mark: mark._replace(start=convert(mark.start), end=convert(mark.end))


def agrees(mark: Mark, text: str) -> bool:
    """Whether a mark lies on the text that it quotes, white space aside."""

    def squeezed(part: str) -> str:
        return "".join(part.replace("\\n", "").split())

    return mark.text is None or squeezed(text[mark.start : mark.end]) == squeezed(mark.text)


def _words_under(mark: Mark, offsets: Sequence[tuple[int, int]]) -> range:
    first = bisect_right(offsets, mark.start, key=itemgetter(1))
    return range(first, bisect_left(offsets, mark.end, key=itemgetter(0)) if mark.start < mark.end else first)


def trimmed(marks: Iterable[Mark], offsets: Sequence[tuple[int, int]]) -> Iterator[Span]:
    """The marks that hold a word or part of one, without what lies between words at their ends."""
    for mark in marks:
        if words := _words_under(mark, offsets):
            yield Span(max(mark.start, offsets[words[0]][0]), min(mark.end, offsets[words[-1]][1]), mark.type)


def fit_words(text: str, given: Iterable[Mark] | None, rule: str, source: str, line: int) -> tuple[RawText, list[str]]:
    """Cut `text` into words and label them. Spans are trimmed, then widened; of two that overlap, the longer stays."""
    check_text(text, source, line)
    offsets = cut_words(text, rule)
    if len(offsets) > MAX_WORDS:
        raise DataError(source, line, f"the text is over the limit of {MAX_WORDS:,} words; split it.")
    if given is None:
        return RawText(text, offsets, rule), [UNKNOWN] * len(offsets)
    marks = list(given)
    repairs: list[Repair] = []
    spans: list[Span] = []
    taken = bytearray(len(offsets))
    for mark in sorted(marks, key=lambda mark: (mark.start - mark.end, mark.start)):
        where = f"the span [{mark.start}, {mark.end}]"
        if not 0 <= mark.start <= mark.end <= len(text):
            raise DataError(source, mark.line, f"{where} lies outside its text of {len(text)} characters; correct it.")
        shown = quote(text[mark.start : min(mark.end, mark.start + 80)])
        if not agrees(mark, text):
            raise DataError(source, mark.line, f"{where} is {shown}, not {quote(mark.text)}; was the text edited?")
        words = _words_under(mark, offsets)
        first, last = words.start, words.stop
        if not words:
            repairs.append(Repair(source, mark.line, "empty span", f"{where} holds no word, and is left out"))
            continue
        if taken.find(1, first, last) >= 0:
            repairs.append(Repair(source, mark.line, "overlapping span", f"{shown} ({mark.type}) is left out"))
            continue
        taken[first:last] = b"\1" * (last - first)
        spans.append(Span(first, last, mark.type))
        start, end = offsets[first][0], offsets[last - 1][1]
        if start > mark.start or end < mark.end:
            repairs.append(Repair(source, mark.line, "space at a span's end", f"{shown} is trimmed"))
        if start < mark.start or end > mark.end:
            repairs.append(Repair(source, mark.line, "span inside a word", f"{shown} becomes {quote(text[start:end])}"))
    return RawText(text, offsets, rule, marks, sorted(spans), repairs), labels_from_spans(spans, len(offsets))
