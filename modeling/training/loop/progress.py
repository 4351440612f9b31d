"""A run's progress on standard error, which leaves standard output to its results."""

import sys
from typing import Any

from tqdm.auto import tqdm
from transformers import Trainer
from transformers.trainer_callback import (
    PrinterCallback,
    ProgressCallback,
    TrainerCallback,
    TrainerControl,
    TrainerState,
)
from transformers.training_args import TrainingArguments

_SHOWN = {"loss": "training loss", "eval_loss": "dev loss"}
_SHOWN |= {f"eval_{name}": f"dev {name}" for name in ("precision", "recall", "f1", "accuracy")}


class _Progress(TrainerCallback):
    def __init__(self, bar: bool, lines: bool) -> None:
        self.wanted = bar
        self.lines = lines

    def on_train_begin(self, args: TrainingArguments, state: TrainerState, control: TrainerControl, **_: Any) -> None:
        hidden = not (self.wanted and state.is_world_process_zero) or None
        self.bar = tqdm(desc="Training", total=state.max_steps, initial=state.global_step, unit="step", disable=hidden)

    def on_step_end(self, args: TrainingArguments, state: TrainerState, control: TrainerControl, **_: Any) -> None:
        self.bar.update()

    def on_log(self, args: TrainingArguments, state: TrainerState, control: TrainerControl, **given: Any) -> None:
        shown = [f"{name} {given['logs'][key]:.4f}" for key, name in _SHOWN.items() if key in given["logs"]]
        if shown and self.lines and state.is_world_process_zero:
            tqdm.write(f"Epoch {round(state.epoch or 0, 2):g}: {', '.join(shown)}", sys.stderr)

    def on_train_end(self, args: TrainingArguments, state: TrainerState, control: TrainerControl, **_: Any) -> None:
        self.bar.close()


def report_on_stderr(trainer: Trainer, bar: bool = True, lines: bool = True) -> None:
    """A bar on a terminal, and a line for each evaluation, in place of Trainer's own reports."""
    for callback in list(trainer.callback_handler.callbacks):
        if isinstance(callback, PrinterCallback | ProgressCallback) or "Notebook" in type(callback).__name__:
            trainer.remove_callback(callback)
    trainer.add_callback(_Progress(bar, lines))
