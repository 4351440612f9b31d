"""Files with a record a text: JSON, JSON Lines, Parquet and `datasets` data sets."""

import json
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import chain, islice
from typing import TYPE_CHECKING

from ..column_names import TAG_NAMES, find_name
from ..problems import DataError, quote
from ..text_files import MAX_JSON, MAX_LINE, open_bytes, read_lines, read_text, suffix_of
from . import claimant, known_formats
from .contract import Claim, Entry, Format, ReadOptions, Row, Sample, json_lines, json_text
from .nested_records import holds_records, unwrapped
from .span_fields import with_entities
from .tagged_words import plain_records, with_tags

if TYPE_CHECKING:
    from datasets import Dataset, Features

_JSON_START = re.compile(r'\s*(\{\s*"[^"]*"\s*:|\[\s*(\{\s*"|\[\s*"|"[^"]*"\s*,))')
SAMPLE_RECORDS = 500  # A file's format is judged by its first records, so that the rest can stream.
_CONTAINERS = (None, "jsonl", "parquet", "table", "yaml")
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
    line = first_line
    counted = 0
    while (at := _GAP.match(text, at).end()) < stop:  # type: ignore[union-attr]
        line = line + text.count("\n", counted, at)
        counted = at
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


def record_entries(
    records: Iterable[tuple[int, object]], source: str, options: ReadOptions, format: str
) -> Iterator[Entry]:
    """By the format that claims the records. `format` names their container, for where none does."""

    def is_claimed(record: object) -> bool:
        claims = (one.claims_record(record) for one in known_formats().values() if one.claims_record)
        return any(claim >= Claim.SHAPE for claim in claims)

    rest = iter(records)
    sample = []
    size = 0
    first = list(islice(rest, 2))
    rest = chain(first, rest)
    if first and holds_records(first, source, options, is_claimed):
        rest = unwrapped(rest, source, options, is_claimed)
    for line, record in islice(rest, SAMPLE_RECORDS):
        sample.append((line, record))
        size += (
            sum(len(one) for one in record.values() if isinstance(one, str | list)) if isinstance(record, dict) else 0
        )
        if size > MAX_LINE:
            break

    def claim(one: Format) -> Claim:
        wanted = one.claims_record and (options.tagged or not one.only_annotated)
        claims = (one.claims_record(record) for _, record in sample if wanted and one.claims_record)
        return max(claims, default=Claim.NONE)

    named = None if options.format in _CONTAINERS else known_formats()[str(options.format)]
    tool = named or claimant(source, claim)
    if tool and tool.read_records:
        yield from tool.read_records(chain(sample, rest), source, options)
    else:
        yield from plain_records(chain(sample, rest), source, options, format)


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
        with open_bytes(path) as content:
            file = pyarrow.parquet.ParquetFile(content)
            options = _with_names(Features.from_arrow_schema(file.schema_arrow), options)
            rows = (row for batch in file.iter_batches(256) for row in batch.to_pylist())
            yield from record_entries(enumerate(rows, 1), path, options, "parquet")
    except DataError:
        raise
    except (pyarrow.ArrowException, OSError, ValueError, KeyError, TypeError) as error:
        raise DataError(
            path, None, f"this is not a whole Parquet file ({quote(str(error))}); export it again."
        ) from None


def _starts_as_json(sample: Sample) -> Claim:
    return Claim.NAME if _JSON_START.match("".join(sample.lines[:5])) else Claim.NONE


def _words_line(row: Row, scheme: str, starts_document: bool) -> str:
    return json_text(with_tags(row, scheme)) + "\n"


FORMATS = [
    Format("jsonl", read_json, (".json", ".jsonl", ".jsonlines", ".ndjson"), _starts_as_json, True, write=_words_line),
    Format("parquet", read_parquet, (".parquet",), by_suffix_alone=True),
    Format("spans", read_json, write=json_lines(with_entities)),
]
