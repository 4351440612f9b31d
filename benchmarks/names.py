"""The default from the names of the types alone, and with 10 or 30 sentences, on the scoreboard's English rows.

Every run is told all the types, in plain words. `--held_out` scores names alone on corpora that the prior has not seen.
"""

import gzip
import json
import logging
import tempfile
from pathlib import Path
from random import Random
from statistics import mean

from common import answers, load, parser, seconds
from scoreboard import ROWS, splits

import localcrf
from localcrf import Document, Sentence
from localcrf.data.documents import sentences_of
from localcrf.schemes import Span
from localcrf.scoring.metrics import score
from localcrf.training.data.cached_features import with_features
from localcrf.training.loop import solving
from localcrf.training.solve import solve

ENGLISH = list(ROWS)[:8]
SPELT_OUT = {
    "literarygenre": "literary genre",
    "musicalartist": "musical artist",
    "musicalinstrument": "musical instrument",
    "musicgenre": "music genre",
    "programlang": "programming language",
}
HELD_OUT = {"auto": ("wfb1k", "biored"), "permissive": ("wfb1k", "biored", "annoctr", "stackoverflow", "sgd")}


def f1_of(train: list[Document], scored: list[Document], known: list[Document], prior: str, folder: Path) -> float:
    """The types are those of the `known` documents."""
    types = {span.type: SPELT_OUT.get(span.type, "") for one in sentences_of(known) for span in one.spans}
    flags = {"output_dir": folder / "model", "overwrite_output_dir": True, "prior": prior}
    localcrf.train(train or None, types=dict(sorted(types.items())), language="en", **flags)  # type: ignore[arg-type]
    found = answers(with_features(load(str(folder / "model")), scored), scored)
    return 100 * score(sentences_of(scored), found)["f1"]


def held_out(name: str, data_dir: Path) -> list[Document]:
    with gzip.open(next(data_dir.glob(f"entities/**/{name}.jsonl.gz")), "rt", encoding="utf-8") as file:
        rows = Random(0).sample(list(map(json.loads, file)), 200)
    return [Document([Sentence.from_spans(row["tokens"], [Span(*one) for one in row["spans"]], [])]) for row in rows]


def slowest_solve(train: list[Document]) -> float:
    times = []

    def timed(*arguments: object) -> object:
        times.append(seconds(lambda: solve(*arguments)))  # type: ignore[arg-type]
        return solve(*arguments)  # type: ignore[arg-type]

    solving.solve = timed  # type: ignore[assignment]
    localcrf.train(train)
    return max(times[1:])  # The first loads the compiled kernels.


def main() -> None:
    arguments = parser(__doc__)
    arguments.add_argument("--split", choices=["dev", "test"], default="test")
    arguments.add_argument("--rows", nargs="+", choices=list(ROWS), default=ENGLISH)
    arguments.add_argument("--sentences", nargs="+", type=int, default=[0, 10, 30])
    arguments.add_argument("--draws", type=int, default=3)
    arguments.add_argument("--prior", default="auto")
    arguments.add_argument("--held_out", action="store_true")
    arguments.add_argument("--solving", action="store_true", help="only time `solve` on 30 sentences")
    args = arguments.parse_args()
    logging.disable(logging.WARNING)
    with tempfile.TemporaryDirectory() as scratch:
        for name in HELD_OUT[args.prior] if args.held_out else ():
            scored = held_out(name, args.data_dir)
            print(f"{name}: {f1_of([], scored, scored, args.prior, Path(scratch)):.1f}", flush=True)
        for name in () if args.held_out else args.rows:
            train, dev, test = splits(ROWS[name], args.data_dir)
            if args.solving:
                print(f"{name}: {slowest_solve(train[:30]):.2f} s")
                continue
            for count in args.sentences:
                draws = (Random(seed).sample(train, count) for seed in range(args.draws if count else 1))
                scored = dev if args.split == "dev" else test
                each = [f1_of(own, scored, train + dev, args.prior, Path(scratch)) for own in draws]
                print(f"{name}, {count} sentences: {mean(each):.1f} ({min(each):.1f} to {max(each):.1f})", flush=True)


if __name__ == "__main__":
    main()
