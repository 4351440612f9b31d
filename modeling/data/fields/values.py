"""When two spellings are one value. This comparison finds a sheet's values, merges mentions and scores cells."""

import datetime
import unicodedata
from contextlib import suppress
from functools import cache, lru_cache
from typing import TYPE_CHECKING, NamedTuple

import regex

from ...tagger_settings import Field

if TYPE_CHECKING:
    from dateparser.date import DateDataParser

KINDS = ("text", "date", "number", "amount", "quantity")
DAY_FIRST, MONTH_FIRST = DATE_STYLES = ("day first", "month first")
DECIMAL_POINT, DECIMAL_COMMA = NUMBER_STYLES = ("decimal point", "decimal comma")
STYLES = {"text": (), "date": DATE_STYLES, "number": NUMBER_STYLES, "amount": NUMBER_STYLES, "quantity": NUMBER_STYLES}

_LANGUAGES = "en de fr es it pt nl sv da nb fi pl cs ro hu tr ru uk el id zh"  # Those whose months have names here.
_DAY = r"\d{1,2}(?:st|nd|rd|th|er|º|\.)?"
_MONTH = r"\p{L}{3,}\.?"
_GAP = r"[\s,/.-]{0,3}"
DATE = regex.compile(
    r"(?i)(?<!\d)(?:(?P<first>\d{4}|\d{1,2}) ?(?P<mark>[./-]) ?(?P<second>\d{1,2}) ?(?P=mark) ?(?P<third>\d{4}|\d{1,2})"
    r"|(?P<compact>\d{8})"
    r"|\d{4}[年년] ?\d{1,2}[月월] ?\d{1,2}[日일]"
    rf"|{_DAY}{_GAP}(?:(?:day\s+)?(?:of|de)\s+)?{_MONTH}{_GAP}(?:de\s+)?(?:\d{{4}}|\d\d(?![.,:]\d))"
    rf"|(?<!\p{{L}}){_MONTH}{_GAP}{_DAY}[\s,/.-]{{1,3}}\d{{4}}"
    rf"|\d{{4}}[\s/-]{_MONTH}[\s/-]\d{{1,2}})(?!\d)"
)
NUMBER = regex.compile(
    r"(?<![\d.,])(?P<digits>\d{1,3}(?:[ \xa0\u202f'’]\d{3})+(?![\d.,]\d{3})(?:[.,]\d{1,2})?(?!\d)"
    r"|\d+(?:[.,]\d+)*|[.,]\d+)"
)
_NEGATIVE = regex.compile(r"\s*(?:(?:\p{Sc}|\p{Lu}{2,3})? ?[-−] ?(?:\p{Sc}|\p{Lu}{2,3})? ?\d|\([^()]*\)\s*$)")
_NARROW = {code: code - 0xFEE0 for code in range(0xFF01, 0xFF5F)}
_WORDS = regex.compile(r"\d+(?:[.,]\d+)*|\p{L}+")


class Value(NamedTuple):
    key: str  # Equal for all the spellings of one value.
    shown: str | float  # A date in ISO form, a number, or text.
    parsed: bool = True  # Whether it is of its field's kind. If not, it is the text as it stands.
    doubtful: bool = False  # It could only be read against its field's order of day and month.


def narrow(text: str) -> str:
    """Put ASCII in the place of full-width digits and marks. The text keeps its length."""
    return text.translate(_NARROW)


def text_key(text: str) -> str:
    """Ignore letter case, accents, spacing and punctuation."""
    folded = unicodedata.normalize("NFKD", text).casefold().replace("&", "and")
    return "".join(filter(str.isalnum, folded))


def _day(year: str, month: str, day: str) -> datetime.date | None:
    with suppress(ValueError):
        return datetime.datetime.strptime(f"{year} {month} {day}", "%Y %m %d" if year[2:] else "%y %m %d").date()
    return None


@cache
def _month_reader() -> "DateDataParser":
    from dateparser.date import DateDataParser  # It is slow to load, and dates in digits do not need it.

    settings = {"STRICT_PARSING": True, "PARSERS": ["absolute-time"], "DATE_ORDER": "DMY"}
    return DateDataParser(_LANGUAGES.split(), settings=settings)


def _readings(match: regex.Match[str]) -> list[datetime.date | None]:
    """Return the date with the day first, and with the month first."""
    first, second, third, digits = match.group("first", "second", "third", "compact")
    if digits and digits[:2] in ("19", "20") and _day(digits[:4], digits[4:6], digits[6:]):
        first, second, third = digits[:4], digits[4:6], digits[6:]
    elif digits and digits[4:6] in ("19", "20"):
        first, second, third = digits[:2], digits[2:4], digits[4:]
    elif digits:
        return [None, None]
    if first:
        return (
            [_day(first, second, third)] * 2 if first[2:] else [_day(third, second, first), _day(third, first, second)]
        )
    found = _month_reader().get_date_data(" ".join(match[0].split())).date_obj
    return [found and found.date()] * 2


def _date(text: str, style: str | None) -> Value | None:
    for match in DATE.finditer(text, overlapped=True):
        readings = _readings(match)
        possible = sorted(set(filter(None, readings)))
        if possible[1:] and not style:  # Nothing says which it is, so it stays as it was written.
            return Value(" ".join(map(str, readings)), match[0], parsed=False)
        if possible:
            wanted = readings[DATE_STYLES.index(style)] if style else possible[0]
            return Value(str(wanted or possible[0]), str(wanted or possible[0]), doubtful=not wanted)
    return None


def _number(digits: str, style: str | None) -> float | None:
    """`style` only decides a number such as 1.250, whose one separator may be either kind."""
    *groups, last = regex.split(r"[.,]", regex.sub(r"[^\d.,]", "", digits))
    marks = regex.findall(r"[.,]", digits)
    if marks[1:]:
        is_decimal = marks[-1] != marks[0]
    else:
        could_group = bool(groups) and len(last) == 3 and 0 < len(groups[0].lstrip("0")) <= 3
        is_decimal = bool(marks) and not (could_group and (marks[0] == ",") == (style != DECIMAL_COMMA))
    if any(len(group) not in (2, 3) for group in (groups if is_decimal else [*groups, last])[1:]):
        return None
    return float("".join(groups) + "." * is_decimal + last)


def _amount(text: str, style: str | None) -> Value | None:
    found = NUMBER.findall(regex.sub(r"(?<=\p{L})\.", " ", text))
    number = _number(found[0], style) if len(found) == 1 else None
    if number is None or number >= 1e15:  # A float would lose digits.
        return None
    number = -number if number and _NEGATIVE.match(text) else number
    return Value(repr(number), number)


def _quantity(text: str, style: str | None) -> Value | None:
    """A number with its unit, such as `7 years`, `seven (7) years` or `seven-year`."""
    from number_parser import parse_number

    *words, unit = _WORDS.findall(text) or [""]
    digits = [word for word in words if word[0].isdigit()]
    spelt = " ".join(word for word in words if not word[0].isdigit())
    number = parse_number(spelt) if spelt else None
    if not words or not unit.isalpha() or digits[1:] or (spelt and number is None):
        return None
    number = _number(digits[0], style) if digits else number
    return (
        None if number is None else Value(f"{number:.15g} {unit.casefold().removesuffix('s')}", f"{number:.15g} {unit}")
    )


@lru_cache(maxsize=50_000)
def _value(text: str, kind: str, style: str | None) -> Value:
    parse = {"date": _date, "number": _amount, "amount": _amount, "quantity": _quantity}.get(kind)
    return (parse and parse(narrow(text), style)) or Value(text_key(text) or text, text, parsed=parse is None)


def value_of(text: str, field: Field) -> Value:
    return _value(" ".join(text.split()), field["kind"], field["style"])
