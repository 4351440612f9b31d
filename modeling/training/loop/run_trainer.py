"""The trainer of a run: `LocalCRFTrainer` with the run's own options, whose dev data is scored by `Predictor`."""

from collections.abc import Iterator
from typing import Any

import torch
from accelerate.utils import gather_object
from torch import Tensor, nn
from transformers.trainer_callback import TrainerCallback, TrainerControl, TrainerState
from transformers.trainer_utils import EvalLoopOutput
from transformers.training_args import TrainingArguments

from ...data.documents import count_words, sentences_of
from ...data.passages import sections
from ...windows import length_batches
from ..data.examples import Examples, fit_scaler
from ..encoders.step_factors import ScaledSteps
from ..options.schedule import precision_of
from .best_epoch import EarlyStopping, LeavesFrozenWeights
from .estimates import part_tokens
from .job import Job
from .progress import report_on_stderr
from .scored_split import ScoredSplit
from .time_budget import Deadline
from .trainer import LocalCRFTrainer
from .weak_schedule import WeakSchedule

_AFTER_SOLVING = 0.1  # Times the head's learning rate. The usual one would undo what was solved.


class _L2(TrainerCallback):
    """Adds the gradient of `strength` times the squared weights."""

    def __init__(self, model: nn.Module, strength: float) -> None:
        self.model = model
        self.strength = strength

    def on_pre_optimizer_step(
        self, args: TrainingArguments, state: TrainerState, control: TrainerControl, **unused: object
    ) -> None:
        for weights in self.model.parameters():
            if weights.grad is not None:
                weights.grad.add_(weights.detach(), alpha=2 * self.strength)


class RunTrainer(LocalCRFTrainer):
    def __init__(self, job: Job) -> None:
        self.job = job
        flags = job.plan.options.run
        model = job.start.model
        features = job.features if model.is_frozen else None
        examples = Examples(model, job.start.tokenizer, job.passages, features, job.plan.marked_share)
        if features and not (job.start.is_solvable or job.start.step_factors):
            fit_scaler(model, examples)
        nesterov = torch.optim.SGD, {"momentum": flags.nesterov_momentum, "nesterov": True}
        super().__init__(
            model,
            job.args,
            train_dataset=examples,
            eval_dataset=job.data.dev or None,
            processing_class=job.start.tokenizer,
            optimizer_cls_and_kwargs=nesterov if flags.nesterov_momentum else None,
            head_learning_rate=flags.head_learning_rate
            * (_AFTER_SOLVING if job.start.solves and not job.data.teachers else 1),
            transition_learning_rate=flags.transition_learning_rate,
            ngram_learning_rate=flags.ngram_learning_rate,
        )
        self.per_sentence = flags.loss_per == "sentence"
        self.part_tokens = part_tokens(model)
        report_on_stderr(self, bar=not job.plan.options.trainer.disable_tqdm)
        self.add_callback(LeavesFrozenWeights(model))
        self.add_callback(WeakSchedule(examples))
        self.add_callback(Deadline(job.deadline))
        if flags.early_stopping_patience > 0 and job.args.load_best_model_at_end:
            self.add_callback(EarlyStopping(flags.early_stopping_patience))
        if job.start.step_factors and not job.start.solves:
            self.add_callback(ScaledSteps(job.start.step_factors))
        if flags.l2:
            words = (
                count_words(sentences_of([*job.plan.splits.train, *job.plan.splits.weak])) + job.data.unlabelled_words
            )
            self.add_callback(_L2(model, flags.l2 / (len(examples) if self.per_sentence else words)))

    def get_batch_samples(
        self, epoch_iterator: Iterator[object], num_batches: int, device: torch.device
    ) -> tuple[list[object], Tensor | int | None]:
        batches, count = super().get_batch_samples(epoch_iterator, num_batches, device)
        if self.per_sentence and batches:
            own = torch.tensor([sum(len(batch["labels"]) for batch in batches)], device=device)
            count = self.accelerator.gather(own).sum() if self.args.average_tokens_across_devices else own[0]
        return batches, count

    def training_step(
        self, model: nn.Module, inputs: dict[str, Tensor], num_items_in_batch: Tensor | int | None = None
    ) -> Tensor:
        """On a CPU a large batch goes through in parts. The gradient is the same, and the memory is that of a part."""
        if "input_ids" not in inputs or self.args.device.type != "cpu" or self.args.world_size > 1:
            return super().training_step(model, inputs, num_items_in_batch)
        sizes = inputs["attention_mask"].sum(1).tolist()
        step = super().training_step
        padded = len(sizes) * max(sizes)
        parts = length_batches(sizes, self.part_tokens) if padded > self.part_tokens else ()
        batches = [{name: rows[part] for name, rows in inputs.items()} for part in parts] or [inputs]
        return torch.stack([step(model, batch, num_items_in_batch) for batch in batches]).sum()

    def evaluation_loop(self, *unused: Any, metric_key_prefix: str = "eval", **options: Any) -> EvalLoopOutput:
        """The processes share the dev data between them."""
        parts = [part for document in self.job.data.dev for part in sections(document)]
        own = parts[self.args.process_index :: self.args.world_size]
        blocks = list(
            self.job.predictor(self.job.start.model, cached=True, precision=precision_of(self.args)).read(own)
        )
        dev = ScoredSplit.joined(
            gather_object([ScoredSplit.of(own, blocks, self.job.start.model, self.job.plan.marked_share)])
        )
        metrics = {"loss": dev.loss} | dev.headline()
        return EvalLoopOutput(None, None, {f"{metric_key_prefix}_{k}": v for k, v in metrics.items()}, len(dev.gold))
