"""Writes a tagger's transformers and head as ONNX graphs for input of any length."""

import json
import logging
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import cast

import torch
from safetensors.torch import save
from torch import Tensor, nn

from ...configuration_localcrf import LocalCRFConfig
from ...crf import CRF
from ...encoder_transformer import TransformerEncoder
from ...modeling_localcrf import LocalCRFPreTrainedModel
from ...storage.finding_models import EXPORTED
from ...storage.fingerprints import sha256
from ...tagger_settings import settings_of
from ...tokenization_localcrf import LocalCRFTokenizer
from ...word_encoder import EncoderSpec
from ..backends.onnx import REST_FILE, head_file
from ..backends.onnx_graphs import GraphSpec, require
from .quantising import quantise

_WITH_ATTENTION = 23  # The first opset that has attention as one operator, which is quicker than its parts.


class _Function(nn.Module):
    """A function of a module, as the module that the exporter wants."""

    def __init__(self, owner: nn.Module, function: Callable[..., Tensor]) -> None:
        super().__init__()
        self.owner = owner
        self.function = function

    def forward(self, *inputs: Tensor) -> Tensor:
        return self.function(self.owner, *inputs)


def _write_graph(
    function: _Function, inputs: dict[str, Tensor], axes: tuple[str, ...], output: str, path: Path, opset: int = 21
) -> None:
    """The inputs' first `axes` may have any size."""
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    with warnings.catch_warnings(action="ignore"), torch.no_grad():
        try:
            program = torch.onnx.export(
                function.eval(),
                tuple(inputs.values()),
                input_names=list(inputs),
                output_names=[output],
                dynamic_shapes=(tuple(dict(enumerate(axes)) for _ in inputs),),
                opset_version=opset,
                optimize=False,
                verbose=False,
            )
        except torch.onnx.OnnxExporterError as error:
            cause = str(error.__cause__ or error).strip().partition("\n")[0]
            raise ValueError(f"torch cannot export this model's {path.stem} ({cause}); use it as it is.") from error
    assert program is not None
    # The exporter's own would also fuse rotary embeddings, into an operator that fails on a batch of several texts.
    require("onnxscript.optimizer").optimize_ir(program.model)
    for node in program.model.graph.all_nodes():
        node.metadata_props.clear()  # Stack traces, with the paths of this machine.
    program.save(path)


def _write_encoder(encoder: TransformerEncoder, path: Path, int8: bool) -> GraphSpec:
    if int8:
        quantise(encoder)
    mask = torch.ones(3, 7, dtype=torch.long).tril(4)
    inputs = {"input_ids": mask + 4, "attention_mask": mask}
    _write_graph(
        _Function(encoder, TransformerEncoder.read), inputs, ("windows", "tokens"), "states", path, _WITH_ATTENTION
    )
    return GraphSpec(kind="onnx", file=path.name, width=encoder.width, window=encoder.window, pad_id=encoder.pad_id)


def write_classifier(model: nn.Module, path: Path) -> None:
    """Write an ordinary token classifier, with the inputs and the output that transformers.js expects."""
    require("onnxscript")
    mask = torch.ones(3, 7, dtype=torch.long).tril(4)
    logits = _Function(model, lambda own, ids, mask: own(input_ids=ids, attention_mask=mask).logits)
    _write_graph(
        logits, {"input_ids": mask + 4, "attention_mask": mask}, ("batch_size", "sequence_length"), "logits", path
    )


def _write_head(crf: CRF, path: Path) -> None:
    def scores(crf: CRF, features: Tensor, before: Tensor, after: Tensor) -> Tensor:
        assert crf.head is not None and crf.scaler is not None
        return crf.head(crf.scaler(features), before, after)

    assert crf.scaler is not None
    features = torch.zeros(7, len(crf.scaler.mean))
    inputs = {"features": features, "words_before": torch.arange(7), "words_after": torch.arange(6, -1, -1)}
    _write_graph(_Function(crf, scores), inputs, ("words",), "scores", path)


def write_export(model: LocalCRFPreTrainedModel, tokenizer: LocalCRFTokenizer, folder: Path, int8: bool) -> None:
    """Write an export's files. With `int8`, `model` is of no use afterwards."""
    require("onnxruntime")
    require("onnxscript")
    if not any(isinstance(encoder, TransformerEncoder) for encoder in model.encoders):
        raise ValueError("This model has no transformer, so ONNX would not speed it up; use it as it is.")
    specs: list[EncoderSpec] = []
    rest = {name: value for name, value in model.state_dict().items() if ".transitions." in name}
    for number, encoder in enumerate(model.encoders):
        if isinstance(encoder, TransformerEncoder):
            specs.append(cast(EncoderSpec, _write_encoder(encoder, folder / f"encoder-{number}.onnx", int8)))
        else:
            specs.append(encoder.spec)
            rest |= encoder.state_dict(prefix=f"encoders.{number}.")
    for tier, crf in enumerate(model.crfs):
        if int8:
            quantise(crf)
        _write_head(crf, folder / head_file(tier))
    (folder / REST_FILE).write_bytes(save(rest))

    # It lists the files, and tells `localcrf tag` one export from another when it resumes.
    sums = {path.name: sha256(path) for path in sorted(folder.iterdir())}
    config = LocalCRFConfig(specs, model.label_set.labels, int8=int8, sha256=sums, **settings_of(model.config))
    tokenizer.save_pretrained(folder)
    text = json.dumps(config.to_diff_dict() | {"model_type": EXPORTED}, indent=2)
    (folder / "config.json").write_text(text + "\n", encoding="utf-8")
