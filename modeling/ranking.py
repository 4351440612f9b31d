"""The k most probable answers of a chain."""

from collections.abc import Iterator

import numpy as np

from .chain import LinearChain
from .schemes import Lattice

_LATENT_BEAM = 8  # How much wider the search is where many paths spell one answer.


def _search(scores: np.ndarray, moves: np.ndarray, lattice: Lattice, k: int) -> Iterator[tuple[float, list[int]]]:
    """A beam over prefixes of labels, each holding the summed weight of its paths and ranked by its best completion.

    Where one path spells an answer, that rank is exact, and a beam of k loses none of the k best.
    """
    width, combine = (_LATENT_BEAM * (k + 1), np.logaddexp) if lattice.latent else (k, np.maximum)
    ahead = np.zeros_like(scores)
    for word in range(len(scores) - 2, -1, -1):
        ahead[word] = (moves + scores[word + 1] + ahead[word + 1]).max(1)
    labels = np.unique(lattice.state_label)
    members = [np.flatnonzero(lattice.state_label == label) for label in labels]
    most = max(map(len, members))
    states = np.array([np.resize(own, most) for own in members])  # [labels, most], filled up with repeats
    repeats = np.where(np.arange(most) < np.array([len(own) for own in members])[:, None], 0.0, -np.inf)

    entering, trail = np.zeros((1, len(moves))), []
    for word in range(len(scores)):
        candidates = (entering + scores[word])[:, states] + repeats  # [beam, labels, most]
        rank = combine.reduce(candidates + ahead[word][states], axis=2).ravel()
        kept = np.argsort(-rank, kind="stable")[:width]
        kept = kept[rank[kept] > -np.inf]
        parent, label = np.divmod(kept, len(labels))
        trail.append((parent, label))
        entering = np.logaddexp.reduce(candidates[parent, label][:, :, None] + moves[states[label]], axis=1)
    for place, weight in enumerate(rank[kept[:k]].tolist()):
        answer = []
        for parent, label in reversed(trail):
            answer.append(int(labels[label[place]]))
            place = parent[place]
        yield weight, answer[::-1]


def best_answers(chain: LinearChain, lattice: Lattice, k: int) -> list[list[tuple[float, list[int]]]]:
    """For each sequence, up to k answers as their exact log probability and their label ids, the best first."""
    emissions, moves, start, end = (
        part.numpy(force=True).astype(np.float64)
        for part in (chain.emissions, chain.transitions, chain.start, chain.end)
    )
    found = []
    for row, (length, log_z) in enumerate(zip(chain.lengths.tolist(), chain.log_partition().tolist(), strict=True)):
        scores = emissions[row, :length]
        scores[:1] += start
        scores[-1:] += end
        answers = _search(scores, moves, lattice, k) if length else [(0.0, [])]
        found.append([(min(0.0, weight - log_z), labels) for weight, labels in answers])
    return found
