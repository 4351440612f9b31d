"""Entities as HTML, for a notebook or a file. The templates escape every value."""

from collections.abc import Iterable, Iterator, Sequence

import jinja2
import regex

from ..data.formats.contract import Entity, Row
from .terminal import alternatives_note, colour_number, marked, segments

_RIGHT_TO_LEFT = regex.compile(r"[\p{Bidi_Class=R}\p{Bidi_Class=AL}]")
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


def entities_page(rows: Iterable[Row], types: Sequence[str]) -> Iterator[str]:
    return templates.get_template("texts.html.jinja").generate(title="Entities", rows=rows, types=types)


class Picture:
    """A tagged text that shows itself: in colour in a notebook, and with brackets when printed."""

    def __init__(self, text: str, entities: list[Entity], types: Sequence[str]) -> None:
        self._parts = text, entities, types

    def _repr_html_(self) -> str:
        return entities_html(*self._parts)

    def __repr__(self) -> str:
        return marked(*self._parts, colour=False)
