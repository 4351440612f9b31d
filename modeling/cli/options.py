"""Flags that several commands share."""

import argparse
import gzip
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any, NoReturn

from ..data.documents import Corpus, ReadOptions, listed_tags
from ..data.files import replacing
from ..data.reading import READERS, entries, gather, warn_about
from ..inference.tagger import Tagger


class Parser(argparse.ArgumentParser):
    def __init__(self, command: str, description: str) -> None:
        super().__init__(f"localcrf {command}", description=description, allow_abbrev=False)

    def error(self, message: str) -> NoReturn:
        raise ValueError(f"{message}; see `{self.prog} --help`.")

    def add_reading(self) -> None:
        group = self.add_argument_group("reading")
        group.add_argument("--format", type=str.lower, choices=list(READERS), help="default: by extension and content")
        group.add_argument("--encoding", default="utf-8", help="default: utf-8")
        group.add_argument("--text_column_name", metavar="COLUMN", help="a name, or a number from 1")
        group.add_argument("--label_column_name", metavar="COLUMN", help="likewise")
        group.add_argument("--pos_column_name", metavar="COLUMN", help="POS tags, for a model that reads them")
        group.add_argument("--tag_names", metavar="O,B-X,…", help="the names of integer tags, in order")
        group.add_argument("--strict", action="store_true", help="refuse what would otherwise be repaired")

    def add_running(self) -> None:
        group = self.add_argument_group("running the model")
        group.add_argument("--device", help="default: a GPU if there is one")
        group.add_argument(
            "--precision", choices=["fp32", "bf16", "fp16", "auto"], default="fp32", help="auto: bf16 where it is fast"
        )
        group.add_argument("--revision", help="of a model on the Hub")


def read_options(args: argparse.Namespace, tagged: bool = True) -> ReadOptions:
    columns = args.text_column_name, args.label_column_name, args.pos_column_name
    return ReadOptions(args.format, args.encoding, *columns, listed_tags(args.tag_names), args.strict, tagged)


def read_annotated(path: str, args: argparse.Namespace, warn: bool = True) -> Corpus:
    options = read_options(args)
    corpus = gather(entries(path, options), options)
    if warn:
        warn_about(corpus, path)
    if not corpus:
        raise ValueError(f"{path}: there are no annotated sentences in it.")
    return corpus


def load_tagger(args: argparse.Namespace, **options: Any) -> Tagger:
    hub = {"revision": args.revision} if args.revision else {}
    return Tagger(args.model, options.pop("device", args.device), precision=args.precision, **options, **hub)


def refuse_other_kind(tagger: Tagger, corpus: Corpus, args: argparse.Namespace) -> None:
    if tagger._lattice.plain != (corpus.scheme == "plain"):
        raise ValueError(f"Of {args.model} and {args.file}, one has plain tags and one spans; see --label_column_name.")


def refuse_overwriting(output: str | None, *inputs: str | None) -> None:
    if output and Path(output).is_dir():
        raise ValueError(f"{output} is a folder; name a file.")
    if (
        output
        and Path(output).is_file()
        and any(one and Path(one).exists() and os.path.samefile(one, output) for one in inputs)
    ):
        raise ValueError(f"{output} is also an input; name another file for the output.")


@contextmanager
def writing(path: str | None) -> Iterator[IO[str]]:
    """Standard output, or a file that appears only once it is whole."""
    if path in (None, "-"):
        yield sys.stdout
    elif Path(str(path)).exists() and not Path(str(path)).is_file():  # A device or a pipe must not be replaced.
        with open(str(path), "w", encoding="utf-8") as file:
            yield file
    else:
        opener = gzip.open if str(path).lower().endswith(".gz") else open
        with (
            replacing(str(path)) as partial,
            opener(partial, "wt", encoding="utf-8", errors="backslashreplace", newline="\n") as file,
        ):
            yield file
