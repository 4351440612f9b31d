"""`localcrf tag`."""

import sys
from collections.abc import Sequence

from tqdm import tqdm

from ..api.outputs import check_output
from ..api.tagging_job import Output, TaggingJob
from ..data.documents import Document
from ..data.file_texts import texts_of
from ..data.formats import writable_formats
from ..data.formats.contract import Unread
from ..data.origins import expanded
from ..data.reading import stream_documents
from ..inference.launcher import launched, own_gpu
from ..inference.predictions import check_threshold
from ..schemes import SPELLINGS
from ..tagger_settings import reads_whole_files
from ..views.table_files import TABLES
from .int8_hint import with_int8_hint
from .options import Parser, load_predictor, read_options, saved_model
from .tagging_options import FILES, add_rules, add_unit, rules_of, thresholds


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


def main(argv: Sequence[str]) -> int:
    args = _parser().parse_intermixed_args(argv)
    files = expanded(args.files)
    output = Output.checked(args.output, args.to, args.rows, args.alternatives, args.scheme)
    args.unit = args.unit or (None if args.keep_spans and not output.by_document else output.default_unit(files))
    args.unit = args.unit or ("file" if "-" not in files and reads_whole_files(saved_model(args).config) else None)
    check_output(args.output, *files, args.gazetteer, args.patterns, model=args.model, annotated=args.keep_spans)
    unread = Unread()
    stream = texts_of(files, read_options(args, tagged=args.keep_spans), unread)
    check_threshold(args.threshold)
    rank, processes = launched()
    if processes > 1 and ("-" in files or not output.is_resumable):
        raise ValueError("Several processes need an input file and an --output file, in a format other than html.")
    split = {"always": True, "never": False}.get(args.split_sentences)
    predictor = load_predictor(args, args.device or own_gpu(), split)
    job = TaggingJob(predictor, predictor.checked(rules_of(args, predictor)), args.threshold, output, unread)
    typed = files == ["-"] and sys.stdin.isatty()
    if typed and not output.is_resumable and output.format in ("spans", "terminal"):
        for _, entry in stream:  # Answer each line as it is typed.
            job.write([Document([entry.sentence])], vars(args))
    else:
        stream = stream if typed else with_int8_hint(stream, predictor, args.model)
        hidden = rank > 0 or typed or (not args.output and sys.stdout.isatty()) or None
        job.write(stream_documents(tqdm(stream, "Tagging", unit=" texts", disable=hidden)), vars(args))
    return unread.report()
