"""`localcrf convert`."""

from collections.abc import Sequence

from ..api.outputs import JSON_ENDINGS, check_output, output_format
from ..data.formats import writable_formats
from ..data.writing import rows_of, write
from ..schemes import SPELLINGS
from ..storage.safe_writing import writing
from .options import Parser, read_annotated

_OF_COLUMNS = ("", ".conll", ".txt", ".tsv", ".iob", ".iob1", ".iob2", ".iobes", ".bio", ".bioes", ".bilou")
_ENDINGS = dict.fromkeys((*_OF_COLUMNS, ".train", ".dev", ".test"), "conll") | dict.fromkeys(JSON_ENDINGS, "jsonl")


def main(argv: Sequence[str]) -> None:
    parser = Parser("convert", "Write annotations in another format or scheme.")
    parser.add_argument("file", help="a file, a .gz, a .zip or a folder")
    parser.add_argument("output", nargs="?", help="default: standard output")
    parser.add_argument(
        "--to",
        type=str.lower,
        choices=writable_formats(),
        help="default: jsonl for a .jsonl or .json output, else conll",
    )
    parser.add_argument(
        "--scheme", type=str.lower, choices=list(SPELLINGS), default="bio", help="of the tags; default: bio"
    )
    parser.add_words_and_nesting()
    parser.add_reading()
    args = parser.parse_intermixed_args(argv)
    check_output(args.output, args.file)
    format = output_format(args.output, args.to, _ENDINGS)
    corpus = read_annotated(args.file, args)
    with writing(args.output) as file:
        write(rows_of(corpus, format), format, file, args.scheme)
