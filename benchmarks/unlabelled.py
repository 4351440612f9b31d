"""What unlabelled text adds to 500 annotated sentences, and what a list of names makes of it with no annotation.

The unlabelled text is the corpus's other training text, with no tags, less any sentence that is in its test set.
"""

import json
import random
import tempfile
from pathlib import Path
from statistics import mean
from typing import Any

from common import answers, parser

import localcrf
from localcrf.data.documents import Document, Sentence, sentences_of
from localcrf.inference.backends.pytorch import TorchBackend
from localcrf.inference.gazetteer import Gazetteer
from localcrf.inference.predictor import Predictor
from localcrf.schemes import labels_from_spans
from localcrf.scoring.metrics import score
from localcrf.training.data.cached_features import with_features

CORPORA = {
    "mit-restaurant": ("restauranttrain.bio", "restauranttest.bio"),
    "ncbi-disease": ("train.tsv", "test.tsv"),
}
RUN: dict[str, Any] = {
    "recipe": "balanced",
    "head_width": 128,
    "scheme": "bio",
    "save_strategy": "no",
    "eval_strategy": "no",
}


def bare(sentences: list[Sentence], scored: list[Sentence], folder: str) -> Path:
    known = {one.text for one in scored}
    path = Path(folder, "texts.jsonl")
    path.write_text("".join(json.dumps({"tokens": one.words}) + "\n" for one in sentences if one.text not in known))
    return path


def f1_of(tagger: localcrf.Tagger, scored: list[Sentence]) -> float:
    documents = [Document(scored)]
    predictor = with_features(Predictor(TorchBackend(tagger.model, tagger.tokenizer)), documents)
    return 100 * score(scored, answers(predictor, documents))["f1"]


def winner(name: str, train: list[Sentence], test: list[Sentence], seeds: int, folder: str) -> None:
    texts = bare(train[700:], test, folder)
    gains = []
    for seed in range(seeds):
        alone, taught = (
            f1_of(localcrf.train(train[:500], dev=train[500:700], seed=10 * seed, unlabeled_file=own, **RUN), test)
            for own in (None, texts)
        )
        gains.append(taught - alone)
        print(f"{name}, seed {10 * seed}: F1 {alone:.2f} alone, {taught:.2f} with the unlabelled text", flush=True)
    print(f"{name}: a mean gain of {mean(gains):.2f}", flush=True)


def from_names(train: list[Sentence], scored: list[Sentence], folder: str) -> None:
    names = sorted({(" ".join(one.words[start:end]), kind) for one in train for start, end, kind in one.spans})
    half = dict(random.Random(0).sample(names, len(names) // 2))
    path = Path(folder, "names.tsv")
    path.write_text("".join(f"{name}\t{kind}\n" for name, kind in half.items()))
    listed = Gazetteer(half, sorted(set(half.values())), "spaces")
    matches = [one.relabelled(labels_from_spans(listed.matches(one.words), len(one.words)), False) for one in scored]
    tagger = localcrf.train(None, unlabeled_file=bare(train, scored, folder), gazetteer=path, **RUN)
    by_list = 100 * score(scored, matches)["f1"]
    print(
        f"{len(half)} names: F1 {by_list:.2f} by matching them, {f1_of(tagger, scored):.2f} by the tagger", flush=True
    )


def main() -> None:
    arguments = parser(__doc__)
    arguments.add_argument("what", choices=[*CORPORA, "names"])
    arguments.add_argument("--seeds", type=int, default=3)
    args = arguments.parse_args()
    name = "ncbi-disease" if args.what == "names" else args.what
    train, test = (sentences_of(localcrf.read(args.data_dir / name / file)) for file in CORPORA[name])
    with tempfile.TemporaryDirectory() as folder:
        if args.what == "names":
            from_names(train, test, folder)
        else:
            winner(name, train, test, args.seeds, folder)


if __name__ == "__main__":
    main()
