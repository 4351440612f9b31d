"""A model of nested spans beside a flat one, one of three layers beside three models, and the time that tiers take."""

from functools import partial
from pathlib import Path
from typing import Any

from common import CONLL2003, parser, seconds

import localcrf
from localcrf.data.documents import Document, sentences_of
from localcrf.inference.backends.pytorch import TorchBackend
from localcrf.inference.predictor import Predictor
from localcrf.scoring.reliability import calibration_error, judge
from localcrf.scoring.tallies import format_score, sure_scores
from localcrf.training.data.cached_features import with_features

FLAGS: dict[str, Any] = {"head_width": 128, "scheme": "bio", "max_predict_samples": 0, "disable_tqdm": True}
NESTED: dict[str, tuple[str, dict[str, Any]]] = {
    "genia": ("test.jsonlines", {"scheme": "bilou"}),
    "germeval2014": ("NER-de-test.tsv", {"model_name_or_path": "FacebookAI/xlm-roberta-base", "layers": "5-8"}),
}
COLUMNS = {"4": "entities", "3": "chunks", "2": "POS"}


def trained(task: str, data_dir: Path, seed: int, **flags: Any) -> localcrf.Tagger:
    return localcrf.train(None, recipe=["balanced", f"tasks/{task}"], data_dir=data_dir, seed=seed, **FLAGS | flags)


def report(name: str, tagger: localcrf.Tagger, test: list[Document], layer: str | None = None) -> None:
    """The test text's features are cached too, since several models read it."""
    predictor = with_features(Predictor(TorchBackend(tagger.model, tagger.tokenizer)), test).only(layer)
    rows = [row for predictions in predictor.read(test) for row in predictions.rows()]
    scores = sure_scores(test, [row.sentence for row in rows])
    parts = "".join(f"; {part} {100 * scores[part]['f1']:.2f}" for part in ("outer", "inner") if part in scores)
    error = calibration_error(list(judge(sentences_of(test), rows)))
    print(
        f"{name}: test F1 {100 * scores['f1']:.2f}{parts}; calibration error {error:.3f}; {format_score(scores)}",
        flush=True,
    )


def nested_and_flat(corpus: str, data_dir: Path, seed: int) -> None:
    file, flags = NESTED[corpus]
    test = localcrf.read(data_dir / corpus / file, nested=True)
    for name in ("flat", "nested"):
        report(f"{corpus}, {name}", trained(corpus, data_dir, seed, nested=name == "nested", **flags), test)


def together_and_alone(data_dir: Path, seed: int) -> None:
    together = trained("conll2003", data_dir, seed, label_column_name=list(COLUMNS))
    for column, name in COLUMNS.items():
        test = localcrf.read(data_dir / CONLL2003["test"], tag_column=column)
        report(f"{name}, together", together, test, column)
        report(f"{name}, alone", trained("conll2003", data_dir, seed, label_column_name=column), test)


def speed(data_dir: Path, seed: int) -> None:
    """All of BERT-base with the default head, trained just enough to find about as many spans as it should."""
    flags: dict[str, Any] = {"model_name_or_path": "google-bert/bert-base-cased", "layers": "12", "head_width": 600}
    flags |= {"max_train_samples": 300, "max_eval_samples": 50, "context": "sentence"}
    for task, file, one, several in (
        ("conll2003", CONLL2003["test"], {}, {"label_column_name": list(COLUMNS)}),
        ("genia", "genia/test.jsonlines", {"nested": False}, {}),
    ):
        taggers = [trained(task, data_dir, seed, **flags, **own) for own in (one, several)]
        texts = [sentence.text for sentence in sentences_of(localcrf.read(data_dir / file))[:200]]
        rounds = [[seconds(partial(tagger, texts)) for tagger in taggers] for _ in range(3)]
        short, long = map(min, zip(*rounds, strict=True))
        print(f"{task}: {len(taggers[1].model.crfs)} tiers take {long / short:.2f} times as long as one", flush=True)


def main() -> None:
    arguments = parser(__doc__)
    arguments.add_argument("what", choices=[*NESTED, "layers", "speed"])
    arguments.add_argument("--seed", type=int, default=42)
    args = arguments.parse_args()
    job = {"layers": together_and_alone, "speed": speed}.get(args.what, partial(nested_and_flat, args.what))
    job(args.data_dir, args.seed)


if __name__ == "__main__":
    main()
