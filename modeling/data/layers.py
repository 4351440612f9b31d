"""Several annotation layers of the same texts, read together."""

import logging
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace

from ..schemes import UNKNOWN
from .documents import Corpus, Document, Sentence, sentences_of
from .problems import MissingLayer, quote

logger = logging.getLogger(__name__)


@dataclass
class LayeredSentence(Sentence):
    """A sentence in its first annotation layer, with the same words in the other layers that a run learns."""

    companions: Mapping[str, Sentence] = field(kw_only=True, compare=False, repr=False)

    @classmethod
    def of(cls, first: Sentence, companions: Mapping[str, Sentence]) -> "LayeredSentence":
        own = {name: value for name, value in vars(first).items() if name != "companions"}
        return cls(**own, companions=companions)

    def _first(self) -> Sentence:
        return Sentence(**{name: value for name, value in vars(self).items() if name != "companions"})

    @property
    def layers(self) -> list[Sentence]:
        return [self, *self.companions.values()]

    def in_layer(self, name: str | None) -> Sentence:
        return self.companions.get(str(name), self)

    def with_layer(self, name: str | None, sentence: Sentence) -> Sentence:
        if name in self.companions:
            return replace(self, companions={**self.companions, str(name): sentence})
        return self.of(sentence, self.companions)

    def in_each_layer(self, change: Callable[[Sentence], Sentence]) -> Sentence:
        return self.of(change(self._first()), {name: change(one) for name, one in self.companions.items()})

    def part(self, start: int, end: int) -> Sentence:
        return self.in_each_layer(lambda one: one.part(start, end))

    def cut_by(self, rule: str, source: str = "", keep_apart: bool = False) -> Sentence:
        return self.in_each_layer(lambda one: one.cut_by(rule, source))


def in_layer(documents: Sequence[Document], name: str | None) -> list[Document]:
    return [replace(one, sentences=[sentence.in_layer(name) for sentence in one.sentences]) for one in documents]


def read_layer(read: Callable[[str], Corpus], layer: str) -> Corpus | None:
    """Read one annotation layer, or return None if the data does not have it."""
    try:
        corpus = read(layer)
    except MissingLayer:
        return None
    return corpus if any(sentence.spans for sentence in sentences_of(corpus)) else None


def _key(document: Document, sentence: Sentence) -> object:
    return document.source, sentence.line_of(0), sentence.text


def _unknown(sentence: Sentence) -> Sentence:
    return sentence.relabelled([UNKNOWN] * len(sentence.words), False)


def joined_layers(read: Callable[[str], Corpus], layers: Sequence[str], name: str) -> Corpus:
    """Sentences whose labels spell the first layer, with the others as companions. What the data lacks is unknown."""
    documents: list[Document] = []
    views: dict[int, dict[str, Sentence]] = {}  # By the `id` of a sentence in `documents`.
    tag_names: Sequence[str] = ()
    for layer in layers:
        corpus = read_layer(read, layer)
        if corpus is None:
            logger.warning("%s has no layer %s, so it says nothing about that one.", name, quote(layer))
            continue
        tag_names = corpus.tag_names if layer == layers[0] else tag_names
        known: dict[object, list[Sentence]] = defaultdict(list)
        for document in reversed(documents):
            for sentence in reversed(document.sentences):
                known[_key(document, sentence)].append(sentence)
        for document in corpus:
            new = []
            for sentence in document.sentences:
                same = known[_key(document, sentence)]
                new += [sentence] * (not same)
                views.setdefault(id(same.pop() if same else sentence), {})[layer] = sentence
            documents += [replace(document, sentences=new)] * bool(new)
    if not documents:
        raise ValueError(f"{name} has none of the layers {', '.join(layers)}; see what `localcrf inspect` finds in it.")

    def joined(sentence: Sentence) -> Sentence:
        own = [replace(views[id(sentence)].get(layer) or _unknown(sentence), layer=layer) for layer in layers]
        return LayeredSentence.of(own[0], dict(zip(layers[1:], own[1:], strict=True)))

    corpus = Corpus(replace(document, sentences=list(map(joined, document.sentences))) for document in documents)
    corpus.tag_names = tag_names
    return corpus
