"""`localcrf compare`."""

import argparse
from collections.abc import Sequence
from dataclasses import replace
from functools import cache, partial
from pathlib import Path

from ..data.documents import Corpus
from ..data.formats.contract import json_text
from ..data.reading import warn_about
from ..scoring.comparing import Contrast, Verdict, verdict
from ..scoring.evaluation import Evaluation, evaluate_file, evaluate_model
from ..scoring.matching_data import read_for
from ..views.terminal import printable, table
from .options import Parser, load_predictor, read_annotated, read_options


def _evaluated(args: argparse.Namespace) -> tuple[Corpus, list[Evaluation]]:
    """If either model finds nested spans, both are scored on all of them."""
    read = cache(partial(read_annotated, args.file, args, False))
    options = read_options(args)
    corpus = read(options)
    names = (args.a, args.b)
    models = {
        name: load_predictor(argparse.Namespace(**vars(args), model=name)) for name in names if not Path(name).is_file()
    }
    options = replace(options, nested=options.nested or any(one.nested for one in models.values()))
    for name, predictor in models.items():
        models[name], corpus = read_for(predictor, read, options)
    warn_about(corpus, args.file)
    return corpus, [
        evaluate_model(models[name], corpus, args.file)
        if name in models
        else evaluate_file(name, corpus, args.file, options)
        for name in names
    ]


def _cells(kind: str, one: Contrast) -> tuple[object, ...]:
    shares = f"{100 * one['a']['f1']:.2f}", f"{100 * one['b']['f1']:.2f}", f"{100 * one['difference']:+.2f}"
    return kind, *shares, " to ".join(f"{100 * end:+.1f}" for end in one["interval"]), one["a"]["support"]


def _show(found: Verdict, examples: int) -> None:
    rows = (_cells(*row) for row in (*found["per_type"].items(), ("all", found)))
    print(table([("Type", "F1 of A", "F1 of B", "B - A", "95% interval", "Count"), *rows]))
    low, high = found["interval"]
    better = "B" if low > 0 else "A" if high < 0 else None
    print(f"\n{better} is better." if better else "\nThis file cannot tell them apart: the interval includes 0.")
    for side, heading in (("a", "Only A is right"), ("b", "Only B is right"), ("neither", "They differ, and both err")):
        own = [one for one in found["disagreements"] if one["right"] == side]
        print(f"\n{heading}: {len(own):,}")
        for one in own[:examples]:
            print(printable(f"  line {one['line']}: A has {one['a']}, B {one['b']}, the file {one['annotated']}"))


def main(argv: Sequence[str]) -> None:
    parser = Parser("compare", "Say whether one model is really better than another, and where.")
    parser.add_argument("a", metavar="A", help="a model, or a file of predictions")
    parser.add_argument("b", metavar="B", help="the model or file to compare with A")
    parser.add_argument("file", help="the annotations")
    parser.add_argument("--json", action="store_true", help="one JSON object, with every disagreement")
    parser.add_argument("--examples", type=int, default=3, metavar="N", help="of each kind; default: 3")
    parser.add_nesting()
    parser.add_reading()
    parser.add_running()
    args = parser.parse_intermixed_args(argv)
    corpus, both = _evaluated(args)
    found = verdict(corpus, *(one.predicted for one in both))
    if args.json:
        print(json_text(found))
    else:
        _show(found, max(args.examples, 0))
