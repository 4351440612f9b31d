"""spaCy's training data: pairs, NER Annotator's wrapper of them, `Doc.to_json`, version 2's JSON, and `.spacy`."""

import importlib
import zlib
from collections.abc import Iterator
from dataclasses import replace

from ...schemes import UNKNOWN
from ..documents import Sentence
from ..problems import DataError, quote
from ..text_files import MAX_JSON, read_bytes
from .contract import UNANNOTATED, Claim, Entry, Format, ReadOptions, Record, Records
from .json_files import read_json
from .offsets import Texts, leave_unknown
from .span_fields import as_record, identified, marks_of, objects, span_like_fields, text_entry, text_field

_NAME = "spacy"


def _is_pair(value: object) -> bool:
    return isinstance(value, list) and len(value) == 2 and isinstance(value[0], str) and isinstance(value[1], dict)


def _is_wrapper(record: Record) -> bool:
    return "classes" in record and isinstance(record.get("annotations"), list)


def _is_doc(record: Record) -> bool:
    groups = record.get("spans")
    has_groups = (
        isinstance(groups, dict) and "tokens" in record or span_like_fields(groups if isinstance(groups, dict) else {})
    )
    return bool(has_groups) or ("ents" in record and (not record["ents"] or "ents" in span_like_fields(record)))


def _claims(value: object) -> Claim:
    known = isinstance(value, dict) and (_is_wrapper(value) or _is_doc(value) or "paragraphs" in value)
    return Claim.NAME if known or _is_pair(value) else Claim.NONE


def _doc(texts: Texts, record: Record, line: int) -> Entry:
    """Its entities and each of its groups of spans are layers. With neither, it has not been annotated."""
    key = text_field(record, texts.source, line, texts.options)
    groups = record.get("spans")
    given = ({"ents": record["ents"]} if "ents" in record else {}) | (groups if isinstance(groups, dict) else {})
    layers = {name: marks_of(spans, texts.source, line) for name, spans in given.items()}
    return identified(texts.entry(record[key], layers or None, line), record, key, "ents", "spans", "tokens", "sents")


def _version_2(record: Record, source: str, line: int, options: ReadOptions) -> Iterator[Entry]:
    tags = str(options.tag_column or "ner").lower()
    first = True
    for paragraph in objects(record["paragraphs"], "paragraphs", source, line):
        for sentence in objects(paragraph.get("sentences"), "sentences", source, line):
            tokens = objects(sentence.get("tokens"), "tokens", source, line)
            if not all(isinstance(token.get("orth"), str) for token in tokens):
                raise DataError(source, line, f"a token of {quote(tokens)} has no `orth`; export it again.")
            labels = [str(token.get(tags) or UNKNOWN) for token in tokens]
            yield Entry(Sentence([token["orth"] for token in tokens], labels, lines=[line], layer=tags), _NAME, first)
            first = False


def _read(records: Records, source: str, options: ReadOptions) -> Iterator[Entry]:
    texts = Texts(source, options, _NAME)
    for line, value in records:
        for item in value["annotations"] if isinstance(value, dict) and _is_wrapper(value) else [value]:
            if item is None:  # NER Annotator's mark for a text that was skipped.
                yield Entry(Sentence([], []), _NAME, left_out=UNANNOTATED)
                continue
            record = {"entities": [], **item[1], "text": item[0]} if _is_pair(item) else as_record(item, source, line)
            if "paragraphs" in record:
                yield from _version_2(record, source, line, options)
            else:
                yield _doc(texts, record, line) if _is_doc(record) else text_entry(texts, record, line)


def _read_docbin(path: str, options: ReadOptions) -> Iterator[Entry]:
    content = read_bytes(path, MAX_JSON)
    texts = Texts(path, options, _NAME)
    try:
        if len(zlib.decompressobj().decompress(content, 5 * MAX_JSON + 1)) > 5 * MAX_JSON:
            raise DataError(path, None, f"unpacked, it is over the limit of {5 * MAX_JSON:,} bytes; split it.")
        spacy = importlib.import_module("spacy")
        docs = list(spacy.tokens.DocBin().from_bytes(content).get_docs(spacy.vocab.Vocab()))
    except ImportError:
        raise DataError(path, None, "reading it needs spaCy: pip install 'localcrf[spacy]'.") from None
    except DataError:
        raise
    except Exception as error:  # spaCy's errors share no narrower class.
        raise DataError(path, None, f"this is not a whole DocBin ({quote(str(error))}); save it again.") from None
    for number, doc in enumerate(docs, 1):
        entry = _doc(texts, doc.to_json(), number)
        missing = [(token.idx, token.idx + len(token)) for token in doc if not token.ent_iob]
        leave_unknown(entry.sentence, missing if entry.sentence.layer == "ents" else [])
        yield replace(entry, meta={})


FORMATS = [
    Format(_NAME, read_json, claims_record=_claims, read_records=_read),
    Format("docbin", _read_docbin, (".spacy",), by_suffix_alone=True),
]
