"""A table as CSV, TSV, Parquet or an Excel workbook. No cell becomes a formula."""

import csv
import datetime
import re
from collections.abc import Sequence
from itertools import chain, islice, product
from pathlib import Path
from typing import IO

from ..data.entity_tables import Table
from ..data.extractors.contract import require
from ..data.fields.cells import REVIEW
from ..data.formats.contract import json_text
from ..storage.safe_writing import is_plain_file, replacing, writing

TABLES = ("csv", "tsv", "parquet", "xlsx")
_FORMULA = re.compile(r"[\t\r]|\s*(?![+-]?[\d.]+$)[=+\-@＝＋－＠]")
_DATE = {"num_format": "yyyy-mm-dd"}
_DOUBTFUL = {"bg_color": "#FFEB9C"}
_EXCEL_FIRST_YEAR = 1901
_EXCEL_ROWS = 1_048_576
_EXCEL_COLUMNS = 16_384
_EXCEL_CHARACTERS = 32_767


def _as_text(value: object) -> str | None:
    if isinstance(value, datetime.date):
        return value.isoformat()
    return value if isinstance(value, str | None) else json_text(value)


def _cell(value: object) -> object:
    """An apostrophe keeps a spreadsheet from running a text as a formula."""
    if type(value) in (int, float):
        return value
    text = _as_text(value) or ""
    return "'" * bool(_FORMULA.match(text)) + text


def _write_separated(table: Table, file: IO[str], separator: str) -> None:
    writer = csv.writer(file, delimiter=separator)
    writer.writerow(map(_cell, table.columns))
    writer.writerows(map(_cell, row) for row in table.rows)


def _write_parquet(table: Table, file: IO[bytes]) -> None:
    import pyarrow.parquet

    def column(values: Sequence[object], kind: str) -> pyarrow.Array:
        if kind == "string":
            values = [text and text.encode(errors="replace") for text in map(_as_text, values)]
        else:
            values = [None if isinstance(value, str) else value for value in values]
        return pyarrow.array(values, kind)

    with pyarrow.parquet.ParquetWriter(file, pyarrow.schema(table.columns.items())) as writer:
        while rows := list(islice(table.rows, 50_000)):
            columns = map(column, zip(*rows, strict=True), table.columns.values())
            writer.write_batch(pyarrow.record_batch(list(columns), list(table.columns)))


def _write_workbook(table: Table, path: Path) -> None:
    with require("xlsxwriter").Workbook(path, {"constant_memory": True, "use_zip64": True}) as book:
        sheet = book.add_worksheet("Entities")
        bold = book.add_format({"bold": True})
        styles = {
            (is_date, is_doubtful): book.add_format((_DATE if is_date else {}) | (_DOUBTFUL if is_doubtful else {}))
            for is_date, is_doubtful in product((False, True), repeat=2)
        }
        sheet.freeze_panes(1, 0)
        for column, kind in enumerate(table.columns.values()):
            sheet.set_column(column, column, 28 if kind == "string" else 12)
        header: list[object] = list(table.columns)
        for number, row in enumerate(chain([header], table.rows)):
            if number == _EXCEL_ROWS or len(row) > _EXCEL_COLUMNS:
                raise ValueError(f"Excel has room for {_EXCEL_ROWS:,} rows and {_EXCEL_COLUMNS:,} columns; write CSV.")
            doubtful = str(row[header.index(REVIEW)]).split("; ") if table.has_fields else []
            for column, value in enumerate(row):
                is_date = isinstance(value, datetime.date) and value.year >= _EXCEL_FIRST_YEAR
                style = styles[is_date, header[column] in doubtful] if number else bold
                if is_date or (type(value) in (int, float) and abs(value) < 1e15):  # type: ignore[arg-type]
                    sheet.write(number, column, value, style)
                elif text := (_as_text(value) or "").encode(errors="replace").decode():
                    if len(text) > _EXCEL_CHARACTERS:
                        raise ValueError(f"A cell of Excel has room for {_EXCEL_CHARACTERS:,} characters; write CSV.")
                    sheet.write_string(number, column, text, style)
                elif header[column] in doubtful:
                    sheet.write_blank(number, column, None, style)
        sheet.autofilter(0, 0, number, len(table.columns) - 1)


def check_table_output(kind: str, output: str | None) -> None:
    """Before any work is done."""
    if kind in ("parquet", "xlsx") and not is_plain_file(output):
        raise ValueError(f"{'Parquet' if kind == 'parquet' else 'A workbook'} needs a file; name it with --output.")
    if kind == "xlsx":
        require("xlsxwriter")


def write_table(table: Table, kind: str, output: str | None, mode: int = 0o666) -> None:
    if kind == "xlsx":
        with replacing(str(output), mode) as path:
            _write_workbook(table, path)
    elif kind == "parquet":
        with replacing(str(output), mode) as path, path.open("wb") as binary:
            _write_parquet(table, binary)
    else:
        with writing(output, mode) as file:
            file.write("\ufeff" * is_plain_file(output))  # Without it, Excel misreads every accent.
            _write_separated(table, file, "," if kind == "csv" else "\t")
