"""Scores from an export, with no torch and no transformers."""

import json
from collections.abc import Mapping
from contextlib import AbstractContextManager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self, cast

import numpy as np
from safetensors import SafetensorError
from safetensors.numpy import load_file
from tokenizers import Tokenizer

from ...storage.finding_models import SavedModel
from ...tagger_settings import read_settings, settings_of
from ...tiers import Scores, Tier, by_layer, layer_numbers
from ...word_tokens import EXTRA_FILE, TokenArrays, WordTokenizer, read_extra_backends, saved_word_rule
from .array_encoders import ARRAY_ENCODERS, ArrayEncoder
from .contract import Backend, Device, State, Words
from .onnx_graphs import Graph, GraphEncoder, GraphSpec, head_scores, usable_threads
from .side_by_side import Mapper, side_by_side

REST_FILE = "crf.safetensors"


def head_file(tier: int) -> str:
    return f"head-{tier}.onnx" if tier else "head.onnx"


def exported_files(saved: SavedModel) -> list[str]:
    """Beside the config and the tokenizer."""
    names = list(cast(dict[str, str], saved.config["sha256"]))
    if strange := [name for name in names if Path(name).name != name]:
        raise ValueError(f"{saved.name}: config.json lists {strange[0]!r}, which is outside the export's folder.")
    return names


def _under(prefix: str, weights: Mapping[str, np.ndarray]) -> dict[str, np.ndarray]:
    return {name.removeprefix(prefix): values for name, values in weights.items() if name.startswith(prefix)}


class ExportedTokenizer(WordTokenizer):
    def __init__(self, saved: SavedModel) -> None:
        self.settings = json.loads(saved.file("tokenizer_config.json").read_bytes())
        self.word_rule = saved_word_rule(self.settings["word_rule"], self.settings.pop("word_rule_revised", False))
        self.language = self.settings.get("language", "en")
        self.letter_case = self.settings.get("letter_case", "kept")
        self.backend_tokenizer = Tokenizer.from_file(str(saved.file("tokenizer.json")))
        several = len(cast(list, saved.config["encoders"])) > 1
        self.extra_backends = read_extra_backends(saved.file(EXTRA_FILE) if several else None)

    def save_pretrained(self, folder: str | Path) -> None:
        settings = self.settings | {
            "word_rule": self.word_rule,
            "language": self.language,
            "letter_case": self.letter_case,
        }
        Path(folder, "tokenizer_config.json").write_text(json.dumps(settings, indent=2), encoding="utf-8")
        self.backend_tokenizer.save(str(Path(folder, "tokenizer.json")))
        self.save_extra_backends(Path(folder))


class ExportedModel:
    """It can only tag. Its `config` and `label_set` are those of the model that it was made from."""

    def __init__(self, saved: Mapping[str, Any], paths: Mapping[str, str], weights: Mapping[str, np.ndarray]) -> None:
        self.config = read_settings(saved)
        self.int8: bool = saved["int8"]
        self.checksums: dict[str, str] = saved["sha256"]
        self.needs_pos = any(spec.get("pos") for spec in saved["encoders"])
        self.encoders: list[GraphEncoder | ArrayEncoder] = [
            GraphEncoder(cast(GraphSpec, spec), paths[spec["file"]])
            if spec["kind"] == "onnx"
            else ARRAY_ENCODERS[spec["kind"]](spec, _under(f"encoders.{number}.", weights))
            for number, spec in enumerate(saved["encoders"])
        ]
        tiers = [Tier(self.config, layer) for layer in layer_numbers(self.config)]
        self.label_set = tiers[0].lattice
        self.annotation_layers = by_layer(self.config, tiers)
        self.heads = [Graph(paths[head_file(number)]) for number in range(len(tiers))]
        names = ["crf", *(f"later_crfs.{number}" for number in range(len(tiers) - 1))]
        parts = () if tiers[0].word_by_word else ("moves", "start", "end")
        self.transitions = [[weights[f"{name}.transitions.{part}"] for part in parts] for name in names]

    def scores(self, tokens: list[TokenArrays]) -> list[Scores]:
        features: list[np.ndarray] = []
        added: list[np.ndarray] = []
        for encoder, own in zip(self.encoders, tokens, strict=True):
            (added if encoder.gives_scores else features).append(encoder(own))
        joined = np.concatenate(features, 1)
        return [
            Scores(sum(added, head_scores(head, joined, tokens[0].lengths)), *transitions)
            for head, transitions in zip(self.heads, self.transitions, strict=True)
        ]


@dataclass(frozen=True, eq=False)
class OnnxBackend(Backend):
    model: ExportedModel

    @classmethod
    def load(cls, saved: SavedModel, device: Device = None, precision: str = "fp32") -> Self:
        if str(device).partition(":")[0] not in ("None", "cpu", "-1") or precision not in ("fp32", "auto"):
            raise ValueError(f"{saved.name} is an export, which runs on a CPU in its own precision.")
        advice = "copy or export the model again"
        try:
            paths = {name: str(saved.file(name)) for name in exported_files(saved)}
        except OSError as error:
            raise ValueError(f"{saved.name}: a file is missing; {advice}. ({error})") from None
        try:
            model = ExportedModel(saved.config, paths, load_file(paths[REST_FILE]))
        except (SafetensorError, KeyError) as error:
            raise ValueError(f"{saved.name}: {REST_FILE} or config.json is damaged ({error}); {advice}.") from None
        try:
            return cls(model, ExportedTokenizer(saved))
        except Exception as error:  # The tokenizers library raises nothing narrower.
            raise ValueError(f"{saved.name}: the tokenizer is missing or damaged ({error}); {advice}.") from None

    def side_by_side(self) -> AbstractContextManager[Mapper]:
        return side_by_side(usable_threads())

    def scores(self, words: Words, pos_tags: Words | None) -> list[Scores]:
        return self.model.scores(self.tokenizer.token_arrays(words, pos_tags))

    def fingerprint(self) -> object:
        return self.model.checksums

    def state(self) -> State:
        transitions = [part.tobytes() for tier in self.model.transitions for part in tier]
        return State([id(self.model), json.dumps(settings_of(self.model.config))], transitions)
