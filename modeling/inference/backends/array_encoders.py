"""The encoders that are not transformers, in numpy. An export holds their weights under the names of torch."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from ...ngram_keys import feature_keys
from ...windows import attention_blocks, mirrored_rows, places
from ...word_tokens import TokenArrays

_STEP_ROWS = 4096  # Whose input to an LSTM's gates is computed at once.


def _sigmoid(values: np.ndarray) -> np.ndarray:
    return 0.5 * np.tanh(0.5 * values) + 0.5


def _time_steps(rows: np.ndarray, lengths: np.ndarray) -> Iterator[list[np.ndarray]]:
    """For each step, in runs of steps: the rows of the sequences that reach it, the longest sequence first."""
    order = np.argsort(-lengths, kind="stable")
    starts = (lengths.cumsum() - lengths)[order]
    run = max(_STEP_ROWS // len(lengths), 1)
    for first in range(0, lengths.max(), run):
        steps = range(first, min(first + run, lengths.max()))
        yield [rows[starts[: (lengths > step).sum()] + step] for step in steps]


class ArrayEncoder(ABC):
    gives_scores = False

    def __init__(self, spec: Mapping[str, Any], weights: Mapping[str, np.ndarray]) -> None:
        self.spec = spec
        self.weights = weights

    @abstractmethod
    def __call__(self, tokens: TokenArrays) -> np.ndarray:
        """[words, width]."""

    def _linear(self, name: str, rows: np.ndarray) -> np.ndarray:
        return rows @ self.weights[f"{name}.weight"].T + self.weights[f"{name}.bias"]

    def _lstm(
        self, name: str, layers: int, inputs: np.ndarray, rows: np.ndarray, lengths: np.ndarray
    ) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Reads packed sequences of `rows` of `inputs`. Yields some of those rows at a time, with their outputs."""
        width = self.weights[f"{name}.weight_hh_l0"].shape[1]
        hidden, cells = np.zeros((2, layers, len(lengths), width), np.float32)
        for steps in _time_steps(rows, lengths):
            read = np.concatenate(steps)
            values = inputs[read]
            for layer in range(layers):
                from_input, from_hidden, bias, more_bias = (
                    self.weights[f"{name}.{part}_l{layer}"] for part in ("weight_ih", "weight_hh", "bias_ih", "bias_hh")
                )
                gates = values @ from_input.T + (bias + more_bias)
                outputs = []
                for own in np.split(gates, np.cumsum(list(map(len, steps)))[:-1]):
                    state = hidden[layer, : len(own)]
                    cell = cells[layer, : len(own)]
                    admit, keep, new, show = np.split(own + state @ from_hidden.T, 4, axis=1)
                    cell[:] = _sigmoid(keep) * cell + _sigmoid(admit) * np.tanh(new)
                    state[:] = _sigmoid(show) * np.tanh(cell)
                    outputs.append(state.copy())
                values = np.concatenate(outputs)
            yield read, values


class Vectors(ArrayEncoder):
    """`VectorEncoder` in numpy."""

    def __call__(self, tokens: TokenArrays) -> np.ndarray:
        ids = tokens.ids[tokens.firsts()]
        seen = self.weights["seen"]
        other = ids >= len(seen)
        words = seen[np.where(other, 0, ids)]
        words[other] = self.weights["others"][ids[other] - len(seen)]
        if self.spec["lstm"]:
            outputs = np.empty((len(words), 2, self.spec["lstm"]), np.float32)
            for way, order in enumerate((np.arange(len(words)), mirrored_rows(tokens.lengths))):
                for rows, values in self._lstm(f"lstms.{way}", 1, words, order, tokens.lengths):
                    outputs[rows, way] = values
            words = outputs.reshape(len(words), -1)
        if self.spec["attention"]:
            ends = np.cumsum(attention_blocks(tokens.lengths.tolist()))
            words += np.concatenate([_attend(block) for block in np.split(self._linear("attention", words), ends[:-1])])
        return words


def _attend(block: np.ndarray) -> np.ndarray:
    queries, keys, values = np.split(block, 3, axis=1)
    scores = queries @ keys.T / keys.shape[1] ** 0.5
    shares = np.exp(scores - scores.max(1, keepdims=True))
    return shares @ values / shares.sum(1, keepdims=True)


class Characters(ArrayEncoder):
    """`CharacterEncoder` in numpy."""

    def _text(self, ids: np.ndarray, word: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """One sequence's characters as the model reads them, and the word that each one ends, or -1."""
        way = 1 if self.spec["forward"] else -1
        ids = ids[word >= 0][::way]
        word = word[word >= 0][::way]
        ends = np.flatnonzero(np.diff(word, append=-1)) + 1
        text = np.insert(ids, [0, *ends], [self.spec["newline"], *[self.spec["space"]] * len(ends)])
        return text, np.insert(np.full(len(ids), -1), [0, *ends], [-1, *word[ends - 1]])

    def __call__(self, tokens: TokenArrays) -> np.ndarray:
        bounds = tokens.counts.cumsum()[:-1]
        texts, ended = zip(*map(self._text, np.split(tokens.ids, bounds), np.split(tokens.word, bounds)), strict=True)
        lengths = np.array(list(map(len, texts)))
        words = np.concatenate(ended)
        characters = self.weights["encoder.weight"][np.concatenate(texts)]
        features = np.empty((tokens.lengths.sum(), self.spec["hidden"]), np.float32)
        for rows, values in self._lstm("rnn", self.spec["layers"], characters, np.arange(len(words)), lengths):
            ends = words[rows] >= 0
            features[words[rows[ends]]] = values[ends]
        return self._linear("proj", features) if self.spec["output"] else features


class Ngrams(ArrayEncoder):
    """`NgramEncoder` in numpy."""

    gives_scores = True

    def __call__(self, tokens: TokenArrays) -> np.ndarray:
        known, bounds, states, scores = (self.weights[name] for name in ("keys", "bounds", "states", "scores"))
        keys = feature_keys(tokens, self.spec["pos"])
        rows = np.searchsorted(known, keys).clip(max=len(known) - 1)
        word, column = np.nonzero(known[rows] == keys)
        first = bounds[rows[word, column]]
        counts = bounds[rows[word, column] + 1] - first
        at = np.repeat(first, counts) + places(counts)[0]
        width = self.spec["states"]
        sums = np.bincount(np.repeat(word, counts) * width + states[at], scores[at], len(keys) * width)
        return sums.reshape(len(keys), width).astype(np.float32)


ARRAY_ENCODERS: dict[str, type[ArrayEncoder]] = {"vectors": Vectors, "characters": Characters, "ngrams": Ngrams}
