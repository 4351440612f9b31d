"""How long a run will take on this machine, and how much memory."""

import timeit
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import psutil
import torch
from torch import nn

from ...data.documents import Document
from ...data.passages import Passage, runs
from ...data.sentence_ends import shortened
from ...inference.backends.pytorch import TorchBackend
from ...inference.predictor import Predictor
from ...modeling_localcrf import LocalCRFPreTrainedModel
from ...tokenization_localcrf import LocalCRFTokenizer

_PART_BYTES = 500e6
_ACTIVATION_BYTES = 0.009  # Kept for the backward pass, for each token and each weight of a layer that is tuned.
_HEAD_EPOCHS = 6  # The fewest that a head gets by default.
_TRAINING = 3.3  # Times the cost of reading.
_STEP_SECONDS = 0.02  # Of the optimizer. Saving a checkpoint costs about five steps.
_SECONDS_A_WEIGHT = 4e-9  # More, in each step on a CPU.


def _in_layers(modules: Sequence[nn.Module], tuned_only: bool = False) -> int:
    """The weights that a token is multiplied by."""
    layers = (one for module in modules for one in module.modules() if not isinstance(one, nn.Embedding))
    return sum(w.numel() for one in layers for w in one.parameters(recurse=False) if w.requires_grad or not tuned_only)


def _training(module: nn.Module) -> int:
    return sum(weights.numel() for weights in module.parameters() if weights.requires_grad)


def part_tokens(model: LocalCRFPreTrainedModel) -> int:
    """How many tokens a CPU takes through a training step at once."""
    return max(256, int(_PART_BYTES / _ACTIVATION_BYTES / max(_in_layers(model.encoders, tuned_only=True), 1)))


def peak_bytes(model: LocalCRFPreTrainedModel) -> float:
    """What the process holds now, a gradient and two moments for each weight that trains, and a batch."""
    tuned = _in_layers(model.encoders, tuned_only=True)
    batch = min(part_tokens(model), 4096) * 2 * tuned * _ACTIVATION_BYTES
    return psutil.Process().memory_info().rss + 12 * _training(model) + batch + 300e6


@dataclass(frozen=True)
class Pace:
    """In seconds, for this model and these dev and test sets."""

    reading: float  # A word, through the whole model.
    head_share: float  # Of that.
    tuned_share: float
    step: float
    dev_words: int
    test_words: int

    def frozen(self, words: int, epochs: float, steps: float) -> float:
        """`steps` are those of an epoch."""
        head = self.reading * self.head_share * (_TRAINING * words + self.dev_words) + steps * _STEP_SECONDS
        return self.reading * (words + self.dev_words + self.test_words) + epochs * head

    def tuned(self, words: int, epochs: float, steps: float) -> float:
        epoch = self.reading * ((1 + (_TRAINING - 1) * self.tuned_share) * words + self.dev_words)
        return self.reading * (self.dev_words + self.test_words) + epochs * (epoch + (steps + 5) * self.step)


def measure_pace(
    model: LocalCRFPreTrainedModel,
    tokenizer: LocalCRFTokenizer,
    passages: Sequence[Passage],
    device: torch.device,
    precision: torch.dtype,
    scored_words: tuple[int, int],
) -> Pace:
    """By reading a second's worth of the training text twice, since anything else on the machine can slow one try."""
    on_cpu = device.type == "cpu"
    predictor = Predictor(TorchBackend(model.to(device), tokenizer, precision))
    spread = (one for first in range(16) for passage in passages[first::16] for one in shortened(passage))
    sample = next(runs(spread, lambda one: len(one.words), 400 if on_cpu else 20_000))
    list(predictor.read([Document(sample[:1])]))  # The first call is slow.
    seconds = min(timeit.repeat(lambda: list(predictor.read([Document(sample)])), number=1, repeat=2))
    reading = seconds / sum(len(one.words) for one in sample)
    weights = max(_in_layers([model]), 1)
    shares = _in_layers(model.crfs) / weights, _in_layers([model], tuned_only=True) / weights
    return Pace(reading, *shares, _STEP_SECONDS + on_cpu * _SECONDS_A_WEIGHT * _training(model), *scored_words)


class Work(NamedTuple):
    words: int
    epochs: float
    steps: float  # Of an epoch.
    tuned: bool
    try_frozen: bool
    curve: bool = False
    other_heads: int = 0  # For cross-validation, and to judge weak labels.
    share: float = 1.0  # Of the training data.

    @property
    def head_epochs(self) -> float:
        return min(20, max(_HEAD_EPOCHS, 400 / self.steps))

    def seconds(self, pace: Pace) -> float:
        words = round(self.share * self.words)
        steps = self.share * self.steps
        heads = self.try_frozen + 3 * self.curve + self.other_heads  # The curve's smaller parts get more epochs.
        shared = pace.reading * pace.test_words if self.tuned else pace.frozen(words, 0, steps)
        first = pace.frozen(words, heads * self.head_epochs, steps) - shared if heads else 0
        return first + (pace.tuned if self.tuned else pace.frozen)(words, self.epochs, steps)


def as_words(seconds: float) -> str:
    if seconds < 100:
        return f"{max(10, 10 * round(seconds / 10))} seconds"
    return f"{seconds / 60:.0f} minutes" if seconds < 6000 else f"{seconds / 3600:.1f} hours"
