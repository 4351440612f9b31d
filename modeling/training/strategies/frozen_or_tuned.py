"""`--try_frozen`: a head on frozen features takes the place of the tuned model if dev says that it is better.

Tuning does not start from it: a head that already fits a small corpus leaves the encoder next to nothing to learn from.
"""

import logging
import tempfile
from dataclasses import replace
from pathlib import Path

from ..loop.fit import Callbacks, Fitted, fit
from ..loop.job import Job
from ..loop.trainer import training_cost
from .winner import Candidate, costlier_wins

logger = logging.getLogger(__name__)


def frozen_or_tuned(job: Job, checkpoint: Path | None, callbacks: Callbacks = ()) -> Fitted:
    if not job.plan.tries_frozen or job.start.model.is_frozen:  # The time budget may have frozen it.
        return fit(job, checkpoint, callbacks)
    logger.info("Trying a head on frozen features first.")
    solver = job.solver()
    frozen = solver.solved(*solver.rounds(job.data))
    cheaper = Candidate("frozen", "with the encoder frozen", frozen.predict(job.data.dev))
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        frozen.model.save_pretrained(folder)  # Tuning will change the encoders that it shares.
        tuned = fit(job, checkpoint, callbacks)
        if costlier_wins(job.data.dev, cheaper, Candidate("tuned", "tuned", tuned.dev), usually_helps=True):
            return tuned
        model = type(frozen.model).from_pretrained(folder).to(job.plan.device)
    model.freeze_encoder()
    return replace(tuned, model=model, dev=list(cheaper.dev), cost=training_cost(job.args, job.args.mixed_precision))
