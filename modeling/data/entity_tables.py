"""Tagged texts as a table with a row an entity: CSV, TSV or Parquet."""

import csv
import json
import re
import tempfile
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import islice
from typing import IO, NamedTuple

from .formats.contract import json_text

TABLES = ("csv", "tsv", "parquet")
ENTITY_COLUMNS = {"entity_group": "string", "score": "float64", "word": "string", "start": "int64", "end": "int64"}
_FORMULA = re.compile(r"[\t\r]|\s*(?![+-]?[\d.]+$)[=+\-@＝＋－＠]")
_ARROW = {frozenset({int}): "int64", frozenset({bool}): "bool", frozenset({float}): "float64"}
_ARROW[frozenset({int, float})] = "float64"


class Table(NamedTuple):
    columns: dict[str, str]  # Each with the name of its Arrow type.
    rows: Iterator[list[object]]


def entity_columns(layered: bool) -> dict[str, str]:
    return ENTITY_COLUMNS | ({"layer": "string"} if layered else {})


def beside_entities(names: Sequence[str], own: Collection[str]) -> list[str]:
    """The input's column names; one that the table already has gains the prefix `input_`."""
    taken, renamed = {"id", *own, *names}, []
    for name in names:
        if name == "id" or name in own:
            while name in taken:
                name = f"input_{name}"
            taken.add(name)
        renamed.append(name)
    return renamed


def _kind(value: object) -> type:
    return str if type(value) is int and abs(value) >= 2**63 else type(value)


@contextmanager
def tabled(texts: Iterable[str], own: dict[str, str]) -> Iterator[Table]:
    """From the JSON lines of `tag`. They wait on disk, since the last of them may bring a new column."""
    kinds: dict[str, set[type]] = {}
    ids: set[type] = set()
    with tempfile.TemporaryFile("w+", encoding="utf-8", newline="\n") as spool:
        for line in (line for text in texts for line in text.split("\n") if line):
            record = json.loads(line)
            ids.add(_kind(record["id"]))
            for name, value in record["meta"].items():
                kinds.setdefault(name, set()).update([_kind(value)] * (value is not None))
            if record["entities"]:
                spool.write(json.dumps([record["id"], record["meta"], record["entities"]]) + "\n")
        spool.seek(0)
        names = ["id", *beside_entities(list(kinds), own)]
        types = (_ARROW.get(frozenset(kind), "string") for kind in (ids, *kinds.values()))
        yield Table(
            dict(zip(names, types, strict=True)) | own,
            (
                [given, *map(meta.get, kinds), *map(entity.get, own)]
                for given, meta, entities in map(json.loads, spool)
                for entity in entities
            ),
        )


def _as_text(value: object) -> str | None:
    return value if isinstance(value, str | None) else json_text(value)


def _cell(value: object) -> object:
    """An apostrophe keeps a spreadsheet from running a text as a formula."""
    if type(value) in (int, float):
        return value
    text = _as_text(value) or ""
    return "'" * bool(_FORMULA.match(text)) + text


def write_separated(table: Table, file: IO[str], separator: str) -> None:
    writer = csv.writer(file, delimiter=separator)
    writer.writerow(map(_cell, table.columns))
    writer.writerows(map(_cell, row) for row in table.rows)


def write_parquet(table: Table, file: IO[bytes]) -> None:
    import pyarrow.parquet

    def column(values: Sequence[object], kind: str) -> pyarrow.Array:
        if kind == "string":
            values = [text and text.encode(errors="replace") for text in map(_as_text, values)]
        return pyarrow.array(values, kind)

    with pyarrow.parquet.ParquetWriter(file, pyarrow.schema(table.columns.items())) as writer:
        while rows := list(islice(table.rows, 50_000)):
            columns = map(column, zip(*rows, strict=True), table.columns.values())
            writer.write_batch(pyarrow.record_batch(list(columns), list(table.columns)))
