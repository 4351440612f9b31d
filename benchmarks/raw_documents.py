"""How much F1 a model loses when a corpus comes as raw strings, with ordinary spacing, and not as its own words.

A string is a document with a sentence on each line or, with --paragraphs, five sentences in a row.
"""

import argparse
import unicodedata
from collections.abc import Sequence

from common import answers, load
from raw_text import as_typed

from localcrf import Document, Sentence, read
from localcrf.data.documents import sentences_of
from localcrf.scoring.metrics import score


def joined(sentences: Sequence[Sentence], joint: str, form: str) -> Document:
    text = ""
    spans = []
    for sentence in sentences:
        words = [unicodedata.normalize("NFD" if form == "NFD" else "NFC", word) for word in sentence.words]
        typed, offsets = as_typed(words)
        spans += [(len(text) + offsets[a][0], len(text) + offsets[b - 1][1], kind) for a, b, kind in sentence.spans]
        text += typed + joint
    return Document.from_text(text, spans)


def main() -> None:
    arguments = argparse.ArgumentParser(description=__doc__)
    arguments.add_argument("model")
    arguments.add_argument("file")
    arguments.add_argument("--paragraphs", action="store_true", help="with composed and with decomposed accents")
    args = arguments.parse_args()
    predictor = load(args.model)
    documents = read(args.file)
    gold = sentences_of(documents)
    print(f"On the corpus's words: F1 {100 * score(gold, answers(predictor, documents))['f1']:.2f}", flush=True)
    groups = (
        [gold[at : at + 5] for at in range(0, len(gold), 5)]
        if args.paragraphs
        else [one.sentences for one in documents]
    )
    for form in ("NFC", "NFD") if args.paragraphs else ("NFC",):
        raw = [joined(group, " " if args.paragraphs else "\n", form) for group in groups]
        print(
            f"As raw text in {form}: F1 {100 * score(sentences_of(raw), answers(predictor, raw))['f1']:.2f}", flush=True
        )


if __name__ == "__main__":
    main()
