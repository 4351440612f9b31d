"""How sequences are cut into windows and grouped into batches, whatever runs them."""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

CPU_BATCH = 2048  # Tokens or words, with their padding.
GPU_BATCH = 16384
ATTENTION_WORDS = 512  # Words attend within blocks of this length, which keeps the cost linear in a long text.


class WindowBatch(NamedTuple):
    positions: np.ndarray  # [windows, tokens]: places among the packed tokens, and -1 on padding
    owned: np.ndarray  # [windows, tokens]: those whose state is taken from this window


def places(lengths: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For each packed row, how many rows of its sequence lie before it, and how many after."""
    before = np.arange(lengths.sum()) - np.repeat(lengths.cumsum() - lengths, lengths)
    return before, np.repeat(lengths, lengths) - 1 - before


def mirrored_rows(lengths: np.ndarray) -> np.ndarray:
    """The packed rows, with each sequence back to front."""
    before, after = places(lengths)
    return np.arange(len(before)) - before + after


def padded(rows: np.ndarray, starts: Sequence[int] | np.ndarray, lengths: Sequence[int] | np.ndarray) -> np.ndarray:
    """`[batch, longest, …]` from the stretches of packed `rows` at `starts`, with zeros after each."""
    steps = np.arange(max(lengths, default=0))
    real = steps < np.asarray(lengths)[:, None]
    batch = np.zeros((*real.shape, *rows.shape[1:]), rows.dtype)
    batch[real] = rows[(np.asarray(starts)[:, None] + steps)[real]]
    return batch


def attention_blocks(lengths: Sequence[int]) -> list[int]:
    """The lengths of the stretches within which word vectors attend to each other."""
    return [min(ATTENTION_WORDS, count - at) for count in lengths for at in range(0, count, ATTENTION_WORDS)]


def length_batches(lengths: Sequence[int], budget: int, max_padding: float = math.inf) -> Iterator[list[int]]:
    """Indices in batches of like length, longest first, each of at most `budget` items once padded."""
    batch: list[int] = []
    padding = 0
    for index in sorted(range(len(lengths)), key=lambda index: -lengths[index]):
        if batch:
            longest = lengths[batch[0]]
            wasteful = lengths[index] < 0.75 * longest and len(batch) * longest >= budget // 8
            padding += longest - lengths[index]
            if wasteful or padding > max_padding or (len(batch) + 1) * longest > budget:
                yield batch
                batch = []
                padding = 0
        batch.append(index)
    if batch:
        yield batch


def windows(word: np.ndarray, size: int) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Cut one sequence into windows of at most `size` tokens, each with the sequence's special tokens around it.

    Yields positions in the sequence, and a mask of the tokens that are more central here than in any other window.
    """
    positions = np.arange(len(word))
    inside = np.flatnonzero(word >= 0)
    if not len(inside):
        return
    if len(word) <= size:
        yield positions, word >= 0
        return
    low, high = inside[0], inside[-1] + 1
    before = positions[:low][: size // 4]
    after = positions[high:][-(size // 4) :]
    room = min(size - len(before) - len(after), high - low)
    count = 1 + int(np.ceil((high - low - room) / (room - room // 4)))  # Neighbours share at least a quarter.
    starts = np.linspace(low, high - room, count).round().astype(np.int64)
    borders = [low, *((starts[:-1] + starts[1:] + room) // 2), high]
    for start, own_from, own_to in zip(starts, borders, borders[1:], strict=False):
        window = np.concatenate([before, positions[start : start + room], after])
        yield window, (window >= own_from) & (window < own_to) & (word[window] >= 0)


def window_batches(word: np.ndarray, counts: np.ndarray, size: int, budget: int, max_padding: int) -> list[WindowBatch]:
    """The windows of packed sequences, in batches of like length. Each token of a word is owned exactly once."""
    ends = counts.cumsum().tolist()
    rows = [
        (start + window, own)
        for start, end in zip([0, *ends], ends, strict=False)
        for window, own in windows(word[start:end], size)
    ]
    batches = []
    for batch in length_batches([len(own) for _, own in rows], budget, max_padding):
        positions = np.full((len(batch), len(rows[batch[0]][1])), -1)
        owned = np.zeros(positions.shape, bool)
        for line, index in enumerate(batch):
            window, own = rows[index]
            positions[line, : len(own)] = window
            owned[line, : len(own)] = own
        batches.append(WindowBatch(positions, owned))
    return batches
