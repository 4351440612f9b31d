"""Scores a run's model on its dev data, and once on its test data."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from ..data.documents import Document, Sentence, sentences_of
from ..data.layers import in_layer
from ..hub.run_record import SplitScores
from ..scoring.cell_scores import JudgedCell, judge_rows, sheet_candidates, table_lines, table_scores
from ..scoring.metrics import Ratios, headline
from ..scoring.reliability import calibration_error, judge
from ..scoring.tallies import format_score, names_in, sure_scores
from .field_ranking import judged_out_of_fold
from .loop.fit import Fitted
from .loop.job import Job
from .loop.scored_split import ScoredSplit

logger = logging.getLogger(__name__)


class RunScores(NamedTuple):
    results: dict[str, object]  # For all_results.json.
    validation: SplitScores | None
    test: SplitScores | None
    test_answers: list[Sentence]


def score_run(job: Job, fitted: Fitted) -> RunScores:
    data = job.plan.options.data
    names = names_in(sentences_of(job.plan.splits.marked))
    fields = fitted.model.config.fields or []
    scores = RunScores(dict(fitted.metrics), None, None, [])
    if job.data.dev:
        split = ScoredSplit.of(job.data.dev, fitted.dev, fitted.model, job.plan.marked_share)
        measure = "Agreement with held-out weak labels, as F1," if job.plan.splits.dev_is_weak else "Dev F1"
        if job.plan.cross_validates:
            measure = "Cross-validated F1" if job.data.folds else "F1 on the sentences that training went without"
        seen = None if job.plan.cross_validates else names
        results, validation = _report("eval", measure, job.data.dev, split, seen)
        if rows := list(sheet_candidates(fitted.dev, fields)):
            validation = _with_table("eval", judged_out_of_fold(fields, rows), results, validation)
        validation = replace(validation, files=data.validation_file or ())
        scores = scores._replace(results=scores.results | results, validation=validation)
    if job.data.test:  # By the encoder itself and in full precision, as it will be used.
        blocks = list(job.predictor(fitted.model, cached=False).read(job.data.test))
        split = ScoredSplit.of(job.data.test, blocks, fitted.model, job.plan.marked_share)
        results, test = _report("predict", "Test F1", job.data.test, split, names)
        if cells := judge_rows(sheet_candidates(blocks, fields), fields):
            test = _with_table("predict", cells, results, test)
        test = replace(test, files=data.test_file or ())
        answers = [row for predictions in blocks for row in predictions.layers[0].rows()]
        results["predict_calibration_error"] = calibration_error(list(judge(split.gold, answers)))
        if fitted.trainer:
            fitted.trainer.log({f"test_{name}": value for name, value in test.headline.items()})
        scores = scores._replace(results=scores.results | results, test=test, test_answers=split.first)
    if unmeasured := unmeasured_types(job):
        shown = (
            "Nothing was measured for %s: only the name of each has taught it. Label some texts to learn how it does."
        )
        logger.warning(shown, ", ".join(unmeasured))
    if job.plan.earlier and (kept := [one for one in job.plan.earlier.types if one not in job.plan.marked_types]):
        logger.info("The scores say nothing of %s; check those on data of their own.", ", ".join(kept))
    return scores


def _with_table(
    prefix: str, cells: Sequence[JudgedCell], results: dict[str, object], scores: SplitScores
) -> SplitScores:
    """Log how much of a sheet is right, and add that to `results` and to the scores for the card."""
    results[f"{prefix}_table"] = table = table_scores(cells)
    for name, share, interval, count in table_lines(table):
        logger.info("Right in %s: %s%% of %s (95%% interval %s).", name, share, f"{count:,}", interval)
    return replace(scores, table=table)


def unmeasured_types(job: Job) -> list[str]:
    scored = {span.type for one in sentences_of([*job.data.dev, *job.data.test]) for span in one.spans}
    known = {*job.plan.marked_types, *scored, *(job.plan.earlier.types if job.plan.earlier else ())}
    return [kind for kind in job.plan.described if kind not in known and not job.plan.teachers]


def _report(
    prefix: str, measure: str, documents: Sequence[Document], split: ScoredSplit, names: set[str] | None
) -> tuple[dict[str, object], SplitScores]:
    """Logs the scores, and returns them for all_results.json and for the card. The first layer's are the run's."""
    scores = sure_scores(documents, split.first, names)
    results = {
        f"{prefix}_{key}": own for key, own in {**scores, "loss": split.loss, "samples": len(split.gold)}.items()
    }
    parts: dict[str, Ratios] = {}
    if len(split.predicted) > 1:
        (first, _), *later = split.predicted.items()
        each = {str(first): scores} | {str(layer): sure_scores(in_layer(documents, layer), own) for layer, own in later}
        results[f"{prefix}_layers"] = each
        parts |= {f"the layer {layer}": own for layer, own in each.items()}
    if "outer" in scores:
        parts |= {"the outer spans": scores["outer"], "the inner spans": scores["inner"]}
    logger.info("%s is %s.", measure, format_score(scores))
    by_name = {}
    if "seen" in scores:
        by_name["the names that are in the training data"] = scores["seen"]
        by_name["the names that are not in the training data"] = scores["unseen"]
    for kind, own in (parts | by_name).items():
        if own["support"]:
            logger.info("On %s, it is %s.", kind, format_score(own))
    parts = {kind: own for kind, own in parts.items() if own["support"]}
    return results, SplitScores(headline(scores), scores["per_type"], overall=scores, parts=parts)
