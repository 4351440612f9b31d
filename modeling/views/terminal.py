"""Text for a terminal, in which nothing from a user's file can act as a control sequence."""

import heapq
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
    """Make text safe to print on one line."""
    return _CONTROL.sub(lambda match: ascii(match[0])[1:-1], re.sub(r"\s*[\n\r\t]\s*", " ", text))


def segments(text: str, entities: Iterable[Entity]) -> Iterator[tuple[str, Entity | None, bool]]:
    """The text in order: each stretch, the entity that starts or ends after it, and whether it starts.

    An entity that crosses the end of another is shown in two parts.
    """
    waiting = sorted((one["start"], -one["end"], number, one) for number, one in enumerate(entities))
    opened: list[tuple[int, Entity]] = []
    done = 0
    while waiting or opened:
        if opened and (not waiting or opened[-1][0] <= waiting[0][0]):
            end, entity = opened.pop()
            yield text[done:end], entity, False
            done = end
            continue
        start, minus_end, number, entity = heapq.heappop(waiting)
        end = min(-minus_end, opened[-1][0]) if opened else -minus_end
        if end < -minus_end:
            heapq.heappush(waiting, (end, minus_end, number, entity))
        opened.append((end, entity))
        yield text[done:start], entity, True
        done = start
    yield text[done:], None, False


def colour_number(kind: str, types: Sequence[str]) -> int:
    return types.index(kind) if kind in types else zlib.crc32(kind.encode(errors="replace"))


def alternatives_note(entity: Entity) -> str:
    """The other readings of an entity's words. One with other ends is quoted."""
    notes = []
    for other in entity.get("alternatives", ()):
        same_ends = (other["start"], other["end"]) == (entity["start"], entity["end"])
        words = "" if same_ends else f"“{other['word']}” "
        notes.append(f", or {words}{other['entity_group']} {other['score']:.2f}")
    return "".join(notes)


def marked(text: str, entities: Iterable[Entity], types: Sequence[str], colour: bool) -> str:
    """The text with each entity in brackets or in colour, beside its type and score."""
    parts = []
    shades = ["\x1b[0m"]
    for stretch, entity, starts in segments(text, entities):
        parts.append(printable(stretch))
        if entity is None:
            continue
        if starts:
            shades.append(f"\x1b[30;48;5;{_COLOURS[colour_number(entity['entity_group'], types) % len(_COLOURS)]}m")
            parts.append(f"{shades[-1]} " if colour else "[")
            continue
        shades.pop()
        note = printable(entity["entity_group"]) + (f" {entity['score']:.2f}" if "score" in entity else "")
        note += printable(alternatives_note(entity))
        parts.append(f" \x1b[1m{note} \x1b[0m{shades[-1] * (len(shades) > 1)}" if colour else f" | {note}]")
    return "".join(parts)


def table(rows: Sequence[Sequence[object]]) -> str:
    """The first column to the left, the others to the right."""
    cells = [[printable(str(cell)) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    lines = ([row[0].ljust(widths[0]), *map(str.rjust, row[1:], widths[1:])] for row in cells)
    return "\n".join("  ".join(line) for line in lines)
