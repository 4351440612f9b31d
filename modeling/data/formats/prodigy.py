"""Prodigy's `db-out`: whole annotations, and yes-or-no answers about single spans."""

from collections.abc import Iterator
from dataclasses import replace

from ..marks import Mark
from ..problems import DataError, quote
from .contract import Claim, Entry, Format, ReadOptions, Record, Records, Row, json_lines
from .json_files import read_json
from .offsets import Texts, leave_unknown
from .span_fields import as_record, identified, marks_of, spans_field, text_entry, text_field

_NOT_ACCEPTED = "not accepted"


def _claims(record: object) -> Claim:
    if not isinstance(record, dict) or not isinstance(record.get("text"), str):
        return Claim.NONE
    if "_input_hash" in record or "answer" in record:
        return Claim.NAME
    return Claim.LOOSE if isinstance(record.get("spans"), list) else Claim.NONE


def _answer(record: Record, source: str, line: int) -> str:
    answer = str(record.get("answer", "accept")).strip().lower()
    if answer not in ("accept", "reject", "ignore"):
        raise DataError(source, line, f"the answer {quote(answer)} is unknown; make it accept, reject or ignore.")
    return answer


def _is_yes_or_no(record: Record) -> bool:
    spans = record.get("spans")
    judged = isinstance(spans, list) and any(isinstance(one, dict) and "answer" in one for one in spans)
    return judged or (record.get("_view_id") == "ner" and bool(spans))


def _read(records: Records, source: str, options: ReadOptions) -> Iterator[Entry]:
    texts = Texts(source, options, "prodigy")
    asked: dict[str, tuple[int, Record, dict[tuple[int, int, str], Mark]]] = {}  # Yes-or-no answers, by their text.
    whole: set[str] = set()
    for line, value in records:
        record = as_record(value, source, line)
        text = record[text_field(record, source, line, options)]
        if not options.tagged:
            yield text_entry(texts, record, line)
        elif _is_yes_or_no(record):
            accepted = asked.setdefault(text, (line, record, {}))[2]
            marks_of(record["spans"], source, line)
            for span in record["spans"]:
                if _answer(span if isinstance(span, dict) and "answer" in span else record, source, line) == "accept":
                    accepted |= {mark[:3]: mark for mark in marks_of([span], source, line)}
        elif _answer(record, source, line) != "accept":
            yield replace(texts.entry(text, None, line), left_out=_NOT_ACCEPTED)
        else:
            whole.add(text)
            omitted = "answer" in record and options.tag_column is None and not spans_field(record, options)
            yield text_entry(texts, {**record, "spans": []} if omitted else record, line)
    for text, (line, record, accepted) in asked.items():
        entry = identified(texts.entry(text, list(accepted.values()), line), record, "text", "spans")
        note = "the answers are yes or no to single spans, so the other words count as unknown"
        reason = "also annotated whole" if text in whole else "" if accepted else _NOT_ACCEPTED
        leave_unknown(entry.sentence, [(0, len(text))])
        yield replace(entry, left_out=reason, notes=[*entry.notes, note])


def _record(row: Row) -> dict[str, object]:
    """Give a record its own tokens, so that Prodigy's tokenizer cannot reject a span."""
    text = row.sentence.text
    offsets = row.sentence.offsets
    tokens = [
        {"text": text[start:end], "start": start, "end": end, "id": index, "ws": text[end : end + 1].isspace()}
        for index, (start, end) in enumerate(offsets)
    ]
    spans = [
        {
            "start": offsets[first][0],
            "end": offsets[last - 1][1],
            "token_start": first,
            "token_end": last - 1,
            "label": kind,
        }
        for first, last, kind in row.sentence.spans
    ]
    return {"text": text, "tokens": tokens, "spans": spans} | ({"meta": row.extra} if row.extra else {})


FORMATS = [Format("prodigy", read_json, claims_record=_claims, read_records=_read, write=json_lines(_record))]
