"""Findings → the text with `[TYPE]` or `[TYPE_1]` in the place of each. Tabs and line ends stay."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby
from typing import NamedTuple

from ..schemes import Span
from .redactor import Findings
from .respelling import unescaped
from .spellings import name_parts

_IN_A_CELL = re.compile(r"[^\s](?:[^\t\f]*[^\s])?")


class Hidden(NamedTuple):
    start: int
    end: int
    text: str
    placeholder: str


def union(findings: Findings, threshold: float) -> list[Span]:
    """Spans that overlap, or touch and are alike, become one with the longest's type. Cells and kept words end it."""
    text = findings.sentence.text
    joined: list[tuple[int, int, list[tuple[int, Span]]]] = []
    for rank, span in sorted(enumerate(findings.found(threshold)), key=lambda pair: pair[1].start):
        if joined and span.start < joined[-1][1] + (span.type == joined[-1][2][-1][1].type):
            start, end, members = joined.pop()
            members.append((rank, span))
            joined.append((start, max(end, span.end), members))
        else:
            joined.append((span.start, span.end, [(rank, span)]))
    hideable = list(text) if findings.kept else text
    for start, end, _ in findings.kept:
        hideable[start:end] = "\t" * (end - start)  # type: ignore[index]
    parts = "".join(hideable)
    return [
        Span(*part.span(), min(members, key=lambda pair: (pair[1].start - pair[1].end, pair[0]))[1].type)
        for start, end, members in joined
        for part in _IN_A_CELL.finditer(parts, start, end)
    ]


class Numbering:
    """Gives each name of a document its own number. A part of just one longer name, such as a surname, shares it."""

    def __init__(self, names: Iterable[tuple[str, str]]) -> None:
        self.types: dict[frozenset[str], str] = {}
        self.with_part: dict[str, list[frozenset[str]]] = {}
        for name, kind in names:
            if (parts := self._parts(name)) not in self.types:
                self.types[parts] = kind
                for part in parts:
                    self.with_part.setdefault(part, []).append(parts)
        self.counts: Counter[str] = Counter()
        self.given: dict[frozenset[str], str] = {}

    @staticmethod
    def _parts(name: str) -> frozenset[str]:
        """Numbers differ by their order."""
        parts = name_parts(unescaped(name).text)
        return frozenset(parts if parts and not any(map(str.isdecimal, parts)) else ["".join(parts) or name])

    def placeholder(self, name: str, kind: str) -> str:
        parts = self._parts(name)
        kind = self.types.get(parts, kind)
        rarest = min((self.with_part.get(part, []) for part in parts), key=len)
        longer = [other for other in rarest if parts < other and self.types[other] == kind]
        fullest = [one for one in longer[:50] if not any(one < other for other in longer[:50])]
        parts = fullest[0] if len(fullest) == 1 else parts
        if parts not in self.given:
            self.counts[kind] += 1
            self.given[parts] = f"[{kind}_{self.counts[kind]}]"
        return self.given[parts]


def hidden_in(findings: Findings, spans: Iterable[Span], numbering: Numbering | None) -> list[Hidden]:
    text = findings.sentence.text
    named = ((start, end, text[start:end], kind) for start, end, kind in spans)
    return [
        Hidden(a, b, own, numbering.placeholder(own, kind) if numbering else f"[{kind}]") for a, b, own, kind in named
    ]


def replaced(text: str, hidden: Sequence[Hidden]) -> str:
    parts = []
    done = 0
    for one in hidden:
        parts += [text[done : one.start], one.placeholder, *re.findall(r"\r\n|[\n\r]", one.text)]
        done = one.end
    return "".join(parts) + text[done:]


class Redacted(NamedTuple):
    findings: Findings
    hidden: list[Hidden]
    numbering: Numbering | None

    @property
    def text(self) -> str:
        return replaced(self.findings.sentence.text, self.hidden)


def redacted(found: Iterable[Findings], threshold: float, consistent: bool) -> Iterator[Redacted]:
    """With `consistent`, each name has its own number throughout its document."""
    for _, group in groupby(found, lambda one: one.names):
        each = [(one, union(one, threshold)) for one in group]
        names = ((one.sentence.text[start:end], kind) for one, spans in each for start, end, kind in spans)
        numbering = Numbering(names) if consistent else None
        yield from (Redacted(one, hidden_in(one, spans, numbering), numbering) for one, spans in each)
