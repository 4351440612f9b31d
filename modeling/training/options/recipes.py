"""Recipes, and the one for a run that names no model."""

import logging
from collections.abc import Callable, Mapping, Sequence
from importlib.resources import files
from pathlib import Path

import yaml

from ...inference.backends.devices import has_accelerator
from .languages import BY_CHARACTER, MULTILINGUAL, encoder_for
from .parser import TrainParser
from .run_options import Options, Values, with_flags

logger = logging.getLogger(__name__)

RECIPES = Path(str(files("localcrf.recipes").joinpath("balanced.yaml"))).parent

# An option, and the one from an earlier recipe that it makes void.
_OUTDATES = {"model_name_or_path": "layers", "tuned_layers": "freeze_encoder", "freeze_encoder": "tuned_layers"}
_FROZEN_WORDS = 5_000  # With fewer annotated ones, tuning adds nothing to a prior.
_SMALL_WORDS = 20_000
_TUNED_WORDS = 100_000
# A small corpus gets more epochs.
_EPOCHS: dict[str, Callable[[int], int]] = {
    "small": lambda words: max(round(32_000 / words), 3),
    "gentle": lambda words: round(450 / words**0.5),
}


def recipe_file(name: str) -> Path:
    path = next((path for path in (Path(name), RECIPES / name, RECIPES / f"{name}.yaml") if path.is_file()), None)
    if path is None:
        raise ValueError(f"{name}: no such recipe; name a YAML file, or a built-in one such as balanced.")
    return path


def read_recipe(name: str) -> Values:
    path = recipe_file(name)
    try:
        # Every value stays text, as on a command line: YAML would read `no` as false and `010` as 8.
        recipe = yaml.load(path.read_bytes(), yaml.BaseLoader) or {}
        if not isinstance(recipe, dict):
            raise ValueError("a recipe has one `flag: value` a line.")
        recipe = {key.lstrip("-").lower(): value for key, value in recipe.items() if value not in ("", "null", "~")}
        return TrainParser().from_mapping(recipe)
    except (yaml.YAMLError, ValueError, RecursionError) as error:
        raise ValueError(f"{name}: {error} (It was read as a recipe. Training data goes after --train_file.)") from None


def merged(sources: Sequence[Mapping[str, object]]) -> Values:
    values: Values = {}
    for source in sources:
        for name, outdated in _OUTDATES.items():
            if source.get(name):
                values.pop(outdated, None)
        values |= source
    return values


def _asks_to_tune(options: Options) -> bool:
    given = options.given
    return any(map(given.get, ("tuned_layers", "learning_rate", "try_frozen"))) or not given.get("freeze_encoder", True)


def _default_name(options: Options, words: int, true_words: int, has_prior: bool) -> str:
    """The encoder is tuned where that helps and is quick, or where a flag is about tuning it."""
    given = options.given
    if options.model.tuned_layers:
        return "balanced"
    is_large = words > _TUNED_WORDS
    on_cpu = options.trainer.use_cpu or not has_accelerator()
    if is_large and not options.data.types:
        return "balanced" if given.get("freeze_encoder", on_cpu) else "tuned"
    if has_prior:
        is_worth_tuning = true_words >= _FROZEN_WORDS and (true_words <= _TUNED_WORDS or not on_cpu)
        is_frozen = given.get("freeze_encoder", not (is_worth_tuning or _asks_to_tune(options)))
        return "quick" if is_frozen else "gentle" if words < _SMALL_WORDS else "steady"
    return "balanced" if given.get("freeze_encoder") else "small" if words < _SMALL_WORDS else "tuned"


def with_default_recipe(
    options: Options,
    words: int,
    language: str,
    finds_entities: bool = True,
    true_words: int | None = None,
    has_sheet: bool = False,
) -> Options:
    """For a run that names no model. `true_words` are those of the `words` that people annotated, if not all are."""
    if options.model.model_name_or_path:
        return options
    encoder = encoder_for([language, *(options.run.language or ())])
    encoder = MULTILINGUAL if encoder and (options.data.types or has_sheet) else encoder  # Names need a prior.
    has_prior = finds_entities and encoder != BY_CHARACTER and options.model.prior.lower() != "none"
    name = _default_name(options, words, words if true_words is None else true_words, has_prior)
    name = "fields" if has_sheet and has_prior and not _asks_to_tune(options) else name
    recipe = read_recipe(str(RECIPES / f"{name}.yaml"))
    if name in _EPOCHS:
        recipe["num_train_epochs"] = float(min(_EPOCHS[name](max(words, 1)), 20))
    if encoder:
        recipe["model_name_or_path"] = [encoder]
    chosen = name, recipe["model_name_or_path"][0], f"{words:,}", language
    logger.info("No model was named, so the recipe is %s over %s, for %s training words in the language %s.", *chosen)
    values = merged([recipe, options.given])
    return with_flags(options, {name: value for name, value in values.items() if name not in options.given})
