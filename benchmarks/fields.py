"""The default from a sheet of receipts or of agreements: how much of the table for other documents is right."""

import csv
import logging
import tempfile
import time
from pathlib import Path
from random import Random
from statistics import mean

from common import load, parser

import localcrf
from localcrf.data.documents import Document
from localcrf.data.fields.values import text_key
from localcrf.data.formats.contract import ReadOptions
from localcrf.data.inputs import read_data
from localcrf.scoring.cell_scores import judge_rows, sheet_candidates, table_scores
from localcrf.scoring.matching_data import read_for
from localcrf.training.data.cached_features import with_features


def drawn(sheet: Path, count: int, seed: int, folder: Path) -> tuple[Path, set[str]]:
    """Write a sheet of some rows, and return it with its vendors."""
    with sheet.open(encoding="utf-8", newline="") as file:
        header, *rows = csv.reader(file)
    rows = [[str((sheet.parent / name).resolve()), *cells] for name, *cells in Random(seed).sample(rows, count)]
    with (folder / "sheet.csv").open("w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows([header, *rows])
    return folder / "sheet.csv", {text_key(row[1]) for row in rows}


def is_new(document: Document, vendors: set[str]) -> bool:
    return "company" in document.cells and not vendors & {one.value.key for one in document.cells["company"].values}


def figures(model: Path, sheet: Path, vendors: set[str], errors: bool) -> dict[str, float]:
    predictor, scored = read_for(load(str(model)), lambda own: read_data(sheet, "", own), ReadOptions())
    rows = list(sheet_candidates(with_features(predictor, scored).read(scored), predictor.fields))
    cells = judge_rows(rows, predictor.fields)
    for cell in (one for one in cells if errors and not one.right):
        print(cell.document, cell.field, list(cell.expected.values()), list(cell.found.values()), cell.score)
    scores = table_scores(cells)
    found = {name: one["share"] for name, one in scores["fields"].items()} | {"F1 over values": scores["value_f1"]}
    found |= {name: scores[name]["share"] for name in ("cells", "rows", "marked", "unmarked")}
    if new := [row for row in rows if is_new(row[0], vendors)]:
        own = table_scores(judge_rows(new, predictor.fields))
        found |= {"new vendors' cells": own["cells"]["share"], "new vendors' rows": own["rows"]["share"]}
    return {name: 100 * share for name, share in found.items()}


def main() -> None:
    arguments = parser(__doc__)
    arguments.add_argument("corpus", choices=["receipts", "agreements"])
    arguments.add_argument("--rows", nargs="+", type=int, default=[25, 100])
    arguments.add_argument("--split", choices=["dev", "test"], default="test")
    arguments.add_argument("--draws", type=int, default=3)
    arguments.add_argument("--errors", action="store_true", help="list the wrong cells")
    args = arguments.parse_args()
    logging.disable(logging.WARNING)
    data = args.data_dir / args.corpus
    for count in args.rows:
        each = []
        for seed in range(args.draws):
            with tempfile.TemporaryDirectory() as scratch:
                sheet, vendors = drawn(data / "train.csv", count, seed, Path(scratch))
                started = time.perf_counter()
                localcrf.train(sheet, output_dir=Path(scratch, "model"), data_seed=seed)
                taken = {"seconds of training": time.perf_counter() - started}
                each.append(figures(Path(scratch, "model"), data / f"{args.split}.csv", vendors, args.errors) | taken)
        for name in each[0]:
            own = [one[name] for one in each]
            print(f"{count} rows, {name}: {mean(own):.1f} ({min(own):.1f} to {max(own):.1f})", flush=True)


if __name__ == "__main__":
    main()
