"""The model that a run starts from: a new head over encoders, or a trained tagger with new labels."""

import logging
from collections.abc import Sequence
from dataclasses import asdict

from transformers import BertConfig

from ..alignment import piece_roles
from ..configuration_localcrf import SETTINGS, AnnotationLayer, LocalCRFConfig, TaggerConfig, settings_of, settle
from ..data.documents import Document, cut_by, sentences_of
from ..data.passages import Passage, group, partly_recut, passages_of, words_of
from ..data.sentence_ends import shortened
from ..data.word_choice import fitting_rule, share_off_edges
from ..encoder_transformer import TransformerEncoder
from ..modeling_localcrf import LocalCRFForTokenClassification, LocalCRFPreTrainedModel
from ..schemes import LabelSet, Lattice
from ..storage.finding_models import find_model
from ..storage.loading_models import is_tagger, load_tagger
from ..tokenization_localcrf import LocalCRFTokenizer
from .named_encoders import is_transformer, layers_of, make_encoders
from .run_flags import DataFlags, ModelFlags
from .sources import Material

logger = logging.getLogger(__name__)


def _chosen(flags: ModelFlags) -> dict[str, object]:
    """The config's settings among the flags. The decoding `auto` is settled only after training."""
    return {name: value for name, value in asdict(flags).items() if name in SETTINGS and value not in (None, "auto")}


def head_config(flags: ModelFlags, labels: Sequence[str]) -> tuple[LocalCRFConfig, Lattice]:
    """Refuses settings that do not go together, and needs no encoder for that."""
    config = LocalCRFConfig((), labels, **_chosen(flags))
    settle(config)
    layers_of(flags)
    return config, Lattice(str(config.scheme), labels)


def training_passages(
    documents: Sequence[Document], config: TaggerConfig, word_rule: str, with_pos: bool
) -> list[Passage]:
    """A text of several passages' length is trained on in passages, so that a batch's memory is bounded."""
    passages, size = [], config.passage_words
    for passage in passages_of(documents, config.context, size):
        passages += group(shortened(passage), size) if len(words_of(passage)) > 2 * size else [passage]
    passages = [passage for passage in passages if words_of(passage)]
    return passages if with_pos else partly_recut(passages, word_rule)


def build(
    flags: ModelFlags,
    data: DataFlags,
    train: Sequence[Document],
    labels: Sequence[str],
    language: str,
    is_named: bool,
    layers: list[AnnotationLayer] | None,
) -> tuple[LocalCRFPreTrainedModel, LocalCRFTokenizer, bool]:
    """The model, its tokenizer, and whether its head is new."""
    names, (config, lattice) = flags.model_name_or_path or [], head_config(flags, labels)
    if len(names) == 1 and is_transformer(names[0]) and is_tagger(saved := find_model(names[0], **flags.hub_options())):
        if flags.layers or flags.max_seq_length:
            raise ValueError(f"{names[0]} is a trained tagger, whose --layers and --max_seq_length cannot change.")
        trained, tokenizer = load_tagger(saved)
        tokenizer.language = language if is_named else tokenizer.language
        tokenizer.word_rule = flags.word_rule or tokenizer.word_rule
        model = with_new_head(trained, labels, annotation_layers=layers, **_chosen(flags))
        if model.crf.lattice.states != trained.crf.lattice.states and any(one.gives_scores for one in model.encoders):
            raise ValueError(f"{names[0]} has n-gram features, which are tied to its types and scheme; train afresh.")
        return model, tokenizer, not _carry_over(trained, model)

    sentences = sentences_of(train)
    rule = flags.word_rule or fitting_rule(sentences)
    logger.info("Raw text will be cut into words by the rule %s, and into sentences as language %s.", rule, language)
    if share := share_off_edges(sentences, rule):
        logger.info(
            "%.1f%% of the spans start or end inside a word, so the model cannot find them exactly.", 100 * share
        )
    with_pos = "ngrams" in names and data.pos_column_name is not None
    passages = training_passages([cut_by(document, rule) for document in train], config, rule, with_pos)
    material = Material(passages, lattice, data.locate, config.feature_dropout, flags.lstm_width or 0, flags.attention)
    encoders, stock = zip(*make_encoders(flags, material), strict=True)
    config.encoders, config.annotation_layers = [encoder.spec for encoder in encoders], layers
    model = LocalCRFForTokenClassification(config, encoders)
    model.piece_roles.copy_(piece_roles(stock[0], len(model.piece_roles)))
    tokenizer = LocalCRFTokenizer.from_stock(stock, rule)
    tokenizer.language = language
    return model, tokenizer, True


def with_new_head(
    trained: LocalCRFPreTrainedModel, labels: Sequence[str], **changes: object
) -> LocalCRFPreTrainedModel:
    """A model that shares a tagger's encoders and settings, with an untrained head for `labels`."""
    kept = {
        k: v
        for k, v in settings_of(trained.config).items()
        if k not in ("decoding", "span_temperature", "span_threshold", "annotation_layers")
    }
    if trained.label_set.plain != LabelSet(labels).plain or changes.get("head") == "softmax":
        kept["scheme"] = None
    encoders = list(trained.encoders)
    for encoder in encoders:
        if isinstance(encoder, TransformerEncoder) and "config" not in encoder.spec:  # BERT's idiom.
            own = {name: getattr(trained.config, name) for name in BertConfig().to_diff_dict()}
            encoder.spec["config"] = own | {"model_type": "bert"}
    model = LocalCRFForTokenClassification(
        LocalCRFConfig([one.spec for one in encoders], labels, **kept | changes), encoders
    )
    model.piece_roles.copy_(trained.piece_roles)
    return model


def _carry_over(old: LocalCRFPreTrainedModel, new: LocalCRFPreTrainedModel) -> bool:
    if (old.config.head, old.config.head_width) != (new.config.head, new.config.head_width):
        logger.warning("The head differs from the trained tagger's, so only the encoder is kept.")
        return False
    known = old.annotation_layers
    for number, (name, crfs) in enumerate(new.annotation_layers.items()):
        trained = known.get(name) or ([] if number else next(iter(known.values())))
        for crf, before_it in zip(crfs, trained, strict=False):
            crf.take_over(before_it)
    for crf in new.crfs[1:]:  # A new tier reads features on the same scale.
        assert crf.scaler is not None and old.crf.scaler is not None
        crf.scaler.load_state_dict(old.crf.scaler.state_dict())
    before, now = old.label_set.types, new.label_set.types
    logger.info("Starting from a trained tagger, which knew %d of these %d types.", len({*before} & {*now}), len(now))
    if dropped := [kind for kind in before if kind not in now]:
        logger.warning("The new data has no %s, so the new model will not tag them.", ", ".join(dropped))
    return True
