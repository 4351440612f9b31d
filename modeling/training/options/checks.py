"""Refuses the values and the combinations of flags that cannot work."""

import logging
import math
import re

from ...hub.licences import licence_id
from .run_options import Values

logger = logging.getLogger(__name__)
_POSITIVE = (
    *("head_width", "passage_words", "max_seq_length", "entity_rate", "num_train_epochs", "max_train_samples"),
    *("per_device_train_batch_size", "per_device_eval_batch_size", "gradient_accumulation_steps", "tuned_layers"),
)
_NOT_NEGATIVE_ENDINGS = ("learning_rate", "_split", "_samples", "l2", "momentum", "_width", "_words", "_folds")
_UNITS = {"s": 1, "m": 60, "h": 3600}


def seconds_in(budget: str) -> float:
    parts = re.findall(r"([\d.]+)([hms])[a-z]*", text := budget.lower().replace(" ", ""))
    if not re.fullmatch(r"(\d{1,6}(\.\d+)?(h(ours?)?|m(in|inutes?)?|s(ec|econds?)?))+", text):
        raise ValueError(f"--time_budget takes a time such as 90s, 10m or 1h30m, but got {budget!r}.")
    return sum(float(number) * _UNITS[unit] for number, unit in parts)


def check_values(values: Values) -> None:
    for name, value in values.items():
        if name in _POSITIVE and not 0 < value < math.inf:
            raise ValueError(f"--{name} must be above 0, but is {value}.")
        if name.endswith(_NOT_NEGATIVE_ENDINGS) and not 0 <= value < math.inf:
            raise ValueError(f"--{name} must be 0 or more, but is {value}.")
    if "time_budget" in values:
        seconds_in(values["time_budget"])
    licence_id(values.get("license", "other"))
    if "output_dir" not in values:
        raise ValueError("Give --output_dir, the folder for the model.")
    if values.get("label_smoothing_factor"):
        raise ValueError("--label_smoothing_factor applies to single words' labels, and a CRF has no such loss.")
    for code in values.get("language", ()):
        if not re.fullmatch(r"[a-z]{2,3}([-_][a-z0-9]{2,8})*|multilingual|code", code, re.IGNORECASE):
            raise ValueError(f"--language takes codes such as en or pt-BR, but got {code!r}.")


def check_combinations(values: Values) -> None:
    if values.get("freeze_encoder") and "learning_rate" in values:
        logger.warning("--learning_rate is the encoder's, which is frozen; the head has --head_learning_rate.")
    if values.get("freeze_encoder") and values.get("tuned_layers"):
        raise ValueError("--freeze_encoder tunes no layer; give it or --tuned_layers, not both.")
    layers = values.get("label_column_name", ())
    if len(set(layers)) < len(layers):
        raise ValueError("--label_column_name names a layer twice.")
    taught = values.keys() & {"teacher", "unlabeled_file"}
    if (flat := taught | values.keys() & {"weak_train_file"}) and (values.get("nested") or layers[1:]):
        raise ValueError(f"--{min(flat)} is for one layer of spans that do not nest; leave it out.")
    if "weak_train_file" in values and taught and not values.keys() & {"teacher", "gazetteer", "patterns"}:
        raise ValueError("A run that has weak labels does not teach itself; leave --unlabeled_file out.")
    for name in ("gazetteer", "patterns", "unit"):
        if name in values and "unlabeled_file" not in values:
            raise ValueError(f"--{name} is for unlabelled text; give --unlabeled_file.")
    if "swapped_words" in values and not taught:
        raise ValueError("--swapped_words makes text for a teacher to label; give --teacher or --unlabeled_file.")
    if values.get("nesterov_momentum") and values.get("optim") != "sgd":
        raise ValueError("--nesterov_momentum needs --optim sgd.")
