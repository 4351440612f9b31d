"""CSV and TSV files with a text in each row."""

import csv
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import islice

from ..column_names import SENTENCE_NAMES, find_name
from ..problems import DataError, quote
from ..tag_spellings import are_span_tags
from ..text_files import MAX_TEXT, read_lines
from .column_layout import unquoted
from .contract import Entry, ReadOptions
from .raw_text import unannotated

_TEXT_NAMES = ("text", "content", "sentence", "body")
_OF_WORDS = ("word", "token", "words", "tokens", "form")
Rows = Iterator[tuple[int, list[str]]]  # Each with the line on which it starts.


def _rows(path: str, options: ReadOptions, separator: str, quoted: bool = True) -> Rows:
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


def _headers(path: str, options: ReadOptions) -> Iterator[tuple[int, str, list[str]]]:
    """Each of the first lines, cut at each separator; the most cells first."""
    for line, text in islice(read_lines(path, options.encoding), 20):
        cuts = [(line, one, next(csv.reader([text[:10_000]], delimiter=one), [])) for one in ",\t;|"]
        yield from sorted(cuts, key=lambda cut: -len(cut[2]))


def _text_column(header: Sequence[str], options: ReadOptions) -> int | None:
    wanted = str(options.word_column)
    if name := find_name(header, _TEXT_NAMES if options.word_column is None else [wanted]):
        return header.index(name)
    return int(wanted) - 1 if wanted.isdecimal() and 0 < int(wanted[:9]) <= len(header) else None


def _header(path: str, options: ReadOptions) -> tuple[int, str, list[str]] | None:
    return next((one for one in _headers(path, options) if _text_column(one[2], options) is not None), None)


def _below(path: str, options: ReadOptions, line: int, separator: str, header: Sequence[str], quoted: bool) -> Rows:
    for number, row in _rows(path, options, separator, quoted):
        row = [separator.join(row)] if len(header) == 1 else row
        if number > line and (len(row) > len(header) or len(row) <= (_text_column(header, options) or 0)):
            fix = "put the text in quotes" if quoted else "keep tabs and line ends out of a text"
            raise DataError(path, number, f"expected {len(header)} columns, found {len(row)}; {fix}.")
        if number > line:
            yield number, row + [""] * (len(header) - len(row))


def table_rows(path: str, options: ReadOptions) -> Iterator[tuple[int, dict[str, str]]]:
    """The rows below the header of a table whose cells are quoted as CSV quotes them."""
    if (found := _header(path, options)) is None:
        raise DataError(path, None, "no header names a column of texts; name it with --text_column_name.")
    for number, row in _below(path, options, *found, quoted=True):
        yield number, dict(zip(map(str.strip, found[2]), row, strict=True))


def _has_a_word_a_row(path: str, options: ReadOptions, header: Sequence[str] | None) -> bool:
    """By a header that says so, or by rows of single words with tags or with empty lines between sentences."""
    cuts = [cells for _, _, cells in _headers(path, options)]
    if header is not None:
        column = _text_column(header, options) or 0
        others = [name for at, name in enumerate(header) if at != column]
        if options.word_column is None and find_name(others, _OF_WORDS):
            return True
        named = bool(
            find_name(others, [*SENTENCE_NAMES, "tag", "pos", "upos"]) or find_name([header[column]], _OF_WORDS)
        )
    else:
        named = any(find_name(cells, _OF_WORDS) for cells in cuts)
    rows = [cells if len(cells) != 1 else cells[0].split() for cells in cuts[::4]]
    width = Counter(map(len, filter(None, rows))).most_common(1)[0][0] if any(rows) else 0
    columns = list(zip(*[row for row in rows if len(row) == width][1:], strict=True))
    tagged = any(are_span_tags(own) or set(own) == {"O"} for own in columns)
    texts = columns if header is None else columns[column : column + 1]
    wordy = any(2 * sum(len(cell.split()) > 1 or len(cell) > 30 for cell in own) > len(own) for own in texts)
    return (named and header is None) or (not wordy and (named or tagged or (header is None and [] in rows[1:])))


def text_table(path: str, options: ReadOptions) -> Iterator[Entry] | None:
    """The texts of a table, with their ids and other cells. None if a row is a word."""
    found = _header(path, options)
    if _has_a_word_a_row(path, options, found and found[2]) or (found is None and options.format):
        return None
    if found is None:
        first = next((cells for _, _, cells in _headers(path, options) if "".join(cells).strip()), None)
        if first is None:
            return iter(())
        asked = "the column of texts" if options.word_column is None else f"a column {quote(options.word_column)}"
        fix = "name it with --text_column_name, or give --format text if each line is a text"
        raise DataError(path, None, f"cannot find {asked} among {quote(first)}; {fix}.")
    return _texts(path, options, *found)


def _texts(path: str, options: ReadOptions, line: int, separator: str, header: list[str]) -> Iterator[Entry]:
    column, names = _text_column(header, options) or 0, [name.strip() or str(at) for at, name in enumerate(header, 1)]
    if twice := [name for name, count in Counter(names).items() if count > 1]:
        raise DataError(path, line, f"two columns are named {quote(twice[0])}; rename one.")
    key = find_name(names[:column] + names[column + 1 :], ["id"])
    for number, row in _below(path, options, line, separator, header, _is_quoted(path, options, separator)):
        cells = dict(zip(names, row, strict=True))
        text, given = cells.pop(names[column]), cells.pop(key) if key else None
        yield replace(unannotated(text, path, number, options), id=given or None, meta=cells)
