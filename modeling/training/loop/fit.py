"""Trains one model."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from transformers.trainer_callback import TrainerCallback

from ...hub.refusals import explained
from ...hub.run_record import TrainingCost
from ...inference.predictions import Predictions
from ...modeling_localcrf import LocalCRFPreTrainedModel
from ...storage.checkpoints import remove_checkpoints
from .best_epoch import FindsBestCheckpoint
from .job import Job
from .resuming import check_belongs, definition
from .run_trainer import RunTrainer

Callbacks = Sequence[TrainerCallback | type[TrainerCallback]]


@dataclass(frozen=True)
class Fitted:
    model: LocalCRFPreTrainedModel
    dev: list[Predictions]  # For the dev data: its own, or those of cross-validation.
    cost: TrainingCost  # That went into these weights.
    unlabelled_words: int  # That they have learnt from.
    metrics: Mapping[str, object]  # Those of `trainer`.
    trainer: RunTrainer  # The run's own, even where a strategy has kept another model.


def fit(job: Job, checkpoint: Path | None, callbacks: Callbacks = ()) -> Fitted:
    """From `checkpoint`, if there is one."""
    for encoder in job.model.encoders:
        if not encoder.frozen:
            encoder.spec["tuned"] = True  # `audit --folds` and a student must know.
    with explained(job.options.repository):
        trainer = RunTrainer(job)
    for callback in (*job.callbacks, *callbacks):
        trainer.add_callback(callback)
    trainer.run_definition = definition(job)
    check_belongs(checkpoint, trainer.run_definition, job.options.model.model_name_or_path or ())
    if checkpoint is not None:
        trainer.add_callback(FindsBestCheckpoint(checkpoint))
    elif job.args.should_save:
        remove_checkpoints(job.folder)
    metrics = trainer.train(checkpoint and str(checkpoint)).metrics
    return Fitted(
        model=job.model,
        dev=list(job.out_of_fold or job.predictor(job.model, cached=True).read(job.dev)),
        cost=trainer.cost(),
        unlabelled_words=job.unlabelled_words,
        metrics={name: value for name, value in metrics.items() if name != "total_flos"},
        trainer=trainer,
    )
