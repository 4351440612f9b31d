"""A model's card, from what its run really did. It holds no local path, token or training sentence."""

import json
import os
import platform
import re
import shlex
from collections.abc import Sequence
from importlib.metadata import version
from importlib.resources import files
from pathlib import Path
from typing import Any

import jinja2
import torch
import yaml
from huggingface_hub import EvalResult, ModelCardData

from ..data.files import replacing
from ..inference.tagger import Tagger
from ..training.flags import as_flags

_EXAMPLES = ("Ines Calloway joined Northgate Freight in Rotterdam last spring.",)
_MODEL_LINE = re.compile(r'^MODEL, REVISION = ".*", ".*"$', re.MULTILINE)
_PATHS = ("train_file", "validation_file", "test_file", "incomplete", "covers", "dataset_name", "tokenizer_name")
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
    return bool(re.fullmatch(r"\w[\w.-]*(/[\w.-]+)?", name)) and not Path(name).exists()


def _file_name(path: str) -> str:
    return Path(os.path.abspath(path)).name


def _without_paths(settings: dict[str, Any]) -> dict[str, Any]:
    def shown(name: str, value: Any) -> Any:
        if isinstance(value, list):
            return [shown(name, one) for one in value]
        if name == "model_name_or_path" and (source := re.fullmatch(r"([a-z]{2,}:)(.*)", value)):
            return source[1] + ",".join(map(_file_name, source[2].split(",")))
        if name in ("model_name_or_path", "dataset_name", "tokenizer_name") and _is_hub_name(value):
            return value
        if name == "covers":
            return "=".join([_file_name(value.rpartition("=")[0]), value.rpartition("=")[2]])
        is_path = name in (*_PATHS, "model_name_or_path") or isinstance(value, str) and os.path.exists(value)
        return _file_name(value) if is_path else value

    return {name: shown(name, value) for name, value in settings.items() if not _LEFT_OUT.fullmatch(name)}


def _hardware(device: torch.device) -> str:
    if device.type == "cuda":
        return torch.cuda.get_device_name(device)
    processor = torch.cpu.get_capabilities().get("cpu_name") or platform.machine()
    threads = "1 thread" if torch.get_num_threads() == 1 else f"{torch.get_num_threads()} threads"
    return f"{processor}, {threads}" + ("" if device.type == "cpu" else f", {device.type}")


def _listed(value: str | Sequence[str] | None) -> list[str]:
    return [value] if isinstance(value, str) else list(value or ())


def _widget(model: Any, tokenizer: Any, texts: list[str]) -> list[dict[str, Any]]:
    training = model.training
    found = Tagger.from_model(model, tokenizer)(texts)
    model.train(training)
    outputs = ([{"label": one["entity_group"], **one, "score": round(one["score"], 4)} for one in own] for own in found)
    return [{"text": text, "output": output} for text, output in zip(texts, outputs, strict=True)]


def _render(model: Any, tokenizer: Any, name: str, facts: dict[str, Any]) -> str:
    given = facts.get("settings") or {}
    settings, results, lattice = _without_paths(given), facts.get("results") or {}, model.crf.lattice
    encoders = _listed(given.get("model_name_or_path") or facts.get("finetuned_from") or model._encoder_names)
    bases = [one for one in map(str, encoders) if _is_hub_name(one) and one != "ngrams"]
    on_hub = [one for one in _listed(given.get("dataset_name")) if _is_hub_name(one)]
    datasets = _listed(facts.get("dataset_tags")) or on_hub
    data_names = datasets or _listed(settings.get("dataset_name") or settings.get("train_file")) or ["unnamed"]

    texts = [] if model.needs_pos else _listed(facts.get("widget_examples")) or list(_EXAMPLES)
    widget = _widget(model, tokenizer, texts)

    splits = {"validation": "eval", "test": "predict"}
    names = ("accuracy",) if lattice.plain else ("precision", "recall", "f1", "accuracy")
    scores = {
        split: {metric: results[f"{prefix}_{metric}"] for metric in names}
        for split, prefix in splits.items()
        if f"{prefix}_accuracy" in results
    }
    sources = {split: datasets or _listed(settings.get(f"{split}_file")) or data_names for split in splits}
    index = [
        EvalResult(
            "token-classification",
            sources[split][0],
            ", ".join(sources[split]),
            metric,
            round(value, 4),
            dataset_split=split,
        )
        for split, own in scores.items()
        for metric, value in own.items()
    ]
    metadata = ModelCardData(
        pipeline_tag="token-classification",
        library_name="transformers",
        base_model=bases[0] if len(bases) == 1 else bases or None,
        language=_listed(facts.get("language")) or ["und"],
        license=facts.get("license") or "unknown",
        datasets=datasets or data_names,
        metrics=list(names),
        tags=["localcrf", "crf", *_listed(facts.get("tags"))],
        model_name=name,
        eval_results=index or None,
        widget=widget or None,
        inference=False,
    )
    environment = jinja2.Environment(trim_blocks=True, lstrip_blocks=True, keep_trailing_newline=True)
    environment.filters.update(text=as_text, fenced=fenced, percent=lambda share: f"{100 * share:.2f}")
    last = next((split for split in reversed(scores)), None)
    template = files("localcrf.model_cards").joinpath("template.md.jinja").read_text("utf-8")
    return environment.from_string(template).render(
        # In ASCII, with later lines of a value indented, so that no label can end the front matter.
        metadata=yaml.safe_dump(metadata.to_dict(), sort_keys=False, width=1000),
        name=name,
        model_line=_model_line(name, None),
        config=model.config,
        lattice=lattice,
        encoders=_listed(settings.get("model_name_or_path")) or bases,
        frozen=all(encoder.frozen for encoder in model.encoders),
        data_names=data_names,
        needs_pos=model.needs_pos,
        example=repr((texts or _EXAMPLES)[0]).replace("`", r"\x60"),
        sources=sources,
        widget=widget,
        scores=scores,
        last=last,
        per_type=results.get(f"{splits[last]}_per_type", {}) if last else {},
        results=results,
        command=shlex.join(["localcrf", "train", *as_flags(settings), "--output_dir", name]) if given else None,
        recipe=yaml.safe_dump(settings, sort_keys=False, default_flow_style=None),
        run=facts.get("run"),
        versions={package: version(package) for package in ("localcrf", "transformers", "torch", "accelerate")},
        word_rule=tokenizer.word_rule,
    )


def _model_line(name: str, revision: str | None) -> str:
    return f"MODEL, REVISION = {json.dumps(name)}, {json.dumps(revision or 'main')}".replace("`", "\\x60")


def with_repository(card: str, repo_id: str, revision: str | None) -> str:
    """The card, with its snippet loading from the repository."""
    return _MODEL_LINE.sub(lambda _: _model_line(repo_id, revision), card)


def plain_card(model: Any, tokenizer: Any, repo_id: str) -> str:
    """For a model that was saved without a run's record."""
    return _render(model, tokenizer, repo_id.rpartition("/")[2], {})


def write_card(trainer: Any, **facts: Any) -> None:
    args, state = trainer.args, trainer.state
    evaluations = [log for log in state.log_history if "eval_accuracy" in log]
    kept = state.best_global_step if args.load_best_model_at_end else state.global_step
    facts.setdefault("results", next((log for log in evaluations if log["step"] == kept), {}))
    facts["run"] = {
        "epochs": f"{round(state.epoch or 0, 1):g}",
        "steps": state.global_step,
        "precision": "bf16" if args.bf16 else "fp16" if args.fp16 else "fp32",
        "processes": args.world_size,
        "hardware": _hardware(args.device),
        "seed": args.seed,
    }
    model = trainer.accelerator.unwrap_model(trainer.model)
    tokenizer = trainer.processing_class or trainer.data_collator.tokenizer
    card = _render(model, tokenizer, facts.get("model_name") or _file_name(args.output_dir), facts)
    with replacing(Path(args.output_dir, "README.md")) as path:
        path.write_text(card, "utf-8", "replace")
