"""The names after `--model_name_or_path` → encoders, each with its own tokenizer."""

import re
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import torch
from transformers import AutoTokenizer

from ..data.passages import Passage, pos_of, words_of
from ..encoder import Encoder
from ..encoder_transformer import TransformerEncoder
from ..hub.loading import read_config
from ..schemes import Lattice
from ..sources.flair import flair_encoder
from ..sources.ngrams import ngram_encoder
from ..sources.vectors import read_vectors, skip_gram, vector_encoder
from .arguments import ModelArguments


class Material(NamedTuple):
    """What an encoder may be built from."""

    passages: Sequence[Passage]
    lattice: Lattice
    dropout: float
    locate: Callable[[str], Path]


def is_transformer(name: str) -> bool:
    return not re.match(r"(vectors|skipgram|flair):|ngrams$", name)


def layers_of(arguments: ModelArguments) -> list[list[int] | None]:
    """Each transformer's layers, from entries such as `7-10`, `8,12` and `-1`."""
    lists, count = [], sum(map(is_transformer, arguments.model_name_or_path or ()))
    for entry in arguments.layers or ():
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
    """Freeze all that comes before each transformer's top `count` layers."""
    models = [encoder.model for encoder in encoders if isinstance(encoder, TransformerEncoder)]
    if not models:
        raise ValueError("--tuned_layers is for transformers, and this model has none.")
    for model in models:
        lists = (module for module in model.modules() if isinstance(module, torch.nn.ModuleList))
        layers = next((one for one in lists if len(one) == model.config.num_hidden_layers), None)
        if layers is None:
            raise ValueError(f"The layers of {model.config.model_type} share their weights; drop --tuned_layers.")
        first_tuned = next(layers[-count:].parameters())
        for weights in model.parameters():
            if weights is first_tuned:
                break
            weights.requires_grad_(False)
        model.get_input_embeddings().requires_grad_(False)


def _other_encoder(name: str, arguments: ModelArguments, material: Material) -> tuple[Encoder, Any]:
    kind, _, value = name.partition(":")
    if kind == "flair":
        return flair_encoder(material.locate(value))
    if kind == "ngrams":
        return ngram_encoder(material.passages, material.lattice, all(map(pos_of, material.passages)))
    texts = list(map(words_of, material.passages))
    if kind == "skipgram" and not (value.isdecimal() and 0 < int(value) <= 4096):
        raise ValueError(f"{name}: give the vectors' width, as in skipgram:64.")
    if arguments.freeze_encoder and (arguments.lstm_width or arguments.attention):
        raise ValueError(
            "--lstm_width and --attention add untrained layers, which cannot be frozen; drop --freeze_encoder."
        )
    vectors = (
        skip_gram(texts, int(value), torch.initial_seed() % 2**31)
        if kind == "skipgram"
        else read_vectors(material.locate(value))
    )
    return vector_encoder(
        vectors, texts, lstm=arguments.lstm_width or 0, attention=arguments.attention, dropout=material.dropout
    )


def make_encoders(arguments: ModelArguments, material: Material, hub: dict[str, Any]) -> list[tuple[Encoder, Any]]:
    names, layers = arguments.model_name_or_path or [], iter(layers_of(arguments))
    if (arguments.lstm_width or arguments.attention) and not any(
        name.startswith(("vectors:", "skipgram:")) for name in names
    ):
        raise ValueError("--lstm_width and --attention are for vectors:FILE and skipgram:WIDTH, and there is neither.")
    made: list[tuple[Encoder, Any]] = []
    for name in names:
        if is_transformer(name):
            read_config(name, **hub)  # For its one-line errors.
            encoder = TransformerEncoder.from_pretrained(name, next(layers), arguments.max_seq_length, **hub)
            source = arguments.tokenizer_name if arguments.tokenizer_name and not made else name
            made.append((encoder, AutoTokenizer.from_pretrained(source, trust_remote_code=False, **hub)))
        else:
            made.append(_other_encoder(name, arguments, material))
    return made
