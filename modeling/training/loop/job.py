"""All that `fit` needs: the prepared model, its examples and its `TrainingArguments`."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import torch
from transformers.trainer_callback import TrainerCallback
from transformers.training_args import TrainingArguments

from ...inference.backends.cached import backend_over
from ...inference.backends.pytorch import TorchBackend
from ...inference.predictions import Predictions
from ...inference.predictor import Predictor
from ...modeling_localcrf import LocalCRFPreTrainedModel
from ..data.cached_features import run_features
from ..data.examples import Examples, fit_scaler
from ..prepare import Prepared
from .estimates import as_words, peak_bytes
from .workload import Workload

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Job(Prepared):
    args: TrainingArguments
    examples: Examples
    try_frozen: bool
    estimate: float  # Of the seconds that remain.
    callbacks: Sequence[TrainerCallback]
    out_of_fold: Sequence[Predictions] = ()  # For `dev`, by heads that did not see it.

    @property
    def needs_trainer(self) -> bool:
        """A solved head over a frozen encoder is finished, unless flags or teachers ask for more."""
        is_solved = self.solves and not (self.plan.asks_for_trainer or self.plan.teachers)
        return bool(self.passages) and not is_solved

    @property
    def folder(self) -> Path:
        return Path(self.options.trainer.output_dir)

    def predictor(
        self, model: LocalCRFPreTrainedModel, cached: bool, precision: torch.dtype = torch.float32
    ) -> Predictor:
        """With `cached`, it reads the run's features if there are any."""
        backend = backend_over(model, self.tokenizer, self.examples.features if cached else None, precision)
        return Predictor(backend, batch_size=self.options.trainer.per_device_eval_batch_size)


def job_for(prepared: Prepared, workload: Workload) -> Job:
    """Says what the run will cost, and computes a frozen encoder's features."""
    model = prepared.model
    args = workload.args
    if not workload.work.tuned:
        model.freeze_encoder()
    estimate = workload.work.seconds(workload.pace)
    memory = f", and {peak_bytes(model) / 1e9:.1f} GB of memory" if args.device.type == "cpu" else ""
    logger.info("This run should take about %s%s.", as_words(estimate), memory)
    features = None
    if model.is_frozen and workload.passages:
        if args.train_sampling_strategy == "group_by_length":  # Cached features are packed, with no padding.
            args.train_sampling_strategy = "random"
        backend = TorchBackend(model, prepared.tokenizer)
        features = run_features(backend, workload.passages, prepared.dev, prepared.options.model, args)
    examples = Examples(model, prepared.tokenizer, workload.passages, features, prepared.plan.marked_share)
    if features and not (prepared.has_start or prepared.step_factors):
        fit_scaler(model, examples)
    return Job(
        **vars(replace(prepared, passages=workload.passages)),
        args=args,
        examples=examples,
        try_frozen=workload.work.try_frozen,
        estimate=estimate,
        callbacks=workload.callbacks,
    )
