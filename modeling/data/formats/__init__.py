"""One file a format. Each lists what it reads and writes in `FORMATS`, and is found by lying in this folder."""

import importlib
import pkgutil
from collections.abc import Callable
from functools import cache

from ..problems import DataError
from .contract import Claim, Format


@cache
def known_formats() -> dict[str, Format]:
    modules = (importlib.import_module(f".{module.name}", __name__) for module in pkgutil.iter_modules(__path__))
    return {one.name: one for module in modules for one in getattr(module, "FORMATS", ())}


def writable_formats() -> list[str]:
    return [name for name, one in known_formats().items() if one.write]


def claimant(source: str, claim: Callable[[Format], Claim]) -> Format | None:
    """The format with the strongest claim to an input. Two that are equally sure are a refusal."""
    claims = {name: claim(one) for name, one in known_formats().items()}
    best = [name for name, own in claims.items() if own and own == max(claims.values())]
    if len(best) > 1:
        raise DataError(source, None, f"it could be {' or '.join(best)}; say which with --format.")
    return known_formats()[best[0]] if best else None
