"""Excel, through calamine. A formula gives the value that was saved with it."""

import datetime
import io
import re
from collections.abc import Iterable, Sequence
from functools import reduce

from defusedxml.ElementTree import fromstring

from ..problems import DataError
from .contract import MAX_CELLS, OLE, PICTURES, Extracted, joined, office_archive, refusing_damage, require

_NOTES = re.compile(r"xl/(?:comments|drawings/drawing)[^.]*\.xml")  # Comments and text boxes.
_CELL = re.compile(rb"""<(?:\w+:)?c [^>]*?\br=["']([A-Za-z]+)(\d+)["'][^>]*(?<!/)>""")


def _refuse_vast_sheets(content: bytes, source: str) -> None:
    """calamine holds the whole rectangle, so two cells far apart would take all the memory."""
    archive = office_archive(content, source)
    for name in (name for name in archive.namelist() if name.endswith(".xml")):
        columns = set()
        rows = 0
        for cell in _CELL.finditer(archive.read(name)):
            columns.add(cell[1].upper())
            rows = max(rows, int(cell[2]))
        width = max((reduce(lambda sum, letter: 26 * sum + letter - 64, own, 0) for own in columns), default=0)
        if rows * width > MAX_CELLS:
            raise DataError(source, None, f"a sheet is over the limit of {MAX_CELLS:,} cells; remove stray ones.")


def _shown(cell: object) -> str:
    if isinstance(cell, float) and cell.is_integer():
        return str(int(cell))
    if isinstance(cell, datetime.datetime) and cell.time() == datetime.time():
        return str(cell.date())
    return str(cell).upper() if isinstance(cell, bool) else str(cell)


def sheets_of(content: bytes, source: str) -> dict[str, list[list[str]]]:
    """The rows of each sheet that is not empty."""
    calamine = require("python_calamine")
    with refusing_damage(source, "workbook"):
        if not content.startswith(OLE):
            _refuse_vast_sheets(content, source)
        book = calamine.CalamineWorkbook.from_filelike(io.BytesIO(content))
        names = [one.name for one in book.sheets_metadata if one.typ == calamine.SheetTypeEnum.WorkSheet]
        sheets = {name: book.get_sheet_by_name(name).to_python(skip_empty_area=False) for name in names}
    return {name: [list(map(_shown, row)) for row in rows] for name, rows in sheets.items() if any(map(any, rows))}


def text_of_rows(rows: Iterable[Sequence[str]]) -> str:
    return "".join("\t".join(row).rstrip("\t") + "\n\n" for row in rows if any(row))


def notes_of(content: bytes, source: str) -> Extracted:
    """The comments and the text boxes, of which calamine gives none."""
    if content.startswith(OLE):
        return Extracted("", left_out=["any comments and text boxes of an .xls file"])
    with refusing_damage(source, "workbook"):
        archive = office_archive(content, source)
        roots = [fromstring(archive.read(name)) for name in sorted(filter(_NOTES.fullmatch, archive.namelist()))]
    blocks = (block for root in roots for tag in ("comment", "p") for block in root.iterfind(f".//{{*}}{tag}"))
    notes = joined(Extracted("".join(run.text or "" for run in block.iterfind(".//{*}t"))) for block in blocks)
    return Extracted(notes.text.lstrip(), left_out=[PICTURES] * any("/media/" in name for name in archive.namelist()))


def extract(content: bytes, source: str, encoding: str) -> Extracted:
    sheets = "".join(text_of_rows([[name], *rows]) for name, rows in sheets_of(content, source).items())
    notes = notes_of(content, source)
    return notes._replace(text=sheets + notes.text)
