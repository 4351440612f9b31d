"""Flags that several commands share."""

import argparse
import sys
from functools import cache, partial
from typing import NoReturn

from ..data.column_names import listed_tags
from ..data.documents import Corpus
from ..data.formats import known_formats
from ..data.formats.contract import ReadOptions
from ..data.gathering import gather
from ..data.reading import EMPTY_TEXTS, entries, warn_about
from ..inference.predictor import Predictor
from ..scoring.matching_data import read_for
from ..storage.finding_models import EXPORTED, SavedModel, find_model
from ..words import WORD_RULES


class Parser(argparse.ArgumentParser):
    def __init__(self, command: str, description: str) -> None:
        super().__init__(f"localcrf {command}", description=description, allow_abbrev=False)

    def error(self, message: str) -> NoReturn:
        raise ValueError(f"{message}; see `{self.prog} --help`.")

    def add_reading(self) -> None:
        group = self.add_argument_group("reading")
        group.add_argument(
            "--format", type=str.lower, choices=list(known_formats()), help="default: by extension and content"
        )
        group.add_argument("--encoding", default="utf-8", help="default: utf-8")
        group.add_argument("--text_column_name", metavar="COLUMN", help="a name, or a number from 1")
        group.add_argument(
            "--label_column_name", metavar="COLUMN", help="a name or a number; it also chooses an annotation layer"
        )
        group.add_argument("--pos_column_name", metavar="COLUMN", help="POS tags, for a model that reads them")
        group.add_argument("--tag_names", metavar="O,B-X,…", help="the names of integer tags, in order")
        about = "those with no span, which nobody may have annotated"
        group.add_argument("--empty_texts", type=str.lower, choices=EMPTY_TEXTS, help=about)
        about = "files or folders with the texts that a table of entities only names"
        group.add_argument("--documents", nargs="+", default=[], metavar="PATH", help=about)
        group.add_argument("--strict", action="store_true", help="refuse what would otherwise be repaired")

    def add_nesting(self) -> None:
        self.add_argument("--nested", action="store_true", help="keep the spans that lie inside or across others")

    def add_words_and_nesting(self) -> None:
        self.add_nesting()
        about = "cuts texts that are annotated by offsets; default: standard, unless another fits them better"
        self.add_argument("--word_rule", type=str.lower, choices=list(WORD_RULES), help=about)

    def add_running(self) -> None:
        group = self.add_argument_group("running the model")
        group.add_argument("--device", help="default: a GPU if there is one")
        group.add_argument(
            "--precision", choices=["fp32", "bf16", "fp16", "auto"], default="fp32", help="auto: bf16 where it is fast"
        )
        group.add_argument("--revision", help="of a model on the Hub")
        group.add_argument("--layer", metavar="NAME", help="only this one, of a model with several annotation layers")


def read_options(args: argparse.Namespace, tagged: bool = True) -> ReadOptions:
    columns = args.text_column_name, args.label_column_name, args.pos_column_name
    more = getattr(args, "word_rule", None), getattr(args, "nested", False), args.empty_texts
    names = tuple(listed_tags(args.tag_names) or ()) or None
    unit = getattr(args, "unit", None)
    documents = tuple(args.documents)
    return ReadOptions(
        args.format, args.encoding, *columns, names, args.strict, tagged, *more, unit=unit, documents=documents
    )


def read_annotated(
    path: str, args: argparse.Namespace, warn: bool = True, options: ReadOptions | None = None
) -> Corpus:
    options = options or read_options(args)
    corpus = gather(entries(path, options), options)
    if warn:
        warn_about(corpus, path)
    if not corpus:
        reasons = "".join(f" Left out {count:,} text(s): {reason}." for reason, count in corpus.left_out.items())
        raise ValueError(f"{path}: there are no annotated sentences in it.{reasons}")
    return corpus


def quiet_transformers() -> None:
    from transformers.utils import logging

    if not sys.stderr.isatty():
        logging.disable_progress_bar()


def saved_model(args: argparse.Namespace) -> SavedModel:
    saved = find_model(args.model, revision=args.revision)
    if saved.kind != EXPORTED:
        quiet_transformers()
    return saved


def model_and_annotations(path: str, args: argparse.Namespace) -> tuple[Predictor, Corpus]:
    """A bad file is refused before the model loads. It is read only once unless the model needs it read otherwise."""
    read = cache(partial(read_annotated, path, args, False))
    read(options := read_options(args))
    predictor, corpus = read_for(load_predictor(args), read, options)
    warn_about(corpus, path)
    return predictor, corpus


def load_predictor(args: argparse.Namespace, device: str | None = None, split: bool | None = None) -> Predictor:
    return Predictor.load(saved_model(args), device or args.device, args.precision, split).only(args.layer)
