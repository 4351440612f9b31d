"""100 true sentences with 2,000 weakly labelled ones: as `--weak_train_file`, joined to the true ones, and left out."""

import random
import re
import tempfile
from collections.abc import Sequence
from pathlib import Path

from common import answers, load, parser

import localcrf
from localcrf.data.documents import Document, Sentence, sentences_of
from localcrf.schemes import Span, labels_from_spans, outermost
from localcrf.scoring.metrics import score
from localcrf.training.data.cached_features import with_features

CORPORA = {
    "mit-restaurant": ("mit-restaurant/restauranttrain.bio", "mit-restaurant/restauranttest.bio"),
    "ncbi-disease": ("ncbi-disease/train.tsv", "ncbi-disease/test.tsv"),
}
USUAL = 0.15, 0.1, 0.05  # The shares of missed, mistyped and shifted spans.
HALF = 0.25, 0.15, 0.1
TRUE = 100
WEAK = 2000


def _spoilt(span: Span, length: int, types: Sequence[str], rates: Sequence[float], chance: random.Random) -> list[Span]:
    (error,) = chance.choices(["missed", "mistyped", "shifted", "none"], [*rates, 1 - sum(rates)])
    start, end, kind = span
    if error == "missed":
        return []
    if error == "mistyped":  # With only one type, the span is lost as it would be to a type that is not asked for.
        others = [one for one in types if one != kind]
        return [Span(start, end, chance.choice(others))] if others else []
    if error == "shifted":
        edges = [(start - 1, end), (start + 1, end), (start, end - 1), (start, end + 1)]
        chance.shuffle(edges)
        start, end = next(((a, b) for a, b in edges if 0 <= a < b <= length), (start, end))
    return [Span(start, end, kind)]


def with_errors(sentences: Sequence[Sentence], rates: Sequence[float], by_name: bool, seed: int = 0) -> list[Sentence]:
    """`rates` are the shares of missed, mistyped and shifted spans. With `by_name`, a name always has the same fate."""
    types = sorted({span.type for one in sentences for span in one.spans})
    spoilt = []
    for number, one in enumerate(sentences):
        spans = []
        for span in one.spans:
            key = " ".join(one.words[span.start : span.end]).lower() if by_name else f"{number} {span.start}"
            spans += _spoilt(span, len(one.words), types, rates, random.Random(f"{seed} {key}"))
        spoilt.append(Sentence(one.words, labels_from_spans(outermost(spans, len(one.words))[0], len(one.words))))
    return spoilt


def apart(sentences: Sequence[Sentence]) -> list[Document]:
    return [Document([one]) for one in sentences]


def by_a_tagger(train: Sequence[Sentence], sentences: Sequence[Sentence]) -> list[Sentence]:
    """The answers of a CRF over n-gram features."""
    with tempfile.TemporaryDirectory() as folder:
        localcrf.train(apart(train), recipe="latent-crf/crf-bio", validation_split=0, output_dir=folder)
        return answers(load(folder), apart(sentences))


def f1_after(true: Sequence[Sentence], weak: Sequence[Sentence], test: Sequence[Sentence]) -> str:
    """Of the default. The runs share their features."""
    with tempfile.TemporaryDirectory() as folder:
        localcrf.train(apart(true), weak=apart(weak) or None, output_dir=folder)
        left_out = weak and "weak_words" not in Path(folder, "all_results.json").read_text()
        found = answers(with_features(load(folder), apart(test)), apart(test))
    return f"{100 * score(test, found)['f1']:.1f}" + (", left out" if left_out else "")


def main() -> None:
    arguments = parser(__doc__)
    arguments.add_argument("corpus", choices=list(CORPORA))
    arguments.add_argument("--only", default="", metavar="PATTERN", help="of the rows' names")
    args = arguments.parse_args()
    train, test = (sentences_of(localcrf.read(args.data_dir / name)) for name in CORPORA[args.corpus])
    train = list({tuple(one.words): one for one in train}.values())
    random.Random(0).shuffle(train)
    true = train[:TRUE]
    clean = train[TRUE : TRUE + WEAK]
    labels = {
        "Errors at random": with_errors(clean, USUAL, by_name=False),
        "Errors by name": with_errors(clean, USUAL, by_name=True),
        "A weaker tagger": by_a_tagger(train[-WEAK:], clean),
        "Half wrong, at random": with_errors(clean, HALF, by_name=False),
        "Half wrong, by name": with_errors(clean, HALF, by_name=True),
    }
    print(f"The true sentences alone have {f1_after(true, [], test)}.\n")
    print("| Weak labels | Their own F1 | As weak labels | Joined |\n|---|--:|--:|--:|")
    for name, weak in labels.items():
        if not re.search(args.only, name):
            continue
        joined = "" if name.startswith("Half") else f1_after([*true, *weak], [], test)
        print(
            f"| {name} | {100 * score(clean, weak)['f1']:.1f} | {f1_after(true, weak, test)} | {joined} |", flush=True
        )


if __name__ == "__main__":
    main()
