"""An export's card: how to use it and how close it comes, with all else from the card of its origin."""

import re
from collections.abc import Mapping
from contextlib import suppress
from importlib.resources import files

import yaml

from ..storage.finding_models import SavedModel
from .card import markdown_templates, model_line

_INHERITED = ("base_model", "language", "language_bcp47", "license", "datasets", "metrics", "model-index")


def _parts(card: str) -> tuple[dict[str, object], str, dict[str, str]]:
    """Return a card's metadata, its opening, and its sections by their headings."""
    metadata = {}
    if front := re.match(r"---\n(.*?)\n---\n", card, re.DOTALL):
        with suppress(yaml.YAMLError):
            metadata = yaml.safe_load(front[1])
    opening, *sections = re.split(r"(?m)^(?=## )", card[front.end() if front else 0 :])
    return metadata if isinstance(metadata, dict) else {}, opening, {one.partition("\n")[0]: one for one in sections}


def export_card(own: str, origin: SavedModel, report: str) -> str:
    """Add a `report` and what the card of `origin` knows to the export's `own` card, which knows of no run."""
    metadata, opening, sections = _parts(own)
    inherited: Mapping[str, str] = {}
    with suppress(OSError, UnicodeError):
        theirs, _, inherited = _parts(origin.file("README.md").read_text("utf-8-sig"))
        metadata |= {key: theirs[key] for key in _INHERITED if key in theirs}
    whose = "The results and the training below are those of the model that it was made from."
    closeness = f"## How close it comes\n\n{report}{f' {whose}' * ('## Results' in inherited)}\n\n"
    use = sections.pop("## Use")
    rest = {**inherited, **sections}
    rest.pop("## Use", None)
    front_matter = yaml.safe_dump(metadata, sort_keys=False, width=1000)
    return "".join([f"---\n{front_matter}---\n", opening, use, closeness, *rest.values()])


def plain_model_card(name: str, types: list[str]) -> str:
    """Return the `own` card of an ordinary token classifier."""
    template = files("localcrf.model_cards").joinpath("plain.md.jinja").read_text("utf-8")
    return markdown_templates().from_string(template).render(name=name, types=types, model_line=model_line(name, None))
