"""The probabilities of labels, spans and runs of labels, each summed over the paths that have it."""

from collections.abc import Collection, Sequence

import numpy as np

from .array_chain import ArrayChain
from .schemes import Lattice, Span


def label_marginals(chain: ArrayChain, lattice: Lattice) -> np.ndarray:
    """[batch, words, labels]: each label's probability at each word."""
    states = chain.marginals()
    labels = np.zeros((*states.shape[:2], len(lattice.labels)))
    for state, label in enumerate(lattice.state_label):
        labels[..., label] += states[..., state]
    return labels


def pair_marginals(chain: ArrayChain, lattice: Lattice, floor: float) -> list[tuple[np.ndarray, np.ndarray]]:
    """For each sequence, the pairs of neighbouring labels whose probability passes `floor`, and those probabilities.

    A pair is a word, the label before it, and its own label. Label 0 comes before the first word.
    """
    forward, backward = chain.messages()
    onward = chain.emissions + backward
    shown = np.eye(len(lattice.labels))[lattice.state_label]
    found = []
    for row, length in enumerate(chain.lengths.tolist()):
        pairs = np.zeros((length, len(lattice.labels), len(lattice.labels)))
        if length:
            states = np.exp(forward[row, : length - 1, :, None] + chain.transitions + onward[row, 1:length, None])
            pairs[0, 0] = np.exp(forward[row, 0] + backward[row, 0]) @ shown
            pairs[1:] = shown.T @ states @ shown
        found.append((np.argwhere(pairs > floor).astype(np.int32), pairs[pairs > floor].astype(np.float32)))
    return found


def _tag_probabilities(
    chain: ArrayChain, lattice: Lattice, floor: float, wanted: Sequence[Collection[Span]]
) -> list[dict[Span, float]]:
    """Give the probabilities of plain tags, where each word is a span."""
    found: list[dict[Span, float]] = [{} for _ in chain.lengths]
    marginals = label_marginals(chain, lattice)
    places = np.argwhere((marginals >= floor) & (marginals > 0)).tolist()
    places += [[row, span.start, lattice.ids[span.type]] for row, spans in enumerate(wanted) for span in spans]
    for row, word, label in places:
        found[row][Span(word, word + 1, lattice.labels[label])] = min(1.0, float(marginals[row, word, label]))
    return found


def _furthest_ends(wanted: Sequence[Collection[Span]], shape: tuple[int, ...], types: Sequence[str]) -> np.ndarray:
    """[batch, words, types]: the end of the longest wanted span that starts there, or 0."""
    ends = np.zeros(shape, np.int32)
    numbers = {kind: index for index, kind in enumerate(types)}
    for row, spans in enumerate(wanted):
        for span in sorted(spans):  # The longest comes last.
            ends[row, span.start, numbers[span.type]] = span.end
    return ends


def span_probabilities(
    chain: ArrayChain, lattice: Lattice, floor: float = np.inf, wanted: Sequence[Collection[Span]] = ()
) -> list[dict[Span, float]]:
    """For each sequence, the exact probability of every span that reaches `floor`, and of each of its `wanted` ones.

    A candidate is a prefix: a span's first words, open at the end. The span that stops there has the prefix's
    probability less that of the prefix one word longer. Prefixes that end at one word exclude each other, so at
    most 1 / `floor` of them are alive at a word, and the cost is linear in the text.
    """
    if lattice.plain:
        return _tag_probabilities(chain, lattice, floor, wanted)
    found: list[dict[Span, float]] = [{} for _ in chain.lengths]
    emissions = chain.emissions
    transitions = chain.transitions
    lengths = chain.lengths
    batch, words, _ = emissions.shape
    asked = [set(spans) for spans in wanted] or [set()] * batch
    if not lattice.types or not words or (floor > 1 and not any(asked)):
        return found

    forward, backward = chain.messages()
    openers, continuers = lattice.span_states
    prefixes = np.exp(forward + backward)[:, :, openers].sum(-1)  # [batch, words, types]
    reaches = _furthest_ends(asked, prefixes.shape, lattice.types)
    row, start, kind = np.nonzero(((prefixes >= floor) & (prefixes > 0)) | (reaches > 0))
    prefix = prefixes[row, start, kind]
    reach = reaches[row, start, kind]
    states = openers[kind]
    end = start + 1
    message = forward[row[:, None], start[:, None], states]  # [candidates, states of the type]
    while len(row):
        following = continuers[kind]
        at = (row[:, None], np.minimum(end, words - 1)[:, None], following)
        step = np.logaddexp.reduce(message[:, :, None] + transitions[states[:, :, None], following[:, None, :]], axis=1)
        message = np.where((end < lengths[row])[:, None], step + emissions[at], -np.inf)
        longer = np.exp(message + backward[at]).sum(1)
        probability = np.clip(prefix - longer, 0.0, 1.0)
        likely = (probability >= floor) & (probability > 0)
        for i in np.flatnonzero(likely | (end <= reach)):
            span = Span(int(start[i]), int(end[i]), lattice.types[kind[i]])
            if likely[i] or span in asked[row[i]]:
                found[row[i]][span] = float(probability[i])
        alive = ((longer >= floor) & (longer > 0)) | (end < reach)
        row, start, kind, end, prefix, reach, states, message = (
            part[alive] for part in (row, start, kind, end + 1, longer, reach, following, message)
        )
    return found


def choose_spans(candidates: dict[Span, float]) -> dict[Span, float]:
    """Of two that overlap, the more probable. So a higher threshold only ever drops spans from the choice."""
    taken: set[int] = set()
    chosen = {}
    for span in sorted(candidates, key=lambda span: (-candidates[span], span)):
        if taken.isdisjoint(range(span.start, span.end)):
            taken.update(range(span.start, span.end))
            chosen[span] = candidates[span]
    return chosen


class Regions:
    """The probability that some words have given labels, at a cost of those words alone."""

    def __init__(self, chain: ArrayChain, lattice: Lattice) -> None:
        self.lattice = lattice
        self.lengths = chain.lengths.tolist()
        self.forward, self.backward = chain.messages()
        self.emissions = chain.emissions
        self.transitions = chain.transitions

    def log_probability(self, row: int, start: int, labels: Sequence[int]) -> float:
        """Of `labels` from word `start` on, with the last of their spans ending where they do."""
        shown = self.lattice.state_label
        last = labels[-1]
        allowed = [shown == label for label in labels]
        if start + len(labels) < self.lengths[row] and not self.lattice.plain and self.lattice.labels[last] != "O":
            allowed.append(shown != self.lattice.continuing[last])
        message = np.where(allowed[0], self.forward[row, start], -np.inf)
        for word, mask in enumerate(allowed[1:], start + 1):
            message = np.where(
                mask, np.logaddexp.reduce(message[:, None] + self.transitions) + self.emissions[row, word], -np.inf
            )
        return min(0.0, float(np.logaddexp.reduce(message + self.backward[row, start + len(allowed) - 1])))
