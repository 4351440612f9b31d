"""What is fitted on dev data once the weights are final: how to decode, and the temperature of the scores."""

import logging
import math
from collections.abc import Sequence
from dataclasses import replace

from scipy.optimize import minimize_scalar

from ..data.documents import Sentence
from ..inference.beliefs import Beliefs
from ..modeling_localcrf import LocalCRFPreTrainedModel
from ..posterior import DECODINGS
from ..scoring.metrics import score
from ..scoring.reliability import judge

logger = logging.getLogger(__name__)

_RANGE = math.log(0.4), math.log(6.0)
_PULL = 2.0  # Towards a temperature of 1, in nats for each (log T)². It matters only on a tiny dev set.


def best_decoding(gold: Sequence[Sentence], blocks: Sequence[Beliefs]) -> str:
    f1 = {
        name: score(gold, [row.sentence for one in blocks for row in one.calibrated(decoding=name).rows()])["f1"]
        for name in DECODINGS
    }
    logger.info("Dev F1 is %.4f by Viterbi and %.4f by span probability.", f1["viterbi"], f1["spans"])
    return max(f1, key=lambda name: f1[name])


def best_temperature(gold: Sequence[Sentence], blocks: Sequence[Beliefs]) -> float:
    def loss(log_temperature: float) -> float:
        """The log loss of the predicted spans' scores, as forecasts that each is right."""
        rows = [row for one in blocks for row in one.calibrated(temperature=math.exp(log_temperature)).rows()]
        forecasts = (span.probability if span.right else 1 - span.probability for span in judge(gold, rows))
        return _PULL * log_temperature**2 - sum(math.log(max(forecast, 1e-6)) for forecast in forecasts)

    return round(math.exp(minimize_scalar(loss, bounds=_RANGE, method="bounded", options={"xatol": 0.01}).x), 2)


def calibrate(
    model: LocalCRFPreTrainedModel, gold: Sequence[Sentence], blocks: Sequence[Beliefs], decoding: str | None
) -> list[Beliefs]:
    """Set each layer's temperature, and its decoding unless that is given. Returns the beliefs under them."""
    config, layers = model.config, []
    for number, (name, crfs) in enumerate(model.annotation_layers.items()):
        truth, own = [one.in_layer(name) for one in gold], [beliefs.layers[number] for beliefs in blocks]
        chosen, temperature = decoding or "viterbi", 1.0
        if any(one.annotated for one in truth):
            if decoding is None and (crfs[0].lattice.latent or crfs[1:]):
                chosen = best_decoding(truth, own)
            temperature = best_temperature(truth, [beliefs.calibrated(decoding=chosen) for beliefs in own])
        if number and config.annotation_layers:
            config.annotation_layers[number] |= {"decoding": chosen, "span_temperature": temperature}
        else:
            config.decoding, config.span_temperature = chosen, temperature
        layers.append([beliefs.calibrated(decoding=chosen, temperature=temperature) for beliefs in own])
    return [replace(first, others=others) for first, *others in zip(*layers, strict=True)]
