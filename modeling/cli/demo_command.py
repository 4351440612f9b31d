"""`localcrf demo`."""

import importlib.util
from collections.abc import Sequence

from .options import Parser, load_predictor


def main(argv: Sequence[str]) -> None:
    parser = Parser("demo", "Try a tagger in a browser.")
    parser.add_argument("model", help="a trained tagger: a folder, or a name on the Hub")
    parser.add_argument("--port", type=int, help="default: the first free one from 7860")
    parser.add_argument("--host", default="127.0.0.1", help="default: this machine only; a Space needs 0.0.0.0")
    parser.add_running()
    args = parser.parse_intermixed_args(argv)
    if importlib.util.find_spec("gradio") is None:
        raise ValueError("The demo needs Gradio: install the extra, with pip install 'localcrf[demo]'.")
    predictor = load_predictor(args)
    from ..annotating.demo_page import serve_demo

    serve_demo(predictor, args.host, args.port)
