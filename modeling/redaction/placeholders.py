"""Findings → the text with `[TYPE]` or `[TYPE_1]` in the place of each. Tabs and line ends stay."""

import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby
from typing import NamedTuple

from ..schemes import Span
from .numbering import Numbering
from .redactor import Findings

_IN_A_CELL = re.compile(r"[^\s](?:[^\t\f]*[^\s])?")


class Hidden(NamedTuple):
    start: int
    end: int
    text: str
    placeholder: str


def _precedence(member: tuple[int, Span]) -> tuple[bool, int, int]:
    """The longest span names a union, and of equals the surest. `NUMBER` says least."""
    rank, span = member
    return span.type == "NUMBER", span.start - span.end, rank


def union(findings: Findings, threshold: float) -> list[Span]:
    """Spans that overlap, or touch and are alike, become one. Cells and kept words end it."""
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
        Span(*part.span(), min(members, key=_precedence)[1].type)
        for start, end, members in joined
        for part in _IN_A_CELL.finditer(parts, start, end)
    ]


def hidden_in(findings: Findings, spans: Iterable[Span], numbering: Numbering | None) -> list[Hidden]:
    text = findings.sentence.text

    def placeholder(span: Span) -> str:
        return numbering.placeholder(text, span) if numbering else f"[{span.type}]"

    return [Hidden(span.start, span.end, text[span.start : span.end], placeholder(span)) for span in spans]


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
        mentions = ((one.sentence.text, span) for one, spans in each for span in spans)
        numbering = Numbering(mentions) if consistent else None
        yield from (Redacted(one, hidden_in(one, spans, numbering), numbering) for one, spans in each)
