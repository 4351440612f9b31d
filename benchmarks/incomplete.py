"""Trains on CoNLL-2003 with half of its entities hidden at random. Other flags go to `localcrf train`."""

import json
import random
import tempfile
from pathlib import Path

from common import CONLL2003, FROZEN_BERT, conll2003, localcrf, parser, save

from localcrf.data.documents import sentences_of
from localcrf.schemes import labels_from_spans

_PRIORS = "multiples of the dev data's rate; none treats the gaps as O, and full hides nothing"


def main() -> None:
    arguments = parser(__doc__)
    arguments.add_argument("--priors", nargs="+", default=["1", "0.5", "1.5", "none", "full"], help=_PRIORS)
    arguments.add_argument("--dev_only", action="store_true")
    args, flags = arguments.parse_known_args()
    documents = conll2003(args, "train")
    chance = random.Random(0)
    dev = sentences_of(conll2003(args, "dev"))
    for sentence in sentences_of(documents):
        sentence.labels = labels_from_spans(
            [span for span in sentence.spans if chance.random() < 0.5], len(sentence.words)
        )
    rate = sum(len(one.spans) for one in dev) / sum(len(one.words) for one in dev)
    with tempfile.TemporaryDirectory() as folder:
        flags += [
            "--train_file",
            str(save(documents, Path(folder, "half.conll"))),
            "--validation_file",
            args.data_dir / CONLL2003["dev"],
        ]
        flags += [] if args.dev_only else ["--test_file", args.data_dir / CONLL2003["test"]]
        others = {"none": [], "full": ["--train_file", args.data_dir / CONLL2003["train"]]}
        for prior in args.priors:
            declared = others[prior] if prior in others else ["--incomplete", "--entity_rate", rate * float(prior)]
            results = json.loads(
                localcrf("train", *FROZEN_BERT, *flags, *declared, "--output_dir", Path(folder, prior))
            )
            shown = (
                f"{key} {100 * value:.2f}"
                for key, value in results.items()
                if key.endswith(("precision", "recall", "f1"))
            )
            print(f"Prior {prior}:", ", ".join(shown), flush=True)


if __name__ == "__main__":
    main()
