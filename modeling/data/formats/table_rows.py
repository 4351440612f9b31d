"""The header and the rows of a CSV or TSV file, or of a sheet."""

import csv
import logging
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice

from ..problems import DataError, quote
from ..text_files import MAX_TEXT, is_sheet, read_lines, sheet_rows
from .column_layout import unquoted
from .contract import ReadOptions

logger = logging.getLogger(__name__)

_HEADER_WITHIN = 20
Rows = Iterator[tuple[int, list[str]]]  # Each with the line on which it starts.


def _rows(path: str, options: ReadOptions, separator: str, quoted: bool = True) -> Rows:
    if is_sheet(path):  # Its rows are numbered as the spreadsheet shows them.
        yield from ((number, row) for number, row in enumerate(sheet_rows(path), 1) if "".join(row).strip())
        return
    csv.field_size_limit(max(csv.field_size_limit(), MAX_TEXT))
    lines = (line for _, line in read_lines(path, options.encoding, newline=""))
    rows = csv.reader(lines, delimiter=separator, quoting=csv.QUOTE_MINIMAL if quoted else csv.QUOTE_NONE, strict=True)
    start = 1
    try:
        for row in rows:
            if "".join(row).strip() or row == [""]:  # The second is an empty cell in quotes, and no empty row.
                yield start, row if quoted else list(map(unquoted, row))
            start = rows.line_num + 1
    except csv.Error as error:
        raise DataError(path, rows.line_num, f"bad CSV ({error}); export it again.") from None


def _is_quoted(path: str, options: ReadOptions, separator: str) -> bool:
    """Some programs quote the cells of a TSV file. In the files of others, a quotation mark is just text."""
    try:
        return separator != "\t" or not any(
            "\t" in cell.partition("\n")[2] for _, row in _rows(path, options, "\t") for cell in row
        )
    except DataError:
        return False


def first_lines(path: str, options: ReadOptions) -> list[dict[str, list[str]]]:
    """Cut the first lines at each separator, and put the one with the most cells first."""
    if is_sheet(path):
        return [{",": row if any(row) else []} for row in sheet_rows(path)[:_HEADER_WITHIN]]
    found = []
    for _, text in islice(read_lines(path, options.encoding), _HEADER_WITHIN):
        cuts = [(one, next(csv.reader([text[:10_000]], delimiter=one), [])) for one in ",\t;|"]
        found.append(dict(sorted(cuts, key=lambda cut: -len(cut[1]))))
    return found


def filled(cells: Sequence[str]) -> int:
    return sum(bool(cell.strip()) for cell in cells)


def all_rows(path: str, options: ReadOptions) -> Iterator[list[str]]:
    """Yield every row, the header included."""
    cells: Counter[str] = Counter()
    for cuts in first_lines(path, options):
        cells.update({separator: len(own) > 1 for separator, own in cuts.items()})
    separator = max("\t;,|", key=lambda one: cells[one])
    return (row for _, row in _rows(path, options, separator, _is_quoted(path, options, separator)))


@dataclass(frozen=True)
class Table:
    path: str
    options: ReadOptions
    line: int  # Of its header.
    separator: str
    names: list[str]
    titles: int  # Lines above the header that are not empty.

    @classmethod
    def find(cls, path: str, options: ReadOptions, is_header: Callable[[list[str]], bool]) -> "Table | None":
        """A title may stand above the header. A row as full as itself, right above, makes it a row of data."""
        lines = first_lines(path, options)
        for number, cuts in enumerate(lines):
            for separator, cells in cuts.items():
                above = [filled(one[separator]) for one in lines[:number]]
                if filled(cells) and filled(cells) > sum(above[-1:]) and is_header(cells):
                    names = [name.strip() or str(at) for at, name in enumerate(cells, 1)]
                    return cls(path, options, number + 1, separator, names, sum(map(bool, above)))
        return None

    def _cells(self, quoted: bool) -> Rows:
        for number, row in _rows(self.path, self.options, self.separator, quoted):
            if number > self.line:
                yield number, [self.separator.join(row)] if len(self.names) == 1 else row

    def sample(self) -> dict[str, list[str]]:
        """The cells of each column in its first rows, less the empty ones."""
        try:
            rows = [row for _, row in islice(self._cells(True), 200)]
        except DataError:
            rows = [row for _, row in islice(self._cells(False), 200)]
        return {
            name: [row[at] for row in rows if "".join(row[at : at + 1]).strip()] for at, name in enumerate(self.names)
        }

    def rows(self, needed: str | None = None) -> Iterator[tuple[int, dict[str, str]]]:
        """A row may end early, but not before the column that is `needed`."""
        names = self.names
        quoted = _is_quoted(self.path, self.options, self.separator)
        if twice := [name for name, count in Counter(names).items() if count > 1]:
            raise DataError(self.path, self.line, f"two columns are named {quote(twice[0])}; rename one.")
        if self.titles:
            logger.warning("%s: skipped %d line(s) above the header on line %d.", self.path, self.titles, self.line)
        for number, row in self._cells(quoted):
            if filled(row[len(names) :]) or (needed and len(row) <= names.index(needed)):
                fix = "put the text in quotes" if quoted else "keep tabs and line ends out of a text"
                raise DataError(self.path, number, f"expected {len(names)} columns, found {len(row)}; {fix}.")
            yield number, dict(zip(names, row + [""] * len(names), strict=False))
