"""The compiled kernels of chain_numba.py, over packed sequences in fp64.

Forward-backward runs in the probability domain, rescaled at each word, with forbidden moves as exact zeros.
A sequence whose scores drift too far apart for that is redone in log space.
"""

import importlib
from functools import partial

import numpy as np

Array = np.ndarray
Moves = tuple[Array, Array, Array, Array, Array, Array]  # As `split_moves` gives them.

# Through importlib, so that transformers does not demand numba of everyone who loads a checkpoint.
_njit = partial(importlib.import_module("numba").njit, nogil=True, error_model="numpy", fastmath={"contract"})
_kernel, _inlined = _njit(cache=True), _njit(inline="always")

# A product of three factors of at least _TINY cannot underflow fp64.
_TINY = 1e-100
LOG_TINY = -230.0


@_kernel
def pack(emissions: Array, lengths: Array, start: Array, end: Array) -> tuple[Array, Array, Array]:
    """Scores [words, states] less each word's best, `start` and `end` folded in; that best; sequence bounds."""
    states = emissions.shape[2]
    bounds = np.zeros(len(lengths) + 1, np.int64)
    for b in range(len(lengths)):
        bounds[b + 1] = bounds[b] + lengths[b]
    scores, tops = np.empty((bounds[-1], states)), np.empty(bounds[-1])
    for b in range(len(lengths)):
        for t in range(lengths[b]):
            n, top = bounds[b] + t, -np.inf
            for j in range(states):
                score = np.float64(emissions[b, t, j])
                if t == 0:
                    score += start[j]
                if t == lengths[b] - 1:
                    score += end[j]
                scores[n, j] = score
                top = max(top, score)
            tops[n] = top if top > -np.inf else 0.0
            for j in range(states):
                scores[n, j] -= tops[n]
    return scores, tops, bounds


@_kernel
def split_moves(moves: Array, forbidden: float) -> Moves:
    """A dense block, with its rows and columns, of the moves into states that many can enter; a list of the others.

    In a large span lattice that leaves a third of the table, since only its own type leads inside a span.
    """
    allowed = moves != forbidden
    many = 4 * allowed.sum(0) > len(moves)
    rows, columns = np.flatnonzero((allowed & many).sum(1)), np.flatnonzero(many)
    sources, targets = np.nonzero(allowed & ~many)
    block, values = np.empty((len(rows), len(columns))), np.empty(len(sources))
    for i in range(len(rows)):
        for j in range(len(columns)):
            block[i, j] = moves[rows[i], columns[j]]
    for k in range(len(values)):
        values[k] = moves[sources[k], targets[k]]
    return block, rows, columns, sources.copy(), targets.copy(), values


@_inlined
def _product(masses: Array, n: int, moves: Moves, sums: Array, out: Array) -> None:
    """out = masses[n] @ moves. `sums` is room for one of the block's rows."""
    block, rows, columns, sources, targets, values = moves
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
def _log_dot(a: Array, b: Array) -> float:
    top = -np.inf
    for i in range(len(a)):
        top = max(top, a[i] + b[i])
    total = 0.0
    for i in range(len(a)):
        if a[i] + b[i] != -np.inf:
            total += np.exp(a[i] + b[i] - top)
    return top + np.log(total)


@_kernel
def _log_product(row: Array, moves: Array, shift: float, scaled: Moves, out: Array) -> None:
    """`row @ moves` in log space: through `scaled`, which is exp(moves - shift), where that loses nothing."""
    top = max(row.max(), -1e300)
    _product(np.exp(row - top).reshape(1, -1), 0, scaled, np.empty(len(out)), out)
    for j in range(len(out)):
        out[j] = top + shift + np.log(out[j]) if out[j] > _TINY else _log_dot(row, moves[:, j])


@_kernel
def log_messages(scores: Array, moves: Array, shift: float, ahead: Moves, back: Moves) -> tuple[Array, Array, float]:
    """One sequence's forward and backward messages in log space, and its log partition."""
    alpha, beta, reverse = scores.copy(), np.zeros(scores.shape), moves.T.copy()
    row = np.empty(len(moves))
    for t in range(1, len(scores)):
        _log_product(alpha[t - 1], moves, shift, ahead, row)
        alpha[t] += row
        _log_product(scores[-t] + beta[-t], reverse, shift, back, beta[-t - 1])
    return alpha, beta, _log_dot(alpha[0], beta[0, :])


@_kernel
def scaled_forward(scores: Array, emit: Array, bounds: Array, moves: Moves, alpha: Array) -> Array:
    """Scaled forward pass; divides `emit` by each word's scale. NaN marks a sequence that needs log space."""
    states = scores.shape[1]
    log_z, row, sums = np.zeros(len(bounds) - 1), np.empty(states), np.empty(states)
    for b in range(len(log_z)):
        for n in range(bounds[b], bounds[b + 1]):
            if n == bounds[b]:
                row[:] = 1.0
            else:
                _product(alpha, n - 1, moves, sums, row)
            total = 0.0
            for j in range(states):
                total += row[j] * emit[n, j]
            scale, unsafe = 1.0 / total, not total > 0.0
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
def scaled_backward(alpha: Array, emit: Array, bounds: Array, back: Moves, weights: Array, out: Array) -> Array:
    """Write weighted marginals to `out`. The expected count of move i→j is Σₙ alpha[n-1, i] moves[i, j] flow[n, j]."""
    states = alpha.shape[1]
    flow, beta, sums = np.zeros(alpha.shape), np.empty(states), np.empty(states)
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
def log_counts(scores: Array, moves: Array, alpha: Array, beta: Array, log_z: float) -> Array:
    counts = np.zeros(moves.shape)
    for t in range(1, len(scores)):
        for i in range(len(moves)):
            for j in range(len(moves)):
                counts[i, j] += np.exp(alpha[t - 1, i] + moves[i, j] + scores[t, j] + beta[t, j] - log_z)
    return counts


@_kernel
def path_scores(scores: Array, bounds: Array, moves: Array, tags: Array) -> Array:
    totals = np.zeros(len(tags))
    for b in range(len(tags)):
        for t in range(bounds[b + 1] - bounds[b]):
            if not 0 <= tags[b, t] < len(moves):
                raise ValueError("Every tag within a sequence's length must be the index of a state.")
            totals[b] += scores[bounds[b] + t, tags[b, t]] + (moves[tags[b, t - 1], tags[b, t]] if t else 0.0)
    return totals


@_kernel
def finish_gradients(words: Array, moves: Array, lengths: Array, tags: Array, weights: Array) -> tuple[Array, Array]:
    """Add the counts of the paths `tags` (if it has rows), and return the gradients of `start` and `end`."""
    start, end = np.zeros(len(moves)), np.zeros(len(moves))
    for b in range(len(lengths)):
        for t in range(lengths[b] if len(tags) else 0):
            words[b, t, tags[b, t]] += weights[b]
            if t:
                moves[tags[b, t - 1], tags[b, t]] += weights[b]
        for j in range(len(moves) if lengths[b] else 0):
            start[j] += words[b, 0, j]
            end[j] += words[b, lengths[b] - 1, j]
    return start, end


@_kernel
def best_paths(scores: Array, bounds: Array, moves: Array, paths: Array) -> None:
    """Keeps only the best scores, which vectorises; the way back recomputes the one choice that it needs.

    A state is passed over if even its best move falls short of the leading state's worst.
    """
    block, rows, columns, sources, targets, values = split_moves(moves, -np.inf)
    states, highest, lowest = len(moves), np.empty(len(rows)), np.empty(len(rows))
    for i in range(len(rows)):
        highest[i], lowest[i] = block[i].max(), block[i].min()
    row, tops = np.empty(states), np.empty(states)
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
                row[targets[k]] = max(row[targets[k]], scores[n - 1, sources[k]] + values[k])
            for j in range(states):
                scores[n, j] += row[j]
        following = -1
        for n in range(bounds[b + 1] - 1, bounds[b] - 1, -1):
            best, choice = -np.inf, -1
            for i in range(states):
                value = scores[n, i] + (moves[i, following] if following >= 0 else 0.0)
                if value > best:
                    best, choice = value, i
            if choice < 0:
                break
            paths[b, n - bounds[b]] = following = choice
