"""Regular expressions that mark entities, such as ids and dates."""

import os
from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Mapping, Sequence

import regex

from ..data.documents import Sentence
from ..data.problems import DataError, quote
from ..data.text_files import read_lines
from ..schemes import Span, outermost
from .gazetteer import any_type

_SECONDS = 1.0  # For one pattern on one text.
_SECONDS_A_CHARACTER = 1e-5
_LONGEST_LINE = 100_000
_NO_TYPE = regex.compile(r'[\t"\\\[\](){}*+?|^$]')  # These show another column, or the two in the wrong order.


def _rows(path: str, encoding: str) -> Iterator[tuple[str, str, int]]:
    for number, line in read_lines(path, encoding, _LONGEST_LINE):
        pattern, tab, kind = line.rstrip().partition("\t")
        if tab and pattern and not _NO_TYPE.search(kind):
            yield pattern, kind.strip(), number
        elif line.strip() and not line.startswith("#"):
            raise DataError(path, number, f"{quote(line.strip())} must be a pattern, a tab and a type, with no quotes.")


class Patterns:
    def __init__(
        self, source: str | os.PathLike | Mapping[str, str], types: Sequence[str], encoding: str = "utf-8"
    ) -> None:
        name = "the patterns" if isinstance(source, Mapping) else os.fspath(source)
        rows = [(*pair, 0) for pair in source.items()] if isinstance(source, Mapping) else _rows(name, encoding)
        self.compiled: list[tuple[regex.Pattern, str]] = []
        for pattern, kind, line in rows:
            try:
                self.compiled.append((regex.compile(pattern), any_type(kind, types)))
            except (regex.error, RecursionError, ValueError) as error:
                raise DataError(name, line, f"{quote(pattern)} is no pattern with a type ({error}).") from None
        if not self.compiled:
            raise DataError(name, None, "there are no patterns; write one, a tab and its type on each line.")
        self.types = list(dict.fromkeys(kind for _, kind in self.compiled))

    def matches(self, sentence: Sentence) -> list[Span]:
        """Return the words that each match touches. Of two matches that overlap, the longer wins."""
        return outermost(self.all_matches(sentence.text, sentence.offsets), len(sentence.words))[0]

    def all_matches(self, text: str, offsets: Sequence[tuple[int, int]]) -> list[Span]:
        starts = [start for start, _ in offsets]
        ends = [end for _, end in offsets]
        limit = _SECONDS + _SECONDS_A_CHARACTER * len(text)
        found = []
        for pattern, kind in self.compiled:
            try:
                ranges = [match.span() for match in pattern.finditer(text, timeout=limit) if match[0]]
            except TimeoutError:
                shown = f"The pattern {quote(pattern.pattern)} took over {limit:.1f} s on {quote(text)}"
                raise ValueError(f"{shown}; simplify it, above all a repeat inside a repeat.") from None
            found += [Span(bisect_right(ends, start), bisect_left(starts, end), kind) for start, end in ranges]
        return [span for span in found if span.start < span.end]
