"""Entities as HTML, for a notebook or a file. The templates escape every value."""

from collections.abc import Iterable, Iterator, Sequence

import jinja2
import regex

from ..data.formats.contract import Entity, Row
from ..words import WRAP, line_breaks
from .terminal import alternatives_note, colour_number, marked, segments

_RIGHT_TO_LEFT = regex.compile(r"[\p{Bidi_Class=R}\p{Bidi_Class=AL}]")
_LINE_GAP = regex.compile(r"(?:(?P<hyphen>(?<=\p{Ll})-)(?= *\r?\n *\p{Ll}))? *\r?\n *")
_IGNORED = "\0"  # It holds a place until the page is written, and no browser would show it.
_LAST_LETTER = regex.compile(r"(?r)\p{L}")


def _direction_mark(text: str, end: int) -> str:
    last = _LAST_LETTER.search(text, max(end - 200, 0), end)
    return "" if last is None else "\u200f" if _RIGHT_TO_LEFT.match(last[0]) else "\u200e"


templates = jinja2.Environment(
    loader=jinja2.PackageLoader("localcrf.views", "."), autoescape=True, trim_blocks=True, lstrip_blocks=True
)
templates.globals.update(segments=segments, hue=lambda kind, types: (205 + 137 * colour_number(kind, types)) % 360)
templates.globals.update(has_right_to_left=_RIGHT_TO_LEFT.search, direction_mark=_direction_mark)
templates.globals.update(alternatives_note=alternatives_note)
templates.filters["percent"] = lambda share: f"{100 * share:.2f}"


def entities_html(text: str, entities: Iterable[Entity], types: Sequence[str]) -> str:
    return str(templates.get_template("entities.html.jinja").module.passage(text, entities, types))  # type: ignore[attr-defined]


def _unwrapped(row: Row) -> str:
    """Return the text with spaces for its line breaks inside names or wrapped lines, so that a search crosses them."""
    sentence = row.sentence
    text = list(sentence.text)
    offsets = sentence.offsets
    kinds = line_breaks(sentence.text, offsets) if "\n" in sentence.text else []
    wraps = [(offsets[at - 1][1], offsets[at][0]) for at, kind in enumerate(kinds) if kind == WRAP]
    for start, end in [*wraps, *((one["start"], one["end"]) for one in row.entities)]:
        for gap in _LINE_GAP.finditer(sentence.text, start, end):  # The text keeps its length, and so its offsets.
            text[gap.start() : gap.end()] = (" " * (not gap["hyphen"])).ljust(len(gap[0]), _IGNORED)
    return "".join(text)


def _pages(rows: Iterable[Row]) -> Iterator[tuple[str, str, list[Entity]]]:
    """Yield each text, or each page of a PDF, with its name and its entities."""
    for row in rows:
        name = str(row.extra.get("id", ""))
        texts = _unwrapped(row).split("\f")
        first = next(
            (one["page"] - row.sentence.text.count("\f", 0, one["start"]) for one in row.entities if "page" in one),
            None,
        )
        start = 0
        for number, text in enumerate(texts, first or 1):
            own = [one for one in row.entities if start <= one["start"] < start + len(text)]
            moved = [one | {"start": one["start"] - start, "end": min(one["end"] - start, len(text))} for one in own]
            yield name + f", page {number}" * bool(first or texts[1:]), text, moved
            start += len(text) + 1


def entities_page(rows: Iterable[Row], types: Sequence[str], problems: Sequence[str] = ()) -> Iterator[str]:
    """`problems` are about files that could not be read, and may grow while the rows are read."""
    page = templates.get_template("texts.html.jinja")
    parts = page.generate(title="Entities", pages=_pages(rows), types=types, problems=problems)
    return (part.replace(_IGNORED, "") for part in parts)


class Picture:
    """A tagged text that shows itself: in colour in a notebook, and with brackets when printed."""

    def __init__(self, text: str, entities: list[Entity], types: Sequence[str]) -> None:
        self._parts = text, entities, types

    def _repr_html_(self) -> str:
        return entities_html(*self._parts)

    def __repr__(self) -> str:
        return marked(*self._parts, colour=False)
