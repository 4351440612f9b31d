"""The flags of the commands that tag raw text: which texts, and which rules beside the model."""

import argparse
from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import chain, islice
from pathlib import Path

from ..data.formats import writable_formats
from ..data.formats.contract import Entry, ReadOptions, Unread
from ..data.formats.raw_text import UNITS
from ..data.gathering import gather
from ..data.origins import with_origins
from ..data.reading import entries, warn_about
from ..data.text_files import files_in
from ..inference.constraints import Rules
from ..inference.gazetteer import Gazetteer
from ..inference.patterns import Patterns
from ..inference.predictor import Predictor
from ..views.table_files import TABLES
from .options import JSON_ENDINGS, Parser

Stream = Iterable[tuple[str, Entry]]
FILES = (
    "files, folders or globs, of plain text, PDF, Word, HTML, e-mail, tables or annotations; default: standard input"
)
ENDINGS = dict.fromkeys(("", ".txt", *JSON_ENDINGS), "spans") | {f".{one}": one for one in (*TABLES, "conll")}


def add_unit(parser: Parser, default: str) -> None:
    parser.add_argument("--unit", type=str.lower, choices=UNITS, help=f"one text of a file; default: {default}")


def add_rules(parser: Parser) -> None:
    group = parser.add_argument_group("rules beside the model")
    group.add_argument("--types", nargs="+", metavar="TYPE", help="only these")
    group.add_argument("--gazetteer", metavar="FILE", help="known names: a name, a tab and a type on each line")
    group.add_argument("--gazetteer_bonus", type=float, metavar="NATS", help="favour them instead of forcing them")
    group.add_argument("--gazetteer_ignore_case", action="store_true", help="match them in any letter case")
    group.add_argument("--patterns", metavar="FILE", help="a regular expression, a tab and a type on each line")


def thresholds(flag: str) -> float | dict[str, float]:
    """`0.3`, or `PER=0.2,LOC=0.6`; a number among those is for the other types."""
    parts = [part.rpartition("=") for part in flag.split(",")]
    return {kind.strip() or "*": float(value) for kind, _, value in parts} if "=" in flag else float(flag)


def check_writable(predictor: Predictor, to: str) -> None:
    if to in writable_formats() and to != "spans":
        predictor.refuse_several_layers(f"To write {to}, which has room for only one")


def listed_types(args: argparse.Namespace, known: Sequence[str]) -> list[str] | None:
    return args.types and [part for one in args.types for part in ([one] if one in known else one.split(","))]


def rules_of(args: argparse.Namespace, predictor: Predictor) -> Rules:
    known = predictor.types
    rule = predictor.tokenizer.word_rule
    encoding = getattr(args, "encoding", "utf-8")
    names = args.gazetteer and Gazetteer(args.gazetteer, known, rule, encoding, args.gazetteer_ignore_case)
    patterns = args.patterns and Patterns(args.patterns, known, encoding)
    types = listed_types(args, known)
    return Rules(types, names, args.gazetteer_bonus, getattr(args, "keep_spans", False), patterns, args.propagate)


def _annotated(path: str, options: ReadOptions) -> Stream:
    """A file's scheme shows only in the whole of it, so this does not stream."""
    stream = list(entries(path, options))
    corpus = gather(stream, options, whole=True)
    warn_about(corpus, path)
    sentences = (sentence for document in corpus for sentence in document.sentences)
    return [(source, replace(entry, sentence=one)) for (source, entry), one in zip(stream, sentences, strict=True)]


def texts_of(files: Sequence[str], options: ReadOptions, unread: Unread) -> Stream:
    """Of several files, one that cannot be read is noted in `unread`, and the others go on."""
    several = len(files) > 1 or (files[0] != "-" and Path(files[0]).exists() and files_in(files[0]) is not None)
    options = replace(options, unread=unread, skips_unread=several and not options.tagged)
    read = _annotated if options.tagged else entries
    stream = with_origins((one for path in files for one in read(path, options)), several)
    if "-" in files:
        return stream
    first = list(islice(stream, 1))  # Refuses before the model loads.
    if unread.files and not first:
        raise ValueError(f"None of the {len(unread.files):,} file(s) could be read; the warnings say why.")
    return chain(first, stream)
