"""`localcrf export`."""

from collections.abc import Sequence
from pathlib import Path

from ..data.reading import entries, stream_documents
from ..views.terminal import printable
from .options import Parser, read_options, saved_model


def main(argv: Sequence[str]) -> None:
    parser = Parser("export", "Write a tagger for ONNX Runtime, and check it against the original.")
    parser.add_argument("model", help="a trained tagger: a folder, or a name on the Hub")
    parser.add_argument("--onnx", action="store_true", help="the format; there is no other")
    parser.add_argument("--int8", action="store_true", help="8-bit matrix products, which are faster")
    parser.add_argument("--output_dir", metavar="FOLDER", help="default: MODEL-onnx, or MODEL-int8")
    parser.add_argument("--overwrite_output_dir", action="store_true", help="replace the export that is there")
    parser.add_argument("--sample", metavar="FILE", help="check on its first 20,000 words; default: built-in text")
    parser.add_argument("--revision", help="of a model on the Hub")
    parser.add_reading()
    args = parser.parse_intermixed_args(argv)
    source = Path(args.model).resolve() if Path(args.model).exists() else Path(args.model).name
    folder = Path(args.output_dir or f"{source}-{'int8' if args.int8 else 'onnx'}")
    sample = stream_documents(entries(args.sample, read_options(args, tagged=False))) if args.sample else None
    from ..inference.exporting.checked_export import export

    report = export(saved_model(args), folder, args.int8, args.overwrite_output_dir, sample)
    print(f"Wrote {printable(str(folder))}. {report}")
