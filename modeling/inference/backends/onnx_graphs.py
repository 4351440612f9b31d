"""An export's transformers and heads, run by ONNX Runtime."""

import importlib
import math
import os
from contextlib import suppress
from pathlib import Path
from types import ModuleType
from typing import TypedDict

import numpy as np
import psutil

from ...head_kinds import BLOCK, REACH
from ...windows import CPU_BATCH, WindowBatch, places, window_batches
from ...word_tokens import TokenArrays
from .side_by_side import SIDES, side_by_side

_CGROUP = Path("/sys/fs/cgroup")
_SLOWER = ["SkipLayerNormFusion"]  # On a CPU, the fused kernel takes several times as long as its two parts.
_CALL_TOKENS = 16  # One more batch costs about as much as this many tokens of padding.


class GraphSpec(TypedDict):
    """An exported transformer, as an entry of `config.encoders`."""

    kind: str
    file: str
    width: int
    window: int
    pad_id: int


def require(name: str) -> ModuleType:
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")  # Unasked, ONNX Runtime reports to its makers.
    try:
        return importlib.import_module(name)
    except ImportError:
        raise ValueError(f"ONNX needs {name}: install the extra, with pip install 'localcrf[onnx]'.") from None


def _quota() -> float:
    """Return the cores that a container may keep busy, under either version of cgroups."""
    for names in (["cpu.max"], ["cpu/cpu.cfs_quota_us", "cpu/cpu.cfs_period_us"]):
        with suppress(OSError, ValueError):  # With no limit, the quota is `max` or -1.
            quota, period = map(int, " ".join((_CGROUP / name).read_text() for name in names).split())
            return math.ceil(quota / period) if quota > 0 else math.inf
    return math.inf


def usable_threads() -> int:
    """`OMP_NUM_THREADS`, or else the cores that this process may use."""
    asked = os.environ.get("OMP_NUM_THREADS", "")
    if asked.isdecimal() and int(asked):
        return int(asked)
    usable = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return int(min(usable, _quota(), max(psutil.cpu_count(logical=False) or usable, SIDES)))


class Graph:
    """Two threads may run it at once. With its own, they fill the cores."""

    def __init__(self, path: str) -> None:
        self.path = path
        self.threads = usable_threads()
        runtime = require("onnxruntime")
        options = runtime.SessionOptions()
        options.intra_op_num_threads = max(self.threads - SIDES + 1, 1)
        options.enable_mem_pattern = False
        options.log_severity_level = 3
        options.add_session_config_entry("session.force_spinning_stop", "1")  # The other graphs need the cores.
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
        return Graph, (self.path,)

    def __call__(self, **arrays: np.ndarray) -> np.ndarray:
        return self.session.run(None, {name: arrays[name] for name in self.inputs})[0]


class GraphEncoder:
    gives_scores = False

    def __init__(self, spec: GraphSpec, path: str) -> None:
        self.spec = spec
        self.graph = Graph(path)

    def __call__(self, tokens: TokenArrays) -> np.ndarray:
        states = np.empty((len(tokens.ids), self.spec["width"]), np.float32)

        def read(batch: WindowBatch) -> None:
            real = batch.positions >= 0
            ids = np.where(real, tokens.ids[batch.positions], self.spec["pad_id"])
            output = self.graph(input_ids=ids, attention_mask=real.astype(np.int64))
            states[batch.positions[batch.owned]] = output[batch.owned]

        batches = window_batches(tokens.word, tokens.counts, self.spec["window"], CPU_BATCH, _CALL_TOKENS)
        with side_by_side(min(self.graph.threads, len(batches))) as mapper:
            list(mapper(read, batches))
        return _word_means(states, tokens)


def _word_means(states: np.ndarray, tokens: TokenArrays) -> np.ndarray:
    firsts = tokens.firsts()
    sizes = np.bincount(tokens.word[tokens.word >= 0])
    sums = states[firsts]
    for later in range(1, sizes.max()):
        longer = np.flatnonzero(sizes > later)
        sums[longer] += states[firsts[longer] + later]
    return sums / sizes[:, None].astype(np.float32)


def head_scores(head: Graph, features: np.ndarray, lengths: np.ndarray) -> np.ndarray:
    """Packed features → packed scores, a block of words at a time."""
    before, after = places(lengths)
    blocks = []
    for start in range(0, len(features), BLOCK):
        wide = slice(max(start - REACH, 0), start + BLOCK + REACH)
        scores = head(features=features[wide], words_before=before[wide], words_after=after[wide])
        blocks.append(scores[start - wide.start :][:BLOCK])
    return np.concatenate(blocks)
