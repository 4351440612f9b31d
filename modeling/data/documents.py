"""What the user gave: documents with their spans, and a record of what was repaired in reading them."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import accumulate
from typing import NamedTuple

from ..schemes import UNKNOWN, Span, in_order, labels_from_spans, outermost, spans_from_labels
from ..tagger_settings import Field
from .fields.cells import Cell
from .marks import Mark, RawText, fit_words, in_characters, trimmed
from .problems import Repair

SPANS = "spans"  # The name of an annotation layer that its file does not name.
Triples = Iterable[tuple[int, int, str]]


def joined_offsets(words: Sequence[str]) -> list[tuple[int, int]]:
    """Where each word lies in `" ".join(words)`."""
    starts = accumulate((len(word) + 1 for word in words), initial=0)
    return [(start, start + len(word)) for start, word in zip(starts, words, strict=False)]


class ErrorRates(NamedTuple):
    """The shares of the true spans that weak labels miss, give another type, and give other edges."""

    missed: float = 0.2
    mistyped: float = 0.1
    shifted: float = 0.1


class Coverage(NamedTuple):
    """What a file's unmarked words say: nothing about types beyond `types`, and little if it is `incomplete`.

    Weak labels have `errors`, and then the marked words are in doubt too. `latent` has the types of which the
    whole document has so many spans, and only some of them need be true.
    """

    types: frozenset[str] | None = None
    incomplete: bool = False
    errors: ErrorRates | None = None
    latent: tuple[tuple[str, int], ...] = ()


class Origin(NamedTuple):
    """What a result says about its input."""

    id: str | int
    meta: Mapping[str, object]


@dataclass
class Sentence:
    """Words with one label each: a BIO label, a plain tag if `plain`, or `?` for unknown.

    A text that came as a string is one `Sentence`, however long. Its `raw` keeps that string and the spans as they
    were given, so that it can be cut into words again by any rule.

    Args:
        words, labels: as many of the one as of the other.
        plain: whether the labels are tags such as POS, and not BIO labels.
        pos: POS tags, for a model that reads them.

    >>> Sentence(["Mara", "Voss", "left"], ["B-PER", "I-PER", "O"]).spans
    [Span(start=0, end=2, type='PER')]
    """

    words: list[str]
    labels: list[str]
    plain: bool = False
    pos: list[str] | None = field(default=None, compare=False, repr=False)
    lines: list[int] = field(default_factory=list, compare=False, repr=False)  # One a word, or one for them all.
    raw: RawText | None = field(default=None, compare=False, repr=False)
    coverage: Coverage | None = field(default=None, compare=False, repr=False)
    layer: str = field(default=SPANS, compare=False, repr=False)  # The annotation layer that the labels spell.
    other_layers: Mapping[str, list[Span]] = field(default_factory=dict, compare=False, repr=False)  # In characters.
    inner: list[Span] = field(default_factory=list, compare=False, repr=False)  # Those that the labels cannot spell.
    nested: bool = field(default=False, compare=False, repr=False)  # Whether `spans` has them.
    origin: Origin | None = field(default=None, compare=False, repr=False)  # Of a text that a command tags.
    labelled_by: str | None = field(default=None, compare=False, repr=False)  # The model that made its labels.

    @classmethod
    def from_text(
        cls,
        text: str,
        marks: Iterable[Mark] | None = None,
        rule: str = "standard",
        source: str = "",
        line: int = 0,
        keep_apart: bool = False,
    ) -> "Sentence":
        """`text`, cut into words by `rule`. With no `marks`, nobody has annotated it."""
        raw, labels = fit_words(text, marks, rule, source, line, keep_apart)
        return cls([text[start:end] for start, end in raw.offsets], labels, lines=[line], raw=raw, inner=raw.inner)

    @classmethod
    def from_spans(cls, words: list[str], spans: Iterable[Span], lines: list[int]) -> "Sentence":
        """Make a sentence from spans in words, which may overlap."""
        outer, inner = outermost(spans, len(words))
        return cls(words, labels_from_spans(outer, len(words)), lines=lines, inner=inner)

    @property
    def outer_spans(self) -> list[Span]:
        if self.plain:
            return [Span(index, index + 1, tag) for index, tag in enumerate(self.labels) if tag != UNKNOWN]
        return spans_from_labels(self.labels)

    @property
    def spans(self) -> list[Span]:
        """The labelled spans, in words; for plain tags, one a word. If `nested`, the inner ones too."""
        if not (self.nested and self.inner):
            return self.outer_spans
        return in_order([*self.outer_spans, *self.inner])

    def levels(self, count: int = 1) -> list["Sentence"]:
        """Return at least `count` sentences, whose labels together spell `spans`."""
        outer = set(self.outer_spans if self.nested and self.inner else ())
        found = [replace(self, nested=False)]
        rest = [span for span in self.spans if span not in outer] if outer else []
        while rest or len(found) < count:
            found.append(Sentence.from_spans(self.words, rest, self.lines))
            rest = found[-1].inner
        return found

    @property
    def layers(self) -> list["Sentence"]:
        """The sentence in each annotation layer that a run learns. Only a `LayeredSentence` has more than one."""
        return [self]

    def in_layer(self, name: str | None) -> "Sentence":
        return self

    def with_layer(self, name: str | None, sentence: "Sentence") -> "Sentence":
        """Return it with `sentence` in the place of one of its layers."""
        return sentence

    def in_each_layer(self, change: Callable[["Sentence"], "Sentence"]) -> "Sentence":
        return change(self)

    def add_layers(self, layers: Mapping[str, Sequence[Span]]) -> None:
        """Set `other_layers`, from spans in words."""
        offsets = self.offsets if any(layers.values()) else []
        text = self.text
        self.other_layers = {name: [in_characters(one, text, offsets) for one in own] for name, own in layers.items()}

    @property
    def text(self) -> str:
        """The file's own string, or the words joined by spaces."""
        return self.raw.text if self.raw else " ".join(self.words)

    @property
    def offsets(self) -> list[tuple[int, int]]:
        """Where each word lies in `text`."""
        return self.raw.offsets if self.raw else joined_offsets(self.words)

    @property
    def marks(self) -> Sequence[Mark]:
        """The spans in characters, as they were given: they may overlap, or stop inside a word."""
        spans = self.outer_spans
        if self.raw and self.raw.rule and self.raw.spans == spans:  # Or else the labels have been changed since.
            return self.raw.marks
        text = self.text
        offsets = self.offsets
        return [Mark(*in_characters(span, text, offsets), self.line_of(span.start)) for span in spans + self.inner]

    @property
    def exact_spans(self) -> list[Span]:
        """`marks`, without the space at their ends."""
        marks = self.marks
        return sorted(trimmed(marks, self.raw.offsets) if self.raw else (Span(*mark[:3]) for mark in marks))

    @property
    def annotated(self) -> bool:
        return any(label != UNKNOWN for label in self.labels)

    def line_of(self, word: int) -> int:
        return self.lines[min(word, len(self.lines) - 1)] if self.lines else 0

    def placed(self) -> "Sentence":
        """A copy that has worked out its `text` and `offsets` once, for whoever asks for them many times."""
        return self if self.raw else replace(self, raw=RawText(self.text, self.offsets, "spaces"))

    def relabelled(self, labels: list[str], plain: bool) -> "Sentence":
        """The same words with somebody else's labels."""
        raw = self.raw and RawText(self.raw.text, self.raw.offsets, self.raw.rule)
        return Sentence(self.words, labels, plain, self.pos, self.lines, raw, origin=self.origin)

    def with_spans(self, spans: Iterable[Span]) -> "Sentence":
        """The same words with somebody else's spans, which may overlap."""
        outer, inner = outermost(spans, len(self.words))
        return replace(self.relabelled(labels_from_spans(outer, len(self.words)), False), inner=inner, nested=True)

    def part(self, start: int, end: int) -> "Sentence":
        """Return some of its words, with their labels."""
        pos = self.pos and self.pos[start:end]
        lines = self.lines[start:end] or self.lines
        words = self.words[start:end]
        labels = self.labels[start:end]
        part = Sentence(words, labels, self.plain, pos, lines, coverage=self.coverage, nested=self.nested)
        part.inner = [span.shifted(-start) for span in self.inner if start <= span.start and span.end <= end]
        return part

    def cut_by(self, rule: str, source: str = "", keep_apart: bool = False) -> "Sentence":
        """Raw text with the words of another rule. Words that were given as words stay as they are."""
        if self.raw is None or self.raw.rule == rule or self.plain or (self.pos and not self.raw.rule):
            return self
        again = Sentence.from_text(self.text, self.marks, rule, source, self.line_of(0), keep_apart)
        unknown = bytearray(len(self.text))
        for (start, end), label in zip(self.offsets, self.labels, strict=True):
            if label == UNKNOWN:
                unknown[start:end] = b"\1" * (end - start)
        labels = [
            UNKNOWN if label == "O" and unknown.find(1, start, end) >= 0 else label
            for label, (start, end) in zip(again.labels, again.offsets, strict=True)
        ]
        raw = again.raw and replace(again.raw, extracted=self.raw.extracted, page=self.raw.page)
        return replace(self, words=again.words, labels=labels, raw=raw, inner=again.inner)


@dataclass
class Document:
    """Sentences that belong together.

    Args:
        sentences: in their order.
        source: the file that they came from.
        id, meta: the document's id there, and its other fields.

    >>> document = Document.from_text("Mara Voss left Oslo.", [(0, 9, "PER"), (15, 19, "LOC")], id="a1")
    >>> document.sentences[0].labels
    ['B-PER', 'I-PER', 'O', 'B-LOC', 'O']
    >>> document.layers["spans"][1], Document.from_text("Nobody has read this.").layers
    (Span(start=15, end=19, type='LOC'), {})
    """

    sentences: list[Sentence]
    source: str = field(default="", compare=False)
    id: str | int | None = field(default=None, compare=False, repr=False)
    meta: Mapping[str, object] = field(default_factory=dict, compare=False, repr=False)
    number: int = field(default=0, compare=False, repr=False)  # Its place among the input's documents.
    cells: Mapping[str, Cell] = field(default_factory=dict, compare=False, repr=False)  # Of its row in a sheet.

    @classmethod
    def from_text(
        cls,
        text: str,
        spans: Triples | Mapping[str, Triples] | None = None,
        *,
        id: str | int | None = None,
        meta: Mapping[str, object] | None = None,
    ) -> "Document":
        """Make a document from a string.

        Args:
            text: the whole text.
            spans: `(start, end, type)` in characters, or a dict with such a list for each annotation layer. An empty
                list says that the text has no entity, and None that nobody has looked.
            id, meta: the document's id, and any other fields.

        Returns:
            A document of one `Sentence`.
        """
        named = spans if isinstance(spans, Mapping) else {} if spans is None else {SPANS: spans}
        layers = {name: [Span(*span) for span in own] for name, own in named.items()}
        first = next(iter(layers), SPANS)
        marks = [Mark(*span) for span in layers.pop(first)] if layers else None
        sentence = Sentence.from_text(text, marks, source="The document" + f" {id!r}" * (id is not None))
        return cls([replace(sentence, layer=first, other_layers=layers)], id=id, meta=meta or {})

    @property
    def text(self) -> str:
        """Its sentences, one a line."""
        return "\n".join(sentence.text for sentence in self.sentences)

    @property
    def layers(self) -> dict[str, list[Span]]:
        """The spans of each annotation layer, in characters of `text`. It has none if nobody annotated it."""
        layers: dict[str, list[Span]] = {}
        shift = 0
        for sentence in self.sentences:
            own = {sentence.layer: sentence.exact_spans} if sentence.annotated else {}
            for name, spans in {**own, **sentence.other_layers}.items():
                layers.setdefault(name, []).extend(span.shifted(shift) for span in spans)
            shift += len(sentence.text) + 1
        return layers


def cut_by(document: Document, rule: str) -> Document:
    return replace(document, sentences=[sentence.cut_by(rule, document.source) for sentence in document.sentences])


class Corpus(list[Document]):
    """Documents, with what was understood about their files."""

    def __init__(self, documents: Iterable[Document] = ()) -> None:
        super().__init__(documents)
        self.format = self.scheme = ""
        self.tag_names: Sequence[str] = ()  # If its tags have ids, their names in that order.
        self.repairs: list[Repair] = []
        self.left_out: Counter[str] = Counter()  # Texts without a usable annotation, by reason.
        self.unannotated = 0  # Texts that nobody is known to have annotated, whether they were left out or not.
        self.unread: Counter[str] = Counter()  # Fields that look like spans, with their numbers of items.
        self.notes: list[str] = []  # What its owner should know about the way it was read.


def sentences_of(documents: Iterable[Document]) -> list[Sentence]:
    return [sentence for document in documents for sentence in document.sentences]


def fields_of(documents: Iterable[Document]) -> list[Field]:
    """Return the fields of the documents that came from sheets, in the order of their columns."""
    fields: dict[str, Field] = {}
    for cell in (cell for document in documents for cell in document.cells.values()):
        fields.setdefault(cell.field["name"], cell.field)
    return list(fields.values())


def count_words(sentences: Iterable[Sentence]) -> int:
    return sum(len(sentence.words) for sentence in sentences)


def word_repairs(documents: Iterable[Document]) -> Iterator[Repair]:
    """What was done to spans to make them fit the words."""
    return (repair for sentence in sentences_of(documents) if sentence.raw for repair in sentence.raw.repairs)
