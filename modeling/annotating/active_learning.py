"""Which unlabelled texts are most worth annotating."""

import heapq
import math
from collections.abc import Iterable, Iterator

from ..data.documents import Document, Sentence
from ..data.formats.contract import Row
from ..inference.predictor import Predictor

_OVERHEAD = 10  # What opening a text costs an annotator, in words. Without it, the one-word texts would win.


def worth(log_probability: float, words: int) -> float:
    """The model's doubt about its answer, in nats, for each word of the annotator's work."""
    return -log_probability / (words + _OVERHEAD)


def _distinct(sentences: Iterable[Sentence]) -> Iterator[Document]:
    seen: set[int] = set()
    for sentence in sentences:
        if sentence.words and (key := hash(tuple(sentence.words))) not in seen:
            seen.add(key)
            yield Document([sentence])


def choose(predictor: Predictor, sentences: Iterable[Sentence], count: int) -> list[Row]:
    """The `count` most worthwhile, the best first, with the model's answers. A repeated text counts once."""
    judged = (
        pair
        for predictions in predictor.read(_distinct(sentences))
        for pair in zip(predictions.log_probabilities(), predictions.rows(), strict=True)
    )
    return [
        row._replace(
            document=None,
            extra={**row.extra, "uncertainty": abs(math.expm1(value)), "line": row.sentence.line_of(0)},
        )
        for value, row in heapq.nlargest(count, judged, lambda pair: worth(pair[0], len(pair[1].sentence.words)))
    ]
