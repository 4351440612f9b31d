"""The compiled kernels of chain_numba.py, over packed sequences in fp64.

Forward-backward runs in the probability domain, rescaled at each word, with forbidden transitions as exact zeros.
A sequence whose scores drift too far apart for that is redone in log space.

A kernel compiles when it is first called. Most are plain loops over arrays that the caller has made, since numba takes
seconds over array expressions.
"""

import importlib
import math
from collections.abc import Callable
from functools import partial
from typing import TypeVar

import numpy as np

Array = np.ndarray
SplitTransitions = tuple[Array, Array, Array, Array, Array, Array]  # As `split_transitions` gives them.

# Through importlib, so that transformers does not demand numba of everyone who loads a checkpoint.
_njit = partial(importlib.import_module("numba").njit, nogil=True, error_model="numpy", fastmath={"contract"})
_inlined = _njit(inline="always")
_Function = TypeVar("_Function", bound=Callable)

# A product of three factors of at least _TINY cannot underflow fp64.
_TINY = 1e-100
LOG_TINY = -230.0


def _kernel(function: _Function) -> _Function:
    try:
        return _njit(cache=True)(function)
    except RuntimeError:  # Neither this folder nor the user's home can be written, so each process compiles afresh.
        return _njit()(function)


@_kernel
def pack(emissions: Array, lengths: Array, bounds: Array, start: Array, end: Array, scores: Array, tops: Array) -> None:
    """Fill in `scores` [words, states], with `start` and `end` folded in, less each word's best, kept in `tops`."""
    states = emissions.shape[2]
    for b in range(len(lengths)):
        for t in range(lengths[b]):
            n = bounds[b] + t
            top = -np.inf
            for j in range(states):
                score = np.float64(emissions[b, t, j])
                if t == 0:
                    score += start[j]
                if t == lengths[b] - 1:
                    score += end[j]
                scores[n, j] = score
                top = score if score > top else top
            tops[n] = top if top > -np.inf else 0.0
            for j in range(states):
                scores[n, j] -= tops[n]


@_kernel
def _sort_transitions(transitions: Array, forbidden: float, indices: Array, values: Array) -> tuple[int, int, int]:
    """Fill in the rows of `indices` and of `values` that `split_transitions` gives, and return their lengths."""
    states = len(transitions)
    rows = 0
    columns = 0
    others = 0
    for j in range(states):
        entries = 0
        for i in range(states):
            entries += transitions[i, j] != forbidden
        indices[4, j] = 4 * entries > states
        if indices[4, j]:
            indices[1, columns] = j
            columns += 1
    for i in range(states):
        in_block = False
        for j in range(states):
            if transitions[i, j] != forbidden and indices[4, j]:
                in_block = True
            elif transitions[i, j] != forbidden:
                indices[2, others] = i
                indices[3, others] = j
                values[1, others] = transitions[i, j]
                others += 1
        if in_block:
            indices[0, rows] = i
            for k in range(columns):
                values[0, rows * columns + k] = transitions[i, indices[1, k]]
            rows += 1
    return rows, columns, others


def split_transitions(transitions: Array, forbidden: float) -> SplitTransitions:
    """A dense block, with its rows and columns, of the transitions into states that many enter; a list of the rest.

    In a large span lattice that leaves a third of the table, since only its own type leads inside a span.
    """
    indices = np.empty((5, transitions.size), np.int64)
    values = np.empty((2, transitions.size))
    rows, columns, others = _sort_transitions(transitions, forbidden, indices, values)
    block = values[0, : rows * columns].reshape(rows, columns)
    return block, indices[0, :rows], indices[1, :columns], indices[2, :others], indices[3, :others], values[1, :others]


@_inlined
def _product(masses: Array, n: int, transitions: SplitTransitions, sums: Array, out: Array) -> None:
    """out = masses[n] @ transitions. `sums` is room for one of the block's rows."""
    block, rows, columns, sources, targets, values = transitions
    for j in range(len(out)):
        out[j] = sums[j] = 0.0
    for i in range(len(rows)):
        mass = masses[n, rows[i]]
        if mass != 0.0:
            for j in range(len(columns)):
                sums[j] += mass * block[i, j]
    for j in range(len(columns)):
        out[columns[j]] = sums[j]
    for k in range(len(values)):
        out[targets[k]] += masses[n, sources[k]] * values[k]


@_kernel
def log_pass(
    scores: Array, transitions: Array, shift: float, scaled: SplitTransitions, step: int, out: Array, room: Array
) -> None:
    """One sequence's messages in log space, without each word's own score: forward if `step` is 1, back if -1.

    A product goes through `scaled`, which is exp(transitions - shift), where that loses nothing. `room` is [4, states].
    """
    states = len(transitions)
    t = 0 if step > 0 else len(scores) - 1
    while 0 <= t + step < len(scores):
        top = -1e300
        for i in range(states):
            room[1, i] = scores[t, i] + out[t, i]
            top = room[1, i] if room[1, i] > top else top
        for i in range(states):
            room[0, i] = math.exp(room[1, i] - top)
        _product(room, 0, scaled, room[2], room[3])
        t += step
        for j in range(states):
            total = room[3, j]
            level = top + shift
            if total <= _TINY:
                total = 0.0
                level = -1e300
                for i in range(states):
                    level = room[1, i] + transitions[i, j] if room[1, i] + transitions[i, j] > level else level
                for i in range(states):
                    total += math.exp(room[1, i] + transitions[i, j] - level)
            out[t, j] = level + math.log(total) if total != 0.0 else -np.inf


@_kernel
def scaled_forward(scores: Array, emit: Array, bounds: Array, transitions: SplitTransitions, alpha: Array) -> Array:
    """Scaled forward pass; divides `emit` by each word's scale. NaN marks a sequence that needs log space."""
    states = scores.shape[1]
    log_z = np.zeros(len(bounds) - 1)
    row = np.empty(states)
    sums = np.empty(states)
    for b in range(len(log_z)):
        for n in range(bounds[b], bounds[b + 1]):
            if n == bounds[b]:
                row[:] = 1.0
            else:
                _product(alpha, n - 1, transitions, sums, row)
            total = 0.0
            for j in range(states):
                total += row[j] * emit[n, j]
            scale = 1.0 / total
            unsafe = not total > 0.0
            for j in range(states):
                emit[n, j] *= scale
                value = alpha[n, j] = row[j] * emit[n, j]
                unsafe |= ((value > 0.0) & (value < _TINY)) | ((scores[n, j] < LOG_TINY) & (scores[n, j] > -np.inf))
            if unsafe:
                log_z[b] = np.nan
                break
            log_z[b] += np.log(total)
    return log_z


@_kernel
def scaled_backward(
    alpha: Array, emit: Array, bounds: Array, back: SplitTransitions, weights: Array, out: Array
) -> Array:
    """Write weighted marginals to `out`.

    The expected count of the transition i→j is Σₙ alpha[n-1, i] transitions[i, j] flow[n, j].
    """
    states = alpha.shape[1]
    flow = np.zeros(alpha.shape)
    beta = np.empty(states)
    sums = np.empty(states)
    for b in range(len(weights)):
        if weights[b] == 0.0:
            continue
        beta[:] = weights[b]
        for n in range(bounds[b + 1] - 1, bounds[b] - 1, -1):
            for j in range(states):
                out[b, n - bounds[b], j] = alpha[n, j] * beta[j]
            if n > bounds[b]:
                for j in range(states):
                    flow[n, j] = emit[n, j] * beta[j] if alpha[n, j] > 0.0 else 0.0
                _product(flow, n, back, sums, beta)
    return flow


@_kernel
def log_counts(scores: Array, transitions: Array, alpha: Array, beta: Array, log_z: float) -> Array:
    counts = np.zeros(transitions.shape)
    for t in range(1, len(scores)):
        for i in range(len(transitions)):
            for j in range(len(transitions)):
                counts[i, j] += np.exp(alpha[t - 1, i] + transitions[i, j] + scores[t, j] + beta[t, j] - log_z)
    return counts


@_kernel
def path_scores(scores: Array, bounds: Array, transitions: Array, tags: Array) -> Array:
    totals = np.zeros(len(tags))
    for b in range(len(tags)):
        for t in range(bounds[b + 1] - bounds[b]):
            if not 0 <= tags[b, t] < len(transitions):
                raise ValueError("Every tag within a sequence's length must be the index of a state.")
            totals[b] += scores[bounds[b] + t, tags[b, t]] + (transitions[tags[b, t - 1], tags[b, t]] if t else 0.0)
    return totals


@_kernel
def finish_gradients(
    words: Array, transitions: Array, lengths: Array, tags: Array, weights: Array
) -> tuple[Array, Array]:
    """Add the counts of the paths `tags` (if it has rows), and return the gradients of `start` and `end`."""
    start = np.zeros(len(transitions))
    end = np.zeros(len(transitions))
    for b in range(len(lengths)):
        for t in range(lengths[b] if len(tags) else 0):
            words[b, t, tags[b, t]] += weights[b]
            if t:
                transitions[tags[b, t - 1], tags[b, t]] += weights[b]
        for j in range(len(transitions) if lengths[b] else 0):
            start[j] += words[b, 0, j]
            end[j] += words[b, lengths[b] - 1, j]
    return start, end


@_kernel
def best_paths(scores: Array, bounds: Array, transitions: Array, split: SplitTransitions, paths: Array) -> None:
    """Keeps only the best scores, which vectorises; the way back recomputes the one choice that it needs.

    A state is passed over if even its best transition falls short of the leading state's worst.
    """
    block, rows, columns, sources, targets, values = split
    states = len(transitions)
    highest = np.empty(states)
    lowest = np.empty(states)
    row = np.empty(states)
    tops = np.empty(states)
    for i in range(len(rows)):
        highest[i] = lowest[i] = block[i, 0]
        for j in range(len(columns)):
            highest[i] = block[i, j] if block[i, j] > highest[i] else highest[i]
            lowest[i] = block[i, j] if block[i, j] < lowest[i] else lowest[i]
    for b in range(len(paths)):
        for n in range(bounds[b] + 1, bounds[b + 1]):
            floor = -np.inf
            for i in range(len(rows)):
                value = scores[n - 1, rows[i]] + lowest[i]
                floor = value if value > floor else floor
            for j in range(states):
                row[j] = tops[j] = -np.inf
            for i in range(len(rows)):
                before = scores[n - 1, rows[i]]
                if before + highest[i] >= floor:
                    for j in range(len(columns)):
                        value = before + block[i, j]
                        tops[j] = value if value > tops[j] else tops[j]
            for j in range(len(columns)):
                row[columns[j]] = tops[j]
            for k in range(len(values)):
                value = scores[n - 1, sources[k]] + values[k]
                row[targets[k]] = value if value > row[targets[k]] else row[targets[k]]
            for j in range(states):
                scores[n, j] += row[j]
        following = -1
        for n in range(bounds[b + 1] - 1, bounds[b] - 1, -1):
            best = -np.inf
            choice = -1
            for i in range(states):
                value = scores[n, i] + (transitions[i, following] if following >= 0 else 0.0)
                if value > best:
                    best = value
                    choice = i
            if choice < 0:
                break
            paths[b, n - bounds[b]] = following = choice
