"""One file a format. Each lists what it reads and writes in `FORMATS`, and is found by lying in this folder."""

import importlib
import pkgutil
from functools import cache

from .contract import Format


@cache
def known_formats() -> dict[str, Format]:
    modules = (importlib.import_module(f".{module.name}", __name__) for module in pkgutil.iter_modules(__path__))
    return {one.name: one for module in modules for one in getattr(module, "FORMATS", ())}


def writable_formats() -> list[str]:
    return [name for name, one in known_formats().items() if one.write]
