"""Teach a trained tagger one more type from 30 sentences, with no flags. What becomes of the types that it knew?

The first tagger is the default, on 500 sentences without the new type. The 30 are marked only for the new type, or
for all types. On CoNLL-2003 the new type is a day of the week, which a pattern marks.
"""

import re
import tempfile
from collections.abc import Collection, Sequence
from pathlib import Path
from random import Random

from common import answers, load, parser

import localcrf
from localcrf import Document, Sentence
from localcrf.data.documents import sentences_of
from localcrf.inference.backends.pytorch import TorchBackend
from localcrf.inference.predictor import Predictor
from localcrf.scoring.metrics import score

# The training file, the new type, and the files that are scored for --split dev and test.
CORPORA: dict[str, tuple[str, str, dict[str, str | None]]] = {
    "conll2003": ("conll2003/eng.train", "DAY", {"dev": "conll2003/eng.testa", "test": "conll2003/eng.testb"}),
    "mit-restaurant": (
        "mit-restaurant/restauranttrain.bio",
        "Hours",
        {"dev": None, "test": "mit-restaurant/restauranttest.bio"},
    ),
}
_DAY = re.compile("(Mon|Tues|Wednes|Thurs|Fri|Satur|Sun)day")


def sentences_in(path: Path, new: str) -> list[Sentence]:
    sentences = sentences_of(localcrf.read(path))
    for sentence in sentences if new == "DAY" else ():
        pairs = zip(sentence.words, sentence.labels, strict=True)
        sentence.labels = ["B-DAY" if label == "O" and _DAY.fullmatch(word) else label for word, label in pairs]
    Random(0).shuffle(sentences)
    return sentences


def only(sentences: Sequence[Sentence], types: Collection[str]) -> list[Document]:
    return [Document([Sentence(one.words, [x if x[2:] in types else "O" for x in one.labels])]) for one in sentences]


def f1(predictor: Predictor, sentences: Sequence[Sentence], *groups: Collection[str]) -> list[float]:
    """For each group of types."""
    found = answers(predictor, [Document([one]) for one in sentences])
    return [
        100 * score(sentences_of(only(sentences, types)), sentences_of(only(found, types)))["f1"] for types in groups
    ]


def main() -> None:
    arguments = parser(__doc__)
    arguments.add_argument("--split", choices=["dev", "test"], default="test")
    arguments.add_argument("--work_dir", type=Path, default=Path(tempfile.gettempdir(), "new_type"))
    arguments.add_argument("--seeds", type=int, default=3, help="each draws other sentences")
    args = arguments.parse_args()
    for name, (train, new, scored) in CORPORA.items():
        sentences = sentences_in(args.data_dir / train, new)
        path = scored[args.split]
        test = (sentences_in(args.data_dir / path, new) if path else sentences[::-1])[:1000]
        old = {span.type for one in sentences for span in one.spans} - {new}
        first = args.work_dir / name
        if not (first / "config.json").exists():
            localcrf.train(only(sentences[:500], old), output_dir=first)
        print(f"{name}: the old types have {f1(load(str(first)), test, old)[0]:.1f} at first", flush=True)
        with_new = [one for one in sentences[500:] if f"B-{new}" in one.labels]
        for seed in range(args.seeds):
            for marked, types in (("the new type", {new}), ("all types", {new, *old})):
                tagger = localcrf.train(only(with_new[30 * seed :][:30], types), model_name_or_path=first)
                kept, learnt = f1(Predictor(TorchBackend(tagger.model, tagger.tokenizer)), test, old, {new})
                print(f"  seed {seed}, marked for {marked}: old types {kept:.1f}, {new} {learnt:.1f}", flush=True)


if __name__ == "__main__":
    main()
