"""`localcrf audit`."""

from collections.abc import Sequence

from ..annotating.suspects import ranked_suspects
from ..data.formats.contract import json_text
from ..scoring.error_kinds import describe
from ..scoring.evaluation import check_labels
from ..views.terminal import printable
from .options import Parser, model_and_annotations


def main(argv: Sequence[str]) -> None:
    parser = Parser("audit", "Rank the annotations that are most likely wrong.")
    parser.add_argument("model", help="a trained tagger")
    parser.add_argument("file", help="the annotations")
    parser.add_argument("--top", type=int, default=100, metavar="N", help="default: 100; 0 lists all")
    parser.add_argument(
        "--folds", type=int, metavar="K", help="for the model's own training data: judge it by K new heads"
    )
    parser.add_argument("--feature_cache_dir", metavar="FOLDER", help="for --folds")
    parser.add_argument("--json", action="store_true", help="a JSON line each")
    parser.add_reading()
    parser.add_running()
    args = parser.parse_intermixed_args(argv)
    if args.top < 0:
        parser.error("--top must be 0 or more")
    predictor, corpus = model_and_annotations(args.file, args)
    if args.folds is None:
        check_labels(predictor.label_set, corpus, args.file, "are passed over")
        blocks = predictor.read(corpus)
    else:
        from ..training.strategies.cross_validation import cross_validated

        blocks = cross_validated(predictor, corpus, args.folds, args.feature_cache_dir)
    for suspect in ranked_suspects(blocks)[: args.top or None]:
        found = suspect.finding()
        if args.json:
            print(json_text(found))
            continue
        change = " → ".join(describe(side, suspect.sentence) for side in suspect.difference)
        print(printable(f"{found['file']}:{found['line']}: {change} (probability {found['probability']:.3f})"))
        print("   ", printable(found["context"]))
