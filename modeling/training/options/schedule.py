"""`TrainingArguments` from a run's flags, with defaults that suit a CRF and the size of the corpus."""

import math
import os
from dataclasses import fields
from typing import Any, TypeVar

import torch
from transformers.training_args import TrainingArguments

from ...inference.backends.devices import has_accelerator, has_fast_bf16
from .flags import TrainerFlags

Value = TypeVar("Value")


def _or(given: Value | None, default: Value) -> Value:
    return default if given is None else given


def _cadence(flags: TrainerFlags, has_dev: bool) -> dict[str, object]:
    """Saving keeps in step with evaluating, so that the best evaluation has a checkpoint."""
    steps = _or(flags.eval_steps, flags.save_steps)
    evaluating = _or(flags.eval_strategy, "epoch" if steps is None else "steps")
    saving = _or(flags.save_strategy, "epoch" if evaluating == "no" else evaluating)
    save_steps = _or(flags.save_steps, _or(steps, 500))
    if flags.eval_strategy is None and saving in ("epoch", "steps"):
        evaluating = saving
        steps = _or(steps, save_steps if saving == "steps" else None)
    cadence: dict[str, object] = {"save_strategy": saving, "save_steps": save_steps, "eval_steps": steps}
    if not has_dev or evaluating == "no":
        return cadence | {"eval_strategy": "no"}
    return cadence | {
        "eval_strategy": evaluating,
        "metric_for_best_model": _or(flags.metric_for_best_model, "f1"),
        "load_best_model_at_end": _or(
            flags.load_best_model_at_end, saving == evaluating and (evaluating == "epoch" or save_steps == steps)
        ),
    }


def training_arguments(
    flags: TrainerFlags, sentences: int, sentences_an_item: float, words: int, has_dev: bool
) -> TrainingArguments:
    """Batch sizes count sentences, also where a training item holds several."""
    use_cpu = _or(flags.use_cpu, not has_accelerator())
    # A small corpus or a short run gets smaller batches, and then more epochs, towards the 400 steps that a head needs.
    seen = int(sentences * min(6, flags.num_train_epochs or 6))
    batch = flags.per_device_train_batch_size or min(32, max(8, seen // 384))
    undecided = not flags.fp16 and os.environ.get("ACCELERATE_MIXED_PRECISION", "no") == "no"
    chosen: dict[str, Any] = {
        "use_cpu": use_cpu,
        "dataloader_pin_memory": not use_cpu,
        "bf16": words >= 20_000 and undecided and has_fast_bf16("cpu" if use_cpu else "cuda"),
        "num_train_epochs": min(20, max(6, math.ceil(400 / math.ceil(max(sentences, 1) / batch)))),
        "weight_decay": 0.01,
        "warmup_steps": 0.05,
        "save_total_limit": 2,  # One to fall back on.
        "logging_strategy": "epoch" if flags.logging_steps is None else "steps",
        "ddp_find_unused_parameters": False,
        "report_to": "none",
        "logging_nan_inf_filter": use_cpu,  # It would wait for a GPU twice in each step.
    }
    named = {one.name: getattr(flags, one.name) for one in fields(flags) if one.name != "others"}
    chosen |= {name: value for name, value in named.items() if value is not None} | dict(flags.others)
    chosen |= _cadence(flags, has_dev) | {"per_device_train_batch_size": max(1, round(batch / sentences_an_item))}
    args = TrainingArguments(**chosen)
    keep_few_kernels(args)
    return args


def keep_few_kernels(args: TrainingArguments) -> None:
    """In mixed precision a CPU compiles kernels for each shape of batch, and keeping a thousand costs 2 GB or more.

    oneDNN and torch each have such a cache. They read its size from the environment, on their first use in a process.
    """
    if args.device.type == "cpu" and precision_of(args) != torch.float32:
        for name in ("ONEDNN_PRIMITIVE_CACHE_CAPACITY", "LRU_CACHE_CAPACITY"):
            os.environ.setdefault(name, "32")


def precision_of(args: TrainingArguments) -> torch.dtype:
    """Return the precision that the flags choose, or else the launcher."""
    return {"bf16": torch.bfloat16, "fp16": torch.float16}.get(args.mixed_precision, torch.float32)
