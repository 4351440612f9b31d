"""A linear-chain CRF as a distribution over paths: scores go in, probabilities and best paths come out."""

import importlib
from collections.abc import Sequence
from types import ModuleType

import torch
from torch import Tensor

from .array_chain import ArrayChain

# transformers ships a file only if it is named in a `from .file import` line.
from .chain_torch import __name__ as _torch_module

_BACKENDS: dict[str, ModuleType] = {"torch": importlib.import_module(_torch_module)}
try:
    from .chain_numba import __name__ as _numba_module

    _BACKENDS["numba"] = importlib.import_module(_numba_module)
except ImportError:
    pass


class LinearChain:
    """A batch of distributions over paths, with no parameters of its own.

    A score of -inf forbids a state or a transition. An empty sequence has one path, of probability 1. A sequence with
    no path has a log partition of -inf, zero marginals and gradients, and a best path of -1s.

    Args:
        emissions: `[batch, words, states]`. Whatever lies beyond a sequence's length is ignored.
        transitions: `[from, to]`.
        lengths: `[batch]`, the number of words in each sequence.
        start, end: `[states]`, scores for a path's first and last state.
        backend: `"numba"` (the default where it is installed) or `"torch"`.

    >>> chain = LinearChain(torch.tensor([[[2.0, 0.0], [0.0, 1.0]]]), torch.zeros(2, 2), [2])
    >>> chain.viterbi().tolist(), round(chain.log_prob(chain.viterbi()).exp().item(), 3)
    ([[0, 1]], 0.644)
    """

    def __init__(
        self,
        emissions: Tensor,
        transitions: Tensor,
        lengths: Tensor | Sequence[int],
        start: Tensor | None = None,
        end: Tensor | None = None,
        *,
        backend: str | None = None,
    ) -> None:
        if emissions.dim() != 3:
            raise ValueError(f"emissions must have shape [batch, words, states], but has {list(emissions.shape)}.")
        batch, words, states = emissions.shape
        dtype = torch.promote_types(emissions.dtype, torch.float32)
        self.emissions = emissions.to(dtype)
        self.transitions = transitions.to(dtype)
        self.start = self.emissions.new_zeros(states) if start is None else start.to(dtype)
        self.end = self.emissions.new_zeros(states) if end is None else end.to(dtype)
        self.lengths = torch.as_tensor(lengths, dtype=torch.long, device="cpu")
        _expect("transitions", self.transitions, states, states)
        _expect("start", self.start, states)
        _expect("end", self.end, states)
        _expect("lengths", self.lengths, batch)
        counts = self.lengths.tolist()
        if counts and not 0 <= min(counts) <= max(counts) <= words:
            raise ValueError(f"lengths must lie in [0, {words}], but range from {min(counts)} to {max(counts)}.")
        self.backend = backend or ("numba" if "numba" in _BACKENDS else "torch")
        if self.backend not in _BACKENDS:
            raise ValueError(f"backend must be one of the installed {sorted(_BACKENDS)}, but is {backend!r}.")

    def restrict(self, allowed: Tensor) -> "LinearChain":
        """Keep the paths to some states.

        Args:
            allowed: `[batch, words, states]`, a mask or additive log-weights.

        Returns:
            A new chain.
        """
        _expect("allowed", allowed, *self.emissions.shape)
        allowed = allowed.to(self.emissions.device)
        if allowed.is_floating_point():
            emissions = self.emissions + allowed.to(self.emissions.dtype)
        else:
            emissions = self.emissions.masked_fill(allowed == 0, float("-inf"))
        return LinearChain(emissions, self.transitions, self.lengths, self.start, self.end, backend=self.backend)

    def temper(self, temperature: float) -> "LinearChain":
        """Change the confidence, and keep the best path.

        Args:
            temperature: every score is divided by it.

        Returns:
            A new chain.
        """
        emissions, transitions, start, end = (
            part / temperature for part in (self.emissions, self.transitions, self.start, self.end)
        )
        return LinearChain(emissions, transitions, self.lengths, start, end, backend=self.backend)

    def log_partition(self) -> Tensor:
        """Sum over all paths.

        Returns:
            `[batch]`: the log of their summed weights.
        """
        return self._like_emissions(self._log_partition())

    def log_prob(self, tags: Tensor) -> Tensor:
        """Score one path for each sequence.

        Args:
            tags: `[batch, words]`, the index of a state for each word.

        Returns:
            `[batch]`: the log probability of each path.
        """
        _expect("tags", tags, *self.emissions.shape[:2])
        tags = tags.long() if tags.shape[1] else tags.new_zeros(len(tags), 1, dtype=torch.long)
        return self._like_emissions(_at_most_zero(_BACKENDS[self.backend].log_prob(tags, *self._arguments())))

    def log_mass(self, allowed: Tensor) -> Tensor:
        """Score a set of paths for each sequence.

        Args:
            allowed: `[batch, words, states]`, a mask or log-weights of at most 0.

        Returns:
            `[batch]`: the log probability that a path keeps to it.
        """
        inside = self.restrict(allowed)._log_partition()  # noqa: SLF001
        mass = (inside - self._log_partition()).masked_fill(inside == float("-inf"), float("-inf"))
        return self._like_emissions(_at_most_zero(mass))

    def cross_entropy(self, states: Tensor, transitions: Tensor) -> Tensor:
        """Score another distribution over the same paths. The gradient is this chain's marginals minus that one's.

        Args:
            states: its marginals, `[batch, words, states]`. A sequence whose marginals are all 0 gets 0.
            transitions: its mean counts of transitions, `[batch, from, to]`.

        Returns:
            `[batch]`: the mean, over its paths, of minus their log probability under this chain.
        """
        _expect("states", states, *self.emissions.shape)
        _expect("transitions", transitions, len(states), *self.transitions.shape)
        log_z = self._log_partition()
        rows = torch.arange(len(states))
        states = torch.nn.functional.pad(states, (0, 0, 0, 1)).to(log_z)
        transitions = transitions.to(log_z)

        def weighted(counts: Tensor, scores: Tensor) -> Tensor:
            return (counts * torch.where(counts > 0, scores.to(log_z), 0.0)).flatten(1).sum(1)

        score = weighted(states[:, :-1], self.emissions) + weighted(transitions, self.transitions)
        score = score + weighted(states[:, 0], self.start) + weighted(states[rows, self.lengths - 1], self.end)
        return self._like_emissions(torch.where(states[:, 0].any(1), log_z - score, 0.0))

    def marginals(self) -> Tensor:
        """Find each state's probability at each word.

        Returns:
            `[batch, words, states]`, with 0 beyond a sequence's length.
        """
        arguments = self._arguments()
        differentiable = torch.is_grad_enabled() and any(part.requires_grad for part in arguments)
        marginals = _BACKENDS["torch" if differentiable else self.backend].marginals(*arguments)
        return self._like_emissions(marginals[:, : self.emissions.shape[1]])

    def viterbi(self) -> Tensor:
        """Find the most probable paths.

        Returns:
            `[batch, words]`: their states, padded with -1.
        """
        paths = _BACKENDS[self.backend].viterbi(*self._arguments())
        return paths[:, : self.emissions.shape[1]].to(self.emissions.device)

    def arrays(self) -> ArrayChain:
        """The same distribution as numpy arrays on the host, with no gradient."""
        parts = self.emissions, self.transitions, self.lengths, self.start, self.end
        return ArrayChain(*(part.numpy(force=True) for part in parts))

    @classmethod
    def from_arrays(cls, chain: ArrayChain) -> "LinearChain":
        """The reverse of `arrays`."""
        parts = chain.emissions, chain.transitions, chain.lengths, chain.start, chain.end
        return cls(*map(torch.from_numpy, parts))

    def _log_partition(self) -> Tensor:
        """Return log Z in the back end's own precision, which a difference of two of them needs."""
        return _BACKENDS[self.backend].log_partition(*self._arguments())

    def _arguments(self) -> tuple[Tensor, ...]:
        emissions = self.emissions if self.emissions.shape[1] else torch.nn.functional.pad(self.emissions, (0, 0, 0, 1))
        return emissions, self.transitions, self.lengths, self.start, self.end

    def _like_emissions(self, result: Tensor) -> Tensor:
        return result.to(self.emissions.dtype).to(self.emissions.device)


def _at_most_zero(log_probability: Tensor) -> Tensor:
    """Remove a rounding error above zero, and keep the gradient."""
    return log_probability - log_probability.detach().clamp(min=0.0)


def _expect(name: str, tensor: Tensor, *shape: int) -> None:
    if tensor.shape != shape:
        raise ValueError(f"{name} must have shape {list(shape)}, but has {list(tensor.shape)}.")
