"""Label Studio's exports: JSON, JSON-MIN and CSV. Each `Labels` control of the project is an annotation layer."""

import json
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import replace

from ..marks import Mark, fault_of
from ..problems import DataError, Repair
from .contract import Claim, Entity, Entry, Format, ReadOptions, Record, Records, Row, Sample, json_lines
from .json_files import read_json
from .offsets import Texts
from .span_fields import SPAN_FIELDS, as_record, first_span, identified, marks_of, objects, span_like_fields, text_field
from .text_tables import table_rows

_NAME = "label-studio"
_ADDRESS = re.compile(r"(\w+://|/data/|/tasks/)\S+")
_CSV_SPANS = re.compile(r'\{[^{}]*""labels""\s*:\s*\[')
_CSV_HEADER = re.compile(r'(^|[,;\t])"?annotation_id"?([,;\t]|$)', re.IGNORECASE)


def _claims(record: object) -> Claim:
    if not isinstance(record, dict):
        return Claim.NONE
    data = record.get("data")
    has_own = record.keys() & {"annotations", "completions", "predictions"} or not record.keys() & {*SPAN_FIELDS}
    has_data = isinstance(data, dict) and has_own and any(isinstance(one, str) for one in data.values())
    is_task = has_data or "annotation_id" in record or "labels" in first_span(record)
    return Claim.NAME if is_task and "answer" not in record else Claim.NONE


def _refuse_an_address(text: object, marks: list[Mark], source: str, line: int) -> None:
    """With valueType="url", the spans are in a file that the export lacks."""
    if _ADDRESS.fullmatch(str(text)) and any(mark.text is None or fault_of(mark, str(text)) for mark in marks):
        problem = "its text is only the address of a file; put that file's text in its place."
        raise DataError(source, line, problem)


def _task(texts: Texts, task: Record, line: int) -> Entry:
    """Read a task's ground truth, or else its last annotation."""
    source = texts.source
    fields = task["data"]
    key = next((key for key in ("annotations", "completions", "predictions") if key in task), "annotations")
    kept = [one for one in objects(task.get(key, []), key, source, line) if not one.get("was_cancelled")]
    chosen = next((one for one in kept if one.get("ground_truth")), kept[-1] if kept else {})
    results = [
        result
        for result in objects(chosen.get("result", []), "result", source, line)  # Also choices and relations.
        if result.get("type") == "labels" or (isinstance(result.get("value"), dict) and "labels" in result["value"])
    ]
    if not results and any("hypertextlabels" in str(one.get("type")) for one in chosen.get("result", [])):
        raise DataError(source, line, "its spans are in HTML, whose offsets depend on the browser; label a Text.")
    shown = [str(result.get("to_name")) for result in results]
    text_key = text_field(fields, source, line, texts.options, *shown, *(list(fields) if len(fields) == 1 else ()))
    layers: dict[str, list[Mark]] = {}
    for result, name in zip(results, shown, strict=True) if texts.options.tagged else ():
        if name != text_key and isinstance(fields.get(name), str):
            problem = f"it has spans in {name!r}, but the text is read from {text_key!r}; see --text_column_name."
            raise DataError(source, line, problem)
        layers.setdefault(str(result.get("from_name", "label")), []).extend(
            marks_of([result.get("value")], source, line)
        )
    _refuse_an_address(fields[text_key], [mark for marks in layers.values() for mark in marks], source, line)
    entry = texts.entry(fields[text_key], layers if kept else None, line)
    several = Repair(source, line, "several annotations", f"one of {len(kept)} is used: the ground truth, or the last")
    notes = ["the spans are a model's predictions, not annotations"] * (key == "predictions" and bool(kept))
    entry = replace(entry, repairs=[*entry.repairs, *[several] * (len(kept) > 1)], notes=[*entry.notes, *notes])
    return identified(entry, {"id": task.get("id")} | fields, text_key)


def _flat_task(texts: Texts, task: Record, line: int) -> Entry:
    """A task that was submitted with no span has no field of spans, but it has an annotator."""
    text_key = text_field(task, texts.source, line, texts.options)
    lists = {name: own for name, own in task.items() if isinstance(own, list) and own and isinstance(own[0], dict)}
    names = [
        name
        for name, own in lists.items()
        if "labels" in own[0] and "start" in own[0] or name in span_like_fields(task)
    ]
    layers = {name: marks_of(task[name], texts.source, line) for name in names}
    _refuse_an_address(task[text_key], [mark for marks in layers.values() for mark in marks], texts.source, line)
    submitted = layers or task.get("label") == [] or task.get("annotation_id") or task.get("annotator")
    return identified(texts.entry(task[text_key], layers if submitted else None, line), task, text_key, *names)


def _one_row_a_task(texts: Texts, records: Records) -> Iterator[tuple[int, Record, int]]:
    """JSON-MIN and CSV have a row for each annotation. Gives each task's last, and how many it has."""
    rows: dict[object, list[tuple[int, Record]]] = {}
    for line, value in records:
        task = as_record(value, texts.source, line)
        if task.get("annotation_id") and task.get("id") not in (None, ""):
            text = task[text_field(task, texts.source, line, texts.options)]
            rows.setdefault((str(task["id"]), text), []).append((line, task))
        elif rows:
            rows[len(rows)] = [(line, task)]
        else:
            yield line, task, 1
    for own in rows.values():
        yield *max(reversed(own), key=lambda row: str(row[1].get("annotation_id")).zfill(20)), len(own)


def _read(records: Records, source: str, options: ReadOptions) -> Iterator[Entry]:
    texts = Texts(source, options, _NAME)
    for line, task, count in _one_row_a_task(texts, records):
        entry = (_task if isinstance(task.get("data"), dict) else _flat_task)(texts, task, line)
        several = Repair(source, line, "several annotations", f"one of {count} is used: the last")
        yield replace(entry, repairs=[*entry.repairs, several]) if count > 1 else entry


def _is_table(sample: Sample) -> Claim:
    header = any(_CSV_HEADER.search(line.strip()) for line in sample.lines[:20])
    found = sample.suffix in (".csv", ".tsv") and (header or any(map(_CSV_SPANS.search, sample.lines)))
    return Claim.SURE if found else Claim.NONE


def _table_records(path: str, options: ReadOptions) -> Iterator[tuple[int, object]]:
    for line, row in table_rows(path, options):
        record: dict[str, object] = {key.casefold(): cell for key, cell in row.items()}
        for key, cell in row.items():
            if re.match(r'\s*\[\s*(\{\s*"(start|end|text|labels)"|\]\s*$)', cell):
                record[key.casefold()] = None
                with suppress(ValueError, RecursionError):
                    record[key.casefold()] = json.loads(cell)
                if record[key.casefold()] is None:
                    raise DataError(path, line, f"the spans in {key!r} are bad JSON; export the file again.")
        yield line, record


def _read_table(path: str, options: ReadOptions) -> Iterator[Entry]:
    return _read(_table_records(path, options), path, options)


def label_results(entities: Iterable[Entity], labels: str = "label", text: str = "text") -> list[dict[str, object]]:
    """The default names of the Labels and the Text are those of Label Studio's own NER template."""
    results: list[dict[str, object]] = []
    for number, one in enumerate(entities):
        value = {"start": one["start"], "end": one["end"], "text": one["word"], "labels": [one["entity_group"]]}
        result = {"id": f"span{number}", "from_name": labels, "to_name": text, "type": "labels", "value": value}
        results.append(result | ({"score": one["score"]} if "score" in one else {}))
    return results


def _record(row: Row) -> dict[str, object]:
    results = label_results(row.entities)
    data = {"text": row.sentence.text} | dict(row.extra)
    if row.predicted is None:
        return {"data": data, "annotations": [{"result": results}]}
    return {"data": data, "predictions": [{"model_version": "localcrf", "result": results}]}


FORMATS = [
    Format(_NAME, read_json, claims_record=_claims, read_records=_read, write=json_lines(_record), one_list=True),
    Format(f"{_NAME}-csv", _read_table, recognises=_is_table),
]
