"""Precision, recall, F1 and accuracy of predicted sentences against annotated ones."""

import logging
import tempfile
from bisect import bisect_right
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import accumulate
from typing import NotRequired, TypedDict

from ..data.documents import Sentence
from ..data.marks import trimmed
from ..schemes import UNKNOWN, Span, in_order, labels_from_spans, outermost

logger = logging.getLogger(__name__)


class Ratios(TypedDict):
    precision: float
    recall: float
    f1: float
    support: int
    f1_interval: NotRequired[list[float]]


class Scores(Ratios):
    accuracy: float
    per_type: dict[str, Ratios]
    seen: NotRequired[Ratios]  # On the names that are in the training data.
    unseen: NotRequired[Ratios]
    outer: NotRequired[Ratios]  # If spans are nested: each side's outermost ones, and the rest.
    inner: NotRequired[Ratios]


def letters(text: str) -> str:
    return "".join(text.split())


@dataclass
class Comparison:
    """Both sides' spans on one scale, so that their words need not agree."""

    gold: Sentence
    bounds: list[int]  # Where each gold word starts on that scale.
    truths: list[Span]
    all_guesses: list[Span]

    def in_words(self, span: Span) -> Span:
        last = min(bisect_right(self.bounds, span.end - 1), len(self.gold.words))
        return Span(max(bisect_right(self.bounds, span.start) - 1, 0), last, span.type)

    def can_judge(self, span: Span) -> bool:
        """Whether the annotation says enough to call a predicted span right or wrong."""
        coverage = self.gold.coverage
        start, end, kind = self.in_words(span)
        covered = coverage is None or coverage.types is None or kind in coverage.types
        return covered and UNKNOWN not in self.gold.labels[start:end]

    @property
    def guesses(self) -> list[Span]:
        return list(filter(self.can_judge, self.all_guesses))


def _flat(spans: Iterable[Span], length: int) -> list[Span]:
    return outermost(spans, length)[0]


def _in_characters(sentence: Sentence) -> list[Span]:
    if sentence.nested and sentence.raw:  # In the order of `spans`, which has the outer of two equal ones first.
        return in_order(trimmed(sentence.marks, sentence.raw.offsets))
    return _flat(sentence.exact_spans, len(sentence.text))


def _letter_bounds(sentence: Sentence) -> list[int]:
    return list(accumulate((len(letters(word)) or 1 for word in sentence.words), initial=0))


def _in_letters(sentence: Sentence, bounds: Sequence[int]) -> Iterator[Span]:
    if not sentence.raw:
        yield from (Span(bounds[start], bounds[end], kind) for start, end, kind in sentence.spans)
        return
    offsets = sentence.offsets
    starts = [start for start, _ in offsets]
    for start, end, kind in _in_characters(sentence):
        first = bisect_right(starts, start) - 1
        last = bisect_right(starts, end - 1) - 1
        yield Span(bounds[first] + start - starts[first], bounds[last + 1] - (offsets[last][1] - end), kind)


def _word_for_word(gold: Sentence, predicted: Sentence) -> bool:
    """Whether the words are the same, or as many and spelt otherwise, as by a system that lower-cases them."""
    return predicted.words == gold.words or (
        len(predicted.words) == len(gold.words) and letters(predicted.text) != letters(gold.text)
    )


def compare(gold: Sentence, predicted: Sentence) -> Comparison:
    """The scale is characters where both have the same string, and otherwise letters."""
    if gold.raw and predicted.raw and gold.text == predicted.text:
        starts = [start for start, _ in gold.offsets]
        return Comparison(gold, starts, _in_characters(gold), _in_characters(predicted))
    bounds = _letter_bounds(gold)
    guesses = _in_letters(predicted, bounds if _word_for_word(gold, predicted) else _letter_bounds(predicted))
    return Comparison(gold, bounds, list(_in_letters(gold, bounds)), list(guesses))


def ratios(right: int, predicted: int, true: int) -> Ratios:
    f1 = 2 * right / max(predicted + true, 1)
    return {"precision": right / max(predicted, 1), "recall": right / max(true, 1), "f1": f1, "support": true}


def _set_scores(pairs: Sequence[tuple[list[Span], list[Span]]]) -> tuple[Ratios, dict[str, Ratios]]:
    true, found = (Counter(span.type for pair in pairs for span in pair[side]) for side in (0, 1))
    right = Counter(span.type for truths, guesses in pairs for span in {*truths} & {*guesses})
    per_type = {kind: ratios(right[kind], found[kind], true[kind]) for kind in sorted(true | found)}
    return ratios(right.total(), found.total(), true.total()), per_type


def _span_scores(pairs: Sequence[tuple[list[Span], list[Span]]]) -> tuple[Ratios, dict[str, Ratios]]:
    """By seqeval, which gets a label for each stretch between spans' ends, and types that it cannot misread."""
    from .seqeval_module import SpanMetric

    types = sorted({span.type for pair in pairs for spans in pair for span in spans})
    safe = {kind: f"T{number}" for number, kind in enumerate(types)}
    sides: tuple[list[list[str]], list[list[str]]] = [["O"]], [["O"]]
    for pair in pairs:
        ends = {
            end: index
            for index, end in enumerate(sorted({end for spans in pair for span in spans for end in span[:2]}))
        }
        for side, spans in zip(sides, pair, strict=True):
            side[0] += labels_from_spans([Span(ends[a], ends[b], safe[kind]) for a, b, kind in spans], len(ends))
    with tempfile.TemporaryDirectory() as scratch:  # It writes nothing, but would make a folder in the user's home.
        scores = SpanMetric(keep_in_memory=True, cache_dir=scratch).compute(references=sides[0], predictions=sides[1])
    return scores["all"], {kind: scores[safe[kind]] for kind in types}


def score(gold: Sequence[Sentence], predicted: Sequence[Sentence]) -> Scores:
    """Exact spans, and the accuracy of words' labels. For plain tags each word is a span, so F1 is the accuracy."""
    pairs = []
    words = 0
    agreed = 0
    for truth, guess in zip(gold, predicted, strict=True):
        comparison = compare(truth, guess)
        labels = guess.labels
        pairs.append((comparison.truths, comparison.guesses))
        if not _word_for_word(truth, guess):
            spans = _flat(map(comparison.in_words, comparison.all_guesses), len(truth.labels))
            labels = labels_from_spans(spans, len(truth.labels))
            labels = [label[2:] for label in labels] if truth.plain else labels
        known = [a == b for a, b in zip(truth.labels, labels, strict=True) if a != UNKNOWN]
        words = words + len(known)
        agreed = agreed + sum(known)
    as_labels = not any(one.plain or one.nested for one in (*gold, *predicted))
    overall, per_type = (_span_scores if as_labels else _set_scores)(pairs)
    return {
        "precision": overall["precision"],
        "recall": overall["recall"],
        "f1": overall["f1"],
        "accuracy": agreed / max(words, 1),
        "support": overall["support"],
        "per_type": per_type,
    }


def headline(scores: Scores) -> dict[str, float]:
    return {name: value for name, value in scores.items() if isinstance(value, float)}


def warn_of_unseen(
    sentences: Sequence[Sentence], labels: Collection[str], name: str, fate: str = "count as misses"
) -> None:
    unseen = Counter(span.type for one in sentences for span in one.spans if f"B-{span.type}" not in labels)
    if unseen:
        listed = ", ".join(f"{kind} ({count})" for kind, count in unseen.most_common(10))
        logger.warning("Types in %s that the model was not trained on %s: %s.", name, fate, listed)
