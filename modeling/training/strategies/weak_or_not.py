"""Weak labels are left out if a head does clearly better on the dev data without them."""

import logging
from dataclasses import replace

from ...data.documents import sentences_of
from ...inference.predictions import answers_in
from ...scoring.metrics import score
from ..loop.job import Job
from .winner import Candidate, costlier_wins

logger = logging.getLogger(__name__)
_PLAUSIBLE = 0.5  # The share of the true labels' F1 that the weak ones reach by themselves.


def weak_labels_help(job: Job) -> bool:
    solver = job.solver()
    trusted = replace(job.data, weak=())
    after_weak = solver.solved(solver.rounds(job.data)[0])
    alone = Candidate("first", "from the true labels alone", solver.dev_predictions(trusted))
    both = Candidate("second", "with the weak ones", after_weak.dev_predictions(trusted))
    # The true labels have the last word, which can hide that the weak ones contradict them. Such labels must gain.
    from_weak = after_weak.predict(job.data.dev)
    true_f1, weak_f1 = (score(sentences_of(job.data.dev), answers_in(one))["f1"] for one in (alone.dev, from_weak))
    helps = costlier_wins(job.data.dev, alone, both, usually_helps=weak_f1 >= _PLAUSIBLE * true_f1)
    if not helps:
        logger.warning("The weak labels do not help, so the model learns from the true ones alone.")
    return helps
