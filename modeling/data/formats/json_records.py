"""Files with a record a text: JSON, JSON Lines, Parquet and `datasets` data sets."""

import json
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import chain, islice
from typing import TYPE_CHECKING

from ...schemes import UNKNOWN
from ..column_names import TAG_NAMES, WORD_NAMES, find_name, name_tag
from ..documents import Sentence
from ..problems import DataError, quote
from ..tag_spellings import spelt
from ..text_files import MAX_JSON, MAX_LINE, MAX_WORDS, read_lines, read_text, suffix_of
from .annotation_tools import EXPORTS, WRITERS, Record, identity, read_export
from .contract import Entry, Format, ReadOptions, Row, json_text

if TYPE_CHECKING:
    from datasets import Dataset, Features

_JSON_START = re.compile(r'\s*(\{\s*"[^"]*"\s*:|\[\s*(\{\s*"|\[\s*"|"[^"]*"\s*,))')
_GAP = re.compile(r"[\s,]*")
_DECODER = json.JSONDecoder()


def _decode(text: str, at: int, path: str, first_line: int) -> tuple[object, int]:
    try:
        return _DECODER.raw_decode(text, at)
    except json.JSONDecodeError as error:
        line = first_line + min(error.lineno - 1, text.rstrip().count("\n"))
        raise DataError(
            path, line, f"bad JSON at column {error.colno} ({error.msg}); mend it, or export again."
        ) from None
    except (RecursionError, ValueError):
        problem = "the JSON is nested too deeply (the limit is about 1,000), or has a huge number; flatten it."
        raise DataError(path, first_line + text.count("\n", 0, at), problem) from None


def _values(text: str, path: str, first_line: int) -> Iterator[tuple[int, object]]:
    """The records in `text` with their lines: values one after another, or the items of a list of records."""
    opening = re.match(r"\s*\[(?=\s*[\[\]{])", text)
    at, stop = (opening.end(), len(text.rstrip()) - 1) if opening else (0, len(text))
    line, counted = first_line, 0
    while (at := _GAP.match(text, at).end()) < stop:  # type: ignore[union-attr]
        line, counted = line + text.count("\n", counted, at), at
        value, at = _decode(text, at, path, first_line)
        yield line, value
    if opening and text[at:].strip() != "]":
        raise DataError(path, line, "the list has no closing ]; the file was cut short, so export it again.")


def _json_records(path: str, options: ReadOptions) -> Iterator[tuple[int, object]]:
    limit = MAX_JSON if suffix_of(path) == ".json" else MAX_LINE
    lines = ((number, line) for number, line in read_lines(path, options.encoding, limit) if line.strip())
    first = list(islice(lines, 1))
    if first and not re.match(r'\s*(\{.*\}|\[\s*".*\]),?\s*$', first[0][1]):  # Not a record a line.
        yield from _values(read_text(path, options.encoding, MAX_JSON), path, 1)
        return
    for number, line in chain(first, lines):
        yield from _values(line, path, number)


def _list_field(record: Record, chosen: str | int | None, usual: Iterable[str]) -> str | None:
    lists = [
        key
        for key, value in record.items()
        if isinstance(value, list) and not any(isinstance(item, dict | list) for item in value)
    ]
    return find_name(lists, usual if chosen is None else [str(chosen)])


def _word_record(record: Record, key: str, source: str, line: int, options: ReadOptions) -> Sentence:
    words = record[key]
    if not all(isinstance(word, str) for word in words):
        raise DataError(source, line, f"{key!r} must hold only strings, but is {quote(words)}; quote each word.")
    if len(words) > MAX_WORDS:
        raise DataError(source, line, f"the sentence is over the limit of {MAX_WORDS:,} words; split it.")

    def column(chosen: str | int | None, flag: str) -> list[str]:
        name = _list_field(record, chosen, TAG_NAMES)
        if name is None:
            raise DataError(source, line, f"no list of tags among {quote(list(record))}; name it with {flag}.")
        if len(record[name]) != len(words):
            raise DataError(source, line, f"{len(words)} words have {len(record[name])} tags; give each word one.")
        tags = [UNKNOWN if tag in (None, -1, -100) else str(tag).strip() for tag in record[name]]
        if "" in tags:
            raise DataError(source, line, f"word {tags.index('') + 1} has an empty tag; fill it in (? is unknown).")
        return tags

    sentence = Sentence(words, [UNKNOWN] * len(words), lines=[line])
    if options.tagged:
        tags = column(options.tag_column, "--label_column_name")
        sentence.labels = [name_tag(tag, options.tag_names, source, line) for tag in tags]
    if options.pos_column is not None:
        tags = column(options.pos_column, "--pos_column_name")
        sentence.pos = [name_tag(tag, options.pos_names, source, line) for tag in tags]
    return sentence


def _words_field(record: Record, options: ReadOptions) -> str | None:
    """The field of words, unless the record is a text with spans."""
    has_spans = "text" in record and any(name in record for name in ("spans", "entities", "answer"))
    if options.format not in (None, "jsonl", "parquet") or (
        has_spans and not _list_field(record, options.tag_column, TAG_NAMES)
    ):
        return None
    return _list_field(record, options.word_column, WORD_NAMES)


def record_entries(
    records: Iterable[tuple[int, object]], source: str, options: ReadOptions, format: str
) -> Iterator[Entry]:
    document = None
    for line, record in records:
        key = _words_field(record, options) if isinstance(record, dict) else None
        if key is None or not isinstance(record, dict):
            yield read_export(record, source, line, options)
            continue
        before, document = document, record.get("document_id", record.get("doc_id"))
        own_id, meta = identity(
            record, key, _list_field(record, options.tag_column, TAG_NAMES), "document_id", "doc_id"
        )
        sentence, starts = _word_record(record, key, source, line, options), document is None or document != before
        yield Entry(sentence, format, starts, id=own_id if document is None else document, meta=meta)


def read_json(path: str, options: ReadOptions) -> Iterator[Entry]:
    return record_entries(_json_records(path, options), path, options, "jsonl")


def _with_names(features: "Features", options: ReadOptions) -> ReadOptions:
    """Take the names of integer tags from `ClassLabel` columns."""

    def names(wanted: Sequence[str]) -> Sequence[str] | None:
        return getattr(getattr(features.get(find_name(features, wanted)), "feature", None), "names", None)

    tags = options.tag_names or names(TAG_NAMES if options.tag_column is None else [str(options.tag_column)])
    return replace(options, tag_names=tags, pos_names=names([str(options.pos_column)]))


def read_dataset(dataset: "Dataset", source: str, options: ReadOptions) -> Iterator[Entry]:
    """A `datasets.Dataset`; a record's row stands for its line."""
    return record_entries(enumerate(dataset, 1), source, _with_names(dataset.features, options), "dataset")


def read_parquet(path: str, options: ReadOptions) -> Iterator[Entry]:
    import pyarrow.parquet
    from datasets import Features

    try:
        file = pyarrow.parquet.ParquetFile(path)
        options = _with_names(Features.from_arrow_schema(file.schema_arrow), options)
        rows = (row for batch in file.iter_batches(256) for row in batch.to_pylist())
        yield from record_entries(enumerate(rows, 1), path, options, "parquet")
    except DataError:
        raise
    except (pyarrow.ArrowException, OSError, ValueError, KeyError, TypeError) as error:
        raise DataError(
            path, None, f"this is not a whole Parquet file ({quote(str(error))}); export it again."
        ) from None


def starts_as_json(lines: Sequence[str], options: ReadOptions) -> bool:
    return bool(_JSON_START.match("".join(lines[:5])))


def _words_line(row: Row, scheme: str, starts_document: bool) -> str:
    record = {"tokens": row.sentence.words, "tags" if row.sentence.plain else "ner_tags": spelt(row.sentence, scheme)}
    return json_text({**record, **({} if row.document is None else {"document_id": row.document}), **row.extra}) + "\n"


def _line_writer(tool: str) -> Callable[[Row, str, bool], str] | None:
    return (lambda row, scheme, starts_document: json_text(WRITERS[tool](row)) + "\n") if tool in WRITERS else None


FORMATS = [
    Format("jsonl", read_json, (".json", ".jsonl", ".ndjson"), starts_as_json, _words_line),
    Format("parquet", read_parquet, (".parquet",)),
    *(Format(tool, read_json, write=_line_writer(tool), one_list=tool == "label-studio") for tool in EXPORTS),
]
