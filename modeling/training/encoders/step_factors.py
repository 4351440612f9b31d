"""The learning rates of a head that is already trained: low for what it knows, and high for its new states."""

import torch
from torch import Tensor
from transformers.trainer_callback import TrainerCallback

from ...crf import CRF

# Times the head's or the transitions' learning rate.
_HIDDEN = 0.5
_KNOWN_STATE = 0.1
_NEW_STATE = 20.0


def step_factors(crf: CRF, old: CRF) -> dict[Tensor, Tensor]:
    """Give the size of a step for each weight of a head that has taken over `old`."""
    is_new = torch.tensor([state not in old.lattice.states for state in crf.lattice.states])
    factors: dict[Tensor, Tensor] = {weights: torch.tensor(_HIDDEN) for weights in crf.parameters()}
    for name, weights in crf.by_state().items():
        new = is_new[:, None] | is_new if name == "transitions.moves" else is_new.view(-1, *[1] * (weights.dim() - 1))
        factors[weights] = torch.where(new, 1.0 if name.startswith("transitions.") else _NEW_STATE, _KNOWN_STATE)
    return factors


class ScaledSteps(TrainerCallback):
    """An optimizer has one rate for a whole tensor, so this scales each step after it is taken."""

    def __init__(self, factors: dict[Tensor, Tensor]) -> None:
        self.factors = factors

    def on_pre_optimizer_step(self, *unused: object, **more: object) -> None:
        self.before = [weights.detach().clone() for weights in self.factors]

    @torch.no_grad()
    def on_optimizer_step(self, *unused: object, **more: object) -> None:
        for (weights, factor), before in zip(self.factors.items(), self.before, strict=True):
            weights.copy_(before.lerp(weights, factor.to(weights)))
