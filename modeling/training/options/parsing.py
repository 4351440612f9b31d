"""A command line, or Python's keywords → `Options`."""

import logging
from collections.abc import Mapping, Sequence

from .checks import check_combinations, check_values
from .flags import NEEDLESS, DataFlags, ModelFlags, RunFlags, TrainerFlags
from .parser import TrainParser
from .recipes import merged, read_recipe, recipe_file
from .run_options import Options, Values, with_flags

logger = logging.getLogger(__name__)


def parse(argv: Sequence[str]) -> Options:
    """The recipes come first."""
    count = next((index for index, word in enumerate(argv) if word.startswith("-")), len(argv))
    return _options(argv[:count], TrainParser().from_command_line(argv[count:]))


def from_keywords(recipes: Sequence[str], keywords: Mapping[str, object]) -> Options:
    """An empty list means the same as False."""
    given = {name: False if isinstance(own, list | tuple) and not own else own for name, own in keywords.items()}
    return _options(recipes, TrainParser().from_mapping(given))


def _options(recipes: Sequence[str], flags: Values) -> Options:
    values = merged([*map(read_recipe, recipes), flags])
    for name in sorted(values.keys() & NEEDLESS):
        del values[name]
        logger.warning("--%s is not needed here, and has no effect.", name)
    check_values(values)
    check_combinations(values)
    defaults = Options(
        model=ModelFlags(),
        data=DataFlags(),
        run=RunFlags(),
        trainer=TrainerFlags(""),
        given={},
        recipe_files=list(map(recipe_file, recipes)),
    )
    return with_flags(defaults, values)
