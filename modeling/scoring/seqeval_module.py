"""seqeval as an `evaluate` module that needs no network."""

from collections.abc import Sequence

import datasets
import evaluate
from seqeval.metrics.sequence_labeling import get_entities, precision_recall_fscore_support


class SpanMetric(evaluate.Metric):
    """Takes well-formed IOB2 labels."""

    def _info(self) -> evaluate.MetricInfo:
        labels = datasets.List(datasets.Value("string"))
        features = datasets.Features({"predictions": labels, "references": labels})
        return evaluate.MetricInfo("Precision, recall and F1 of exact spans.", "", features)

    def _compute(
        self, predictions: Sequence[list[str]], references: Sequence[list[str]]
    ) -> dict[str, dict[str, float]]:
        predictions = list(predictions)
        references = list(references)
        types = sorted({entity[0] for labels in (predictions, references) for entity in get_entities(labels)})
        rows = (
            zip(*precision_recall_fscore_support(references, predictions, zero_division=0), strict=True)
            if types
            else ()
        )
        overall = (
            precision_recall_fscore_support(references, predictions, average="micro", zero_division=0)
            if types
            else (0,) * 4
        )

        def named(precision: float, recall: float, f1: float, support: int) -> dict[str, float]:
            return {"precision": float(precision), "recall": float(recall), "f1": float(f1), "support": int(support)}

        return {"all": named(*overall)} | {kind: named(*row) for kind, row in zip(types, rows, strict=True)}
