"""The model that a run starts from: a new head over encoders, or a trained tagger with new labels."""

import logging
from collections.abc import Sequence
from dataclasses import asdict, replace

from torch import Tensor
from transformers import BertConfig

from ...alignment import token_roles
from ...configuration_localcrf import LocalCRFConfig
from ...data.documents import Document, cut_by, sentences_of
from ...data.word_choice import fitting_rule, share_off_edges
from ...encoder_transformer import TransformerEncoder
from ...modeling_localcrf import LocalCRFForTokenClassification, LocalCRFPreTrainedModel
from ...posterior import Calibration
from ...schemes import LabelSet, Lattice
from ...tagger_settings import SETTINGS, AnnotationLayer, settings_of, settle
from ...tokenization_localcrf import LocalCRFTokenizer
from ..data.examples import training_passages
from ..options.flags import DataFlags, ModelFlags
from ..prior.adapter import Prior
from ..prior.choice import merge_prior, prior_for
from ..prior.named_head import HEAD, HEAD_WIDTH
from .named_encoders import layers_of, make_encoders
from .sources import Material
from .step_factors import step_factors

logger = logging.getLogger(__name__)


def _chosen(flags: ModelFlags) -> dict[str, object]:
    """The config's settings among the flags. The decoding `auto` is settled only after training."""
    return {name: value for name, value in asdict(flags).items() if name in SETTINGS and value not in (None, "auto")}


def with_named_head(flags: ModelFlags, needs_names: bool) -> ModelFlags:
    """A type with no span needs the head and the layers of the encoder's prior. That head has its own width."""
    names = flags.model_name_or_path or []
    prior = prior_for(names[0], flags.prior) if len(names) == 1 else None
    if needs_names and prior and "layers" in prior.about and not flags.head:
        layers = flags.layers or [",".join(map(str, prior.about["layers"]))]
        flags = replace(flags, head=HEAD, head_width=None, layers=layers)
    return replace(flags, head_width=flags.head_width or HEAD_WIDTH) if flags.head == HEAD else flags


def head_config(flags: ModelFlags, labels: Sequence[str]) -> tuple[LocalCRFConfig, Lattice]:
    """Refuses settings that do not go together, and needs no encoder for that."""
    config = LocalCRFConfig((), labels, **_chosen(flags))
    settle(config)
    layers_of(flags)
    return config, Lattice(str(config.scheme), labels)


def continued(
    trained: LocalCRFPreTrainedModel,
    flags: ModelFlags,
    labels: Sequence[str],
    layers: list[AnnotationLayer] | None,
    is_corrected: bool,
) -> tuple[LocalCRFPreTrainedModel, dict[Tensor, Tensor]]:
    """A model over a trained tagger's encoders, and the `step_factors` of the weights that it has from that head."""
    linear = trained.config.head_linear or is_corrected
    model = with_new_head(trained, labels, annotation_layers=layers, head_linear=linear, **_chosen(flags))
    if model.crf.lattice.states != trained.crf.lattice.states and any(one.gives_scores for one in model.encoders):
        (name,) = flags.model_name_or_path or []
        raise ValueError(f"{name} has n-gram features, which are tied to its types and scheme; train afresh.")
    return model, _carry_over(trained, model, flags.decoding)


def build(
    flags: ModelFlags,
    data: DataFlags,
    train: Sequence[Document],
    labels: Sequence[str],
    language: str,
    layers: list[AnnotationLayer] | None,
    is_corrected: bool,
) -> tuple[LocalCRFPreTrainedModel, LocalCRFTokenizer, Prior | None]:
    """A new head over the named encoders, its tokenizer, and the prior that those took in."""
    names = flags.model_name_or_path or []
    config, lattice = head_config(flags, labels)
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
    encoders, tokenizers = zip(*make_encoders(flags, material), strict=True)
    config.encoders = [encoder.spec for encoder in encoders]
    config.annotation_layers = layers
    config.head_linear = is_corrected
    prior = merge_prior(encoders, names, flags.prior)
    config.entity_prior = prior.about["credit"] if prior else None
    model = LocalCRFForTokenClassification(config, encoders)
    model.piece_roles.copy_(token_roles(tokenizers[0], len(model.piece_roles)))
    tokenizer = LocalCRFTokenizer.from_tokenizers(tokenizers, rule)
    tokenizer.language = language
    tokenizer.letter_case = flags.letter_case
    return model, tokenizer, prior


def with_new_head(
    trained: LocalCRFPreTrainedModel, labels: Sequence[str], **changes: object
) -> LocalCRFPreTrainedModel:
    """A model that shares a tagger's encoders and settings, with an untrained head for `labels`."""
    kept = {
        k: v
        for k, v in settings_of(trained.config).items()
        if k not in ("decoding", "span_temperature", "span_threshold", "annotation_layers", "dev_profile")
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


def _carry_over(
    old: LocalCRFPreTrainedModel, new: LocalCRFPreTrainedModel, decoding: str | None
) -> dict[Tensor, Tensor]:
    if (old.config.head, old.config.head_width) != (new.config.head, new.config.head_width):
        logger.warning("The head differs from the trained tagger's, so only the encoder is kept.")
        return {}
    known = old.annotation_layers
    factors: dict[Tensor, Tensor] = {}
    for number, (name, crfs) in enumerate(new.annotation_layers.items()):
        trained = known.get(name) or ([] if number else next(iter(known.values())))
        for crf, before_it in zip(crfs, trained, strict=False):
            crf.take_over(before_it)
            if set(crf.lattice.states) & set(before_it.lattice.states):
                factors |= step_factors(crf, before_it)
        if trained:
            given: Calibration = {} if decoding in (None, "auto") else {"decoding": str(decoding)}
            crfs[0].calibration = trained[0].calibration | given
    for crf in new.crfs[1:]:  # A new tier reads features on the same scale.
        assert crf.scaler is not None and old.crf.scaler is not None
        crf.scaler.load_state_dict(old.crf.scaler.state_dict())
    before = old.label_set.types
    now = new.label_set.types
    logger.info("Starting from a trained tagger, which knew %d of these %d types.", len({*before} & {*now}), len(now))
    return factors
