"""The probabilities of labels, spans and runs of labels, each summed over the paths that have it."""

from collections.abc import Collection, Sequence

import numpy as np
import torch
from torch import Tensor

from .chain import LinearChain
from .schemes import Lattice, Span


def label_marginals(chain: LinearChain, lattice: Lattice) -> Tensor:
    """[batch, words, labels]: each label's probability at each word."""
    with torch.no_grad():
        states = chain.marginals()
    labels = states.new_zeros(*states.shape[:2], len(lattice.labels))
    return labels.index_add_(2, torch.from_numpy(lattice.state_label).to(states.device), states)


def pair_marginals(chain: LinearChain, lattice: Lattice, floor: float) -> list[tuple[np.ndarray, np.ndarray]]:
    """For each sequence, the pairs of neighbouring labels whose probability passes `floor`, and those probabilities.

    A pair is a word, the label before it, and its own label. Label 0 comes before the first word.
    """
    forward, backward = chain.messages()
    onward, moves = chain.emissions.detach().cpu() + backward, chain.transitions.detach().cpu()
    shown = torch.eye(len(lattice.labels), dtype=torch.float64)[lattice.state_label]
    found = []
    for row, length in enumerate(chain.lengths.tolist()):
        pairs = torch.zeros(length, len(lattice.labels), len(lattice.labels), dtype=torch.float64)
        if length:
            states = (forward[row, : length - 1, :, None] + moves + onward[row, 1:length, None]).exp()
            pairs[0, 0], pairs[1:] = (forward[row, 0] + backward[row, 0]).exp() @ shown, shown.T @ states @ shown
        found.append(((pairs > floor).nonzero().int().numpy(), pairs[pairs > floor].float().numpy()))
    return found


def span_probabilities(
    chain: LinearChain, lattice: Lattice, floor: float = np.inf, wanted: Sequence[Collection[Span]] = ()
) -> list[dict[Span, float]]:
    """For each sequence, the exact probability of every span that reaches `floor`, and of each of its `wanted` ones.

    A candidate is a prefix: a span's first words, open at the end. The span that stops there has the prefix's
    probability less that of the prefix one word longer. Prefixes that end at one word exclude each other, so at
    most 1 / `floor` of them are alive at a word, and the cost is linear in the text.
    """
    found: list[dict[Span, float]] = [{} for _ in chain.lengths]
    batch, words, _ = chain.emissions.shape
    asked = [set(spans) for spans in wanted] or [set()] * batch
    if lattice.plain:
        marginals = label_marginals(chain, lattice).numpy(force=True)
        places = np.argwhere((marginals >= floor) & (marginals > 0)).tolist()
        places += [[b, span.start, lattice.ids[span.type]] for b, spans in enumerate(wanted) for span in spans]
        for b, t, label in places:
            found[b][Span(t, t + 1, lattice.labels[label])] = min(1.0, float(marginals[b, t, label]))
        return found
    if not lattice.types or not words:
        return found

    forward, backward = (message.numpy() for message in chain.messages())
    emissions, moves = chain.emissions.numpy(force=True), chain.transitions.numpy(force=True)
    lengths = chain.lengths.numpy()
    begin, inside = (np.array([lattice.ids[f"{prefix}-{kind}"] for kind in lattice.types]) for prefix in "BI")
    openers, continuers = (np.array([np.flatnonzero(lattice.state_label == i) for i in ids]) for ids in (begin, inside))

    prefixes = np.exp(forward + backward)[:, :, openers].sum(-1)  # [batch, words, types]
    reaches, numbers = np.zeros(prefixes.shape, np.int32), {kind: index for index, kind in enumerate(lattice.types)}
    for b, spans in enumerate(asked):
        for span in sorted(spans):  # The longest comes last.
            reaches[b, span.start, numbers[span.type]] = span.end
    row, start, kind = np.nonzero(((prefixes >= floor) & (prefixes > 0)) | (reaches > 0))
    prefix, reach, states, end = prefixes[row, start, kind], reaches[row, start, kind], openers[kind], start + 1
    message = forward[row[:, None], start[:, None], states]  # [candidates, states of the type]
    while len(row):
        following = continuers[kind]
        at = (row[:, None], np.minimum(end, words - 1)[:, None], following)
        step = np.logaddexp.reduce(message[:, :, None] + moves[states[:, :, None], following[:, None, :]], axis=1)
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

    def __init__(self, chain: LinearChain, lattice: Lattice) -> None:
        self.lattice, self.lengths = lattice, chain.lengths.tolist()
        self.forward, self.backward = (message.numpy() for message in chain.messages())
        self.emissions, self.moves = chain.emissions.numpy(force=True), chain.transitions.numpy(force=True)

    def log_probability(self, row: int, start: int, labels: Sequence[int]) -> float:
        """Of `labels` from word `start` on, with the last of their spans ending where they do."""
        shown, last = self.lattice.state_label, labels[-1]
        allowed = [shown == label for label in labels]
        if start + len(labels) < self.lengths[row] and not self.lattice.plain and self.lattice.labels[last] != "O":
            allowed.append(shown != self.lattice.continuing[last])
        message = np.where(allowed[0], self.forward[row, start], -np.inf)
        for word, mask in enumerate(allowed[1:], start + 1):
            message = np.where(
                mask, np.logaddexp.reduce(message[:, None] + self.moves) + self.emissions[row, word], -np.inf
            )
        return min(0.0, float(np.logaddexp.reduce(message + self.backward[row, start + len(allowed) - 1])))
