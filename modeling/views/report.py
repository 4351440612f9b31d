"""An evaluation as one HTML page, with no script and nothing to fetch."""

import math
from bisect import bisect_left, bisect_right
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING

from ..data.documents import joined_offsets
from ..schemes import Span
from ..scoring.cell_scores import table_lines
from ..scoring.error_kinds import KINDS, Error
from ..scoring.evaluation import Evaluation
from ..scoring.metrics import Scores
from ..scoring.reliability import reliability
from .pages import templates

if TYPE_CHECKING:
    from ..inference.predictions import Threshold

_CONTEXT = 10  # Words on each side of an error.
_MOST_ERRORS = 1_000  # Of each kind and type.
_MOST_TYPES = 20  # In the table of confusions.
_LISTED = (0.999, 0.99, 0.95, 0.9, 0.8, 0.7, 0.6, 0.5, 0.4, 0.3, 0.2, 0.1, 0.05)
_MEANINGS = {
    "boundary": "The predicted span overlaps an annotated one, but starts or ends elsewhere.",
    "type": "Both ends are right, and the type is not.",
    "missed": "Nothing was predicted on the words of an annotated span.",
    "spurious": "A span was predicted where nothing is annotated.",
}


def _types_in(error: Error) -> set[str]:
    return {span.type for side in error.difference for span in side}


def _first_of_each_type(errors: Sequence[Error]) -> list[Error]:
    """So that the type filter finds a rare type's errors, however many a common one has."""
    counts: Counter[str] = Counter()
    kept = []
    for error in errors:
        if any(counts[kind] < _MOST_ERRORS for kind in _types_in(error)):
            kept.append(error)
            counts.update(_types_in(error))
    return kept


def _counts(errors: Sequence[Error], classes: Mapping[str, str]) -> Counter[str]:
    """Under each type filter."""
    return Counter(["all"] * len(errors)) + Counter(classes[kind] for error in errors for kind in _types_in(error))


def _in_context(error: Error, classes: Mapping[str, str]) -> tuple[object, ...]:
    _, sentence, difference, sides = error
    first = max(difference.start - _CONTEXT, 0)
    last = difference.end + _CONTEXT
    words = sentence.words[first:last]
    offsets = joined_offsets(words)

    def shown(spans: Sequence[Span], wrong: Sequence[Span]) -> list[dict[str, object]]:
        near = spans[bisect_right(spans, first, key=lambda span: span.end) : bisect_left(spans, (last,))]
        return [
            {
                "entity_group": span.type,
                "start": offsets[max(span.start - first, 0)][0],
                "end": offsets[min(span.end - first, len(offsets)) - 1][1],
                "faint": span not in wrong,
            }
            for span in near
            if span.end > first  # Nested spans are not in the order of their ends.
        ]

    own = " ".join(sorted(classes[kind] for kind in _types_in(error)))
    return own, sentence.line_of(difference.start), " ".join(words), *map(shown, sides, difference)


def _confusions(scores: Scores, errors: Sequence[Error]) -> Counter[tuple[str | None, str | None]]:
    counts: Counter[tuple[str | None, str | None]] = Counter()
    for error in errors:
        gold, predicted = ({span[:2]: span.type for span in side} for side in error.difference)
        for ends in gold.keys() | predicted.keys():
            if gold.get(ends) == predicted.get(ends):  # The annotated span stops inside a word.
                counts.update([(gold[ends], None), (None, predicted[ends])])
            else:
                counts[gold.get(ends), predicted.get(ends)] += 1
    for kind, row in scores["per_type"].items():
        counts[kind, kind] = round(row["recall"] * row["support"])
    return counts


def report_page(title: str, evaluation: Evaluation, threshold: "Threshold" = None) -> Iterator[str]:
    scores = evaluation.results
    if "table" in scores:
        own = {"scores": scores["table"], "lines": table_lines(scores["table"]), "wrong": evaluation.wrong_cells}
        return templates.get_template("cells.html.jinja").generate(title=title, **own)
    errors = evaluation.errors
    curve = evaluation.curve
    types = list(scores["per_type"])
    confusions = _confusions(scores, errors)
    wrong = {pair: count for pair, count in confusions.items() if pair[0] != pair[1]}
    involved = Counter(dict.fromkeys(types, 0))
    for pair, count in wrong.items():
        involved.update({kind: count for kind in pair if kind is not None})
    classes = {kind: f"t{number}" for number, kind in enumerate(types)}
    of_kind = {kind: [one for one in errors if one.kind == kind] for kind in KINDS}
    shown = {kind: _first_of_each_type(own) for kind, own in of_kind.items()}
    if isinstance(threshold, Mapping):
        given = ",".join(f"{kind}={value:g}" for kind, value in threshold.items())
    else:
        given = "" if threshold is None else f"{threshold:g}"
    return templates.get_template("report.html.jinja").generate(
        title=title,
        scores=scores,
        types=types,
        confusions=confusions,
        confused=[*sorted(kind for kind, _ in involved.most_common(_MOST_TYPES)), None],
        worst=max(wrong.values(), default=1),
        curve=curve,
        listed=_LISTED,
        goals={
            wanted: next((point for point in reversed(curve) if point.precision >= wanted / 100), None)
            for wanted in (80, 90, 95, 99)
        },
        filters=list(classes.values()),
        meanings=_MEANINGS,
        low=min(math.floor(2 * min((precision for _, _, precision in curve), default=0)) / 2, 0.5),
        bins=reliability(evaluation.judged),
        threshold=given,
        shown={kind: [_in_context(one, classes) for one in own] for kind, own in shown.items()},
        counts={kind: _counts(own, classes) for kind, own in of_kind.items()},
        shown_counts={kind: _counts(own, classes) for kind, own in shown.items()},
    )
