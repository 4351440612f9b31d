"""PEFT freezes all but its adapters and a module named `classifier`. This keeps a tagger's head in training too."""

import importlib
from typing import Protocol

from torch import nn

from .crf import CRF, Transitions
from .heads import Head


class AdapterConfig(Protocol):
    inference_mode: bool
    modules_to_save: list[str] | None


def train_head_whole(model: nn.Module, adapter: str, config: AdapterConfig) -> None:
    """Add the head and the transitions to a new adapter's `modules_to_save`. A saved adapter already lists its own."""
    if config.inference_mode or not hasattr(config, "modules_to_save") or not isinstance(model.crf, CRF):
        return
    crfs = ((path, crf) for path, crf in model.named_modules() if isinstance(crf, CRF))
    children = ((f"{path}.{name}", part) for path, crf in crfs for name, part in crf.named_children())
    parts = {name: part for name, part in children if isinstance(part, Head | Transitions)}
    for part in parts.values():
        for name, layer in list(part.named_modules()):
            if hasattr(layer, "get_base_layer"):  # `target_modules="all-linear"` reaches into the head.
                part.set_submodule(name, layer.get_base_layer())
    config.modules_to_save = [*(config.modules_to_save or ()), *parts]
    # Through importlib, so that transformers does not demand peft of everyone who loads a checkpoint.
    importlib.import_module("peft.utils")._set_trainable(model, adapter, list(parts), inference_mode=False)  # noqa: SLF001
