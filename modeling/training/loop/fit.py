"""Trains one model."""

import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from transformers.trainer_callback import TrainerCallback

from ...data.passages import Passage
from ...hub.refusals import explained
from ...hub.run_record import TrainingCost
from ...inference.backends.pytorch import TorchBackend
from ...inference.predictions import Predictions
from ...modeling_localcrf import LocalCRFPreTrainedModel
from ...storage.checkpoints import remove_checkpoints
from ..data.cached_features import run_features
from ..data.examples import Examples
from .best_epoch import FindsBestCheckpoint
from .job import Job
from .resuming import check_belongs, definition
from .run_trainer import RunTrainer
from .solving import solve_head
from .trainer import training_cost

Callbacks = Sequence[TrainerCallback | type[TrainerCallback]]


@dataclass(frozen=True)
class Fitted:
    model: LocalCRFPreTrainedModel
    dev: list[Predictions]  # For the dev data: its own, or those of cross-validation.
    cost: TrainingCost  # That went into these weights.
    unlabelled_words: int  # That they have learnt from.
    metrics: Mapping[str, object]  # Those of `trainer`.
    trainer: RunTrainer | None  # The run's own, even where a strategy has kept another model. None if none was needed.


def _with_features(job: Job, passages: Sequence[Passage]) -> Examples:
    """Over an encoder that has just been tuned, so no later run could use the features."""
    job.model.eval()
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        flags = replace(job.options.model, feature_cache_dir=None if job.args.world_size > 1 else folder)
        features = run_features(TorchBackend(job.model, job.tokenizer), passages, [], flags, job.args)
    return Examples(job.model, job.tokenizer, passages, features, job.plan.marked_share)


def _train(job: Job, checkpoint: Path | None, callbacks: Callbacks) -> tuple[RunTrainer, Mapping[str, object]]:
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
    metrics = trainer.train(checkpoint and str(checkpoint)).metrics
    return trainer, {name: value for name, value in metrics.items() if name != "total_flos"}


def fit(job: Job, checkpoint: Path | None, callbacks: Callbacks = ()) -> Fitted:
    """Solves the head, and then runs `Trainer` where that is needed: from `checkpoint`, if there is one."""
    if job.solves:
        solve_head(job.model, job.examples, job.plan.marked_types)
    if checkpoint is None and job.args.should_save:
        remove_checkpoints(job.folder)
    trains = job.needs_trainer or bool(callbacks and job.passages)
    trainer, metrics = _train(job, checkpoint, callbacks) if trains else (None, {})
    dev = list(job.out_of_fold or job.predictor(job.model, cached=True).read(job.dev))
    if job.held_back:
        solve_head(job.model, _with_features(job, job.held_back), job.plan.marked_types)
    return Fitted(
        model=job.model,
        dev=dev,
        cost=trainer.cost() if trainer else training_cost(job.args, job.args.mixed_precision),
        unlabelled_words=job.unlabelled_words,
        metrics=metrics,
        trainer=trainer,
    )
