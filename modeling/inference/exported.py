"""Runs an exported tagger. ONNX Runtime stands in for the transformers and the head; all else is the usual model."""

import importlib
import os
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import torch
from safetensors import SafetensorError
from safetensors.torch import load_file
from torch import Tensor, nn
from transformers.utils import cached_file

from ..configuration_localcrf import LocalCRFConfig
from ..encoder import Encoder
from ..encoder_transformer import TransformerEncoder
from ..heads import BLOCK, REACH
from ..hub.loading import load_tokenizer, read_config
from ..modeling_localcrf import LocalCRFForTokenClassification

HEAD_FILE, REST_FILE = "head.onnx", "crf.safetensors"
_SLOWER = ["SkipLayerNormFusion"]  # On a CPU, the fused kernel takes several times as long as its two parts.
_SIDE_BY_SIDE = 2  # Batches. Threads that share one batch spend much of their time waiting for each other.


def require(name: str) -> Any:
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")  # Unasked, ONNX Runtime reports to its makers.
    try:
        return importlib.import_module(name)
    except ImportError:
        raise ValueError(f"ONNX needs {name}: install the extra, with pip install 'localcrf[onnx]'.") from None


class _Graph:
    """`callers` threads may run it at once. With its own, they are as many as torch's."""

    def __init__(self, path: str, callers: int = 1) -> None:
        self.callers = min(callers, torch.get_num_threads())
        runtime = require("onnxruntime")
        options = runtime.SessionOptions()
        options.intra_op_num_threads, options.enable_mem_pattern = torch.get_num_threads() - self.callers + 1, False
        options.log_severity_level = 3
        options.add_session_config_entry("session.force_spinning_stop", "1")  # Torch needs the cores between calls.
        try:
            self.session = runtime.InferenceSession(
                path, options, ["CPUExecutionProvider"], disabled_optimizers=_SLOWER
            )
        except Exception as error:  # ONNX Runtime's errors share no narrower class.
            raise ValueError(f"{path} is damaged ({error}); copy or export the model again.") from None
        self.inputs = [one.name for one in self.session.get_inputs()]

    def __call__(self, **tensors: Tensor) -> Tensor:
        return torch.from_numpy(self.session.run(None, {name: tensors[name].numpy() for name in self.inputs})[0])


class _ExportedEncoder(TransformerEncoder, kind="onnx"):
    """Spec: the graph's `file`, and the transformer's `width`, `window` and `pad_id`."""

    def __init__(self, spec: dict[str, Any], graph: _Graph) -> None:
        Encoder.__init__(self, spec)
        self.graph, self.width, self.window, self.pad_id = graph, spec["width"], spec["window"], spec["pad_id"]

    def read(self, ids: Tensor, mask: Tensor) -> Tensor:
        return self.graph(input_ids=ids, attention_mask=mask)

    def run(self, batches: Iterable[tuple[Tensor, Tensor]]) -> Iterator[Tensor]:
        with ThreadPoolExecutor(self.graph.callers) as pool:
            yield from pool.map(lambda batch: self.read(*batch), batches)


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


def load_exported(name: str | os.PathLike, **hub: Any) -> tuple[Any, Any]:
    """A model that can only tag, and its tokenizer."""
    saved = read_config(name, **hub)
    config = LocalCRFConfig.from_dict({key: value for key, value in saved.items() if key != "model_type"})
    try:
        paths = {file: cached_file(os.fspath(name), file, **hub) for file in config.sha256}
    except OSError as error:
        raise ValueError(f"{name}: a file is missing; copy or export the model again. ({error})") from None
    encoders = [
        _ExportedEncoder(spec, _Graph(paths[spec["file"]], _SIDE_BY_SIDE))
        if "file" in spec
        else Encoder.kinds[spec["kind"]](spec)
        for spec in config.encoders
    ]
    model: Any = LocalCRFForTokenClassification(config, encoders)
    model.crf.scaler = nn.Identity()  # It is part of the graph.
    model.crf.head = _ExportedHead(_Graph(paths[HEAD_FILE]), len(model.crf.lattice.states))
    try:
        model.load_state_dict({"piece_roles": model.piece_roles} | load_file(paths[REST_FILE]))
    except (SafetensorError, RuntimeError) as error:
        raise ValueError(f"{name}: {REST_FILE} is damaged ({error}); copy or export the model again.") from None
    return model, load_tokenizer(name, **hub)
