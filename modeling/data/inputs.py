"""Annotated data as a Python user has it → a reader's entries."""

import json
import os
import sys
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from typing import TYPE_CHECKING, TypeAlias

from .documents import Corpus, Document, Sentence
from .formats.columns import column_entries
from .formats.contract import Entry, ReadOptions
from .formats.json_files import read_dataset, record_entries
from .gathering import gather
from .marks import Mark
from .problems import DataError, MissingLayer, NoAnnotations, quote
from .reading import entries, is_table_of_documents

if TYPE_CHECKING:
    from datasets import Dataset
    from pandas import DataFrame

Item: TypeAlias = str | os.PathLike | Document | Sentence | Mapping[str, object]
Data: TypeAlias = "str | os.PathLike | Document | Iterable[Item] | Dataset | DataFrame"


def is_a(value: object, package: str, name: str) -> bool:
    """`isinstance`, for a class whose package is slow to import."""
    return package in sys.modules and isinstance(value, getattr(sys.modules[package], name))


def rereadable(data: Data) -> Data:
    return list(data) if isinstance(data, Iterator) else data


def paths_of(data: Data) -> list[str] | None:
    """The files that `data` names; None if it is the data itself."""
    items = data if isinstance(data, list | tuple) else [data]
    paths = [os.fspath(item) for item in items if isinstance(item, str | os.PathLike)]
    return paths if paths and len(paths) == len(items) else None


def _is_annotated(path: str, options: ReadOptions) -> bool:
    try:
        gather(entries(path, options), options)
    except NoAnnotations:
        return False
    return True


def with_documents(paths: list[str], options: ReadOptions) -> tuple[list[str], ReadOptions]:
    """The annotated paths. Beside a table that only names its texts, those with no annotations hold these texts."""
    hopeful = replace(options, documents=tuple(paths))
    tables = [path for path in paths if paths[1:] and is_table_of_documents(path, hopeful)]
    raw = [path for path in paths if tables and path not in tables and not _is_annotated(path, options)]
    return [path for path in paths if path not in raw], replace(options, documents=(*options.documents, *raw))


def _in_layer(sentence: Sentence, layer: str | int | None, name: str, number: int) -> Sentence:
    """A copy, whose labels spell `layer`."""
    if len(sentence.words) != len(sentence.labels):
        raise DataError(name, number, f"{len(sentence.words)} words have {len(sentence.labels)} labels; give each one.")
    if layer in (None, sentence.layer):
        return replace(sentence, lines=sentence.lines if any(sentence.lines) else [number])
    if layer not in sentence.other_layers:
        known = ", ".join([sentence.layer, *sentence.other_layers])
        raise MissingLayer(name, number, f"there is no annotation layer {quote(layer)}; choose from {known}.")
    marks = [Mark(*span, number) for span in sentence.other_layers[str(layer)]]
    return replace(Sentence.from_text(sentence.text, marks, source=name, line=number), layer=str(layer))


def _items(items: Iterable[object], name: str, options: ReadOptions) -> Iterator[tuple[str, Entry]]:
    given = list(items)
    if all(isinstance(item, Mapping) for item in given):
        yield from ((name, entry) for entry in record_entries(enumerate(given, 1), name, options, "jsonl"))
        return
    for number, item in enumerate(given, 1):
        document = Document([item]) if isinstance(item, Sentence) else item
        if not isinstance(document, Document):
            raise TypeError(f"{name}: item {number} is {quote(item)}; give only Documents, only dicts or only paths.")
        for index, sentence in enumerate(document.sentences):
            own = _in_layer(sentence, options.tag_column, name, number)
            entry = Entry(own, "documents", index == 0, id=document.id, meta=document.meta, cells=document.cells)
            yield document.source or name, entry


def _frame(frame: "DataFrame", name: str, options: ReadOptions) -> Iterator[Entry]:
    """A row is a text if some cell holds a list, and otherwise a word."""
    if not frame.columns.is_unique:
        raise DataError(name, None, "two columns have the same name; rename one.")
    records = json.loads(frame.to_json(orient="records", date_format="iso", default_handler=str))
    if any(isinstance(cell, list | dict) for record in records for cell in record.values()):
        return record_entries(enumerate(records, 1), name, options, "dataframe")
    lines = frame.to_csv(index=False, lineterminator="\n").split("\n")
    return column_entries(enumerate(lines, 1), name, replace(options, format="csv"))


def read_data(data: Data, name: str, options: ReadOptions) -> Corpus:
    """`name` stands for a file's name in messages, and an item's number for its line."""
    expected = None
    if paths := paths_of(data):
        paths, options = with_documents(paths, options)
        stream: Iterable[tuple[str, Entry]] = (one for path in paths for one in entries(path, options))
    elif is_a(data, "datasets", "Dataset"):
        stream = ((name, entry) for entry in read_dataset(data, name, options))
    elif is_a(data, "pandas", "DataFrame"):
        stream = ((name, entry) for entry in _frame(data, name, options))  # type: ignore[arg-type]
    elif isinstance(data, Document) or (isinstance(data, Iterable) and not isinstance(data, Mapping | bytes)):
        stream = list(_items([data] if isinstance(data, Document) else data, name, options))
        expected = "plain" if any(entry.sentence.plain for _, entry in stream) else None
    else:
        kinds = "a path, Documents, a data set or a DataFrame"
        raise TypeError(f"{name} must be {kinds}, but is a {type(data).__name__}. Of several splits, choose one.")
    return gather(stream, options, expected)
