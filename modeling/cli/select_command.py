"""`localcrf select`."""

from collections.abc import Sequence
from dataclasses import replace

from tqdm import tqdm

from ..annotating.active_learning import choose
from ..api.outputs import ENDINGS, check_output, check_writable, output_format
from ..data.entity_tables import entity_columns, tabled
from ..data.file_texts import texts_of
from ..data.formats import writable_formats
from ..data.formats.contract import Unread
from ..data.formats.span_fields import with_entities
from ..data.origins import expanded
from ..data.writing import write
from ..storage.safe_writing import writing
from ..views.table_files import TABLES, check_table_output, write_table
from .options import Parser, load_predictor, read_options
from .tagging_options import FILES, add_unit


def main(argv: Sequence[str]) -> int:
    parser = Parser("select", "Pick the texts that are most worth annotating, and write them pre-annotated.")
    parser.add_argument("model", help="a trained tagger")
    parser.add_argument("files", nargs="*", default=["-"], metavar="FILE", help=FILES)
    add_unit(parser, "a line of plain text, and a paragraph of a document")
    parser.add_argument("--top", type=int, default=100, metavar="N", help="how many; default: 100")
    parser.add_argument(
        "--to",
        type=str.lower,
        choices=[*writable_formats(), *TABLES],
        help="default: by the output's ending, or spans, a JSON line a text",
    )
    parser.add_argument("--output", metavar="FILE", help="default: standard output")
    parser.add_reading()
    parser.add_running()
    args = parser.parse_intermixed_args(argv)
    if args.top < 1:
        parser.error("--top must be 1 or more")
    files = expanded(args.files)
    to = output_format(args.output, args.to, ENDINGS)
    check_table_output(to, args.output)
    check_output(args.output, *files, model=args.model, annotated=False)
    unread = Unread()
    options = replace(read_options(args, tagged=False), document_unit="paragraph")
    sentences = (entry.sentence for _, entry in texts_of(files, options, unread))
    check_writable(predictor := load_predictor(args), to)
    rows = choose(predictor, tqdm(sentences, "Judging", unit=" texts", disable=None), args.top)
    if to in TABLES:
        with tabled(map(with_entities, rows), entity_columns(predictor.layer is not None), with_text=True) as table:
            write_table(table, to, args.output)
    else:
        with writing(args.output) as file:
            write(rows, to, file)
    return unread.report()
