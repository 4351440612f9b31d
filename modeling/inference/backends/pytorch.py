"""Scores from a tagger in torch, on any device."""

import io
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from functools import partial
from typing import Self, SupportsIndex

import torch
from torch import Tensor

from ...modeling_localcrf import LocalCRFPreTrainedModel
from ...quick_kernels import packed_weights, prefers_onednn
from ...storage.finding_models import SavedModel
from ...storage.fingerprints import of_weights
from ...storage.loading_models import load_tagger
from ...tiers import Scores
from ...tokenization_localcrf import LocalCRFTokenizer
from ...word_encoder import Tokens
from .contract import Backend, Device, State, Words
from .devices import choose_device, choose_precision, fork_safe, limit_this_thread, lost_in_fork
from .side_by_side import SIDES, Mapper, side_by_side


@dataclass(frozen=True, eq=False)
class TorchBackend(Backend):
    model: LocalCRFPreTrainedModel
    tokenizer: LocalCRFTokenizer
    precision: torch.dtype = torch.float32

    def __post_init__(self) -> None:
        self.model.eval()

    @classmethod
    def over(cls, model: LocalCRFPreTrainedModel, tokenizer: LocalCRFTokenizer, precision: str) -> Self:
        """Wrap a model on its own device, with the precision of that name."""
        return cls(model, tokenizer, choose_precision(precision, model.device))

    @classmethod
    def load(cls, saved: SavedModel, device: Device, precision: str) -> Self:
        place = choose_device(device)
        dtype = choose_precision(precision, place)
        with fork_safe():
            model, tokenizer = cls._read(saved)
            return cls(model.to(place), tokenizer, dtype)

    @staticmethod
    def _read(saved: SavedModel) -> tuple[LocalCRFPreTrainedModel, LocalCRFTokenizer]:
        return load_tagger(saved)

    @property
    def device(self) -> str:
        return str(self.model.device)

    @property
    def lost_in_fork(self) -> bool:
        return lost_in_fork(self.model.device)

    @property
    def gains_by_export(self) -> bool:
        kinds = [encoder.spec["kind"] for encoder in self.model.encoders]
        return self.device == "cpu" and self.precision == torch.float32 and "transformer" in kinds

    def for_many_batches(self) -> AbstractContextManager[None]:
        return packed_weights()

    @contextmanager
    def side_by_side(self) -> Iterator[Mapper]:
        """The gain is known only for oneDNN's product in fp32."""
        with fork_safe():
            threads = torch.get_num_threads()
            pays = self.gains_by_export and prefers_onednn() and threads % SIDES == 0
            with side_by_side(threads if pays else 1, partial(limit_this_thread, threads // SIDES)) as mapper:
                yield mapper

    def scores(self, words: Words, pos_tags: Words | None) -> list[Scores]:
        device = self.model.device
        mixed = torch.autocast(device.type, self.precision, enabled=self.precision != torch.float32)
        found = []
        with fork_safe(), torch.no_grad(), mixed:
            for crf, emissions in zip(self.model.crfs, self._emissions(words, pos_tags, device), strict=True):
                learned = crf.transitions(emissions) if crf.transitions else ()
                found.append(Scores(*(part.float().numpy(force=True) for part in (emissions, *learned))))
        return found

    def _emissions(self, words: Words, pos_tags: Words | None, device: torch.device) -> list[Tensor]:
        return self.model.tier_scores([Tokens.of(own, device) for own in self.tokenizer.token_arrays(words, pos_tags)])

    def fingerprint(self) -> object:
        return [of_weights(self.model), [encoder.spec.get("layers") for encoder in self.model.encoders]]

    def state(self) -> State:
        """A write through `.data` leaves a tensor's version as it was, so the contents are summed too."""
        tensors = dict([*self.model.named_parameters(), *self.model.named_buffers()])  # This needs no device.
        modules = [(name, id(module)) for name, module in self.model.named_modules()]
        writes = [(name, one.dtype, one._version) for name, one in tensors.items()]  # noqa: SLF001
        contents = None if self.lost_in_fork else [of_weights(self.model), *map(_checksum, tensors.values())]
        return State([modules, writes, self.model.config.to_dict()], contents)  # type: ignore[attr-defined]

    def __reduce_ex__(self, protocol: SupportsIndex) -> tuple[object, ...]:
        """The process that gets the pickle may be unable to use this device."""
        if self.device == "cpu":
            return type(self), (self.model, self.tokenizer, self.precision)
        packed = io.BytesIO()
        torch.save(self.model, packed)
        return _restore_on, (type(self), packed.getvalue(), self.device, self.tokenizer, self.precision)


def _checksum(weights: Tensor) -> int:
    """Sum a tensor's bits on its own device."""
    bits = weights.detach().flatten().view(torch.int32 if weights.element_size() % 4 == 0 else torch.uint8)
    return int(bits.sum(dtype=torch.int32))


def _restore_on(
    kind: type[TorchBackend], packed: bytes, device: str, tokenizer: LocalCRFTokenizer, precision: torch.dtype
) -> TorchBackend:
    model = torch.load(io.BytesIO(packed), "cpu", weights_only=False)  # It is part of a pickle.
    return kind(model.to(choose_device(device)), tokenizer, precision)
