"""python-crfsuite on a task, with the features, the split and the L2 of the recipe latent-crf/crf-bio."""

import re
import tempfile

import pycrfsuite
from common import parser
from tables import splits_of

from localcrf.data.documents import Sentence
from localcrf.ngram_keys import TEMPLATES
from localcrf.scoring.metrics import score
from localcrf.training.options.parsing import parse


def spelling(word: str) -> list[str]:
    shape = re.sub("[0-9]+", "0", re.sub("[a-z]+", "a", re.sub("[A-Z]+", "A", word)))
    return [f"shape {shape}", f"lower {word.lower()}", f"start {word[:3]}", f"end {word[-3:]}"]


def features(sentence: Sentence, with_spelling: bool) -> list[list[str]]:
    columns = [dict(enumerate(column)) for column in (sentence.words, sentence.pos or ())]
    return [
        ["bias", *(spelling(sentence.words[word]) if with_spelling else ())]
        + [
            f"{number} {template} " + " ".join(column.get(word + offset, "<end>") for offset in template)
            for number, column in enumerate(columns)
            for template in TEMPLATES
        ]
        for word in range(len(sentence.words))
    ]


def main() -> None:
    arguments = parser(__doc__)
    arguments.add_argument("--task", default="conll2000")
    arguments.add_argument("--fold", default="0", help="for cora")
    arguments.add_argument("--spelling", action="store_true", help="add each word's shape and affixes")
    args = arguments.parse_args()
    flags = "--data_dir", str(args.data_dir), "--fold", args.fold, "--output_dir", "unused"
    settings = parse([f"tasks/{args.task}", "latent-crf/crf-bio", *flags])
    train, dev, test = splits_of(settings)
    trainer = pycrfsuite.Trainer(
        "lbfgs", {"c1": 0, "c2": settings.run.l2, "feature.possible_transitions": True}, verbose=False
    )
    for sentence in train:
        trainer.append(features(sentence, args.spelling), sentence.labels)
    with tempfile.TemporaryDirectory() as folder:
        trainer.train(f"{folder}/model")
        tagger = pycrfsuite.Tagger()
        tagger.open(f"{folder}/model")
        for name, gold in (("dev", dev), ("test", test)):
            predicted = [one.relabelled(tagger.tag(features(one, args.spelling)), one.plain) for one in gold]
            print(f"{name} F1 {100 * score(gold, predicted)['f1']:.2f}")


if __name__ == "__main__":
    main()
