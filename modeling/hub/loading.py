"""Loads a saved tagger, from a folder or the Hub, or says in one line why it cannot."""

import json
import os
import re
from pathlib import Path
from typing import Any

from safetensors import SafetensorError
from transformers.utils import cached_file

from ..modeling_bert_localcrf import BertForLocalCRFTagging
from ..modeling_localcrf import LocalCRFForTokenClassification
from ..tokenization_localcrf import LocalCRFTokenizer

EXPORTED = "localcrf-onnx"  # The `model_type` of what `localcrf export` writes.
_MODELS = {kind.config_class.model_type: kind for kind in (LocalCRFForTokenClassification, BertForLocalCRFTagging)}


def read_config(name: str | os.PathLike, **hub: Any) -> dict[str, Any]:
    name = os.fspath(name)
    if Path(name).exists() and not Path(name, "config.json").is_file():
        raise ValueError(f"{name} is not a model's folder: it has no config.json.")
    if not Path(name).exists() and not re.fullmatch(r"\w[\w.-]*(/[\w.-]+)?", name):
        raise ValueError(f"{name}: no such folder; check the path.")
    try:
        config = json.loads(Path(cached_file(name, "config.json", **hub)).read_bytes())
    except (json.JSONDecodeError, UnicodeError) as error:
        raise ValueError(f"{name}: config.json is damaged ({error}); copy or download the model again.") from None
    except (OSError, TypeError):
        raise OSError(
            f"{name} is neither a folder nor a model that the Hub gives us; check the name and the network."
        ) from None
    return config if isinstance(config, dict) else {}


def is_tagger(name: str | os.PathLike, **hub: Any) -> bool:
    return read_config(name, **hub).get("model_type") in (*_MODELS, EXPORTED)


def load(name: str | os.PathLike, **hub: Any) -> tuple[Any, LocalCRFTokenizer]:
    """The model and its tokenizer, by this package's code, never the checkpoint's."""
    kind = read_config(name, **hub).get("model_type")
    if kind == EXPORTED:
        raise ValueError(f"{name} is an export, which can only tag; name the model that it was made from.")
    if kind not in _MODELS:
        raise ValueError(f"{name} is a {kind} model, not a tagger of localcrf; train one on it with `localcrf train`.")
    tokenizer = load_tokenizer(name, **hub)
    try:
        model, report = _MODELS[kind].from_pretrained(name, output_loading_info=True, use_safetensors=True, **hub)
    except (SafetensorError, RuntimeError) as error:
        raise ValueError(
            f"{name}: the weights are cut short or damaged ({error}); copy or download them again."
        ) from None
    if missing := sorted(report["missing_keys"]):
        raise ValueError(f"{name}: {len(missing)} weights are missing, such as {missing[0]}; copy the model again.")
    return model, tokenizer


def load_tokenizer(name: str | os.PathLike, **hub: Any) -> LocalCRFTokenizer:
    if Path(name).is_dir() and not Path(name, "tokenizer.json").is_file():
        raise ValueError(f"{name} has no tokenizer.json; save the tokenizer in the same folder as the model.")
    try:
        return LocalCRFTokenizer.from_pretrained(name, **hub)
    except Exception as error:  # The tokenizers library raises nothing narrower.
        raise ValueError(f"{name}: the tokenizer is damaged ({error}); copy or download the model again.") from None
