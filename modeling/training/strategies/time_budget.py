"""As much of a run as fits in `--time_budget`."""

import logging
import math
import random
import time
from dataclasses import replace

from transformers.trainer_callback import TrainerCallback, TrainerControl, TrainerState
from transformers.training_args import TrainingArguments

from ...encoder_transformer import TransformerEncoder
from ..loop.estimates import Pace, Work
from ..loop.workload import Workload, schedule
from ..options.checks import seconds_in
from ..prepare import Prepared

logger = logging.getLogger(__name__)


def within_budget(prepared: Prepared, whole: Workload, started: float) -> Workload:
    """The `whole` run, or as much of it as fits. The budget counts from `started`, a time of `time.perf_counter`."""
    options = prepared.options
    if not options.run.time_budget:
        return whole
    if whole.args.world_size > 1 or whole.args.max_steps > 0:
        raise ValueError("--time_budget is for one process, and in place of --max_steps.")
    end = started + seconds_in(options.run.time_budget)
    pace = whole.pace
    can_freeze = all(isinstance(encoder, TransformerEncoder) for encoder in prepared.model.encoders)
    work = within(0.9 * (end - time.perf_counter()), whole.work, pace, can_freeze)
    state = "tuned" if work.tuned else "frozen"
    logger.info("The time budget allows %g epoch(s), with the encoder %s.", work.epochs, state)
    passages = whole.passages
    if work.share < 1:
        logger.warning("The time budget allows only %.0f%% of the training data.", 100 * work.share)
        passages = random.Random(0).sample(passages, math.ceil(work.share * len(passages)))
    others = {**options.trainer.others, "bf16": whole.args.bf16}  # That of the pace.
    flags = replace(options.trainer, num_train_epochs=work.epochs, others=others)
    args, _ = schedule(flags, passages, work.tuned, work.words, bool(pace.dev_words))
    deadline = Deadline(end - pace.reading * (2 * pace.dev_words + pace.test_words))
    return Workload(args, passages, work, pace, [deadline])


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
