"""`redact` on CoNLL-2003's test set: its documents, with the threshold set on dev, and its sentences in lower case."""

from dataclasses import replace

from common import conll2003, load, parser

from localcrf import Document
from localcrf.data.documents import sentences_of
from localcrf.inference.constraints import Rules
from localcrf.redaction.recall import Expectation, expectation
from localcrf.redaction.redactor import Redactor


def report(name: str, found: Expectation) -> None:
    shares = f"recall {100 * found['recall']:.2f}, precision {100 * found['precision']:.2f}"
    print(f"{name}: {shares}; {found['visible']} of {found['entities']} entities visible", flush=True)


def main() -> None:
    arguments = parser(__doc__, model=True)
    arguments.add_argument("--recall", type=float, help="also set a threshold for this recall on the dev set")
    arguments.add_argument("--split", choices=["dev", "test"], default="test")
    arguments.add_argument("--every", type=int, default=1, help="take only every so many documents")
    arguments.add_argument("--only_documents", action="store_true", help="leave out the sentences in lower case")
    args = arguments.parse_args()
    documents = conll2003(args, args.split)[:: args.every]
    redactor = Redactor(load(args.model), Rules(propagate=True))
    if not args.only_documents:
        lower = [Document([replace(one, words=list(map(str.lower, one.words)))]) for one in sentences_of(documents)]
        found = list(redactor.findings(lower))
        report("Lower case, all types", expectation(found, redactor.types, None))
        report("Lower case, persons (precision counts other entities as wrong)", expectation(found, ["PER"], None))
    found = list(redactor.findings(documents))
    thresholds = [1.0, 0.1]
    if args.recall:
        dev = redactor.findings(conll2003(args, "dev"))
        thresholds.append(expectation(dev, redactor.types, args.recall)["threshold"])
    for threshold in thresholds:
        report(f"Documents at {threshold:.3g}", expectation(found, redactor.types, None, threshold))


if __name__ == "__main__":
    main()
