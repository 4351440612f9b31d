"""Fits how a field's candidates are ranked, and how sure an answer is, on documents that the head has not seen."""

from collections.abc import Sequence

import numpy as np
from scipy.optimize import minimize

from ..data.documents import Document
from ..inference.field_answers import USUAL_WEIGHTS, probabilities
from ..scoring.cell_scores import Candidates, JudgedCell, judge_row
from ..tagger_settings import Field

Rows = Sequence[tuple[Document, Candidates]]
_FREEDOM = np.array([3.0, 0.5, 0.5, 1.0, 3.0, 3.0, 0.7, 1.5, 0.7, 3.0, 2.0])  # Each weight's usual deviation.
_FOLDS = 5


def _fitted(field: Field, rows: Rows) -> Field:
    name = field["name"]
    cells = []
    misses = []
    for document, candidates in (row for row in rows if name in row[0].cells):
        keys = {one.value.key for one in document.cells[name].values}
        is_right = np.array([one.value.key in keys for one in candidates[name]], bool)
        cells.append((np.array([one.features for one in candidates[name]]), is_right))
        if field["several"] or not is_right.any():
            misses.append(is_right.sum() < len(keys))

    def loss(weights: np.ndarray) -> float:
        total = float(np.square((weights - USUAL_WEIGHTS) / _FREEDOM).sum() / 2)
        for features, is_right in cells:
            shares = probabilities(features, weights, field["several"])
            if field["several"]:
                total -= np.log(np.where(is_right, shares, 1 - shares) + 1e-9).sum()
            else:
                total -= np.log(1e-9 + (shares[is_right].sum() if is_right.any() else max(1 - shares.sum(), 0)))
        return total

    weights = minimize(loss, np.array(USUAL_WEIGHTS), method="L-BFGS-B").x
    filled = (1 + sum(bool(one.cells[name].values) for one, _ in rows if name in one.cells)) / (1 + len(cells))
    missed = (sum(misses) + (0.1 if field["several"] else filled)) / (len(misses) + 1)
    return field | {"weights": weights.round(3).tolist(), "missed": round(float(missed), 3)}


def fitted_fields(fields: Sequence[Field], rows: Rows) -> list[Field]:
    """A field that the rows lack stays as it is."""
    return [_fitted(one, rows) if any(one["name"] in document.cells for document, _ in rows) else one for one in fields]


def judged_out_of_fold(fields: Sequence[Field], rows: Rows) -> list[JudgedCell]:
    """Judge each row under a ranking that was fitted without it."""
    cells: list[JudgedCell] = []
    for fold in range(min(_FOLDS, len(rows))):
        own = fitted_fields(fields, [row for at, row in enumerate(rows) if at % _FOLDS != fold])
        cells += [cell for at in range(fold, len(rows), _FOLDS) for cell in judge_row(at, *rows[at], own)]
    return cells
