"""Settings and data → a model, its examples and its `TrainingArguments`. All that can be refused is, early."""

import logging
import math
import time
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import chain

import numpy as np
from torch import Tensor
from transformers import set_seed
from transformers.training_args import TrainingArguments

from ..data.documents import Document, Sentence, count_words, cut_by, sentences_of, word_repairs
from ..data.passages import Passage, words_of
from ..data.reading import warn_of_repairs
from ..data.sentence_ends import sentence_starts
from ..encoder_transformer import TransformerEncoder
from ..inference.predictor import Predictor
from ..modeling_localcrf import LocalCRFPreTrainedModel
from ..scoring.leaks import warn_of_leaks
from ..scoring.metrics import warn_of_unseen
from ..scoring.tallies import names_in
from ..storage.feature_cache import WordFeatures
from ..storage.finding_models import SavedModel
from ..tokenization_localcrf import LocalCRFTokenizer
from ..words import ITEM, LINE, line_breaks
from .earlier_tagger import EarlierTagger
from .examples import Examples, fit_scaler
from .languages import language_of, warn_of_english
from .named_encoders import tune_top_layers
from .partial_annotation import marked_share
from .run_flags import ModelFlags
from .schedule import precision_of, training_arguments
from .settings import Settings, with_default_recipe
from .splits import FROM_FLAGS, GivenData, Splits, labels_of, read_splits, with_ids_of
from .starting_model import build, continued, head_config, training_passages
from .teachers import Teacher, gold_repeats, labels_under, taught_passages, words_to_swap
from .tiers import layers_for, refuse_absent_layers, suits_latent
from .time_budget import seconds_in
from .workload import workload

logger = logging.getLogger(__name__)

_SENTENCE_WORDS = 64
_ENOUGH_SPANS = 100
_FEW_WORDS = 20_000


@dataclass(frozen=True)
class Plan:
    settings: Settings  # With the default recipe's, if it applies.
    model: LocalCRFPreTrainedModel
    tokenizer: LocalCRFTokenizer
    args: TrainingArguments
    passages: list[Passage]
    train: Examples  # Of those.
    dev: list[Document]
    test: list[Document]
    sentences: int  # In the training data, as are the words.
    words: int
    unlabelled_words: int  # Labelled by teachers or rules.
    teachers: list[str]  # Their fingerprints.
    dev_is_whole: bool
    try_frozen: bool
    estimate: float  # Of the seconds that remain.
    deadline: float | None  # For training, as a time of `time.perf_counter`.
    names: set[str]  # Those in the training data.
    language: str  # Of the training text.
    earlier: SavedModel | None  # The trained tagger that it starts from.
    step_factors: dict[Tensor, Tensor]  # For the weights that come from its head.
    calibrates: bool


def _has_documents(documents: Sequence[Document]) -> bool:
    """Whether the files mark documents of several sentences; a file with no marks is one long document."""
    return len(sentences_of(documents)) >= 2 * len(documents) > 2 * len({document.source for document in documents})


def _split_above(sentences: Sequence[Sentence], language: str, always: bool) -> int | None:
    """The length past which raw text is read in sentences; unless `always`, None if the texts held several."""
    sample = [one for one in sentences[:: 1 + len(sentences) // 300] if one.raw]
    if sample and np.mean([len(sentence_starts(one.text, one.offsets, language)) for one in sample]) > 1.5:
        return _SENTENCE_WORDS if always else None
    return max(_SENTENCE_WORDS, int(np.percentile([len(sentence.words) for sentence in sentences], 99.5)))


def _line_break_cost(sentences: Sequence[Sentence]) -> float | None:
    """The log odds that a span which reaches a line's end stops there; None if none does. Addresses often go on."""
    goes_on = Counter(
        label.startswith("I-")
        for one in sentences
        if one.raw and not one.plain
        for kind, before, label in zip(line_breaks(one.text, one.offsets)[1:], one.labels, one.labels[1:], strict=False)
        if kind in (LINE, ITEM) and before[:2] in ("B-", "I-")
    )
    odds = (goes_on[False] + 2) / (goes_on[True] + 0.02)  # With no count at all, this gives the default.
    return round(min(max(math.log(odds), 0.01), 8.0), 2) if goes_on else None


def _without_auto(flags: ModelFlags, train: Sequence[Document], labels: Sequence[str]) -> ModelFlags:
    if flags.context == "auto":
        flags = replace(flags, context="document" if _has_documents(train) else "sentence")
    if flags.scheme == "auto":
        flags = replace(flags, scheme="latent-word" if suits_latent(labels) and flags.head != "softmax" else None)
    return flags


def _own_labels(
    known: Sequence[Document], splits: Splits, layers: Sequence[str], earlier: EarlierTagger | None
) -> list[str]:
    """Those of the first layer, before any teacher's. Ids are the data set's, or else the earlier tagger's."""
    if earlier and (known or earlier.keeps_all):
        return with_ids_of(splits.tag_names, earlier.labels(known, next(iter(layers), None), True))
    return with_ids_of(splits.tag_names, labels_of(known)) if known else []


def _has_enough_spans(dev: Sequence[Sentence]) -> bool:
    return sum(len(one.spans) for one in dev) >= _ENOUGH_SPANS


def _careful(settings: Settings, earlier: EarlierTagger, words: int, dev: Sequence[Sentence]) -> Settings:
    """The defaults for a trained tagger. A few words would teach its encoder less than it forgot.

    Its head learns slowly, and a tiny dev set would stop that too early.
    """
    model, trainer = settings.model, settings.trainer
    asks_to_tune = settings.given.keys() & {"freeze_encoder", "tuned_layers", "learning_rate", "try_frozen"}
    can_freeze = all(isinstance(encoder, TransformerEncoder) for encoder in earlier.model.encoders)
    if words < _FEW_WORDS and can_freeze and not asks_to_tune:
        logger.info("With so few words, the tagger's encoder stays frozen. To tune it, give --freeze_encoder false.")
        model = replace(model, freeze_encoder=True)
    if not _has_enough_spans(dev) and trainer.load_best_model_at_end is None:
        trainer = replace(trainer, load_best_model_at_end=False)
    return replace(settings, model=model, trainer=trainer)


def _can_recalibrate(dev: Sequence[Sentence], flags: ModelFlags) -> bool:
    """A trained tagger's temperature and decoding stay, unless dev has enough spans and judges all its types."""
    return flags.decoding == "auto" or _has_enough_spans(dev) and not any(one.coverage for one in dev)


def _in_the_models_words(documents: Sequence[Document], rule: str) -> list[Document]:
    """The reader has told of the repairs that its own words needed; this tells of any more."""
    known, again = set(word_repairs(documents)), [cut_by(document, rule) for document in documents]
    more = [repair for repair in word_repairs(again) if repair not in known]
    warn_of_repairs(more, f"localcrf inspect --word_rule {rule}")
    return again


def _choose_what_trains(model: LocalCRFPreTrainedModel, settings: Settings) -> None:
    if settings.model.freeze_encoder:
        model.freeze_encoder()
        if settings.trainer.learning_rate is not None:
            logger.warning("--learning_rate is the encoder's, which is frozen; the head has --head_learning_rate.")
    elif settings.model.tuned_layers:
        tune_top_layers(model.encoders, settings.model.tuned_layers)
    for encoder in model.encoders:
        if not encoder.frozen:
            encoder.spec["tuned"] = True  # `audit --folds` must know.


def _cached_features(
    model: LocalCRFPreTrainedModel,
    tokenizer: LocalCRFTokenizer,
    passages: Sequence[Passage],
    dev: Sequence[Document],
    flags: ModelFlags,
    args: TrainingArguments,
) -> WordFeatures | None:
    """None if an encoder is tuned."""
    if not all(encoder.frozen for encoder in model.encoders):
        return None
    if args.train_sampling_strategy == "group_by_length":  # Cached features are packed, with no padding.
        args.train_sampling_strategy = "random"
    read_often = list(map(words_of, [*passages, *Predictor(model, tokenizer).passages(dev)]))
    where = flags.feature_cache_dir, args.device, precision_of(args), flags.overwrite_cache
    return WordFeatures(model, tokenizer, read_often, *where)


def plan(settings: Settings, given: GivenData = FROM_FLAGS, scores_test: bool = True) -> Plan:
    began = time.perf_counter()
    earlier = EarlierTagger.named_by(settings.model)
    if earlier:
        settings = replace(settings, data=earlier.data_flags(settings.data))
    splits = read_splits(settings.data, settings.trainer.data_seed or 0, settings.model.download_options(), given)
    splits = splits if scores_test else splits._replace(test=[])
    gold, dev, marked = sentences_of(splits.train), sentences_of(splits.dev), [*splits.train, *splits.matched]
    text = marked or list(splits.unlabelled)  # What the model is fitted to.
    sentences = sentences_of(text)
    words = count_words(sentences_of([*marked, *splits.unlabelled]))
    to_swap = words_to_swap(settings.data, words)
    language = language_of(settings.run.language, sentences)
    settings = with_default_recipe(settings, words + to_swap, language)
    if earlier:
        settings = _careful(settings, earlier, words + to_swap, dev)
    warn_of_english(settings.model.model_name_or_path or (), language)
    teachers = [Teacher(name, settings) for name in settings.data.teacher or ()]
    fingerprints = [one.fingerprint for one in teachers]
    known, names = marked + splits.dev if splits.dev_was_held_out else marked, settings.data.label_column_name or []
    refuse_absent_layers(known, names, earlier)
    labels = labels_under(teachers, _own_labels(known, splits, names, earlier))
    warn_of_unseen(dev, labels, "the dev data")
    warn_of_unseen(sentences_of(splits.test), labels, "the test data")
    warn_of_leaks(splits.dev, splits.train, "the dev data", splits.dev_was_held_out)
    warn_of_leaks(splits.test, splits.train, "the test data", bool(settings.data.folds))
    flags, trainer = _without_auto(settings.model, text, labels), settings.trainer
    if not marked and "ngrams" in (flags.model_name_or_path or ()):
        raise ValueError("ngrams takes its features from annotated spans; give --train_file, or name another encoder.")
    if not marked:
        flags = replace(flags, word_rule=flags.word_rule or teachers[0].predictor.tokenizer.word_rule)
    head_config(flags, labels)
    layers = layers_for(known, names, flags.scheme, earlier)
    if settings.data.nested:
        logger.info("The spans need %d tier(s).", max(one["tiers"] for one in layers) if layers else 1)
    share = marked_share(sentences + dev, settings.data.entity_rate)
    dev_is_whole = not any(one.coverage and one.coverage.incomplete for one in dev)
    if not dev_is_whole:
        logger.warning("The dev data is incomplete, so its precision is understated; the best epoch is chosen by loss.")
        trainer = replace(trainer, metric_for_best_model=trainer.metric_for_best_model or "loss")
    training_arguments(trainer, len(sentences), 1, words, bool(dev))  # Refuses bad flags before the model loads.

    set_seed(trainer.seed)
    if earlier:
        model, step_factors = continued(earlier, flags, labels, layers)
        tokenizer = earlier.tokenizer
        tokenizer.language = language if settings.run.language else tokenizer.language
        tokenizer.word_rule = flags.word_rule or tokenizer.word_rule
    else:
        model, tokenizer = build(flags, settings.data, text, labels, language, layers)
        step_factors = {}
    documents, config = _in_the_models_words(text, tokenizer.word_rule), model.config
    annotated, rest = documents[: len(splits.train)], documents[len(splits.train) :] if marked else []
    fitted, by_sentence = sentences_of(annotated or documents), config.context == "sentence"
    config.split_above = _split_above(fitted, tokenizer.language, always=not gold) if by_sentence else None
    config.line_break_cost = _line_break_cost(sentences_of(annotated)) or config.line_break_cost
    _choose_what_trains(model, settings)

    # Nobody has chosen the matched texts as units, so they are cut as they will be in use.
    rest = [Document(list(chain(*Predictor(model, tokenizer).passages([one])))) for one in rest]
    labelled = annotated + rest
    if earlier:
        labelled = earlier.completed(labelled, model, trainer.use_cpu) if labelled else []
        splits = splits._replace(
            dev=earlier.for_scoring(splits.dev, marked, model), test=earlier.for_scoring(splits.test, known, model)
        )
    passages = training_passages(labelled, config, tokenizer.word_rule, model.needs_pos)
    unlabelled_words = count_words(sentences_of(splits.matched))
    if teachers:
        taught = taught_passages(teachers, model, tokenizer, splits, to_swap, settings.self_taught)
        unlabelled_words = count_words(chain(*taught))
        passages = passages * gold_repeats(count_words(gold), unlabelled_words) + taught
        teachers.clear()  # Frees their memory.
    tuned = [encoder for encoder in model.encoders if not encoder.frozen]
    try_frozen, curve = flags.try_frozen and bool(tuned and dev) and dev_is_whole, settings.run.learning_curve
    if (try_frozen or curve) and not all(isinstance(encoder, TransformerEncoder) for encoder in tuned):
        raise ValueError("--try_frozen and --learning_curve need encoders whose features can be cached.")
    if curve and (not dev or len(passages) < 2):
        raise ValueError("--learning_curve needs dev data, and at least two training passages.")
    end = began + seconds_in(settings.run.time_budget) if settings.run.time_budget else None
    load = workload(model, tokenizer, passages, splits, trainer, try_frozen, curve, end)
    args, passages = load.args, load.passages

    features = _cached_features(model, tokenizer, passages, splits.dev, flags, args)
    train = Examples(model, tokenizer, passages, features, share)
    if features and not step_factors:
        fit_scaler(model, train)
    return Plan(
        settings,
        model,
        tokenizer,
        args,
        passages,
        train,
        splits.dev,
        splits.test,
        len(gold),
        count_words(gold),
        unlabelled_words,
        fingerprints,
        dev_is_whole,
        load.try_frozen,
        load.estimate,
        load.deadline,
        names_in(sentences if marked else []),
        language,
        earlier.saved if earlier else None,
        step_factors,
        dev_is_whole and (not step_factors or _can_recalibrate(sentences_of(splits.dev), flags)),
    )
