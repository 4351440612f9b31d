"""What a prior is told of the sources' types. The spellings and descriptions in type_names.tsv are model-written."""

import csv
import random
from collections.abc import Collection
from importlib.resources import files
from typing import NamedTuple

from phonenumbers.geodata.locale import LOCALE_DATA

from ...data.type_lists import plain_name

OTHER = "miscellaneous"
_DESCRIBED_RATE = 0.15
_PLACES = {"location-GPE", "HumanSettlement", "city or country", "geopolitical entity", "geopolitical location"}
# A name such as `*aa` points to another language's.
_COUNTRIES = {own.get(own["en"].removeprefix("*"), own["en"]).lower() for own in LOCALE_DATA.values()} | {
    *("us", "u.s.", "u.s", "usa", "america", "united states of america", "uk", "britain", "great britain"),
    *("england", "scotland", "wales", "soviet union", "ussr", "korea", "czech republic", "turkey", "yugoslavia"),
}


class TypeName(NamedTuple):
    broader: str
    spellings: list[str]
    description: str


def _table() -> tuple[dict[str, str], dict[str, TypeName]]:
    text = files(__package__).joinpath("type_names.tsv").read_text(encoding="utf-8")
    rows = list(csv.DictReader(text.splitlines(), delimiter="\t"))
    first = {kind: row["types"].split("|")[0] for row in rows for kind in row["types"].split("|")}
    names = {
        row["types"].split("|")[0]: TypeName(
            first.get(row["broader"], ""), row["spellings"].split("; "), row["description"]
        )
        for row in rows
    }
    return first, names


_FIRST, _NAMES = _table()
BROAD_TYPES = {one.broader for one in _NAMES.values()}


def common_type(kind: str, name: str = "") -> str:
    """The one type for what the sources call by several names. A place with the `name` of a country is a country."""
    if kind in _PLACES and name.lower() in _COUNTRIES:
        return "country"
    return _FIRST.get(kind, kind)


def broader_among(kind: str, asked: Collection[str]) -> str | None:
    """The type that a span has when only some are asked for: an athlete is a person, and a pickup date is a date."""
    while kind not in asked:
        broader = _NAMES[kind].broader if kind in _NAMES else common_type(plain_name(kind).split()[-1])
        if broader in ("", kind):
            return None
        kind = broader
    return kind


def spellings_of(kind: str) -> list[str]:
    """All that `spelling_of` may give."""
    if kind not in _NAMES:
        return [plain_name(kind)]
    name = _NAMES[kind]
    return [*name.spellings, f"{name.spellings[0]}: {name.description}"]


def spelling_of(kind: str, chance: random.Random) -> str:
    *names, described = spellings_of(kind)
    return chance.choice(names) if names and chance.random() > _DESCRIBED_RATE else described
