"""What a finished run knows about itself. Its card is written from this."""

import json
import platform
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal

import torch

from ..scoring.cell_scores import TableScores
from ..scoring.metrics import Ratios
from .lineage import Lineage

Flags = Mapping[str, object]  # Names of flags, with their values. They are passed on whole, and never looked up.
# Data that is held back is learnt once it has scored the model. Agreement is with weak labels.
DevMethod = Literal["held out", "cross-validation", "held back", "agreement"]


def as_flags(flags: Flags) -> list[str]:
    """Spell flags as the words of a command line."""
    line = []
    for name, value in flags.items():
        if isinstance(value, dict):
            value = json.dumps(value)
        values = [] if value is True else value if isinstance(value, list | tuple) else [value]
        words = [str(one).lower() if isinstance(one, bool) else str(one) for one in values]
        if value is not None:
            line += [f"--{name}={words[0]}"] if len(words) == 1 and words[0][:1] == "-" else [f"--{name}", *words]
    return line


def hardware_of(device: torch.device) -> str:
    if device.type == "cuda":
        return torch.cuda.get_device_name(device)
    processor = torch.cpu.get_capabilities().get("cpu_name") or platform.machine()
    threads = "1 thread" if torch.get_num_threads() == 1 else f"{torch.get_num_threads()} threads"
    return f"{processor}, {threads}" + ("" if device.type == "cpu" else f", {device.type}")


@dataclass(frozen=True)
class CardDetails:
    """What only the user knows."""

    language: Sequence[str] = ()
    license: str | None = None
    dataset_tags: Sequence[str] = ()
    widget_examples: Sequence[str] = ()
    tags: Sequence[str] = ()


@dataclass(frozen=True)
class TrainingCost:
    epochs: float
    steps: int
    precision: str
    processes: int
    hardware: str
    seed: int


@dataclass(frozen=True)
class SplitScores:
    headline: Mapping[str, float]
    per_type: Mapping[str, Ratios] = field(default_factory=dict)
    files: Sequence[str] = ()
    overall: Ratios | None = None  # With its interval.
    parts: Mapping[str, Ratios] = field(default_factory=dict)  # Such as its layers, by their descriptions.
    table: TableScores | None = None  # Of the rows of a sheet.


@dataclass(frozen=True)
class TrainingData:
    sentences: int
    words: int
    files: Sequence[str]
    dataset: str | None
    in_memory: bool  # Some of the run's data came from Python, so no command repeats it.
    unlabelled_words: int = 0  # Labelled by teachers or rules.
    weak_words: int = 0
    labelling_models: Sequence[str] = ()  # That made any of the labels.
    dev_method: DevMethod = "held out"
    unmeasured: Sequence[str] = ()  # The types that only their names have taught, and that no data has scored.


@dataclass(frozen=True)
class RunRecord:
    """A model that was saved outside a run has an empty one."""

    details: CardDetails = CardDetails()
    encoders: Sequence[str] = ()
    cost: TrainingCost | None = None
    data: TrainingData | None = None
    validation: SplitScores | None = None
    test: SplitScores | None = None
    flags: Flags = field(default_factory=dict)
    earlier: Lineage | None = None  # Of the trained tagger that it continues.
