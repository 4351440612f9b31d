"""Which evaluation of a run is the best, and when to stop looking for a better one."""

import logging
from pathlib import Path

from torch import Tensor, nn
from transformers.trainer_callback import TrainerCallback, TrainerControl, TrainerState
from transformers.training_args import TrainingArguments

from ...storage.checkpoints import fault_of

logger = logging.getLogger(__name__)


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


class FindsBestCheckpoint(TrainerCallback):
    """A resumed run's best checkpoint may since have been moved or damaged."""

    def __init__(self, resumed: Path) -> None:
        self.resumed = resumed

    def on_train_begin(
        self, args: TrainingArguments, state: TrainerState, control: TrainerControl, **unused: object
    ) -> None:
        if state.best_model_checkpoint is None:
            return
        best = self.resumed.parent / Path(state.best_model_checkpoint).name
        if state.best_global_step == state.global_step:
            best = self.resumed
        elif fault := fault_of(best, weights_only=True):
            logger.warning("The best checkpoint so far, %s, %s; the best is chosen from here on.", best, fault)
            best = self.resumed
            state.best_global_step = state.global_step
            state.log_history = [
                log for log in state.log_history if "eval_loss" not in log or log["step"] == state.global_step
            ]
            key = "eval_" + str(args.metric_for_best_model).removeprefix("eval_")
            state.best_metric = next((log[key] for log in state.log_history if key in log), None)
        state.best_model_checkpoint = str(best)


class LeavesFrozenWeights(TrainerCallback):
    """Loading the best checkpoint copies only the weights that train.

    The others are the same in every checkpoint, and a copy of a multilingual encoder's embeddings costs a gigabyte.
    """

    def __init__(self, model: nn.Module) -> None:
        self.model = model

    def _keep_own(self, model: nn.Module, loaded: dict[str, Tensor], *unused: object) -> None:
        loaded |= {name: own for name, own in model.named_parameters() if not own.requires_grad and name in loaded}

    def on_train_begin(self, *unused: object, **more: object) -> None:
        self.hook = self.model.register_load_state_dict_pre_hook(self._keep_own)

    def on_train_end(self, *unused: object, **more: object) -> None:
        self.hook.remove()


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
