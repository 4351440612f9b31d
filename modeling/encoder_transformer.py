"""Any Hugging Face encoder: windows over long input, a mean of layers, and a mean of each word's tokens."""

from collections.abc import Sequence
from typing import Any, NotRequired, Unpack

import numpy as np
import torch
from torch import Tensor
from transformers import AutoConfig, PreTrainedConfig, PreTrainedModel
from transformers.utils import logging

from .quick_kernels import has_packed_weights, use_quick_kernels
from .tagger_settings import HubOptions
from .transformer_families import encoder_class, final_norm, keep_lowest_layers
from .windows import CPU_BATCH, GPU_BATCH, window_batches
from .word_encoder import Encoder, EncoderSpec, Tokens

_DEFAULT_WINDOW = 512
_CALL_TOKENS = 32  # On a CPU, with no backward pass, one more batch costs about as much as this many tokens.
_PACKED_CALL_TOKENS = 12  # When the weights need no packing.


class TransformerSpec(EncoderSpec):
    config: NotRequired[dict[str, object]]  # The transformer's own. BERT's idiom keeps it in the tagger's config.
    layers: list[int] | None  # To average; 0 is the embeddings.
    window: int | None  # In tokens.
    final_norm: NotRequired[str]  # The module that the last layer's output has passed, and each other's must pass.


def _auto_class(config: PreTrainedConfig, name: str) -> tuple[Any, dict[str, bool]]:
    if found := encoder_class(config):
        return found
    kind = "an encoder-decoder" if config.is_encoder_decoder else "no encoder of text alone"
    raise ValueError(
        f"{name} is a {config.model_type} model, {kind}: name an encoder, such as FacebookAI/roberta-base."
    )


def longest_input(model: PreTrainedModel) -> int:
    positions = getattr(getattr(model, "embeddings", None), "position_embeddings", None)
    reserved = getattr(positions, "padding_idx", None)  # RoBERTa's positions start after its padding id.
    limit = getattr(model.config, "max_position_embeddings", None) or -1
    return _DEFAULT_WINDOW if limit < 0 else limit - (0 if reserved is None else reserved + 1)


class TransformerEncoder(Encoder, kind="transformer"):
    spec: TransformerSpec

    def __init__(self, spec: TransformerSpec, model: PreTrainedModel | None = None) -> None:
        super().__init__(spec)
        if model is None:
            config = AutoConfig.for_model(**spec["config"])
            auto, options = _auto_class(config, "The encoder")
            model = auto.from_config(config, **options)
        use_quick_kernels(model)
        self.model = model
        self.width = model.config.hidden_size
        self.pad_id = getattr(model.config, "pad_token_id", None) or 0
        self.vocab_size = getattr(model.config, "vocab_size", 0)
        self.window = spec.get("window") or min(_DEFAULT_WINDOW, longest_input(model))
        if not 8 <= self.window <= longest_input(model):
            raise ValueError(f"The window must be 8 to {longest_input(model)} tokens, but is {self.window}.")

    @classmethod
    def from_pretrained(
        cls, name: str, layers: Sequence[int] | None = None, window: int | None = None, **hub: Unpack[HubOptions]
    ) -> "TransformerEncoder":
        """Load pretrained weights, without the layers above the highest one used."""
        config = AutoConfig.from_pretrained(name, trust_remote_code=False, **hub)
        auto, options = _auto_class(config, name)
        depth = config.num_hidden_layers
        used = sorted({layer + depth + 1 if layer < 0 else layer for layer in layers or [depth]})
        if not 0 <= used[0] <= used[-1] <= depth:
            raise ValueError(
                f"{name} has layers 0 (the embeddings) to {depth}, but {list(layers or [])} were asked for."
            )
        if used[-1] < depth:
            keep_lowest_layers(config, max(used[-1], 1))

        verbosity = logging.get_verbosity()
        logging.set_verbosity_error()  # Its report would list the dropped layers and heads, which are no news.
        try:
            model, report = auto.from_pretrained(
                name, config=config, dtype=torch.float32, output_loading_info=True, **options, **hub
            )
        finally:
            logging.set_verbosity(verbosity)
        if missing := sorted(key for key in report["missing_keys"] if "pooler" not in key):
            raise ValueError(f"{name} lacks {len(missing)} of its encoder's weights, such as {missing[0]}.")
        unwanted = ("_name_or_path", "architectures", "dtype", "id2label", "label2id", "transformers_version")
        saved = {key: value for key, value in model.config.to_dict().items() if key not in unwanted}
        spec: TransformerSpec = {"kind": "transformer", "config": saved, "layers": used, "window": window}
        try:
            norm = final_norm(model)
        except (AttributeError, IndexError, RuntimeError, TypeError, ValueError) as error:
            raise ValueError(
                f"{name} is a {config.model_type} model, which cannot read text alone ({error})."
            ) from None
        if norm and used != [config.num_hidden_layers]:
            spec["final_norm"] = norm
        return cls(spec, model)

    def read(self, ids: Tensor, mask: Tensor) -> Tensor:
        """[windows, tokens] → [windows, tokens, width]."""
        layers = self.spec.get("layers")
        top = self.model.config.num_hidden_layers
        if not layers or layers == [top]:
            return self.model(input_ids=ids, attention_mask=mask).last_hidden_state
        output = self.model(input_ids=ids, attention_mask=mask, output_hidden_states=True)
        states = [output.hidden_states[layer] for layer in layers]
        if "final_norm" in self.spec:
            norm = self.model.get_submodule(self.spec["final_norm"])
            states = [
                output.last_hidden_state if at == top else norm(own) for at, own in zip(layers, states, strict=True)
            ]
        return torch.stack([own.to(ids.device, torch.float32) for own in states]).mean(0)

    def forward(self, tokens: Tokens) -> Tensor:
        device = tokens.ids.device
        budget = CPU_BATCH if device.type == "cpu" else GPU_BATCH
        call_tokens = _PACKED_CALL_TOKENS if has_packed_weights() else _CALL_TOKENS
        max_padding = call_tokens if device.type == "cpu" and not self.training else budget
        word = (tokens.word if tokens.host_word is None else tokens.host_word).numpy(force=True)
        sums = torch.zeros(int(tokens.lengths.sum()), self.width, device=device)
        # Every index is worked out on the host, so that nothing here waits for a GPU.
        for positions, owned in window_batches(word, tokens.counts.numpy(), self.window, budget, max_padding):
            indices = positions, np.flatnonzero(owned), word[positions[owned]]
            at, kept, words = (torch.from_numpy(part).to(device) for part in indices)
            states = self.read(tokens.ids[at].masked_fill(at < 0, self.pad_id), (at >= 0).long())
            rows = states.to(device).flatten(0, 1).index_select(0, kept).float()
            if device.type == "cpu":
                sums.index_add_(0, words, rows)
            else:  # There, only this way of adding gives the same sums every time.
                sums.index_put_((words,), rows, accumulate=True)
        sizes = np.bincount(word[word >= 0], minlength=len(sums)).clip(min=1)
        return sums.div_(torch.from_numpy(sizes).to(device)[:, None])
