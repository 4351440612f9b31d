"""Where the families of transformers differ: their class, their settings for each layer, and their last norm."""

import inspect

import torch
from torch import nn
from transformers import (
    MODEL_FOR_TEXT_ENCODING_MAPPING,
    MODEL_MAPPING,
    AutoModel,
    AutoModelForTextEncoding,
    PreTrainedConfig,
    PreTrainedModel,
)

_NOT_BY_LAYER = ("architectures", "eos_token_id")


def encoder_class(config: PreTrainedConfig) -> tuple[type, dict[str, bool]] | None:
    """The auto class that builds this encoder, and its options. None if the model is no encoder of text alone."""
    kind = type(config)
    if kind not in MODEL_MAPPING or not hasattr(config, "num_hidden_layers") or not hasattr(config, "hidden_size"):
        return None
    parameters = inspect.signature(MODEL_MAPPING[kind].forward).parameters
    if "decoder_input_ids" in parameters:  # T5 and its kin have a class for their encoder alone.
        return (AutoModelForTextEncoding, {}) if kind in MODEL_FOR_TEXT_ENCODING_MAPPING else None
    if "input_ids" not in parameters:
        return None
    has_pooler = "add_pooling_layer" in inspect.signature(MODEL_MAPPING[kind].__init__).parameters
    # A pooler would get no gradient, which distributed training refuses.
    return AutoModel, {"add_pooling_layer": False} if has_pooler else {}


def keep_lowest_layers(config: PreTrainedConfig, count: int) -> None:
    """With their entries in the settings that have one for each layer, such as Longformer's `attention_window`."""
    for name, value in vars(config).items():
        if isinstance(value, list | tuple) and len(value) == config.num_hidden_layers and name not in _NOT_BY_LAYER:
            setattr(config, name, value[:count])
    config.num_hidden_layers = count


def layer_list(model: PreTrainedModel) -> nn.ModuleList | None:
    """Return a transformer's layers, or None if they share their weights."""
    lists = (module for module in model.modules() if isinstance(module, nn.ModuleList))
    return next((one for one in lists if len(one) == model.config.num_hidden_layers), None)


@torch.no_grad()
def final_norm(model: PreTrainedModel) -> str | None:
    """The name of the norm that follows the last layer, as in ModernBERT and T5. BERT has none."""
    inside = set((layer_list(model) or model).modules())
    norms = {one: name for name, one in model.named_modules() if "Norm" in type(one).__name__ and one not in inside}
    outputs: dict[str, torch.Tensor] = {}
    hooks = [one.register_forward_hook(lambda norm, _, output: outputs.update({norms[norm]: output})) for one in norms]
    ids = torch.arange(4, 12, device=model.device)[None]
    was_training = model.training
    try:
        last = model.eval()(input_ids=ids, attention_mask=torch.ones_like(ids)).last_hidden_state
    finally:
        model.train(was_training)
        for hook in hooks:
            hook.remove()
    return next((name for name, output in outputs.items() if torch.equal(output, last)), None)
