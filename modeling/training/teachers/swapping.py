"""More text from a little: each name is replaced by another of its type."""

import random
from collections import defaultdict
from collections.abc import Iterator, Sequence

from ...data.documents import Document, Sentence, sentences_of
from ...schemes import UNKNOWN

Name = tuple[str, ...]


def _names(sentence: Sentence) -> Iterator[tuple[int, int, str, Name]]:
    return ((start, end, kind, tuple(sentence.words[start:end])) for start, end, kind in sentence.outer_spans)


def swapped(documents: Sequence[Document], words: int, seed: int = 0) -> Iterator[Document]:
    """Copies with no labels, of about so many words in all. Within one, a name is always replaced by the same other.

    Every distinct name is as likely as any other, so a student meets rare ones in many contexts.
    """
    known: dict[str, dict[Name, None]] = defaultdict(dict)
    for _, _, kind, name in (found for one in sentences_of(documents) for found in _names(one)):
        known[kind][name] = None
    names = {kind: list(own) for kind, own in known.items()}
    chance = random.Random(seed)
    sources = [document for document in documents if any(one.outer_spans for one in document.sentences)]
    while sources:
        for document in chance.sample(sources, len(sources)):
            if words <= 0:
                return
            others: dict[tuple[str, Name], Name] = {}
            sentences = []
            for sentence in (one for one in document.sentences if one.outer_spans):
                new = list(sentence.words)
                for start, end, kind, name in reversed(list(_names(sentence))):
                    other = others.setdefault((kind, name), chance.choice(names[kind]))
                    new[start:end] = map(str.upper, other) if sentence.text.isupper() else other
                sentences.append(Sentence(new, [UNKNOWN] * len(new)))
                words -= len(new)
            yield Document(sentences)
