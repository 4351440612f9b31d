"""Would more annotation help? The dev F1 of heads trained on an eighth, a quarter, half and all of the data."""

import logging
import random

from ...data.passages import words_of
from ...scoring.comparing import verdict
from ...scoring.tallies import format_score, sure_scores
from ...views.curve_page import Curve
from ..data.validation_folds import Fold
from ..loop.job import Job
from .frozen_heads import trials
from .winner import answers_in

logger = logging.getLogger(__name__)


def learning_curve(job: Job) -> Curve:
    passages = random.Random(job.args.seed).sample(job.passages, len(job.passages))
    parts = [passages[:count] for count in sorted({-(-len(passages) // share) for share in (8, 4, 2, 1)})]
    answers = [answers_in(trial.dev) for trial in trials(job, [Fold(part, job.dev) for part in parts])]
    points = []
    for part, predicted in zip(parts, answers, strict=True):
        scores = sure_scores(job.dev, predicted)
        words = sum(len(words_of(one)) for one in part)
        logger.info("With %s training words, the dev F1 of a frozen model is %s.", f"{words:,}", format_score(scores))
        points.append({"words": words, "f1": scores["f1"], "f1_interval": scores["f1_interval"]})
    last = verdict(job.dev, *answers[-2:])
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
