"""What a tagger's `config.json` holds above its encoders. An export reads it with nothing but this file."""

import os
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, NotRequired, TypedDict

from .head_kinds import HEADS
from .posterior import DECODINGS, LOWEST_THRESHOLD
from .schemes import SCHEMES, complete_labels, plain_tags

FORMAT_VERSION = 5  # Models are saved in it, and every earlier one is read.


class HubOptions(TypedDict, total=False):
    """Where and how a model is downloaded."""

    revision: str | None
    token: str | bool | None
    cache_dir: str | os.PathLike | None
    local_files_only: bool


class AnnotationLayer(TypedDict):
    """Each of its tiers is a chain with its own head. The first layer's other settings are the config's own."""

    name: str | None
    tiers: int
    labels: NotRequired[list[str]]
    scheme: NotRequired[str]
    decoding: NotRequired[str]
    span_temperature: NotRequired[float]
    span_threshold: NotRequired[float]


class Field(TypedDict):
    """A type that has a value for the whole document. docs/documents.md explains it."""

    name: str
    kind: str
    several: bool
    style: str | None  # How the documents write a date or a number, if that is known.
    weights: NotRequired[list[float]]  # They rank the candidates for its value.
    missed: NotRequired[float]  # Of the cells that no candidate fits, the share that are not empty.


class PriorCredit(TypedDict):
    """What a model's card says of the entity prior that was merged into its encoder."""

    licence: str
    command: str
    sources: list[list[str]]  # Each corpus's name, authors and licence.


def is_shared_alike(credit: PriorCredit) -> bool:
    return "BY-SA" in credit["licence"]


class Profile(TypedDict):
    """What a model makes of some text, in figures that need no labels and hold none of that text."""

    words: int
    spans: int
    mean_score: float
    sureness: float  # The F1 that its own probabilities expect.
    type_counts: dict[str, int]
    f1: NotRequired[float]  # The true one, of dev data.


class TaggerConfig:
    """What a tagger's config holds above its encoders, with the defaults. docs/models.md explains each."""

    head: str = "local-nonlinear"
    head_width: int = 600
    head_linear: bool = False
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
    fields: list[Field] | None = None
    entity_prior: PriorCredit | None = None
    dev_profile: Profile | None = None
    format_version: int = FORMAT_VERSION

    if TYPE_CHECKING:
        id2label: dict[int, str]
        label2id: dict[str, int]
        auto_map: dict[str, str]

        # Hides those of PreTrainedConfig, under which a type checker lets any misspelt name pass.
        __getattribute__: None  # type: ignore[assignment, misc]
        __setattr__: None  # type: ignore[assignment, misc]


SETTINGS = tuple(TaggerConfig.__annotations__)


def settings_of(config: TaggerConfig) -> dict[str, object]:
    return {name: getattr(config, name) for name in SETTINGS}


def reads_whole_files(settings: Mapping[str, object]) -> bool:
    """Whether a plain file is one text by default, as it is for a model of documents' fields."""
    return bool(settings.get("fields")) and settings.get("context") == "document"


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


def read_settings(saved: Mapping[str, Any]) -> TaggerConfig:
    """The settings and labels in the contents of a `config.json`."""
    config = TaggerConfig()
    take_settings(config, dict(saved))
    config.id2label = {int(index): label for index, label in saved["id2label"].items()}
    settle(config)
    return config
