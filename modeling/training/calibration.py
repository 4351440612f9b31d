"""What is fitted on dev data once the weights are final: how to decode, the temperature, and a profile of dev.

Platt scaling calibrates spans a little better than a temperature. It is not used, because a span's score would then no
longer be the probability of its paths, and would disagree with `nbest`.
"""

import logging
import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Unpack

from scipy.optimize import minimize_scalar

from ..crf import CRF
from ..data.documents import Sentence, sentences_of
from ..inference.predictions import Predictions, answers_in
from ..modeling_localcrf import LocalCRFPreTrainedModel
from ..posterior import Calibration
from ..scoring.cell_scores import sheet_candidates
from ..scoring.drift import profile_of
from ..scoring.metrics import score
from ..scoring.reliability import judge
from ..tagger_settings import TaggerConfig
from .field_ranking import fitted_fields
from .loop.fit import Fitted
from .loop.job import Job
from .plan import has_enough_spans

logger = logging.getLogger(__name__)

_RANGE = math.log(0.4), math.log(6.0)
_PULL = 2.0  # Towards a temperature of 1, in nats for each (log T)². It matters only on a tiny dev set.
_THRESHOLDS = 0.15, 0.4  # The F1 of a tiny dev set may be anything from 0 to 1.
_USUAL_THRESHOLD: Calibration = {"decoding": "threshold", "threshold": 0.35}
_CLEAR_LOSS = 0.01  # Of F1.


def _f1(gold: Sequence[Sentence], blocks: Sequence[Predictions], **changes: Unpack[Calibration]) -> float:
    return score(gold, answers_in(one.calibrated(**changes) for one in blocks))["f1"]


def best_decoding(gold: Sequence[Sentence], blocks: Sequence[Predictions]) -> str:
    f1 = {name: _f1(gold, blocks, decoding=name) for name in ("viterbi", "spans")}
    logger.info("Dev F1 is %.4f by Viterbi and %.4f by span probability.", f1["viterbi"], f1["spans"])
    return max(f1, key=lambda name: f1[name])


def best_temperature(gold: Sequence[Sentence], blocks: Sequence[Predictions]) -> float:
    def loss(log_temperature: float) -> float:
        """The log loss of the predicted spans' scores, as forecasts that each is right."""
        rows = [row for one in blocks for row in one.calibrated(temperature=math.exp(log_temperature)).rows()]
        forecasts = (span.probability if span.right else 1 - span.probability for span in judge(gold, rows))
        return _PULL * log_temperature**2 - sum(math.log(max(forecast, 1e-6)) for forecast in forecasts)

    return round(math.exp(minimize_scalar(loss, bounds=_RANGE, method="bounded", options={"xatol": 0.01}).x), 2)


def best_threshold(gold: Sequence[Sentence], blocks: Sequence[Predictions]) -> Calibration:
    """Keeping a span raises the expected F1 if its probability is above half of that F1 (Lipton et al., 2014).

    So the threshold needs no search, which a small dev set would mislead. Dev can only refuse it, for a clear loss.
    """
    before = _f1(gold, blocks)
    threshold = round(min(max(before / 2, _THRESHOLDS[0]), _THRESHOLDS[1]), 2)
    after = _f1(gold, blocks, decoding="threshold", threshold=threshold)
    kept = after > max(before - _CLEAR_LOSS, 0)
    shown = "Dev F1 is %.1f with a threshold of %g on the spans' probability and %.1f with none, so it is %s."
    logger.info(shown, 100 * after, threshold, 100 * before, "kept" if kept else "not kept")
    return {"decoding": "threshold", "threshold": threshold} if kept else {}


def _fitted(
    crfs: Sequence[CRF], gold: Sequence[Sentence], blocks: Sequence[Predictions], asked: str | None
) -> Calibration:
    given = None if asked == "auto" else asked
    lattice = crfs[0].lattice
    found: Calibration = {"decoding": given or "viterbi", "temperature": 1.0, "threshold": TaggerConfig.span_threshold}
    if any(one.annotated for one in gold):
        if given is None and (lattice.latent or crfs[1:]):
            found["decoding"] = best_decoding(gold, blocks)
        found["temperature"] = best_temperature(gold, [one.calibrated(**found) for one in blocks])
        if asked == "auto" and not lattice.plain and crfs[0].transitions is not None:
            found |= best_threshold(gold, [one.calibrated(**found) for one in blocks])
    return found


def _fit_layers(job: Job, fitted: Fitted, decoding: str | None) -> None:
    gold = sentences_of(job.data.dev)
    for number, (name, crfs) in enumerate(fitted.model.annotation_layers.items()):
        own = [predictions.layers[number] for predictions in fitted.dev]
        crfs[0].calibration = _fitted(crfs, [one.in_layer(name) for one in gold], own, decoding)


def _under(model: LocalCRFPreTrainedModel, predictions: Predictions) -> Predictions:
    """Return the predictions under each layer's calibration in the model."""
    layers = zip(predictions.layers, model.annotation_layers.values(), strict=True)
    first, *others = (layer.calibrated(**crfs[0].calibration) for layer, crfs in layers)
    return replace(first, others=others)


def calibrate(job: Job, fitted: Fitted) -> Fitted:
    """Set each layer's temperature in the model, its decoding unless the options give that, and what `drift` needs."""
    plan = job.plan
    model = fitted.model
    gold = sentences_of(job.data.dev)
    asked = plan.options.model.decoding
    is_enough = has_enough_spans(gold)
    # A head that started from names has the usual threshold until there are enough spans to choose its own by.
    is_named = job.start.is_solvable and not plan.earlier and not model.label_set.plain
    is_usual = is_named and asked in (None, "auto") and plan.dev_is_whole and not is_enough
    # A trained tagger's settings stay, unless dev has enough spans and judges all its types.
    is_new = not job.start.step_factors or asked == "auto" or (is_enough and not any(one.coverage for one in gold))
    if fitted.dev and plan.dev_is_whole and is_new:
        _fit_layers(job, fitted, "viterbi" if is_usual else asked)  # Under a threshold, finding nothing loses least.
    for first, *_ in model.annotation_layers.values() if is_usual else ():
        first.calibration |= _USUAL_THRESHOLD
    dev = [_under(model, predictions) for predictions in fitted.dev]
    if model.config.fields and any(one.cells for one in job.data.dev):
        model.config.fields = fitted_fields(model.config.fields, list(sheet_candidates(dev, model.config.fields)))
    if dev:
        model.config.dev_profile = profile = profile_of(dev)
        if plan.dev_is_whole and not plan.splits.dev_is_weak:
            profile["f1"] = round(_f1(gold, [predictions.layers[0] for predictions in dev]), 4)
    return replace(fitted, dev=dev)
