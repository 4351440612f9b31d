"""The default from 200 labelled sentences, beside the two exports that it teaches and spaCy's CNN.

The rest of a corpus's training text is the unlabelled text. spaCy gets the same labels, and 100 more sentences as dev.
Every model tags the same strings, and the plain export does so in the ordinary pipeline.
"""

import logging
import subprocess
import sys
from pathlib import Path

import spacy
from common import CORPORA, PEER, parser, shuffled_corpus
from spacy.tokens import DocBin
from speed import Runner, figures

import localcrf
from localcrf.data.documents import Document, Sentence

LABELLED = 200
DEV = 100
UNLABELLED = 3000  # Sentences, at most.


def train_spacy(train: list[Sentence], dev: list[Sentence], folder: Path) -> None:
    """Train the pipeline that `spacy init config` recommends for speed, in which dev chooses the step."""
    blank = spacy.blank("en")
    for name, sentences in ("train", train), ("dev", dev):
        documents = [blank(one.text) for one in sentences]
        for document, one in zip(documents, sentences, strict=True):
            document.set_ents([found for span in one.exact_spans if (found := document.char_span(*span))])
        DocBin(docs=documents).to_disk(folder / f"{name}.spacy")
    for command in (
        "init config spacy.cfg --pipeline ner --optimize efficiency --force",
        "train spacy.cfg --output spacy --paths.train train.spacy --paths.dev dev.spacy --training.patience 600",
    ):
        subprocess.run([sys.executable, "-m", "spacy", *command.split()], cwd=folder, check=True, capture_output=True)


def main() -> None:
    arguments = parser(__doc__)
    arguments.add_argument("--corpora", nargs="+", choices=list(CORPORA), default=list(CORPORA))
    arguments.add_argument("--split", choices=["dev", "test"], default="test", help="dev is cut from the training text")
    arguments.add_argument(
        "--models_dir", type=Path, default=Path("runs/taught"), help="what is there is not made again"
    )
    arguments.add_argument("--train_only", action="store_true", help="leave the timing to a later run")
    args = arguments.parse_args()
    logging.disable(logging.WARNING)
    for name in args.corpora:
        pool, test = shuffled_corpus(args, name)
        train, dev, rest = pool[:LABELLED], pool[LABELLED : LABELLED + DEV], pool[LABELLED + DEV :]
        scored = dev if args.split == "dev" else test
        folder = args.models_dir.resolve() / name
        tagger = folder / "default"
        if not tagger.exists():
            localcrf.train([Document([one]) for one in train], output_dir=tagger)
        for form in "fast", "plain":
            if not (folder / f"default-{form}" / "config.json").exists():
                localcrf.export(tagger, form, sample=[one.text for one in rest[:UNLABELLED]])
        if not (folder / "spacy" / "model-best").exists():
            train_spacy(train, dev, folder)
        if args.train_only:
            continue
        peer = figures(scored[:200], Runner(PEER, "pipeline", 8))
        for model, runner in {
            "default": Runner(str(tagger)),
            "--fast": Runner(f"{tagger}-fast"),
            "--plain": Runner(f"{tagger}-plain", "pipeline", 8, "simple"),
            "spaCy": Runner(str(folder / "spacy" / "model-best"), "spacy", 256),
        }.items():
            one = figures(scored, runner)
            speed = f"{one.words_a_second:,.0f} words a second, {one.words_a_second / peer.words_a_second:.1f}x"
            print(f"{name}, {model}: F1 {one.f1:.1f}; {speed}", flush=True)


if __name__ == "__main__":
    main()
