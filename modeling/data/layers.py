"""Several annotation layers of the same texts, read together."""

import logging
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import replace

from ..schemes import UNKNOWN
from .documents import Corpus, Document, Sentence, sentences_of
from .problems import MissingLayer, quote

logger = logging.getLogger(__name__)


def in_layer(documents: Sequence[Document], name: str | None) -> list[Document]:
    return [replace(one, sentences=[sentence.in_layer(name) for sentence in one.sentences]) for one in documents]


def read_layer(read: Callable[[str], Corpus], layer: str) -> Corpus | None:
    """None if the data does not have it."""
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
        return replace(own[0], companions=dict(zip(layers[1:], own[1:], strict=True)))

    corpus = Corpus(replace(document, sentences=list(map(joined, document.sentences))) for document in documents)
    corpus.tag_names = tag_names
    return corpus
