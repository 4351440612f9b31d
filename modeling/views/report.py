"""An evaluation as one HTML page, with no script and nothing to fetch."""

import math
from collections import Counter
from collections.abc import Iterator, Sequence

from ..data.documents import joined_offsets
from ..scoring.error_kinds import KINDS, Error
from ..scoring.evaluation import Evaluation
from ..scoring.metrics import Scores
from ..scoring.reliability import reliability
from .pages import templates

_CONTEXT = 10  # Words on each side of an error.
_MOST_ERRORS = 1_000  # Of each kind.
_MOST_TYPES = 20  # In the table of confusions.


def _in_context(error: Error) -> tuple[object, ...]:
    _, sentence, difference = error
    first = max(difference.start - _CONTEXT, 0)
    words = sentence.words[first : difference.end + _CONTEXT]
    offsets = joined_offsets(words)
    sides = (
        [
            {"entity_group": kind, "start": offsets[start - first][0], "end": offsets[end - first - 1][1]}
            for start, end, kind in side
        ]
        for side in difference
    )
    return sentence.line_of(difference.start), " ".join(words), *sides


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


def report_page(title: str, evaluation: Evaluation) -> Iterator[str]:
    scores, errors, curve = evaluation.results, evaluation.errors, evaluation.curve
    types, confusions = list(scores["per_type"]), _confusions(scores, errors)
    wrong = {pair: count for pair, count in confusions.items() if pair[0] != pair[1]}
    involved = Counter(dict.fromkeys(types, 0))
    for pair, count in wrong.items():
        involved.update({kind: count for kind in pair if kind is not None})
    return templates.get_template("report.html.jinja").generate(
        title=title,
        scores=scores,
        types=types,
        confusions=confusions,
        confused=[*sorted(kind for kind, _ in involved.most_common(_MOST_TYPES)), None],
        worst=max(wrong.values(), default=1),
        curve=curve,
        low=min(math.floor(2 * min((precision for _, _, precision in curve), default=0)) / 2, 0.5),
        bins=reliability(evaluation.judged),
        shown={
            kind: list(map(_in_context, [one for one in errors if one.kind == kind][:_MOST_ERRORS])) for kind in KINDS
        },
    )
