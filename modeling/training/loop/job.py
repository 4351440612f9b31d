"""Sizes a run: its schedule, its cost, and as much of it as fits in its time budget."""

import logging
import math
import time
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import torch
from transformers.training_args import TrainingArguments

from ...data.documents import count_words, sentences_of
from ...data.passages import Passage, group, words_of
from ...data.sentence_ends import shortened
from ...inference.backends.cached import backend_over
from ...inference.backends.pytorch import TorchBackend
from ...inference.predictor import Predictor
from ...modeling_localcrf import LocalCRFPreTrainedModel
from ...storage.feature_cache import WordFeatures
from ..data.cached_features import run_features
from ..data.examples import RUN_WORDS
from ..data.sampler import epoch_passages
from ..data.training_set import TrainingSet, share_of
from ..options.checks import seconds_in
from ..options.flags import TrainerFlags
from ..options.schedule import precision_of, training_arguments
from ..plan import Plan
from ..prepare import Start
from .estimates import Pace, Work, as_words, measure_pace, peak_bytes
from .solving import Solver
from .time_budget import within

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Job:
    """What the earlier stages gave, with the schedule to train on."""

    plan: Plan
    start: Start
    data: TrainingSet
    args: TrainingArguments
    estimate: float = 0  # Of the seconds that remain.
    deadline: float = math.inf  # For training, as a time of `time.perf_counter`.

    @property
    def folder(self) -> Path:
        return Path(self.plan.options.trainer.output_dir)

    @cached_property
    def passages(self) -> list[Passage]:
        return epoch_passages(self.data, self.start.copier)

    @cached_property
    def features(self) -> WordFeatures:
        """The features of the training and dev data, under the encoders as they are before any tuning."""
        backend = TorchBackend(self.start.model, self.start.tokenizer)
        return run_features(backend, self.passages, self.data.dev, self.plan.options.model, self.args)

    def solver(self) -> Solver:
        """Return a solver over the run's own head if that is solvable, and otherwise over a new one."""
        plan = self.plan
        start = self.start
        own = Solver(start.model, start.tokenizer, self.features, plan.marked_types, plan.marked_share, start.copier)
        hub = plan.options.model.download_options()
        return own if start.is_solvable else own.restarted(self.passages, plan.described, hub)

    def predictor(
        self, model: LocalCRFPreTrainedModel, cached: bool, precision: torch.dtype = torch.float32
    ) -> Predictor:
        """With `cached`, the predictor reads the run's features if its encoders are frozen."""
        features = self.features if cached and self.start.model.is_frozen and self.passages else None
        backend = backend_over(model, self.start.tokenizer, features, precision)
        return Predictor(backend, batch_size=self.plan.options.trainer.per_device_eval_batch_size)


def needs_trainer(plan: Plan, start: Start) -> bool:
    """A solved head over a frozen encoder is finished, unless flags or teachers ask for more."""
    return not start.solves or plan.asks_for_trainer or bool(plan.teachers)


def schedule(
    flags: TrainerFlags, passages: Sequence[Passage], tuned: bool, has_dev: bool
) -> tuple[TrainingArguments, float]:
    """Return the trainer's arguments, and the steps of an epoch."""
    short = list(map(shortened, passages))
    sentences = sum(map(len, short))
    items = sum(1 if tuned else len(group(passage, RUN_WORDS)) for passage in short)
    read = sum(map(count_words, passages)) * (math.ceil(flags.num_train_epochs or 6) if tuned else 1)  # By the encoder.
    args = training_arguments(flags, sentences, sentences / items if items else 1, read, has_dev)
    if not tuned and args.train_sampling_strategy == "group_by_length":  # Cached features have no padding.
        args.train_sampling_strategy = "random"
    return args, max(items, 1) / args.train_batch_size / args.world_size


def _work(job: Job, steps: float) -> Work:
    plan = job.plan
    args = job.args
    epochs = args.max_steps * args.gradient_accumulation_steps / steps if args.max_steps > 0 else args.num_train_epochs
    comparisons = (
        bool(job.data.folds) + plan.tries_frozen + plan.checks_weak_labels + 2 * plan.options.run.learning_curve
    )
    return Work(
        words=sum(map(count_words, job.passages)) // args.world_size,
        epochs=epochs if job.passages and needs_trainer(plan, job.start) else 0,
        steps=steps,
        tuned=not job.start.model.is_frozen,
        dev_words=count_words(sentences_of(job.data.dev)),
        test_words=count_words(sentences_of(job.data.test)),
        solves=job.start.solves + comparisons * len(job.data.by_fold()),
    )


def _within_budget(job: Job, whole: Work, pace: Pace, end: float) -> tuple[Job, Work]:
    if job.args.world_size > 1 or job.args.max_steps > 0:
        raise ValueError("--time_budget is for one process, and in place of --max_steps.")
    work = within(0.9 * (end - time.perf_counter()), whole, pace, job.plan.can_freeze)
    allowed = f"{work.epochs:g} epoch(s)" if work.epochs else "a solved head"
    logger.info("The time budget allows %s, with the encoder %s.", allowed, "tuned" if work.tuned else "frozen")
    if not work.tuned:
        job.start.model.freeze_encoder()
    data = job.data
    if work.share < 1:
        logger.warning("The time budget allows only %.0f%% of the training data.", 100 * work.share)
        kinds = data.true, data.weak, data.matched, data.taught
        true, weak, matched, taught = (share_of(passages, work.share) for passages in kinds)
        kept = {tuple(words_of(one)) for one in true}
        folds = [
            fold._replace(passages=[one for one in fold.passages if tuple(words_of(one)) in kept])
            for fold in data.folds
        ]
        data = replace(data, true=true, weak=weak, matched=matched, taught=taught, folds=folds)
    given = job.plan.options.trainer
    flags = replace(given, num_train_epochs=work.epochs or None, others={**given.others, "bf16": job.args.bf16})
    args, _ = schedule(flags, epoch_passages(data, job.start.copier), work.tuned, data.scores_epochs)
    deadline = end - pace.reading * (2 * work.dev_words + work.test_words)
    return replace(job, data=data, args=args, deadline=deadline), work


def job_for(plan: Plan, start: Start, data: TrainingSet, started: float) -> Job:
    """Size a run, and say what it will cost. Its budget counts from `started`, a time of `time.perf_counter`."""
    model = start.model
    passages = epoch_passages(data, start.copier)
    args, steps = schedule(plan.options.trainer, passages, not model.is_frozen, data.scores_epochs)
    job = Job(plan, start, data, args)
    work = _work(job, steps)
    pace = measure_pace(TorchBackend(model, start.tokenizer, precision_of(args)), passages)
    if budget := plan.options.run.time_budget:
        job, work = _within_budget(job, work, pace, started + seconds_in(budget))
    memory = f", and {peak_bytes(model) / 1e9:.1f} GB of memory" if plan.device.type == "cpu" else ""
    logger.info("This run should take about %s%s.", as_words(work.seconds(pace)), memory)
    return replace(job, estimate=work.seconds(pace))
