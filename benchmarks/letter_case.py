"""A tagger that was trained on CoNLL-2003's documents, on sentences alone, in lower case and in capitals."""

from collections.abc import Callable

from common import answers, conll2003, load, parser

from localcrf.data.documents import Document, Sentence, sentences_of
from localcrf.scoring.metrics import score

CASES: dict[str, Callable[[str], str]] = {"alone": str, "in lower case": str.lower, "in capitals": str.upper}


def main() -> None:
    arguments = parser(__doc__, model=True)
    arguments.add_argument("--split", default="test", choices=["dev", "test"])
    arguments.add_argument("--every", type=int, default=4, help="take one sentence in so many")
    args = arguments.parse_args()
    predictor = load(args.model)
    sentences = sentences_of(conll2003(args, args.split))[:: args.every]
    for name, case in CASES.items():
        gold = [Sentence(list(map(case, one.words)), one.labels) for one in sentences]
        found = answers(predictor, (Document([one]) for one in gold))
        print(f"Sentences {name}: F1 {100 * score(gold, found)['f1']:.1f}", flush=True)


if __name__ == "__main__":
    main()
