"""Builds the encoders that are not transformers. Each file names its own in `BUILDERS`, and is found by lying here."""

import importlib
import pkgutil
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from transformers import TokenizersBackend

from ....data.passages import Passage
from ....schemes import Lattice
from ....word_encoder import Encoder

Built = tuple[Encoder, TokenizersBackend]


@dataclass(frozen=True)
class Material:
    """What an encoder may be built from."""

    passages: Sequence[Passage]
    lattice: Lattice
    locate: Callable[[str], Path]
    dropout: float
    lstm_width: int
    attention: bool


Builder = Callable[[str, Material], Built]  # Gets what follows the colon in `vectors:FILE`.


@cache
def builders() -> dict[str, Builder]:
    """Return the builders by the start of an encoder's name, with its colon if it has one."""
    modules = (importlib.import_module(f".{module.name}", __name__) for module in pkgutil.iter_modules(__path__))
    return {name: build for module in modules for name, build in getattr(module, "BUILDERS", {}).items()}
