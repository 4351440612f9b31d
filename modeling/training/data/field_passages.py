"""Documents from a sheet → the passages to train on."""

import random
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from itertools import accumulate, pairwise, product

from ...data.documents import Coverage, Document, Sentence
from ...data.marks import Mark, on_word_edges
from ...data.passages import Passage, words_of

_DROPPED = 0.3  # Of a copy's unmarked lines.
_OTHER_PASSAGES = 3  # From each document, beside those that have a mention.


def _latent_mentions(document: Document) -> list[Mark]:
    """Return the mentions of each single value that stands more than once."""
    sure = document.sentences[0].marks if document.cells else ()
    latent = {name: cell for name, cell in document.cells.items() if name not in {mark.type for mark in sure}}
    marks = [Mark(*place, name) for name, cell in latent.items() for one in cell.values for place in one.places]
    return [one for one in marks if not any(mark.start < one.end and one.start < mark.end for mark in sure)]


def with_latent_mentions(document: Document) -> Document:
    """Turn the mentions that the reader left unknown into latent spans, of which the loss wants at least one."""
    if not (mentions := _latent_mentions(document)):
        return document
    (sentence,) = document.sentences
    assert sentence.raw is not None
    rule = sentence.raw.rule.partition(",")[0]
    marks = [*sentence.marks, *on_word_edges(sentence.text, mentions, rule)]
    again = Sentence.from_text(sentence.text, marks, rule, document.source, sentence.line_of(0))
    counts = Counter(mark.type for mark in mentions)
    again.coverage = (sentence.coverage or Coverage())._replace(latent=tuple(counts.items()))
    return replace(document, sentences=[again])


def with_line_numbers(document: Document) -> Document:
    """Give each word the number of its line in the text, which stays with it in any passage."""
    (sentence,) = document.sentences
    gaps = (sentence.text[end:start] for (_, end), (start, _) in pairwise([(0, 0), *sentence.offsets]))
    return replace(document, sentences=[replace(sentence, lines=list(accumulate(gap.count("\n") for gap in gaps)))])


def varied_copies(passage: Passage, count: int) -> list[Passage]:
    """Copy a passage of a form without some of its unmarked lines, so that no one neighbour is needed to find a value.

    Every other copy is in lower case. The copies depend only on the text, so every fold gets the same ones.
    """
    copies = []
    for sentence, number in product(passage, range(count)):
        chance = random.Random(" ".join([*sentence.words, str(number)]))
        lines = [sentence.line_of(at) for at in range(len(sentence.words))]
        marked = {line for line, label in zip(lines, sentence.labels, strict=True) if label != "O"}
        kept_lines = {line for line in dict.fromkeys(lines) if line in marked or chance.random() > _DROPPED}
        if kept := [at for at, line in enumerate(lines) if line in kept_lines]:
            words = [sentence.words[at].lower() if number % 2 else sentence.words[at] for at in kept]
            copies.append([Sentence(words, [sentence.labels[at] for at in kept], coverage=sentence.coverage)])
    return copies


def telling_passages(passages: Sequence[Passage]) -> list[Passage]:
    """Of one document's passages, keep those with a mention, and a few others to show what is none."""
    has_mention = [any(label != "O" for one in passage for label in one.labels) for passage in passages]
    others = [at for at, has in enumerate(has_mention) if not has]
    chance = random.Random(" ".join(words_of(passages[0])) if passages else 0)
    drawn = set(chance.sample(others, min(len(others), _OTHER_PASSAGES)))
    return [passage for at, passage in enumerate(passages) if has_mention[at] or at in drawn]
