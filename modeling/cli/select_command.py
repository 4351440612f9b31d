"""`localcrf select`."""

from collections.abc import Sequence

from tqdm import tqdm

from ..data.formats import writable_formats
from ..data.origins import expanded
from ..data.writing import write
from ..storage.safe_writing import writing
from .options import Parser, check_output, load_predictor
from .tagging_options import FILES, add_unit, check_writable, output_format, texts_of


def main(argv: Sequence[str]) -> None:
    parser = Parser("select", "Pick the texts that are most worth annotating, and write them pre-annotated.")
    parser.add_argument("model", help="a trained tagger")
    parser.add_argument("files", nargs="*", default=["-"], metavar="FILE", help=FILES)
    add_unit(parser, "line")
    parser.add_argument("--top", type=int, default=100, metavar="N", help="how many; default: 100")
    parser.add_argument(
        "--to",
        type=str.lower,
        choices=writable_formats(),
        help="default: conll for a .conll output, else spans, a JSON line a text",
    )
    parser.add_argument("--output", metavar="FILE", help="default: standard output")
    parser.add_reading()
    parser.add_running()
    args = parser.parse_intermixed_args(argv)
    if args.top < 1:
        parser.error("--top must be 1 or more")
    files, to = expanded(args.files), output_format(args, writable_formats())
    check_output(args.output, *files, model=args.model, annotated=False)
    sentences = (entry.sentence for _, entry in texts_of(files, args))
    from ..annotating.active_learning import choose

    check_writable(predictor := load_predictor(args), to)
    rows = choose(predictor, tqdm(sentences, "Judging", unit=" texts", disable=None), args.top)
    with writing(args.output) as file:
        write(rows, to, file)
