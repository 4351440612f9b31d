"""Recipes and flags → the typed settings of a run; and the recipe for a run that names no model."""

import argparse
import difflib
import logging
import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from importlib.resources import files
from pathlib import Path
from typing import Any, NoReturn

import yaml
from transformers import HfArgumentParser, TrainingArguments
from transformers.hf_argparser import string_to_bool

from ..data.reading import files_read
from ..hub.run_record import Flags, as_flags
from .languages import encoder_for
from .run_flags import NEEDLESS, DataFlags, ModelFlags, RunFlags, TrainerFlags
from .time_budget import seconds_in

logger = logging.getLogger(__name__)

RECIPES = Path(str(files("localcrf.recipes").joinpath("balanced.yaml"))).parent

_USAGE = "%(prog)s [RECIPE ...] --train_file FILE --output_dir FOLDER [--flag VALUE ...]"
_ABOUT = """Train a tagger. A recipe is a YAML file of flags, or the name of a built-in one: fast, balanced,
small, tuned, accurate or gpu. Later recipes override earlier ones, and flags override them all. docs/training.md gives
the defaults that differ from those of TrainingArguments."""
_POSITIVE = (
    *("head_width", "passage_words", "max_seq_length", "entity_rate", "num_train_epochs", "max_train_samples"),
    *("per_device_train_batch_size", "per_device_eval_batch_size", "gradient_accumulation_steps", "tuned_layers"),
)
# A setting, and the one from an earlier recipe that it makes void.
_OUTDATES = {"model_name_or_path": "layers", "tuned_layers": "freeze_encoder", "freeze_encoder": "tuned_layers"}
_LISTS_OR_SWITCHES = ("incomplete", "drop_types")  # With no value, they apply to all.
_SMALL_WORDS, _TUNED_WORDS = 20_000, 100_000
_TUNING_WORDS = 32_000  # A small corpus gets more epochs, to read about so many.


_Parsed = dict[str, Any]  # As argparse gives it. It goes no further than this file.


@dataclass(frozen=True)
class Settings:
    model: ModelFlags
    data: DataFlags
    run: RunFlags
    trainer: TrainerFlags
    given: Flags = field(repr=False)  # Only what the recipes and flags set.
    self_taught: bool = False  # Its teachers have learnt from the same annotated data.
    recipe_files: Sequence[Path] = ()


def input_files(settings: Settings) -> list[Path]:
    """The files that a run reads, but for models."""
    data = settings.data
    lists = data.train_file, data.validation_file, data.test_file, data.unlabeled_file, [data.gazetteer, data.patterns]
    paths = [data.locate(name) for names in lists for name in names or () if name]
    files = [Path(file) for path in paths if path.exists() for file in files_read(str(path))]
    return [*settings.recipe_files, *files]


def _with_flags(settings: Settings, flags: _Parsed) -> Settings:
    """The settings with these flags changed, and all else as it was."""
    rest = dict(flags)

    def own(kind: type) -> _Parsed:
        return {one.name: rest.pop(one.name) for one in fields(kind) if one.name in rest}

    return replace(
        settings,
        model=replace(settings.model, **own(ModelFlags)),
        data=replace(settings.data, **own(DataFlags)),
        run=replace(settings.run, **own(RunFlags)),
        trainer=replace(settings.trainer, **own(TrainerFlags), others={**settings.trainer.others, **rest}),
        given={**settings.given, **flags},
    )


class _Parser(HfArgumentParser):
    def __init__(self) -> None:
        kinds = [ModelFlags, DataFlags, RunFlags, TrainingArguments]
        style = argparse.RawDescriptionHelpFormatter
        super().__init__(
            kinds, prog="localcrf train", usage=_USAGE, description=_ABOUT, allow_abbrev=False, formatter_class=style
        )
        for name in NEEDLESS:
            self.add_argument(f"--{name}", nargs="?", help=argparse.SUPPRESS)
        for action in self._actions:
            action.default = argparse.SUPPRESS
            if action.type is string_to_bool:  # Those whose default is None would demand a value.
                action.nargs, action.const = "?", True
        for name in _LISTS_OR_SWITCHES:
            self._option_string_actions[f"--{name}"].nargs = "*"
        resume = self._option_string_actions["--resume_from_checkpoint"]
        resume.nargs, resume.const = "?", "last"

    def error(self, message: str) -> NoReturn:
        raise ValueError(message)

    def given(self, flags: Sequence[str]) -> _Parsed:
        known, unknown = self.parse_known_args(flags)
        if unknown:
            close = difflib.get_close_matches(unknown[0].partition("=")[0], self._option_string_actions, 1)
            hint = f"did you mean {close[0]}?" if close else "see --help. Recipes come before the flags."
            raise ValueError(f"Unknown flag {unknown[0].partition('=')[0]}; {hint}")
        given = vars(known)
        for name in given.keys() & _LISTS_OR_SWITCHES:
            given[name] = {"true": [], "false": None}.get(" ".join(given[name]).lower(), given[name])
        return given

    def is_switch(self, name: str) -> bool:
        """Whether a flag may be given with no value, and turned off with `false`."""
        action = self._option_string_actions.get(f"--{name}")
        return action is None or action.const is not None or name in _LISTS_OR_SWITCHES


def keyword_flags(keywords: Mapping[str, object]) -> list[str]:
    """Python's keywords as a command line. False and an empty list turn a switch off, and leave any other flag out."""
    parser = _Parser()
    off = [name for name, value in keywords.items() if value is False or isinstance(value, list | tuple) and not value]
    return as_flags({**keywords, **{name: False if parser.is_switch(name) else None for name in off}})


def _recipe_file(name: str) -> Path:
    path = next((path for path in (Path(name), RECIPES / name, RECIPES / f"{name}.yaml") if path.is_file()), None)
    if path is None:
        raise ValueError(f"{name}: no such recipe; name a YAML file, or a built-in one such as balanced.")
    return path


def _recipe(name: str, parser: _Parser) -> _Parsed:
    path = _recipe_file(name)
    try:
        # Every value stays text, as on a command line: YAML would read `no` as false and `010` as 8.
        recipe = yaml.load(path.read_bytes(), yaml.BaseLoader) or {}
        if not isinstance(recipe, dict):
            raise ValueError("a recipe has one `flag: value` a line.")
        recipe = {key.lstrip("-").lower(): value for key, value in recipe.items() if value not in ("", "null", "~")}
        return parser.given(as_flags(recipe))
    except (yaml.YAMLError, ValueError, RecursionError) as error:
        raise ValueError(f"{name}: {error}") from None


def _merged(sources: Sequence[Mapping[str, object]]) -> _Parsed:
    settings: _Parsed = {}
    for source in sources:
        for name, outdated in _OUTDATES.items():
            if source.get(name):
                settings.pop(outdated, None)
        settings |= source
    return settings


def with_default_recipe(settings: Settings, words: int, language: str) -> Settings:
    """If no model is named: `small` or `tuned`, unless the training data is too much to fine-tune on quickly."""
    if settings.model.model_name_or_path:
        return settings
    frozen = settings.given.get("freeze_encoder", words > _TUNED_WORDS)
    tune = not (frozen or settings.model.tuned_layers)
    name = "balanced" if not tune else "small" if words < _SMALL_WORDS else "tuned"
    recipe = _recipe(str(RECIPES / f"{name}.yaml"), _Parser())
    if name == "small":
        recipe["num_train_epochs"] = float(min(max(round(_TUNING_WORDS / words), 3), 20))
    if encoder := encoder_for([language, *(settings.run.language or ())]):
        recipe["model_name_or_path"] = [encoder]
    chosen = name, recipe["model_name_or_path"][0], f"{words:,}", language
    logger.info("No model was named, so the recipe is %s over %s, for %s training words in the language %s.", *chosen)
    merged = _merged([recipe, settings.given])
    return _with_flags(settings, {name: value for name, value in merged.items() if name not in settings.given})


def parse(argv: Sequence[str]) -> Settings:
    parser = _Parser()
    count = next((index for index, word in enumerate(argv) if word.startswith("-")), len(argv))
    settings = _merged([*(_recipe(name, parser) for name in argv[:count]), parser.given(argv[count:])])
    if settings.get("freeze_encoder") and settings.get("tuned_layers"):
        raise ValueError("--freeze_encoder tunes no layer; give it or --tuned_layers, not both.")
    for name in NEEDLESS:
        if settings.pop(name, ...) is not ...:
            logger.warning("--%s is not needed here, and has no effect.", name)
    for name, value in settings.items():
        if name in _POSITIVE and not 0 < value < math.inf:
            raise ValueError(f"--{name} must be above 0, but is {value}.")
        if (
            name.endswith(("learning_rate", "_split", "_samples", "l2", "momentum", "_width", "_words"))
            and not 0 <= value < math.inf
        ):
            raise ValueError(f"--{name} must be 0 or more, but is {value}.")
    if "time_budget" in settings:
        seconds_in(settings["time_budget"])
    if "output_dir" not in settings:
        raise ValueError("Give --output_dir, the folder for the model.")
    layers = settings.get("label_column_name", ())
    if len(set(layers)) < len(layers):
        raise ValueError("--label_column_name names a layer twice.")
    if (settings.get("nested") or layers[1:]) and (taught := settings.keys() & {"teacher", "unlabeled_file"}):
        raise ValueError(f"--{min(taught)} is for one layer of spans that do not nest; leave it out.")
    for name in ("gazetteer", "patterns", "unit"):
        if name in settings and "unlabeled_file" not in settings:
            raise ValueError(f"--{name} is for unlabelled text; give --unlabeled_file.")
    if "swapped_words" in settings and not settings.keys() & {"teacher", "unlabeled_file"}:
        raise ValueError("--swapped_words makes text for a teacher to label; give --teacher or --unlabeled_file.")
    if settings.get("nesterov_momentum") and settings.get("optim") != "sgd":
        raise ValueError("--nesterov_momentum needs --optim sgd.")
    if settings.get("label_smoothing_factor"):
        raise ValueError("--label_smoothing_factor applies to single words' labels, and a CRF has no such loss.")
    for code in settings.get("language", ()):
        if not re.fullmatch(r"[a-z]{2,3}([-_][a-z0-9]{2,8})*|multilingual|code", code, re.IGNORECASE):
            raise ValueError(f"--language takes codes such as en or pt-BR, but got {code!r}.")
    recipe_files = list(map(_recipe_file, argv[:count]))
    defaults = Settings(ModelFlags(), DataFlags(), RunFlags(), TrainerFlags(""), {}, recipe_files=recipe_files)
    return _with_flags(defaults, settings)
