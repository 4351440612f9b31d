"""A frozen encoder's word features, computed once and kept on disk.

An encoder's folder is named by a hash of its settings, weights and precision. Within it, a passage is found by a hash
of its tokens, so any later run reuses the passages that it shares with an earlier one, whatever their labels or order.
"""

import atexit
import hashlib
import json
import logging
import os
import shutil
import tempfile
import zlib
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from functools import cache
from itertools import accumulate
from pathlib import Path

import numpy as np
import torch
from huggingface_hub.constants import HF_HOME
from safetensors import SafetensorError
from safetensors.torch import load_file, save
from torch import Tensor, distributed
from tqdm.auto import tqdm

from ..modeling_localcrf import LocalCRFPreTrainedModel
from ..tokenization_localcrf import LocalCRFTokenizer
from ..windows import CPU_BATCH, length_batches
from ..word_encoder import Encoder, Tokens
from .fingerprints import checksum
from .safe_writing import replacing

logger = logging.getLogger(__name__)

_VERSION = 2  # Raise it when an encoder's output, or the layout of a shard, changes.
_SHARD_TOKENS = 16_384


def _fingerprint(encoder: Encoder, precision: torch.dtype) -> str:
    digest = hashlib.sha256(json.dumps([_VERSION, encoder.spec, str(precision)], sort_keys=True, default=str).encode())
    for name, weights in sorted(encoder.state_dict().items()):
        digest.update(name.encode())
        digest.update(weights.cpu().flatten().view(torch.uint8).numpy().data)
    return digest.hexdigest()[:32]


def _tokens(tokenizer: LocalCRFTokenizer, passages: Sequence[list[str]], number: int) -> Iterator[np.ndarray]:
    """Yield [tokens, 2] for each passage: the ids and word indices that encoder `number` reads."""
    for first in range(0, len(passages), 512):
        batch = tokenizer(list(passages[first : first + 512]), is_split_into_words=True)
        if number == 0:
            yield from (
                np.array(pair, np.int32).T for pair in zip(batch["input_ids"], batch["word_index"], strict=True)
            )
        else:
            yield from (
                rows[rows[:, 0] == number, 1:] for rows in (np.array(x, np.int32) for x in batch["extra_pieces"])
            )


def _key(tokens: np.ndarray) -> bytes:
    return hashlib.sha256(tokens.tobytes()).digest()[:16]


@cache
def _default_folder(home: str) -> Path:
    folder = Path(home, "localcrf", "features")
    with suppress(OSError):
        folder.mkdir(parents=True, exist_ok=True)
    if not os.access(folder, os.W_OK):
        logger.warning("%s is read-only, so the features are not kept; see --feature_cache_dir.", home)
        folder = Path(tempfile.mkdtemp(prefix="localcrf-"))
        atexit.register(shutil.rmtree, folder, ignore_errors=True)
    return folder


def cache_folder(named: str | None) -> Path:
    return Path(named or os.environ.get("LOCALCRF_FEATURE_CACHE") or _default_folder(HF_HOME))


def _together() -> None:
    if distributed.is_initialized():
        distributed.barrier()


class _Store:
    """One encoder's shards, memory-mapped. A shard's name ends in its checksum."""

    def __init__(self, encoder: Encoder, root: Path, device: torch.device, precision: torch.dtype) -> None:
        self.encoder = encoder
        self.device = device
        self.precision = precision
        self.folder = root / _fingerprint(encoder, precision)
        self.folder.mkdir(parents=True, exist_ok=True)
        self.checked: set[Path] = set()

    def _shards_with(self, wanted: set[bytes]) -> Iterator[tuple[Path, dict[str, Tensor]]]:
        for path in sorted(self.folder.glob("*.safetensors")):
            try:
                shard = load_file(path)
                if wanted.isdisjoint(map(bytes, shard["keys"].numpy())):
                    continue
                whole = path in self.checked or path.stem.endswith(checksum(path))
            except FileNotFoundError:  # Another process has just removed it.
                continue
            except (SafetensorError, KeyError, TypeError):
                whole = False
            if whole:
                self.checked.add(path)
                yield path, shard
            else:
                logger.warning("The cached features in %s are damaged, and will be computed again.", path)
                path.unlink(missing_ok=True)

    def find(self, wanted: set[bytes]) -> dict[bytes, tuple[Tensor, int]]:
        """The shard and the first row of each wanted passage that the store has."""
        return {
            key: (shard["features"], start)
            for _, shard in self._shards_with(wanted)
            for key, start in zip(map(bytes, shard["keys"].numpy()), shard["starts"].tolist(), strict=True)
            if key in wanted
        }

    def forget(self, wanted: set[bytes]) -> None:
        for path in [path for path, _ in self._shards_with(wanted)]:
            path.unlink(missing_ok=True)

    def add(self, passages: dict[bytes, np.ndarray], rank: int = 0, processes: int = 1) -> None:
        """Compute and write this process's share of `passages`."""
        keys = sorted(passages, key=lambda key: (-len(passages[key]), key))
        shards: list[list[bytes]] = []
        size = _SHARD_TOKENS
        for key in keys:
            if size >= _SHARD_TOKENS:
                shards.append([])
                size = 0
            shards[-1].append(key)
            size += len(passages[key])
        for shard in tqdm(shards[rank::processes], "Word features", unit="shard", disable=rank > 0 or None):
            self._write(shard, [passages[key] for key in shard])

    def _write(self, keys: list[bytes], passages: list[np.ndarray]) -> None:
        lengths = [int(tokens[:, 1].max()) for tokens in passages]
        starts = torch.tensor(list(accumulate(lengths, initial=0))[:-1])
        counts = torch.tensor([len(tokens) for tokens in passages])
        ids, index = torch.from_numpy(np.concatenate(passages)).long().T
        word = torch.where(index > 0, index - 1 + starts.repeat_interleave(counts), -1)
        tokens = Tokens(ids.to(self.device), word.to(self.device), counts, torch.tensor(lengths))
        with torch.no_grad(), torch.autocast(self.device.type, self.precision, self.precision != torch.float32):
            features = self.encoder(tokens).cpu()
        if features.half().isfinite().all():  # Some encoders' middle layers pass the range of fp16.
            features = features.half()
        joined = b"".join(keys)
        table = torch.frombuffer(bytearray(joined), dtype=torch.uint8).view(len(keys), -1)
        content = save({"features": features, "starts": starts, "keys": table})
        name = f"{hashlib.sha256(joined).hexdigest()[:32]}-{zlib.crc32(content):08x}.safetensors"
        with replacing(self.folder / name) as partial:
            partial.write_bytes(content)


class WordFeatures:
    """The features of `passages` (lists of words, none empty) under all of a model's encoders."""

    def __init__(
        self,
        model: LocalCRFPreTrainedModel,
        tokenizer: LocalCRFTokenizer,
        passages: Sequence[list[str]],
        folder: str | None = None,
        precision: torch.dtype = torch.float32,
        overwrite: bool = False,
    ) -> None:
        root = cache_folder(folder)
        rank, processes = (
            (distributed.get_rank(), distributed.get_world_size()) if distributed.is_initialized() else (0, 1)
        )
        self.numbers = {tuple(words): number for number, words in enumerate(passages)}
        self.places: list[list[tuple[Tensor, int]]] = []
        for number, encoder in enumerate(model.encoders):
            store = _Store(encoder, root, model.device, precision)
            keys = [_key(tokens) for tokens in _tokens(tokenizer, passages, number)]
            if overwrite:
                store.forget(set(keys))
            found = store.find(set(keys))
            _together()  # Nobody writes until everybody has looked, so that all divide the same work.
            # Machines that share no disk find the others' shards missing on the second round.
            for share in ((rank, processes), (0, 1)):
                if absent := [index for index, key in enumerate(keys) if key not in found]:
                    missing = {_key(one): one for one in _tokens(tokenizer, [passages[i] for i in absent], number)}
                    _announce(sum(int(one[:, 1].max()) for one in missing.values()), store, rank)
                    store.add(missing, *share)
                _together()
                found = store.find(set(keys)) if absent else found
            self.places.append([found[key] for key in keys])

    def of(self, words: Sequence[str]) -> Tensor:
        """[words, width] for one of the passages."""
        places = (own[self.numbers[tuple(words)]] for own in self.places)
        parts = [shard[first : first + len(words)] for shard, first in places]
        return parts[0] if len(parts) == 1 else torch.cat(parts, 1)


class FeaturesInMemory:
    """Features that are added a few passages at a time, and never reach the disk."""

    def __init__(self, model: LocalCRFPreTrainedModel, tokenizer: LocalCRFTokenizer) -> None:
        self.model = model
        self.tokenizer = tokenizer
        self._rows: dict[tuple[str, ...], Tensor] = {}

    @torch.no_grad()
    def add(self, passages: Iterable[Sequence[str]]) -> None:
        new = [words for words in dict.fromkeys(map(tuple, passages)) if words not in self._rows]
        for indices in length_batches(list(map(len, new)), CPU_BATCH):
            batch = [new[at] for at in indices]
            each = zip(self.model.encoders, self.tokenizer.token_arrays(batch), strict=True)
            rows = torch.cat([encoder(Tokens.of(own, self.model.device)) for encoder, own in each], 1).cpu()
            self._rows |= {
                words: own.clone() for words, own in zip(batch, rows.split(list(map(len, batch))), strict=True)
            }

    def forget(self, words: Sequence[str]) -> None:
        self._rows.pop(tuple(words), None)

    def of(self, words: Sequence[str]) -> Tensor:
        self.add([words])  # Another thread may have forgotten them.
        return self._rows[tuple(words)]


Features = WordFeatures | FeaturesInMemory


def _announce(words: int, store: _Store, rank: int) -> None:
    size = 2 * words * store.encoder.width
    free = shutil.disk_usage(store.folder).free
    if size > free:
        raise OSError(
            f"The word features need {size / 1e6:,.0f} MB, and {store.folder.parent} has {free / 1e6:,.0f} MB free; "
            "name another --feature_cache_dir."
        )
    if rank == 0:
        logger.info("Computing features for %s words: %.1f MB, kept in %s.", f"{words:,}", size / 1e6, store.folder)
