"""What the `Predictor` asks of a backend: words go in, and an array of scores for each tier comes out."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from typing import NamedTuple, Protocol

from ...schemes import LabelSet
from ...tagger_settings import TaggerConfig
from ...tiers import Scores, Tier
from ...windows import CPU_BATCH, GPU_BATCH
from ...word_tokens import WordTokenizer
from .side_by_side import Mapper

Words = Sequence[Sequence[str]]  # Or POS tags, for each passage of a batch.


class TorchDevice(Protocol):
    """A `torch.device`, without importing torch."""

    @property
    def type(self) -> str: ...


Device = str | int | TorchDevice | None


class Model(Protocol):
    """What is known of a model above its scores."""

    @property
    def config(self) -> TaggerConfig: ...

    @property
    def label_set(self) -> LabelSet: ...

    @property
    def annotation_layers(self) -> Mapping[str | None, Sequence[Tier]]: ...

    @property
    def needs_pos(self) -> bool: ...


class State(NamedTuple):
    """Values that change when a model is edited in memory."""

    settings: object
    contents: object | None  # None where the weights cannot be read.


@dataclass(frozen=True, eq=False)
class Backend(ABC):
    model: Model
    tokenizer: WordTokenizer

    @property
    def device(self) -> str:
        return "cpu"

    @property
    def lost_in_fork(self) -> bool:
        """Whether this process was forked, and cannot use the device."""
        return False

    @property
    def gains_by_export(self) -> bool:
        """Whether the model can be exported to int8, and would then be much quicker."""
        return False

    @property
    def batch_words(self) -> int:
        return CPU_BATCH if self.device == "cpu" else GPU_BATCH

    def for_many_batches(self) -> AbstractContextManager[None]:
        """Within this, the weights do not change, and it pays to prepare them."""
        return nullcontext()

    def side_by_side(self) -> AbstractContextManager[Mapper]:
        """Give a `map` that works on several batches at once, where that is quicker."""
        return nullcontext(map)

    @abstractmethod
    def scores(self, words: Words, pos_tags: Words | None) -> list[Scores]:
        """Return the scores of each tier. No passage is empty."""

    @abstractmethod
    def fingerprint(self) -> object:
        """JSON values that differ between two models' weights, wherever each lies."""

    @abstractmethod
    def state(self) -> State: ...
