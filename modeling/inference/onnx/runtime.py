"""Runs an exported tagger. ONNX Runtime stands in for the transformers and the head; all else is the usual model."""

import importlib
import os
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from types import ModuleType
from typing import cast

import numpy as np
import torch
from safetensors import SafetensorError
from safetensors.torch import load_file
from torch import Tensor, nn

from ...configuration_localcrf import LocalCRFConfig
from ...encoder_transformer import TransformerEncoder
from ...heads import BLOCK, REACH
from ...modeling_localcrf import LocalCRFForTokenClassification
from ...storage.finding_models import SavedModel
from ...storage.loading_models import load_tokenizer
from ...tokenization_localcrf import LocalCRFTokenizer
from ...word_encoder import Encoder, EncoderSpec, encoder_from

REST_FILE = "crf.safetensors"
_SLOWER = ["SkipLayerNormFusion"]  # On a CPU, the fused kernel takes several times as long as its two parts.
_SIDE_BY_SIDE = 2  # Batches. Threads that share one batch spend much of their time waiting for each other.


class GraphSpec(EncoderSpec):
    """An exported transformer."""

    file: str
    width: int
    window: int
    pad_id: int


def head_file(tier: int) -> str:
    return f"head-{tier}.onnx" if tier else "head.onnx"


def require(name: str) -> ModuleType:
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")  # Unasked, ONNX Runtime reports to its makers.
    try:
        return importlib.import_module(name)
    except ImportError:
        raise ValueError(f"ONNX needs {name}: install the extra, with pip install 'localcrf[onnx]'.") from None


class _Graph:
    """`callers` threads may run it at once. With its own, they are as many as torch's."""

    def __init__(self, path: str, callers: int = 1) -> None:
        self.path = path
        self.callers = min(callers, torch.get_num_threads())
        runtime = require("onnxruntime")
        options = runtime.SessionOptions()
        options.intra_op_num_threads, options.enable_mem_pattern = torch.get_num_threads() - self.callers + 1, False
        options.log_severity_level = 3
        options.add_session_config_entry("session.force_spinning_stop", "1")  # Torch needs the cores between calls.
        try:
            # In the Hub's cache, a large graph's weights are a link out of its folder, which the runtime refuses.
            if (data := Path(f"{path}.data")).is_symlink():
                self.weights = np.memmap(data, mode="r")
                options.add_external_initializers_from_files_in_memory([data.name], [self.weights], [len(self.weights)])
            self.session = runtime.InferenceSession(
                path, options, ["CPUExecutionProvider"], disabled_optimizers=_SLOWER
            )
        except Exception as error:  # ONNX Runtime's errors share no narrower class.
            raise ValueError(f"{path} is damaged ({error}); copy or export the model again.") from None
        self.inputs = [one.name for one in self.session.get_inputs()]

    def __reduce__(self) -> tuple[object, ...]:
        """A session cannot be pickled, so the other side opens the file again."""
        return _Graph, (self.path, self.callers)

    def __call__(self, **tensors: Tensor) -> Tensor:
        return torch.from_numpy(self.session.run(None, {name: tensors[name].numpy() for name in self.inputs})[0])


class _ExportedEncoder(TransformerEncoder, kind="onnx"):
    vocab_size = 0

    def __init__(self, spec: GraphSpec, graph: _Graph) -> None:
        Encoder.__init__(self, spec)
        self.graph, self.width, self.window, self.pad_id = graph, spec["width"], spec["window"], spec["pad_id"]

    def read(self, ids: Tensor, mask: Tensor) -> Tensor:
        return self.graph(input_ids=ids, attention_mask=mask)

    def run(self, batches: Sequence[tuple[Tensor, Tensor]]) -> Iterator[Tensor]:
        """All are read before any is handed on, since torch's threads would take the cores from those that remain."""
        if len(batches) < 2:
            return super().run(batches)
        with ThreadPoolExecutor(self.graph.callers) as pool:
            return iter(list(pool.map(lambda batch: self.read(*batch), batches)))


class _ExportedHead(nn.Module):
    def __init__(self, graph: _Graph, states: int) -> None:
        super().__init__()
        self.graph, self.states = graph, states

    def forward(self, features: Tensor, before: Tensor, after: Tensor) -> Tensor:
        scores = torch.empty(len(features), self.states)
        for start in range(0, len(features), BLOCK):
            wide = slice(max(start - REACH, 0), start + BLOCK + REACH)
            own = self.graph(features=features[wide], words_before=before[wide], words_after=after[wide])
            scores[start : start + BLOCK] = own[start - wide.start :][:BLOCK]
        return scores


def exported_files(saved: SavedModel) -> list[str]:
    """Beside the config and the tokenizer."""
    names = list(cast(dict[str, str], saved.config["sha256"]))
    if strange := [name for name in names if Path(name).name != name]:
        raise ValueError(f"{saved.name}: config.json lists {strange[0]!r}, which is outside the export's folder.")
    return names


def is_export(model: nn.Module) -> bool:
    return any(isinstance(module, _ExportedHead) for module in model.modules())


def load_exported(saved: SavedModel) -> tuple[LocalCRFForTokenClassification, LocalCRFTokenizer]:
    """A model that can only tag, and its tokenizer."""
    config = LocalCRFConfig.from_dict({key: value for key, value in saved.config.items() if key != "model_type"})
    try:
        paths = {name: str(saved.file(name)) for name in exported_files(saved)}
    except OSError as error:
        raise ValueError(f"{saved.name}: a file is missing; copy or export the model again. ({error})") from None
    encoders = [
        _ExportedEncoder(graph := cast(GraphSpec, spec), _Graph(paths[graph["file"]], _SIDE_BY_SIDE))
        if spec["kind"] == "onnx"
        else encoder_from(spec)
        for spec in config.encoders
    ]
    model = LocalCRFForTokenClassification(config, encoders)
    for tier, crf in enumerate(model.crfs):
        crf.set_submodule("scaler", nn.Identity())  # It is part of the graph.
        crf.set_submodule("head", _ExportedHead(_Graph(paths[head_file(tier)]), len(crf.lattice.states)))
    try:
        model.load_state_dict({"piece_roles": model.piece_roles} | load_file(paths[REST_FILE]))
    except (SafetensorError, RuntimeError) as error:
        raise ValueError(f"{saved.name}: {REST_FILE} is damaged ({error}); copy or export the model again.") from None
    return model, load_tokenizer(saved)
