"""What every reader gives: documents of labelled sentences, and a record of what was repaired on the way."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from itertools import accumulate
from typing import NamedTuple

from ..schemes import UNKNOWN, Span, spans_from_labels


class DataError(ValueError):
    """A fault in a user's file: where it is, what it is, and how to mend it."""

    def __init__(self, source: str, line: int | None, message: str) -> None:
        super().__init__(f"{source}{f', line {line}' if line else ''}: {message}")


def quote(value: object) -> str:
    """A value for a one-line message."""
    shown = repr(value[:80] if isinstance(value, str) else value)
    return shown if len(shown) <= 70 else shown[:67] + "..."


def joined_offsets(words: Sequence[str]) -> list[tuple[int, int]]:
    """Where each word lies in `" ".join(words)`."""
    starts = accumulate((len(word) + 1 for word in words), initial=0)
    return [(start, start + len(word)) for start, word in zip(starts, words, strict=False)]


class Repair(NamedTuple):
    source: str
    line: int
    kind: str
    detail: str

    def __str__(self) -> str:
        return f"{self.source}, line {self.line}: {self.kind}: {self.detail}"


class Coverage(NamedTuple):
    """What a file's unmarked words say: nothing about types beyond `types`, and little if it is `incomplete`."""

    types: frozenset[str] | None = None
    incomplete: bool = False


@dataclass
class Sentence:
    """Words with one label each: a BIO label, a plain tag if `plain`, or `?` for unknown.

    A text that was annotated by character offsets is one `Sentence`, however long, and keeps its own string.

    >>> Sentence(["Mara", "Voss", "left"], ["B-PER", "I-PER", "O"]).spans
    [Span(start=0, end=2, type='PER')]
    """

    words: list[str]
    labels: list[str]
    plain: bool = False
    pos: list[str] | None = field(default=None, compare=False, repr=False)
    lines: list[int] = field(default_factory=list, compare=False, repr=False)  # One a word, or one for them all.
    _raw: tuple[str, list[tuple[int, int]]] | None = field(default=None, compare=False, repr=False)
    # The character offsets in the file of spans that had to be widened to whole words.
    _marked: dict[Span, tuple[int, int]] = field(default_factory=dict, compare=False, repr=False)
    _coverage: Coverage | None = field(default=None, compare=False, repr=False)

    @property
    def spans(self) -> list[Span]:
        """The labelled spans; for plain tags, one a word."""
        if self.plain:
            return [Span(index, index + 1, tag) for index, tag in enumerate(self.labels) if tag != UNKNOWN]
        return spans_from_labels(self.labels)

    @property
    def text(self) -> str:
        """The file's own string, or the words joined by spaces."""
        return self._raw[0] if self._raw else " ".join(self.words)

    @property
    def offsets(self) -> list[tuple[int, int]]:
        """Where each word lies in `text`."""
        return self._raw[1] if self._raw else joined_offsets(self.words)

    def line_of(self, word: int) -> int:
        return self.lines[min(word, len(self.lines) - 1)] if self.lines else 0


@dataclass
class Document:
    """Sentences that belong together, and the file that they came from."""

    sentences: list[Sentence]
    source: str = field(default="", compare=False)


class Corpus(list[Document]):
    """Documents, with what was understood about their files."""

    def __init__(self, documents: Iterable[Document] = ()) -> None:
        super().__init__(documents)
        self.format = self.scheme = ""
        self.repairs: list[Repair] = []
        self.left_out: Counter[str] = Counter()  # Texts without a usable annotation, by reason.


def sentences_of(documents: Iterable[Document]) -> list[Sentence]:
    return [sentence for document in documents for sentence in document.sentences]


class Entry(NamedTuple):
    """What a reader yields: a sentence with its tags as the file spells them."""

    sentence: Sentence
    format: str
    starts_document: bool = True
    repairs: Sequence[Repair] = ()
    left_out: str = ""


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


def listed_tags(flag: str | None) -> list[str] | None:
    """The names in `--tag_names`."""
    return [name.strip() for name in flag.split(",")] if flag else None
