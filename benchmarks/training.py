"""Test F1 and wall time of the default recipe, beside the stock softmax model fine-tuned on the same encoder.

Both get the same splits and precision. A time covers loading the encoder, training and scoring; ours starts with no
cached features.
"""

import json
import re
import tempfile
import time
from collections.abc import Callable
from functools import partial
from typing import Any

from common import localcrf, parser, splits_of
from stock import predicted, stock_trainer

from localcrf.data.documents import Document
from localcrf.scoring.metrics import score
from localcrf.training.schedule import training_arguments
from localcrf.training.settings import parse, with_default_recipe
from localcrf.training.splits import labels_of

STOCK: dict[str, dict[str, Any]] = {
    "run_ner.py's defaults": {},
    "3e-5 for five epochs": {"learning_rate": 3e-5, "num_train_epochs": 5},
}


def ours(argv: list[str]) -> list[float]:
    with tempfile.TemporaryDirectory() as cache:
        results = json.loads(localcrf("train", *argv, "--feature_cache_dir", cache))
    return [results["eval_f1"], results["predict_f1"]]


def fine_tuned(options: dict[str, Any], argv: list[str]) -> list[float]:
    settings = parse(argv)
    train, *scored = splits_of(settings)
    labels = labels_of([Document(train)])
    words = sum(len(one.words) for one in train)
    bf16 = training_arguments(settings.trainer, len(train), 1, words, has_dev=True).bf16
    (encoder,) = with_default_recipe(settings, words, "en").model.model_name_or_path or []
    trainer = stock_trainer(encoder, labels, train, bf16=bf16, **options)
    trainer.train()
    return [score(gold, predicted(trainer, gold, labels))["f1"] for gold in scored]


def main() -> None:
    arguments = parser(__doc__)
    arguments.add_argument("task", help="a recipe that names training and test files, such as tasks/wnut17")
    arguments.add_argument("--unpadded", action="store_true", help="spare the stock model its padding")
    arguments.add_argument("--only", default="", metavar="PATTERN", help="only the runs whose names match")
    args, flags = arguments.parse_known_args()
    jobs: dict[str, Callable[[list[str]], list[float]]] = {"localcrf": ours}
    jobs |= {name: partial(fine_tuned, options | {"unpadded": args.unpadded}) for name, options in STOCK.items()}
    figures = {}
    for name in filter(re.compile(args.only).search, jobs):
        with tempfile.TemporaryDirectory() as folder:
            began = time.perf_counter()
            dev, test = jobs[name]([args.task, *flags, "--data_dir", str(args.data_dir), "--output_dir", folder])
            minutes = (time.perf_counter() - began) / 60
        figures[name] = dev, test, minutes
        print(f"{name}: dev F1 {100 * dev:.2f}, test F1 {100 * test:.2f}, {minutes:.1f} minutes", flush=True)
    if len(figures) < len(jobs):
        return
    best = max(STOCK, key=lambda name: figures[name][0])
    (_, test, minutes), (_, peer_test, peer_minutes) = figures["localcrf"], figures[best]
    print(f"Against {best}: {100 * (test - peer_test):+.2f} F1, in {minutes / peer_minutes:.2f}x the time")


if __name__ == "__main__":
    main()
