"""The trainer of a run: `LocalCRFTrainer` with the run's own options, whose dev data is scored by `Predictor`."""

from collections.abc import Iterator
from typing import Any

import torch
from accelerate.utils import gather_object
from torch import Tensor, nn
from transformers.trainer_callback import TrainerCallback, TrainerControl, TrainerState
from transformers.trainer_utils import EvalLoopOutput
from transformers.training_args import TrainingArguments

from ..data.passages import sections
from ..inference.predictor import Predictor
from ..word_encoder import length_batches
from .best_epoch import EarlyStopping, LeavesFrozenWeights
from .careful_steps import ScaledSteps
from .estimates import part_pieces
from .plan import Plan
from .progress import report_on_stderr
from .schedule import precision_of
from .scored_split import ScoredSplit
from .time_budget import Deadline
from .trainer import LocalCRFTrainer


class _L2(TrainerCallback):
    """Adds the gradient of `strength` times the squared weights."""

    def __init__(self, model: nn.Module, strength: float) -> None:
        self.model, self.strength = model, strength

    def on_pre_optimizer_step(
        self, args: TrainingArguments, state: TrainerState, control: TrainerControl, **unused: object
    ) -> None:
        for weights in self.model.parameters():
            if weights.grad is not None:
                weights.grad.add_(weights.detach(), alpha=2 * self.strength)


class RunTrainer(LocalCRFTrainer):
    def __init__(self, plan: Plan) -> None:
        self.plan, flags = plan, plan.settings.run
        nesterov = torch.optim.SGD, {"momentum": flags.nesterov_momentum, "nesterov": True}
        super().__init__(
            plan.model,
            plan.args,
            train_dataset=plan.train,
            eval_dataset=plan.dev or None,
            processing_class=plan.tokenizer,
            optimizer_cls_and_kwargs=nesterov if flags.nesterov_momentum else None,
            head_learning_rate=flags.head_learning_rate,
            transition_learning_rate=flags.transition_learning_rate,
            ngram_learning_rate=flags.ngram_learning_rate,
        )
        self.per_sentence = flags.loss_per == "sentence"
        self.part_pieces = part_pieces(plan.model)
        report_on_stderr(self, bar=not plan.settings.trainer.disable_tqdm)
        self.add_callback(LeavesFrozenWeights(plan.model))
        if flags.early_stopping_patience > 0 and plan.args.load_best_model_at_end:
            self.add_callback(EarlyStopping(flags.early_stopping_patience))
        if plan.step_factors:
            self.add_callback(ScaledSteps(plan.step_factors))
        if plan.deadline is not None:
            self.add_callback(Deadline(plan.deadline))
        if flags.l2:
            words = plan.words + plan.unlabelled_words
            self.add_callback(_L2(plan.model, flags.l2 / (len(plan.train) if self.per_sentence else words)))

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
        sizes, step = inputs["attention_mask"].sum(1).tolist(), super().training_step
        padded = len(sizes) * max(sizes)
        parts = length_batches(sizes, self.part_pieces) if padded > self.part_pieces else ()
        batches = [{name: rows[part] for name, rows in inputs.items()} for part in parts] or [inputs]
        return torch.stack([step(model, batch, num_items_in_batch) for batch in batches]).sum()

    def predictor(self, cached: bool, precision: torch.dtype = torch.float32) -> Predictor:
        plan = self.plan
        features, batch_size = plan.train.features if cached else None, plan.settings.trainer.per_device_eval_batch_size
        return Predictor(plan.model, plan.tokenizer, precision=precision, features=features, batch_size=batch_size)

    def evaluation_loop(self, *unused: Any, metric_key_prefix: str = "eval", **options: Any) -> EvalLoopOutput:
        """The processes share the dev data between them."""
        parts = [part for document in self.plan.dev for part in sections(document)]
        own = parts[self.args.process_index :: self.args.world_size]
        blocks = list(self.predictor(cached=True, precision=precision_of(self.args)).read(own))
        dev = ScoredSplit.joined(gather_object([ScoredSplit.of(own, blocks, self.plan.model, self.plan.train.share)]))
        metrics = {"loss": dev.loss} | dev.headline()
        return EvalLoopOutput(None, None, {f"{metric_key_prefix}_{k}": v for k, v in metrics.items()}, len(dev.gold))
