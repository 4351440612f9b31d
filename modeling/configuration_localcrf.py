"""A tagger's settings as a config of transformers."""

import os
from collections.abc import Mapping, Sequence
from typing import Any, Unpack, cast

from transformers.configuration_utils import PreTrainedConfig

from .encoder_transformer import TransformerEncoder
from .schemes import LabelSet
from .tagger_settings import FORMAT_VERSION, SETTINGS, AnnotationLayer, HubOptions, TaggerConfig, take_settings
from .word_encoder import EncoderSpec


class ModelSettings(HubOptions, total=False):
    """The keywords of `from_encoder`, beside `revision`, `token`, `cache_dir` and `local_files_only`.

    Args:
        layers: those to average, where 0 is the embeddings; with several encoders, a list for each.
        window: the number of tokens that the encoder reads at once.
        head, head_width, feature_dropout: the kind of head, the width of its networks, and the dropout before it.
        head_linear: whether each network has a linear map beside it, which a later run can correct.
        scheme: the lattice, such as `bio` or `latent-word`.
        context, passage_words: whether it reads a `sentence` or a `document`, and how many words of that at once.
        split_above: the number of words past which raw text is read in sentences.
        decoding, span_threshold: `viterbi`, `spans`, or `threshold` with this probability.
        span_temperature: divides the scores in every probability.
        line_break_cost: in nats, against a span that goes on over a line break.
        annotation_layers: the name and the number of tiers of each layer.
        id2label, label2id: in place of `labels`.
    """

    layers: Sequence[int] | Sequence[Sequence[int] | None] | None
    window: int | None
    head: str
    head_width: int
    head_linear: bool
    feature_dropout: float
    scheme: str | None
    context: str
    passage_words: int
    split_above: int | None
    decoding: str
    span_threshold: float
    span_temperature: float
    line_break_cost: float
    annotation_layers: list[AnnotationLayer] | None
    id2label: dict[int, str]
    label2id: dict[str, int]


def _types_in(id2label: Mapping[int | str, str]) -> list[str]:
    return LabelSet([id2label[key] for key in sorted(id2label, key=int)]).types


class SavedTaggerConfig(TaggerConfig):
    """What both kinds of config add to those of transformers, when they are read and saved."""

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
        return super().to_dict() | {"format_version": FORMAT_VERSION}  # type: ignore[misc]


def hub_options(options: dict[str, Any]) -> HubOptions:
    return cast(HubOptions, {key: value for key, value in options.items() if key in HubOptions.__annotations__})


def load_encoders(names: str | os.PathLike | Sequence[str], options: dict[str, Any]) -> list[TransformerEncoder]:
    """Load the encoders of a `from_encoder` call, taking their options out of `options` and checking the rest."""
    names = [os.fspath(names)] if isinstance(names, str | os.PathLike) else names
    hub = hub_options(options)
    for key in hub:
        del options[key]
    layers = options.pop("layers", None)
    window = options.pop("window", None)
    if unknown := set(options) - {*SETTINGS, "id2label", "label2id"}:
        raise TypeError(f"Unknown settings {sorted(unknown)}; there are layers, window, {', '.join(SETTINGS)}.")
    each = layers if layers and not isinstance(layers[0], int) else [layers] * len(names)
    return [TransformerEncoder.from_pretrained(name, own, window, **hub) for name, own in zip(names, each, strict=True)]


class LocalCRFConfig(SavedTaggerConfig, PreTrainedConfig):  # type: ignore[misc]
    """A tagger's encoders, labels and settings.

    Args:
        encoders: the description of each, which `from_encoder` fills in.
        labels: BIO labels or plain tags, in the order of their ids.
        kwargs: the settings of `ModelSettings` from `head` on, and those of any config.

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
        cls,
        name_or_path: str | os.PathLike | Sequence[str],
        labels: Sequence[str] | None = None,
        **config: Unpack[ModelSettings],
    ) -> "LocalCRFConfig":
        """Make the config of a new tagger.

        Args:
            name_or_path: a pretrained encoder on the Hub or in a folder, or a list of them.
            labels: BIO labels or plain tags, in the order of their ids.
            config: the keywords of `ModelSettings`.

        Returns:
            The config of the model that `LocalCRFForTokenClassification.from_encoder` would build.
        """
        rest = dict(config)
        return cls([encoder.spec for encoder in load_encoders(name_or_path, rest)], labels, **rest)
