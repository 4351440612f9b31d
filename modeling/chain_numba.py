"""The chain's default back end: compiled kernels on the host, and their gradients."""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from .chain_kernels import (
    LOG_TINY,
    Array,
    best_paths,
    finish_gradients,
    log_counts,
    log_pass,
    pack,
    path_scores,
    scaled_backward,
    scaled_forward,
    split_transitions,
)


def _host(tensor: Tensor) -> Array:
    return np.ascontiguousarray(tensor.numpy(force=True))


class _Packed:
    """A batch on the host, and its forward-backward."""

    def __init__(self, emissions: Tensor, transitions: Tensor, lengths: Tensor, start: Tensor, end: Tensor) -> None:
        words = _host(emissions)
        self.shape = words.shape
        self.dtype = words.dtype
        self.lengths = _host(lengths)
        self.transitions, first, last = (_host(part).astype(np.float64) for part in (transitions, start, end))
        self.bounds = np.zeros(len(self.lengths) + 1, np.int64)
        total = self.lengths.cumsum(out=self.bounds[1:])[-1] if len(self.lengths) else 0
        self.scores = np.empty((total, len(first)))
        self.tops = np.empty(total)
        self.room = np.empty((4, len(first)))
        pack(words, self.lengths, self.bounds, first, last, self.scores, self.tops)

    def sums(self, values: Array) -> Array:
        return np.bincount(np.repeat(np.arange(len(self.lengths)), self.lengths), values, len(self.lengths))

    def scale_transitions(self) -> None:
        allowed = self.transitions[self.transitions != -np.inf]
        self.shift, self.spread = (float(allowed.max()), float(np.ptp(allowed))) if allowed.size else (0.0, 0.0)
        self.exp_transitions = np.exp(self.transitions - self.shift)
        self.ahead = split_transitions(self.exp_transitions, 0.0)
        self.back = split_transitions(self.exp_transitions.T.copy(), 0.0)

    def messages(self, b: int) -> tuple[Array, Array, Array, float]:
        """One sequence's scores, its forward and backward messages in log space, and its log partition."""
        scores = self.scores[self.bounds[b] : self.bounds[b + 1]]
        alpha = np.zeros(scores.shape)
        beta = np.zeros(scores.shape)
        log_pass(scores, self.transitions, self.shift, self.ahead, 1, alpha, self.room)
        log_pass(scores, self.transitions.T.copy(), self.shift, self.back, -1, beta, self.room)
        alpha += scores
        return scores, alpha, beta, float(np.logaddexp.reduce(alpha[-1]))

    def forward(self) -> Array:
        """The log partition of `scores`, which lack `tops`."""
        self.scale_transitions()
        self.emit = torch.from_numpy(self.scores).exp().numpy()
        self.alpha = np.zeros_like(self.scores)
        log_z = scaled_forward(self.scores, self.emit, self.bounds, self.ahead, self.alpha)
        log_z += self.shift * np.maximum(self.lengths - 1, 0)
        if -self.spread < LOG_TINY:
            log_z[self.lengths > 0] = np.nan
        self.in_log_space = {int(b): self.messages(int(b)) for b in np.flatnonzero(np.isnan(log_z))}
        for b, (*_, value) in self.in_log_space.items():
            log_z[b] = value
            self.alpha[self.bounds[b] : self.bounds[b + 1]] = 0.0
        return log_z

    def expectations(self, weights: Array) -> tuple[Array, Array]:
        """Weighted marginals [batch, words, states] and summed counts of transitions [from, to]."""
        marginals = np.zeros(self.shape, self.dtype)
        scaled = weights.copy()
        scaled[list(self.in_log_space)] = 0.0
        flow = scaled_backward(self.alpha, self.emit, self.bounds, self.back, scaled, marginals)
        # Torch's product rather than numpy's, whose own thread pool would fight torch's.
        counts = (torch.from_numpy(self.alpha[:-1]).T @ torch.from_numpy(flow[1:])).numpy() * self.exp_transitions
        for b, (scores, alpha, beta, log_z) in self.in_log_space.items():
            if log_z != -np.inf:
                marginals[b, : len(scores)] = weights[b] * np.exp(alpha + beta - log_z)
                counts += weights[b] * log_counts(scores, self.transitions, alpha, beta, log_z)
        return marginals, counts


class _Likelihood(torch.autograd.Function):
    """log Z, or with `tags` their log probability. Either gradient is a matter of marginals."""

    @staticmethod
    def forward(ctx: Any, tags: Tensor | None, *chain: Tensor) -> Tensor:  # noqa: ANN401
        ctx.packed = packed = _Packed(*chain)
        ctx.device = chain[0].device
        ctx.tags = None if tags is None else _host(tags).copy()
        log_z = packed.forward()
        if tags is None:
            return torch.from_numpy(log_z + packed.sums(packed.tops))
        paths = path_scores(packed.scores, packed.bounds, packed.transitions, ctx.tags)
        ctx.possible = paths != -np.inf
        return torch.from_numpy(paths - np.where(ctx.possible, log_z, 0.0))

    @staticmethod
    @torch.autograd.function.once_differentiable
    def backward(ctx: Any, upstream: Tensor) -> tuple[Tensor | None, ...]:  # noqa: ANN401
        packed = ctx.packed
        weights = _host(upstream)
        if ctx.tags is None:
            tags = np.empty((0, 0), np.int64)
            words, transitions = packed.expectations(weights)
        else:
            weights = weights * ctx.possible
            tags = ctx.tags
            words, transitions = packed.expectations(-weights)
        start, end = finish_gradients(words, transitions, packed.lengths, tags, weights)
        grads = [
            torch.from_numpy(g.astype(packed.dtype, copy=False)).to(ctx.device)
            for g in (words, transitions, start, end)
        ]
        return None, grads[0], grads[1], None, grads[2], grads[3]


def log_partition(*chain: Tensor) -> Tensor:
    return _Likelihood.apply(None, *chain)


def log_prob(tags: Tensor, *chain: Tensor) -> Tensor:
    return _Likelihood.apply(tags, *chain)


def marginals(*chain: Tensor) -> Tensor:
    packed = _Packed(*chain)
    packed.forward()
    return torch.from_numpy(packed.expectations(np.ones(len(packed.lengths)))[0])


def viterbi(*chain: Tensor) -> Tensor:
    packed = _Packed(*chain)
    paths = np.full(packed.shape[:2], -1, np.int64)
    best_paths(packed.scores, packed.bounds, packed.transitions, split_transitions(packed.transitions, -np.inf), paths)
    return torch.from_numpy(paths)
