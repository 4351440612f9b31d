"""Long runs of digits, whatever separates them. What kind of number one is decides only its placeholder."""

from collections.abc import Iterator
from contextlib import suppress
from itertools import groupby

import phonenumbers
import regex
from stdnum import luhn

from ..schemes import Span

_LONG = 7  # Digits.
_SPELT_OUT = 9  # Digits that each stand alone, as in the boxes of a form.
_GAP = r"[^\p{L}\d\n]*+(?:\n[^\p{L}\d\n]*+)?"  # It has at most one line break.
_RUN = regex.compile(rf"\d++(?:{_GAP}\d++)*+")
_DIGITS = regex.compile(r"\d+")
_MEASUREMENT = regex.compile(r"(?<![\d.,/-])\d+[.,]\d(?![.,/-]?\d)")
_ONE_BY_ONE = regex.compile(rf"(?<![\d.,])\d([ .-] ?)(?:\d\1){{{_SPELT_OUT - 2},}}\d(?!\d)")
_CODE_BEFORE = regex.compile(r"(?r)(?:\(?\+ ?\d{0,3}\)?[ .-]?)?(?:\(?\d\)?[ .-]?)?\(?")
_AMERICAN = regex.compile(r"(?:1\D)?\(?\d{3}\D{1,3}\d{3}\D{1,3}\d{4}")
_REGIONS = ("GB", "DE", "FR")  # Their numbering plans allow most countries' numbers that start with 0.
_OWN_REGIONS = {
    "da": "DK",
    "cs": "CZ",
    "el": "GR",
    "nb": "NO",
    "zh": "CN",
    **{one: one.upper() for one in ("es", "it", "no", "pl", "pt")},
}

Place = tuple[int, int]


def _long_parts(text: str, run: regex.Match) -> Iterator[Place]:
    """The whole run if it looks like one number, and else its stretches with no lone digit."""
    groups = [group.span() for group in _DIGITS.finditer(text, *run.span())]
    digits = sum(end - start for start, end in groups)
    is_one_number = digits >= 2 * len(groups) - 1 or text[run.start() - 1 : run.start()] == "+"
    if digits >= _LONG and is_one_number and not _MEASUREMENT.search(run[0]):
        yield run.span()
        return
    for is_lone, stretch in groupby(groups, lambda group: group[1] - group[0] == 1):
        own = list(stretch)
        if not is_lone and sum(end - start for start, end in own) >= _LONG:
            yield own[0][0], own[-1][1]
    yield from (match.span() for match in _ONE_BY_ONE.finditer(text, *run.span()))


def long_numbers(text: str) -> list[Place]:
    """Find long numbers, each with the plus sign or the bracket that opens it."""
    runs = (run for run in _RUN.finditer(text) if run.end() - run.start() >= _LONG)
    places = []
    for start, end in (part for run in runs for part in _long_parts(text, run)):
        opening = _CODE_BEFORE.match(text, max(start - 12, 0), start)
        is_code = opening and ("+" in opening[0] or ("(" in opening[0] and ")" in text[start:end]))
        places.append((opening.start() if opening and is_code else start, end))
    return places


def cards_in(text: str, place: Place) -> Iterator[Span]:
    """Other numbers may stand before or after one."""
    groups = list(_DIGITS.finditer(text, *place))
    done = 0
    for first, group in enumerate(groups):
        digits = ""
        may_start = group.start() >= done and len(group[0]) >= 4 and group[0][0] in "23456"
        for last in groups[first : first + 5] if may_start else ():
            digits += last[0]
            if 13 <= len(digits) <= 19 and luhn.is_valid(digits):
                done = last.end()
                yield Span(group.start(), done, "CARD")
                break


def is_phone(written: str, language: str) -> bool:
    digits = "".join(_DIGITS.findall(written))
    if not _LONG <= len(digits) <= 15:
        return False
    if "+" in written[:2] or _AMERICAN.fullmatch(written):
        return True
    national = _REGIONS if digits[0] == "0" and len(digits) > 8 else ()
    with suppress(phonenumbers.NumberParseException):
        regions = filter(None, [_OWN_REGIONS.get(language), *national])
        return any(phonenumbers.is_valid_number(phonenumbers.parse(digits, region)) for region in regions)
    return False
