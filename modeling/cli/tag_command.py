"""`localcrf tag`."""

import argparse
import os
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence

from tqdm import tqdm

from ..data.documents import Document
from ..data.entity_tables import entity_columns, tabled
from ..data.formats import writable_formats
from ..data.formats.contract import Unread
from ..data.origins import expanded
from ..data.reading import stream_documents
from ..data.writing import framed, render
from ..inference.constraints import Rules
from ..inference.launcher import launched, own_gpu
from ..inference.predictions import check_threshold
from ..inference.predictor import Predictor
from ..inference.resumable_parts import in_parts
from ..schemes import SPELLINGS
from ..storage.fingerprints import of_values
from ..storage.safe_writing import is_plain_file, writing
from ..views.pages import entities_page
from ..views.table_files import TABLES, check_table_output, write_table
from ..views.terminal import marked, wants_colour
from .options import Parser, check_output, load_predictor, output_format, read_options
from .tagging_options import (
    ENDINGS,
    FILES,
    add_rules,
    add_unit,
    check_writable,
    rules_of,
    texts_of,
    thresholds,
)


def _formats() -> list[str]:
    return [*writable_formats(), *TABLES, "terminal", "html"]


def _parser() -> Parser:
    parser = Parser("tag", "Find the entities in text. The output is in the input's order.")
    parser.add_argument("model", help="a trained tagger or a pretrained softmax model: a folder, or a name on the Hub")
    parser.add_argument("files", nargs="*", default=["-"], metavar="FILE", help=FILES)
    add_unit(parser, "a line of plain text, and a whole document; in a table of a folder, each whole file")
    parser.add_argument(
        "--rows", choices=["entity", "document"], default="entity", help="of a table; a document's has a column a type"
    )
    parser.add_argument(
        "--output", metavar="FILE", help="resumes after an interruption, and is shared by a launcher's processes"
    )
    parser.add_argument(
        "--to", type=str.lower, choices=_formats(), help="default: by the output's ending, or spans, a JSON line a text"
    )
    parser.add_argument("--scheme", type=str.lower, choices=list(SPELLINGS), default="bio", help="for conll and jsonl")
    parser.add_argument(
        "--threshold", type=thresholds, help="keep the spans of at least this probability: 0.3, or PER=0.2,LOC=0.6"
    )
    parser.add_argument("--alternatives", action="store_true", help="list the overlapping candidates that lost")
    parser.add_argument("--propagate", action="store_true", help="a sure name is evidence for its other mentions")
    parser.add_argument("--keep_spans", action="store_true", help="force the spans that the input already has")
    parser.add_argument(
        "--split_sentences",
        choices=["auto", "always", "never"],
        default="auto",
        help="auto: long texts, for a model trained on sentences",
    )
    add_rules(parser)
    parser.add_reading()
    parser.add_running()
    return parser


def _write(texts: Iterable[str], to: str, args: argparse.Namespace, predictor: Predictor, types: list[str]) -> None:
    if to in TABLES:
        columns = entity_columns(predictor.layer is not None)
        with tabled(texts, columns, types if args.rows == "document" else None) as table:
            write_table(table, to, args.output)
    else:
        with writing(args.output) as file:
            file.writelines(framed(texts, to, predictor.tiers))


def _checked_format(args: argparse.Namespace) -> str:
    by_document = args.rows == "document"
    endings = ENDINGS | {".html": "html", ".htm": "html"} | ({"": "csv"} if by_document else {})
    to = output_format(args.output, args.to, endings)
    check_table_output(to, args.output)
    if to in TABLES and args.alternatives:
        raise ValueError("A table has no place for --alternatives; write JSON lines.")
    if by_document and to not in TABLES:
        raise ValueError("--rows document is for a table; give --output a name that ends in .xlsx or .csv.")
    return to


def _renderer(
    predictor: Predictor, rules: Rules, types: list[str], to: str, args: argparse.Namespace
) -> Callable[[Iterable[Document], int | None], Iterator[str]]:
    colour = not args.output and wants_colour()

    def rendered(documents: Iterable[Document], document_before: int | None) -> Iterator[str]:
        blocks = predictor.read(documents, rules)
        rows = (row for predictions in blocks for row in predictions.rows(args.threshold, args.alternatives))
        if to == "html":
            return entities_page(rows, types)
        if to == "terminal":
            return (marked(row.sentence.text, row.entities, types, colour) + "\n" for row in rows)
        return render(rows, "spans" if to in TABLES else to, args.scheme, document_before)

    return rendered


def main(argv: Sequence[str]) -> int:
    args = _parser().parse_intermixed_args(argv)
    files = expanded(args.files)
    to = _checked_format(args)
    tables_a_folder = to in TABLES and not args.keep_spans and all(map(os.path.isdir, files))
    args.unit = args.unit or ("file" if args.rows == "document" or tables_a_folder else None)
    check_output(args.output, *files, args.gazetteer, args.patterns, model=args.model, annotated=args.keep_spans)
    unread = Unread()
    stream = texts_of(files, read_options(args, tagged=args.keep_spans), unread)

    check_threshold(args.threshold)
    rank, processes = launched()
    in_file = is_plain_file(args.output) and to != "html"
    if processes > 1 and ("-" in files or not in_file):
        raise ValueError("Several processes need an input file and an --output file, in a format other than html.")
    predictor = load_predictor(
        args, args.device or own_gpu(), {"always": True, "never": False}.get(args.split_sentences)
    )
    check_writable(predictor, to)
    rules = predictor.checked(rules_of(args, predictor))
    types = list(dict.fromkeys([*predictor.types, *rules.own_types]))
    rendered = _renderer(predictor, rules, types, to, args)

    typed = files == ["-"] and sys.stdin.isatty()
    hidden = rank > 0 or typed or (not args.output and sys.stdout.isatty()) or None
    documents = stream_documents(tqdm(stream, "Tagging", unit=" texts", disable=hidden))
    if in_file:
        stamp = of_values(predictor.identity(), vars(args), rules.contents)
        outputs: Iterable[Iterable[str]] = in_parts(documents, rendered, args.output, stamp)
    elif typed and to in ("spans", "terminal"):  # Answer each line as it is typed.
        outputs = (rendered([Document([entry.sentence])], None) for _, entry in stream)
    else:
        outputs = iter([rendered(documents, None)])
    for texts in outputs:
        _write(texts, to, args, predictor, types)
    return unread.report()
