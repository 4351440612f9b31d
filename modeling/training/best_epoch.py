"""Which evaluation of a run is the best, and when to stop looking for a better one."""

from transformers.trainer_callback import TrainerCallback, TrainerControl, TrainerState
from transformers.training_args import TrainingArguments


def evaluations(args: TrainingArguments, state: TrainerState) -> tuple[list[float], float]:
    """The steps of the evaluations so far, and the best. Of equal scores, the lower loss wins."""
    key = "eval_" + str(args.metric_for_best_model).removeprefix("eval_")
    sign = 1 if args.greater_is_better else -1
    scores = {log["step"]: (sign * log[key], -log.get("eval_loss", 0)) for log in state.log_history if key in log}
    return list(scores), max(scores, key=lambda step: scores[step], default=0)


class LossBreaksTies(TrainerCallback):
    """Trainer takes an evaluation for the best if it knows of no better score, so this makes it forget an equal one."""

    def on_evaluate(
        self, args: TrainingArguments, state: TrainerState, control: TrainerControl, **unused: object
    ) -> None:
        if args.metric_for_best_model and evaluations(args, state)[1] == state.global_step:
            state.best_metric = None


class EarlyStopping(TrainerCallback):
    """Reads the run's own history, so that it needs no state when a run resumes.

    It waits while the dev loss is still at its lowest: F1 on a small dev set is too noisy to stop on alone.
    """

    def __init__(self, patience: int) -> None:
        self.patience = patience

    def on_evaluate(
        self, args: TrainingArguments, state: TrainerState, control: TrainerControl, **unused: object
    ) -> None:
        steps, best = evaluations(args, state)
        losses = [log["eval_loss"] for log in state.log_history if "eval_loss" in log]
        if best not in steps[-self.patience :] and min(losses) not in losses[-self.patience :]:
            control.should_training_stop = True
