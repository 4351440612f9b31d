"""Our default beside a fine-tuned `AutoModelForTokenClassification`, on the same encoder and splits.

Each run adds a summary to scoreboard.jsonl, and runs that are there are not made again. The softmax model's
predictions are kept too, so that a new run of ours can be compared with them. It trains at two learning rates, and dev
chooses between them and among their epochs. The side `prior` is that model over our entity prior, at the chosen rate.
The side `quick` is that recipe of ours, on the small rows where it is not the default.
A time covers loading, training and scoring. Our first seed starts with no cached features, and is the one to be timed.
"""

import argparse
import gzip
import json
import logging
import math
import re
import resource
import tempfile
import time
from collections.abc import Iterable, Iterator
from concurrent.futures import ProcessPoolExecutor
from copy import deepcopy
from multiprocessing import get_context
from pathlib import Path
from statistics import mean
from typing import Any, NamedTuple

import torch
from common import load, parser
from softmax_peer import predicted, softmax_trainer
from transformers import TrainerCallback

import localcrf
from localcrf.data.documents import Document, Sentence, cut_by, sentences_of
from localcrf.data.word_choice import fitting_rule
from localcrf.hub.run_record import hardware_of
from localcrf.inference.backends.devices import has_fast_bf16
from localcrf.schemes import labels_from_spans
from localcrf.scoring.comparing import verdict
from localcrf.scoring.metrics import score
from localcrf.scoring.reliability import calibration_error, judge
from localcrf.training.data.cached_features import with_features
from localcrf.training.data.splits import labels_of
from localcrf.training.options.languages import encoder_for, language_of
from localcrf.training.prior.choice import priors_named

RESULTS = Path(__file__).with_suffix(".jsonl")
PEER_SPANS = RESULTS.with_name("scoreboard_peers.jsonl.gz")
RATES = (3e-5, 8e-5)
PRIOR_ROWS = ("crossner-ai", "mit-restaurant")
QUICK_ROWS = ("ncbi-disease", "atis")
Result = dict[str, Any]
Part = tuple[str, int, int | None]  # A file, and a range of its sentences.


class Row(NamedTuple):
    train: Part
    dev: Part
    test: Part
    epochs: int  # Of the softmax model.
    seeds: int  # Of ours. A solved head needs only one.


def whole(name: str) -> Part:
    return name, 0, None


def small(train: str, test: str) -> Row:
    return Row((train, 0, 500), (train, 500, 700), whole(test), 10, 3)


_FASHION = "formats/prodigy/fashion_brands_{}.jsonl".format
_JA = "ja-wikipedia/ner.json"
ROWS = {
    **{
        name: Row(whole(f"{name}/train.txt"), whole(f"{name}/dev.txt"), whole(f"{name}/test.txt"), 20, 1)
        for name in ("crossner-ai", "crossner-literature", "crossner-music")
    },
    "mit-restaurant": small("mit-restaurant/restauranttrain.bio", "mit-restaurant/restauranttest.bio")._replace(
        seeds=1
    ),
    "ncbi-disease": small("ncbi-disease/train.tsv", "ncbi-disease/test.tsv"),
    "atis": small("atis/train", "atis/test"),
    "wnut17": Row(
        whole("wnut17/wnut17train.conll"),
        whole("wnut17/emerging.dev.conll"),
        whole("wnut17/emerging.test.annotated"),
        5,
        3,
    ),
    "fashion": Row((_FASHION("training"), 200, None), (_FASHION("training"), 0, 200), whole(_FASHION("eval")), 5, 2),
    "conll2002-es": Row(
        ("conll2002-es/esp.train", 0, 1000), ("conll2002-es/esp.testa", 0, 400), whole("conll2002-es/esp.testb"), 8, 2
    ),
    "ja-wikipedia": Row((_JA, 0, 1000), (_JA, 1000, 1200), (_JA, 2000, 3000), 8, 2),
    "zh-weibo": Row(
        whole("zh-weibo/weiboNER_2nd_conll.train"),
        whole("zh-weibo/weiboNER_2nd_conll.dev"),
        whole("zh-weibo/weiboNER_2nd_conll.test"),
        8,
        2,
    ),
}


def splits(row: Row, folder: Path) -> list[list[Document]]:
    """In the words that both sides read."""
    parts = [sentences_of(localcrf.read(folder / name))[first:last] for name, first, last in row[:3]]
    rule = fitting_rule(parts[0])
    return [[cut_by(Document([one]), rule) for one in part if one.words] for part in parts]


def as_spans(sentences: list[Sentence]) -> list[object]:
    """Predictions, with none of the corpus's text."""
    return [[number, *span] for number, one in enumerate(sentences) for span in one.spans]


def from_spans(spans: list[Any], gold: list[Sentence]) -> list[Sentence]:
    own = ([span[1:] for span in spans if span[0] == number] for number in range(len(gold)))
    return [
        one.relabelled(labels_from_spans(found, len(one.words)), False) for one, found in zip(gold, own, strict=True)
    ]


def ours(
    train: list[Document], dev: list[Document], test: list[Document], seed: float, folder: Path, recipe: str | None
) -> Result:
    output = folder / f"{recipe or 'seed'}-{seed}"
    cache = folder.parent / "features"
    localcrf.train(train, dev=dev, recipe=recipe, seed=int(seed), output_dir=output, feature_cache_dir=cache)
    results = json.loads((output / "all_results.json").read_text())
    rows = [row for block in with_features(load(str(output)), test, str(cache)).read(test) for row in block.rows()]
    return {
        "dev_f1": results["eval_f1"],
        "spans": as_spans([row.sentence for row in rows]),
        "calibration_error": calibration_error(list(judge(sentences_of(test), rows))),
    }


def softmax(
    train: list[Document], dev: list[Document], test: list[Document], rate: float, epochs: int, with_prior: bool
) -> Result:
    sentences = sentences_of(train)
    labels = labels_of(train)
    encoder = encoder_for([language_of(None, sentences)]) or "FacebookAI/roberta-base"
    bf16 = has_fast_bf16("cpu") and sum(len(one.words) for one in sentences) >= 20_000
    options: Result = {"num_train_epochs": epochs, "warmup_steps": 0.1, "train_sampling_strategy": "group_by_length"}
    trainer = softmax_trainer(encoder, labels, sentences, learning_rate=rate, bf16=bf16, **options)
    if with_prior:
        (prior,) = (one for one in priors_named("auto") if one.fits(trainer.model.base_model))
        prior.merge_into(trainer.model.base_model)
    best: Result = {"dev_f1": -1}

    class KeepsBest(TrainerCallback):
        def on_epoch_end(self, *unused: object, **more: object) -> None:
            f1 = score(sentences_of(dev), predicted(trainer, sentences_of(dev), labels))["f1"]
            if f1 > best["dev_f1"]:
                best.update(dev_f1=f1, epoch=trainer.state.epoch, weights=deepcopy(trainer.model.state_dict()))

    trainer.add_callback(KeepsBest())
    trainer.train()
    trainer.model.load_state_dict(best.pop("weights"))
    return best | {"spans": as_spans(predicted(trainer, sentences_of(test), labels))}


def processor() -> str:
    """A virtual machine gives one name to several generations, which Linux tells apart by their numbers."""
    numbers = dict(
        re.findall(r"^(?:cpu )?(family|model|part)\s*: (\w+)", Path("/proc/cpuinfo").read_text(), re.I | re.M)
    )
    return ", ".join([hardware_of(torch.device("cpu")), *map(" ".join, numbers.items())])


def run(name: str, side: str, setting: float, data_dir: Path, models_dir: Path) -> Result:
    logging.basicConfig(format="%(message)s")
    logging.getLogger("localcrf").setLevel(logging.INFO)
    train, dev, test = splits(ROWS[name], data_dir)
    began = time.perf_counter()
    if side in ("ours", "quick"):
        found = ours(train, dev, test, setting, models_dir / name, None if side == "ours" else side)
    else:
        found = softmax(train, dev, test, setting, ROWS[name].epochs, side == "prior")
    usage = resource.getrusage(resource.RUSAGE_SELF)
    cost = {"minutes": (time.perf_counter() - began) / 60, "gigabytes": usage.ru_maxrss / 1e6, "cpu": processor()}
    return {"row": name, "side": side, "setting": setting, **cost, **found}


def stored() -> list[Result]:
    return list(map(json.loads, RESULTS.read_text("utf-8").splitlines())) if RESULTS.exists() else []


def chosen_peer(name: str) -> Result | None:
    peers = [one for one in stored() if (one["row"], one["side"]) == (name, "softmax")]
    return max(peers, key=lambda one: one["dev_f1"]) if len(peers) == len(RATES) else None


def store(result: Result, test: list[Document]) -> None:
    """Our first seed also gets the half-width of its paired interval against the peer."""
    gold = sentences_of(test)
    spans = result.pop("spans")
    result["f1"] = 100 * score(gold, from_spans(spans, gold))["f1"]
    if result["side"] == "softmax":
        with gzip.open(PEER_SPANS, "at", encoding="utf-8") as file:
            file.write(json.dumps([result["row"], result["setting"], spans], separators=(",", ":")) + "\n")
    elif result["setting"] == 0 and (peer := chosen_peer(result["row"])):
        with gzip.open(PEER_SPANS, "rt", encoding="utf-8") as file:
            theirs = next(own for *run, own in map(json.loads, file) if run == [peer["row"], peer["setting"]])
        low, high = verdict(test, from_spans(theirs, gold), from_spans(spans, gold))["interval"]
        result["margin"] = 50 * (high - low)
    with RESULTS.open("a", encoding="utf-8") as file:
        file.write(json.dumps(result) + "\n")


def against(peer: Result, own: list[Result], f1: float) -> tuple[str, str, str]:
    """Times are compared only where the CPU was the same. The prior does not change the softmax model's."""
    peers = [peer, *(one for one in stored() if (one["row"], one["side"]) == (peer["row"], "prior"))]
    times = [own[0]["minutes"] / one["minutes"] for one in peers if one["cpu"] == own[0]["cpu"]]
    difference = f"{f1 - peer['f1']:+.1f} ± {own[0].get('margin', math.nan):.1f}"
    return f"{peer['f1']:.1f}", difference, f"{times[0]:.2f}×" if times else "another CPU"


def table() -> Iterator[str]:
    ours_alone = "Minutes | Memory | Calibration error"
    yield f"| Row | Ours | Softmax | Difference, and its interval | Our time, against softmax | {ours_alone} |"
    yield "|---|--:|--:|--:|--:|--:|--:|--:|"
    for name in ROWS:
        own = [one for one in stored() if (one["row"], one["side"]) == (name, "ours")]
        own.sort(key=lambda one: one["setting"])
        if not own:
            continue
        scores = [one["f1"] for one in own]
        peer = chosen_peer(name)
        cells = (
            f"{mean(scores):.1f} ({len(own)} seed(s), {min(scores):.1f} to {max(scores):.1f})",
            *(against(peer, own, mean(scores)) if peer else ("not run", "", "")),
            f"{own[0]['minutes']:.1f}",
            f"{own[0]['gigabytes']:.1f} GB",
            f"{mean(one['calibration_error'] for one in own):.3f}",
        )
        yield f"| {name} | {' | '.join(cells)} |"


def _run_side(name: str, side: str, settings: Iterable[float], args: argparse.Namespace) -> None:
    """Our seeds share one process. Any other run has its own."""
    with ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=None if side == "ours" else 1) as pool:
        for setting in settings:
            done = any((one["row"], one["side"], one["setting"]) == (name, side, setting) for one in stored())
            if not done and re.search(args.only, f"{name} {side} {setting}"):
                result = pool.submit(run, name, side, setting, args.data_dir, args.models_dir).result()
                store(result, splits(ROWS[name], args.data_dir)[2])


def main() -> None:
    arguments = parser(__doc__)
    arguments.add_argument("--only", default="", metavar="PATTERN", help="of runs' names, such as 'atis softmax 3e-05'")
    arguments.add_argument("--models_dir", type=Path, help="an empty folder that keeps our models, for drift.py")
    args = arguments.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        args.models_dir = args.models_dir or Path(scratch)
        for name, row in ROWS.items():
            _run_side(name, "softmax", RATES, args)
            _run_side(name, "ours", range(row.seeds), args)
            if name in PRIOR_ROWS and (peer := chosen_peer(name)):
                _run_side(name, "prior", [peer["setting"]], args)
            if name in QUICK_ROWS:
                _run_side(name, "quick", [0], args)
    print("\n".join(table()))
    for one in stored():
        if one["side"] in ("prior", "quick"):
            print("{row} {side} {setting}: F1 {f1:.1f} in {minutes:.1f} minutes".format(**one))


if __name__ == "__main__":
    main()
