"""How a head on frozen features is kept from learning the mistakes of weak labels."""

import math
from itertools import cycle

from transformers.trainer_callback import TrainerCallback, TrainerControl, TrainerState
from transformers.training_args import TrainingArguments

from ..data.examples import Examples
from ..data.weak_labels import is_weak

_DROPOUT = 0.5


class WeakSchedule(TrainerCallback):
    """More dropout throughout, and a last epoch in which true passages take the places of the weak ones."""

    def __init__(self, examples: Examples) -> None:
        self.examples = examples
        weak = [index for index, passage in enumerate(examples.passages) if examples.features and is_weak(passage)]
        true = sorted(set(range(len(examples))) - set(weak))
        self.stand_ins = dict(zip(weak, cycle(true), strict=False))
        for crf in examples.model.crfs if weak else ():
            crf.least_dropout = _DROPOUT

    def on_epoch_begin(
        self, args: TrainingArguments, state: TrainerState, control: TrainerControl, **_: object
    ) -> None:
        is_last = 0 < math.floor(state.epoch or 0) == state.num_train_epochs - 1
        self.examples.stand_ins = self.stand_ins if is_last else {}
