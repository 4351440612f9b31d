"""Options and data → every decision of a run. No model is loaded, so what can be refused is refused early."""

import logging
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from itertools import chain
from typing import cast

import torch
from transformers.training_args import TrainingArguments

from ..data.documents import Document, Sentence, count_words, fields_of, sentences_of
from ..data.fields.cells import Overrides, new_field, overrides_in
from ..schemes import plain_tags
from ..scoring.leaks import warn_of_leaks
from ..scoring.metrics import warn_of_unseen
from ..storage.finding_models import SavedModel, find_model
from ..tagger_settings import AnnotationLayer, Field
from .data.field_passages import with_latent_mentions
from .data.folds import cross_validates, warn_of_folds
from .data.letter_case import fitting_case
from .data.named_types import named_types, silent_about
from .data.partial_annotation import marked_share
from .data.splits import FROM_FLAGS, GivenData, Splits, labels_of, read_splits, with_dev, with_ids_of
from .data.text_statistics import has_documents
from .encoders.annotation_layers import layers_for, refuse_absent_layers, suits_latent
from .encoders.earlier_tagger import EarlierTagger
from .encoders.named_encoders import is_transformer
from .encoders.starting_model import head_config, with_named_head
from .options.flags import DataFlags, ModelFlags
from .options.languages import language_of, warn_of_english
from .options.recipes import with_default_recipe
from .options.run_options import Options
from .options.schedule import training_arguments
from .prior.choice import marks_entities, priors_named
from .prior.named_head import HEAD
from .teachers.labelling import words_to_swap
from .teachers.teacher import labels_under

logger = logging.getLogger(__name__)

_ENOUGH_SPANS = 100
_MOST_FORM_COPIES = 2
_FORM_WORDS = 50_000  # In all the copies.
_FEW_WORDS = 20_000
_FOR_TRAINER = {"head_learning_rate", "transition_learning_rate", "l2", "early_stopping_patience", "loss_per"}
# These flags of `TrainingArguments` say where a run goes, and not how to train.
_FOR_ANY_RUN = {
    *("output_dir", "seed", "data_seed", "use_cpu", "bf16", "fp16", "disable_tqdm", "resume_from_checkpoint"),
    *("push_to_hub", "hub_model_id", "hub_token", "hub_private_repo", "hub_revision", "per_device_eval_batch_size"),
    *("do_train", "do_eval", "do_predict"),
}


@dataclass(frozen=True)
class Plan:
    options: Options  # With the default recipe's, and with `auto` decided.
    splits: Splits = field(repr=False)
    language: str  # Of the training text.
    labels: list[str]  # Of the first annotation layer.
    layers: list[AnnotationLayer] | None  # None if one tier is enough.
    earlier: EarlierTagger | None  # The trained tagger that it starts from.
    teachers: list[SavedModel]
    swapped_words: int  # To make for them.
    marked_share: float  # Of the true spans, in the incomplete files.
    device: torch.device
    dev_is_whole: bool
    can_freeze: bool  # Whether its encoders' features can be cached, which every solved head needs.
    tries_frozen: bool
    checks_weak_labels: bool
    cross_validates: bool  # In the place of dev data.
    described: Mapping[str, str]  # The types of `--types`, each with its description.
    fields: list[Field]
    marked_types: frozenset[str]  # Those of which the training data has spans, in any layer.
    may_solve: bool  # Whether it does depends on the encoder's weights, which show if a prior gives its head a start.
    asks_for_trainer: bool  # By its flags. A tuned encoder, a teacher and a head that is not solved need it anyway.
    makes_copies: bool  # Of training sentences, alone and in other letter cases.
    form_copies: int  # Of each passage of a sheet's documents, in the place of those.


def resolve(options: Options, given: GivenData = FROM_FLAGS, with_test: bool = True) -> Plan:
    hub = options.model.download_options()
    earlier = EarlierTagger.named_by(options.model)
    options = replace(options, data=earlier.data_flags(options.data)) if earlier else options
    seed = options.trainer.data_seed or 0
    splits = read_splits(options.data, seed, hub, given)
    splits = splits if with_test else splits._replace(test=[])
    splits = splits._replace(train=[with_latent_mentions(one) for one in splits.train])
    marked_types = _marked_types(splits.marked)
    known = [*(earlier.types if earlier else ()), *sorted(marked_types)]
    described, overrides = overrides_in(named_types(options.data, known))
    run_fields = _fields(splits, overrides, earlier)
    has_sheet = any(one.cells for one in splits.train)
    splits = splits if earlier else _silent_about(splits, described, marked_types)
    sentences = sentences_of(splits.text)

    words = count_words(sentences_of([*splits.marked, *splits.unlabelled]))
    swapped_words = words_to_swap(options.data, words)
    language = language_of(options.run.language, sentences, list(chain(*described.items())))
    finds_entities = marks_entities(sentences) or bool(described) or has_sheet
    true_words = count_words(sentences_of(splits.train))
    options = with_default_recipe(options, words + swapped_words, language, finds_entities, true_words, has_sheet)
    needs_names = not described.keys() <= marked_types
    options = options if earlier else replace(options, model=with_named_head(options.model, needs_names))
    can_freeze = options.model.freeze_encoder or _has_only_transformers(options.model, earlier)
    by_folds = can_freeze and not earlier and cross_validates(options, splits)
    splits = splits if by_folds else with_dev(splits, options.data.validation_split, seed)
    dev = sentences_of(splits.dev)
    options = _defaults_for_a_tagger(options, earlier, words + swapped_words, dev) if earlier else options
    warn_of_english(options.model.model_name_or_path or (), language)

    teachers = [find_model(name, **hub) for name in options.data.teacher or ()]
    labels = labels_under(teachers, _own_labels(splits, options.data, earlier, described))
    _warn_of_scored_data(splits, labels, options.data)
    if by_folds:
        warn_of_folds(splits.train)
    finds_entities = finds_entities and not plain_tags(labels)  # A teacher may have given them.
    makes_copies = _makes_copies(options.model, finds_entities, earlier) and not has_sheet
    options = replace(options, model=_without_auto(options.model, splits, labels, finds_entities, earlier))
    dev_is_whole = not any(one.coverage and one.coverage.incomplete for one in dev)
    options = options if dev_is_whole else _judged_by_loss(options)
    args = training_arguments(options.trainer, len(sentences), 1, words, bool(dev))  # It refuses bad flags.
    can_compare = dev_is_whole and bool(dev or by_folds)
    tries_frozen = options.model.try_frozen and can_compare and not options.model.freeze_encoder
    if (tries_frozen or options.run.learning_curve) and not can_freeze:
        raise ValueError("--try_frozen and --learning_curve need encoders whose features can be cached.")
    if options.run.learning_curve and not (can_compare and len(sentences_of(splits.train)) >= 8):
        raise ValueError("--learning_curve needs dev data, and at least eight annotated training sentences.")
    asks_for_trainer = _asks_for_trainer(options)
    return Plan(
        options=options,
        splits=splits,
        language=language,
        labels=labels,
        layers=_layers(splits, options, earlier),
        earlier=earlier,
        teachers=teachers,
        swapped_words=swapped_words,
        marked_share=marked_share(sentences_of([*splits.train, *splits.matched]) + dev, options.data.entity_rate),
        device=args.device,
        dev_is_whole=dev_is_whole,
        can_freeze=can_freeze,
        tries_frozen=tries_frozen,
        checks_weak_labels=can_freeze and can_compare and bool(splits.weak and splits.train),
        cross_validates=by_folds,
        described=described,
        fields=run_fields,
        marked_types=marked_types,
        may_solve=_may_solve(options.model, earlier, asks_for_trainer or bool(teachers)),
        asks_for_trainer=asks_for_trainer,
        makes_copies=makes_copies,
        form_copies=min(_MOST_FORM_COPIES, _FORM_WORDS // max(words, 1))
        if has_sheet and not options.data.nested
        else 0,
    )


def _fields(splits: Splits, overrides: Overrides, earlier: EarlierTagger | None) -> list[Field]:
    """The fields are the sheets' columns, an earlier tagger's, and the types whose description has settings."""
    found = {one["name"]: one for one in cast(list[Field], earlier and earlier.saved.config.get("fields") or [])}
    found |= {one["name"]: one for one in fields_of(splits.train)}
    return [*found.values(), *(new_field(name, own) for name, own in overrides.items() if name not in found)]


def _has_only_transformers(flags: ModelFlags, earlier: EarlierTagger | None) -> bool:
    return earlier.has_only_transformers if earlier else all(map(is_transformer, flags.model_name_or_path or ()))


def _marked_types(documents: Sequence[Document]) -> frozenset[str]:
    sentences = (own for one in sentences_of(documents) for own in one.layers)
    return frozenset(span.type for one in sentences for span in one.spans)


def _silent_about(splits: Splits, described: Mapping[str, str], marked: frozenset[str]) -> Splits:
    """The dev and test data judge the types that they or the training data mark."""
    scored = marked | _marked_types([*splits.dev, *splits.test])
    return splits._replace(
        train=silent_about(splits.train, described, marked),
        dev=silent_about(splits.dev, described, scored),
        test=silent_about(splits.test, described, scored),
    )


def _asks_for_trainer(options: Options) -> bool:
    own = {one.name for one in fields(TrainingArguments)} | _FOR_TRAINER
    return any(value not in (None, False) for name, value in options.given.items() if name in own - _FOR_ANY_RUN)


def _may_solve(flags: ModelFlags, earlier: EarlierTagger | None, needs_trainer: bool) -> bool:
    """A trained tagger's head of any kind is solved if its encoder stays frozen, which spares its other types."""
    if earlier is None:
        return flags.head == HEAD and _has_only_transformers(flags, None)
    keeps_head = not (flags.head or flags.head_width)
    is_enough = flags.freeze_encoder and not needs_trainer
    return earlier.has_only_transformers and keeps_head and (earlier.saved.config.get("head") == HEAD or is_enough)


def has_enough_spans(dev: Sequence[Sentence]) -> bool:
    return sum(len(one.spans) for one in dev) >= _ENOUGH_SPANS


def _defaults_for_a_tagger(options: Options, earlier: EarlierTagger, words: int, dev: Sequence[Sentence]) -> Options:
    """The defaults for a trained tagger. A few words would teach its encoder less than it forgot.

    Its head learns slowly, and a tiny dev set would stop that too early.
    """
    asks_to_tune = options.given.keys() & {"freeze_encoder", "tuned_layers", "learning_rate", "try_frozen"}
    if words < _FEW_WORDS and earlier.has_only_transformers and not asks_to_tune:
        logger.info("With so few words, the tagger's encoder stays frozen. To tune it, give --freeze_encoder false.")
        options = replace(options, model=replace(options.model, freeze_encoder=True))
    if not has_enough_spans(dev) and options.trainer.load_best_model_at_end is None:
        options = replace(options, trainer=replace(options.trainer, load_best_model_at_end=False))
    return options


def _own_labels(splits: Splits, data: DataFlags, earlier: EarlierTagger | None, named: Collection[str]) -> list[str]:
    """The first layer's labels, before any teacher's. Ids are the data set's, or the earlier tagger's."""
    layers = data.label_column_name or []
    refuse_absent_layers(splits.known, layers, earlier)
    if earlier and (splits.known or earlier.keeps_all):
        labels = with_ids_of(splits.tag_names, earlier.labels(splits.known, next(iter(layers), None), True))
    else:
        has_spans = _marked_types(splits.known) or not named
        labels = with_ids_of(splits.tag_names, labels_of(splits.known)) if splits.known and has_spans else []
    if named and plain_tags(labels):
        raise ValueError("--types names kinds of span, and the data has a plain tag for each word; leave it out.")
    added = [f"{prefix}-{kind}" for kind in named for prefix in "BI"]
    return list(dict.fromkeys([*(labels or ["O"] * bool(named)), *added]))


def _warn_of_scored_data(splits: Splits, labels: Sequence[str], data: DataFlags) -> None:
    warn_of_unseen(sentences_of(splits.dev), labels, "the dev data")
    warn_of_unseen(sentences_of(splits.test), labels, "the test data")
    warn_of_leaks(splits.dev, splits.train, "the dev data", splits.dev_was_held_out)
    warn_of_leaks(splits.test, splits.train, "the test data", bool(data.folds))


def _makes_copies(flags: ModelFlags, finds_entities: bool, earlier: EarlierTagger | None) -> bool:
    """By default, only a transformer that finds entities trains on copies."""
    names = flags.model_name_or_path or ()
    has_transformer = (
        earlier.has_only_transformers if earlier else any(map(is_transformer, names)) and "ngrams" not in names
    )
    return has_transformer and finds_entities if flags.letter_case == "auto" else flags.letter_case != "kept"


def _without_auto(
    flags: ModelFlags, splits: Splits, labels: Sequence[str], finds_entities: bool, earlier: EarlierTagger | None
) -> ModelFlags:
    """Decide each flag that is `auto`. Only --prior stays so, since it depends on the encoder's weights."""
    if not splits.marked and "ngrams" in (flags.model_name_or_path or ()):
        raise ValueError("ngrams takes its features from annotated spans; give --train_file, or name another encoder.")
    if flags.context == "auto":
        flags = replace(flags, context="document" if has_documents(splits.text) else "sentence")
    if flags.scheme in (None, "auto") and flags.head == HEAD and not earlier:  # The scheme of the prior's own head.
        flags = replace(flags, scheme=None if plain_tags(labels) else "bilou")
    if flags.scheme == "auto":
        flags = replace(flags, scheme="latent-word" if suits_latent(labels) and flags.head != "softmax" else None)
    if flags.prior in ("auto", "permissive") and not finds_entities:
        flags = replace(flags, prior="none")
    if flags.letter_case == "auto" and not earlier:
        adapts = _makes_copies(flags, finds_entities, earlier)
        flags = replace(flags, letter_case=fitting_case(sentences_of(splits.text)) if adapts else "kept")
    if priors_named(flags.prior) and earlier and flags.prior != "auto":
        raise ValueError("A prior is for a pretrained encoder, and this run continues a tagger; leave --prior out.")
    head_config(flags, labels)  # Refuses settings that do not go together.
    return flags


def _judged_by_loss(options: Options) -> Options:
    logger.warning("The dev data is incomplete, so its precision is understated; the best epoch is chosen by loss.")
    metric = options.trainer.metric_for_best_model or "loss"
    return replace(options, trainer=replace(options.trainer, metric_for_best_model=metric))


def _layers(splits: Splits, options: Options, earlier: EarlierTagger | None) -> list[AnnotationLayer] | None:
    layers = layers_for(splits.known, options.data.label_column_name or [], options.model.scheme, earlier)
    if options.data.nested:
        logger.info("The spans need %d tier(s).", max(one["tiers"] for one in layers) if layers else 1)
    return layers
