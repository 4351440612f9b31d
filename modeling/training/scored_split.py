"""A run's dev or test data, scored as `localcrf evaluate` scores it, and with its loss."""

from collections.abc import Sequence
from dataclasses import dataclass

from ..data.documents import Document, Sentence, sentences_of
from ..inference.beliefs import Beliefs
from ..scoring.metrics import Scores, score
from .collation import padded_targets
from .partial_annotation import targets


@dataclass(frozen=True)
class ScoredSplit:
    gold: list[Sentence]
    predicted: list[Sentence]
    summed_loss: float
    words: int

    @classmethod
    def of(cls, documents: Sequence[Document], blocks: Sequence[Beliefs], marked_share: float) -> "ScoredSplit":
        loss = 0.0
        for passages, _, posterior in (batch for beliefs in blocks for batch in beliefs.batches):
            wanted = padded_targets([targets(passage, posterior.label_set, marked_share) for passage in passages])
            loss += float(posterior.loss(wanted["labels"], wanted.get("unknown_weights")).sum())
        predicted = [row.sentence for beliefs in blocks for row in beliefs.rows()]
        return cls(sentences_of(documents), predicted, loss, sum(len(sentence.words) for sentence in predicted))

    @classmethod
    def joined(cls, parts: Sequence["ScoredSplit"]) -> "ScoredSplit":
        return cls(
            [sentence for part in parts for sentence in part.gold],
            [sentence for part in parts for sentence in part.predicted],
            sum(part.summed_loss for part in parts),
            sum(part.words for part in parts),
        )

    @property
    def loss(self) -> float:
        return self.summed_loss / max(self.words, 1)

    def scores(self) -> Scores:
        return score(self.gold, self.predicted)
