"""What the card of a trained tagger says of its origins, for the card of a model that continues it."""

import os
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass

import yaml
from huggingface_hub import metadata_load

from ..storage.finding_models import SavedModel


@dataclass(frozen=True)
class Lineage:
    hub_name: str | None  # None for a folder, whose name means nothing to a card's readers.
    base_models: Sequence[str]
    datasets: Sequence[str]
    languages: Sequence[str]
    files: Sequence[str]  # The names of the local files that it learnt from.


def lineage_of(saved: SavedModel) -> Lineage:
    """A tagger with no readable card tells nothing but its name."""
    metadata = {}
    with suppress(OSError, ValueError, yaml.YAMLError):
        metadata = metadata_load(saved.file("README.md")) or {}

    def listed(key: str) -> list[str]:
        value = metadata.get(key) or []
        return [one for one in (value if isinstance(value, list) else [value]) if isinstance(one, str)]

    languages = [code for code in (*listed("language"), *listed("language_bcp47")) if code != "und"]
    name = None if os.path.isabs(saved.place) else saved.name
    return Lineage(name, listed("base_model"), listed("datasets"), languages, listed("training_files"))
