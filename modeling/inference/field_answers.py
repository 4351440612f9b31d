"""A field's answer: the value whose mentions hold the most probability, weighed with what the page shows of them."""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple, NotRequired, TypedDict

import numpy as np

from ..data.documents import Sentence
from ..data.fields.values import Value, value_of
from ..data.formats.contract import Row, as_entities
from ..posterior import Scored
from ..schemes import Span
from ..tagger_settings import Field
from ..words import unhyphenated
from .predictions import Predictions, Threshold

SURE = 0.95  # A cell with a lower probability is marked for review.
USUAL_WEIGHTS = [0.0, 0.5, 0.5, 2.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0]  # For the features of `_features`.
_FLOOR = 2e-4
_MOST_CANDIDATES = 30
_KEPT_IN_A_LIST = 0.4


class Candidate(NamedTuple):
    value: Value
    span: Span  # Its most probable mention.
    features: list[float]


class FieldAnswer(TypedDict):
    value: str | float | list[str | float] | None
    score: float  # The probability that the whole cell is right.
    review: bool
    parsed: bool  # Whether the value is of its field's kind.
    page: NotRequired[int]


def _features(sentence: Sentence, value: Value, mentions: Scored, best: Span) -> list[float]:
    text = sentence.text
    offsets = sentence.offsets
    before = text[offsets[best.start - 1][1] : offsets[best.start][0]] if best.start else "\n"
    after = text[offsets[best.end - 1][1] : offsets[best.end][0]] if best.end < len(offsets) else "\n"
    most = min(mentions[best], 0.999)
    return [
        1.0,
        math.log(sum(mentions.values())),
        math.log(most / (1 - most)),
        value.parsed - 1.0,
        ("\n" in before) - 0.5,
        ("\n" in after) - 0.5,
        math.log1p(min(span.start for span in mentions) / 10) - 1,
        best.start / len(offsets) - 0.5,
        math.log(len({span.start for span in mentions})),
        "\n" in text[offsets[best.start][0] : offsets[best.end - 1][1]],
        math.log(best.end - best.start) - 1,
    ]


def candidates_of(sentence: Sentence, scored: Scored, field: Field) -> list[Candidate]:
    """Merge the mentions of each value that a field may have in one text."""
    text = sentence.text
    offsets = sentence.offsets
    values: dict[str, Value] = {}
    mentions: dict[str, Scored] = {}
    for span in sorted((span for span in scored if span.type == field["name"]), key=lambda span: -scored[span]):
        value = value_of(unhyphenated(text[offsets[span.start][0] : offsets[span.end - 1][1]]), field)
        if value.key in values or len(values) < _MOST_CANDIDATES:
            values.setdefault(value.key, value)
            mentions.setdefault(value.key, {})[span] = scored[span]
    firsts = {key: next(iter(own)) for key, own in mentions.items()}
    return [
        Candidate(values[key], best, _features(sentence, values[key], mentions[key], best))
        for key, best in firsts.items()
    ]


def probabilities(features: np.ndarray, weights: Sequence[float] | np.ndarray, several: bool) -> np.ndarray:
    """[candidates]: that each is the field's one value, or one of its several."""
    odds = np.exp(np.clip(features.reshape(-1, len(weights)) @ weights, -30, 30))
    return odds / (1 + (odds if several else odds.sum()))


def chosen(candidates: Sequence[Candidate], field: Field) -> tuple[list[Candidate], float]:
    """Return the values for a cell, and the probability that they are exactly right."""
    features = np.array([one.features for one in candidates])
    shares = probabilities(features, field.get("weights", USUAL_WEIGHTS), field["several"])
    missed = field.get("missed", 0.5)
    if not field["several"]:
        empty = (1 - shares.sum()) * (1 - missed)
        return ([candidates[int(shares.argmax())]], shares.max()) if shares.max(initial=0) > empty else ([], empty)
    kept: dict[int, Span] = {}
    for at in map(int, np.argsort(-shares)):
        span = candidates[at].span
        if shares[at] >= _KEPT_IN_A_LIST and not any(
            one.start < span.end and span.start < one.end for one in kept.values()
        ):
            kept[at] = span
    score = math.prod(share if at in kept else 1 - share for at, share in enumerate(shares)) * (1 - missed)
    return [candidates[at] for at in sorted(kept, key=kept.__getitem__)], score


def field_candidates(predictions: Predictions, fields: Sequence[Field]) -> Iterator[dict[str, list[Candidate]]]:
    """Yield each field's candidates, text by text."""
    scored = predictions.candidates(_FLOOR)
    for index, sentence in enumerate(map(Sentence.placed, predictions.sentences)):
        yield {field["name"]: candidates_of(sentence, scored[index], field) for field in fields}


def answer_of(sentence: Sentence, candidates: Sequence[Candidate], field: Field) -> FieldAnswer:
    own, score = chosen(candidates, field)
    score = round(float(score), 3)
    values = [one.value.shown for one in own]
    parsed = all(one.value.parsed for one in own)
    answer: FieldAnswer = {
        "value": values if field["several"] else next(iter(values), None),
        "score": score,
        "review": bool(score < SURE or not parsed or any(one.value.doubtful for one in own)),
        "parsed": parsed,
    }
    for entity in as_entities([one.span for one in own[:1]], sentence):
        if "page" in entity:
            answer["page"] = entity["page"]
    return answer


def rows_with_fields(
    predictions: Predictions, fields: Sequence[Field], threshold: Threshold = None, alternatives: bool = False
) -> list[Row]:
    """Return the block's rows. If the model has fields, each row has their answers too."""
    rows = predictions.rows(threshold, alternatives)
    for at, found in enumerate(field_candidates(predictions, fields) if fields else ()):
        answers = {one["name"]: answer_of(predictions.sentences[at], found[one["name"]], one) for one in fields}
        rows[at] = rows[at]._replace(extra={**rows[at].extra, "fields": answers})
    return rows
