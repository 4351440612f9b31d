"""The flags of `localcrf train`: their types, their help, and how a value becomes typed."""

import argparse
import difflib
import os
from collections.abc import Mapping, Sequence
from enum import Enum
from typing import NoReturn

from transformers import HfArgumentParser, TrainingArguments
from transformers.hf_argparser import string_to_bool

from ...data.problems import quote
from .flags import NEEDLESS, DataFlags, ModelFlags, RunFlags
from .run_options import Values

_USAGE = "%(prog)s [RECIPE ...] [--types NAME ...] [--train_file FILE] --output_dir FOLDER [--flag VALUE ...]"
_ABOUT = """Train a tagger. A recipe is a YAML file of flags, or the name of a built-in one. With none, the run
chooses its own settings; `fast` tags the most words a second, and `accurate` has the best F1 on a large corpus.
Flags override recipes. With --types and no file, the tagger comes from the names of its types alone."""
_COMMON = (
    *("types", "train_file", "validation_file", "test_file", "output_dir", "overwrite_output_dir", "documents"),
    *("text_column_name", "label_column_name", "unlabeled_file", "weak_train_file", "model_name_or_path", "language"),
    *("freeze_encoder", "nested", "time_budget", "num_train_epochs", "learning_rate", "seed", "resume_from_checkpoint"),
    "push_to_hub",
)
# For flags of `TrainingArguments`, whose own help would give other defaults than ours.
_OWN_HELP = {
    "output_dir": "the folder for the model, its card and its scores",
    "num_train_epochs": "(default: by the recipe and the size of the corpus)",
    "learning_rate": "of the encoder, if it is tuned (default: by the recipe, or 5e-5)",
    "seed": "the same seed gives the same model (default: 42)",
    "resume_from_checkpoint": "go on with an interrupted run",
    "push_to_hub": "publish the model when it is trained",
}
_LISTS_OR_SWITCHES = ("incomplete", "drop_types")  # With no value, they apply to all.


class TrainParser(HfArgumentParser):
    def __init__(self) -> None:
        super().__init__(
            [ModelFlags, DataFlags, RunFlags, TrainingArguments],
            prog="localcrf train",
            usage=_USAGE,
            description=_ABOUT,
            allow_abbrev=False,
            formatter_class=argparse.RawDescriptionHelpFormatter,
        )
        for name in NEEDLESS:
            self.add_argument(f"--{name}", nargs="?", help=argparse.SUPPRESS)
        self.add_argument("--help_all", action="store_true", help="show every flag, those of TrainingArguments too")
        for action in self._actions:
            action.default = argparse.SUPPRESS
            action.help = _OWN_HELP.get(action.dest, action.help)
            if action.type is string_to_bool:  # Those whose default is None would demand a value.
                action.nargs = "?"
                action.const = True
        for name in _LISTS_OR_SWITCHES:
            self._action(name).nargs = "*"
        self._action("resume_from_checkpoint").nargs = "?"
        self._action("resume_from_checkpoint").const = "last"

    def error(self, message: str) -> NoReturn:
        raise ValueError(message)

    def print_help(self, file: object = None) -> None:
        """Show only the flags that most people need."""
        short = argparse.ArgumentParser(self.prog, _USAGE, _ABOUT, formatter_class=self.formatter_class, add_help=False)
        for action in map(self._action, (*_COMMON, "help_all")):
            is_switch = action.type is string_to_bool or action.nargs == 0
            name = "FILE" if action.dest.endswith("_file") else action.dest.rpartition("_")[2].upper()
            kind: Values = {"action": "store_true"} if is_switch else {"nargs": action.nargs, "metavar": name}
            short.add_argument(f"--{action.dest}", help=action.help, **kind)
        short.print_help()

    def _action(self, name: str) -> argparse.Action:
        if f"--{name}" not in self._option_string_actions:
            self._refuse_unknown(f"--{name}")
        return self._option_string_actions[f"--{name}"]

    def _refuse_unknown(self, flag: str) -> NoReturn:
        close = difflib.get_close_matches(flag, self._option_string_actions, 1)
        hint = f"did you mean {close[0]}?" if close else "see --help_all. Recipes come before the flags."
        raise ValueError(f"Unknown flag {flag}; {hint}")

    def from_command_line(self, words: Sequence[str]) -> Values:
        known, unknown = self.parse_known_args(words)
        if "help_all" in known:
            print(self.format_help())
            self.exit()
        if unknown:
            self._refuse_unknown(unknown[0].partition("=")[0])
        return _with_switches(vars(known))

    def from_mapping(self, given: Mapping[str, object]) -> Values:
        """From keywords or a recipe. None leaves a flag out, and so does False unless the flag is a switch."""
        values: Values = {}
        for name, value in given.items():
            action = self._action(name)
            if action.nargs == 0:  # Such as --no_remove_unused_columns.
                values |= {action.dest: action.const} if value else {}
            elif value is not None and (value is not False or action.const is not None or action.nargs == "*"):
                values[action.dest] = _typed(action, value)
        return _with_switches(values)


def _with_switches(values: Values) -> Values:
    lists = {name: values[name] for name in values.keys() & _LISTS_OR_SWITCHES}
    return values | {name: {"true": [], "false": None}.get(" ".join(own).lower(), own) for name, own in lists.items()}


def _typed(action: argparse.Action, value: object) -> object:
    several = list(value) if isinstance(value, list | tuple) else [value]
    if action.nargs in ("+", "*"):
        return [_typed_value(action, one) for one in several]
    if len(several) != 1:
        raise ValueError(f"--{action.dest} takes one value, but got {len(several)}.")
    return action.const if value is True and action.nargs == "?" else _typed_value(action, several[0])


def _typed_value(action: argparse.Action, value: object) -> object:
    if isinstance(value, dict):  # Such as lr_scheduler_kwargs.
        return value
    plain = value.value if isinstance(value, Enum) else os.fspath(value) if isinstance(value, os.PathLike) else value
    convert = action.type if callable(action.type) else str
    try:
        typed = convert(plain)  # type: ignore[arg-type]
        is_valid = typed == plain or not (convert is int and isinstance(plain, float))
    except (argparse.ArgumentTypeError, AttributeError, OverflowError, TypeError, ValueError):
        is_valid = False
    if not is_valid or (action.choices and typed not in action.choices):
        choices = f"; choose from {', '.join(map(str, action.choices))}" if action.choices else ""
        raise ValueError(f"--{action.dest} cannot be {quote(plain)}{choices}.")
    return typed
