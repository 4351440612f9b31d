"""The files that a command is given → texts that each know where they came from."""

import glob
import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from .documents import Origin
from .formats.contract import Entry
from .problems import DataError


def expanded(names: Sequence[str]) -> list[str]:
    """With each glob replaced by its files, since not every shell does that. A file that comes twice counts once."""
    found = []
    for name in names:
        if Path(name).exists() or glob.escape(name) == name:
            found.append(name)
        elif matches := [one for one in sorted(glob.glob(name, recursive=True)) if Path(one).is_file()]:
            found += matches
        else:
            raise DataError(name, None, "no file matches this pattern; check the path.")
    return list(dict.fromkeys(found))


def plain_value(value: object) -> object:
    """Convert a value to one that JSON can hold."""
    if isinstance(value, Mapping):
        return {str(key): plain_value(one) for key, one in value.items()}
    if isinstance(value, list | tuple):
        return list(map(plain_value, value))
    if isinstance(value, float) and not math.isfinite(value):
        return None
    return value if isinstance(value, str | int | float | None) else str(value)


def with_origins(stream: Iterable[tuple[str, Entry]], several: bool) -> Iterator[tuple[str, Entry]]:
    """A text with no id of its own is named by its file and line. Among `several` files, the others gain `source`."""
    last = None
    repeats = 0
    for source, entry in stream:
        meta = {str(key): plain_value(one) for key, one in entry.meta.items()}
        given = entry.id
        if entry.shares_id and given is not None:
            meta = {"document_id": given} | meta
            given = None
        if given is None:
            place = f"{source}:{entry.sentence.line_of(0)}"
            last, repeats = place, repeats + 1 if place == last else 0  # A whole JSON file may be one line.
            given = f"{place}.{repeats}" if repeats else place
        elif several and not str(given).startswith(source):
            meta["source_file" if "source" in meta else "source"] = source
        yield source, replace(entry, sentence=replace(entry.sentence, origin=Origin(given, meta)))
