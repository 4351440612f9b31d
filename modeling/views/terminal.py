"""Text for a terminal, in which nothing from a user's file can act as a control sequence."""

import os
import re
import sys
import zlib
from collections.abc import Iterable, Iterator, Sequence

from ..data.formats.contract import Entity

_CONTROL = re.compile("[\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")
_COLOURS = (153, 222, 157, 218, 183, 223, 159, 186, 217, 189, 194, 181)  # Pale ones of the 256, for black text.


def wants_colour() -> bool:
    return (sys.stdout.isatty() or bool(os.environ.get("FORCE_COLOR"))) and not os.environ.get("NO_COLOR")


def printable(text: str) -> str:
    """On one line."""
    return _CONTROL.sub(lambda match: ascii(match[0])[1:-1], re.sub(r"\s*[\n\r\t]\s*", " ", text))


def segments(text: str, entities: Iterable[Entity]) -> Iterator[tuple[str, Entity | None]]:
    """The text in order, each stretch with its entity or None."""
    done = 0
    for entity in sorted(entities, key=lambda entity: entity["start"]):
        if entity["start"] >= done:
            yield text[done : entity["start"]], None
            yield text[entity["start"] : entity["end"]], entity
            done = entity["end"]
    yield text[done:], None


def colour_number(kind: str, types: Sequence[str]) -> int:
    return types.index(kind) if kind in types else zlib.crc32(kind.encode(errors="replace"))


def marked(text: str, entities: Iterable[Entity], types: Sequence[str], colour: bool) -> str:
    """The text with each entity in brackets or in colour, beside its type and score."""
    parts = []
    for stretch, entity in segments(text, entities):
        stretch = printable(stretch)
        if entity is not None:
            note = printable(entity["entity_group"]) + (f" {entity['score']:.2f}" if "score" in entity else "")
            shade = _COLOURS[colour_number(entity["entity_group"], types) % len(_COLOURS)]
            stretch = f"\x1b[30;48;5;{shade}m {stretch} \x1b[1m{note} \x1b[0m" if colour else f"[{stretch} | {note}]"
        parts.append(stretch)
    return "".join(parts)


def table(rows: Sequence[Sequence[object]]) -> str:
    """The first column to the left, the others to the right."""
    cells = [[printable(str(cell)) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    lines = ([row[0].ljust(widths[0]), *map(str.rjust, row[1:], widths[1:])] for row in cells)
    return "\n".join("  ".join(line) for line in lines)
