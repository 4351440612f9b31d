"""Tagged texts as a table with a row for each entity or each document."""

import datetime
import json
import tempfile
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import NamedTuple

from ..tagger_settings import Field
from ..words import unhyphenated
from .fields.cells import REVIEW
from .formats.contract import Record
from .text_files import is_file

ENTITY_COLUMNS = {"entity_group": "string", "score": "float64", "word": "string", "start": "int64", "end": "int64"}
_ARROW = {frozenset({int}): "int64", frozenset({bool}): "bool", frozenset({float}): "float64"}
_ARROW[frozenset({int, float})] = "float64"


class Table(NamedTuple):
    columns: dict[str, str]  # Each with the name of its Arrow type.
    rows: Iterator[list[object]]
    has_fields: bool = False  # Its column `review` then names each row's doubtful cells.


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


def _field_columns(fields: Sequence[Field], more: Collection[str]) -> dict[str, str]:
    """The fields come first, in their sheet's order. `more` are the needed columns of pages and of raw texts."""
    kinds = {"date": "date32", "number": "float64", "amount": "float64"}
    columns = {one["name"]: "string" if one["several"] else kinds.get(one["kind"], "string") for one in fields}
    details = {"score": "float64", "page": "int64", "text": "string"}
    each = {f"{name}_{detail}": kind for name in columns for detail, kind in details.items()}
    return columns | {REVIEW: "string"} | {name: each[name] for name in each if name.endswith("_score") or name in more}


def _field_cells(record: Record, fields: Sequence[Field]) -> dict[str, object]:
    """What is not of its field's kind stays text. A format whose columns have one type keeps it in `FIELD_text`."""
    cells: dict[str, object] = {REVIEW: "; ".join(name for name, one in record["fields"].items() if one["review"])}
    for field in fields:
        name = field["name"]
        answer = record["fields"][name]
        value = answer["value"]
        if isinstance(value, list):
            value = "; ".join(one if isinstance(one, str) else f"{one:.15g}" for one in value) or None
        elif not answer["parsed"]:
            cells[f"{name}_text"] = value
        elif value and field["kind"] == "date":
            value = datetime.date.fromisoformat(value)
        cells |= {name: value, f"{name}_score": answer["score"]}
        if "page" in answer:
            cells[f"{name}_page"] = answer["page"]
    return cells


def _document_row(record: Record, own: Collection[str], fields: Sequence[Field]) -> list[object]:
    names: dict[str, dict[str, None]] = defaultdict(dict)
    for entity in record["entities"]:
        names[entity["entity_group"]][" ".join(unhyphenated(entity["word"]).split())] = None
    cells = {kind: "; ".join(listed) for kind, listed in names.items()} | (
        _field_cells(record, fields) if fields else {}
    )
    return [cells.get(name, None if fields else "") for name in own]


@contextmanager
def tabled(
    records: Iterable[Record],
    own: dict[str, str],
    types: Sequence[str] | None = None,
    with_text: bool = False,
    fields: Sequence[Field] = (),
) -> Iterator[Table]:
    """Make a table of tagged texts. They wait on disk, since the last of them may bring a new column.

    `own` are the columns of an entity. With `types`, a row is a document instead, and has the names of each type, and
    the value of each of the `fields`.
    """
    kinds: dict[str, set[type]] = {}
    ids: set[type] = set()
    details: set[str] = set()
    with tempfile.TemporaryFile("w+", encoding="utf-8", newline="\n") as spool:
        for record in records:
            ids.add(_kind(record["id"]))
            for name, value in record["meta"].items():
                kinds.setdefault(name, set()).update([_kind(value)] * (value is not None))
            if any("page" in entity for entity in record["entities"]):
                own = own | {"page": "int64"}
            details.update(_field_cells(record, fields) if fields else ())
            spool.write(json.dumps(record if with_text else {**record, "text": None}) + "\n")
        spool.seek(0)
        if types is None:
            own = own | {"text": "string"} if with_text else own
        else:
            own = _field_columns(fields, details) if fields else {}
            own |= {kind: "string" for kind in types if kind not in own}
        names = ["id", *beside_entities(list(kinds), own)]
        arrow_types = (_ARROW.get(frozenset(kind), "string") for kind in (ids, *kinds.values()))
        rows = (
            [record["id"], *map(record["meta"].get, kinds), *cells]
            for record in map(json.loads, spool)
            for cells in (
                _entity_rows(record, own, with_text) if types is None else [_document_row(record, own, fields)]
            )
        )
        yield Table(dict(zip(names, arrow_types, strict=True)) | own, rows, bool(fields))
