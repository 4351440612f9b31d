"""One record of an annotation tool's export: Prodigy, doccano, spaCy, Label Studio, or `localcrf tag`."""

from collections.abc import Callable, Mapping
from typing import Any

from ..column_names import find_name
from ..documents import Sentence
from ..marks import Mark, agrees, from_utf16, utf16_offsets
from ..problems import DataError, Repair, quote
from .contract import NO_SPANS, Entry, ReadOptions, Row

Record = Mapping[str, Any]  # As `json` gives it.
EXPORTS = ("prodigy", "doccano", "spacy", "label-studio", "spans")
_SPAN_FIELDS = ("spans", "entities", "label", "labels")


def identity(record: Record, *used: str | None) -> tuple[str | int | None, Record]:
    """A record's id, and its fields other than that and those that were `used`."""
    given = record.get("id")
    return given if isinstance(given, str | int) else None, {k: v for k, v in record.items() if k not in ("id", *used)}


def _first(item: Record, *keys: str) -> object:
    return next((item[key] for key in keys if key in item), None)


def _offset(value: object) -> int | None:
    if isinstance(value, str):
        return int(value) if value.isdecimal() and len(value) < 10 else None
    return value if type(value) is int else int(value) if type(value) is float and value.is_integer() else None


def _marks(item: object, source: str, line: int) -> list[Mark]:
    """A span in any tool's shape. Label Studio may give one several types."""
    triple = isinstance(item, list) and len(item) == 3 and dict(zip(("start", "end", "label"), item, strict=True))
    fields = triple or (item if isinstance(item, dict) else {})
    start, end = _offset(_first(fields, "start", "start_offset")), _offset(_first(fields, "end", "end_offset"))
    given, text = _first(fields, "label", "labels", "entity_group", "type"), fields.get("text")
    kinds = [one.strip() if isinstance(one, str) else "" for one in (given if isinstance(given, list) else [given])]
    if start is None or end is None or not kinds or not all(kinds):
        raise DataError(source, line, f"{quote(item)} is no span; give it two whole-number offsets and a named label.")
    return [Mark(start, end, kind, line, text if isinstance(text, str) else None) for kind in kinds]


def _dicts(value: object, name: str, source: str, line: int) -> list[Record]:
    if not isinstance(value, list) or not all(isinstance(item, dict) for item in value):
        raise DataError(source, line, f"{name!r} must be a list of objects, but is {quote(value)}; export it again.")
    return value


def _label_studio(task: Record, source: str, line: int) -> tuple[list[object] | None, list[Repair]]:
    """The spans of a task's ground truth, or else of its last annotation; None if it has none."""
    key = next((key for key in ("annotations", "completions", "predictions") if key in task), "annotations")
    kept = [one for one in _dicts(task.get(key, []), key, source, line) if not one.get("was_cancelled")]
    if not kept:
        return None, []
    chosen = next((one for one in kept if one.get("ground_truth")), kept[-1])
    results = _dicts(chosen.get("result", []), "result", source, line)
    values = [(result.get("type"), result.get("value")) for result in results]  # Also choices and relations.
    spans = [value for kind, value in values if kind == "labels" or (isinstance(value, dict) and "labels" in value)]
    several = Repair(source, line, "several annotations", f"one of {len(kept)} is used: the ground truth, or the last")
    return spans, [several] * (len(kept) > 1)


def _guess_tool(record: Record, key: str | None) -> str:
    if "answer" in record or key == "spans":
        return "prodigy"
    first = record[key][0] if key and isinstance(record[key], list) and record[key] else None
    if isinstance(first, dict):
        return "doccano" if "start_offset" in first else "label-studio" if "labels" in first else "spans"
    return "doccano" if key in ("label", "labels") or "relations" in record else "spans"


def read_export(record: object, source: str, line: int, options: ReadOptions) -> Entry:
    repairs: list[Repair] = []
    tool, left_out, key = None, "", None
    if isinstance(record, list) and len(record) == 2 and isinstance(record[1], dict):
        tool, record = "spacy", {"text": record[0], "entities": record[1].get("entities", [])}
    if not isinstance(record, dict):
        raise DataError(source, line, f"{quote(record)} is no record; give each text an object, as docs/data.md shows.")
    text_names = ["text", "data", "content", "sentence"] if options.word_column is None else [str(options.word_column)]
    if isinstance(record.get("data"), dict):
        tool, fields = "label-studio", record["data"]
        text_names += list(fields) if len(fields) == 1 else []
        spans, repairs = _label_studio(record, source, line)
        left_out = "cancelled or not annotated" if spans is None else ""
    else:
        fields = record
        key = find_name(record, _SPAN_FIELDS if options.tag_column is None else [str(options.tag_column)])
        tool, spans = tool or _guess_tool(record, key), record[key] if key else None
        answer = str(record.get("answer", "accept")).strip().lower()
        if answer not in ("accept", "reject", "ignore") and options.tagged:
            raise DataError(source, line, f"the answer {quote(answer)} is unknown; make it accept, reject or ignore.")
        if answer != "accept":
            left_out = "not accepted"
        elif key is None and "answer" not in record:
            left_out = NO_SPANS
    tool = options.format if options.format in EXPORTS else tool
    text_key = find_name(fields, text_names)
    text = fields.get(text_key)
    if not isinstance(text, str):
        raise DataError(
            source, line, f"no text or list of words in {quote(list(fields))}; name it with --text_column_name."
        )

    if left_out or not options.tagged or spans is None:
        spans = []
    if not isinstance(spans, list):
        raise DataError(source, line, f"the spans must be a list, but are {quote(spans)}; see --label_column_name.")
    marks = [mark for item in spans for mark in _marks(item, source, line)]
    if marks and not text.isascii() and (tool == "doccano" or not all(agrees(mark, text) for mark in marks)):
        marks = list(map(from_utf16(text), marks))
    sentence = Sentence.from_text(text, None if left_out else marks, options.rule, source, line)
    own_id, meta = identity({"id": record.get("id")} | fields, text_key, key)
    return Entry(sentence, tool, repairs=repairs, left_out=left_out, id=own_id, meta=meta)


def _spans(row: Row) -> dict[str, object]:
    return {"text": row.sentence.text, "entities": row.entities} | dict(row.extra)


def _doccano(row: Row) -> dict[str, object]:
    units = utf16_offsets(row.sentence.text)
    spans = [[units[one["start"]], units[one["end"]], one["entity_group"]] for one in row.entities]
    return {"text": row.sentence.text, "label": spans} | dict(row.extra)


def _prodigy(row: Row) -> dict[str, object]:
    """With its own tokens, so that Prodigy's tokenizer cannot reject a span."""
    text, offsets = row.sentence.text, row.sentence.offsets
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


def _label_studio_task(row: Row) -> dict[str, object]:
    """For the names of Label Studio's own NER template: Labels `label` on Text `text`."""
    results = []
    for number, one in enumerate(row.entities):
        value = {"start": one["start"], "end": one["end"], "text": one["word"], "labels": [one["entity_group"]]}
        result = {"id": f"span{number}", "from_name": "label", "to_name": "text", "type": "labels", "value": value}
        results.append(result | ({"score": one["score"]} if "score" in one else {}))
    data = {"text": row.sentence.text} | dict(row.extra)
    if row.predicted is None:
        return {"data": data, "annotations": [{"result": results}]}
    return {"data": data, "predictions": [{"model_version": "localcrf", "result": results}]}


WRITERS: dict[str, Callable[[Row], dict[str, object]]] = {
    "spans": _spans,
    "label-studio": _label_studio_task,
    "doccano": _doccano,
    "prodigy": _prodigy,
}
