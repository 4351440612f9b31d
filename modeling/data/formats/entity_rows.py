"""A table with a row for each entity, such as `tag` writes and a person corrects."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from ..finding_names import NameFinder
from ..marks import Mark
from ..problems import DataError, Repair, quote
from .contract import Entry
from .named_texts import NamedTexts
from .offsets import Texts, leave_unknown
from .span_shapes import Value, as_offset, key_words
from .table_rows import Table

_FEW_TEXTS = 10
_UNLIKELY = 1e-4


class EntityColumns(NamedTuple):
    type: str
    word: str | None
    start: str | None
    end: str | None
    text: str | None
    name: str | None  # Of the text.


@dataclass
class _Rows:
    """The rows of one text."""

    name: str
    readings: list[str]  # The texts that its name may stand for.
    line: int
    marks: list[Mark] = field(default_factory=list)
    values: list[Value] = field(default_factory=list)
    untyped: list[Mark] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    def has(self, word: str) -> bool:
        return any(NameFinder(text, "").places(word) for text in self.readings)


def unguarded(cell: str) -> str:
    """Remove the apostrophe that kept a spreadsheet from running it."""
    return re.sub(r"^'(?=[\t\r]|\s*[=+\-@＝＋－＠])", "", cell)


class _Added(NamedTuple):
    """A row that names no text and has no offsets."""

    value: Value
    above: _Rows
    line: int


def _grouped(table: Table, columns: EntityColumns, named: NamedTexts) -> tuple[list[_Rows], list[_Added], int]:
    """The rows of each text, the rows that name none, and the line of the last that names one."""
    groups: dict[tuple[str, str], _Rows] = {}
    added = []
    last_named = 0
    key = ("", "")
    of_lines = "Begin Offset" in table.names and "Line" in table.names  # Comprehend counts from 0.
    for line, row in table.rows():
        kind, word, start, end, text, name = (unguarded(row.get(one or "", "")) for one in columns)
        kind = kind.strip()
        name += f":{(as_offset(row['Line']) or 0) + 1}" if of_lines else ""
        if name or text:
            key = name or key[0] * (not text), text or key[1] * (name in ("", key[0]))
            last_named = line
        if key not in groups:
            groups[key] = _Rows(key[0], [key[1]] if key[1] else named.texts(key[0], line), line)
        own = groups[key]
        low, high = as_offset(start), as_offset(end)
        if low is not None and high is not None and (word.strip() or not columns.word):
            (own.marks if kind else own.untyped).append(Mark(low, high, kind, line, word or None))
        elif kind and word.strip() and line == last_named:
            own.values.append(Value(word, kind))
        elif kind and word.strip():
            added.append(_Added(Value(word, kind), own, line))
        elif kind or word.strip():
            has = f"the type {quote(kind)} but no word" if kind else f"the word {quote(word)} but no type"
            raise DataError(table.path, line, f"the row has {has}; fill it in, or delete the row.")
    return list(groups.values()), added, last_named


def _is_cut_off(missing: int, present: Sequence[int]) -> bool:
    """Whether so many texts in a row are unlikely to have no entity, going by those that the table spans."""
    share = len(present) / (present[-1] - present[0] + 3)
    return missing > _FEW_TEXTS and len(present) > 2 and (1 - share) ** missing < _UNLIKELY


def _without_rows(groups: list[_Rows], named: NamedTexts) -> Iterator[_Rows]:
    """The other texts of the files that the table names. They have no entity, unless the table was cut short."""
    by_name = {rows.name: rows for rows in groups}
    by_paragraph = any(mark.end > len(rows.readings[0]) for rows in groups if rows.readings[1:] for mark in rows.marks)
    for texts in named.neighbours(by_name, "paragraph" if by_paragraph else "line"):
        names = list(texts)
        present = [at for at, name in enumerate(names) if name in by_name]
        if not present:
            continue
        start = present[0] if _is_cut_off(present[0], present) else 0
        end = present[-1] + 1 if _is_cut_off(len(names) - present[-1] - 1, present) else len(names)
        first = by_name[names[present[0]]]
        if beyond := len(names) - (end - start):
            first.notes.append(f"the table was cut short, so {beyond:,} more of its file are left out")
        note = "the table has no row, so there is no entity"
        absent = (name for name in names[start:end] if name not in by_name)
        yield from (_Rows(name, [texts[name]], first.line, notes=[note]) for name in absent)


def _entry(rows: _Rows, texts: Texts) -> Entry:
    readings = (texts.entry_by_value(text, rows.marks, rows.values, rows.line) for text in rows.readings)
    entry = min(readings, key=lambda entry: len(entry.repairs))
    leave_unknown(entry.sentence, [(mark.start, mark.end) for mark in rows.untyped])
    untyped = [
        Repair(texts.source, mark.line, "row with no type", f"{quote(mark.text or mark[:2])} counts as unknown")
        for mark in rows.untyped
    ]
    return replace(entry, id=rows.name or None, repairs=[*entry.repairs, *untyped], notes=[*entry.notes, *rows.notes])


def entity_entries(table: Table, columns: EntityColumns, format: str) -> Iterator[Entry]:
    """A row with no offsets stands for every mention, and one that names no text belongs to the text above.

    In our own tables, such a row is for every text if it was added at the bottom, or the text above lacks its word.
    """
    named = NamedTexts(table.path, table.options)
    groups, added, last_named = _grouped(table, columns, named)
    named.report()
    is_ours = key_words(columns.type) == ("entity", "group")
    if is_ours and not columns.text:
        groups += list(_without_rows(groups, named))
    for value, above, line in added:
        is_for_all = is_ours and (line > last_named or not above.has(value.text))
        for rows in [one for one in groups if is_for_all and one.has(value.text)] or [above]:
            rows.values.append(value)
    texts = Texts(table.path, table.options, format)
    return (_entry(rows, texts) for rows in groups)
