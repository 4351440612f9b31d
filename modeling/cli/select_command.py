"""`localcrf select`."""

from collections.abc import Sequence
from itertools import chain, islice

from tqdm import tqdm

from ..data.formats import writable_formats
from ..data.reading import entries
from ..data.writing import write
from ..storage.safe_writing import writing
from .options import Parser, check_output, load_predictor, read_options


def main(argv: Sequence[str]) -> None:
    parser = Parser("select", "Pick the texts that are most worth annotating, and write them pre-annotated.")
    parser.add_argument("model", help="a trained tagger")
    parser.add_argument("file", help="a text a line, or any format of docs/data.md; - is standard input")
    parser.add_argument("--top", type=int, default=100, metavar="N", help="how many; default: 100")
    parser.add_argument(
        "--to", type=str.lower, choices=writable_formats(), default="spans", help="default: spans, a JSON line a text"
    )
    parser.add_argument("--output", metavar="FILE", help="default: standard output")
    parser.add_reading()
    parser.add_running()
    args = parser.parse_intermixed_args(argv)
    if args.top < 1:
        parser.error("--top must be 1 or more")
    check_output(args.output, args.file, model=args.model)
    sentences = (entry.sentence for _, entry in entries(args.file, read_options(args, tagged=False)))
    first = list(islice(sentences, 1))  # A bad file is refused before the model loads.
    from ..annotating.active_learning import choose

    rows = choose(load_predictor(args), tqdm(chain(first, sentences), "Judging", unit=" texts", disable=None), args.top)
    with writing(args.output) as file:
        write(rows, args.to, file)
