"""`localcrf drift`."""

import argparse
from collections.abc import Iterator, Sequence

from tqdm import tqdm

from ..data.documents import Document
from ..data.file_texts import texts_of
from ..data.formats.contract import Unread, json_text
from ..data.origins import expanded
from ..data.reading import stream_documents
from ..scoring.drift import Drift, dev_profile, drift, profile_of
from ..views.terminal import printable, table
from .options import Parser, load_predictor, read_options
from .tagging_options import FILES, add_unit


def _documents(files: Sequence[str], args: argparse.Namespace, unread: Unread) -> Iterator[Document]:
    texts = texts_of(expanded(files), read_options(args, tagged=False), unread)
    return stream_documents(tqdm(texts, "Reading", unit=" texts", disable=None))


def _show(found: Drift) -> None:
    rows = (
        (name, f"{one['words']:,}", f"{one['spans']:,}", f"{one['mean_score']:.2f}")
        for name, one in (("dev", found["dev"]), ("new", found["new"]))
    )
    print(table([("Text", "Words", "Spans", "Mean score"), *rows]), end="\n\n")
    for line in (*found["signs"], found["advice"]):
        print(printable(line))


def main(argv: Sequence[str]) -> int:
    parser = Parser("drift", "Say whether new, unlabelled text is so unlike the dev data that the score does not hold.")
    parser.add_argument("model", help="a trained tagger")
    parser.add_argument("files", nargs="*", default=["-"], metavar="FILE", help=FILES)
    about = "text on which the model is known to be good; default: what it has kept of its dev data"
    parser.add_argument("--reference", nargs="+", metavar="FILE", help=about)
    parser.add_argument("--json", action="store_true", help="one JSON object")
    add_unit(parser, "a line of plain text, and a whole document")
    parser.add_reading()
    parser.add_running()
    args = parser.parse_intermixed_args(argv)
    unread = Unread()
    documents = _documents(args.files, args, unread)
    predictor = load_predictor(args)
    if args.reference:
        dev = profile_of(predictor.read(_documents(args.reference, args, unread)))
    else:
        dev = dev_profile(predictor, "--reference")
    found = drift(dev, profile_of(predictor.read(documents)))
    if args.json:
        print(json_text(found))
    else:
        _show(found)
    return unread.report()
