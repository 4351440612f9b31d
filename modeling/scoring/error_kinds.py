"""The kinds of error in predictions, each with its place."""

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from ..data.documents import Sentence
from ..schemes import Span
from .metrics import compare

KINDS = ("boundary", "type", "missed", "spurious")


class Difference(NamedTuple):
    """Spans of two sides that overlap each other and are not the same."""

    gold: list[Span]
    predicted: list[Span]

    @property
    def start(self) -> int:
        return min(span.start for span in self.gold + self.predicted)

    @property
    def end(self) -> int:
        return max(span.end for span in self.gold + self.predicted)

    @property
    def kind(self) -> str:
        if not self.gold or not self.predicted:
            return "missed" if self.gold else "spurious"
        return "type" if [span[:2] for span in self.gold] == [span[:2] for span in self.predicted] else "boundary"


class Error(NamedTuple):
    kind: str
    sentence: Sentence
    difference: Difference  # In the words of `sentence`.
    sides: tuple[list[Span], list[Span]]  # All of the sentence's annotated and predicted spans, in order.


def differences(gold: Iterable[Span], predicted: Iterable[Span]) -> list[Difference]:
    found: list[Difference] = []
    truths = set(gold)
    reach = -1
    for span in sorted(truths ^ set(predicted)):
        if span.start >= reach:
            found.append(Difference([], []))
        (found[-1].gold if span in truths else found[-1].predicted).append(span)
        reach = max(reach, span.end)
    return found


def errors(gold: Sequence[Sentence], predicted: Sequence[Sentence]) -> Iterator[Error]:
    for truth, guess in zip(gold, predicted, strict=True):
        comparison = compare(truth, guess)
        both = comparison.truths, comparison.guesses
        annotated, found = (sorted(map(comparison.in_words, side)) for side in both)
        for one in differences(*both):
            yield Error(
                one.kind, truth, Difference(*(list(map(comparison.in_words, side)) for side in one)), (annotated, found)
            )


def describe(spans: Iterable[Span], sentence: Sentence) -> str:
    return " ".join(f"[{' '.join(sentence.words[start:end])}]{kind}" for start, end, kind in spans) or "nothing"
