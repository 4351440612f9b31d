"""The k most probable answers of a chain."""

from collections.abc import Iterator
from functools import reduce

import numpy as np

from .array_chain import ArrayChain
from .schemes import Lattice

_LATENT_BEAM = 8  # How much wider the search is where many paths spell one answer.


def _largest(values: np.ndarray, count: int, margin: float = 0.0) -> np.ndarray:
    """The places of the finite values that are among the `count` largest, or within `margin` of them."""
    bar = np.partition(values, -count)[-count] - margin if len(values) > count else -np.inf
    return np.flatnonzero((values >= bar) & (values > -np.inf))


def _search(scores: np.ndarray, transitions: np.ndarray, lattice: Lattice, k: int) -> Iterator[tuple[float, list[int]]]:
    """A beam over prefixes of labels, each holding the summed weight of its paths and ranked by its best completion.

    Where one path spells an answer, that rank is exact, and a beam of k loses none of the k best.
    """
    width, combine = (_LATENT_BEAM * (k + 1), np.logaddexp) if lattice.latent else (k, np.maximum)
    ahead = np.zeros_like(scores)
    for word in range(len(scores) - 2, -1, -1):
        ahead[word] = (transitions + scores[word + 1] + ahead[word + 1]).max(1)
    labels = np.unique(lattice.state_label)
    members = [np.flatnonzero(lattice.state_label == label) for label in labels]
    most = max(map(len, members))
    states = np.array([np.resize(own, most) for own in members])  # [labels, most], filled up with repeats
    repeats = np.where(np.arange(most) < np.array([len(own) for own in members])[:, None], 0.0, -np.inf)
    highest = transitions.max(1, initial=-1e300)
    onward = np.exp(transitions - highest[:, None])

    entering = np.zeros((1, len(transitions)))
    trail = []
    for word in range(len(scores)):
        # A label's sum is within log(most) of its best state, so only the prefixes near the top need summing.
        through = entering + scores[word] + ahead[word]
        bounds = reduce(np.maximum, (through[:, column] for column in states.T)).ravel()
        parent, label = np.divmod(_largest(bounds, width, np.log(most) * lattice.latent), len(labels))
        own = states[label].T  # [most, candidates]
        weights = entering[parent, own] + scores[word, own] + repeats[label].T
        rank = reduce(combine, weights + ahead[word, own])
        kept = _largest(rank, width)
        kept = kept[np.argsort(-rank[kept], kind="stable")[:width]]
        trail.append((parent[kept], label[kept]))
        own = own[:, kept]
        weights = np.where(ahead[word, own] > -np.inf, weights[:, kept] + highest[own], -np.inf)
        top = weights.max(0)
        with np.errstate(divide="ignore"):
            entering = np.log(np.einsum("mb,mbs->bs", np.exp(weights - top), onward[own])) + top[:, None]
    places = np.arange(len(kept[:k]))
    answers = np.empty((len(places), len(scores)), np.int64)
    for word, (parent, label) in reversed(list(enumerate(trail))):
        answers[:, word] = labels[label[places]]
        places = parent[places]
    return zip(rank[kept[:k]].tolist(), answers.tolist(), strict=True)


def best_answers(chain: ArrayChain, lattice: Lattice, k: int) -> list[list[tuple[float, list[int]]]]:
    """For each sequence, up to k answers as their exact log probability and their label ids, the best first."""
    found = []
    for row, (length, log_z) in enumerate(zip(chain.lengths.tolist(), chain.log_partition().tolist(), strict=True)):
        scores = chain.emissions[row, :length].astype(np.float64)
        scores[:1] += chain.start
        scores[-1:] += chain.end
        answers = _search(scores, chain.transitions, lattice, k) if length else [(0.0, [])]
        found.append([(min(0.0, weight - log_z), labels) for weight, labels in answers])
    return found
