"""What the shape of the training text says about how raw text should be read."""

import math
from collections import Counter
from collections.abc import Sequence

import numpy as np

from ...data.documents import Document, Sentence, sentences_of
from ...data.sentence_ends import sentence_starts
from ...words import ITEM, LINE, line_breaks

_SENTENCE_WORDS = 64


def has_documents(documents: Sequence[Document]) -> bool:
    """Whether the files mark documents of several sentences; a file with no marks is one long document."""
    return len(sentences_of(documents)) >= 2 * len(documents) > 2 * len({document.source for document in documents})


def split_above(sentences: Sequence[Sentence], language: str, always: bool) -> int | None:
    """The length past which raw text is read in sentences; unless `always`, None if the texts held several."""
    if not sentences:
        return _SENTENCE_WORDS
    sample = [one for one in sentences[:: 1 + len(sentences) // 300] if one.raw]
    if sample and np.mean([len(sentence_starts(one.text, one.offsets, language)) for one in sample]) > 1.5:
        return _SENTENCE_WORDS if always else None
    return max(_SENTENCE_WORDS, int(np.percentile([len(sentence.words) for sentence in sentences], 99.5)))


def line_break_cost(sentences: Sequence[Sentence]) -> float | None:
    """The log odds that a span which reaches a line's end stops there; None if none does. Addresses often go on."""
    goes_on = Counter(
        label.startswith("I-")
        for one in sentences
        if one.raw and not one.plain
        for kind, before, label in zip(line_breaks(one.text, one.offsets)[1:], one.labels, one.labels[1:], strict=False)
        if kind in (LINE, ITEM) and before[:2] in ("B-", "I-")
    )
    odds = (goes_on[False] + 2) / (goes_on[True] + 0.02)  # With no count at all, this gives the default.
    return round(min(max(math.log(odds), 0.01), 8.0), 2) if goes_on else None
