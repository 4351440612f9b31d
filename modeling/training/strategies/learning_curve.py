"""Would more annotation help? The dev F1 of heads solved from an eighth, a quarter, half and all of the data."""

import logging
from dataclasses import replace

from ...data.documents import count_words
from ...inference.predictions import answers_in
from ...scoring.comparing import verdict
from ...scoring.tallies import format_score, sure_scores
from ...views.curve_page import Curve
from ..data.training_set import share_of
from ..loop.job import Job

logger = logging.getLogger(__name__)


def learning_curve(job: Job) -> Curve:
    """Only the true labels are drawn. Any weak ones stay as they are."""
    solver = job.solver()
    start = solver.solved(solver.rounds(job.data)[0])
    answers = []
    points = []
    for share in (1 / 8, 1 / 4, 1 / 2, 1):
        parts = [replace(own, true=share_of(own.true, share, job.args.seed), weak=()) for own in job.data.by_fold()]
        answers.append(answers_in([block for part in parts for block in start.dev_predictions(part)]))
        scores = sure_scores(job.data.dev, answers[-1])
        words = sum(count_words(passage) for part in parts for passage in part.true) // len(parts)
        logger.info("With %s training words, the dev F1 of a frozen model is %s.", f"{words:,}", format_score(scores))
        points.append({"words": words, "f1": scores["f1"], "f1_interval": scores["f1_interval"]})
    last = verdict(job.data.dev, *answers[-2:])
    low, high = (100 * end for end in last["interval"])
    advice = (
        "More annotation should help, though the next doubling will probably gain less."
        if low > 0
        else "More of the same annotation will help little."
        if high < 2
        else "The dev data is too small to tell whether more annotation would help."
    )
    summary = f"The last doubling changed F1 by {100 * last['difference']:+.1f} ({low:+.1f} to {high:+.1f}). {advice}"
    logger.info(summary)
    return {"points": points, "advice": summary}
