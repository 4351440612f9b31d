"""A name that was found with confidence counts as evidence for its other mentions in the same document."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from ..posterior import Scored
from ..schemes import Span
from .constraints import label_weights
from .predictions import Predictions

_SURE = 0.8
_BONUS = 3.0  # In nats, for each word of another mention.
_LONGEST = 12  # Words.


def _other_mentions(words: Sequence[str], sure: Scored) -> Iterator[Span]:
    """Spelt alike, or in capitals as in a heading. Of a name's types, the one that it has most often."""
    votes: dict[tuple[str, ...], dict[str, float]] = defaultdict(lambda: defaultdict(float))
    for (start, end, kind), probability in sure.items():
        for name in {tuple(words[start:end]), tuple(map(str.upper, words[start:end]))}:
            votes[name][kind] += probability
    taken = {word for span in sure for word in range(span.start, span.end)}
    firsts = {name[0] for name in votes}
    done = 0
    for start, word in enumerate(words):
        for end in range(min(start + _LONGEST, len(words)), start, -1) if start >= done and word in firsts else ():
            if (kinds := votes.get(tuple(words[start:end]))) and taken.isdisjoint(range(start, end)):
                yield Span(start, done := end, max(kinds, key=kinds.__getitem__))
                break


def propagated(predictions: Predictions) -> Predictions:
    found = predictions.best()
    favoured = []
    index = 0
    for document in predictions.documents:
        first = predictions.starts[index]
        words = [word for one in document.sentences for word in one.words]
        sure = {
            span.shifted(predictions.starts[at] - first): probability
            for at in range(index, index + len(document.sentences))
            for span, probability in found[at].items()
            if probability >= _SURE and span.type in predictions.label_set.types
        }
        favoured += [span.shifted(first) for span in _other_mentions(words, sure)]
        index += len(document.sentences)
    weights = label_weights(predictions.label_set, predictions.starts[-1], favoured=favoured, bonus=_BONUS)
    return predictions if weights is None else predictions.given(weights)
