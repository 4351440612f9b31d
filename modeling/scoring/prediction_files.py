"""Reads a file of predictions, and checks that it is about the annotated text."""

import logging
import re
from collections.abc import Sequence
from dataclasses import replace

from ..data.documents import Corpus, Sentence, sentences_of
from ..data.formats.contract import Entry, ReadOptions
from ..data.gathering import gather
from ..data.problems import DataError, quote
from ..data.reading import entries
from ..data.text_files import read_lines
from .metrics import letters

logger = logging.getLogger(__name__)

_SPACE = "␣"  # Stands for white space in a type's name, where spaces separate the labels.


def _as_one_word(label: str) -> str:
    return re.sub(r"\s", _SPACE, label)


def label_line(sentence: Sentence) -> str:
    """A line of run_ner.py's predictions.txt, which has a sentence's labels and no words."""
    return " ".join(map(_as_one_word, sentence.labels)) + "\n"


def _label_lines(path: str, gold: Sequence[Sentence], encoding: str) -> list[tuple[str, Entry]] | None:
    lines = [(number, line.split()) for number, line in read_lines(path, encoding) if line.strip()]
    if [len(labels) for _, labels in lines] != [len(sentence.words) for sentence in gold]:
        return None
    types = {span.type for sentence in gold for span in sentence.spans}
    known = {_as_one_word(prefix + kind): prefix + kind for kind in types for prefix in ("", "B-", "I-")}
    lines = [(number, [known.get(one) or one.replace(_SPACE, " ") for one in labels]) for number, labels in lines]
    pairs = zip(gold, lines, strict=True)
    return [(path, Entry(Sentence(one.words, labels, lines=[number]), "labels")) for one, (number, labels) in pairs]


def read_predictions(path: str, gold: Sequence[Sentence], options: ReadOptions) -> tuple[list[Sentence], Corpus]:
    """One sentence for each of `gold`, none of which is empty; and the corpus, for its repairs."""
    options = replace(options, format=None, word_column=None, tag_column=None, pos_column=None, last_column=True)
    stream = path.lower().endswith(".txt") and _label_lines(path, gold, options.encoding) or entries(path, options)
    corpus = gather(stream, options, "plain" if gold[0].plain else "bio", whole=True)
    predicted = [sentence for sentence in sentences_of(corpus) if sentence.words]
    differing = []
    for truth, guess in zip(gold, predicted, strict=False):
        if letters("".join(truth.words)) != letters("".join(guess.words)):
            differing.append(guess)
            if len(truth.words) != len(guess.words):
                problem = (
                    f"{quote(guess.text)} is not the annotated {quote(truth.text)}; keep the same texts, in order."
                )
                raise DataError(path, guess.line_of(0), problem)
    if len(predicted) != len(gold):
        raise DataError(
            path, None, f"it has {len(predicted)} sentences, and the annotations {len(gold)}; give one for each."
        )
    if 2 * len(differing) > len(gold):
        raise DataError(
            path, differing[0].line_of(0), "most sentences have other words than the annotations; check the files."
        )
    if differing:
        first = differing[0].line_of(0)
        logger.warning(
            "%s: %d sentence(s) spell a word otherwise, the first on line %d; matched by position.",
            path,
            len(differing),
            first,
        )
    if gold[0].plain:  # Tags given as one-word spans.
        for sentence in predicted:
            if sentence.raw:
                sentence.labels = [label[2:] or label for label in sentence.labels]
    return predicted, corpus
