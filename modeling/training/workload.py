"""Sizes a run: its schedule, what it will cost, and as much of it as the time budget allows."""

import logging
import math
import random
import time
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from transformers.training_args import TrainingArguments

from ..data.documents import count_words, sentences_of
from ..data.passages import Passage, group
from ..data.sentence_ends import shortened
from ..encoder_transformer import TransformerEncoder
from ..modeling_localcrf import LocalCRFPreTrainedModel
from ..tokenization_localcrf import LocalCRFTokenizer
from .estimates import measure_pace, peak_bytes
from .examples import RUN_WORDS
from .run_flags import TrainerFlags
from .schedule import precision_of, training_arguments
from .splits import Splits
from .time_budget import Work, as_words, within

logger = logging.getLogger(__name__)


class Workload(NamedTuple):
    args: TrainingArguments
    passages: list[Passage]
    try_frozen: bool
    estimate: float  # Of the seconds that remain.
    deadline: float | None  # For training, as a time of `time.perf_counter`.


def _schedule(
    flags: TrainerFlags, passages: Sequence[Passage], tuned: bool, words: int, has_dev: bool
) -> tuple[TrainingArguments, float]:
    """With the steps of an epoch."""
    short = list(map(shortened, passages))
    count, items = sum(map(len, short)), sum(1 if tuned else len(group(passage, RUN_WORDS)) for passage in short)
    args = training_arguments(flags, count, count / items, words, has_dev)
    return args, items / args.train_batch_size / args.world_size


def _cut_down(model: LocalCRFPreTrainedModel, passages: list[Passage], work: Work) -> list[Passage]:
    """Freezes the model if need be, and returns the passages that there is time for."""
    state = "tuned" if work.tuned else "frozen"
    logger.info("The time budget allows %g epoch(s), with the encoder %s.", work.epochs, state)
    for encoder in model.encoders:
        if not work.tuned and not encoder.frozen:
            encoder.freeze()
            del encoder.spec["tuned"]
    if work.share == 1:
        return passages
    logger.warning("The time budget allows only %.0f%% of the training data.", 100 * work.share)
    return random.Random(0).sample(passages, math.ceil(work.share * len(passages)))


def workload(
    model: LocalCRFPreTrainedModel,
    tokenizer: LocalCRFTokenizer,
    passages: list[Passage],
    splits: Splits,
    flags: TrainerFlags,
    try_frozen: bool,
    curve: bool,
    end: float | None,
) -> Workload:
    """`end` is that of the time budget."""
    dev, test = (count_words(sentences_of(split)) for split in (splits.dev, splits.test))
    words = sum(map(count_words, passages))
    tuned, deadline = not all(encoder.frozen for encoder in model.encoders), None
    args, steps = _schedule(flags, passages, tuned, words, bool(dev))
    pace = measure_pace(model, tokenizer, passages, args.device, precision_of(args), (dev, test))
    epochs = args.max_steps * args.gradient_accumulation_steps / steps if args.max_steps > 0 else args.num_train_epochs
    work = Work(words // args.world_size, epochs, steps, tuned, try_frozen, curve)
    if end is not None:
        if args.world_size > 1 or args.max_steps > 0:
            raise ValueError("--time_budget is for one process, and in place of --max_steps.")
        can_freeze = all(isinstance(encoder, TransformerEncoder) for encoder in model.encoders)
        work = within(0.9 * (end - time.perf_counter()), work, pace, can_freeze)
        deadline = end - pace.reading * (2 * dev + test)
        passages = _cut_down(model, passages, work)
        args, _ = _schedule(replace(flags, num_train_epochs=work.epochs), passages, work.tuned, words, bool(dev))
    memory = f", and {peak_bytes(model) / 1e9:.1f} GB of memory" if args.device.type == "cpu" else ""
    logger.info("This run should take about %s%s.", as_words(work.seconds(pace)), memory)
    return Workload(args, passages, work.try_frozen, work.seconds(pace), deadline)
