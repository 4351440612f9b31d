"""`localcrf annotate`."""

import importlib.util
import logging
from collections.abc import Sequence

from ..data.formats.contract import Unread
from ..data.origins import expanded
from .options import Parser, quiet_transformers, read_options
from .tagging_options import add_unit

logger = logging.getLogger(__name__)


def main(argv: Sequence[str]) -> None:
    parser = Parser("annotate", "Correct a tagger in a browser while it learns. The same command resumes.")
    parser.add_argument(
        "files", nargs="+", metavar="FILE", help="files, folders or globs, of anything that `tag` reads"
    )
    parser.add_argument(
        "--types", nargs="+", metavar="NAME", help="their names, or a file of `NAME: description` lines"
    )
    parser.add_argument("--model", help="a trained tagger to start from")
    parser.add_argument("--output", default="labels.jsonl", metavar="FILE", help="default: labels.jsonl")
    parser.add_argument("--port", type=int, help="on 127.0.0.1; default: 8765, or a free one if that is taken")
    parser.add_argument("--no_browser", dest="browser", action="store_false", help="only print the page's address")
    parser.add_argument("--language", help="an ISO 639 code, which chooses the encoder; default: guessed")
    add_unit(parser, "a line of a plain file, or each whole file of a folder; a long text is shown in passages")
    parser.add_reading()
    args = parser.parse_intermixed_args(argv)
    if not all(map(importlib.util.find_spec, ("fastapi", "httptools", "prometheus_client", "uvicorn"))):
        raise ValueError("The page needs FastAPI: install the extra, with pip install 'localcrf[serve]'.")
    from ..annotating.loop import AnnotationLoop  # These load torch, which `--help` does not wait for.
    from ..api.annotating_call import shuffled_documents
    from ..api.outputs import check_output
    from ..serving.annotation_server import local_listener, serve_page

    quiet_transformers()
    files = expanded(args.files)
    check_output(args.output, *files, annotated=False)
    unread = Unread()
    documents = shuffled_documents(files, read_options(args, tagged=False), unread)
    with (
        local_listener(args.port) as listener,
        AnnotationLoop(documents, args.output, args.types, args.model, args.language) as loop,
    ):
        serve_page(loop, listener, args.browser)
        unread.report()
        logger.info("%s passage(s) are in %s. To train the final model:", f"{len(loop.accepted()):,}", args.output)
        print(loop.train_command())
