"""Reads Flair's language-model files. They are pickles, so nothing in them but tensors and a table may be built."""

import pickle
import zipfile
from pathlib import Path
from types import SimpleNamespace
from typing import IO, Any

import torch

from ....encoder_characters import CharacterEncoder, CharacterSpec
from . import Builder, Built
from .table_tokenizers import SPECIAL, table_tokenizer

_HARMLESS = {
    ("collections", "OrderedDict"),
    ("collections", "defaultdict"),
    ("_codecs", "encode"),
    ("torch._utils", "_rebuild_tensor_v2"),
    ("torch._utils", "_rebuild_parameter"),
}


class _Dictionary:
    """Stands in for Flair's class of that name, and only holds its attributes."""

    idx2item: list[bytes]


class _Unpickler(pickle.Unpickler):
    """torch's own `weights_only` reader refuses pickle protocol 4, in which Flair saves."""

    def find_class(self, module: str, name: str) -> object:
        if (module, name) == ("flair.data", "Dictionary"):
            return _Dictionary
        if module in ("builtins", "__builtin__") and name in ("int", "long"):
            return int
        if (module, name) not in _HARMLESS:
            raise pickle.UnpicklingError(f"it asks for {module}.{name}, which is never run")
        return super().find_class(module, name)


def _load(file: IO[bytes], **options: Any) -> object:
    return _Unpickler(file, **options).load()


def _read(path: Path) -> dict[str, Any]:
    with path.open("rb") as file:
        if file.read(2) == b"PK":
            with zipfile.ZipFile(path) as archive:
                if any("constants.pkl" in name.lower() for name in archive.namelist()):  # torch would run it.
                    raise pickle.UnpicklingError("it is a TorchScript program")
    reader = SimpleNamespace(__name__="restricted", Unpickler=_Unpickler, load=_load)
    return torch.load(path, "cpu", pickle_module=reader, weights_only=False)


def flair_encoder(path: Path) -> Built:
    if not path.is_file():
        raise ValueError(f"{path}: no such file; name one of Flair's language models, such as news-forward.pt.")
    try:
        saved = _read(path)
        characters = {item.decode(): index for index, item in enumerate(saved["dictionary"].idx2item)}
        spec = CharacterSpec(
            kind="characters",
            characters=len(characters),
            forward=bool(saved["is_forward_lm"]),
            newline=characters.get("\n", 0),
            space=characters.get(" ", 0),
            embedding=saved["embedding_size"],
            hidden=saved["hidden_size"],
            layers=saved["nlayers"],
            output=saved["nout"],
        )
        encoder = CharacterEncoder(spec)
        encoder.load_state_dict(
            {name: one for name, one in saved["state_dict"].items() if not name.startswith("decoder.")}
        )
    except (
        pickle.UnpicklingError,
        zipfile.BadZipFile,
        RuntimeError,
        EOFError,
        LookupError,
        AttributeError,
        TypeError,
        ValueError,
    ) as error:
        raise ValueError(f"{path} is not a Flair LSTM language model: {error}.") from None
    # Flair reads an unknown character as its first. The special tokens lie beyond the table, and are never read.
    table = {SPECIAL[0] if index == 0 else character: index for character, index in characters.items()}
    return encoder, table_tokenizer(table | {SPECIAL[1]: len(table), SPECIAL[2]: len(table) + 1}, by_character=True)


BUILDERS: dict[str, Builder] = {"flair:": lambda name, material: flair_encoder(material.locate(name))}
