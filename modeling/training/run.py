"""One training run, from its settings to a saved model, its scores and its card."""

import json
import logging
import time
from pathlib import Path
from typing import Any

import numpy as np
import torch
from transformers import TrainerCallback

from ..data.documents import Sentence
from ..data.files import replacing
from ..data.passages import relabel
from ..data.writers import Row, write
from ..hub.errors import explained
from ..hub.publishing import check_access, push
from ..scoring.metrics import headline, score
from .arguments import RunArguments
from .calibration import calibrate
from .checkpoints import REPORTS, remove_checkpoints, starting_point
from .examples import Examples
from .flags import Settings
from .preparing import Prepared, prepare
from .progress import Progress, quiet_trainer
from .selection import EarlyStopping
from .settings import pick
from .trainer import LocalCRFTrainer

logger = logging.getLogger(__name__)


class _L2(TrainerCallback):
    """Adds the gradient of `strength` times the squared weights."""

    def __init__(self, strength: float) -> None:
        self.strength = strength

    def on_pre_optimizer_step(self, args: Any, state: Any, control: Any, model: Any, **unused: Any) -> None:
        for weights in model.parameters():
            if weights.grad is not None:
                weights.grad.add_(weights.detach(), alpha=2 * self.strength)


def _answers(examples: Examples, ids: np.ndarray) -> list[Sentence]:
    lattice = examples.lattice
    labels = ([lattice.labels[index] for index in row[row >= 0]] for row in ids)
    return [
        one
        for passage, own in zip(examples.passages, labels, strict=True)
        for one in relabel(passage, own, lattice.plain)
    ]


def _score(examples: Examples, ids: np.ndarray) -> dict[str, Any]:
    return score([sentence for passage in examples.passages for sentence in passage], _answers(examples, ids))


def _save_predictions(folder: Path, sentences: list[Sentence]) -> None:
    with replacing(folder / "predictions.txt") as path:  # As run_ner.py writes them.
        path.write_text("".join(" ".join(one.labels) + "\n" for one in sentences), "utf-8", "replace")
    with replacing(folder / "predictions.jsonl") as path, path.open("w", encoding="utf-8") as file:
        write((Row(sentence) for sentence in sentences), "jsonl", file)


def _trainer(ready: Prepared, extra: RunArguments, bar: bool) -> LocalCRFTrainer:
    args = ready.args
    options = {name: getattr(extra, name) for name in ("head_learning_rate", "transition_learning_rate")}
    if extra.nesterov_momentum:
        options["optimizer_cls_and_kwargs"] = torch.optim.SGD, {"momentum": extra.nesterov_momentum, "nesterov": True}
    with explained(args.hub_model_id or Path(args.output_dir).name):
        trainer = quiet_trainer(ready.model, ready.tokenizer, args, ready.train, ready.dev or None, **options)
    trainer.compute_metrics = lambda output: headline(_score(ready.dev, output.predictions))
    trainer._loss_per_sequence = extra.loss_per == "sentence"
    trainer._ngram_learning_rate = extra.ngram_learning_rate
    trainer.add_callback(Progress(bar))
    if extra.early_stopping_patience > 0 and args.load_best_model_at_end:
        trainer.add_callback(EarlyStopping(extra.early_stopping_patience))
    if extra.l2:
        trainer.add_callback(_L2(extra.l2 / (len(ready.train) if trainer._loss_per_sequence else ready.words)))
    return trainer


def _final_scores(trainer: LocalCRFTrainer, ready: Prepared) -> dict[str, Any]:
    trainer.compute_metrics = None
    results: dict[str, Any] = {}
    for prefix, examples in (("eval", ready.dev), ("predict", ready.test)):
        if examples:
            output = trainer.predict(examples, metric_key_prefix=prefix)
            scores = _score(examples, output.predictions) | {"loss": output.metrics[f"{prefix}_loss"]}
            scores["samples"] = sum(map(len, examples.passages))
            results |= {f"{prefix}_{name}": value for name, value in scores.items()}
            if examples is ready.test and trainer.is_world_process_zero():
                _save_predictions(Path(ready.args.output_dir), _answers(examples, output.predictions))
    return results


def run(settings: Settings) -> dict[str, Any] | None:
    """Train, save and score. The results come back on the main process only."""
    began, folder, extra = (
        time.perf_counter(),
        Path(settings["output_dir"]),
        RunArguments(**pick(RunArguments, settings)),
    )
    checkpoint = starting_point(str(folder), settings.get("resume_from_checkpoint"), extra.overwrite_output_dir)
    if settings.get("push_to_hub"):
        check_access(settings.get("hub_model_id") or folder.resolve().name, settings.get("hub_token"))
    ready = prepare(settings)
    args, trainer = ready.args, _trainer(ready, extra, bar=not settings.get("disable_tqdm"))
    if checkpoint is None and args.should_save:
        remove_checkpoints(args.output_dir)
    results: dict[str, Any] = trainer.train(checkpoint).metrics
    del results["total_flos"]
    if ready.dev and ready.dev_is_whole:
        calibrate(ready.model, ready.dev, "decoding" not in settings)
    trainer.save_model(_internal_call=True)
    for stale in REPORTS if args.should_save else ():
        (folder / stale).unlink(missing_ok=True)  # They are about the model that this one has replaced.

    results |= _final_scores(trainer, ready) | {"train_samples": ready.sentences, "train_words": ready.words}
    if not trainer.is_world_process_zero():
        return None
    results["run_seconds"] = round(time.perf_counter() - began, 1)
    with replacing(folder / "all_results.json") as path:
        path.write_text(json.dumps(results, indent=2) + "\n")
    facts = {name: getattr(extra, name) for name in ("language", "license", "dataset_tags", "widget_examples")}
    trainer.create_model_card(settings=ready.settings, results=results, **facts)
    if args.push_to_hub:
        url = push(folder, trainer.hub_model_id, args.hub_private_repo, args.hub_revision, token=args.hub_token)
        logger.info("Pushed to %s", url)
    return results
