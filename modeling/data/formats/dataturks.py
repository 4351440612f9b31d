"""Dataturks' JSON Lines: `content`, and an `annotation` whose `points` include their ends."""

from collections.abc import Iterator

from .contract import Claim, Entry, Format, ReadOptions, Records
from .json_files import read_json
from .offsets import Texts
from .span_fields import as_record, identified, marks_of, objects, text_field


def _claims(record: object) -> Claim:
    return Claim.NAME if isinstance(record, dict) and {"content", "annotation"} <= record.keys() else Claim.NONE


def _read(records: Records, source: str, options: ReadOptions) -> Iterator[Entry]:
    texts = Texts(source, options, "dataturks")
    for line, value in records:
        record = as_record(value, source, line)
        key = text_field(record, source, line, options)
        given = record.get("annotation")
        spans = [
            {**point, "label": one.get("label")}
            for one in objects(given or [], "annotation", source, line)
            for point in objects(one.get("points"), "points", source, line)
            if one.get("label") != []  # A selection whose label was taken off again.
        ]
        marks = [mark._replace(end=mark.end + 1) for mark in marks_of(spans, source, line)]
        yield identified(texts.entry(record[key], None if given is None else marks, line), record, key, "annotation")


FORMATS = [Format("dataturks", read_json, claims_record=_claims, read_records=_read)]
