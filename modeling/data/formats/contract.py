"""What a format is handed, and what it gives."""

import json
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple, NotRequired, TypedDict

from ...schemes import Span
from ..documents import Sentence
from ..problems import Repair

NO_SPANS = "no field of spans"  # Why a text is left out, unless no text of its file has that field.
_ESCAPED = re.compile("[\x85\u2028\u2029\ud800-\udfff]")  # Line ends to some readers, and what UTF-8 cannot hold.


@dataclass(frozen=True)
class ReadOptions:
    """How to read a file; `read` explains each."""

    format: str | None = None
    encoding: str = "utf-8"
    word_column: str | int | None = None
    tag_column: str | int | None = None
    pos_column: str | int | None = None
    tag_names: Sequence[str] | None = None
    strict: bool = False
    tagged: bool = True
    word_rule: str | None = None
    pos_names: Sequence[str] | None = None

    @property
    def rule(self) -> str:
        return self.word_rule or "standard"


@dataclass(frozen=True)
class Entry:
    """What a reader yields: a sentence with its tags as the file spells them."""

    sentence: Sentence
    format: str
    starts_document: bool = True
    repairs: Sequence[Repair] = ()
    left_out: str = ""
    id: str | int | None = None  # Those of the document that it starts.
    meta: Mapping[str, object] = field(default_factory=dict)


class Entity(TypedDict):
    """A span in characters, with the keys of the stock pipeline. Only a model's has a score."""

    entity_group: str
    word: str
    start: int
    end: int
    score: NotRequired[float]
    alternatives: NotRequired[list["Entity"]]


def as_entities(spans: Iterable[Span], sentence: Sentence) -> list[Entity]:
    """From spans in the sentence's words."""
    text, offsets = sentence.text, sentence.offsets
    placed = ((offsets[first][0], offsets[last - 1][1], kind) for first, last, kind in spans)
    return [{"entity_group": kind, "word": text[start:end], "start": start, "end": end} for start, end, kind in placed]


class Row(NamedTuple):
    """A sentence to write or to score."""

    sentence: Sentence
    predicted: list[Entity] | None = None  # Its spans with their scores, if a model made them.
    document: int | None = None  # Its document's number, where the input has documents.
    extra: Mapping[str, object] = {}

    @property
    def entities(self) -> list[Entity]:
        return as_entities(self.sentence.spans, self.sentence) if self.predicted is None else self.predicted


def json_text(value: object) -> str:
    return _ESCAPED.sub(lambda match: f"\\u{ord(match[0]):04x}", json.dumps(value, ensure_ascii=False))


@dataclass(frozen=True)
class Format:
    name: str
    read: Callable[[str, ReadOptions], Iterator[Entry]]
    suffixes: tuple[str, ...] = ()
    # Whether the first lines of a file with no known suffix are in this format.
    recognises: Callable[[Sequence[str], ReadOptions], bool] | None = None
    # A row as text, given the scheme of its tags and whether it starts a document.
    write: Callable[[Row, str, bool], str] | None = None
    one_list: bool = False  # Its written lines are the items of one JSON list.
