"""The flags of the commands that tag raw text: which texts, and which rules beside the model."""

import argparse
from collections.abc import Sequence

from ..data.formats.raw_text import UNITS
from ..inference.constraints import Rules
from ..inference.gazetteer import Gazetteer
from ..inference.patterns import Patterns
from ..inference.predictor import Predictor
from .options import Parser

FILES = (
    "files, folders or globs, of plain text, PDF, Word, HTML, e-mail, tables or annotations; default: standard input"
)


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
