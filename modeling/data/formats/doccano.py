"""doccano's JSON Lines: `label` triples, `entities` objects, or the `annotations` of its older versions."""

from collections.abc import Iterator
from dataclasses import replace

from .contract import Claim, Entry, Format, ReadOptions, Records, Row, json_lines
from .json_files import read_json
from .offsets import UTF16, Texts, counted
from .span_fields import first_span, text_entry


def _claims(record: object) -> Claim:
    if not isinstance(record, dict) or "answer" in record:
        return Claim.NONE
    labels = record.get("label", record.get("labels"))
    triples = isinstance(labels, list) and all(isinstance(item, list) for item in labels)
    has_text = any(isinstance(record.get(key), str) for key in ("text", "data"))
    return (
        Claim.SHAPE
        if has_text and (triples or "start_offset" in first_span(record) or "relations" in record)
        else Claim.NONE
    )


def _read(records: Records, source: str, options: ReadOptions) -> Iterator[Entry]:
    """It also exports the texts that nobody has opened, with no spans."""
    texts = Texts(source, options, "doccano", UTF16)
    for line, record in records:
        entry = text_entry(texts, record, line)
        yield replace(entry, doubtful=not entry.left_out and not entry.sentence.spans and not entry.repairs)


def _record(row: Row) -> dict[str, object]:
    units = counted(row.sentence.text, UTF16)
    spans = [[units[one["start"]], units[one["end"]], one["entity_group"]] for one in row.entities]
    return {"text": row.sentence.text, "label": spans} | dict(row.extra)


FORMATS = [Format("doccano", read_json, claims_record=_claims, read_records=_read, write=json_lines(_record))]
