"""The one rule by which a run chooses between two models."""

import logging
from collections.abc import Sequence
from typing import NamedTuple

from ...data.documents import Document
from ...inference.predictions import Predictions, answers_in
from ...scoring.comparing import verdict

logger = logging.getLogger(__name__)


class Candidate(NamedTuple):
    name: str  # As in "the tuned model".
    condition: str  # As in "Dev F1 is 80.1 with the encoder frozen".
    dev: Sequence[Predictions]


def costlier_wins(dev: Sequence[Document], cheaper: Candidate, costlier: Candidate, usually_helps: bool) -> bool:
    """The costlier model needs the higher dev F1. If it `usually_helps`, it may trail by half the margin of error."""
    found = verdict(dev, answers_in(cheaper.dev), answers_in(costlier.dev))
    lead = found["difference"]
    wins = lead + found["interval"][1] >= 0 if usually_helps else lead > 0
    first = f"{100 * found['a']['f1']:.1f} {cheaper.condition}"
    second = f"{100 * found['b']['f1']:.1f} {costlier.condition}"
    logger.info("Dev F1 is %s and %s, so the %s model is kept.", first, second, (costlier if wins else cheaper).name)
    return wins
