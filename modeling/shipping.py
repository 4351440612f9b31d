"""Copies the code that a checkpoint needs into it, so that it loads where this package is not installed."""

import os
import re
from collections.abc import Collection
from pathlib import Path

_SIBLING = re.compile(r"^\s*from \.(\w+) import ", re.MULTILINE)
ENCODER_KINDS = sorted(path.stem.removeprefix("encoder_") for path in Path(__file__).parent.glob("encoder_*.py"))


def shipped_files(module: str, encoder_kinds: Collection[str] = ()) -> dict[str, str]:
    """The source of `module`, of the encoders of these kinds, and of the sibling files that they import."""
    names = [module.rpartition(".")[2]]
    sources = {}
    for name in names:
        source = Path(__file__).with_name(f"{name}.py").read_text(encoding="utf-8")
        if name == "modeling_localcrf":  # transformers fetches only the files that are named in such a line.
            lines = (f"from .encoder_{kind} import Encoder\n" for kind in sorted(set(encoder_kinds)))
            source += "".join(line for line in lines if line not in source)
        sources[f"{name}.py"] = source
        names += [sibling for sibling in dict.fromkeys(_SIBLING.findall(source)) if sibling not in names]
    return sources


def ship_code(module: str, folder: str | os.PathLike, encoder_kinds: Collection[str] = ()) -> None:
    Path(folder).mkdir(parents=True, exist_ok=True)
    for name, source in shipped_files(module, encoder_kinds).items():
        Path(folder, name).write_text(source, encoding="utf-8")
