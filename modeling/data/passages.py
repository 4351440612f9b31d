"""The units that a model reads: single sentences, or passages of a document."""

import zlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import TypeVar

from ..schemes import Span
from ..words import cut_words
from .documents import Document, Sentence

Passage = list[Sentence]
Item = TypeVar("Item")

SECTION_WORDS = 20_000  # A file with no marks is one document, which must not be held whole in order to be divided.


def runs(
    items: Iterable[Item], size: Callable[[Item], int], enough: int, most: int | None = None
) -> Iterator[list[Item]]:
    """Neighbours together, until their sizes add up to `enough` or there are `most` of them."""
    run = []
    total = 0
    for item in items:
        run.append(item)
        total += size(item)
        if total >= enough or len(run) == most:
            yield run
            run = []
            total = 0
    if run:
        yield run


def sections(document: Document) -> Iterator[Document]:
    """A long document in parts, which no passage crosses."""
    parts = runs(document.sentences, lambda sentence: len(sentence.words), SECTION_WORDS)
    return (replace(document, sentences=part) for part in parts)


def group(sentences: Sequence[Sentence], words: int) -> list[Passage]:
    """Runs of whole sentences of nearly equal length, each of at most about `words` words."""
    total = sum(len(sentence.words) for sentence in sentences)
    count = max(1, -(-total // words))
    groups: dict[int, Passage] = {}
    done = 0
    for sentence in sentences:
        groups.setdefault(min(count - 1, (2 * done + len(sentence.words)) * count // max(2 * total, 1)), []).append(
            sentence
        )
        done += len(sentence.words)
    return list(groups.values())


def passages_of(documents: Iterable[Document], context: str, words: int) -> list[Passage]:
    if context == "sentence":
        return [[sentence] for document in documents for sentence in document.sentences]
    return [
        passage for document in documents for part in sections(document) for passage in group(part.sentences, words)
    ]


def words_of(passage: Passage) -> list[str]:
    return [word for sentence in passage for word in sentence.words]


def pos_of(passage: Passage) -> list[str] | None:
    if any(sentence.pos is None and sentence.words for sentence in passage):
        return None
    return [tag for sentence in passage for tag in sentence.pos or ()]


def recut(sentence: Sentence, rule: str) -> Sentence:
    """The sentence with its words cut further, as raw text would be. Its spans cover the same characters."""
    if sentence.raw and sentence.raw.rule == rule:
        return sentence
    words = []
    labels = []
    lines = []
    starts = [0]
    for index, (word, label) in enumerate(zip(sentence.words, sentence.labels, strict=True)):
        parts = [word]
        if not (word.isascii() and word.isalpha()):
            text = " ".join(sentence.words[index : index + 2])  # An initial keeps its stop only before a name.
            parts = [word[a:b] for a, b in cut_words(text, rule) if a < len(word)] or parts
        words += parts
        starts.append(len(words))
        labels += [label] + ["I" + label[1:] if label.startswith("B-") else label] * (len(parts) - 1)
        lines += [sentence.line_of(index)] * len(parts)
    if len(words) == len(sentence.words):
        return sentence
    inner = [Span(starts[start], starts[end], kind) for start, end, kind in sentence.inner]
    return Sentence(words, labels, lines=lines, coverage=sentence.coverage, inner=inner, nested=sentence.nested)


def partly_recut(passages: Iterable[Passage], rule: str) -> list[Passage]:
    """Half of the passages, chosen by their text, re-cut: a model then knows the corpus's words and raw text's."""

    def chosen(passage: Passage) -> bool:
        plain = any(one.plain for sentence in passage for one in sentence.layers)
        return not plain and zlib.crc32(" ".join(words_of(passage)).encode(errors="replace")) % 2 == 0

    again = partial(recut, rule=rule)
    return [[one.in_each_layer(again) for one in passage] if chosen(passage) else passage for passage in passages]
