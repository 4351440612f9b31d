"""`TrainingArguments` from a run's settings, with defaults that suit a CRF and the size of the corpus."""

import math

import torch
from transformers import TrainingArguments

from ..inference.devices import has_fast_bf16
from .flags import Settings
from .settings import pick


def training_arguments(
    settings: Settings, sentences: int, sentences_an_item: float, words: int, has_dev: bool
) -> TrainingArguments:
    """Batch sizes count sentences, also where a training item holds several."""
    use_cpu = settings.get("use_cpu", not torch.accelerator.is_available())
    # A small corpus or a short run gets smaller batches, and then more epochs, towards the 400 steps that a head needs.
    seen = int(sentences * min(6, settings.get("num_train_epochs", 6)))
    batch = settings.get("per_device_train_batch_size", min(32, max(8, seen // 384)))
    defaults: Settings = {
        "use_cpu": use_cpu,
        "dataloader_pin_memory": not use_cpu,
        "bf16": words >= 20_000 and not settings.get("fp16") and has_fast_bf16("cpu" if use_cpu else "cuda"),
        "num_train_epochs": min(20, max(6, math.ceil(400 / math.ceil(sentences / batch)))),
        "per_device_eval_batch_size": max(1, round(64 / sentences_an_item)),
        "weight_decay": 0.01,
        "warmup_steps": 0.05,
        "eval_strategy": "epoch",
        "save_total_limit": 1,
        "logging_strategy": "steps" if "logging_steps" in settings else "epoch",
        "ddp_find_unused_parameters": False,
        "report_to": "none",
    }
    if "eval_steps" in settings or "save_steps" in settings:
        steps = settings.get("eval_steps", settings.get("save_steps"))
        defaults |= {"eval_strategy": "steps", "eval_steps": steps, "save_steps": steps}
    chosen = defaults | pick(TrainingArguments, settings)
    chosen["per_device_train_batch_size"] = max(1, round(batch / sentences_an_item))
    chosen.setdefault("save_strategy", "epoch" if chosen["eval_strategy"] == "no" else chosen["eval_strategy"])
    if "eval_strategy" not in settings and chosen["save_strategy"] in ("epoch", "steps"):
        chosen["eval_strategy"] = chosen["save_strategy"]
        chosen.setdefault("eval_steps", chosen.get("save_steps", 500) if chosen["eval_strategy"] == "steps" else None)
    if not has_dev:
        chosen["eval_strategy"] = "no"
    if chosen["eval_strategy"] != "no":
        chosen.setdefault("metric_for_best_model", "f1")
        in_step = chosen["eval_strategy"] == "epoch" or chosen.get("save_steps", 500) == chosen.get("eval_steps")
        chosen.setdefault("load_best_model_at_end", chosen["save_strategy"] == chosen["eval_strategy"] and in_step)
    return TrainingArguments(**chosen)
