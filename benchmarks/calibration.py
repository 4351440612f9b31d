"""The expected calibration error of spans on CoNLL-2003, beside a softmax model's; and what the scores cost."""

from common import PEER, conll2003, in_pipeline, load, parser, seconds
from transformers import pipeline

from localcrf.data.documents import Document, Sentence, sentences_of
from localcrf.inference.predictor import Predictor
from localcrf.scoring.reliability import Judged, calibration_error, judge
from localcrf.training.data.cached_features import with_features


def peer_spans(gold: list[Sentence]) -> list[Judged]:
    found = in_pipeline(
        pipeline("token-classification", PEER, aggregation_strategy="first"), [one.text for one in gold]
    )
    judged = []
    for sentence, entities in zip(gold, found, strict=True):
        truths = {
            (sentence.offsets[start][0], sentence.offsets[end - 1][1], kind) for start, end, kind in sentence.spans
        }
        judged += [
            Judged(float(one["score"]), (one["start"], one["end"], one["entity_group"]) in truths) for one in entities
        ]
    return judged


def cost_of_scores(predictor: Predictor, documents: list[Document]) -> float:
    """As a share of the time that the model takes to read the documents."""
    posteriors = [batch.posterior for predictions in predictor.read(documents) for batch in predictions.batches]

    def scores() -> object:
        return [posterior.best() for posterior in posteriors]

    scores()  # Loads the kernels, and finds the answers.
    return seconds(scores) / seconds(lambda: list(predictor.read(documents)))


def main() -> None:
    arguments = parser(__doc__, model=True)
    arguments.add_argument("others", nargs="*", help="more taggers")
    args = arguments.parse_args()
    documents = conll2003(args, "test")
    gold = sentences_of(documents)
    for name in (args.model, *args.others):
        predictor = with_features(load(name), documents)
        blocks = list(predictor.read(documents))
        for temperature in (predictor.model.config.span_temperature, 1.0):
            rows = [row for predictions in blocks for row in predictions.calibrated(temperature=temperature).rows()]
            print(f"{name} at temperature {temperature}: {calibration_error(list(judge(gold, rows))):.4f}")
    print(f"{PEER}: {calibration_error(peer_spans(gold)):.4f}")
    cost = cost_of_scores(load(args.model), [Document([one]) for one in gold[::10]])
    print(f"Scores add {cost:.2%} to the time of tagging.")


if __name__ == "__main__":
    main()
