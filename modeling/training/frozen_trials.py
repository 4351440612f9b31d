"""Heads trained over a run's encoders while those are still as they were pretrained."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import NamedTuple

from transformers import set_seed

from ..crf import CRF
from ..data.documents import Sentence
from ..data.passages import Passage, words_of
from ..inference.beliefs import Beliefs
from ..inference.predictor import Predictor
from ..storage.feature_cache import WordFeatures
from .cross_validation import train_head
from .examples import Examples
from .plan import Plan
from .schedule import precision_of
from .starting_model import with_new_head


class Trial(NamedTuple):
    crfs: list[CRF]
    dev: list[Beliefs]


def answers_in(blocks: Sequence[Beliefs]) -> list[Sentence]:
    return [row.sentence for beliefs in blocks for row in beliefs.rows()]


@contextmanager
def _frozen_for_now(plan: Plan) -> Iterator[None]:
    model = plan.model
    tuned, states = [one for one in model.parameters() if one.requires_grad], [one.frozen for one in model.encoders]
    model.freeze_encoder()
    try:
        yield
    finally:
        for weights in tuned:
            weights.requires_grad_(True)
        for encoder, frozen in zip(model.encoders, states, strict=True):
            encoder.frozen = frozen


def trials(plan: Plan, parts: Sequence[Sequence[Passage]]) -> list[Trial]:
    """One for each part of the plan's passages."""
    model, tokenizer, flags, args, found = plan.model, plan.tokenizer, plan.settings.model, plan.args, []
    with _frozen_for_now(plan):
        read = list(map(words_of, [*plan.passages, *Predictor(model, tokenizer).passages(plan.dev)]))
        where = flags.feature_cache_dir, args.device, precision_of(args), flags.overwrite_cache
        features = plan.train.features or WordFeatures(model, tokenizer, read, *where)
        for passages in parts:
            set_seed(args.seed)
            twin = with_new_head(model, model.label_set.labels, annotation_layers=model.config.annotation_layers)
            own = replace(plan.settings.trainer, num_train_epochs=None, others={"bf16": args.bf16})
            train_head(twin, Examples(twin, tokenizer, passages, features, plan.train.share), own)
            found.append(Trial(twin.crfs, list(Predictor(twin, tokenizer, features=features).read(plan.dev))))
    return found
