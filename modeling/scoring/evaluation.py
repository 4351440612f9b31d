"""All that is said about a model, or about a file of predictions, against annotations."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NotRequired

from ..data.documents import Corpus, Document, Sentence, fields_of, sentences_of
from ..data.formats.contract import ReadOptions
from ..data.reading import warn_about
from ..inference.predictions import Threshold
from ..inference.predictor import Predictor
from ..schemes import LabelSet
from .cell_scores import JudgedCell, TableScores, judge_rows, sheet_candidates, table_scores
from .error_kinds import KINDS, Error, errors
from .leaks import warn_of_leaks
from .metrics import Scores, warn_of_unseen
from .prediction_files import read_predictions
from .reliability import THRESHOLDS, Judged, Point, calibration_error, curve, judge
from .tallies import names_in, sure_scores


class Results(Scores):
    errors: dict[str, int]
    calibration_error: NotRequired[float]  # For a model.
    repairs: NotRequired[int]  # For a file.
    table: NotRequired[TableScores]  # For a model on a sheet.


@dataclass
class Evaluation:
    results: Results
    errors: list[Error]
    predicted: Sequence[Sentence]
    judged: Sequence[Judged] = ()
    curve: Sequence[Point] = ()
    wrong_cells: Sequence[JudgedCell] = ()


def _gold(corpus: Corpus, name: str) -> list[Sentence]:
    gold = sentences_of(corpus)
    if not any(sentence.annotated for sentence in gold):
        raise ValueError(f"{name}: there are no labels to score against.")
    return gold


def _evaluation(corpus: Corpus, predicted: Sequence[Sentence], name: str, train: Sequence[Document]) -> Evaluation:
    found = list(errors(sentences_of(corpus), predicted))
    counts = Counter(error.kind for error in found)
    if train:
        warn_of_leaks(corpus, train, name)
    scores = sure_scores(corpus, predicted, names_in(sentences_of(train)) if train else None)
    return Evaluation({**scores, "errors": {kind: counts[kind] for kind in KINDS}}, found, predicted)


def check_labels(label_set: LabelSet, corpus: Corpus, name: str, fate: str = "count as misses") -> None:
    if label_set.plain != (corpus.scheme == "plain"):
        raise ValueError(f"Of the model and {name}, one has plain tags and one spans; see --label_column_name.")
    warn_of_unseen(sentences_of(corpus), label_set.labels, name, fate)


def evaluate_model(
    predictor: Predictor,
    corpus: Corpus,
    name: str,
    threshold: "Threshold" = None,
    with_curve: bool = False,
    train: Sequence[Document] = (),
) -> Evaluation:
    gold = _gold(corpus, name)
    check_labels(predictor.label_set, corpus, name)
    rows = []
    widest = []
    fields = predictor.fields or fields_of(corpus)
    sheet_rows = []
    for predictions in predictor.read(corpus):
        sheet_rows += list(sheet_candidates([predictions], fields))
        rows += predictions.rows(threshold)
        widest += predictions.rows(min(THRESHOLDS)) if with_curve else []
    evaluation = _evaluation(corpus, [row.sentence for row in rows], name, train)
    evaluation.judged = list(judge(gold, rows))
    evaluation.results["calibration_error"] = calibration_error(evaluation.judged)
    if cells := judge_rows(sheet_rows, fields):
        evaluation.results["table"] = table_scores(cells)
        evaluation.wrong_cells = [one for one in cells if not one.right]
    if with_curve:
        evaluation.curve = curve(list(judge(gold, widest)), evaluation.results["support"])
    return evaluation


def evaluate_file(
    path: str, corpus: Corpus, name: str, options: ReadOptions, train: Sequence[Document] = ()
) -> Evaluation:
    gold = [sentence for sentence in _gold(corpus, name) if sentence.words]
    predicted, read = read_predictions(path, gold, options)
    warn_about(read, path)
    rest = iter(predicted)
    evaluation = _evaluation(corpus, [next(rest) if one.words else one for one in sentences_of(corpus)], name, train)
    evaluation.results["repairs"] = len(read.repairs)
    return evaluation
