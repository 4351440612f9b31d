"""Tables with a text in each row."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace

import regex

from ..column_names import SENTENCE_NAMES, find_name
from ..problems import DataError, quote
from ..tag_spellings import are_span_tags, look_like_tags
from .contract import Entry, ReadOptions
from .raw_text import unannotated
from .table_rows import Table, filled, first_lines

_TEXT_NAMES = ("text", "content", "sentence", "body", "full_text")
_OF_WORDS = ("word", "token", "words", "tokens", "form")
_SEVERAL_WORDS = regex.compile(r"\S\s+\S|.{31}|[\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}]{5}|.[。！？]")
_NUMBER = regex.compile(r"(?i)\s*(sentence\W*)?[\d.]+\s*")


def are_texts(cells: Sequence[str]) -> bool:
    """Whether most of them have several words."""
    return 2 * sum(bool(_SEVERAL_WORDS.search(cell)) and not _NUMBER.fullmatch(cell) for cell in cells) > len(cells)


def text_column(header: Sequence[str], options: ReadOptions) -> str | None:
    wanted = str(options.word_column)
    if name := find_name(header, _TEXT_NAMES if options.word_column is None else [wanted]):
        return name
    return header[int(wanted) - 1] if wanted.isdecimal() and 0 < int(wanted[:9]) <= len(header) else None


def table_of_texts(path: str, options: ReadOptions) -> Table | None:
    return Table.find(path, options, lambda cells: text_column(cells, options) is not None)


def table_rows(path: str, options: ReadOptions) -> Iterator[tuple[int, dict[str, str]]]:
    if (table := table_of_texts(path, options)) is None:
        raise DataError(path, None, "no header names a column of texts; name it with --text_column_name.")
    return table.rows(text_column(table.names, options))


def _has_a_word_a_row(table: Table) -> bool:
    """Its column of texts holds single words with their tags, or only says which sentence a word belongs to."""
    columns = table.sample()
    name = str(text_column(table.names, table.options))
    texts = columns.pop(name)
    words = find_name(columns, _OF_WORDS) if table.options.word_column is None else None
    has_span_tags = any(are_span_tags(own) or set(own) == {"O"} for own in columns.values() if own)
    if words and find_name([name], SENTENCE_NAMES) and not are_texts(columns[words]):
        return has_span_tags or not are_texts(texts)
    if are_texts(texts):
        return False
    tags = find_name(columns, ["tag", "pos", "upos"])
    named = find_name(columns, SENTENCE_NAMES) or find_name([name], _OF_WORDS)
    return has_span_tags or bool(named) or bool(tags and look_like_tags(columns[tags]))


def _has_words_but_no_header(path: str, options: ReadOptions) -> bool:
    """By rows of single words with tags or with empty lines between sentences, or by a column named for words."""
    cuts = [next(iter(one.values())) for one in first_lines(path, options)]
    rows = [cells if len(cells) != 1 else cells[0].split() for cells in cuts]
    width = Counter(map(len, filter(None, rows))).most_common(1)[0][0] if any(rows) else 0
    columns = list(zip(*[row for row in rows if len(row) == width][1:], strict=True))
    tagged = any(are_span_tags(own) or set(own) == {"O"} for own in columns)
    named = any(find_name(cells, _OF_WORDS) for cells in cuts)
    return (named and tagged) or (not any(map(are_texts, columns)) and (named or tagged or [] in rows[1:]))


class NoTextColumn(DataError):
    pass


def text_table(path: str, options: ReadOptions) -> Iterator[Entry] | None:
    """The texts of a table, with their ids and other cells. None if a row is a word."""
    table = table_of_texts(path, options)
    if _has_a_word_a_row(table) if table else options.format or _has_words_but_no_header(path, options):
        return None
    fix = "name it with --text_column_name, or give --format text if each line is a text"
    if table is None:
        first = next((cells for cuts in first_lines(path, options) for cells in cuts.values() if filled(cells)), None)
        if first is None:
            return iter(())
        asked = "the column of texts" if options.word_column is None else f"a column {quote(options.word_column)}"
        raise NoTextColumn(path, None, f"cannot find {asked} among {quote(first)}; {fix}.")
    name = str(text_column(table.names, options))
    cells = table.sample()[name]
    if options.word_column is None and cells and all(map(_NUMBER.fullmatch, cells)) and len(table.names) > 1:
        raise NoTextColumn(path, None, f"the column {quote(name)} holds numbers, so another has the texts; {fix}.")
    return _texts(table, name)


def _texts(table: Table, column: str) -> Iterator[Entry]:
    key = find_name([name for name in table.names if name != column], ["id"])
    for number, cells in table.rows(column):
        text = cells.pop(column)
        given = cells.pop(key) if key else None
        yield replace(unannotated(text, table.path, number, table.options), id=given or None, meta=cells)
