"""The corpora that a prior learns from. sources.tsv has the credit, the address and the share of each."""

import csv
from importlib.resources import files
from typing import NamedTuple


class Source(NamedTuple):
    files: dict[str, float]  # Each with its weight in the draw.
    name: str
    authors: str
    licence: str
    english: bool

    @property
    def shared_alike(self) -> bool:
        return "BY-SA" in self.licence


def _source(row: dict[str, str]) -> Source:
    weights = {name: float(weight) for name, weight in (one.split("=") for one in row["files"].split())}
    return Source(weights, row["name"], row["authors"], row["licence"], row["language"] == "en")


_TABLE = files(__package__).joinpath("sources.tsv").read_text(encoding="utf-8")
SOURCES = [_source(row) for row in csv.DictReader(_TABLE.splitlines(), delimiter="\t")]


def chosen_sources(permissive: bool, multilingual: bool) -> list[Source]:
    return [one for one in SOURCES if (one.english or multilingual) and not (permissive and one.shared_alike)]


def licence_of(sources: list[Source]) -> str:
    """The licence of a prior that has learnt from them."""
    return "CC BY-SA 4.0" if any(one.shared_alike for one in sources) else "CC BY 4.0"
