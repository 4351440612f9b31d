"""The tagger in BERT's idiom, with `self.bert`, so that `from_pretrained` takes plain BERT weights."""

import copy
import os
from typing import Any

from transformers import BertConfig, BertModel

from .alignment import STARTS_WORD
from .configuration_localcrf import SavedTaggerConfig, hub_options
from .encoder_transformer import TransformerEncoder
from .modeling_localcrf import LocalCRFPreTrainedModel
from .tagger_settings import take_settings


class BertLocalCRFConfig(SavedTaggerConfig, BertConfig):
    """BERT's config with a tagger's settings.

    Args:
        layers, window, kwargs: the keywords of `ModelSettings`, and those of `BertConfig`.
    """

    model_type = "bert-localcrf"
    keys_to_ignore_at_inference = ["word_labels"]

    def __init__(self, layers: list[int] | None = None, window: int | None = None, **kwargs: Any) -> None:
        self.layers = layers
        self.window = window
        take_settings(self, kwargs)
        kwargs.pop("model_type", None)
        super().__init__(**kwargs)

    @classmethod
    def get_config_dict(cls, *args: Any, **kwargs: Any) -> tuple[dict[str, Any], dict[str, Any]]:
        config, unused = super().get_config_dict(*args, **kwargs)
        return (config | {"model_type": cls.model_type} if config.get("model_type") == "bert" else config), unused


class BertForLocalCRFTagging(LocalCRFPreTrainedModel):
    """A CRF over BERT's word features.

    Args:
        config: a `BertLocalCRFConfig`, or a `BertConfig` for the default settings.

    >>> name, labels = "sentence-transformers/all-MiniLM-L6-v2", {0: "O", 1: "B-PER", 2: "I-PER"}
    >>> BertForLocalCRFTagging.from_pretrained(name, id2label=labels).config.scheme
    'bio'
    """

    config_class = BertLocalCRFConfig
    base_model_prefix = "bert"
    _keys_to_ignore_on_load_unexpected = [r"^cls\.", r"pooler\."]

    def __init__(self, config: BertConfig) -> None:
        if not isinstance(config, BertLocalCRFConfig):
            config = BertLocalCRFConfig(**config.to_dict())
        super().__init__(config)
        self.bert = BertModel(config, add_pooling_layer=False)
        # In a list, so that the weights are registered once, under BERT's name for them.
        self._encoders = [
            TransformerEncoder({"kind": "transformer", "layers": config.layers, "window": config.window}, self.bert)
        ]
        self._add_crf(config.vocab_size)

    @property
    def encoders(self) -> list[TransformerEncoder]:  # type: ignore[override]
        if self._encoders[0].model is self.bert:
            return self._encoders
        own = copy.copy(self._encoders[0])  # This is a copy that DataParallel has made, with a BERT of its own.
        vars(own)["_modules"] = {"model": self.bert}
        return [own]

    def train(self, mode: bool = True) -> "BertForLocalCRFTagging":
        super().train(mode)
        if self.encoders[0].frozen:
            self.bert.eval()
        return self

    @classmethod
    def from_pretrained(cls, name_or_path: str | os.PathLike, *args: Any, **kwargs: Any) -> Any:  # noqa: ANN401
        hub = hub_options(kwargs)
        loaded = super().from_pretrained(name_or_path, *args, **kwargs)
        model = loaded[0] if isinstance(loaded, tuple) else loaded
        if (model.piece_roles == STARTS_WORD).all():
            model.learn_token_roles(name_or_path, hub)
        return loaded
