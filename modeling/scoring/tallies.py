"""Scores with their intervals: in all, by type, and on the names that training saw and did not see."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from typing import NamedTuple

from ..data.documents import Document, Sentence, sentences_of
from ..schemes import Span, outermost
from .intervals import Counts, f1_interval, units_of
from .metrics import Ratios, Scores, compare, letters, ratios, score


class Outcome(NamedTuple):
    """A span that is true, predicted or both."""

    unit: int
    type: str
    name: str
    true: bool
    predicted: bool
    truly_outer: bool = True
    predicted_outer: bool = True


def _name(sentence: Sentence, span: Span) -> str:
    return letters("".join(sentence.words[span.start : span.end])).casefold()


def names_in(sentences: Iterable[Sentence]) -> set[str]:
    return {_name(sentence, span) for sentence in sentences for span in sentence.spans}


def _inner(spans: Collection[Span]) -> Collection[Span]:
    return set(outermost(spans, max((span.end for span in spans), default=0))[1])


def outcomes(documents: Sequence[Document], predicted: Sequence[Sentence]) -> Iterator[Outcome]:
    for unit, truth, guess in zip(units_of(documents), sentences_of(documents), predicted, strict=True):
        comparison = compare(truth, guess)
        truths = set(comparison.truths)
        guesses = set(comparison.guesses)
        sides = comparison.truths, comparison.guesses
        inner = list(map(_inner, sides)) if truth.nested or guess.nested else [(), ()]
        for span in truths | guesses:
            name = _name(truth, comparison.in_words(span))
            yield Outcome(unit, span.type, name, span in truths, span in guesses, *(span not in own for own in inner))


def _at_level(found: Iterable[Outcome], outer: bool) -> list[Outcome]:
    return [
        one._replace(
            true=one.true and one.truly_outer == outer, predicted=one.predicted and one.predicted_outer == outer
        )
        for one in found
    ]


def by_type(found: Iterable[Outcome]) -> dict[str, list[Outcome]]:
    groups: dict[str, list[Outcome]] = defaultdict(list)
    for one in found:
        groups[one.type].append(one)
    return groups


def counts_of(found: Iterable[Outcome]) -> dict[int, Counts]:
    """Return the counts of each unit."""
    right: Counter[int] = Counter()
    both: Counter[int] = Counter()
    for one in found:
        right[one.unit] += one.true and one.predicted
        both[one.unit] += one.true + one.predicted
    return {unit: (right[unit], count) for unit, count in both.items()}


def ratios_of(found: Sequence[Outcome]) -> Ratios:
    right = sum(one.true and one.predicted for one in found)
    own = ratios(right, sum(one.predicted for one in found), sum(one.true for one in found))
    own["f1_interval"] = f1_interval(counts_of(found).values())
    return own


def sure_scores(
    documents: Sequence[Document], predicted: Sequence[Sentence], known: Collection[str] | None = None
) -> Scores:
    """`known` is from `names_in`, for the training data."""
    scores = score(sentences_of(documents), predicted)
    found = list(outcomes(documents, predicted))
    scores["f1_interval"] = f1_interval(counts_of(found).values())
    for kind, own in by_type(found).items():
        scores["per_type"][kind]["f1_interval"] = f1_interval(counts_of(own).values())
    if any(one.nested and not one.plain for one in sentences_of(documents)):
        scores["outer"], scores["inner"] = (ratios_of(_at_level(found, outer)) for outer in (True, False))
    if known is not None:
        scores["seen"] = ratios_of([one for one in found if one.name in known])
        scores["unseen"] = ratios_of([one for one in found if one.name not in known])
    return scores


def format_score(own: Ratios) -> str:
    """An F1 in words."""
    low, high = own["f1_interval"]
    return f"{100 * own['f1']:.1f} (95% interval {100 * low:.1f} to {100 * high:.1f}) on {own['support']:,} spans"
