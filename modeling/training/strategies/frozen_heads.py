"""Heads that are solved or quickly trained from cached features, over encoders that have not been tuned yet."""

import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import NamedTuple

from transformers import set_seed

from ...data.passages import words_of
from ...hub.run_record import TrainingCost
from ...inference.backends.cached import CachedBackend
from ...inference.backends.pytorch import TorchBackend
from ...inference.predictions import Predictions
from ...inference.predictor import Predictor
from ...modeling_localcrf import LocalCRFPreTrainedModel
from ..data.cached_features import run_features
from ..data.examples import Examples, fit_scaler
from ..data.validation_folds import Fold
from ..encoders.starting_model import with_new_head
from ..loop.job import Job
from ..loop.progress import report_on_stderr
from ..loop.solving import solve_head
from ..loop.trainer import LocalCRFTrainer, training_cost
from ..loop.weak_schedule import WeakSchedule
from ..options.flags import RunFlags, TrainerFlags
from ..options.schedule import training_arguments

_USUAL_RUN = RunFlags()
_SCHEDULE = ("weight_decay", "warmup_steps", "lr_scheduler_type", "max_steps", "max_grad_norm")


class Trial(NamedTuple):
    model: LocalCRFPreTrainedModel  # It shares the run's encoders.
    dev: list[Predictions]
    cost: TrainingCost


def train_head(
    model: LocalCRFPreTrainedModel, train: Examples, given: TrainerFlags, run: RunFlags = _USUAL_RUN
) -> TrainingCost:
    """Quietly, with no checkpoint. Of the flags it takes the seed, the device, the precision and the schedule."""
    fit_scaler(model, train)
    sentences = sum(map(len, train.passages))
    words = sum(len(words_of(passage)) for passage in train.passages)
    with tempfile.TemporaryDirectory() as folder:
        flags = TrainerFlags(
            folder,
            given.seed,
            use_cpu=given.use_cpu,
            fp16=given.fp16,
            num_train_epochs=given.num_train_epochs,
            per_device_train_batch_size=given.per_device_train_batch_size,
            save_strategy="no",
            others={**given.others, "logging_strategy": "no"},
        )
        args = training_arguments(flags, sentences, sentences / len(train), words, has_dev=False)
        trainer = LocalCRFTrainer(
            model,
            args,
            train_dataset=train,
            processing_class=train.tokenizer,
            callbacks=[WeakSchedule(train)],
            head_learning_rate=run.head_learning_rate,
            transition_learning_rate=run.transition_learning_rate,
        )
        report_on_stderr(trainer, lines=False)
        trainer.train()
    return trainer.cost()


@contextmanager
def _frozen_for_now(model: LocalCRFPreTrainedModel) -> Iterator[None]:
    tuned = [weights for weights in model.parameters() if weights.requires_grad]
    states = [encoder.frozen for encoder in model.encoders]
    model.freeze_encoder()
    try:
        yield
    finally:
        for weights in tuned:
            weights.requires_grad_(True)
        for encoder, frozen in zip(model.encoders, states, strict=True):
            encoder.frozen = frozen


def _solved_from_start(job: Job, twin: LocalCRFPreTrainedModel, examples: Examples) -> TrainingCost:
    """The job's own head is still at its start. A fold may lack a rare type, which then keeps that start."""
    for crf, start in zip(twin.to(job.model.device).crfs, job.model.crfs, strict=True):
        crf.load_state_dict(start.state_dict())
    solve_head(twin, examples, job.plan.marked_types)
    return training_cost(job.args, job.args.mixed_precision)


def trials(job: Job, folds: Sequence[Fold], as_the_run: bool = False) -> list[Trial]:
    """One for each fold of the job's passages and dev data. It has a head's usual schedule, unless `as_the_run`."""
    model = job.model
    flags = replace(job.options.trainer, others={"bf16": job.args.bf16})
    if as_the_run:
        flags = replace(flags, others={**flags.others, **{name: getattr(job.args, name) for name in _SCHEDULE}})
    else:
        flags = replace(flags, num_train_epochs=None, per_device_train_batch_size=None)
    found = []
    with _frozen_for_now(model):
        backend = TorchBackend(model, job.tokenizer)
        features = job.examples.features or run_features(backend, job.passages, job.dev, job.options.model, job.args)
        for passages, documents in folds:
            set_seed(job.args.seed)
            twin = with_new_head(model, model.label_set.labels, annotation_layers=model.config.annotation_layers)
            examples = Examples(twin, job.tokenizer, passages, features, job.plan.marked_share)
            if job.has_start:
                cost = _solved_from_start(job, twin, examples)
            else:
                cost = train_head(twin, examples, flags, job.options.run if as_the_run else _USUAL_RUN)
            dev = list(Predictor(CachedBackend(twin, job.tokenizer, features=features)).read(documents))
            found.append(Trial(twin, dev, cost))
    return found


def dev_predictions(job: Job, folds: Sequence[Fold]) -> list[Predictions]:
    """For all the folds' documents, by heads that are as like the run's own as frozen ones can be."""
    return [block for trial in trials(job, folds, as_the_run=job.model.is_frozen) for block in trial.dev]
