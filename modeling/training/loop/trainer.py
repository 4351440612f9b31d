"""`Trainer` with three learning rates, word-level evaluation, and checkpoints that are whole or absent."""

import logging
import os
import re
import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, distributed, nn
from torch.utils.data import DataLoader, Dataset, Sampler
from transformers import Trainer
from transformers.trainer_pt_utils import LengthGroupedSampler
from transformers.trainer_utils import EvalPrediction, HubStrategy, TrainOutput, rotate_checkpoints
from transformers.training_args import TrainingArguments

from ...alignment import IGNORE, word_labels
from ...data.documents import Sentence
from ...hub.card import write_card
from ...hub.publishing import push
from ...hub.run_record import CardDetails, RunRecord, SplitScores, TrainingCost, hardware_of
from ...schemes import UNKNOWN
from ...scoring.metrics import headline, score
from ...storage.checkpoints import Definition, seal
from ...storage.safe_writing import move_model, staging
from ..data.collation import DataCollatorForLocalCRF
from ..options.flags import RunFlags
from ..options.schedule import keep_few_kernels
from .best_epoch import LossBreaksTies

logger = logging.getLogger(__name__)

_OWN_RATES = ("head_learning_rate", "transition_learning_rate", "ngram_learning_rate")


def training_cost(args: TrainingArguments, mixed_precision: str, epochs: float = 0, steps: int = 0) -> TrainingCost:
    precision = "fp32" if mixed_precision == "no" else mixed_precision
    return TrainingCost(epochs, steps, precision, args.world_size, hardware_of(args.device), args.seed)


class _LikeLengths(LengthGroupedSampler):
    """Its order depends on the seed and the epoch alone, so a resumed run and every process draw the same batches."""

    seed = 0

    def set_epoch(self, epoch: int) -> None:
        self.generator = torch.Generator().manual_seed(self.seed + epoch)


@contextmanager
def _set_for_now(owner: object, name: str, value: object) -> Iterator[None]:
    before = getattr(owner, name)
    setattr(owner, name, value)
    try:
        yield
    finally:
        setattr(owner, name, before)


def _listed(value: str | Sequence[str] | None) -> Sequence[str]:
    return [value] if isinstance(value, str) else value or ()


class LocalCRFTrainer(Trainer):
    """Takes `Trainer`'s arguments. `args.learning_rate` is the encoder's; the head and the transitions have their own.

    The collator and the metrics have defaults. `predict` gives label ids, one a word, padded with -100.

    Args:
        args, kwargs: those of `Trainer`.
        head_learning_rate, transition_learning_rate, ngram_learning_rate: for those weights.

    >>> import tempfile, localcrf, transformers
    >>> name, labels = "distilbert/distilbert-base-cased", ["O", "B-PER", "I-PER"]
    >>> model = localcrf.LocalCRFForTokenClassification.from_encoder(name, labels)
    >>> tokenizer = localcrf.LocalCRFTokenizer.from_encoder(name)
    >>> data = [{**tokenizer(["Mara", "Voss", "left"], is_split_into_words=True), "labels": [1, 2, 0]}]
    >>> args = transformers.TrainingArguments(tempfile.mkdtemp(), use_cpu=True, disable_tqdm=True)
    >>> LocalCRFTrainer(model, args, train_dataset=data, processing_class=tokenizer).predict(data).predictions.shape
    (1, 3)
    """

    run_definition: Definition = {}  # Kept in each checkpoint.

    def __init__(
        self,
        *args: Any,
        head_learning_rate: float = RunFlags.head_learning_rate,
        transition_learning_rate: float = RunFlags.transition_learning_rate,
        ngram_learning_rate: float = RunFlags.ngram_learning_rate,
        **kwargs: Any,
    ) -> None:
        if len(args) < 3 and kwargs.get("data_collator") is None:
            kwargs["data_collator"] = DataCollatorForLocalCRF(kwargs.get("processing_class"))
        super().__init__(*args, **kwargs)
        keep_few_kernels(self.args)
        if self.args.n_gpu > 1:  # DataParallel would cut a batch of packed words at the wrong places.
            logger.warning("Using one GPU; to use all %d, start with torchrun or accelerate launch.", self.args.n_gpu)
            self.args._n_gpu = 1  # noqa: SLF001
            self._train_batch_size = self.args.train_batch_size
        self.head_learning_rate = head_learning_rate
        self.transition_learning_rate = transition_learning_rate
        self.compute_metrics: Any = self.compute_metrics or self._score_ids
        self.ngram_learning_rate = ngram_learning_rate
        self.args.hub_strategy = HubStrategy.END  # Checkpoints stay here: they hold optimizer state.
        self.add_callback(LossBreaksTies)
        for name in ("pad_token_id", "bos_token_id", "eos_token_id"):  # Or the base class warns that it must.
            setattr(self.model.config, name, getattr(self.processing_class or self.model.config, name, None))

    def _hp_search_setup(self, trial: object) -> None:
        """The base class sets only what `args` has, so `args` holds our learning rates while it does."""
        for name in _OWN_RATES:
            setattr(self.args, name, float(getattr(self, name)))
        super()._hp_search_setup(trial)
        for name in _OWN_RATES:
            setattr(self, name, getattr(self.args, name))
            delattr(self.args, name)

    def _score_ids(self, output: EvalPrediction) -> dict[str, float]:
        label_set = self.model.label_set
        gold: list[Sentence] = []
        predicted: list[Sentence] = []
        for answer, truth in zip(output.predictions, output.label_ids, strict=True):
            count = int((answer != IGNORE).sum())
            for sentences, ids in ((gold, truth), (predicted, answer)):
                labels = [label_set.labels[index] if index >= 0 else UNKNOWN for index in ids[:count]]
                sentences.append(Sentence(["_"] * count, labels, label_set.plain))
        return headline(score(gold, predicted))

    def _group_of(self, name: str, decayed: bool) -> dict[str, float]:
        name = re.sub(r"\.modules_to_save\.[^.]+", "", name)  # As PEFT renames them.
        name = re.sub(r"later_crfs\.\d+", "crf", name)
        if "crf.transitions." in name:
            return {"lr": self.transition_learning_rate, "weight_decay": 0.0}
        if name.endswith(".scores"):  # With its usual epsilon, Adam gives an n-gram seen once a common one's step.
            return {"lr": self.ngram_learning_rate, "weight_decay": 0.0, "eps": 3e-3}
        rate = self.head_learning_rate if "crf.head." in name else self.args.learning_rate
        return {"lr": rate, "weight_decay": self.args.weight_decay if decayed else 0.0}

    def create_optimizer(self, model: nn.Module | None = None) -> torch.optim.Optimizer:
        if self.optimizer is None:
            model = self.model if model is None else model
            decayed = set(self.get_decay_parameter_names(model))
            groups: dict[tuple[tuple[str, float], ...], list[Tensor]] = {}
            for name, weights in model.named_parameters():
                if weights.requires_grad:
                    groups.setdefault(tuple(self._group_of(name, name in decayed).items()), []).append(weights)
            kind, options = self.optimizer_cls_and_kwargs or self.get_optimizer_cls_and_kwargs(self.args, model)
            self.optimizer: Any = kind([{"params": own, **dict(group)} for group, own in groups.items()], **options)
        return self.optimizer

    def train(self, *args: Any, **kwargs: Any) -> TrainOutput:
        """Every process ends with the main one's weights, even where only that one has the best checkpoint."""
        output = super().train(*args, **kwargs)
        if self.args.load_best_model_at_end and isinstance(self.model_wrapped, nn.parallel.DistributedDataParallel):
            for weights in self.model.parameters():
                if weights.requires_grad:
                    distributed.broadcast(weights.detach(), 0)
        return output

    def _get_train_sampler(self, train_dataset: Dataset | None = None) -> Sampler | None:
        sampler = super()._get_train_sampler(train_dataset)
        if isinstance(sampler, LengthGroupedSampler):
            sampler = _LikeLengths(sampler.batch_size, lengths=sampler.lengths)
            sampler.seed = self.args.seed if self.args.data_seed is None else self.args.data_seed
        return sampler

    def get_eval_dataloader(self, eval_dataset: str | Dataset | None = None) -> DataLoader:
        """Keep the data's order, which the base class would shuffle under `group_by_length`."""
        with _set_for_now(self.args, "train_sampling_strategy", "sequential"):
            return super().get_eval_dataloader(eval_dataset)

    def get_test_dataloader(self, test_dataset: Dataset) -> DataLoader:
        with _set_for_now(self.args, "train_sampling_strategy", "sequential"):
            return super().get_test_dataloader(test_dataset)

    def prediction_step(
        self, model: nn.Module, inputs: dict[str, Tensor], prediction_loss_only: bool, ignore_keys: object = None
    ) -> tuple[Tensor | None, Tensor | None, Tensor | None]:
        inputs = self._prepare_inputs(inputs)
        with torch.no_grad(), self.compute_loss_context_manager():
            output = model(**inputs)
        answer = output["word_labels"]
        labels = inputs.get("labels")
        if prediction_loss_only:
            return output.get("loss"), None, None
        if labels is not None:
            labels = word_labels(labels, (answer != IGNORE).sum(1), inputs.get("word_index"))
        return output.get("loss"), answer, labels

    def floating_point_ops(self, inputs: object) -> int:
        """Not counted: the usual estimate walks all the parameters at every step, and is wrong for cached features."""
        return 0

    def _save_checkpoint(self, model: nn.Module, trial: object) -> None:
        """Let the base class save in a hidden folder, and rename that once every process has written its part."""
        folder = Path(self._get_output_dir(trial))
        name = f"checkpoint-{self.state.global_step}"
        best = self.state.best_model_checkpoint
        with staging(folder, self.args.should_save) as hidden:
            self.accelerator.wait_for_everyone()
            with _set_for_now(self.args, "output_dir", str(hidden)):
                super()._save_checkpoint(model, trial)
                written = Path(self._get_output_dir(trial), name)
            best = str(folder / name) if self.state.best_global_step == self.state.global_step else best
            self.state.best_model_checkpoint = best
            self.accelerator.wait_for_everyone()
            if self.args.should_save:
                self.state.save_to_json(str(written / "trainer_state.json"))
                seal(written, self.run_definition)
                shutil.rmtree(folder / name, ignore_errors=True)
                written.rename(folder / name)
                rotate_checkpoints(str(folder), self.args.save_total_limit, best, use_mtime=True)
        self.accelerator.wait_for_everyone()
        if not self.args.should_save:  # Where no disk is shared, it has left its random state there.
            shutil.rmtree(hidden / name, ignore_errors=True)

    def save_model(self, output_dir: str | os.PathLike | None = None, _internal_call: bool = False) -> None:
        folder = Path(output_dir or self.args.output_dir)
        with staging(folder, self.args.should_save) as hidden:
            super().save_model(str(hidden), _internal_call=True)
            if self.args.should_save:
                (hidden / "training_args.bin").unlink(missing_ok=True)  # A pickle, which would hold the Hub token.
                move_model(hidden, folder)
        if self.args.push_to_hub and not _internal_call:
            self.push_to_hub("Model save")

    def cost(self) -> TrainingCost:
        mixed = str(self.accelerator.mixed_precision)  # A launcher may set it.
        return training_cost(self.args, mixed, self.state.epoch or 0, self.state.global_step)

    def create_model_card(
        self,
        language: str | Sequence[str] | None = None,
        license: str | None = None,
        tags: str | Sequence[str] | None = None,
        model_name: str | None = None,
        finetuned_from: str | Sequence[str] | None = None,
        dataset_tags: str | Sequence[str] | None = None,
        widget_examples: str | Sequence[str] | None = None,
        **unused: object,
    ) -> None:
        """Write README.md beside the model, with the scores of the evaluation that was kept."""
        if not self.is_world_process_zero():
            return
        kept = self.state.best_global_step if self.args.load_best_model_at_end else self.state.global_step
        log = next((log for log in self.state.log_history if log["step"] == kept and "eval_accuracy" in log), None)
        scores = SplitScores({name.removeprefix("eval_"): value for name, value in log.items()}) if log else None
        details = CardDetails(
            _listed(language), license, _listed(dataset_tags), _listed(widget_examples), _listed(tags)
        )
        record = RunRecord(details, _listed(finetuned_from), self.cost(), validation=scores)
        model = self.accelerator.unwrap_model(self.model)
        tokenizer = self.processing_class or self.data_collator.tokenizer
        write_card(model, tokenizer, Path(self.args.output_dir), record, model_name)

    def push_to_hub(
        self,
        commit_message: str = "End of training",
        token: str | None = None,
        revision: str | None = None,
        **details: Any,
    ) -> str | None:
        """Save the model and send it, with its card, as `localcrf push` does."""
        self.save_model(_internal_call=True)
        args = self.args
        if not self.is_world_process_zero():
            return None
        private = details.pop("private", args.hub_private_repo)
        if details or not Path(args.output_dir, "README.md").exists():
            self.create_model_card(**details)
        repo = self.hub_model_id or args.hub_model_id or Path(args.output_dir).resolve().name
        where = {"private": private, "revision": revision or args.hub_revision, "token": token or args.hub_token}
        return push(args.output_dir, repo, commit_message=commit_message, **where)
