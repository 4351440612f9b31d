"""The names after `--model_name_or_path` → encoders, each with its own tokenizer."""

import re
from collections.abc import Sequence

from ...encoder_transformer import TransformerEncoder
from ...storage.finding_models import find_model
from ...tokenization_localcrf import pretrained_tokenizer
from ...transformer_families import final_norm, layer_list
from ...word_encoder import Encoder
from ..options.flags import ModelFlags
from .sources import Builder, Built, Material, builders


def _builder(name: str) -> Builder | None:
    return builders().get("".join(name.partition(":")[:2]))


def is_transformer(name: str) -> bool:
    return _builder(name) is None


def layers_of(flags: ModelFlags) -> list[list[int] | None]:
    """Read each transformer's layers from entries such as `7-10`, `8,12` and `-1`."""
    lists = []
    count = sum(map(is_transformer, flags.model_name_or_path or ()))
    for entry in flags.layers or ():
        matches = [re.fullmatch(r"(-?\d{1,3})(?:-(\d{1,3}))?", part.strip()) for part in entry.split(",")]
        ranges = [range(int(match[1]), int(match[2] or match[1]) + 1) if match else range(0) for match in matches]
        if not all(ranges):
            raise ValueError(f"--layers takes numbers and ranges, such as 7-10 or 8,12, but got {entry!r}.")
        lists.append([layer for one in ranges for layer in one])
    if count == 1 or len(lists) < 2:
        return [[layer for one in lists for layer in one] or None] * count
    if len(lists) != count:
        raise ValueError(f"--layers has {len(lists)} entries for {count} transformers; give one each: 7-10 14-20.")
    return list(lists)


def tune_top_layers(encoders: Sequence[Encoder], count: int) -> None:
    """Freeze all but each transformer's top `count` layers, and the norm above them."""
    models = [encoder.model for encoder in encoders if isinstance(encoder, TransformerEncoder)]
    if not models:
        raise ValueError("--tuned_layers is for transformers, and this model has none.")
    for model in models:
        layers = layer_list(model)
        if layers is None:
            raise ValueError(f"The layers of {model.config.model_type} share their weights; drop --tuned_layers.")
        model.requires_grad_(False)
        layers[-count:].requires_grad_(True)
        if norm := final_norm(model):
            model.get_submodule(norm).requires_grad_(True)


def make_encoders(flags: ModelFlags, material: Material) -> list[Built]:
    names = flags.model_name_or_path or []
    layers = iter(layers_of(flags))
    hub = flags.hub_options()
    if flags.lstm_width or flags.attention:
        if not any(name.startswith(("vectors:", "skipgram:")) for name in names):
            raise ValueError(
                "--lstm_width and --attention are for vectors:FILE and skipgram:WIDTH, and there is neither."
            )
        if flags.freeze_encoder:
            raise ValueError(
                "--lstm_width and --attention add untrained layers, which cannot be frozen; drop --freeze_encoder."
            )
    made: list[Built] = []
    for name in names:
        if build := _builder(name):
            made.append(build(name.partition(":")[2], material))
            continue
        find_model(name, **hub)  # For its one-line errors.
        source = flags.tokenizer_name if flags.tokenizer_name and not made else name
        tokenizer = pretrained_tokenizer(source, **hub)
        made.append((TransformerEncoder.from_pretrained(name, next(layers), flags.max_seq_length, **hub), tokenizer))
    return made
