"""Heads that are trained quickly from cached features, over encoders that are still as they were pretrained."""

import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import NamedTuple

from transformers import set_seed

from ...data.passages import Passage, words_of
from ...hub.run_record import TrainingCost
from ...inference.backends.cached import CachedBackend
from ...inference.backends.pytorch import TorchBackend
from ...inference.predictions import Predictions
from ...inference.predictor import Predictor
from ...modeling_localcrf import LocalCRFPreTrainedModel
from ..data.cached_features import run_features
from ..data.examples import Examples, fit_scaler
from ..encoders.starting_model import with_new_head
from ..loop.job import Job
from ..loop.progress import report_on_stderr
from ..loop.trainer import LocalCRFTrainer
from ..options.flags import TrainerFlags
from ..options.schedule import training_arguments


class Trial(NamedTuple):
    model: LocalCRFPreTrainedModel  # It shares the run's encoders.
    dev: list[Predictions]
    cost: TrainingCost


def train_head(model: LocalCRFPreTrainedModel, train: Examples, given: TrainerFlags) -> TrainingCost:
    """Quietly, with no checkpoint. Of the flags it takes the seed, the device, the precision and the epochs."""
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
            save_strategy="no",
            others={**given.others, "logging_strategy": "no"},
        )
        args = training_arguments(flags, sentences, sentences / len(train), words, has_dev=False)
        trainer = LocalCRFTrainer(model, args, train_dataset=train, processing_class=train.tokenizer)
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


def trials(job: Job, parts: Sequence[Sequence[Passage]]) -> list[Trial]:
    """One for each part of the job's passages."""
    model = job.model
    flags = replace(job.options.trainer, num_train_epochs=None, others={"bf16": job.args.bf16})
    found = []
    with _frozen_for_now(model):
        backend = TorchBackend(model, job.tokenizer)
        features = job.examples.features or run_features(backend, job.passages, job.dev, job.options.model, job.args)
        for passages in parts:
            set_seed(job.args.seed)
            twin = with_new_head(model, model.label_set.labels, annotation_layers=model.config.annotation_layers)
            cost = train_head(twin, Examples(twin, job.tokenizer, passages, features, job.plan.marked_share), flags)
            dev = list(Predictor(CachedBackend(twin, job.tokenizer, features=features)).read(job.dev))
            found.append(Trial(twin, dev, cost))
    return found
