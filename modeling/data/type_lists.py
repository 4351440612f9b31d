"""The types to ask for, each with its line of description, from a file or as they were typed."""

import csv
import os
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import product

import yaml

from .column_names import find_name
from .problems import DataError, quote
from .text_files import read_lines, read_text, sheets_in, suffix_of

Types = str | os.PathLike | Iterable[str] | Mapping[str, str]

_LIMIT = 100_000  # Characters.
_LONGEST_NAME = 4  # Words.
_SEPARATOR = re.compile(r"[\t:=,;|]| [-–—] |  ")
_BULLET = re.compile(r"^(?:[-*•]|\d+[.)])\s+")
_NAME_COLUMNS = "type", "types", "entity type", "label", "name", "tag", "entity"
_DESCRIPTION_COLUMNS = "description", "definition", "meaning", "about"
_ENDINGS = (".txt", ".csv", ".tsv", ".md", ".json", ".yaml", ".yml", ".xlsx")
_ABBREVIATIONS = {
    "corp": "company",
    "fac": "facility",
    "gpe": "country or city",
    "loc": "location",
    "misc": "miscellaneous",
    "norp": "nationality or religious or political group",
    "org": "organization",
    "per": "person",
    "pers": "person",
    "prod": "product",
}


def plain_name(name: str) -> str:
    """Spell a type as words: `OtherPER` is "other person", and `check_in.date` is "check in date"."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])|[_./-]", " ", name).lower()
    return " ".join(_ABBREVIATIONS.get(word, word) for word in spaced.split())


def _cell(text: str) -> str:
    text = " ".join(text.strip().strip(",;|").split())
    return text[1:-1].replace('""', '"').strip() if re.fullmatch(r'".*"', text) else text.strip("`*")


def _name_and_description(line: str) -> tuple[str, str]:
    line = re.sub(r"^([^\t:=,;|]+?) *\[(?=[^:]*$)", r"\1: [", line)  # A field's settings may follow its name.
    name, *description = _SEPARATOR.split(_BULLET.sub("", line.strip().strip(",;|").strip()), maxsplit=1)
    return _cell(name), _cell("".join(description))


def _columns(cells: Sequence[str]) -> list[int] | None:
    """Return the columns of the names and the descriptions, if the cells are a header."""
    names = [find_name(cells, wanted) for wanted in (_NAME_COLUMNS, _DESCRIPTION_COLUMNS)]
    return [cells.index(str(name)) for name in names] if all(names) else None


def _cells(lines: Sequence[tuple[int, str]], delimiter: str, count: int) -> Iterator[tuple[int, list[str]]]:
    """`count` for each row. The last may hold the delimiter with no quotes."""
    reader = csv.reader((f"{text}\n" for _, text in lines), delimiter=delimiter, skipinitialspace=True)
    first = 0
    for cells in reader:
        if len(cells) > count:
            row = "\n".join(text for _, text in lines[first : reader.line_num])
            before = delimiter.join(cells[: count - 1]).count(delimiter) + 1
            cells[count - 1] = row.split(delimiter, before)[-1]
        first = reader.line_num
        yield lines[first - 1][0], [_cell(cell) for cell in (cells + [""] * count)[:count]]


def _in_table(lines: Sequence[tuple[int, str]]) -> list[tuple[int, str, str]] | None:
    """The rows under a header, if there is one. What stands above that is a title."""
    for (at, (_, line)), delimiter in product(enumerate(lines), ",;\t|:"):
        header = list(map(_cell, line.split(delimiter)))
        if columns := _columns(header):
            rows = _cells(lines[at + 1 :], delimiter, len(header))
            return [(number, cells[columns[0]], cells[columns[1]]) for number, cells in rows]
    return None


def _rows(path: str, encoding: str) -> Iterator[tuple[int, str, str]]:
    lines = [(number, line) for number, line in read_lines(path, encoding, _LIMIT) if re.search(r"\w", line)]
    lines = [(number, line) for number, line in lines if not line.lstrip().startswith("#")]
    if (table := _in_table(lines)) is not None:
        return iter(table)
    rows = [(number, *_name_and_description(line)) for number, line in lines]
    if rows and (_columns(rows[0][1:]) or find_name([lines[0][1].strip()], _NAME_COLUMNS[:3])):
        rows = rows[1:]
    if len(rows) > 1 and not rows[0][2] and all(row[2] for row in rows[1:]):
        fix = "describe it too, or start the line with # if it is a title"
        raise DataError(path, rows[0][0], f"only {quote(rows[0][1])} has no description; {fix}.")
    return iter(rows)


def _in_mapping(path: str, encoding: str) -> Iterator[tuple[int, str, str]]:
    try:
        listed = yaml.load(read_text(path, encoding, _LIMIT).expandtabs(1), yaml.BaseLoader)
    except (yaml.YAMLError, RecursionError):
        listed = None
    if isinstance(listed, list) and all(isinstance(one, str) for one in listed):
        return ((0, name, "") for name in listed)
    if isinstance(listed, dict) and all(isinstance(one, str) for one in listed.values()):
        return ((0, name, description) for name, description in listed.items())
    raise DataError(path, None, 'it must map each type to its description, as {"PER": "a person"} does.')


def _listed(types: Types, encoding: str) -> tuple[str, Iterable[tuple[int, str, str]]]:
    if isinstance(types, Mapping):
        return "the types", ((0, name, description or "") for name, description in types.items())
    given = [os.fspath(types)] if isinstance(types, str | os.PathLike) else list(types)
    path = given[0] if len(given) == 1 else ""
    if not (os.path.isfile(path) or suffix_of(path) in _ENDINGS):
        parts = (part for one in given for part in ([one] if re.search(r"[:=[]", one) else one.split(",")))
        return "the types", ((0, *_name_and_description(part)) for part in parts)
    if suffix_of(path) in (".json", ".yaml", ".yml"):
        return path, _in_mapping(path, encoding)
    return path, (row for sheet in sheets_in(path) for row in _rows(sheet, encoding))


def described_types(types: Types, encoding: str = "utf-8") -> dict[str, str]:
    source, rows = _listed(types, encoding)
    found: dict[str, str] = {}
    for line, name, description in rows:
        if not 0 < len(name.split()) <= _LONGEST_NAME:
            raise DataError(source, line or None, f"{quote(name)} is no type; write it as in `PER: a person`.")
        if name.casefold() in map(str.casefold, found):
            raise DataError(source, line or None, f"the type {quote(name)} comes twice; keep one.")
        found[name] = " ".join(description.split())
    if not found:
        raise DataError(source, None, "there are no types; write one on each line, as in `PER: a person`.")
    return found
