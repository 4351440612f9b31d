"""Records whose spans count words: GLiNER's and DyGIE's include their ends, SpERT's and GENIA's do not."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import chain, islice

from ...schemes import Span
from ..column_names import TAG_NAMES, WORD_NAMES
from ..documents import Sentence
from ..marks import Mark
from ..problems import BAD_SPAN, DataError, Repair, quote
from .contract import UNANNOTATED, Claim, Entry, Format, ReadOptions, Record, Records
from .json_files import SAMPLE_RECORDS, read_json
from .offsets import Texts, fit
from .span_fields import as_record, identified, marks_of, span_like_fields, spans_field, text_entry
from .tagged_words import checked_words, document_of, list_field

_NAME = "word-positions"
_INCLUDED = "words, and include their ends"
_EXCLUDED = "words, and exclude their ends"
_CHARACTERS = "characters"


def _words_field(record: Record, options: ReadOptions) -> str | None:
    return list_field(record, options.word_column, ("tokenized_text", *WORD_NAMES, "sentence"))


def _is_dygie(record: Record) -> bool:
    sentences = record.get("sentences")
    return isinstance(sentences, list) and bool(sentences) and all(isinstance(one, list) for one in sentences)


def _claims(record: object) -> Claim:
    if not isinstance(record, dict) or "answer" in record:
        return Claim.NONE
    tags = list_field(record, None, TAG_NAMES)
    words = _words_field(record, ReadOptions())
    has_spans = words and record[words] and span_like_fields(record) and not (tags and record[tags])
    return Claim.NAME if has_spans or _is_dygie(record) else Claim.NONE


def _marks(record: Record, key: str | None, source: str, line: int) -> list[Mark]:
    return marks_of(record[key], source, line) if key else []


def _faults(words: Sequence[str], marks: Sequence[Mark], extra: int) -> Iterator[tuple[Mark, str]]:
    for mark in marks:
        start = mark.start
        end = mark.end + extra
        where = f"the span [{mark.start}, {mark.end}]"
        if not 0 <= start < end <= len(words):
            yield mark, f"{where} holds none of its text's {len(words)} words, or lies outside them"
        elif mark.text is not None and "".join(mark.text.split()).casefold() != "".join(words[start:end]).casefold():
            yield mark, ""  # Evidence on how to count, but no fault: corpora cut and escape their words.


def _counting(sample: Sequence[tuple[int, object]], source: str, options: ReadOptions) -> str:
    """The way of counting on which the fewest spans fail. Where nothing tells, the field's name does."""
    failures: Counter[str] = Counter()
    order = [_EXCLUDED, _INCLUDED]
    for line, record in sample:
        if isinstance(record, dict) and (key := _words_field(record, options)):
            marks = _marks(record, field := spans_field(record, options), source, line)
            words = checked_words(record[key], key, source, line)
            failures.update({way: len(list(_faults(words, marks, way == _INCLUDED))) for way in (_INCLUDED, _EXCLUDED)})
            if isinstance(record.get("text"), str):
                failures[_CHARACTERS] += len(marks) - fit(record["text"], marks)[1]
            if field == "ner" and marks and isinstance(record[field][0], list):
                order = [_INCLUDED, _EXCLUDED]
    return min([_CHARACTERS] * (_CHARACTERS in failures) + order, key=lambda way: failures[way])


def _entry(words: list[str], marks: Sequence[Mark], way: str, source: str, line: int) -> Entry:
    extra = int(way == _INCLUDED)
    faults = {mark: fault for mark, fault in _faults(words, marks, extra) if fault}
    spans = [Span(mark.start, mark.end + extra, mark.type) for mark in marks if mark not in faults]
    repairs = [Repair(source, line, BAD_SPAN, fault) for fault in faults.values()]
    return Entry(Sentence.from_spans(words, spans, [line]), _NAME, repairs=repairs, notes=[f"the spans count {way}"])


def _dygie(record: Record, source: str, line: int, options: ReadOptions) -> Iterator[Entry]:
    """A record is a document, and its words are counted through all its sentences."""
    sentences = record["sentences"]
    key = spans_field(record, options)
    first = 0
    spans = record[key] if key else [[]] * len(sentences)
    if not isinstance(spans, list) or len(spans) != len(sentences):
        raise DataError(source, line, f"{key!r} must have a list of spans for each of the {len(sentences)} sentences.")
    for number, (words, own) in enumerate(zip(sentences, spans, strict=True)):
        marks = [mark._replace(start=mark.start - first, end=mark.end - first) for mark in marks_of(own, source, line)]
        entry = _entry(checked_words(words, "sentences", source, line), marks, _INCLUDED, source, line)
        yield replace(
            entry,
            starts_document=not number,
            id=record.get("doc_key"),
            shares_id=True,
            left_out="" if key else UNANNOTATED,
        )
        first += len(words)


def _read(records: Records, source: str, options: ReadOptions) -> Iterator[Entry]:
    sample = list(islice(records, SAMPLE_RECORDS))
    way = _counting(sample, source, options)
    texts = Texts(source, options, "spans")
    document = None
    for line, value in chain(sample, records):
        record = as_record(value, source, line)
        if _is_dygie(record):
            yield from _dygie(record, source, line, options)
        elif way == _CHARACTERS:
            yield text_entry(texts, record, line)
        elif key := _words_field(record, options):
            field = spans_field(record, options)
            before = document
            document = document_of(record)
            words = checked_words(record[key], key, source, line)
            entry = identified(
                _entry(words, _marks(record, field, source, line), way, source, line), record, key, field
            )
            entry.sentence.layer = field or entry.sentence.layer
            starts = document is None or document != before
            yield replace(
                entry,
                starts_document=starts,
                id=entry.id if document is None else document,
                shares_id=document is not None,
                left_out="" if field else UNANNOTATED,
            )
        else:
            raise DataError(
                source, line, f"no list of words in {quote(list(record))}; name it with --text_column_name."
            )


FORMATS = [Format(_NAME, read_json, claims_record=_claims, read_records=_read)]
