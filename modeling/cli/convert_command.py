"""`localcrf convert`."""

from collections.abc import Sequence

from ..data.formats import writable_formats
from ..data.text_files import suffix_of
from ..data.writing import rows_of, write
from ..schemes import SPELLINGS
from ..storage.safe_writing import writing
from .options import Parser, check_output, read_annotated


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
    corpus = read_annotated(args.file, args)
    format = args.to or ("jsonl" if suffix_of(args.output or "") in (".jsonl", ".json") else "conll")
    with writing(args.output) as file:
        write(rows_of(corpus, format), format, file, args.scheme)
