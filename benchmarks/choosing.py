"""Simulates annotation on CoNLL-2003: dev F1 by words annotated, with `select`'s choice and with a random one."""

import random
from collections import defaultdict
from statistics import mean

from common import answers, conll2003, load, parser

from localcrf.annotating.active_learning import worth
from localcrf.data.documents import Document, sentences_of
from localcrf.inference.predictor import Predictor
from localcrf.scoring.metrics import score
from localcrf.training.data.cached_features import with_features
from localcrf.training.strategies.cross_validation import fit_head

BUDGETS = (1_000, 2_000, 4_000, 8_000, 16_000)
HEAD_WIDTH = 128  # Narrow, so that the simulation takes minutes.


def by_worth(model: Predictor, pool: list[Document], sizes: list[int]) -> list[int]:
    values = [value for predictions in model.read(pool) for value in predictions.log_probabilities()]
    return sorted(range(len(pool)), key=lambda index: -worth(values[index], sizes[index]))


def main() -> None:
    arguments = parser(__doc__, model=True)
    arguments.add_argument("--seeds", type=int, default=3)
    args = arguments.parse_args()
    predictor = load(args.model)
    predictor.model.config.head_width = HEAD_WIDTH
    predictor.model.config.context = "sentence"
    pool = [Document([one]) for one in sentences_of(conll2003(args, "train"))]
    dev = conll2003(args, "dev")
    cached = with_features(predictor, [*pool, *dev])
    sizes = [len(one.sentences[0].words) for one in pool]
    distinct = list({tuple(one.sentences[0].words): index for index, one in enumerate(pool)}.values())
    scores = defaultdict(list)
    for seed in range(args.seeds):
        for strategy in ("select", "random"):
            order = random.Random(seed).sample(distinct, len(distinct))
            words = 0
            chosen: list[int] = []
            for budget in BUDGETS:
                left = set(distinct) - set(chosen)
                for index in order:
                    if index in left and words + sizes[index] <= budget:
                        chosen.append(index)
                        words += sizes[index]
                model = fit_head(cached, cached.label_set.labels, [pool[index] for index in chosen], seed)
                scores[budget, strategy].append(100 * score(sentences_of(dev), answers(model, dev))["f1"])
                if strategy == "select" and budget != BUDGETS[-1]:
                    order = by_worth(model, pool, sizes)
    for (budget, strategy), values in sorted(scores.items()):
        print(f"{budget} words, {strategy}: {mean(values):.1f} ({min(values):.1f} to {max(values):.1f})")


if __name__ == "__main__":
    main()
