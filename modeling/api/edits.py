"""Tells whether a model or its tokenizer has been changed in memory, so that its files no longer stand for it."""

import torch

from ..inference.devices import lost_in_fork
from ..inference.predictor import Predictor
from ..storage.fingerprints import of_weights


def _settings(predictor: Predictor) -> list[object]:
    model, tokenizer = predictor.model, predictor.tokenizer
    modules = [(name, id(module)) for name, module in model.named_modules()]
    writes = [(name, one.dtype, one._version) for name, one in model.state_dict().items()]  # noqa: SLF001
    words = id(tokenizer), tokenizer.word_rule, tokenizer.language, len(tokenizer)
    return [modules, writes, model.config.to_dict(), words]


def _checksum(weights: torch.Tensor) -> int:
    """Of its bits, on its own device."""
    bits = weights.detach().flatten().view(torch.int32 if weights.element_size() % 4 == 0 else torch.uint8)
    return int(bits.sum(dtype=torch.int32))


def _contents(predictor: Predictor) -> list[object]:
    """A write through `.data` leaves a tensor's version as it was."""
    tensors = predictor.model.state_dict().values()
    return [of_weights(predictor.model), *(_checksum(one) for one in tensors)]


class Snapshot:
    def __init__(self, predictor: Predictor) -> None:
        self.settings = _settings(predictor)
        self.contents = None if lost_in_fork(predictor.model.device) else _contents(predictor)

    def matches(self, predictor: Predictor) -> bool:
        readable = self.contents is not None and not lost_in_fork(predictor.model.device)
        return self.settings == _settings(predictor) and (not readable or self.contents == _contents(predictor))
