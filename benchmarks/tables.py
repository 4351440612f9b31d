"""Runs the recipes of the docs' tables of F1, less those in results.jsonl, and rewrites those tables."""

import json
import re
import tempfile
from collections.abc import Iterator
from pathlib import Path
from statistics import mean, stdev
from typing import Any

import torch
import yaml
from common import localcrf, parser

from localcrf.data.documents import Sentence, sentences_of
from localcrf.training.data.splits import read_splits, with_dev
from localcrf.training.options.parsing import parse
from localcrf.training.options.run_options import Options

HERE = Path(__file__).parent
TABLES = yaml.safe_load((HERE / "tables.yaml").read_text(encoding="utf-8"))
RESULTS = HERE / "results.jsonl"
DOCS = HERE.parent / "docs"
FIRST_SEED = 42


def splits_of(options: Options) -> list[list[Sentence]]:
    """A run's training, dev and test sentences."""
    splits = with_dev(read_splits(options.data, 0, {}), options.data.validation_split, 0)
    return list(map(sentences_of, splits[:3]))


def runs(row: dict[str, Any], task: str, seed: int) -> list[str]:
    """The arguments of `localcrf train` for one figure: one run, or one a fold."""
    folds = [f" --fold {fold}" for fold in range(5)] if task == "cora" else [""]
    return (
        []
        if task in row.get("skip", ())
        else [f"tasks/{task} {row['run']} --seed {FIRST_SEED + seed}{fold}" for fold in folds]
    )


def finished() -> dict[str, dict[str, Any]]:
    lines = RESULTS.read_text(encoding="utf-8").splitlines() if RESULTS.exists() else []
    return {record["run"]: record for record in map(json.loads, lines)}


def word_f1(argv: list[str], folder: str) -> float:
    """Test F1 over words and their types, which gives part of a span part of the credit."""
    test = splits_of(parse(argv))[-1]
    gold = [label for sentence in test for label in sentence.labels]
    predicted = Path(folder, "predictions.txt").read_text(encoding="utf-8").split()
    pairs = [[re.sub("^[BI]-", "", label) for label in pair] for pair in zip(gold, predicted, strict=True)]
    return 2 * sum(one == other != "O" for one, other in pairs) / sum(kind != "O" for pair in pairs for kind in pair)


def train(run: str, data_dir: Path) -> None:
    with tempfile.TemporaryDirectory() as folder:
        argv = [*run.split(), "--bf16", "false", "--data_dir", str(data_dir), "--output_dir", folder]
        results = json.loads(localcrf("train", *argv))
        by_word = word_f1(argv, folder)
    scores = {
        f"{ours}_{name}": round(100 * results[f"{theirs}_{name}"], 2)
        for ours, theirs in (("dev", "eval"), ("test", "predict"))
        for name in ("f1", "accuracy")
    } | {"test_word_f1": round(100 * by_word, 2)}
    hardware = f"{torch.cpu.get_capabilities()['cpu_name']}, {torch.backends.cpu.get_cpu_capability()}"
    hardware = torch.cuda.get_device_name() if torch.cuda.is_available() else hardware
    with RESULTS.open("a", encoding="utf-8") as file:
        file.write(json.dumps({"run": run, **scores, "hardware": hardware}) + "\n")


def cell(row: dict[str, Any], task: str, seeds: int, paper: float | None, done: dict[str, dict[str, Any]]) -> str:
    each = [runs(row, task, seed) for seed in range(seeds)]
    if not each[0]:
        return ""
    scores = [mean(done[run]["test_f1"] for run in own) for own in each if all(run in done for run in own)]
    ours = f"{mean(scores):.2f}" if scores else "not run"
    ours += f" ± {stdev(scores):.2f}" if len(scores) > 1 else ""
    ours += f", {len(scores)} of {seeds} seeds" if 0 < len(scores) < seeds else ""
    return ours + (f" ({paper:.2f})" if paper else "")


def lines(table: dict[str, Any], done: dict[str, dict[str, Any]]) -> Iterator[str]:
    yield f"| | {' | '.join(table['tasks'])} |\n|---|{'--:|' * len(table['tasks'])}\n"
    for name, row in table["rows"].items():
        paper = dict(zip(table["tasks"], row.get("paper", ()), strict=False))
        cells = (cell(row, task, seeds, paper.get(task), done) for task, seeds in table["tasks"].items())
        yield f"| {name} | {' | '.join(cells)} |\n"


def write_tables() -> None:
    def filled(match: re.Match) -> str:
        return f"<!-- {match[1]} -->\n\n{''.join(lines(TABLES[match[1]], finished()))}"

    for page in (DOCS / "benchmarks.md", DOCS / "papers.md"):
        text = re.sub(r"<!-- (\w+) -->\n\n(?:\|.*\n)*", filled, page.read_text(encoding="utf-8"))
        page.write_text(text, encoding="utf-8")


def main() -> None:
    arguments = parser(__doc__)
    arguments.add_argument("tables", nargs="*", help=f"of {', '.join(TABLES)}; with none, only the docs are written")
    arguments.add_argument("--only", default="", metavar="PATTERN", help="only the runs whose arguments match")
    args = arguments.parse_args()
    for table in (TABLES[name] for name in args.tables):
        for task, seeds in table["tasks"].items():
            for run in (
                run for seed in range(seeds) for row in table["rows"].values() for run in runs(row, task, seed)
            ):
                if run not in finished() and re.search(args.only, run):
                    train(run, args.data_dir)
                    write_tables()
    write_tables()


if __name__ == "__main__":
    main()
