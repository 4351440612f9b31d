"""Settings and files → a model, its examples and its `TrainingArguments`. All that can be refused is, early."""

import logging
from collections.abc import Sequence
from itertools import accumulate
from typing import Any, NamedTuple

import numpy as np
import torch
from transformers import set_seed

from ..data.documents import Document, Sentence, sentences_of
from ..data.passages import Passage, group, passages_of, words_of
from ..data.splitting import sentence_starts, shortened
from ..scoring.metrics import warn_of_unseen
from .arguments import DataArguments, ModelArguments
from .building import build, head_config, training_passages
from .defaults import training_arguments
from .encoders import tune_top_layers
from .examples import RUN_WORDS, Examples, fit_scaler
from .features import WordFeatures
from .flags import Settings
from .partial import marked_share
from .settings import pick, with_default_recipe
from .splits import labels_of, read_splits

logger = logging.getLogger(__name__)


class Prepared(NamedTuple):
    settings: Settings  # With the default recipe's, if it applies.
    model: Any
    tokenizer: Any
    args: Any
    train: Examples
    dev: Examples
    test: Examples
    sentences: int  # In the training data, as are the words.
    words: int
    dev_is_whole: bool


def _has_documents(documents: Sequence[Document]) -> bool:
    """Whether the files mark documents of several sentences; a file with no marks is one long document."""
    return len(sentences_of(documents)) >= 2 * len(documents) > 2 * len({document.source for document in documents})


def _split_above(sentences: Sequence[Sentence]) -> int | None:
    """The length past which `Tagger` cuts a text into sentences; None if the training texts held several."""
    sample = [one for one in sentences[:: 1 + len(sentences) // 300] if one._raw]
    if sample and np.mean([len(sentence_starts(one.text, one.offsets)) for one in sample]) > 1.5:
        return None
    return max(64, int(np.percentile([len(sentence.words) for sentence in sentences], 99.5)))


def _choose_automatically(arguments: ModelArguments, train: Sequence[Document], labels: Sequence[str]) -> None:
    if arguments.context == "auto":
        arguments.context = "document" if _has_documents(train) else "sentence"
    if arguments.scheme == "auto":  # A latent lattice has six states a type, and the chain's cost is their square.
        suits = not train[0].sentences[0].plain and arguments.head != "softmax" and len(labels) <= 41
        arguments.scheme = "latent-word" if suits else None


def _features(
    model: Any, tokenizer: Any, splits: list[list[Passage]], arguments: ModelArguments, args: Any
) -> WordFeatures:
    precision = torch.bfloat16 if args.bf16 else torch.float16 if args.fp16 else torch.float32
    words = [words_of(passage) for passages in splits for passage in passages]
    return WordFeatures(
        model, tokenizer, words, arguments.feature_cache_dir, args.device, precision, arguments.overwrite_cache
    )


def prepare(settings: Settings) -> Prepared:
    data = DataArguments(**pick(DataArguments, settings))
    hub = {name: value for name in ("cache_dir", "token") if (value := settings.get(name))}
    splits = read_splits(data, settings.get("data_seed") or 0, hub)
    sentences, dev = sentences_of(splits.train), sentences_of(splits.dev)
    words = sum(len(one.words) for one in sentences)
    settings = with_default_recipe(settings, words)
    arguments = ModelArguments(**pick(ModelArguments, settings))
    labels = labels_of(splits.train if data.validation_file or data.dataset_name else splits.train + splits.dev)
    warn_of_unseen(dev, labels, "the dev data")
    warn_of_unseen(sentences_of(splits.test), labels, "the test data")
    _choose_automatically(arguments, splits.train, labels)
    head_config(arguments, labels)
    share = marked_share(sentences + dev, data.entity_rate)
    dev_is_whole = not any(one._coverage and one._coverage.incomplete for one in dev)
    if not dev_is_whole:
        logger.warning("The dev data is incomplete, so its precision is understated; the best epoch is chosen by loss.")
        settings = {"metric_for_best_model": "loss"} | settings
    training_arguments(settings, len(sentences), 1, words, bool(dev))  # Refuses bad flags before the model loads.

    set_seed(settings.get("seed", 42))
    revision = {"revision": arguments.model_revision} if arguments.model_revision else {}
    model, tokenizer, is_new = build(arguments, data, splits.train, labels, hub | revision)
    config = model.config
    config.split_above = _split_above(sentences) if config.context == "sentence" else None
    if arguments.freeze_encoder:
        model.freeze_encoder()
        if "learning_rate" in settings:
            logger.warning("--learning_rate is the encoder's, which is frozen; the head has --head_learning_rate.")
    elif arguments.tuned_layers:
        tune_top_layers(model.encoders, arguments.tuned_layers)
    for encoder in model.encoders:
        if not encoder.frozen:
            encoder.spec["tuned"] = True  # It will have seen the labels, which `audit --folds` must know.

    cached = all(encoder.frozen for encoder in model.encoders)
    passages = [training_passages(splits.train, config, tokenizer.word_rule, model.needs_pos)]
    passages += [passages_of(documents, config.context, config.passage_words) for documents in splits[1:]]
    short = list(map(shortened, passages[0]))
    count, items = sum(map(len, short)), sum(len(group(passage, RUN_WORDS)) if cached else 1 for passage in short)
    args = training_arguments(settings, count, count / items, words, bool(dev))
    if cached and args.train_sampling_strategy == "group_by_length":  # Cached features are packed, with no padding.
        args.train_sampling_strategy = "random"
    features = _features(model, tokenizer, passages, arguments, args) if cached else None
    train, validation, test = (
        Examples(model, tokenizer, own, features, range(start, start + len(own)), share, cached and start == 0)
        for own, start in zip(passages, accumulate(map(len, passages), initial=0), strict=False)
    )
    if cached and is_new:
        fit_scaler(model, train)
    return Prepared(settings, model, tokenizer, args, train, validation, test, len(sentences), words, dev_is_whole)
