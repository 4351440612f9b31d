"""`localcrf tag`."""

import argparse
import sys
from collections.abc import Iterable, Iterator, Sequence
from typing import TYPE_CHECKING

from tqdm import tqdm

from ..data.documents import Document
from ..data.entity_tables import entity_columns, tabled
from ..data.formats import writable_formats
from ..data.formats.contract import Unread
from ..data.origins import expanded
from ..data.reading import stream_documents
from ..data.writing import framed, render
from ..schemes import SPELLINGS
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

if TYPE_CHECKING:
    from ..inference.predictor import Predictor


def _formats() -> list[str]:
    return [*writable_formats(), *TABLES, "terminal", "html"]


def _parser() -> Parser:
    parser = Parser("tag", "Find the entities in text. The output is in the input's order.")
    parser.add_argument("model", help="a trained tagger or a stock model: a folder, or a name on the Hub")
    parser.add_argument("files", nargs="*", default=["-"], metavar="FILE", help=FILES)
    add_unit(parser, "a line of plain text, and a whole document")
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


def _write(texts: Iterable[str], to: str, args: argparse.Namespace, predictor: "Predictor", types: list[str]) -> None:
    if to in TABLES:
        with tabled(
            texts, entity_columns(predictor.layer is not None), types if args.rows == "document" else None
        ) as table:
            write_table(table, to, args.output)
    else:
        with writing(args.output) as file:
            file.writelines(framed(texts, to, predictor.tiers))


def main(argv: Sequence[str]) -> int:
    args = _parser().parse_intermixed_args(argv)
    by_document = args.rows == "document"
    args.unit = args.unit or ("file" if by_document else None)
    files = expanded(args.files)
    to = output_format(
        args.output, args.to, ENDINGS | {".html": "html", ".htm": "html"} | ({"": "csv"} if by_document else {})
    )
    check_table_output(to, args.output)
    if to in TABLES and args.alternatives:
        raise ValueError("A table has no place for --alternatives; write JSON lines.")
    if by_document and to not in TABLES:
        raise ValueError("--rows document is for a table; give --output a name that ends in .xlsx or .csv.")
    check_output(args.output, *files, args.gazetteer, args.patterns, model=args.model, annotated=args.keep_spans)
    unread = Unread()
    stream = texts_of(files, read_options(args, tagged=args.keep_spans), unread)
    from ..inference.beliefs import check_threshold
    from ..inference.resumable_parts import in_parts, launched, own_gpu
    from ..storage.fingerprints import of_values, of_weights

    check_threshold(args.threshold)
    (rank, processes), in_file = launched(), is_plain_file(args.output) and to != "html"
    if processes > 1 and ("-" in files or not in_file):
        raise ValueError("Several processes need an input file and an --output file, in a format other than html.")
    predictor = load_predictor(
        args, args.device or own_gpu(), {"always": True, "never": False}.get(args.split_sentences)
    )
    check_writable(predictor, to)
    rules = predictor.checked(rules_of(args, predictor))
    types, colour = (
        list(dict.fromkeys([*predictor.types, *rules.own_types])),
        not args.output and wants_colour(),
    )

    def rendered(some: Iterable[Document], document: int | None = None) -> Iterator[str]:
        rows = (
            row for beliefs in predictor.read(some, rules) for row in beliefs.rows(args.threshold, args.alternatives)
        )
        if to == "html":
            return entities_page(rows, types)
        if to == "terminal":
            return (marked(row.sentence.text, row.entities, types, colour) + "\n" for row in rows)
        return render(rows, "spans" if to in TABLES else to, args.scheme, document)

    typed = files == ["-"] and sys.stdin.isatty()
    hidden = rank > 0 or typed or (not args.output and sys.stdout.isatty()) or None
    documents = stream_documents(tqdm(stream, "Tagging", unit=" texts", disable=hidden))
    if in_file:
        model = of_weights(predictor.model), predictor.model.config.to_json_string()  # type: ignore[attr-defined]
        stamp = of_values(model, predictor.tokenizer.word_rule, vars(args), rules.contents)
        outputs = in_parts(documents, rendered, args.output, stamp)
    elif typed and to in ("spans", "terminal"):  # Answer each line as it is typed.
        outputs = (rendered([Document([entry.sentence])]) for _, entry in stream)
    else:
        outputs = iter([rendered(documents)])
    for texts in outputs:
        _write(texts, to, args, predictor, types)
    return unread.report()
