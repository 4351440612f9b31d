"""Weak labels are left out if a head does better on the dev data without them."""

import logging
from collections.abc import Sequence
from dataclasses import fields, replace

from ...data.passages import Passage
from ...encoder_transformer import TransformerEncoder
from ..data.validation_folds import Fold
from ..data.weak_labels import is_weak
from ..loop.job import Job, job_for
from ..loop.workload import measure
from ..prepare import Prepared
from .frozen_heads import dev_predictions
from .time_budget import within_budget
from .winner import Candidate, costlier_wins

logger = logging.getLogger(__name__)


def _true(passages: Sequence[Passage]) -> list[Passage]:
    """Each once."""
    return list({id(passage): passage for passage in passages if not is_weak(passage)}.values())


def weak_or_not(job: Job, started: float) -> Job:
    """`started` is when the run's time budget began, as a time of `time.perf_counter`."""
    splits = job.plan.splits
    can_freeze = all(one.frozen or isinstance(one, TransformerEncoder) for one in job.model.encoders)
    if not (splits.weak and splits.train and job.dev and job.plan.dev_is_whole and can_freeze):
        return job
    folds = job.folds or [Fold(job.passages, job.dev)]
    true_folds = [Fold(_true(one.passages), one.documents) for one in folds]
    alone = Candidate("first", "from the true labels alone", dev_predictions(job, true_folds))
    both = Candidate("second", "with the weak ones", job.out_of_fold or dev_predictions(job, folds))
    if costlier_wins(job.dev, alone, both, usually_helps=False):
        return job
    logger.warning("The weak labels do not help, so the model learns from the true ones alone.")
    prepared = replace(
        Prepared(**{one.name: getattr(job, one.name) for one in fields(Prepared)}),
        plan=replace(job.plan, splits=splits._replace(weak=())),
        passages=_true(job.passages),
        folds=true_folds if job.folds else [],
    )
    without = job_for(prepared, within_budget(prepared, measure(prepared), started))
    return replace(without, out_of_fold=alone.dev if job.out_of_fold else ())
