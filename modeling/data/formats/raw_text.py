"""Files of texts that nobody has annotated: a text a line, or a table with a column of texts."""

import csv
from collections.abc import Iterator
from itertools import islice

from ..column_names import find_name
from ..documents import Sentence
from ..problems import DataError
from ..text_files import MAX_TEXT, read_lines
from .column_layout import unquoted
from .contract import Entry, Format, ReadOptions

_TEXT_NAMES = ("text", "content", "sentence", "body")


def _entry(text: str, path: str, line: int, options: ReadOptions) -> Entry:
    return Entry(Sentence.from_text(text, None, options.rule, path, line), "text")


def read_texts(path: str, options: ReadOptions) -> Iterator[Entry]:
    return (_entry(line.rstrip("\n"), path, number, options) for number, line in read_lines(path, options.encoding))


def _rows(path: str, options: ReadOptions, separator: str, quoted: bool = False) -> Iterator[tuple[int, list[str]]]:
    as_is = separator == "\t" and not quoted
    csv.field_size_limit(max(csv.field_size_limit(), MAX_TEXT))
    rows = csv.reader(
        (line for _, line in read_lines(path, options.encoding)),
        delimiter=separator,
        quoting=csv.QUOTE_NONE if as_is else csv.QUOTE_MINIMAL,
        strict=True,
    )
    try:
        for row in rows:
            row = list(map(unquoted, row)) if as_is else row
            if "".join(row).strip():
                yield rows.line_num, row
    except csv.Error as error:
        raise DataError(path, rows.line_num, f"bad CSV ({error}); export it again.") from None


def table_rows(path: str, options: ReadOptions) -> Iterator[tuple[int, dict[str, str]]]:
    """The rows below the header of a table whose cells are quoted as CSV quotes them."""
    names = _TEXT_NAMES if options.word_column is None else [str(options.word_column)]
    found = next(
        ((line, one, header) for line, one, header in _headers(path, options) if find_name(header, names)), None
    )
    if found is None:
        raise DataError(path, None, "no header names a column of texts; name it with --text_column_name.")
    line, separator, header = found
    for number, row in _rows(path, options, separator, quoted=True):
        if number > line and len(row) > len(header):
            raise DataError(path, number, f"expected {len(header)} columns, found {len(row)}; put the text in quotes.")
        if number > line:
            yield number, dict(zip(map(str.strip, header), row, strict=False))


def _headers(path: str, options: ReadOptions) -> Iterator[tuple[int, str, list[str]]]:
    """Each of the first lines, cut at each separator."""
    start = [line[:10_000] for _, line in islice(read_lines(path, options.encoding), 20)]
    return (
        (line, one, next(csv.reader([text], delimiter=one), [])) for line, text in enumerate(start, 1) for one in "\t,;"
    )


def text_table(path: str, options: ReadOptions) -> Iterator[Entry] | None:
    """The texts of a table, if its header names a column in which most cells hold several words."""
    names = _TEXT_NAMES if options.word_column is None else [str(options.word_column)]
    for line, separator, header in _headers(path, options):
        if (name := find_name(header, names)) and not find_name(set(header) - {name}, ("word", "token")):
            column = header.index(name)
            sample = [row[column:][:1] for number, row in islice(_rows(path, options, separator), 100) if number > line]
            if 2 * sum(len("".join(cell).split()) > 1 or len("".join(cell)) > 30 for cell in sample) > len(sample):
                return _column(path, options, separator, line, len(header), column)
    return None


def _column(path: str, options: ReadOptions, separator: str, header: int, width: int, column: int) -> Iterator[Entry]:
    for number, row in _rows(path, options, separator):
        if number > header and width == 1:
            yield _entry(separator.join(row), path, number, options)
        elif number > header:
            if not column < len(row) <= width:
                fix = "keep tabs and line ends out of a text" if separator == "\t" else "put the text in quotes"
                raise DataError(path, number, f"expected {width} columns, found {len(row)}; {fix}.")
            yield _entry(row[column], path, number, options)


FORMATS = [Format("text", read_texts)]
