"""`Trainer` with three learning rates, word-level evaluation, and checkpoints that are whole or absent."""

import logging
import shutil
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn
from transformers import Trainer
from transformers.trainer_pt_utils import LengthGroupedSampler
from transformers.trainer_utils import rotate_checkpoints

from ..alignment import IGNORE, word_labels
from ..data.documents import Sentence
from ..hub.card import write_card
from ..hub.publishing import push
from ..schemes import UNKNOWN
from ..scoring.metrics import headline, score
from .arguments import RunArguments
from .checkpoints import move_model, staging
from .collation import DataCollatorForLocalCRF
from .selection import evaluations

logger = logging.getLogger(__name__)


class _LikeLengths(LengthGroupedSampler):
    """Its order depends on the seed and the epoch alone, so a resumed run and every process draw the same batches."""

    seed = 0

    def set_epoch(self, epoch: int) -> None:
        self.generator = torch.Generator().manual_seed(self.seed + epoch)


class LocalCRFTrainer(Trainer):
    """Takes `Trainer`'s arguments. `args.learning_rate` is the encoder's; the head and the transitions have their own.

    The collator and the metrics have defaults. `predict` gives label ids, one a word, padded with -100.

    >>> import tempfile, localcrf, transformers
    >>> name, labels = "distilbert/distilbert-base-cased", ["O", "B-PER", "I-PER"]
    >>> model = localcrf.LocalCRFForTokenClassification.from_encoder(name, labels)
    >>> tokenizer = localcrf.LocalCRFTokenizer.from_encoder(name)
    >>> data = [{**tokenizer(["Mara", "Voss", "left"], is_split_into_words=True), "labels": [1, 2, 0]}]
    >>> args = transformers.TrainingArguments(tempfile.mkdtemp(), use_cpu=True, disable_tqdm=True)
    >>> LocalCRFTrainer(model, args, train_dataset=data, processing_class=tokenizer).predict(data).predictions.shape
    (1, 3)
    """

    _loss_per_sequence = False
    _ngram_learning_rate = RunArguments.ngram_learning_rate

    def __init__(
        self, *args: Any, head_learning_rate: float = 1e-3, transition_learning_rate: float = 2e-2, **kwargs: Any
    ) -> None:
        if len(args) < 3 and kwargs.get("data_collator") is None:
            kwargs["data_collator"] = DataCollatorForLocalCRF(kwargs.get("processing_class"))
        super().__init__(*args, **kwargs)
        if self.args.n_gpu > 1:  # DataParallel would cut a batch of packed words at the wrong places.
            logger.warning("Using one GPU; to use all %d, start with torchrun or accelerate launch.", self.args.n_gpu)
            self.args._n_gpu = 1
            self._train_batch_size = self.args.train_batch_size
        self.head_learning_rate, self.transition_learning_rate = head_learning_rate, transition_learning_rate
        self.compute_metrics: Any = self.compute_metrics or self._score_ids
        self._checkpoint_staging: Path | None = None
        for name in ("pad_token_id", "bos_token_id", "eos_token_id"):  # Or the base class warns that it must.
            setattr(self.model.config, name, getattr(self.processing_class or self.model.config, name, None))

    def _score_ids(self, output: Any) -> dict[str, float]:
        lattice = self.model.crf.lattice
        gold: list[Sentence] = []
        predicted: list[Sentence] = []
        for answer, truth in zip(output.predictions, output.label_ids, strict=True):
            count = int((answer != IGNORE).sum())
            for sentences, ids in ((gold, truth), (predicted, answer)):
                labels = [lattice.labels[index] if index >= 0 else UNKNOWN for index in ids[:count]]
                sentences.append(Sentence(["_"] * count, labels, lattice.plain))
        return headline(score(gold, predicted))

    def _group_of(self, name: str, decayed: bool) -> dict[str, float]:
        if "crf.transitions." in name:
            return {"lr": self.transition_learning_rate, "weight_decay": 0.0}
        if name.endswith(".scores"):  # With its usual epsilon, Adam gives an n-gram seen once a common one's step.
            return {"lr": self._ngram_learning_rate, "weight_decay": 0.0, "eps": 3e-3}
        rate = self.head_learning_rate if "crf.head." in name else self.args.learning_rate
        return {"lr": rate, "weight_decay": self.args.weight_decay if decayed else 0.0}

    def create_optimizer(self, model: Any = None) -> torch.optim.Optimizer:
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

    def get_batch_samples(self, epoch_iterator: Any, num_batches: int, device: torch.device) -> tuple[list, Any]:
        batches, count = super().get_batch_samples(epoch_iterator, num_batches, device)
        if self._loss_per_sequence and batches:
            own = torch.tensor([sum(len(batch["labels"]) for batch in batches)], device=device)
            count = self.accelerator.gather(own).sum() if self.args.average_tokens_across_devices else own[0]
        return batches, count

    def _get_train_sampler(self, train_dataset: Any = None) -> Any:
        sampler = super()._get_train_sampler(train_dataset)
        if isinstance(sampler, LengthGroupedSampler):
            sampler = _LikeLengths(sampler.batch_size, lengths=sampler.lengths)
            sampler.seed = self.args.seed if self.args.data_seed is None else self.args.data_seed
        return sampler

    def _get_eval_sampler(self, eval_dataset: Any) -> None:
        """None, so predictions come in the data's order, which the base class shuffles under `group_by_length`."""

    def prediction_step(
        self, model: nn.Module, inputs: dict[str, Any], prediction_loss_only: bool, ignore_keys: Any = None
    ) -> tuple[Tensor | None, Tensor | None, Tensor | None]:
        inputs = self._prepare_inputs(inputs)
        with torch.no_grad(), self.compute_loss_context_manager():
            output = model(**inputs)
        answer, labels = output["word_labels"], inputs.get("labels")
        if prediction_loss_only:
            return output.get("loss"), None, None
        if labels is not None:
            labels = word_labels(labels, (answer != IGNORE).sum(1), inputs.get("word_index"))
        return output.get("loss"), answer, labels

    def floating_point_ops(self, inputs: Any) -> int:
        """Not counted: the stock estimate walks all the parameters at every step, and is wrong for cached features."""
        return 0

    def _determine_best_metric(self, metrics: dict[str, float], trial: Any) -> bool:
        better = super()._determine_best_metric(metrics, trial)
        if self.args.metric_for_best_model and evaluations(self.args, self.state)[1] == self.state.global_step:
            self.state.best_global_step, better = self.state.global_step, True
        return better

    def _get_output_dir(self, trial: Any) -> str:
        return str(self._checkpoint_staging or super()._get_output_dir(trial))

    def _save_checkpoint(self, model: nn.Module, trial: Any) -> None:
        """Let the base class save in a hidden folder, and rename that once every process has written its part."""
        folder, name = Path(self._get_output_dir(trial)), f"checkpoint-{self.state.global_step}"
        best = self.state.best_model_checkpoint
        with staging(folder, self.args.should_save) as hidden:
            self.accelerator.wait_for_everyone()
            self._checkpoint_staging = hidden
            try:
                super()._save_checkpoint(model, trial)
            finally:
                self._checkpoint_staging = None
            best = str(folder / name) if self.state.best_global_step == self.state.global_step else best
            self.state.best_model_checkpoint = best
            self.accelerator.wait_for_everyone()
            if self.args.should_save:
                self.state.save_to_json(str(hidden / name / "trainer_state.json"))
                shutil.rmtree(folder / name, ignore_errors=True)
                (hidden / name).rename(folder / name)
                rotate_checkpoints(str(folder), self.args.save_total_limit, best, use_mtime=True)
        self.accelerator.wait_for_everyone()

    def _save(self, output_dir: str | None = None, state_dict: Any = None) -> None:
        if self.args.should_save:
            folder = Path(output_dir or self.args.output_dir)
            with staging(folder) as hidden:
                super()._save(str(hidden), state_dict)
                (hidden / "training_args.bin").unlink(missing_ok=True)  # A pickle, which would hold the Hub token.
                move_model(hidden, folder)

    def _push_from_checkpoint(self, checkpoint_folder: str) -> None:
        """Checkpoints stay here: they hold optimizer state."""

    def create_model_card(self, **facts: Any) -> None:
        """Write README.md beside the model. `facts` are `language`, `license`, `dataset_tags` and `widget_examples`."""
        if self.is_world_process_zero():
            write_card(self, **facts)

    def push_to_hub(
        self,
        commit_message: str = "End of training",
        token: str | None = None,
        revision: str | None = None,
        **facts: Any,
    ) -> str | None:
        """Save the model and send it, with its card, as `localcrf push` does."""
        self.save_model(_internal_call=True)
        args = self.args
        if not self.is_world_process_zero():
            return None
        private = facts.pop("private", args.hub_private_repo)
        if facts or not Path(args.output_dir, "README.md").exists():
            self.create_model_card(**facts)
        repo = self.hub_model_id or args.hub_model_id or Path(args.output_dir).resolve().name
        where = {"private": private, "revision": revision or args.hub_revision, "token": token or args.hub_token}
        return push(args.output_dir, repo, commit_message=commit_message, **where)
