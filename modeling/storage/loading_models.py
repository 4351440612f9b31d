"""Loads a saved tagger by this package's code, never the checkpoint's, or says in one line why it cannot."""

from pathlib import Path

from safetensors import SafetensorError

from ..modeling_bert_localcrf import BertForLocalCRFTagging
from ..modeling_localcrf import LocalCRFForTokenClassification, LocalCRFPreTrainedModel
from ..tokenization_localcrf import LocalCRFTokenizer
from .finding_models import EXPORTED, SavedModel

_MODELS = {kind.config_class.model_type: kind for kind in (LocalCRFForTokenClassification, BertForLocalCRFTagging)}


def is_tagger(saved: SavedModel) -> bool:
    return saved.kind in (*_MODELS, EXPORTED)


def check_is_tagger(saved: SavedModel) -> None:
    if not is_tagger(saved):
        raise ValueError(
            f"{saved.name} is a {saved.kind} model, not a tagger of localcrf; train one on it with `localcrf train`."
        )


def check_trainable(saved: SavedModel) -> None:
    check_is_tagger(saved)
    if saved.kind == EXPORTED:
        raise ValueError(f"{saved.name} is an export, which can only tag; name the model that it was made from.")


def load_tagger(saved: SavedModel) -> tuple[LocalCRFPreTrainedModel, LocalCRFTokenizer]:
    check_trainable(saved)
    name = saved.name
    tokenizer = load_tokenizer(saved)
    try:
        model, report = _MODELS[str(saved.kind)].from_pretrained(
            saved.place, output_loading_info=True, use_safetensors=True, **saved.hub
        )
    except SafetensorError as error:
        raise ValueError(
            f"{name}: the weights are cut short or damaged ({error}); copy or download them again."
        ) from None
    except RuntimeError as error:
        raise ValueError(
            f"{name}: the weights do not load into the model that config.json describes: {error}"
        ) from None
    if missing := sorted(report["missing_keys"]):
        raise ValueError(f"{name}: {len(missing)} weights are missing, such as {missing[0]}; copy the model again.")
    return model, tokenizer


def load_tokenizer(saved: SavedModel) -> LocalCRFTokenizer:
    if Path(saved.place).is_dir() and not Path(saved.place, "tokenizer.json").is_file():
        raise ValueError(f"{saved.name} has no tokenizer.json; save the tokenizer in the same folder as the model.")
    try:
        return LocalCRFTokenizer.from_pretrained(saved.place, **saved.hub)
    except Exception as error:  # The tokenizers library raises nothing narrower.
        raise ValueError(
            f"{saved.name}: the tokenizer is damaged ({error}); copy or download the model again."
        ) from None
