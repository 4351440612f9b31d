"""As much of a run as fits in `--time_budget`."""

import logging
import math
import re
import time
from typing import NamedTuple

from transformers.trainer_callback import TrainerCallback, TrainerControl, TrainerState
from transformers.training_args import TrainingArguments

from .estimates import Pace

logger = logging.getLogger(__name__)

_UNITS = {"s": 1, "m": 60, "h": 3600}
_HEAD_EPOCHS = 6  # The fewest that a head gets by default.


class Work(NamedTuple):
    words: int
    epochs: float
    steps: float  # Of an epoch.
    tuned: bool
    try_frozen: bool
    curve: bool = False
    share: float = 1.0  # Of the training data.

    @property
    def head_epochs(self) -> float:
        return min(20, max(_HEAD_EPOCHS, 400 / self.steps))

    def seconds(self, pace: Pace) -> float:
        words, steps = round(self.share * self.words), self.share * self.steps
        heads = self.try_frozen + 3 * self.curve  # The curve's smaller parts get more epochs.
        first = pace.frozen(words, heads * self.head_epochs, steps) - pace.reading * pace.test_words if heads else 0
        return first + (pace.tuned if self.tuned else pace.frozen)(words, self.epochs, steps)


def seconds_in(budget: str) -> float:
    parts = re.findall(r"([\d.]+)([hms])[a-z]*", text := budget.lower().replace(" ", ""))
    if not re.fullmatch(r"(\d{1,6}(\.\d+)?(h(ours?)?|m(in|inutes?)?|s(ec|econds?)?))+", text):
        raise ValueError(f"--time_budget takes a time such as 90s, 10m or 1h30m, but got {budget!r}.")
    return sum(float(number) * _UNITS[unit] for number, unit in parts)


def as_words(seconds: float) -> str:
    if seconds < 100:
        return f"{max(10, 10 * round(seconds / 10))} seconds"
    return f"{seconds / 60:.0f} minutes" if seconds < 6000 else f"{seconds / 3600:.1f} hours"


def within(seconds: float, work: Work, pace: Pace, can_freeze: bool) -> Work:
    """Fewer epochs; then no tuning, rather than less than half of it; and at last less of the data."""
    fewest = max(2, math.ceil(work.epochs / 2)) if work.tuned and can_freeze else 1 if work.tuned else 3
    for epochs in (work.epochs, *range(math.ceil(work.epochs) - 1, fewest - 1, -1)):
        if (shorter := work._replace(epochs=epochs)).seconds(pace) <= seconds:
            return shorter
    if work.tuned and can_freeze:
        frozen = work._replace(epochs=math.ceil(work.head_epochs), tuned=False, try_frozen=False)
        return within(seconds, frozen, pace, can_freeze)
    fixed = shorter._replace(share=1e-9).seconds(pace)
    if fixed >= 0.9 * seconds:
        raise ValueError("--time_budget is too short even to score the model; give more, or less dev and test data.")
    return shorter._replace(share=(seconds - fixed) / (shorter.seconds(pace) - fixed))


class Deadline(TrainerCallback):
    """For when the estimate was too low. `at` is a time of `time.perf_counter`."""

    def __init__(self, at: float) -> None:
        self.at = at

    def on_step_end(self, args: TrainingArguments, state: TrainerState, control: TrainerControl, **_: object) -> None:
        if time.perf_counter() > self.at and state.global_step < state.max_steps:
            logger.warning("The time budget ends training at step %d of %d.", state.global_step, state.max_steps)
            control.should_training_stop = True
            control.should_evaluate = control.should_save = bool(args.load_best_model_at_end)
