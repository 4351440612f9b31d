"""Documents from a sheet → the passages to train on."""

import random
from collections.abc import Sequence
from dataclasses import replace

from ...data.documents import Document, Sentence
from ...data.marks import Mark
from ...data.passages import Passage, words_of
from ...schemes import UNKNOWN

_OTHER_PASSAGES = 3  # From each document, beside those that have a mention.


def latent_mentions(document: Document) -> dict[str, list[Mark]]:
    """Return the mentions of each single value that stands more than once. At least one of them is the field."""
    sure = document.sentences[0].marks if document.cells else ()
    found = {
        name: [Mark(start, end, name) for one in cell.values for start, end in one.places]
        for name, cell in document.cells.items()
        if name not in {mark.type for mark in sure}
    }
    free = {
        name: [one for one in own if not any(mark.start < one.end and one.start < mark.end for mark in sure)]
        for name, own in found.items()
    }
    return {name: own for name, own in free.items() if own}


def with_mentions(document: Document, mentions: Sequence[Mark]) -> Document:
    """Mark some of a document's latent mentions as spans. The others stay unknown."""
    if not mentions:
        return document
    (sentence,) = document.sentences
    assert sentence.raw is not None
    again = Sentence.from_text(sentence.text, [*sentence.marks, *mentions], sentence.raw.rule.partition(",")[0])
    unknown = {start for (start, _), label in zip(sentence.offsets, sentence.labels, strict=True) if label == UNKNOWN}
    pairs = zip(again.offsets, again.labels, strict=True)
    labels = [UNKNOWN if label == "O" and start in unknown else label for (start, _), label in pairs]
    raw = again.raw and replace(again.raw, repairs=())
    return replace(
        document, sentences=[replace(sentence, words=again.words, labels=labels, raw=raw, inner=again.inner)]
    )


def with_every_mention(document: Document) -> Document:
    return with_mentions(document, [mark for own in latent_mentions(document).values() for mark in own])


def telling_passages(passages: Sequence[Passage]) -> list[Passage]:
    """Of one document's passages, keep those with a mention, and a few others to show what is none."""
    has_mention = [any(label != "O" for one in passage for label in one.labels) for passage in passages]
    others = [at for at, has in enumerate(has_mention) if not has]
    chance = random.Random(" ".join(words_of(passages[0])) if passages else 0)
    drawn = set(chance.sample(others, min(len(others), _OTHER_PASSAGES)))
    return [passage for at, passage in enumerate(passages) if has_mention[at] or at in drawn]
