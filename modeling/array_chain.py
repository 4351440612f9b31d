"""The chain's queries, on numpy arrays. Tagging needs nothing else, so it imports no torch and compiles nothing."""

from dataclasses import dataclass, replace

import numpy as np

_NEVER = -np.inf
_LOG_TINY = -230.0  # A product of three factors of at least e to this power cannot underflow fp64.
_STEP_SIZE = 2**18  # Sequences × states², in one step. It fits the cache, and BLAS starts no threads for it.


@dataclass(frozen=True)
class ArrayChain:
    """A batch of distributions over paths, as in `LinearChain`, but with no gradient. Results are in fp64."""

    emissions: np.ndarray  # [batch, words, states]
    transitions: np.ndarray  # [from, to]
    lengths: np.ndarray  # [batch]
    start: np.ndarray  # [states]
    end: np.ndarray  # [states]

    @property
    def real(self) -> np.ndarray:
        """`[batch, words]`: False on padding."""
        return np.arange(self.emissions.shape[1]) < self.lengths[:, None]

    def restrict(self, weights: np.ndarray) -> "ArrayChain":
        """The chain under additive log-weights, `[batch, words, states]`."""
        return replace(self, emissions=self.emissions + weights)

    def temper(self, temperature: float) -> "ArrayChain":
        """The chain with every score divided by `temperature`."""
        emissions, transitions, start, end = (
            np.divide(part, temperature, dtype=np.float64)
            for part in (self.emissions, self.transitions, self.start, self.end)
        )
        return ArrayChain(emissions, transitions, self.lengths, start, end)

    def log_partition(self) -> np.ndarray:
        """`[batch]`: the log of the summed weights of all paths."""
        return self._total(self._forward(self._scores()))

    def log_mass(self, allowed: np.ndarray) -> np.ndarray:
        """`[batch]`: the log probability that a path keeps to the mask `allowed`."""
        inside = self.restrict(np.where(allowed, 0.0, _NEVER)).log_partition()
        return np.minimum(inside - np.where(inside == _NEVER, 0.0, self.log_partition()), 0.0)

    def messages(self) -> tuple[np.ndarray, np.ndarray]:
        """Forward and backward log messages. Their sum is the log marginals; padding is -inf."""
        scores = self._scores()
        forward = self._forward(scores)
        log_z = self._total(forward)
        rows = np.arange(len(scores))[:, None]
        mirrored = np.maximum(self.lengths[:, None] - 1 - np.arange(scores.shape[1]), 0)
        backward = _incoming(scores[rows, mirrored], self.transitions.T, self.end)[rows, mirrored]
        possible = log_z != _NEVER
        backward -= np.where(possible, log_z, 0.0)[:, None, None]
        void = ~(self.real & possible[:, None])
        forward[void] = backward[void] = _NEVER
        return forward, backward

    def marginals(self) -> np.ndarray:
        """`[batch, words, states]`: each state's probability at each word, and 0 on padding."""
        forward, backward = self.messages()
        return np.exp(forward + backward)

    def viterbi(self) -> np.ndarray:
        """`[batch, words]`: the most probable paths, padded with -1. A sequence with no path has only -1s."""
        scores = self._scores()
        paths = np.full(scores.shape[:2], -1)
        for rows in _blocks(scores):
            paths[rows] = self._best_paths(scores[rows], self.lengths[rows])
        return paths

    def _scores(self) -> np.ndarray:
        scores = self.emissions.astype(np.float64)
        scores[~self.real] = 0.0
        return scores

    def _forward(self, scores: np.ndarray) -> np.ndarray:
        return _incoming(scores, self.transitions, self.start) + scores

    def _total(self, forward: np.ndarray) -> np.ndarray:
        log_z = np.zeros(len(forward))
        rows = np.flatnonzero(self.lengths)
        log_z[rows] = np.logaddexp.reduce(forward[rows, self.lengths[rows] - 1] + self.end, axis=1)
        return log_z

    def _best_paths(self, scores: np.ndarray, lengths: np.ndarray) -> np.ndarray:
        """Keeps only the best scores; the way back computes again the one choice that it needs."""
        batch, words, states = scores.shape
        transitions = self.transitions.astype(np.float64)[:, None]
        best = scores.transpose(1, 0, 2).copy()  # [words, batch, states]
        best[0] += self.start
        for word in range(1, words):
            best[word] += np.maximum.reduce(best[word - 1].T[:, :, None] + transitions)
        into = np.vstack([self.transitions.T, self.end])  # The end is one more state, which padding also has.
        padding = np.arange(words)[:, None] >= lengths
        paths = np.full((words + 1, batch), states)
        for word in range(words - 1, -1, -1):
            paths[word] = np.where(padding[word], states, (best[word] + into[paths[word + 1]]).argmax(1))
        impossible = (best[lengths - 1, np.arange(batch)] + self.end).max(1) == _NEVER
        return np.where(padding | impossible, -1, paths[:-1]).T


def _blocks(scores: np.ndarray) -> list[slice]:
    batch, words, states = scores.shape
    size = max(_STEP_SIZE // states**2, 1)
    return [slice(first, first + size) for first in range(0, batch if words else 0, size)]


def _incoming(scores: np.ndarray, transitions: np.ndarray, first: np.ndarray) -> np.ndarray:
    """`[batch, words, states]`: the log of the summed weights of the paths into a state, without its own score."""
    transitions = transitions.astype(np.float64)
    messages = np.empty(scores.shape)
    with np.errstate(divide="ignore", invalid="ignore"):
        for rows in _blocks(scores):
            by_word = scores[rows].transpose(1, 0, 2).copy()
            by_word[0] += first
            found = _scaled(by_word, transitions)
            if found is None:
                found = _in_log_space(by_word, transitions)
            found[0] = first
            messages[rows] = found.transpose(1, 0, 2)
    return messages


def _could_underflow(log_weights: np.ndarray) -> bool:
    return not ((log_weights >= _LOG_TINY) | (log_weights == _NEVER)).all()


def _scaled(scores: np.ndarray, transitions: np.ndarray) -> np.ndarray | None:
    """In the probability domain, rescaled at each word. None if the scores drift too far apart for that."""
    tops = scores.max(2, keepdims=True)
    shift = transitions.max()
    scores = scores - tops
    if _could_underflow(scores) or _could_underflow(transitions - shift):
        return None
    weights = np.exp(scores)
    steps = np.exp(transitions - shift)
    incoming = np.ones(scores.shape)
    totals = np.empty((len(scores) - 1, scores.shape[1], 1))
    for word in range(len(totals)):
        own = incoming[word] * weights[word]
        own /= np.add.reduce(own, 1, keepdims=True, out=totals[word])
        np.dot(own, steps, out=incoming[word + 1])
    messages = np.log(incoming)
    if _could_underflow(messages):
        return None
    messages[1:] += np.cumsum(np.log(totals) + tops[:-1] + shift, 0)
    return messages


def _in_log_space(scores: np.ndarray, transitions: np.ndarray) -> np.ndarray:
    messages = np.zeros(scores.shape)
    for word in range(1, len(scores)):
        through = (messages[word - 1] + scores[word - 1])[:, :, None] + transitions
        top = through.max(1, initial=-1e300)
        messages[word] = top + np.log(np.exp(through - top[:, None]).sum(1))
    return messages
