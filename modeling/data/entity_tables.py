"""Tagged texts as a table with a row for each entity or each document."""

import json
import tempfile
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import NamedTuple

from ..words import unhyphenated
from .formats.contract import Record
from .text_files import is_file

ENTITY_COLUMNS = {"entity_group": "string", "score": "float64", "word": "string", "start": "int64", "end": "int64"}
_ARROW = {frozenset({int}): "int64", frozenset({bool}): "bool", frozenset({float}): "float64"}
_ARROW[frozenset({int, float})] = "float64"


class Table(NamedTuple):
    columns: dict[str, str]  # Each with the name of its Arrow type.
    rows: Iterator[list[object]]


def entity_columns(layered: bool) -> dict[str, str]:
    return ENTITY_COLUMNS | ({"layer": "string"} if layered else {})


def beside_entities(names: Sequence[str], own: Collection[str]) -> list[str]:
    """The input's column names; one that the table already has gains the prefix `input_`."""
    taken = {"id", *own, *names}
    renamed = []
    for name in names:
        if name == "id" or name in own:
            while name in taken:
                name = f"input_{name}"
            taken.add(name)
        renamed.append(name)
    return renamed


def _kind(value: object) -> type:
    return str if type(value) is int and abs(value) >= 2**63 else type(value)


def _entity_rows(record: Record, own: Collection[str], with_text: bool) -> list[list[object]]:
    """A text that has no entity gets a row if a reader of the table could not otherwise know of it.

    It finds the other lines and records of a file by itself, but not the other files.
    """
    is_a_file = (
        isinstance(record["id"], str) and len(record["id"]) < 250 and "\0" not in record["id"] and is_file(record["id"])
    )
    entities = record["entities"] or [{}] * (with_text or is_a_file)
    return [[record["text"] if name == "text" else entity.get(name) for name in own] for entity in entities]


def _document_row(record: Record, types: Collection[str]) -> list[object]:
    names: dict[str, dict[str, None]] = {kind: {} for kind in types}
    for entity in record["entities"]:
        names[entity["entity_group"]][" ".join(unhyphenated(entity["word"]).split())] = None
    return ["; ".join(names[kind]) for kind in types]


@contextmanager
def tabled(
    records: Iterable[Record],
    own: dict[str, str],
    types: Sequence[str] | None = None,
    with_text: bool = False,
) -> Iterator[Table]:
    """Make a table of tagged texts. They wait on disk, since the last of them may bring a new column.

    `own` are the columns of an entity. With `types`, a row is a document instead, and has the names of each type.
    """
    kinds: dict[str, set[type]] = {}
    ids: set[type] = set()
    with tempfile.TemporaryFile("w+", encoding="utf-8", newline="\n") as spool:
        for record in records:
            ids.add(_kind(record["id"]))
            for name, value in record["meta"].items():
                kinds.setdefault(name, set()).update([_kind(value)] * (value is not None))
            if any("page" in entity for entity in record["entities"]):
                own = own | {"page": "int64"}
            spool.write(json.dumps(record if with_text else {**record, "text": None}) + "\n")
        spool.seek(0)
        own = (own | {"text": "string"} if with_text else own) if types is None else dict.fromkeys(types, "string")
        names = ["id", *beside_entities(list(kinds), own)]
        arrow_types = (_ARROW.get(frozenset(kind), "string") for kind in (ids, *kinds.values()))
        rows = (
            [record["id"], *map(record["meta"].get, kinds), *cells]
            for record in map(json.loads, spool)
            for cells in (_entity_rows(record, own, with_text) if types is None else [_document_row(record, types)])
        )
        yield Table(dict(zip(names, arrow_types, strict=True)) | own, rows)
