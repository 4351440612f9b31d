"""The words that a model suspects. Each is judged by itself, so a doubtful end of an entity is hidden too."""

from collections.abc import Callable, Collection, Iterator
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from ..data.documents import Sentence
from ..data.marks import in_characters
from ..inference.predictions import Predictions
from ..inference.predictor import Predictor
from ..schemes import Span, outermost
from .respelling import View

_FAR_RARER = 8  # A vocabulary lists common tokens first, so ids are roughly ranks.


class Reading(NamedTuple):
    """What the model makes of one sentence, or of another spelling of a part of it."""

    sentence: Sentence
    spans: list[Span]  # The best answer, which is hidden at any threshold.
    chances: np.ndarray  # For each word, that it is in an entity; 1 in `spans`.
    likeliest: list[str]  # For each word, its type if it is.
    view: View | None = None  # The other spelling.

    def in_characters(self, spans: list[Span]) -> list[Span]:
        """Place spans in the characters of the original text."""
        offsets = self.sentence.offsets if spans else []
        text = self.sentence.text
        own = [in_characters(span, text, offsets) for span in spans]
        return list(map(self.view.original, own)) if self.view else own

    def names(self) -> Iterator[tuple[str, str]]:
        """Yield the names of the best answer, with their types."""
        return ((" ".join(self.sentence.words[start:end]), kind) for start, end, kind in self.spans)

    def suspects(self, threshold: float) -> list[Span]:
        """In words. A suspect word joins the entity or the suspect word beside it, on the same line."""
        text = self.sentence.text
        offsets = self.sentence.offsets
        starts = {span.start: span for span in self.spans}
        found: list[Span] = []
        anchored = False  # Whether the last of them holds a span of the best answer.
        for word in np.flatnonzero((self.chances >= threshold) & (self.chances > 0)).tolist():
            if found and word < found[-1].end:
                continue
            span = starts.get(word, Span(word, word + 1, self.likeliest[word]))
            touches = found and found[-1].end == word and not text[offsets[word - 1][1] : offsets[word][0]].strip(" ")
            if touches and not (anchored and word in starts):
                found[-1] = Span(found[-1].start, span.end, span.type if word in starts else found[-1].type)
                anchored |= word in starts
            else:
                found.append(span)
                anchored = word in starts
        return found


def readings(predictions: Predictions, types: Collection[str]) -> Iterator[Reading]:
    """Yield a reading of each sentence."""
    label_set = predictions.label_set
    kinds = [kind for kind in label_set.types if kind in types]
    marginals = predictions.marginals()
    best = predictions.best()
    shares = np.zeros((len(marginals), len(kinds) or 1))
    for column, kind in enumerate(kinds):
        shares[:, column] = marginals[:, [label_set.ids[f"B-{kind}"], label_set.ids[f"I-{kind}"]]].sum(1)
    for index, sentence in enumerate(predictions.sentences):
        own = shares[predictions.starts[index] : predictions.starts[index + 1]]
        found = [span for span in best[index] if span.type in types]
        chances = own.sum(1).clip(max=1)
        for start, end, _ in found:
            chances[start:end] = 1
        yield Reading(sentence, outermost(found, len(own))[0], chances, [(kinds or [""])[at] for at in own.argmax(1)])


def name_guesser(predictor: Predictor) -> Callable[[str], bool] | None:
    """Says whether a word is more common with a capital, going by the vocabulary. None if that has no capitals.

    The more common spelling has fewer tokens, or else the token that was learnt earlier.
    """

    tokens = predictor.tokenizer.token_ids

    @lru_cache(maxsize=50_000)
    def is_name(word: str) -> bool:
        lower = tokens([word])
        capital = tokens([word.capitalize()])
        if len(lower) == len(capital) == 1:
            return capital < lower
        return len(capital) <= len(lower)

    return is_name if tokens(["the"]) != tokens(["The"]) else None


def plain_word_guesser(predictor: Predictor) -> Callable[[str], bool]:
    """Says whether a word is common in lower case: it is one token, and not far rarer than with a capital."""

    tokens = predictor.tokenizer.token_ids

    @lru_cache(maxsize=50_000)
    def is_plain(word: str) -> bool:
        lower = tokens([word.lower()])
        capital = tokens([word.capitalize()])
        return len(lower) == 1 and (len(capital) > 1 or lower[0] <= _FAR_RARER * capital[0])

    return is_plain
