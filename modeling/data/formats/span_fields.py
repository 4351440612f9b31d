"""The fields of JSON records that hold a text, its spans and its id, under the names that tools give them."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import groupby
from operator import itemgetter
from typing import Any

from ...schemes import UNKNOWN
from ..column_names import find_name
from ..documents import Coverage, Sentence
from ..marks import Mark
from ..problems import DataError, quote
from .contract import NO_SPANS, UNANNOTATED, Entry, ReadOptions, Record, Row
from .offsets import Texts, leave_unknown
from .span_shapes import Value, as_marks, key_with, key_words, values_in

SPAN_FIELDS = ("spans", "entities", "label", "labels", "ents", "annotations", "entity_mentions", "ner")
# Any other field of spans has one of these words in its name.
_SPAN_WORDS = {*SPAN_FIELDS, "span", "entity", "annotation", "mentions", "slots", "extractions", "tags", "output"}
_SPAN_WORDS |= {"mask", "pii"}
# A list of strings is one of names only if its key has one of these words, or is in capitals.
_TYPE_WORDS = {"per", "person", "people", "org", "organization", "organisation", "company", "companies", "loc"}
_TYPE_WORDS |= {"location", "place", "gpe", "misc", "date", "product"}
TEXT_FIELDS = ("text", "data", "content", "sentence", "body", "full_text", "document", "utterance", "utt")
_NOT_SPANS = {"tokens", "words", "sents", "sentences", "relations", "comments", "relationmentions", "options"}
_DEPTH = 6


def nested_fields(record: Record, depth: int = _DEPTH) -> dict[str, Any]:
    """Its own fields, and then those of the objects in it, by dotted paths. A list of one list counts as that list."""
    found = {str(key): value for key, value in record.items()}
    for key, value in list(found.items()) if depth else ():
        if isinstance(value, dict):
            found |= {f"{key}.{path}": own for path, own in nested_fields(value, depth - 1).items()}
        elif isinstance(value, list) and value and isinstance(value[-1], list) and _are_objects(value[-1]):
            found[key] = value[-1]  # Each annotator has a list.
    return found


def _are_objects(items: list[object]) -> bool:
    return all(isinstance(item, dict) for item in items)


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
    named = {key for key, own in lists.items() if isinstance(own[0], dict) and key_with(own[0], ["entity"])}
    wanted = (key for key in lists if plain[key] not in _NOT_SPANS or (key in named and plain[key] == "tokens"))
    return {key: len(lists[key]) for key in wanted if _is_span_like(lists[key][0])}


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
    wanted = [*TEXT_FIELDS, *more] if options.word_column is None else [str(options.word_column)]
    key = find_name(record, wanted[:1]) if not isinstance(record.get(wanted[0]), dict | list) else None
    key = key or find_name([key for key in record if isinstance(record[key], str)], wanted) or find_name(record, wanted)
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
    """Give an entry the record's id, and its fields other than those that were `used`."""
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


def _holds_labels(value: object) -> bool:
    """Whether it is a list of spans, or of labels by value. A list of bare strings is neither."""
    if isinstance(value, dict):
        return bool(value) and all(isinstance(own, list | str | None) for own in value.values())
    first = value[:1] if isinstance(value, list) else []
    return bool(first and (_is_span_like(first[0]) or values_in(first, "")))


def labels_field(fields: Record, options: ReadOptions) -> str | None:
    """Among `nested_fields`: the one that is asked for, or else the best named that holds labels."""
    if options.tag_column is not None:
        return spans_field(fields, options)
    named = [key for key in fields if not _SPAN_WORDS.isdisjoint(key_words(key))]
    lists = [key for key in named if isinstance(fields[key], list) and _holds_labels(fields[key])]
    with_offsets = list(span_like_fields({key: fields[key] for key in lists}))
    holding = with_offsets or lists or [key for key in named if _holds_labels(fields[key])]
    empty = [key for key in named if fields[key] in ([], {}) and key_words(key)[-1] in _SPAN_WORDS - {"tags"}]
    usual = spans_field(fields, options)
    if usual and (usual in holding or fields[usual] == [] or not (holding or empty)):
        return usual
    return min(holding or empty, key=lambda key: key.count("."), default=None)


def _text_among(fields: Record, labels: str | None, source: str, line: int, options: ReadOptions) -> str:
    """If no field is named as a text, that of an annotated record is its longest string."""
    strings = [key for key, value in fields.items() if isinstance(value, str) and not key.startswith(f"{labels}.")]
    inner = [key for key in strings if find_name([key.rpartition(".")[2]], TEXT_FIELDS)]
    longest = max(strings, key=lambda key: len(fields[key]), default=None) if labels else None
    return text_field(fields, source, line, options, *inner, *filter(None, [longest]))


def _are_strings(value: object) -> bool:
    return isinstance(value, list) and all(isinstance(one, str) for one in value)


def _lists_of_names(record: Record, text: str) -> dict[str, list[str]]:
    """The fields of a record such as `{"text": …, "PER": ["Mara Voss"]}`, and any others that look like them."""
    lists = {key: own for key, own in record.items() if _are_strings(own) and key.casefold() not in _NOT_SPANS}
    folded = text.casefold()
    return {key: own for key, own in lists.items() if not own or any(one.casefold() in folded for one in own)}


def _names_a_type(key: str) -> bool:
    return key.isupper() or any({word, word.removesuffix("s")} & _TYPE_WORDS for word in key_words(key)[-1:])


def _marks_and_values(given: object, text: str, texts: Texts, line: int) -> tuple[list[Mark], list[Value]]:
    if isinstance(given, dict) and (values := values_in(given, text)) is not None:
        return [], values
    if isinstance(given, dict) and all(isinstance(own, list) for own in given.values()):  # Spans, by their type.
        given = [
            [*one, kind] if isinstance(one, list) else {"label": kind, **as_record(one, texts.source, line)}
            for kind, own in given.items()
            for one in own
        ]
    if not isinstance(given, list):
        return marks_of(given, texts.source, line), []
    marks = []
    values = []
    for item in given:
        if not (own := as_marks(item, line)) and (named := values_in([item], text)) is not None:
            values += named
        else:
            marks += own or marks_of([item], texts.source, line, texts.options.tag_names)
    return marks, values


def _covering(entry: Entry, record: Record, source: str) -> Entry:
    """`localcrf annotate` lists the types that there were to mark in a text, if more were added later."""
    if "covers" not in record:
        return entry
    if not _are_strings(record["covers"]):
        raise DataError(source, entry.sentence.line_of(0), f"'covers' must list types: {quote(record['covers'])}.")
    return replace(entry, sentence=replace(entry.sentence, coverage=Coverage(frozenset(record["covers"]))))


def _as_a_model_left_it(entry: Entry, record: Record, source: str) -> Entry:
    """`localcrf label` names its model, and the stretches about which that gave no usable reply."""
    if not isinstance(record.get("labelled_by"), str):
        return entry
    stretches = record.get("unknown") or []
    pairs = stretches if isinstance(stretches, list) else [stretches]
    if not all(isinstance(one, list) and list(map(type, one)) == [int, int] for one in pairs):
        raise DataError(source, entry.sentence.line_of(0), f"'unknown' must list pairs of offsets: {quote(stretches)}.")
    sentence = replace(entry.sentence, labelled_by=record["labelled_by"])
    leave_unknown(sentence, stretches)
    return replace(entry, sentence=sentence, left_out="" if sentence.annotated else UNANNOTATED)


def text_entry(texts: Texts, value: object, line: int, key: str | None = None) -> Entry:
    """From a record with a text, and its spans by offsets or by value. Either may lie in an object inside it."""
    source = texts.source
    options = texts.options
    record = as_record(value, source, line)
    fields = nested_fields(record)
    key = key or labels_field(fields, options)
    text_key = _text_among(fields, key if options.tagged else None, source, line, options)
    text = "" if is_missing(fields[text_key]) else fields[text_key]
    usual = key or spans_field(record, replace(options, tag_column=None))
    if usual and options.tagged and (layers := _by_layer(fields[usual], source, line)):
        return identified(texts.entry(text, layers, line), record, text_key, usual)
    if not options.tagged:
        spans = key if key and (fields[key] == [] or key in span_like_fields(record)) else None  # Others come along.
        return identified(texts.entry(text, [], line), record, text_key, spans)
    if key and options.tag_column is not None and _are_strings(fields[key]) and fields[key]:
        by_type, others = {key: fields[key]}, {}
    else:
        lists = (
            {} if key or options.tag_column is not None or span_like_fields(fields) else _lists_of_names(record, text)
        )
        by_type = {name: own for name, own in lists.items() if _names_a_type(name)}
        others = {name: len(own) for name, own in lists.items() if own and name not in by_type}
    if not by_type and (not key or is_missing(fields[key])):
        entry = identified(texts.entry(text, None, line), record, text_key, key)
        return replace(entry, left_out=UNANNOTATED if key else NO_SPANS, unread=span_like_fields(fields) | others)
    marks, values = _marks_and_values(by_type or fields[str(key)], text, texts, line)
    entry = texts.entry_by_value(text, marks, values, line, key)
    entry = identified(
        _as_a_model_left_it(_covering(entry, record, source), record, source), record, text_key, key, *by_type
    )
    return replace(entry, unread={**entry.unread, **others})


def _unknown_stretches(sentence: Sentence) -> list[list[int]]:
    words = zip(sentence.labels, sentence.offsets, strict=True)
    runs = ([offsets for _, offsets in run] for label, run in groupby(words, itemgetter(0)) if label == UNKNOWN)
    return [[run[0][0], run[-1][1]] for run in runs]


def with_entities(row: Row) -> dict[str, object]:
    """What `localcrf tag` and `localcrf label` write."""
    sentence = row.sentence
    record: dict[str, object] = {"text": sentence.text, "entities": row.entities}
    if sentence.labelled_by:
        unknown = _unknown_stretches(sentence)
        record["entities"] = None if unknown and not sentence.annotated else row.entities
        record |= {"labelled_by": sentence.labelled_by, "unknown": unknown}
    return record | dict(row.extra)
