"""How much of a table is right: its cells, its rows, and the cells that are not marked for review."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple, TypedDict

from ..data.documents import Document
from ..inference.field_answers import Candidate, answer_of, chosen, field_candidates
from ..inference.predictions import Predictions
from ..tagger_settings import Field
from .intervals import f1_interval, share_interval

Candidates = Mapping[str, Sequence[Candidate]]  # By field.


class JudgedCell(NamedTuple):
    row: int
    document: str
    field: str
    expected: dict[str, str]  # The values as they are written, by their keys.
    found: dict[str, str]
    score: float
    review: bool

    @property
    def right(self) -> bool:
        return self.expected.keys() == self.found.keys()


class Share(TypedDict):
    share: float
    interval: list[float]
    count: int  # Of which it is a share.


class TableScores(TypedDict):
    fields: dict[str, Share]  # The right cells of each.
    cells: Share
    rows: Share
    marked: Share  # The cells that are marked for review.
    unmarked: Share  # The right cells among the others.
    value_f1: float
    value_f1_interval: list[float]


def sheet_candidates(blocks: Iterable[Predictions], fields: Sequence[Field]) -> Iterator[tuple[Document, Candidates]]:
    """Yield each document that has a row in a sheet, with its candidates."""
    for predictions in (one for one in blocks if any(document.cells for document in one.documents)):
        owners = (predictions.documents[owner] for owner in predictions.owners)
        yield from (pair for pair in zip(owners, field_candidates(predictions, fields), strict=True) if pair[0].cells)


def judge_row(row: int, document: Document, candidates: Candidates, fields: Sequence[Field]) -> Iterator[JudgedCell]:
    """A column that the model has no field for counts as left empty."""
    sentence = document.sentences[0]
    known = {field["name"]: field for field in fields}
    for name, cell in document.cells.items():
        field = known.get(name, cell.field)
        own = candidates.get(name, [])
        answer = answer_of(sentence, own, field)
        yield JudgedCell(
            row=row,
            document=str(document.id or f"line {sentence.line_of(0)}"),
            field=name,
            expected={one.value.key: one.written for one in cell.values},
            found={one.value.key: str(one.value.shown) for one in chosen(own, field)[0]},
            score=answer["score"],
            review=answer["review"],
        )


def judge_rows(rows: Iterable[tuple[Document, Candidates]], fields: Sequence[Field]) -> list[JudgedCell]:
    return [cell for number, row in enumerate(rows) for cell in judge_row(number, *row, fields)]


def _share(outcomes: Iterable[tuple[int, bool]]) -> Share:
    """Each outcome comes with the number of its row, since a row's cells are right or wrong together."""
    rows: dict[int, list[bool]] = {}
    for row, outcome in outcomes:
        rows.setdefault(row, []).append(outcome)
    counts = [(sum(own), len(own)) for own in rows.values()]
    total = sum(count for _, count in counts)
    return {
        "share": sum(right for right, _ in counts) / max(total, 1),
        "interval": share_interval(counts),
        "count": total,
    }


def table_scores(cells: Sequence[JudgedCell]) -> TableScores:
    wrong_rows = {one.row for one in cells if not one.right}
    values = {one.row: (0, 0) for one in cells}
    for one in cells:
        right, total = values[one.row]
        values[one.row] = (
            right + len(one.expected.keys() & one.found.keys()),
            total + len(one.expected) + len(one.found),
        )
    names = dict.fromkeys(one.field for one in cells)
    return {
        "fields": {name: _share((one.row, one.right) for one in cells if one.field == name) for name in names},
        "cells": _share((one.row, one.right) for one in cells),
        "rows": _share((row, row not in wrong_rows) for row in values),
        "marked": _share((one.row, one.review) for one in cells),
        "unmarked": _share((one.row, one.right) for one in cells if not one.review),
        "value_f1": 2 * sum(right for right, _ in values.values()) / max(sum(total for _, total in values.values()), 1),
        "value_f1_interval": f1_interval(values.values()),
    }


def table_lines(scores: TableScores) -> list[tuple[str, str, str, int]]:
    """Return the rows of a table for people: a name, a percentage, its interval and its count."""
    shares = [*scores["fields"].items(), ("all cells", scores["cells"]), ("whole rows", scores["rows"])]
    shares.append(("cells not marked for review", scores["unmarked"]))
    return [
        (name, f"{100 * one['share']:.1f}", " to ".join(f"{100 * end:.1f}" for end in one["interval"]), one["count"])
        for name, one in shares
        if one["count"]
    ]
