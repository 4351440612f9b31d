"""How much of a run fits in `--time_budget`."""

import logging
import math
import time

from transformers.trainer_callback import TrainerCallback, TrainerControl, TrainerState
from transformers.training_args import TrainingArguments

from .estimates import Pace, Work

logger = logging.getLogger(__name__)
_HEAD_EPOCHS = 6  # The fewest that a head gets by default.


def within(seconds: float, work: Work, pace: Pace, can_freeze: bool) -> Work:
    """Give up epochs first; then tuning, rather than more than half of it; and at last some of the data."""
    fewest = max(2, math.ceil(work.epochs / 2)) if work.tuned and can_freeze else 1 if work.tuned else 3
    for epochs in (work.epochs, *range(math.ceil(work.epochs) - 1, fewest - 1, -1)):
        if (shorter := work._replace(epochs=epochs)).seconds(pace) <= seconds:
            return shorter
    if work.tuned and can_freeze:
        epochs = min(20, max(_HEAD_EPOCHS, math.ceil(400 / work.steps)))
        return within(seconds, work._replace(epochs=epochs, tuned=False), pace, can_freeze)
    fixed = shorter._replace(share=0).seconds(pace)
    if fixed >= 0.9 * seconds:
        raise ValueError("--time_budget is too short even to score the model; give more, or less dev and test data.")
    return shorter._replace(share=(seconds - fixed) / (shorter.seconds(pace) - fixed))


class Deadline(TrainerCallback):
    """Stops training if the estimate was too low. `at` is a time of `time.perf_counter`."""

    def __init__(self, at: float) -> None:
        self.at = at

    def on_step_end(self, args: TrainingArguments, state: TrainerState, control: TrainerControl, **_: object) -> None:
        if time.perf_counter() > self.at and state.global_step < state.max_steps:
            logger.warning("The time budget ends training at step %d of %d.", state.global_step, state.max_steps)
            control.should_training_stop = True
            control.should_evaluate = control.should_save = bool(args.load_best_model_at_end)
