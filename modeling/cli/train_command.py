"""`localcrf train`."""

import gc
import json
import sys
from collections.abc import Mapping, Sequence
from typing import Any

from torch import distributed

from ..scoring.cell_scores import table_lines
from ..training.options.parsing import parse
from ..training.run import run
from ..views.terminal import printable, table
from .options import quiet_transformers


def _summary(results: Mapping[str, Any], folder: str) -> str:
    """Sum the run up for a person at a terminal."""
    metrics = ("precision", "recall", "f1", "accuracy")
    dev = {"agreement": "Agreement", "cross-validation": "Cross-validation"}.get(results.get("eval_method", ""), "Dev")
    rows = [
        [name, *(f"{100 * results[f'{split}_{metric}']:.1f}" for metric in metrics), f"{results[f'{split}_support']:,}"]
        for split, name in (("eval", dev), ("predict", "Test"))
        if f"{split}_f1" in results
    ]
    scores = table([["", "Precision", "Recall", "F1", "Accuracy", "Spans"], *rows]) if rows else "Nothing was scored."
    for split in ("eval", "predict"):
        if f"{split}_table" in results:
            scores = table([("Field", "Right", "95% interval", "Count"), *table_lines(results[f"{split}_table"])])
    return f"{scores}\n\nThe model is in {printable(folder)}, and all_results.json there has every score."


def main(argv: Sequence[str]) -> None:
    quiet_transformers()
    options = parse(argv)
    results = run(options).results
    if results is not None and sys.stdout.isatty():
        print(_summary(results, options.trainer.output_dir))
    elif results is not None:
        short = {name: value for name, value in results.items() if not name.endswith(("per_type", "_layers"))}
        print(json.dumps(short, indent=2))
    if distributed.is_initialized():
        gc.collect()  # The trainer holds the group, whose threads could otherwise abort the process as Python exits.
        distributed.destroy_process_group()
