"""The settings of a tagger, as saved in its `config.json`."""

import os
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, NotRequired, TypedDict, cast

from transformers.configuration_utils import PreTrainedConfig

from .encoder_transformer import HubOptions, TransformerEncoder
from .heads import HEADS
from .posterior import DECODINGS, LOWEST_THRESHOLD
from .schemes import SCHEMES, LabelSet, complete_labels, plain_tags
from .word_encoder import EncoderSpec

FORMAT_VERSION = 3  # The newest that can be read. A model is saved in the oldest that can hold it.


class AnnotationLayer(TypedDict):
    """Each of its tiers is a chain with its own head. The first layer's other settings are the config's own."""

    name: str | None
    tiers: int
    labels: NotRequired[list[str]]
    scheme: NotRequired[str]
    decoding: NotRequired[str]
    span_temperature: NotRequired[float]
    span_threshold: NotRequired[float]


def _types_in(id2label: Mapping[int | str, str]) -> list[str]:
    return LabelSet([id2label[key] for key in sorted(id2label, key=int)]).types


class TaggerConfig:
    """What a tagger's config holds above its encoders, with the defaults. docs/models.md explains each."""

    head: str = "local-nonlinear"
    head_width: int = 600
    scheme: str | None = None
    feature_dropout: float = 0.2
    context: str = "sentence"
    passage_words: int = 500
    split_above: int | None = None
    decoding: str = "viterbi"
    span_temperature: float = 1.0
    span_threshold: float = 0.5
    line_break_cost: float = 4.6
    annotation_layers: list[AnnotationLayer] | None = None
    format_version: int = 1

    if TYPE_CHECKING:
        id2label: dict[int, str]
        label2id: dict[str, int]
        auto_map: dict[str, str]

        # Hides those of PreTrainedConfig, under which a type checker lets any misspelt name pass.
        __getattribute__: None  # type: ignore[assignment, misc]
        __setattr__: None  # type: ignore[assignment, misc]

    @classmethod
    def from_dict(cls, config_dict: dict[str, Any], **kwargs: Any) -> Any:  # noqa: ANN401
        """The weights follow the order of the types, so the same labels in another order would swap their spans."""
        if "format_version" in config_dict and kwargs.get("id2label"):
            trained, given = (_types_in(own["id2label"]) for own in (config_dict, kwargs))
            if trained != given and sorted(trained) == sorted(given):
                raise ValueError(
                    f"id2label has the types in the order {given}, and the model was trained with {trained}. "
                    "Leave id2label out, and take the ids from the model's config."
                )
        return super().from_dict(config_dict, **kwargs)  # type: ignore[misc]

    def to_dict(self) -> dict[str, Any]:
        """What is saved. Its format follows from the settings, which may have changed since they were read."""
        layers = self.annotation_layers or ()
        has_threshold = "threshold" in (self.decoding, *(one.get("decoding") for one in layers))
        return super().to_dict() | {"format_version": 3 if has_threshold else 2 if layers else 1}  # type: ignore[misc]


SETTINGS = tuple(TaggerConfig.__annotations__)


def settings_of(config: TaggerConfig) -> dict[str, object]:
    return {name: getattr(config, name) for name in SETTINGS}


def take_settings(config: TaggerConfig, kwargs: dict[str, object]) -> None:
    """Move the tagger's settings from `kwargs` to `config`."""
    for name in SETTINGS:
        setattr(config, name, kwargs.pop(name, getattr(TaggerConfig, name)))
    if config.format_version > FORMAT_VERSION:
        raise ValueError(
            f"This checkpoint has format {config.format_version}, and this localcrf reads up to format "
            f"{FORMAT_VERSION}: upgrade localcrf."
        )


def settle(config: TaggerConfig) -> None:
    """Check the settings and fill in what follows from the labels.

    This waits until a model is built, since `from_pretrained` sets its overrides after the config's constructor.
    """
    labels = complete_labels([config.id2label[index] for index in range(len(config.id2label))])
    config.id2label = dict(enumerate(labels))
    config.label2id = {label: index for index, label in enumerate(labels)}
    simplest = "plain" if plain_tags(labels) else "bio"
    config.scheme = config.scheme or simplest
    choices = {"head": HEADS, "scheme": SCHEMES, "context": ("sentence", "document"), "decoding": DECODINGS}
    for name, allowed in choices.items():
        if getattr(config, name) not in allowed:
            raise ValueError(f"{name} must be one of {', '.join(allowed)}, but is {getattr(config, name)!r}.")
    if config.head == "softmax" and config.scheme != simplest:
        raise ValueError(f"The softmax head has no lattice: leave the scheme out, or use {simplest!r}.")
    if not 0 <= config.feature_dropout < 1:
        raise ValueError(f"feature_dropout must be at least 0 and below 1, but is {config.feature_dropout}.")
    if not LOWEST_THRESHOLD <= config.span_threshold <= 1:
        raise ValueError(f"span_threshold must be from {LOWEST_THRESHOLD} to 1, but is {config.span_threshold}.")


def hub_options(options: dict[str, Any]) -> HubOptions:
    return cast(HubOptions, {key: value for key, value in options.items() if key in HubOptions.__annotations__})


def load_encoders(names: str | os.PathLike | Sequence[str], options: dict[str, Any]) -> list[TransformerEncoder]:
    """Load the encoders of a `from_encoder` call, taking their options out of `options` and checking the rest."""
    names = [os.fspath(names)] if isinstance(names, str | os.PathLike) else names
    hub = hub_options(options)
    for key in hub:
        del options[key]
    layers, window = options.pop("layers", None), options.pop("window", None)
    if unknown := set(options) - {*SETTINGS, "id2label", "label2id"}:
        raise TypeError(f"Unknown settings {sorted(unknown)}; there are layers, window, {', '.join(SETTINGS)}.")
    each = layers if layers and not isinstance(layers[0], int) else [layers] * len(names)
    return [TransformerEncoder.from_pretrained(name, own, window, **hub) for name, own in zip(names, each, strict=True)]


class LocalCRFConfig(TaggerConfig, PreTrainedConfig):  # type: ignore[misc]
    """A tagger's encoders, labels and settings.

    >>> LocalCRFConfig(labels=["O", "B-PER", "I-PER"], scheme="latent-word").head
    'local-nonlinear'
    """

    model_type = "localcrf"
    keys_to_ignore_at_inference = ["word_labels"]

    def __init__(
        self, encoders: Sequence[EncoderSpec] = (), labels: Sequence[str] | None = None, **kwargs: Any
    ) -> None:
        self.encoders = list(encoders)
        take_settings(self, kwargs)
        if labels is not None:
            kwargs["id2label"] = dict(enumerate(labels))
            kwargs["label2id"] = {label: index for index, label in enumerate(labels)}
        super().__init__(**kwargs)

    @classmethod
    def from_encoder(
        cls, name_or_path: str | os.PathLike | Sequence[str], labels: Sequence[str] | None = None, **config: Any
    ) -> "LocalCRFConfig":
        """The config of the model that `LocalCRFForTokenClassification.from_encoder` would build."""
        return cls([encoder.spec for encoder in load_encoders(name_or_path, config)], labels, **config)
