"""A model's card, from what its run really did. It holds no local path, token or training sentence."""

import json
import os
import re
import shlex
import unicodedata
from collections.abc import Mapping, Sequence
from importlib.metadata import requires, version
from importlib.resources import files
from pathlib import Path
from typing import Any

import jinja2
import yaml
from huggingface_hub import EvalResult, ModelCardData

from ..data.documents import Document
from ..data.fields.cells import describe
from ..data.type_lists import plain_name
from ..inference.backends.contract import Backend
from ..inference.backends.onnx import OnnxBackend
from ..inference.backends.pytorch import TorchBackend
from ..inference.predictor import Predictor
from ..modeling_localcrf import LocalCRFPreTrainedModel
from ..scoring.cell_scores import table_lines
from ..scoring.tallies import format_score
from ..storage.finding_models import HUB_NAME
from ..storage.safe_writing import replacing
from ..tagger_settings import is_shared_alike
from ..tokenization_localcrf import LocalCRFTokenizer
from .licences import licence_id
from .run_record import Flags, RunRecord, as_flags

_EXAMPLE = "Ines Calloway joined Northgate Freight in Rotterdam last spring."
_IN_THE_EXAMPLE = {"person", "organization", "organisation", "company", "location", "city"}
_MODEL_LINE = re.compile(r'^MODEL, REVISION = ".*", ".*"$', re.MULTILINE)
_PATHS = (
    "train_file",
    "weak_train_file",
    "validation_file",
    "test_file",
    "incomplete",
    "documents",
    "unlabeled_file",
    "gazetteer",
    "patterns",
    "prior",
)
# They say where things lie or who we are, and do not change the model.
_LEFT_OUT = re.compile(
    r".*(_dir|token|_cache)|hub_.*|push_to_hub|resume_from_checkpoint|run_name|project|trackio.*|widget.*"
)


def as_text(value: object) -> str:
    """Markdown that shows `value` as it is, in a paragraph or a table's cell."""
    return re.sub(r"[^\w .,/+-]|_|^[-+]|(?<=www)\.", lambda match: f"&#{ord(match[0])};", " ".join(str(value).split()))


def fenced(text: str, language: str) -> str:
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
    return f"{fence}{language}\n{text.rstrip()}\n{fence}"


def _is_hub_name(name: str) -> bool:
    return bool(HUB_NAME.fullmatch(name)) and not Path(name).exists()


def _file_name(path: str | Path) -> str:
    return Path(os.path.abspath(path)).name


def _public_name(name: str) -> str:
    """An encoder's or a data set's: its name on the Hub, or its files without their folders."""
    if source := re.fullmatch(r"([a-z]{2,}:)(.*)", name):
        return source[1] + ",".join(map(_file_name, source[2].split(",")))
    return name if _is_hub_name(name) else _file_name(name)


def _dataset_id(name: str) -> str:
    """The Hub refuses a card whose data set has other characters than an id may have."""
    if name.isascii() and HUB_NAME.fullmatch(name):
        return name
    plain = unicodedata.normalize("NFKD", name).encode("ascii", "ignore").decode()
    return re.sub(r"[^\w.]+", "-", plain).strip("-.")[:96] or "unnamed"


def _languages(codes: Sequence[str]) -> dict[str, Any]:
    """The Hub takes ISO 639 codes as `language`, and those with a region or a script under a key of their own."""
    parts = [re.split("[-_]", code) for code in codes]
    plain = list(dict.fromkeys(own[0].lower() for own in parts))
    longer = list(dict.fromkeys("-".join([own[0].lower(), *own[1:]]) for own in parts if own[1:]))
    return {"language": plain or ["und"], "language_bcp47": longer or None}


def _lowest(package: str) -> str:
    """The oldest version that localcrf runs on."""
    needed = "\n".join(requires("localcrf") or ())
    return re.findall(rf"^{package}\b.*>=([\d.]+)", needed, re.MULTILINE)[0]


def _without_paths(flags: Flags) -> dict[str, object]:
    def shown(name: str, value: object) -> object:
        if isinstance(value, list):
            return [shown(name, one) for one in value]
        if not isinstance(value, str):
            return value
        if name in ("model_name_or_path", "teacher", "dataset_name", "tokenizer_name"):
            return _public_name(value)
        if name == "covers":
            return "=".join([_file_name(value.rpartition("=")[0]), value.rpartition("=")[2]])
        return _file_name(value) if name in _PATHS or os.path.exists(value) else value

    return {name: shown(name, value) for name, value in flags.items() if not _LEFT_OUT.fullmatch(name)}


def _own_examples(backend: Backend) -> list[str]:
    """Our sentence suits only an English model of tags, or of the usual names."""
    label_set = backend.model.label_set
    has_usual_types = any(plain_name(kind) in _IN_THE_EXAMPLE for kind in label_set.types)
    suits = backend.tokenizer.language == "en" and not backend.model.config.fields
    return [_EXAMPLE] * (suits and (has_usual_types or label_set.plain))


def _widget(backend: Backend, texts: list[str]) -> list[dict[str, object]]:
    rows = [row for block in Predictor(backend).read(map(Document.from_text, texts)) for row in block.rows()]
    outputs = ([{"label": x["entity_group"], **x, "score": round(x["score"], 4)} for x in row.entities] for row in rows)
    return [{"text": text, "output": output} for text, output in zip(texts, outputs, strict=True)]


def _origins(record: RunRecord, encoder_names: Sequence[str]) -> dict[str, Any]:
    """The template's values for what the model was made from, and how."""
    data = record.data
    earlier = record.earlier
    flags = _without_paths(record.flags)
    encoders = record.encoders or encoder_names
    bases = [one for one in encoders if _is_hub_name(one) and one != "ngrams"]
    if earlier:
        encoders = earlier.base_models
        bases = [earlier.hub_name] if earlier.hub_name else list(encoders)
        flags["model_name_or_path"] = [earlier.hub_name or "EARLIER_TAGGER"]
    dataset = [data.dataset] if data and data.dataset else []
    datasets = list(record.details.dataset_tags) or list(filter(_is_hub_name, dataset))
    return {
        "bases": bases,
        "encoders": list(map(_public_name, encoders)) if data else bases,
        "datasets": datasets,
        "data": data,
        "data_names": datasets or list(map(_file_name, dataset or (data.files if data else ()))) or ["unnamed"],
        "labelling_models": list(map(_public_name, data.labelling_models)) if data else [],
        "earlier": earlier,
        "earlier_data": [one for one in (*earlier.datasets, *earlier.files) if one != "unnamed"] if earlier else [],
        "by_rules": "teacher" not in flags and bool(flags.keys() & {"gazetteer", "patterns"}),
        "flags": flags,
        "recipe": yaml.safe_dump(flags, sort_keys=False, default_flow_style=None),
    }


def _scores(record: RunRecord, plain: bool, origins: Mapping[str, Any]) -> dict[str, Any]:
    """The template's values for how good the model is."""
    splits = {split: own for split, own in (("validation", record.validation), ("test", record.test)) if own}
    metrics = ["accuracy"] if plain else ["precision", "recall", "f1", "accuracy"]
    last = next(reversed(splits), None)
    return {
        "metrics": metrics,
        "scores": {split: {metric: own.headline[metric] for metric in metrics} for split, own in splits.items()},
        "sources": {
            split: origins["datasets"] or list(map(_file_name, own.files)) or origins["data_names"]
            for split, own in splits.items()
        },
        "last": last,
        "overall": {split: format_score(own.overall) for split, own in splits.items() if own.overall},
        "parts": {name: format_score(own) for name, own in splits[last].parts.items()} if last else {},
        "cells": table_lines(table) if last and (table := splits[last].table) else [],
        "per_type": splits[last].per_type if last else {},
    }


def _front_matter(record: RunRecord, values: Mapping[str, Any]) -> str:
    """In ASCII, with later lines of a value indented, so that no label can end it."""
    sources = values["sources"]
    bases = values["bases"]
    index = [
        EvalResult(
            task_type="token-classification",
            dataset_type=_dataset_id(values["datasets"][0]) if values["datasets"] else "unpublished",
            dataset_name=", ".join(sources[split]),
            metric_type=metric,
            metric_value=round(value, 4),
            dataset_split=split,
        )
        for split, own in values["scores"].items()
        if not (record.data and record.data.dev_method == "agreement")  # The Hub would show it as accuracy.
        for metric, value in own.items()
    ]
    earlier = record.earlier
    own_files = [] if values["datasets"] else [one for one in values["data_names"] if one != "unnamed"]
    metadata = ModelCardData(
        pipeline_tag="token-classification",
        library_name="onnx" if values["exported"] else "transformers",
        base_model=bases[0] if len(bases) == 1 else bases or None,
        **_languages([*(earlier.languages if earlier else ()), *record.details.language]),
        license=licence_id(record.details.license) if record.details.license else values["prior_license"] or "unknown",
        datasets=list(dict.fromkeys(map(_dataset_id, [*(earlier.datasets if earlier else ()), *values["datasets"]])))
        or None,
        training_files=list(dict.fromkeys([*(earlier.files if earlier else ()), *own_files])) or None,
        metrics=values["metrics"],
        tags=["localcrf", "crf", *record.details.tags],
        model_name=values["name"],
        eval_results=index or None,
        widget=values["widget"] or None,
        inference=False,
    )
    return yaml.safe_dump(metadata.to_dict(), sort_keys=False, width=1000)


def markdown_templates() -> jinja2.Environment:
    environment = jinja2.Environment(trim_blocks=True, lstrip_blocks=True, keep_trailing_newline=True)
    environment.filters.update(text=as_text, fenced=fenced, percent=lambda share: f"{100 * share:.2f}")
    return environment


def _render(backend: Backend, name: str, record: RunRecord) -> str:
    model = backend.model
    in_torch = backend.model if isinstance(backend, TorchBackend) else None
    texts = [] if model.needs_pos else list(record.details.widget_examples or _own_examples(backend))
    values = _origins(record, in_torch.encoder_names if in_torch else ())
    values |= _scores(record, model.label_set.plain, values)
    values |= {"name": name, "widget": _widget(backend, texts), "exported": in_torch is None}
    prior = model.config.entity_prior
    values |= {
        "shared_alike": prior and is_shared_alike(prior),
        "prior_license": prior and licence_id(prior["licence"]),
    }
    template = files("localcrf.model_cards").joinpath("template.md.jinja").read_text("utf-8")
    return (
        markdown_templates()
        .from_string(template)
        .render(
            **values,
            metadata=_front_matter(record, values),
            model_line=model_line(name, None),
            config=model.config,
            fields={one["name"]: describe(one) for one in model.config.fields or ()},
            int8=isinstance(backend, OnnxBackend) and backend.model.int8,
            label_set=model.label_set,
            frozen=in_torch and in_torch.is_frozen,
            needs_pos=model.needs_pos,
            lowest={package: _lowest(package) for package in ("transformers", "torch")},
            example=repr(texts[0] if texts else "Your text goes here.").replace("`", r"\x60"),
            layers={name: tiers[0].lattice for name, tiers in model.annotation_layers.items() if name is not None},
            nested=any(tiers[1:] for tiers in model.annotation_layers.values()),
            command=shlex.join(["localcrf", "train", *as_flags(values["flags"]), "--output_dir", name]),
            cost=record.cost,
            versions={package: version(package) for package in ("localcrf", "transformers", "torch", "accelerate")},
            word_rule=backend.tokenizer.word_rule,
        )
    )


def model_line(name: str, revision: str | None) -> str:
    return f"MODEL, REVISION = {json.dumps(name)}, {json.dumps(revision or 'main')}".replace("`", "\\x60")


def with_repository(card: str, repo_id: str, revision: str | None) -> str:
    """The card, with its snippet loading from the repository."""
    return _MODEL_LINE.sub(lambda _: model_line(repo_id, revision), card)


def card_without_a_run(backend: Backend, repo_id: str) -> str:
    """Write a card for a model that was saved without a run's record."""
    return _render(backend, repo_id.rpartition("/")[2], RunRecord())


def write_card(
    model: LocalCRFPreTrainedModel,
    tokenizer: LocalCRFTokenizer,
    folder: Path,
    record: RunRecord,
    name: str | None = None,
) -> None:
    training = model.training
    card = _render(TorchBackend(model, tokenizer), name or _file_name(folder), record)
    model.train(training)
    with replacing(folder / "README.md") as path:
        path.write_text(card, "utf-8", "replace")
