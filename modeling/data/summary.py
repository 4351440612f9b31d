"""What was understood of a corpus, in figures."""

from collections import Counter
from collections.abc import Sequence
from typing import TypedDict

import numpy as np

from ..schemes import UNKNOWN
from ..tagger_settings import Field
from .documents import Corpus, Document, fields_of, sentences_of
from .plausibility import layer_counts
from .tag_spellings import case_clashes
from .word_choice import fitting_rule, share_off_edges


class Listed(TypedDict):
    file: str
    line: int
    kind: str
    detail: str


class FieldSummary(Field):
    values: int  # In the sheet,
    found: int  # and of those, in their documents.


class Summary(TypedDict):
    format: str
    scheme: str
    documents: int
    sentences: int
    words: int
    spans: int
    types: dict[str, int]
    unknown_words: int
    sentence_words: dict[str, int]
    span_words: dict[str, int]
    case_clashes: list[list[str]]
    left_out: dict[str, int]
    repairs: list[Listed]
    characters: int
    layers: dict[str, int]
    nested: int
    unannotated: int
    word_rule: str  # The one that a run would choose,
    on_word_edges: float  # and the share of the spans that it can find exactly.
    notes: list[str]
    fields: list[FieldSummary]


class Shared(TypedDict):
    text: str
    lines: list[int]


def _lengths(values: Sequence[int]) -> dict[str, int]:
    return {
        name: int(np.percentile(values or [0], share)) for name, share in (("median", 50), ("p99", 99), ("max", 100))
    }


def _field_summary(field: Field, corpus: Corpus) -> FieldSummary:
    listed = [
        one for document in corpus if field["name"] in document.cells for one in document.cells[field["name"]].values
    ]
    return {**field, "values": len(listed), "found": sum(bool(one.places) for one in listed)}


def summarise(corpus: Corpus, word_rule: str | None = None) -> Summary:
    sentences = sentences_of(corpus)
    spans = [span for sentence in sentences for span in sentence.spans]
    types = Counter(span.type for span in spans)
    read, others = layer_counts(corpus)
    rule = word_rule or fitting_rule(sentences)
    return {
        "format": corpus.format,
        "scheme": corpus.scheme,
        "documents": len(corpus),
        "sentences": len(sentences),
        "words": sum(len(sentence.words) for sentence in sentences),
        "spans": 0 if corpus.scheme == "plain" else len(spans),
        "types": dict(types.most_common()),
        "unknown_words": sum(sentence.labels.count(UNKNOWN) for sentence in sentences),
        "sentence_words": _lengths([len(sentence.words) for sentence in sentences]),
        "span_words": _lengths([span.end - span.start for span in spans]),
        "case_clashes": case_clashes(types),
        "left_out": dict(corpus.left_out),
        "repairs": [
            {"file": one.source, "line": one.line, "kind": one.kind, "detail": one.explained} for one in corpus.repairs
        ],
        "characters": sum(len(sentence.text) for sentence in sentences),
        "layers": dict(read) | dict(others),
        "nested": sum(len(sentence.inner) for sentence in sentences),
        "unannotated": corpus.unannotated,
        "word_rule": rule,
        "on_word_edges": 1 - share_off_edges(sentences, rule),
        "notes": corpus.notes,
        "fields": [_field_summary(field, corpus) for field in fields_of(corpus)],
    }


def shared_sentences(first: Sequence[Document], second: Sequence[Document]) -> list[Shared]:
    """The sentences of `second` that `first` has too, however each was cut into words."""
    seen = {"".join("".join(one.words).split()): one for one in reversed(sentences_of(first)) if one.words}
    pairs = ((seen.get("".join("".join(one.words).split())), one) for one in sentences_of(second))
    return [{"text": one.text, "lines": [twin.line_of(0), one.line_of(0)]} for twin, one in pairs if twin]
