"""How long a run will take on this machine, and how much memory."""

import timeit
from collections.abc import Sequence
from typing import NamedTuple

import psutil
from torch import nn

from ...data.documents import Document, count_words
from ...data.passages import Passage, runs
from ...data.sentence_ends import shortened
from ...inference.backends.pytorch import TorchBackend
from ...inference.predictor import Predictor
from ...modeling_localcrf import LocalCRFPreTrainedModel

_PART_BYTES = 500e6
_ACTIVATION_BYTES = 0.009  # Kept for the backward pass, for each token and each weight of a layer that is tuned.
_SOLVING = 0.15  # Times the cost of reading.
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


class Pace(NamedTuple):
    """How long a model's parts take on this machine."""

    reading: float  # Seconds for a word, through the whole model.
    head_share: float  # The part of that time which goes to the head,
    tuned_share: float  # and to the weights that train.
    step: float  # Seconds for a step of the optimizer over those weights.


def measure_pace(backend: TorchBackend, passages: Sequence[Passage]) -> Pace:
    """Time a second's worth of the training text twice, since anything else on the machine can slow one try."""
    model = backend.model
    on_cpu = backend.device == "cpu"
    predictor = Predictor(backend)
    spread = (one for first in range(16) for passage in passages[first::16] for one in shortened(passage))
    sample = next(runs(spread, lambda one: len(one.words), 400 if on_cpu else 20_000), None)
    if sample is None:
        return Pace(0, 0, 0, 0)
    list(predictor.read([Document(sample[:1])]))  # The first call is slow.
    seconds = min(timeit.repeat(lambda: list(predictor.read([Document(sample)])), number=1, repeat=2))
    weights = max(_in_layers([model]), 1)
    return Pace(
        reading=seconds / count_words(sample),
        head_share=_in_layers(model.crfs) / weights,
        tuned_share=_in_layers([model], tuned_only=True) / weights,
        step=_STEP_SECONDS + on_cpu * _SECONDS_A_WEIGHT * _training(model),
    )


class Work(NamedTuple):
    """How much a run has to do."""

    words: int  # In an epoch.
    epochs: float  # Under `Trainer`.
    steps: float  # In an epoch.
    tuned: bool
    dev_words: int = 0
    test_words: int = 0
    solves: float = 0  # Heads that are solved from all the words.
    share: float = 1.0  # Of the training data.

    def seconds(self, pace: Pace) -> float:
        words = self.share * self.words
        steps = self.share * self.steps
        if self.tuned:
            epoch = pace.reading * ((1 + (_TRAINING - 1) * pace.tuned_share) * words + self.dev_words)
            epoch += (steps + 5) * pace.step
        else:
            epoch = pace.reading * pace.head_share * (_TRAINING * words + self.dev_words) + steps * _STEP_SECONDS
        cached = words if self.solves or not self.tuned else 0
        once = cached + _SOLVING * self.solves * words + self.dev_words + self.test_words
        return pace.reading * once + self.epochs * epoch


def as_words(seconds: float) -> str:
    if seconds < 100:
        return f"{max(10, 10 * round(seconds / 10))} seconds"
    return f"{seconds / 60:.0f} minutes" if seconds < 6000 else f"{seconds / 3600:.1f} hours"
