"""The fields of JSON records that hold a text, its spans and its id, under the names that tools give them."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

from ..column_names import find_name
from ..marks import Mark
from ..problems import DataError, quote
from .contract import NO_SPANS, Entry, ReadOptions, Record, Row
from .offsets import Texts

SPAN_FIELDS = ("spans", "entities", "label", "labels", "ents", "annotations", "entity_mentions", "ner")
_TEXT_FIELDS = ("text", "data", "content", "sentence")
_NOT_SPANS = {"tokens", "words", "sents", "sentences", "relations", "comments", "relationmentions", "options"}
_STARTS = ("start", "start_offset", "startOffset", "start_char", "begin", "from", "BeginOffset")
_ENDS = ("end", "end_offset", "endOffset", "end_char", "to", "EndOffset")
_TYPES = ("label_name", "label", "labels", "entity_group", "type", "entity_type", "entity", "tag", "kind", "Type")


def _first(item: Record, keys: Iterable[str]) -> Any:  # noqa: ANN401
    return next((item[key] for key in keys if key in item), None)


def _offset(value: object) -> int | None:
    if isinstance(value, str):
        return int(value) if value.isdecimal() and len(value) < 10 else None
    return value if type(value) is int else int(value) if type(value) is float and value.is_integer() else None


def as_marks(item: object, line: int) -> list[Mark]:
    """A span in any tool's shape; nothing if it is none. Label Studio may give one several types."""
    triple = isinstance(item, list) and len(item) in (3, 4) and dict(zip(("start", "end", "label"), item, strict=False))
    fields = triple or (item if isinstance(item, dict) else {})
    pair, text = _first(fields, ("span", "offsets")), fields.get("text")
    if isinstance(pair, list) and len(pair) == 2:
        fields, text = {"start": pair[0], "end": pair[1]} | fields, text or fields.get("name")
    start, end, given = _offset(_first(fields, _STARTS)), _offset(_first(fields, _ENDS)), _first(fields, _TYPES)
    kinds = [one.strip() if isinstance(one, str) else "" for one in (given if isinstance(given, list) else [given])]
    if start is None or end is None or not all(kinds):
        return []
    return [Mark(start, end, kind, line, text if isinstance(text, str) else None) for kind in kinds]


def marks_of(spans: object, source: str, line: int, names: Sequence[str] | None = None) -> list[Mark]:
    """`names` are those of types that the file gives as numbers."""
    if not isinstance(spans, list | None):
        raise DataError(source, line, f"the spans must be a list, but are {quote(spans)}; see --label_column_name.")
    marks = []
    for item in spans or ():
        numbered = isinstance(item, dict) and type(item.get("label")) is int
        if numbered and names and 0 <= item["label"] < len(names):
            item = item | {"label": names[item["label"]]}
        if not (found := as_marks(item, line)):
            fix = (
                "name the types, from 0, with --tag_names"
                if numbered
                else "give it two whole-number offsets and a named label"
            )
            raise DataError(source, line, f"{quote(item)} is no span; {fix}.")
        marks += found
    return marks


def _is_span_like(item: object) -> bool:
    values = list(item.values()) if isinstance(item, dict) else item if isinstance(item, list) else []
    return bool(as_marks(item, 0)) or (sum(type(one) is int for one in values) > 1 and str in map(type, values))


def span_like_fields(record: Record, *used: str | None) -> dict[str, int]:
    """The lists of span-like objects other than those that were `used`, with their lengths."""
    lists = {key: value for key, value in record.items() if isinstance(value, list) and value and key not in used}
    plain = {key: key.casefold().replace("_", "") for key in lists}
    return {key: len(own) for key, own in lists.items() if plain[key] not in _NOT_SPANS and _is_span_like(own[0])}


def objects(value: object, name: str, source: str, line: int) -> list[Record]:
    if not isinstance(value, list) or not all(isinstance(item, dict) for item in value):
        raise DataError(source, line, f"{name!r} must be a list of objects, but is {quote(value)}; export it again.")
    return value


def as_record(value: object, source: str, line: int) -> Record:
    if not isinstance(value, dict):
        raise DataError(source, line, f"{quote(value)} is no record; give each text an object, as docs/data.md shows.")
    return value


def is_missing(cell: object) -> bool:
    """None, or the NaN or NA of a table."""
    return cell is None or type(cell).__name__ in ("NAType", "NaTType") or (isinstance(cell, float) and cell != cell)


def text_field(record: Record, source: str, line: int, options: ReadOptions, *more: str) -> str:
    key = find_name(record, [*_TEXT_FIELDS, *more] if options.word_column is None else [str(options.word_column)])
    if key is None or not (isinstance(record[key], str) or (not options.tagged and is_missing(record[key]))):
        problem = f"no text or list of words in {quote(list(record))}; name it with --text_column_name."
        raise DataError(source, line, problem)
    return key


def spans_field(record: Record, options: ReadOptions) -> str | None:
    if options.tag_column is not None:
        return find_name(record, [str(options.tag_column)])
    # A `label` that is no list is the text's class, if the spans stand beside it.
    return find_name([key for key in record if isinstance(record[key], list)], SPAN_FIELDS) or find_name(
        record, SPAN_FIELDS
    )


def first_span(record: object) -> Mapping[str, object]:
    """The first object in any of a record's lists of spans."""
    lists = (own for key, own in record.items() if key in span_like_fields(record)) if isinstance(record, dict) else ()
    return next((own[0] for own in lists if isinstance(own[0], dict)), {})


def identified(entry: Entry, record: Record, *used: str | None) -> Entry:
    """With the record's id, and its fields other than those that were `used`."""
    name = next((key for key in ("id", "ID", "Id") if isinstance(record.get(key), str | int)), "")
    meta = {key: value for key, value in record.items() if key not in (name, *used) and (key, value) != ("id", None)}
    return replace(entry, id=record.get(name) if name else None, meta=meta, unread=span_like_fields(record, *used))


def _by_layer(spans: object, source: str, line: int) -> dict[str, list[Mark]]:
    """Empty unless each span names its layer, as those of a model with several do."""
    layers: dict[str, list[Mark]] = {}
    if isinstance(spans, list) and all(
        isinstance(one, dict) and "entity_group" in one and "layer" in one for one in spans
    ):
        for one in spans:
            layers.setdefault(str(one["layer"]), []).extend(marks_of([one], source, line))
    return layers


def text_entry(texts: Texts, value: object, line: int, key: str | None = None) -> Entry:
    """From a record with a text and a list of spans."""
    source, options = texts.source, texts.options
    record = as_record(value, source, line)
    text_key, key = text_field(record, source, line, options), key or spans_field(record, options)
    usual = key or spans_field(record, replace(options, tag_column=None))
    if usual and options.tagged and (layers := _by_layer(record[usual], source, line)):
        return identified(texts.entry(record[text_key], layers, line), record, text_key, usual)
    if key and not options.tagged and record[key] != [] and key not in span_like_fields(record):
        key = None  # It is one of the text's other fields.
    marks = marks_of(record[key], source, line, options.tag_names) if key and options.tagged else []
    entry = texts.entry("" if is_missing(record[text_key]) else record[text_key], marks if key else None, line, key)
    return identified(entry if key else replace(entry, left_out=NO_SPANS), record, text_key, key)


def with_entities(row: Row) -> dict[str, object]:
    """What `localcrf tag` writes."""
    return {"text": row.sentence.text, "entities": row.entities} | dict(row.extra)
