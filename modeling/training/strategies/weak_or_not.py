"""Weak labels are left out if a head does clearly better on the dev data without them."""

import logging
from dataclasses import replace

from ..loop.job import Job
from .winner import Candidate, costlier_wins

logger = logging.getLogger(__name__)


def weak_labels_help(job: Job) -> bool:
    solver = job.solver()
    alone = Candidate("first", "from the true labels alone", solver.dev_predictions(replace(job.data, weak=())))
    both = Candidate("second", "with the weak ones", solver.dev_predictions(job.data))
    helps = costlier_wins(job.data.dev, alone, both, usually_helps=True)
    if not helps:
        logger.warning("The weak labels do not help, so the model learns from the true ones alone.")
    return helps
