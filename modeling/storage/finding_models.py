"""A name → the folder or the Hub commit that it stands for, or one line on why there is none."""

import json
import os
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Unpack

from ..tagger_settings import HubOptions

PLAIN_MARK = "taught_by_localcrf"  # In the config of an ordinary model that `export --plain` wrote.
EXPORTED = "localcrf-onnx"  # The `model_type` of what `localcrf export` writes.
HUB_NAME = re.compile(r"\w[\w.-]*(/[\w.-]+)?")


def _file(place: str, name: str, hub: HubOptions) -> Path:
    if Path(place).is_dir():
        if not Path(place, name).is_file():
            raise FileNotFoundError(f"{place} has no {name}.")
        return Path(place, name)
    from huggingface_hub import hf_hub_download  # A model in a folder does not wait for it.
    from huggingface_hub.errors import HFValidationError

    try:
        return Path(hf_hub_download(place, name, **hub))  # type: ignore[arg-type]
    except HFValidationError as error:
        raise OSError(str(error)) from None


@dataclass(frozen=True)
class SavedModel:
    """It means the same model from any working folder, and after its branch on the Hub has moved on."""

    name: str  # As the user gave it, for messages.
    place: str  # An absolute path, or a name on the Hub.
    hub: HubOptions = field(repr=False)  # It may hold a token.
    config: Mapping[str, object] = field(repr=False)
    stamp: str  # Differs once the model has been saved anew.

    @property
    def kind(self) -> object:
        return self.config.get("model_type")

    @property
    def is_softmax_model(self) -> bool:
        """Whether it is a model of `AutoModelForTokenClassification` that is not ours."""
        names = self.config.get("architectures")
        if "localcrf" in str(self.kind) or not isinstance(names, list):
            return False
        return any(str(one).endswith("ForTokenClassification") for one in names)

    def file(self, name: str) -> Path:
        """Downloads it if need be. A missing one is an OSError."""
        return _file(self.place, name, self.hub)

    def is_unchanged(self) -> bool:
        config = Path(self.place, "config.json")
        return not os.path.isabs(self.place) or (config.is_file() and str(config.stat().st_mtime_ns) == self.stamp)


def find_model(name: str | os.PathLike, **hub: Unpack[HubOptions]) -> SavedModel:
    name = os.fspath(name)
    local = Path(name).exists()
    if local and not Path(name, "config.json").is_file():
        if Path(name, "adapter_config.json").is_file():
            raise ValueError(f"{name} holds only an adapter; save the result of the model's merge_and_unload().")
        raise ValueError(f"{name} is not a model's folder: it has no config.json.")
    if not local and not HUB_NAME.fullmatch(name):
        raise ValueError(f"{name}: no such folder; check the path.")
    try:
        path = _file(name, "config.json", hub)
        config = json.loads(path.read_bytes())
    except (json.JSONDecodeError, UnicodeError) as error:
        raise ValueError(f"{name}: config.json is damaged ({error}); copy or download the model again.") from None
    except OSError:
        asked = f" at revision {hub['revision']}" if hub.get("revision") else ""
        raise OSError(
            f"{name} is neither a folder nor a model that the Hub gives us{asked}; check the name and the network."
        ) from None
    config = config if isinstance(config, dict) else {}
    if local:
        return SavedModel(name, os.path.abspath(name), hub, config, str(path.stat().st_mtime_ns))
    commit = path.parts[path.parts.index("snapshots", -4) + 1]  # The cache's layout.
    return SavedModel(name, name, hub | {"revision": commit}, config, commit)
