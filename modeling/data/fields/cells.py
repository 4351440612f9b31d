"""What a row of a sheet says about its document, and what a column says about its field."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from itertools import product
from typing import NamedTuple

import regex

from ...tagger_settings import Field
from ..finding_names import Place
from ..problems import quote
from .mentions import MentionFinder
from .values import DATE, KINDS, NUMBER, STYLES, Value, narrow, text_key, value_of

Overrides = Mapping[str, Mapping[str, object]]  # Some of the settings of some fields, by the fields' names.
REVIEW = "review"  # The column of a written table that names the doubtful cells.
_USUAL = 0.8  # The share of a column's cells that must be of a kind.
_CURRENCY = r"(?:\p{Sc}|\p{Lu}{1,3}\p{Sc}|USD|EUR|GBP|CHF|CAD|AUD|JPY|CNY|INR|MYR|SEK|NOK|DKK|PLN|RM|Rs\.?|kr\.?|zł)"
_AMOUNT = regex.compile(rf"[-−(]? ?(?P<sign>{_CURRENCY})? ?[-−]?{NUMBER.pattern} ?(?P<sign>{_CURRENCY})?\)?")
_IDENTIFIER = regex.compile(r"0\d+|\d{10,}|\d+(?: \d+)+")
_SETTINGS = {kind: {"kind": kind} for kind in KINDS} | {"one": {"several": False}, "list": {"several": True}}
_SETTINGS |= {style: {"style": style} for styles in STYLES.values() for style in styles}


class Listed(NamedTuple):
    """One value in a cell."""

    written: str
    value: Value
    places: list[Place]  # Of its mentions in the document's text.


class Cell(NamedTuple):
    field: Field
    values: list[Listed]


def overrides_in(described: Mapping[str, str]) -> tuple[dict[str, str], dict[str, dict[str, object]]]:
    """Take settings such as `[date, month first]` off the ends of types' descriptions, and return both."""
    descriptions = dict(described)
    overrides: dict[str, dict[str, object]] = {}
    for name, description in described.items():
        if match := regex.fullmatch(r"(.*)\[([^\[\]]*)\]", description):
            words = [" ".join(word.lower().split()) for word in match[2].split(",")]
            if unknown := [word for word in words if word not in _SETTINGS]:
                raise ValueError(f"{quote(unknown[0])} is no setting of a field; choose from {', '.join(_SETTINGS)}.")
            descriptions[name] = match[1].strip()
            overrides[name] = {key: value for word in words for key, value in _SETTINGS[word].items()}
    return descriptions, overrides


def new_field(name: str, settings: Mapping[str, object]) -> Field:
    if name in ("id", REVIEW):
        raise ValueError(f"A field cannot be named {name}, since the table has such a column of its own; rename it.")
    field: Field = {"name": name, "kind": "text", "several": False, "style": None}
    field |= {key: settings[key] for key in ("kind", "several", "style") if key in settings}  # type: ignore[typeddict-item]
    if field["style"] not in (None, *STYLES[field["kind"]]):
        raise ValueError(f"The field {quote(name)} is of the kind {field['kind']}, which cannot be {field['style']}.")
    return field


def _kind_of(written: str) -> str:
    if (date := DATE.match(written)) and not date["compact"] and len(written) - date.end() <= len(" 00:00:00"):
        value = value_of(written, new_field("", {"kind": "date", "style": "day first"}))
        return "date" if value.parsed else "text"
    if (amount := _AMOUNT.fullmatch(written)) and not _IDENTIFIER.fullmatch(written):
        return "amount" if amount["sign"] or regex.search(r"[.,]\d\d$", written) else "number"
    return "quantity" if regex.fullmatch(r"\d+(?:[.,]\d+)? \p{Ll}+", written) else "text"


def _column_kind(values: Sequence[str]) -> str:
    counts = Counter(_kind_of(narrow(value)) for value in values)
    if any(map(_IDENTIFIER.fullmatch, values)):
        counts["text"] += counts.pop("number", 0)
    if counts["amount"]:
        counts["amount"] += counts.pop("number", 0)
    kind, count = counts.most_common(1)[0] if values else ("text", 0)
    return kind if count >= _USUAL * len(values) else "text"


def _parts(cell: str, finder: MentionFinder) -> list[str]:
    """Semicolons, bars and line ends separate values, and so do commas between names that each stand in the text."""

    def is_there(part: str) -> bool:
        return bool(finder.places(part, text_key(part), new_field("", {}))) if text_key(part) else False

    parts = [part.strip() for part in regex.split(r"[;|\n]", cell) if part.strip()]
    if parts[1:] and not regex.search(r"[;|]", cell) and is_there(cell):  # Such as an address on several lines.
        return [cell.strip()]
    names = [[name.strip() for name in part.split(", ")] for part in parts]
    is_list = [
        own[1:] and _kind_of(part) == "text" and not is_there(part) for part, own in zip(parts, names, strict=True)
    ]
    each = zip(parts, names, is_list, strict=True)
    return [name for part, own, split in each for name in (own if split and all(map(is_there, own)) else [part])]


def _cells(rows: Sequence[list[str]], finders: Sequence[MentionFinder], sheet: Field, field: Field) -> list[Cell]:
    """`sheet` is the field as the sheet writes it, and `field` is as the documents do."""
    cells = []
    for row, finder in zip(rows, finders, strict=True):
        values = {value_of(written, sheet).key: written for written in row}
        listed = [Listed(one, value_of(one, sheet), finder.places(one, key, field)) for key, one in values.items()]
        cells.append(Cell(field, listed))
    return cells


def _support(cells: Iterable[Cell], finders: Sequence[MentionFinder]) -> int:
    """Count the values that are found, less those that could be read only against the style that was assumed."""
    total = 0
    for cell, finder in zip(cells, finders, strict=True):
        for _, value, places in cell.values:
            mentions = [value_of(finder.text[slice(*place)], cell.field) for place in places]
            total += 2 * bool(places) - value.doubtful - (bool(mentions) and all(one.doubtful for one in mentions))
    return total


def column_cells(
    name: str, cells: Sequence[str], finders: Sequence[MentionFinder], given: Mapping[str, object]
) -> list[Cell]:
    """Infer a column's field, but for the `given` settings, and find each of its values in its row's document.

    The sheet and the documents may each have their own style of date or number. Each is that under which the most
    values are found, and it stays open where the evidence allows either.
    """
    rows = [_parts(cell, finder) for cell, finder in zip(cells, finders, strict=True)]
    listed = [written for row in rows for written in row]
    several = 10 * sum(bool(row[1:]) for row in rows) > sum(map(bool, rows))
    field = new_field(name, {"kind": _column_kind(listed), "several": several} | dict(given))
    styles = STYLES[field["kind"]]
    support = {
        (ours, theirs): _support(_cells(rows, finders, field | {"style": ours}, field | {"style": theirs}), finders)
        for ours, theirs in product(styles, [field["style"]] if field["style"] else styles)
    }
    best = [pair for pair in support if support[pair] == max(support.values())]
    in_sheet, in_text = (own.pop() if len(own) == 1 else None for own in ({pair[at] for pair in best} for at in (0, 1)))
    return _cells(rows, finders, field | {"style": in_sheet or in_text}, field | {"style": in_text})


def describe(field: Field) -> str:
    unknown = "the order of day and month is unknown" if field["kind"] == "date" else None
    return ", ".join(filter(None, [field["kind"], "list" if field["several"] else "one", field["style"] or unknown]))
