"""Teach a news tagger one more type from a file of unlike sentences, with no flags. What becomes of its other types?

The first tagger learns from 1,000 sentences of CoNLL-2003, frozen or fine-tuned. The new type is scored on the file's
last third, after learning from the rest.
"""

import logging
import tempfile
from collections.abc import Collection, Sequence
from pathlib import Path
from random import Random

from common import answers, conll2003, parser

import localcrf
from localcrf import Document, Sentence, Tagger
from localcrf.data.documents import sentences_of
from localcrf.inference.backends.pytorch import TorchBackend
from localcrf.inference.predictor import Predictor
from localcrf.scoring.metrics import score


def drawn(documents: Sequence[Document], count: int) -> list[Document]:
    return [Document([one]) for one in Random(0).sample(sentences_of(documents), count)]


def f1(tagger: Tagger, documents: Sequence[Document], types: Collection[str]) -> float:
    def only(sentences: Sequence[Sentence]) -> list[Sentence]:
        return [
            Sentence(one.words, [label if label[2:] in types else "O" for label in one.labels]) for one in sentences
        ]

    found = answers(Predictor(TorchBackend(tagger.model, tagger.tokenizer)), documents)
    return 100 * score(only(sentences_of(documents)), only(found))["f1"]


def main() -> None:
    arguments = parser(__doc__)
    arguments.add_argument("new_file", help="annotated for the new type only")
    arguments.add_argument("--recipes", nargs="+", default=["quick", "fast"])
    args = arguments.parse_args()
    logging.disable(logging.WARNING)
    test = drawn(conll2003(args, "test"), 600)
    more = [Document([Sentence(one.words, one.labels)]) for one in sentences_of(localcrf.read(args.new_file))]
    new = {span.type for one in sentences_of(more) for span in one.spans}
    cut = 2 * len(more) // 3
    with tempfile.TemporaryDirectory() as scratch:
        for recipe in args.recipes:
            folder = Path(scratch, recipe)
            first = localcrf.train(drawn(conll2003(args, "train"), 1000), recipe=recipe, output_dir=folder)
            old = first.model.label_set.types
            kept = f1(localcrf.train(more, model_name_or_path=folder), test, old)
            learnt = f1(localcrf.train(more[:cut], model_name_or_path=folder), more[cut:], new)
            print(f"{recipe}: old types {f1(first, test, old):.1f}, then {kept:.1f}; new type {learnt:.1f}", flush=True)


if __name__ == "__main__":
    main()
