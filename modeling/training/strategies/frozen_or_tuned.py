"""`--try_frozen`: a head on frozen features takes the place of the tuned model if dev says that it is better.

Tuning does not start from it: a head that already fits a small corpus leaves the encoder next to nothing to learn from.
"""

import logging
import tempfile
from dataclasses import replace
from pathlib import Path

from ..data.validation_folds import Fold
from ..loop.fit import Callbacks, Fitted, fit
from ..loop.job import Job
from .frozen_heads import trials
from .winner import Candidate, costlier_wins

logger = logging.getLogger(__name__)


def frozen_or_tuned(job: Job, checkpoint: Path | None, callbacks: Callbacks = ()) -> Fitted:
    if not job.try_frozen:
        return fit(job, checkpoint, callbacks)
    logger.info("Trying a head on frozen features first.")
    (frozen,) = trials(job, [Fold(job.passages, job.dev)])
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        frozen.model.save_pretrained(folder)  # Tuning will change the encoders that it shares.
        tuned = fit(job, checkpoint, callbacks)
        cheaper = Candidate("frozen", "with the encoder frozen", frozen.dev)
        if costlier_wins(job.dev, cheaper, Candidate("tuned", "tuned", tuned.dev), usually_helps=True):
            return tuned
        model = type(frozen.model).from_pretrained(folder).to(job.args.device)
    model.freeze_encoder()
    return replace(tuned, model=model, dev=frozen.dev, cost=frozen.cost)
