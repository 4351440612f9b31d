"""Records with a list of words and a list of tags, as `datasets` has them, or with a text and its spans."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

from ...schemes import UNKNOWN
from ..column_names import TAG_NAMES, WORD_NAMES, find_name, name_tag
from ..documents import Sentence
from ..problems import BAD_RECORD, DataError, MissingLayer, Repair, quote
from ..tag_spellings import are_span_tags, spans_of_tags, spelt
from ..text_files import MAX_WORDS
from .contract import Entry, ReadOptions, Record, Records, Row
from .offsets import Texts
from .span_fields import TEXT_FIELDS, identified, labels_field, text_entry


def list_field(record: Record, chosen: str | int | None, usual: Iterable[str]) -> str | None:
    lists = [
        key
        for key, value in record.items()
        if isinstance(value, list) and not any(isinstance(item, dict | list) for item in value)
    ]
    return find_name(lists, usual if chosen is None else [str(chosen)])


def checked_words(words: list[object], key: str, source: str, line: int) -> list[str]:
    strings = [word for word in words if isinstance(word, str)]
    if len(strings) < len(words):
        raise DataError(source, line, f"{key!r} must hold only strings, but is {quote(words)}; quote each word.")
    if len(words) > MAX_WORDS:
        raise DataError(source, line, f"the sentence is over the limit of {MAX_WORDS:,} words; split it.")
    return strings


def document_of(record: Record) -> str | int | None:
    given = record.get("document_id", record.get("doc_id"))
    return given if isinstance(given, str | int | None) else str(given)


def _words_entry(record: Record, key: str, source: str, line: int, options: ReadOptions, format: str) -> Entry:
    words = checked_words(record[key], key, source, line)
    repairs = []

    def column(chosen: str | int | None, flag: str) -> tuple[str, list[str]]:
        name = list_field(record, chosen, TAG_NAMES)
        if name is None:
            fault = MissingLayer if flag == "--label_column_name" else DataError
            raise fault(source, line, f"no list of tags among {quote(list(record))}; name it with {flag}.")
        tags = [UNKNOWN if tag in (None, -1, -100) else str(tag).strip() for tag in record[name]]
        if len(tags) != len(words) or "" in tags:
            uneven = f"{len(words)} words have {len(tags)} tags"
            problem = uneven if len(tags) != len(words) else f"word {tags.index('') + 1} has an empty tag"
            repairs.append(Repair(source, line, BAD_RECORD, problem))
            return name, [UNKNOWN] * len(words)
        return name, tags

    sentence = Sentence(words, [UNKNOWN] * len(words), lines=[line])
    field = list_field(record, options.tag_column, TAG_NAMES)
    if options.tagged:
        sentence.layer, tags = column(options.tag_column, "--label_column_name")
        sentence.labels = [name_tag(tag, options.tag_names, source, line) for tag in tags]
        lists = {name: own for name, own in record.items() if name not in (key, field) and isinstance(own, list)}
        lists = {name: own for name, own in lists.items() if len(own) == len(words) and are_span_tags(own)}
        sentence.add_layers({name: spans_of_tags(own) for name, own in lists.items()})
    if options.pos_column is not None:
        tags = column(options.pos_column, "--pos_column_name")[1]
        sentence.pos = [name_tag(tag, options.pos_names, source, line) for tag in tags]
    entry = Entry(sentence, format, repairs=repairs, tag_names=options.tag_names)
    return identified(entry, record, key, field, "document_id", "doc_id")


def _words_field(record: Record, options: ReadOptions) -> str | None:
    """The field of words, unless the record is a text with spans."""
    has_spans = "text" in record and any(name in record for name in ("spans", "entities"))
    if options.format == "spans" or (has_spans and not list_field(record, options.tag_column, TAG_NAMES)):
        return None
    words = list_field(record, options.word_column, WORD_NAMES)
    text = find_name(record, TEXT_FIELDS)
    has_tags = options.tagged and list_field(record, options.tag_column, TAG_NAMES)
    if words and text and isinstance(record[text], str) and options.word_column is None and not has_tags:
        spell_it = "".join("".join(map(str, record[words])).split()) == "".join(record[text].split())
        return words if spell_it and not (options.tagged and labels_field(record, options)) else None
    return words


def plain_records(records: Records, source: str, options: ReadOptions, format: str) -> Iterator[Entry]:
    """Read records that no tool's format claims."""
    texts = Texts(source, options, "spans")
    document = None
    for line, record in records:
        if not isinstance(record, dict) or not (key := _words_field(record, options)):
            yield text_entry(texts, record, line)
            continue
        entry = _words_entry(record, key, source, line, options, format)
        before = document
        document = document_of(record)
        yield (
            entry
            if document is None
            else replace(entry, starts_document=document != before, id=document, shares_id=True)
        )


def with_tags(row: Row, scheme: str) -> dict[str, object]:
    """Nested spans, which tags cannot spell, are written as word positions."""
    sentence = row.sentence
    if row.levels > 1:
        spans = [
            {"start": a, "end": b, "type": kind, "text": " ".join(sentence.words[a:b])} for a, b, kind in sentence.spans
        ]
        labels: dict[str, object] = {"entities": spans}
    else:
        labels = {"tags" if sentence.plain else "ner_tags": spelt(sentence, scheme)}
    return {
        "tokens": sentence.words,
        **labels,
        **({} if row.document is None else {"document_id": row.document}),
        **row.extra,
    }
