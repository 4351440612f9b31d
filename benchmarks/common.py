"""What the benchmarks share."""

import argparse
import contextlib
import io
import time
from collections.abc import Callable, Iterable
from pathlib import Path
from random import Random

from localcrf import read
from localcrf.cli import main
from localcrf.data.documents import Document, Sentence, sentences_of
from localcrf.inference.predictions import answers_in
from localcrf.inference.predictor import Predictor
from localcrf.storage.finding_models import find_model

CONLL2003 = {"train": "conll2003/eng.train", "dev": "conll2003/eng.testa", "test": "conll2003/eng.testb"}
# The files to learn from, and the one to score.
SMALL_CORPORA = {
    "crossner-music": (["train.txt", "dev.txt"], "test.txt"),
    "mit-restaurant": (["restauranttrain.bio"], "restauranttest.bio"),
    "ncbi-disease": (["train.tsv"], "test.tsv"),
}
CORPORA = SMALL_CORPORA | {"conll2003": (["eng.train"], "eng.testb")}
PEER = "dslim/bert-base-NER"


def parser(about: str | None, model: bool = False) -> argparse.ArgumentParser:
    arguments = argparse.ArgumentParser(description=about)
    if model:
        arguments.add_argument("model", help="a tagger trained on CoNLL-2003")
    arguments.add_argument(
        "--data_dir", type=Path, default=Path("../shared/data"), help="holds conll2003/ and the others"
    )
    return arguments


def conll2003(args: argparse.Namespace, split: str) -> list[Document]:
    return read(args.data_dir / CONLL2003[split])


def seconds(job: Callable[[], object], repeats: int = 1) -> float:
    """The shortest of several runs."""
    times = []
    for _ in range(repeats):
        began = time.perf_counter()
        job()
        times.append(time.perf_counter() - began)
    return min(times)


def localcrf(*argv: object) -> str:
    """A command's standard output."""
    with contextlib.redirect_stdout(io.StringIO()) as output:
        if main(list(map(str, argv))):
            raise SystemExit(f"localcrf {argv[0]} failed.")
    return output.getvalue()


def shuffled_corpus(args: argparse.Namespace, name: str) -> tuple[list[Sentence], list[Sentence]]:
    """Return the training sentences of one of `CORPORA` in a fixed random order, and its test sentences."""
    files, test = CORPORA[name]
    pool = [one for file in files for one in sentences_of(read(args.data_dir / name / file))]
    Random(0).shuffle(pool)
    return pool, sentences_of(read(args.data_dir / name / test))


def load(name: str) -> Predictor:
    return Predictor.load(find_model(name))


def answers(predictor: Predictor, documents: Iterable[Document]) -> list[Sentence]:
    return answers_in(predictor.read(documents))
