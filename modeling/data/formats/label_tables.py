"""Annotations in a table whose row is a record, an entity, or a document with a column for each type."""

import ast
import json
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace

from ..column_names import TAG_NAMES, find_name
from ..extractors.kinds import SUFFIXES
from ..problems import DataError, NoAnnotations, quote
from ..tag_spellings import are_span_tags
from ..text_files import suffix_of
from .contract import Claim, Entry, Format, ReadOptions, Sample
from .entity_rows import EntityColumns, entity_entries
from .inline import has_markup
from .json_files import record_entries
from .sheets import sheet_entries
from .span_fields import TEXT_FIELDS
from .span_shapes import as_offset, key_with, offset_keys, type_and_text_keys
from .table_rows import Table, filled
from .text_tables import are_texts

_NAME = "table"
_STRING = r"""(?:'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*")"""
_ARRAY = re.compile(rf"\[\s*(?:(?:{_STRING}|-?\d+)\s+)++(?:{_STRING}|-?\d+)\s*\]")  # As numpy prints it.
_FILE_WORDS = ("file", "filename", "path", "document", "doc", "id", "source", "name")

Columns = Mapping[str, Sequence[str]]


def _parsed(cell: str) -> object:
    """A list or an object in a cell, as JSON, Python or numpy writes it; any other cell as it is."""
    text = cell.strip()
    if len(text) < 2 or text[0] + text[-1] not in ("[]", "{}"):
        return cell
    if _ARRAY.fullmatch(text):
        text = f"[{', '.join(re.findall(_STRING + r'|-?[0-9]+', text))}]"
    for parse in (json.loads, ast.literal_eval):
        with suppress(ValueError, TypeError, SyntaxError, RecursionError, MemoryError):
            return json.loads(json.dumps(parse(text)))  # Tuples become lists.
    return cell


def _has_lists(cells: Sequence[str]) -> bool:
    return 2 * sum(not isinstance(_parsed(cell), str) for cell in cells) > len(cells)


def _has_tag_lines(cells: Sequence[str]) -> bool:
    return are_texts(cells) and are_span_tags([tag for cell in cells for tag in re.split("[ ,]+", cell.strip())])


def _records(table: Table, columns: Columns) -> Iterator[Entry]:
    lists = [name for name, cells in columns.items() if _has_lists(cells)]
    tags = next((name for name, cells in columns.items() if name not in lists and _has_tag_lines(cells)), None)
    text = _text_column(columns, table.options, tags)

    def record(line: int, cells: dict[str, str]) -> tuple[int, object]:
        fields = cells | {name: _parsed(cells[name]) if cells[name].strip() else None for name in lists}
        if bad := [name for name in lists if isinstance(fields[name], str)]:
            raise DataError(table.path, line, f"{quote(cells[bad[0]])} is no whole list, as others in {bad[0]!r} are.")
        if tags and text:
            return line, {"tokens": cells[text].split(), "tags": re.split("[ ,]+", cells[tags].strip())}
        return line, {name: value for name, value in fields.items() if value is not None}

    options = replace(table.options, word_column=None, tag_column=None) if tags else table.options
    return record_entries((record(*row) for row in table.rows()), table.path, options, _NAME)


def _text_column(columns: Columns, options: ReadOptions, other_than: str | None = None) -> str | None:
    wordy = [
        name for name, cells in columns.items() if name != other_than and are_texts(cells) and not _are_files(cells)
    ]
    if options.word_column is not None:
        return find_name(wordy, [str(options.word_column)])
    lengths = {name: sum(map(len, columns[name])) / len(columns[name]) for name in wordy}
    longest = max(wordy, key=lambda name: lengths[name], default=None)
    return find_name(wordy, TEXT_FIELDS) or (longest if longest and (lengths[longest] > 30 or other_than) else None)


def _are_files(cells: Sequence[str]) -> bool:
    endings = (suffix_of(re.sub(r":\d+$", "", cell.strip()).rpartition("/")[2][-200:]) for cell in cells)
    return 2 * sum(ending in (*SUFFIXES, ".txt", ".md", ".csv", ".tsv", ".jsonl") for ending in endings) > len(cells)


def _file_column(columns: Columns) -> str | None:
    files = [name for name, cells in columns.items() if _are_files(cells)]
    return key_with(files, _FILE_WORDS) or next(iter(files), None)


def _entity_columns(columns: Columns, options: ReadOptions) -> EntityColumns | None:
    """Find the columns of a table with a row for each entity, such as `tag` writes."""
    numbers = [name for name, cells in columns.items() if all(as_offset(cell) is not None for cell in cells)]
    start, end, _ = offset_keys([name for name in numbers if not name.startswith("input_")])
    name = find_name(columns, ["id"]) if "entity_group" in columns else _file_column(columns)
    name = name or key_with(columns, _FILE_WORDS[:-1])
    long = {key: cells for key, cells in columns.items() if key != "word" and not key_with([key], ["entity", "value"])}
    text = find_name(long, TEXT_FIELDS) if "entity_group" in columns else _text_column(long, options)
    rest = [key for key in columns if key not in (name, text, start, end) and not key.startswith("input_")]
    kind, word = ("entity_group", "word") if {"entity_group", "word"} <= {*rest} else type_and_text_keys(rest)
    if not kind or not key_with([kind], ["type", "label", "group", "tag", "category", "class", "entity"]):
        return None
    if are_span_tags(columns[kind]) or "O" in columns[kind]:
        return None
    has_offsets = bool(start and end)
    if not (text or name) or not (has_offsets or word and (text or _file_column(columns) or kind == "entity_group")):
        return None
    return EntityColumns(kind, word, *((start, end) if has_offsets else (None, None)), text, name)


def _reader(path: str, options: ReadOptions) -> tuple[Callable[[], Iterator[Entry]], bool] | None:
    """What reads the table, and whether the table only names its texts. None if a row may be a word."""
    table = Table.find(
        path, options, lambda cells: filled(cells) > 1 and not any(map(has_markup, cells)) and _is_header(cells)
    )
    if table is None:
        return None
    columns = table.sample()
    has_word_tags = any(are_span_tags(cells) for cells in columns.values() if cells and not are_texts(cells))
    if (
        any(_has_lists(own) or _has_tag_lines(own) or any(map(has_markup, own)) for own in columns.values())
        and not has_word_tags
    ):
        return lambda: _records(table, columns), False
    if of_entities := _entity_columns(columns, options):
        return lambda: entity_entries(table, of_entities, _NAME), not of_entities.text
    file = _file_column(columns)
    text = find_name(columns, ["text"]) if file and options.word_column is None else _text_column(columns, options)
    if not file and not text and options.documents:
        file = table.names[0]
    tags = find_name(columns, TAG_NAMES)
    has_words = has_word_tags or (tags and find_name(columns, ["word", "token"]))
    return (lambda: sheet_entries(table, text, file, _NAME), not text) if (text or file) and not has_words else None


def _is_header(cells: Sequence[str]) -> bool:
    """Names are short. A title has empty cells beside it, and is told from the header by that."""
    return all(len(cell) <= 60 for cell in cells) and filled(cells) >= len(cells) - 1


def names_its_texts(path: str, options: ReadOptions) -> bool:
    with suppress(DataError):
        return suffix_of(path) in (".csv", ".tsv") and bool((found := _reader(path, options)) and found[1])
    return False


def _read(path: str, options: ReadOptions) -> Iterator[Entry]:
    if (found := _reader(path, options)) is None:
        raise NoAnnotations(path, None, "no header names a column of texts or of files; see docs/data.md.")
    return found[0]()


def _recognises(sample: Sample) -> Claim:
    if sample.suffix not in (".csv", ".tsv") or not sample.options.tagged:
        return Claim.NONE
    with suppress(DataError):  # The reader of words will say what is wrong with it.
        return Claim.HEADER if _reader(sample.path, sample.options) else Claim.NONE
    return Claim.NONE


FORMATS = [Format(_NAME, _read, recognises=_recognises)]
