"""A head trained on frozen features, which takes the place of the tuned model if dev says that it is better.

Tuning does not start from it: a head that already fits a small corpus leaves the encoder next to nothing to learn from.
"""

import logging
import tempfile
from pathlib import Path

from safetensors.torch import load_file, save_file

from ..inference.beliefs import Beliefs
from ..scoring.comparing import verdict
from .frozen_trials import answers_in, trials
from .plan import Plan

logger = logging.getLogger(__name__)


class FrozenRival:
    """Make it before the plan's model is tuned."""

    def __init__(self, plan: Plan) -> None:
        logger.info("Trying a head on frozen features first.")
        self.plan, (self.crfs, self.blocks) = plan, trials(plan, [plan.passages])[0]
        tuned = {name: weights for name, weights in plan.model.named_parameters() if weights.requires_grad}
        self.folder = tempfile.TemporaryDirectory()
        save_file({name: weights.detach() for name, weights in tuned.items()}, Path(self.folder.name, "start"))

    def better(self, blocks: list[Beliefs]) -> list[Beliefs]:
        """Given the tuned model's beliefs about the dev data, leaves the better model in the plan and returns its own.

        Tuning usually helps, so the frozen model must lead by half the margin of error.
        """
        with self.folder as folder:
            found = verdict(self.plan.dev, answers_in(self.blocks), answers_in(blocks))
            harmed = found["difference"] + found["interval"][1] < 0
            scores = 100 * found["a"]["f1"], 100 * found["b"]["f1"], "frozen" if harmed else "tuned"
            logger.info("Dev F1 is %.1f with the encoder frozen and %.1f tuned, so the %s model is kept.", *scores)
            if not harmed:
                return blocks
            self.plan.model.load_state_dict(load_file(Path(folder, "start")), strict=False)
        for crf, trained in zip(self.plan.model.crfs, self.crfs, strict=True):
            crf.load_state_dict(trained.state_dict())
        self.plan.model.freeze_encoder()
        for encoder in self.plan.model.encoders:
            encoder.spec.pop("tuned", None)
        return self.blocks
