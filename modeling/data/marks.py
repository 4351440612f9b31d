"""Spans given by character offsets → labelled words, with one rule for each way in which they may not fit."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from operator import itemgetter
from typing import NamedTuple

import regex

from ..schemes import UNKNOWN, Span, labels_from_spans
from ..words import cut_words
from .problems import OVERLAP, DataError, Repair, quote
from .text_files import MAX_WORDS, check_text

_VISIBLE = regex.compile(r"[^\s\p{GCB=Control}](?:.*[^\s\p{GCB=Control}])?", regex.DOTALL)


class Mark(NamedTuple):
    """A span as its file gives it."""

    start: int
    end: int
    type: str
    line: int = 0
    text: str | None = None  # What the file says lies there.
    hint: str | None = None  # The same, or a synonym of it.


@dataclass(frozen=True)
class RawText:
    """A string, where its words lie under a word rule, and what became of its marks."""

    text: str
    offsets: list[tuple[int, int]]
    rule: str  # Empty where the words are the file's own.
    marks: Sequence[Mark] = ()
    spans: list[Span] = field(default_factory=list)  # In words.
    repairs: Sequence[Repair] = ()
    inner: list[Span] = field(default_factory=list)  # Those that overlap one of `spans`.
    extracted: bool = False  # Whether it came from a document, whose layout it then shows.
    page: int | None = None  # The page of a PDF on which it starts.


def fault_of(mark: Mark, text: str) -> str:
    """Why a mark cannot be one of this text; empty if it can. White space may differ from what it quotes."""

    def squeezed(part: str) -> str:
        return "".join(part.replace("\\n", "").split())

    where = f"the span [{mark.start}, {mark.end}]"
    if not 0 <= mark.start <= mark.end <= len(text):
        return f"{where} lies outside its text of {len(text)} characters"
    if mark.text is not None and squeezed(text[mark.start : mark.end]) != squeezed(mark.text):
        return f"{where} is {quote(text[mark.start : min(mark.end, mark.start + 80)])}, not {quote(mark.text)}"
    return ""


def in_characters(span: Span, text: str, offsets: Sequence[tuple[int, int]]) -> Span:
    """From one in words. An invisible character at its edge, which only some word rules keep, is no part of it."""
    start = offsets[span.start][0]
    end = offsets[span.end - 1][1]
    visible = _VISIBLE.search(text, start, end)
    return Span(visible.start(), visible.end(), span.type) if visible else Span(start, end, span.type)


def _words_under(mark: Mark, offsets: Sequence[tuple[int, int]]) -> range:
    first = bisect_right(offsets, mark.start, key=itemgetter(1))
    return range(first, bisect_left(offsets, mark.end, key=itemgetter(0)) if mark.start < mark.end else first)


def trimmed(marks: Iterable[Mark], offsets: Sequence[tuple[int, int]]) -> Iterator[Span]:
    """The marks that hold a word or part of one, without what lies between words at their ends."""
    for mark in marks:
        if words := _words_under(mark, offsets):
            yield Span(max(mark.start, offsets[words[0]][0]), min(mark.end, offsets[words[-1]][1]), mark.type)


def on_word_edges(text: str, marks: Iterable[Mark], rule: str) -> list[Mark]:
    """Widen marks to whole words. This is no repair where a program has placed them, and not a person."""
    offsets = cut_words(text, rule)
    placed = ((mark, _words_under(mark, offsets)) for mark in marks)
    return [mark._replace(start=offsets[words[0]][0], end=offsets[words[-1]][1]) for mark, words in placed if words]


def _kept_apart(offsets: list[tuple[int, int]], marks: Iterable[Mark]) -> list[tuple[int, int]]:
    """The words, cut again where one holds the end of a span and the start of the next."""
    cuts: dict[int, list[int]] = {}
    reach = 0
    for start, end, _ in sorted(trimmed(marks, offsets), key=lambda span: (span.start, -span.end)):
        word = bisect_right(offsets, start, key=itemgetter(1))
        if offsets[word][0] < reach <= start:
            cuts.setdefault(word, []).append(start)
        reach = max(reach, end)
    return (
        [part for at, (a, b) in enumerate(offsets) for part in pairwise([a, *cuts.get(at, ()), b])] if cuts else offsets
    )


def fit_words(
    text: str, given: Iterable[Mark] | None, rule: str, source: str, line: int, keep_apart: bool = False
) -> tuple[RawText, list[str]]:
    """Cut `text` into words and label them. Spans are trimmed, then widened; of two that overlap, the longer stays.

    `keep_apart` loses no span that merely shares a word with another. A model never gets such words.
    """
    check_text(text, source, line)
    offsets = cut_words(text, rule)
    if len(offsets) > MAX_WORDS:
        raise DataError(source, line, f"the text is over the limit of {MAX_WORDS:,} words; split it.")
    if given is None:
        return RawText(text, offsets, rule), [UNKNOWN] * len(offsets)
    marks = list(given)
    if keep_apart and len(marks) > 1 and len(finer := _kept_apart(offsets, marks)) > len(offsets):
        offsets = finer
        rule = f"{rule}, cut again"
    repairs: list[Repair] = []
    spans: list[Span] = []
    inner: list[Span] = []
    taken = bytearray(len(offsets))
    for mark in sorted(marks, key=lambda mark: (mark.start - mark.end, mark.start)):
        where = f"the span [{mark.start}, {mark.end}]"
        if fault := fault_of(mark, text):
            raise DataError(source, mark.line, f"{fault}; correct it.")
        shown = quote(text[mark.start : min(mark.end, mark.start + 80)])
        words = _words_under(mark, offsets)
        first, last = words.start, words.stop
        if not words:
            repairs.append(Repair(source, mark.line, "empty span", f"{where} holds no word, and is left out"))
            continue
        if taken.find(1, first, last) >= 0:
            repairs.append(Repair(source, mark.line, OVERLAP, f"{shown} ({mark.type}) is left out"))
            inner.append(Span(first, last, mark.type))
            continue
        taken[first:last] = b"\1" * (last - first)
        spans.append(Span(first, last, mark.type))
        start, end = offsets[first][0], offsets[last - 1][1]
        if start > mark.start or end < mark.end:
            repairs.append(Repair(source, mark.line, "space at a span's end", f"{shown} is trimmed"))
        if start < mark.start or end > mark.end:
            repairs.append(Repair(source, mark.line, "span inside a word", f"{shown} becomes {quote(text[start:end])}"))
    return RawText(text, offsets, rule, marks, sorted(spans), repairs, inner), labels_from_spans(spans, len(offsets))
