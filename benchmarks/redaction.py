"""`redact` on CoNLL-2003's test documents, with its threshold set on dev; and what `--propagate` does to the scores."""

from common import conll2003, load, parser

from localcrf.data.documents import sentences_of
from localcrf.inference.propagation import propagated
from localcrf.scoring.metrics import score
from localcrf.scoring.redaction_recall import expectation
from localcrf.training.cross_validation import with_features


def main() -> None:
    arguments = parser(__doc__, model=True)
    arguments.add_argument("--recall", type=float, default=0.99)
    args = arguments.parse_args()
    dev, test = conll2003(args, "dev"), conll2003(args, "test")
    predictor = with_features(load(args.model), [*dev, *test])
    plain, types = [list(predictor.read(split)) for split in (dev, test)], predictor.label_set.types
    for name, (on_dev, on_test) in (("Without", plain), ("With", [list(map(propagated, own)) for own in plain])):
        threshold = expectation(on_dev, types, args.recall)["threshold"]
        best = score(sentences_of(test), [row.sentence for beliefs in on_test for row in beliefs.rows()])
        print(f"{name} --propagate: F1 {100 * best['f1']:.2f}, recall {100 * best['recall']:.2f}")
        for own in (1.0, 0.1, threshold):
            found = expectation(on_test, types, None, own)
            shares = f"recall {100 * found['recall']:.2f}, precision {100 * found['precision']:.2f}"
            print(f"  redact at {own:.3g}: {shares}; {found['visible']} of {found['entities']} entities visible")


if __name__ == "__main__":
    main()
