"""`localcrf tag`."""

import sys
from collections.abc import Iterable, Iterator, Sequence
from typing import TYPE_CHECKING

from tqdm import tqdm

from ..data.documents import Document
from ..data.entity_tables import TABLES, entity_columns, tabled, write_parquet, write_separated
from ..data.formats import writable_formats
from ..data.origins import expanded
from ..data.reading import stream_documents
from ..data.writing import framed, render
from ..schemes import SPELLINGS
from ..storage.safe_writing import is_plain_file, replacing, writing
from ..views.pages import entities_page
from ..views.terminal import marked, wants_colour
from .options import Parser, check_output, load_predictor
from .tagging_options import (
    FILES,
    add_rules,
    add_unit,
    check_writable,
    listed_types,
    output_format,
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
    add_unit(parser, "line")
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


def _write(texts: Iterable[str], to: str, output: str | None, predictor: "Predictor") -> None:
    columns = entity_columns(predictor.layer is not None)
    if to == "parquet":
        with tabled(texts, columns) as table, replacing(str(output)) as path, path.open("wb") as binary:
            write_parquet(table, binary)
    elif to in TABLES:
        with tabled(texts, columns) as table, writing(output) as file:
            write_separated(table, file, "," if to == "csv" else "\t")
    else:
        with writing(output) as file:
            file.writelines(framed(texts, to, predictor.tiers))


def main(argv: Sequence[str]) -> None:
    args = _parser().parse_intermixed_args(argv)
    files, to = expanded(args.files), output_format(args, _formats())
    if to == "parquet" and not is_plain_file(args.output):
        raise ValueError("Parquet needs a file; name it with --output.")
    if to in TABLES and args.alternatives:
        raise ValueError("A table has no place for --alternatives; write JSON lines.")
    check_output(args.output, *files, args.gazetteer, args.patterns, model=args.model, annotated=args.keep_spans)
    stream = texts_of(files, args, args.keep_spans)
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
    rules = rules_of(args, predictor, listed_types(args, predictor.types))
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
        _write(texts, to, args.output, predictor)
