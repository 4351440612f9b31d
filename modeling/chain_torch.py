"""The chain's portable back end: batched torch in log space, on any device.

Every function takes `emissions, transitions, lengths, start, end`, with at least one column of words.
"""

import torch
from torch import Tensor

_NEVER = float("-inf")


def _logsumexp(scores: Tensor, dim: int) -> Tensor:
    """Unlike torch's, has a gradient of zero, not NaN, where every score is -inf."""
    dead = (scores == _NEVER).all(dim, keepdim=True)
    return scores.masked_fill(dead, 0.0).logsumexp(dim).masked_fill(dead.squeeze(dim), _NEVER)


class _Batch:
    def __init__(self, emissions: Tensor, transitions: Tensor, lengths: Tensor, start: Tensor, end: Tensor) -> None:
        dtype = torch.float64 if emissions.device.type in ("cpu", "cuda") else torch.float32  # Others may lack fp64.
        self.lengths = lengths.to(emissions.device)
        self.real = torch.arange(emissions.shape[1], device=emissions.device) < self.lengths[:, None]
        self.emissions = emissions.to(dtype).masked_fill(~self.real[..., None], 0.0)
        self.words = self.emissions.unbind(1)  # One autograd node; indexing word by word would cost words².
        self.transitions = transitions.to(dtype)
        self.start = start.to(dtype)
        self.end = end.to(dtype)

    def forward(self) -> tuple[list[Tensor], Tensor]:
        alphas = [self.start + self.words[0]]
        for t in range(1, len(self.words)):
            step = _logsumexp(alphas[-1][:, :, None] + self.transitions, 1) + self.words[t]
            alphas.append(torch.where(self.real[:, t, None], step, alphas[-1]))
        return alphas, _logsumexp(alphas[-1] + self.end, 1).masked_fill(self.lengths == 0, 0.0)


def log_partition(*chain: Tensor) -> Tensor:
    return _Batch(*chain).forward()[1]


def log_prob(tags: Tensor, *chain: Tensor) -> Tensor:
    batch = _Batch(*chain)
    tags = tags.to(batch.real.device).masked_fill(~batch.real, 0)
    if ((tags < 0) | (tags >= len(batch.transitions))).any():
        raise ValueError("Every tag within a sequence's length must be the index of a state.")
    last = tags.gather(1, (batch.lengths - 1).clamp(min=0)[:, None])[:, 0]
    score = (
        batch.emissions.gather(2, tags[..., None]).sum((1, 2))
        + batch.transitions[tags[:, :-1], tags[:, 1:]].masked_fill(~batch.real[:, 1:], 0.0).sum(1)
        + (batch.start[tags[:, 0]] + batch.end[last]).masked_fill(batch.lengths == 0, 0.0)
    )
    return (score - batch.forward()[1]).masked_fill(score == _NEVER, _NEVER)


def marginals(*chain: Tensor) -> Tensor:
    batch = _Batch(*chain)
    alphas, log_z = batch.forward()
    betas = [batch.end.expand_as(alphas[0])]
    for t in range(len(alphas) - 1, 0, -1):
        step = _logsumexp(batch.transitions + (batch.words[t] + betas[-1])[:, None, :], 2)
        betas.append(torch.where(batch.real[:, t, None], step, betas[-1]))
    void = ~(batch.real & (log_z != _NEVER)[:, None])[..., None]
    backward = torch.stack(betas[::-1], 1) - log_z[:, None, None]
    return (torch.stack(alphas, 1).masked_fill(void, _NEVER) + backward.masked_fill(void, _NEVER)).exp()


@torch.no_grad()
def viterbi(*chain: Tensor) -> Tensor:
    batch = _Batch(*chain)
    best = batch.start + batch.words[0]
    choices = []
    stay = torch.arange(len(batch.transitions), device=best.device)
    for t in range(1, len(batch.words)):
        step, choice = (best[:, :, None] + batch.transitions).max(1)
        best = torch.where(batch.real[:, t, None], step + batch.words[t], best)
        choices.append(torch.where(batch.real[:, t, None], choice, stay))
    score, state = (best + batch.end).max(1)
    path = [state]
    for choice in reversed(choices):
        path.append(choice.gather(1, path[-1][:, None])[:, 0])
    return torch.stack(path[::-1], 1).masked_fill(~(batch.real & (score > _NEVER)[:, None]), -1)
