"""What a format is handed, and what it gives."""

import json
import logging
import re
from bisect import bisect_left
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from enum import IntEnum
from typing import Any, NamedTuple, NotRequired, TypedDict

from ...schemes import Span
from ..documents import Sentence
from ..fields.cells import Cell, Overrides
from ..marks import in_characters
from ..problems import Repair

logger = logging.getLogger(__name__)

# Why a text is left out.
UNANNOTATED = "cancelled or not annotated"
NO_SPANS = "no field of spans"
Record = Mapping[str, Any]  # As `json` gives it.
Records = Iterator[tuple[int, Any]]  # Each with its line.
_ESCAPED = re.compile("[\x85\u2028\u2029\ud800-\udfff]")  # Line ends to some readers, and what UTF-8 cannot hold.


@dataclass(eq=False)
class Unread:
    """The files of a job that could not be read, or not whole. Each is told of as it comes."""

    files: list[str] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)
    left_out: dict[str, list[str]] = field(default_factory=dict)  # What is never read, with the files that have it.

    def add(self, file: str, problem: str) -> None:
        logger.warning("%s", problem)
        self.files.append(file)
        self.problems.append(problem)

    def report(self) -> int:
        """Counts them, and returns a command's exit status."""
        for what, files in self.left_out.items():
            logger.warning("Left out of %d file(s), such as %s: %s.", len(files), files[0], what)
        if self.files:
            logger.warning("%d file(s) could not be read whole, such as %s.", len(set(self.files)), self.files[0])
        return int(bool(self.files))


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
    nested: bool = False
    empty_texts: str | None = None
    pos_names: Sequence[str] | None = None
    last_column: bool = False  # Of several with tags: in a file of predictions, the true ones may come before.
    unit: str | None = None  # What one text of a plain file or a document is. By default, a line or a document.
    document_unit: str = "file"  # That default for a document.
    as_documents: bool = False  # Read every file whole, as one text: tables and JSON too.
    documents: tuple[str, ...] = ()  # Where else to look for the texts that a table names.
    fields: Overrides = field(default_factory=dict, hash=False)  # For the columns of a sheet.
    unread: "Unread | None" = None  # Where the files are noted that cannot be read whole.
    skips_unread: bool = False  # Go on after one that cannot be read at all.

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
    shares_id: bool = False  # With the other sentences of its document.
    notes: Sequence[str] = ()  # On choices that the reader made.
    unread: Mapping[str, int] = field(default_factory=dict)  # Fields that look like spans, with their lengths.
    tag_names: Sequence[str] | None = None  # Those of its integer tags, in the order of their ids.
    cells: Mapping[str, Cell] = field(default_factory=dict)  # Of its row in a sheet.
    doubtful: bool = False  # It has no span, and its tool writes a text that nobody has opened in the same way.


class Entity(TypedDict):
    """A span in characters, with the keys of the transformers pipeline. Only a model's has a score."""

    entity_group: str
    word: str
    start: int
    end: int
    score: NotRequired[float]
    page: NotRequired[int]  # From 1, in a PDF.
    layer: NotRequired[str]  # Where the model has several.
    alternatives: NotRequired[list["Entity"]]


def as_entities(spans: Iterable[Span], sentence: Sentence) -> list[Entity]:
    """Turn spans of the sentence's words into entities."""
    text = sentence.text
    offsets = sentence.offsets
    placed = (in_characters(span, text, offsets) for span in spans)
    entities: list[Entity] = [
        {"entity_group": kind, "word": text[start:end], "start": start, "end": end} for start, end, kind in placed
    ]
    if sentence.raw and sentence.raw.page is not None:
        page_ends = [match.start() for match in re.finditer("\f", text)]
        for entity in entities:
            entity["page"] = sentence.raw.page + bisect_left(page_ends, entity["start"])
    return entities


class Row(NamedTuple):
    """A sentence to write or to score."""

    sentence: Sentence
    predicted: list[Entity] | None = None  # Its spans with their scores, if a model made them.
    document: int | None = None  # Its document's number, where the input has documents.
    extra: Mapping[str, object] = {}
    levels: int = 1  # Of nesting, in the whole file.

    @property
    def entities(self) -> list[Entity]:
        return as_entities(self.sentence.spans, self.sentence) if self.predicted is None else self.predicted


def json_text(value: object) -> str:
    return _ESCAPED.sub(lambda match: f"\\u{ord(match[0]):04x}", json.dumps(value, ensure_ascii=False))


Writer = Callable[[Row, str, bool], str]  # A row as text, given its tags' scheme and whether it starts a document.


def json_lines(record_of: Callable[[Row], object]) -> Writer:
    return lambda row, scheme, starts_document: json_text(record_of(row)) + "\n"


class Claim(IntEnum):
    """How sure a format is that an input is its own."""

    NONE = 0
    LOOSE = 1  # It could read it.
    SHAPE = 2  # It looks like it.
    NAME = 3  # It has its suffix, or its fields.
    HEADER = 4  # It has its columns.
    SURE = 5  # It bears a mark that no other format has.


class Sample(NamedTuple):
    path: str
    suffix: str
    lines: Sequence[str]  # The first ones that are not empty.
    options: ReadOptions


@dataclass(frozen=True)
class Format:
    name: str
    read: Callable[[str, ReadOptions], Iterator[Entry]]
    suffixes: tuple[str, ...] = ()
    recognises: Callable[[Sample], Claim] | None = None
    by_suffix_alone: bool = False  # Files with these suffixes are not sampled.
    # A format of JSON records claims one of a file's first records, and is then given them all.
    claims_record: Callable[[object], Claim] | None = None
    read_records: Callable[[Records, str, ReadOptions], Iterator[Entry]] | None = None
    only_annotated: bool = False  # It claims no records that are read as raw text.
    # The file that is read along with one of this format. In a folder that has such pairs, only they are read.
    partner: Callable[[str], str | None] | None = None
    write: Writer | None = None
    heading: Callable[[int], str] | None = None  # What a written file starts with, given its levels of nesting.
    one_list: bool = False  # Its written lines are the items of one JSON list.
