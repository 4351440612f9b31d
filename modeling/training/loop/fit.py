"""Trains one model."""

import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from transformers.trainer_callback import TrainerCallback

from ...hub.refusals import explained
from ...hub.run_record import TrainingCost
from ...inference.backends.pytorch import TorchBackend
from ...inference.predictions import Predictions
from ...modeling_localcrf import LocalCRFPreTrainedModel
from ...storage.checkpoints import remove_checkpoints
from ..data.cached_features import run_features
from .best_epoch import FindsBestCheckpoint
from .job import Job, needs_trainer
from .resuming import check_belongs, definition
from .run_trainer import RunTrainer
from .solving import Solver
from .trainer import training_cost

Callbacks = Sequence[TrainerCallback | type[TrainerCallback]]


@dataclass(frozen=True)
class Fitted:
    model: LocalCRFPreTrainedModel
    dev: list[Predictions]  # Its own for the dev data, or those of cross-validation.
    cost: TrainingCost  # Of making these weights.
    unlabelled_words: int  # That it has learnt from.
    metrics: Mapping[str, object]  # From `trainer`.
    trainer: RunTrainer | None  # The run's own, even where a strategy has kept another model. None if none was needed.


def _train(job: Job, checkpoint: Path | None, callbacks: Callbacks) -> tuple[RunTrainer, Mapping[str, object]]:
    options = job.plan.options
    for encoder in job.start.model.encoders:
        if not encoder.frozen:
            encoder.spec["tuned"] = True  # `audit --folds` and a student must know.
    with explained(options.repository):
        trainer = RunTrainer(job)
    for callback in callbacks:
        trainer.add_callback(callback)
    trainer.run_definition = definition(job, trainer.train_dataset.passages)
    check_belongs(checkpoint, trainer.run_definition, options.model.model_name_or_path or ())
    if checkpoint is not None:
        trainer.add_callback(FindsBestCheckpoint(checkpoint))
    metrics = trainer.train(checkpoint and str(checkpoint)).metrics
    return trainer, {name: value for name, value in metrics.items() if name != "total_flos"}


def fit(job: Job, checkpoint: Path | None, callbacks: Callbacks = ()) -> Fitted:
    """Solve the head, and then run `Trainer` where that is needed: from `checkpoint`, if there is one."""
    model = job.start.model
    data = job.data
    out_of_fold = []
    if job.start.solves and job.passages:
        solver = job.solver()
        weak, trusted = solver.rounds(data)
        solver.correct(weak)
        out_of_fold = solver.dev_predictions(replace(data, weak=())) if data.folds else []
        solver.correct(trusted)
    if checkpoint is None and job.args.should_save:
        remove_checkpoints(job.folder)
    trains = job.passages and (callbacks or needs_trainer(job.plan, job.start))
    trainer, metrics = _train(job, checkpoint, callbacks) if trains else (None, {})
    return Fitted(
        model=model,
        dev=out_of_fold or list(job.predictor(model, cached=True).read(data.dev)),
        cost=trainer.cost() if trainer else training_cost(job.args, job.args.mixed_precision),
        unlabelled_words=data.unlabelled_words,
        metrics=metrics,
        trainer=trainer,
    )


def learn_held_back(job: Job, model: LocalCRFPreTrainedModel) -> None:
    """Correct a scored model's head with its dev data, and with its other true labels if their features are cached."""
    tokenizer = job.start.tokenizer
    is_cached = job.start.model.is_frozen
    passages = [*job.data.held_back, *(job.data.true if is_cached else ())]
    flags = job.plan.options.model
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        if not is_cached and job.args.world_size == 1:  # No later run could use a tuned encoder's features.
            flags = replace(flags, feature_cache_dir=folder)
        features = run_features(TorchBackend(model, tokenizer), passages, [], flags, job.args)
    Solver(model, tokenizer, features, job.plan.marked_types, job.plan.marked_share).correct(passages)
