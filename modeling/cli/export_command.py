"""`localcrf export`."""

from collections.abc import Sequence
from dataclasses import replace

from ..data.file_texts import texts_of
from ..data.formats.contract import Unread
from ..data.reading import stream_documents
from ..views.terminal import printable
from .options import Parser, quiet_transformers, read_options

_FORMS = {
    "int8": "the same with 8-bit weights, which is two or three times as fast",
    "fast": "a small model in int8 that the tagger teaches, which is about ten times as fast",
    "plain": "an ordinary token classifier that the tagger teaches, with no custom code",
}


def main(argv: Sequence[str]) -> None:
    parser = Parser("export", "Write a tagger in another form, and say how close that comes to the original.")
    parser.add_argument("model", help="a trained tagger: a folder, or a name on the Hub")
    parser.add_argument("--onnx", action="store_true", help="the same model for ONNX Runtime, which is the default")
    forms = parser.add_mutually_exclusive_group()
    for form, about in _FORMS.items():
        forms.add_argument(f"--{form}", dest="form", action="store_const", const=form, help=about)
    parser.add_argument("--output_dir", metavar="FOLDER", help="default: MODEL-onnx, MODEL-int8 and so on")
    parser.add_argument("--overwrite_output_dir", action="store_true", help="replace the export that is there")
    about = "texts to check an export on, or to teach --plain or --fast with; default: those of the model's run"
    parser.add_argument("--sample", metavar="FILE", help=about)
    parser.add_argument("--revision", help="of a model on the Hub")
    parser.add_reading()
    args = parser.parse_intermixed_args(argv)
    options = replace(read_options(args, tagged=False), document_unit="paragraph")
    sample = stream_documents(texts_of([args.sample], options, Unread())) if args.sample else None
    from ..api.exporting_call import export

    quiet_transformers()
    where = {"output_dir": args.output_dir, "overwrite": args.overwrite_output_dir, "revision": args.revision}
    folder, report = export(args.model, args.form or "onnx", sample=sample, **where)
    print(f"Wrote {printable(str(folder))}. {report}")
