"""A sheet with a row for each document, and a column for each field."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from ..column_names import find_name
from ..documents import Coverage
from ..fields.cells import REVIEW, Cell, column_cells
from ..fields.mentions import MentionFinder
from ..fields.values import value_of
from ..marks import Mark, on_word_edges
from ..problems import NOT_FOUND, NoAnnotations, Repair, quote
from .contract import UNANNOTATED, Entry
from .entity_rows import unguarded
from .named_texts import NamedTexts
from .offsets import Texts, leave_unknown
from .span_shapes import key_words
from .table_rows import Table

_NO_FIELDS = {"id", "label", "category", "class", "intent", "uncertainty", "line", "page", "source", "notes", "comment"}
_OUR_ENDINGS = ("_score", "_page", "_text")  # Of the columns that `tag` writes beside a field's own.


def _candidates(names: Sequence[str]) -> list[str]:
    ours = {name + ending for name in names for ending in _OUR_ENDINGS}
    return [name for name in names if name not in {*ours, REVIEW} and not set(key_words(name)) <= _NO_FIELDS]


def _share_found(cells: Sequence[Cell], finders: Sequence[MentionFinder]) -> float:
    """A value that is found only with slips is no evidence that its column is a field."""
    found = [
        any(value_of(finder.text[start:end], cell.field).key == one.value.key for start, end in one.places)
        for cell, finder in zip(cells, finders, strict=True)
        for one in cell.values
    ]
    return sum(found) / len(found) if found else 0


def _entry(texts: Texts, text: str, cells: Mapping[str, Cell], line: int) -> Entry:
    """A value that is missing or is not found says nothing about its field's spans.

    Where a field's one value has several mentions, only some of them may be the field, so they are unknown words.
    """
    marks: list[Mark] = []
    latent = []
    repairs = []
    listed = [(name, cell.field, one) for name, cell in cells.items() for one in cell.values]
    for name, field, (written, _, places) in sorted(listed, key=lambda item: -len(item[2].value.key)):
        free = [(a, b) for a, b in places if not any(mark.start < b and a < mark.end for mark in marks)]
        free = places if texts.options.nested or not free else free
        if not places:
            repairs.append(Repair(texts.source, line, NOT_FOUND, f"{quote(written)} is left out"))
        elif field["several"] or len(free) == 1:
            marks += [Mark(start, end, name, line) for start, end in free]
        else:
            latent += free
    known = frozenset(name for name, cell in cells.items() if cell.values and all(one.places for one in cell.values))
    entry = texts.entry(text, on_word_edges(text, marks, texts.options.rule), line)
    leave_unknown(entry.sentence, latent)
    entry.sentence.coverage = Coverage(known)
    return replace(entry, cells=cells, repairs=[*repairs, *entry.repairs], left_out="" if listed else UNANNOTATED)


def sheet_entries(table: Table, text_column: str | None, file_column: str | None, format: str) -> Iterator[Entry]:
    """A column is a field if half of its values are in their documents, or if the options name it."""
    options = table.options
    named = NamedTexts(table.path, options)
    others = [name for name in table.names if name not in (text_column, file_column)]
    found = list(table.rows())
    rows = [row for _, row in found]
    finders = [
        MentionFinder(unguarded(row[text_column]) if text_column else named.texts(row[str(file_column)], line)[-1])
        for line, row in found
    ]
    named.report()
    given = {column: name for name in options.fields if (column := find_name(others, [name]))}
    candidates = [name for name in others if name in given or name in _candidates(others)]
    if options.tag_column is not None:
        candidates = list(filter(None, [find_name(candidates, [str(options.tag_column)])]))
    columns = {}
    notes = []
    for column in candidates:
        name = given.get(column, column)
        cells = column_cells(name, [unguarded(row[column]) for row in rows], finders, options.fields.get(name, {}))
        if _share_found(cells, finders) >= 0.5 or column in given or options.tag_column is not None:
            columns[name] = cells
        elif any(cell.values for cell in cells):
            notes.append(f"the column {quote(column)} is no field, since few of its cells are in the documents")
    if not columns:
        raise NoAnnotations(table.path, None, "no column lists values that are in the texts, so it has no annotations.")
    texts = Texts(table.path, options, format)
    for at, (line, row) in enumerate(found):
        entry = _entry(texts, finders[at].text, {name: cells[at] for name, cells in columns.items()}, line)
        yield replace(entry, id=row.get(file_column or find_name(others, ["id"]) or "") or None, notes=notes)
