"""A tier is one chain of a model. It turns scores into a `Posterior`, whatever computed them."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple, TypeVar

import numpy as np

from .array_chain import ArrayChain
from .nesting import LayerPosterior, NestedPosterior
from .posterior import Calibration, Posterior
from .schemes import Lattice
from .tagger_settings import AnnotationLayer, TaggerConfig
from .windows import padded
from .words import BLANK, CELL, ITEM, LINE, WRAP

_BLANK_LINE_COST = 80.0  # In nats: more than any score, yet finite, so that a span can still be forced across one.


class Scores(NamedTuple):
    """What a backend gives for one tier. The softmax head has no scores but its words'."""

    emissions: np.ndarray  # [words, states], packed
    transitions: np.ndarray | float = 0.0  # [from, to]
    start: np.ndarray | float = 0.0  # [states]
    end: np.ndarray | float = 0.0  # [states]


class Tier:
    """One tier of the annotation layer with the number `layer`. Its settings stay in the config."""

    def __init__(self, config: TaggerConfig, layer: int = 0) -> None:
        self.config = config
        self.layer = layer
        labels = [config.id2label[index] for index in range(len(config.id2label))]
        self.lattice = Lattice(self._own.get("scheme", str(config.scheme)), self._own.get("labels", labels))
        self.word_by_word = config.head == "softmax"

    @property
    def _own(self) -> AnnotationLayer:
        return (self.config.annotation_layers or [{"name": None, "tiers": 1}])[self.layer]

    @property
    def calibration(self) -> Calibration:
        """The calibration of its annotation layer."""
        return {
            "temperature": self._own.get("span_temperature", self.config.span_temperature),
            "decoding": self._own.get("decoding", self.config.decoding),
            "threshold": self._own.get("span_threshold", self.config.span_threshold),
        }

    @calibration.setter
    def calibration(self, fitted: Calibration) -> None:
        own = self._own if self.layer else vars(self.config)
        own["decoding"] = fitted["decoding"]
        own["span_temperature"] = fitted["temperature"]
        own["span_threshold"] = fitted["threshold"]

    def line_costs(self, breaks: np.ndarray) -> np.ndarray:
        """[words, states]: a cost on each state that would carry a span over the line break before its word."""
        costs = np.zeros(CELL + 1, np.float32)
        if not self.lattice.plain:
            line = self.config.line_break_cost
            costs[[WRAP, LINE, ITEM]] = line / 4, line, line**2  # Still low where spans often go on.
            costs[[BLANK, CELL]] = _BLANK_LINE_COST
        return costs[breaks, None] * ~self.lattice.starts

    def array_chain(self, scores: Scores, lengths: np.ndarray, breaks: np.ndarray) -> ArrayChain:
        """The distribution over legal paths. `breaks` says what comes before each of the packed words."""
        lattice = self.lattice
        return ArrayChain(
            emissions=padded(scores.emissions - self.line_costs(breaks), lengths.cumsum() - lengths, lengths),
            transitions=np.where(lattice.transitions, scores.transitions, -np.inf),
            lengths=lengths,
            start=np.where(lattice.starts, scores.start, -np.inf),
            end=np.where(lattice.ends, scores.end, -np.inf),
        )

    def posterior(self, chain: ArrayChain) -> Posterior:
        return Posterior(chain, self.lattice, word_by_word=self.word_by_word, **self.calibration)


AnyTier = TypeVar("AnyTier", bound=Tier)


def layer_numbers(config: TaggerConfig) -> list[int]:
    """The annotation layer of each of a model's tiers."""
    return [number for number, one in enumerate(config.annotation_layers or ()) for _ in range(one["tiers"])] or [0]


def by_layer(config: TaggerConfig, tiers: Sequence[AnyTier]) -> dict[str | None, list[AnyTier]]:
    """The tiers of each annotation layer, by its name. An only layer has none."""
    names = [layer["name"] for layer in config.annotation_layers or ()] or [None]
    return {name: [tier for tier in tiers if tier.layer == number] for number, name in enumerate(names)}


def layer_posteriors(
    layers: Mapping[str | None, Sequence[Tier]], chains: Sequence[ArrayChain]
) -> dict[str | None, LayerPosterior]:
    """Make each layer's Posterior from the tiers' chains, which come in order."""
    rest = iter(chains)
    each = {name: [tier.posterior(next(rest)) for tier in tiers] for name, tiers in layers.items()}
    return {name: NestedPosterior(own) if own[1:] else own[0] for name, own in each.items()}
