"""With no dev data, heads on folds of the training data give the dev predictions, and the model trains on it all."""

import logging
from dataclasses import replace

from ...data.documents import sentences_of
from ..loop.job import Job
from .frozen_heads import dev_predictions

logger = logging.getLogger(__name__)


def with_out_of_fold(job: Job) -> Job:
    if job.held_back:
        shown = "Fine-tuning goes without %s sentences, which then score the model. Its head learns from them last."
        logger.info(shown, f"{len(sentences_of(job.dev)):,}")
    if job.held_back or not job.folds:
        return job
    shown = "Cross-validating on %s sentences in %d fold(s). The model itself trains on every sentence."
    logger.info(shown, f"{len(sentences_of(job.dev)):,}", len(job.folds))
    return replace(job, out_of_fold=dev_predictions(job, job.folds))
