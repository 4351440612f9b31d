"""What the unmarked words of a partly annotated file say, as log-weights on their labels.

If an annotator marks each true span with probability p, an answer with k spans beyond the marked ones explains the
file with weight (1 - p) ** k. For a type that the file does not cover p is 0, and for a complete one it is 1.
"""

import logging
import math
from collections.abc import Sequence
from typing import NotRequired, TypedDict

import numpy as np

from ...data.documents import Coverage, Sentence
from ...schemes import UNKNOWN, LabelSet
from .weak_weights import weak_weights

logger = logging.getLogger(__name__)

OPEN = -1  # The label id of a word that is summed over.
_MOST_MARKED = 0.75
_NO_MENTION = 0.01  # The weight of an answer in which none of a value's latent mentions is a span.


class Targets(TypedDict):
    labels: list[int]
    unknown_weights: NotRequired[np.ndarray]  # [words, labels]: log-weights for the open words, if they need any.


def _rate(sentences: Sequence[Sentence]) -> float:
    words = sum(label != UNKNOWN for sentence in sentences for label in sentence.labels)
    return sum(len(sentence.spans) for sentence in sentences) / max(words, 1)


def marked_share(sentences: Sequence[Sentence], entity_rate: float | None) -> float:
    """p in the incomplete ones among `sentences`, given the true spans a word or else judged by the complete ones."""
    incomplete = [one for one in sentences if one.coverage and one.coverage.incomplete]
    if not incomplete:
        return 1.0
    if entity_rate is not None and entity_rate > 1:
        raise ValueError(f"--entity_rate counts spans a word, such as 0.1, but is {entity_rate}.")
    marked = _rate(incomplete)
    true = entity_rate or _rate([one for one in sentences if not one.coverage])
    if not true:
        logger.warning("Taking half of the spans as marked; give --entity_rate, or a complete --validation_file.")
        return 0.5
    logger.info("The incomplete files mark %.3f spans a word, of %.3f expected.", marked, true)
    if marked > _MOST_MARKED * true:
        logger.warning("They then lack few spans or none; taking %.0f%% as marked.", 100 * _MOST_MARKED)
    return min(marked / true, _MOST_MARKED)


def _unmarked(coverage: Coverage, label_set: LabelSet, share: float) -> np.ndarray:
    weights = np.zeros(len(label_set.labels), np.float32)
    for kind in label_set.types:
        if coverage.types is None or kind in coverage.types:
            weights[label_set.ids[f"B-{kind}"]] = math.log1p(-share) if coverage.incomplete else -math.inf
    return weights


def targets(sentences: Sequence[Sentence], label_set: LabelSet, share: float) -> Targets:
    ids = [label_set.ids.get(label, OPEN) for sentence in sentences for label in sentence.labels]
    if not any(sentence.coverage for sentence in sentences):
        return {"labels": ids}
    weights = np.zeros((len(ids), len(label_set.labels)), np.float32)
    done = 0
    for sentence in sentences:
        if sentence.coverage and sentence.coverage.errors:
            ids[done : done + len(sentence.words)] = [OPEN] * len(sentence.words)
            weights[done : done + len(sentence.words)] = weak_weights(sentence, label_set)
        elif sentence.coverage:
            row = _unmarked(sentence.coverage, label_set, share)
            for index, label in enumerate(sentence.labels):
                if label == "O":
                    ids[done + index] = OPEN
                    weights[done + index] = row
                    if index == 0 or sentence.labels[index - 1] not in ("O", UNKNOWN):  # A marked span ends here.
                        weights[done + index, label_set.opening != np.arange(len(row))] = -math.inf
                elif mentions := dict(sentence.coverage.latent).get(label[2:]):
                    weights[done + index] = -math.inf
                    weights[done + index, [ids[done + index], label_set.ids["O"]]] = 0, math.log(_NO_MENTION) / mentions
                    ids[done + index] = OPEN
        done += len(sentence.words)
    return {"labels": ids, "unknown_weights": weights}
