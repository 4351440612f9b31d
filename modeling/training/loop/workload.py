"""Sizes a run: its schedule, and what it will cost."""

import math
from collections.abc import Sequence
from typing import NamedTuple

from transformers.trainer_callback import TrainerCallback
from transformers.training_args import TrainingArguments

from ...data.documents import count_words, sentences_of
from ...data.passages import Passage, group
from ...data.sentence_ends import shortened
from ...encoder_transformer import TransformerEncoder
from ..data.examples import RUN_WORDS
from ..options.flags import TrainerFlags
from ..options.schedule import precision_of, training_arguments
from ..prepare import Prepared
from .estimates import Pace, Work, measure_pace


class Workload(NamedTuple):
    args: TrainingArguments
    passages: list[Passage]
    work: Work
    pace: Pace
    callbacks: Sequence[TrainerCallback] = ()


def schedule(
    flags: TrainerFlags, passages: Sequence[Passage], tuned: bool, words: int, has_dev: bool
) -> tuple[TrainingArguments, float]:
    """The trainer's arguments, and the steps of an epoch."""
    short = list(map(shortened, passages))
    sentences = sum(map(len, short))
    items = sum(1 if tuned else len(group(passage, RUN_WORDS)) for passage in short)
    read = words * math.ceil(flags.num_train_epochs or 6) if tuned else words  # By the encoder.
    args = training_arguments(flags, sentences, sentences / items if items else 1, read, has_dev)
    return args, items / args.train_batch_size / args.world_size


def _tries_frozen(prepared: Prepared) -> bool:
    """Also refuses the strategies that this model and this data rule out."""
    tuned = [encoder for encoder in prepared.model.encoders if not encoder.frozen]
    tries = prepared.options.model.try_frozen and bool(tuned and prepared.dev) and prepared.plan.dev_is_whole
    curve = prepared.options.run.learning_curve
    if (tries or curve) and not all(isinstance(encoder, TransformerEncoder) for encoder in tuned):
        raise ValueError("--try_frozen and --learning_curve need encoders whose features can be cached.")
    if curve and (not prepared.dev or len(prepared.passages) < 2):
        raise ValueError("--learning_curve needs dev data, and at least two training passages.")
    return tries


def measure(prepared: Prepared) -> Workload:
    """The whole run, as the options ask for it."""
    try_frozen = _tries_frozen(prepared)
    passages = prepared.passages
    words = sum(map(count_words, passages))
    dev, test = (count_words(sentences_of(split)) for split in (prepared.dev, prepared.test))
    tuned = not prepared.model.is_frozen
    args, steps = schedule(prepared.options.trainer, passages, tuned, words, prepared.scores_epochs)
    if not passages:
        return Workload(args, [], Work(0, 0, 1, tuned=False, try_frozen=False), Pace(0, 0, 0, 0, dev, test))
    pace = measure_pace(prepared.model, prepared.tokenizer, passages, args.device, precision_of(args), (dev, test))
    epochs = args.max_steps * args.gradient_accumulation_steps / steps if args.max_steps > 0 else args.num_train_epochs
    work = Work(
        words=words // args.world_size,
        epochs=epochs,
        steps=steps,
        tuned=tuned,
        try_frozen=try_frozen,
        curve=prepared.options.run.learning_curve,
        other_heads=len(prepared.folds) + bool(prepared.plan.splits.weak and prepared.plan.splits.train),
    )
    return Workload(args, passages, work, pace)
