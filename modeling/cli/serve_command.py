"""`localcrf serve`."""

import importlib.util
import logging
import os
from collections.abc import Sequence
from contextvars import copy_context
from ipaddress import ip_address

from ..api.questions import Constraints
from ..api.tagger import Tagger
from ..inference.gazetteer import Gazetteer
from ..storage.fingerprints import of_values
from .options import Parser, load_predictor
from .tagging_options import add_rules, rules_of

logger = logging.getLogger(__name__)


def _parser() -> Parser:
    parser = Parser("serve", "Answer requests over HTTP. If $LOCALCRF_TOKEN is set, clients must send that token.")
    parser.add_argument("model", help="a trained tagger or a pretrained softmax model: a folder, or a name on the Hub")
    parser.add_argument("--host", default="127.0.0.1", help="default: this machine only")
    parser.add_argument("--port", type=int, default=8000, help="default: 8000; 0 takes a free one")
    parser.add_argument("--max_bytes", type=int, default=1_000_000, metavar="N", help="in a request; default: 1000000")
    parser.add_argument("--max_queue", type=int, default=256, metavar="N", help="waiting requests; default: 256")
    parser.add_argument("--propagate", action="store_true", help="a sure name is evidence for its other mentions")
    add_rules(parser)
    parser.add_running()
    return parser


def main(argv: Sequence[str]) -> None:
    parser = _parser()
    args = parser.parse_intermixed_args(argv)
    if min(args.max_bytes, args.max_queue) < 1:
        parser.error("--max_bytes and --max_queue must be 1 or more")
    if not all(map(importlib.util.find_spec, ("fastapi", "httptools", "prometheus_client", "uvicorn"))):
        raise ValueError("The server needs FastAPI: install the extra, with pip install 'localcrf[serve]'.")
    predictor = load_predictor(args)
    from ..serving.calls import answers
    from ..serving.server import Limits, application, listen, serve

    rules = predictor.checked(rules_of(args, predictor))
    constraints = Constraints(
        types=rules.types,
        gazetteer=rules.gazetteer,
        gazetteer_bonus=rules.bonus,
        patterns=rules.patterns,
        propagate=rules.propagate,
    )
    tagger = Tagger.over(predictor)
    version = of_values(predictor.identity(), rules.contents, rules.types, rules.bonus, rules.propagate)
    logging.getLogger(Gazetteer.__module__).setLevel(logging.ERROR)  # From here on it would quote clients' types.
    with listen(args.host, args.port) as listener, predictor.backend.for_many_batches():
        prepared = copy_context()  # For the threads that tag.
        token = os.environ.get("LOCALCRF_TOKEN")
        if not token and not ip_address(listener.getsockname()[0]).is_loopback:
            logger.warning("Anyone who reaches this machine can use the server; set LOCALCRF_TOKEN to prevent that.")
        limits = Limits(args.max_bytes, args.max_queue)
        name = f"localcrf-{version[:12]}"
        serve(
            application(lambda calls: prepared.copy().run(answers, tagger, calls, constraints), limits, token, name),
            listener,
        )
