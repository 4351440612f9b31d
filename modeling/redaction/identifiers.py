"""What identifies somebody by its shape alone: numbers, codes, dates, addresses and encoded text."""

import base64
import ipaddress
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import NamedTuple

import regex
from stdnum import iban

from ..schemes import Span
from .numbers import cards_in, is_phone, long_numbers

TYPES = (
    *("EMAIL", "URL", "IP", "HANDLE", "PHONE", "CARD", "IBAN"),
    *("NUMBER", "CODE", "DATE", "POSTCODE", "ADDRESS", "ENCODED"),
)

_BREAK = r"(?:[ \t]*+\r?\n[ \t>]*+)"
_SPACE = rf"(?:{_BREAK}|[^\S\n\t\f]{{1,3}})"
_DASH = r"[\p{Pd}−]"
_START = r"(?<![A-Za-z\d])"  # Another script's letters may stand right beside an identifier.
_END = r"(?![A-Za-z\d])"
_CAPITALISED = r"\p{Lu}[\p{L}'’-]*\p{Ll}"

_LABEL = rf"(?:\w|-{_BREAK}?){{1,80}}+"
_EMAIL = (
    rf"(?<![\w.%+-])\w(?:[\w.%+']|-{_BREAK}?){{0,80}}+(?:{_BREAK}?@{_BREAK}?| ?[\[(]at[\])] ?)"
    rf"{_LABEL}{_BREAK}?\.{_BREAK}?{_LABEL}(?:\.{_LABEL})*+"
)
_IN_URL = r"[^\s<>\"'“”’)\]\p{Han}。，]"
_HOST = r"(?<![\w@.-])(?:[a-zA-Z\d-]{1,63}+\.){1,8}"
_URL = (
    rf"(?:{_START}(?i:[a-z]{{2,10}}://|www\.)|{_HOST}(?:[a-z]{{2,12}}(?::\d+)?/(?=\w)|(?:com|org|net|edu|gov|info|io)\b))"
    rf"{_IN_URL}*(?:(?<=[/?&=_.%-]){_BREAK}(?={_IN_URL}{{0,200}}?[\d/=]){_IN_URL}+)*(?<![.,;:!?])"
)
_IP = r"(?<![\w.:])(?:(?:\d{1,3}\.){3}\d{1,3}|(?:[\da-fA-F]{0,4}:){2,7}[\da-fA-F.]{1,15}(?<!\.))(?!\w|\.\d)"

_DAY = r"(?:[012]?\d|3[01])"
_YEAR = r"(?:1[89]|20)\d\d"
_MONTH = r"(?i:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)\p{L}{0,6}\.?"
_NO_MONTH = r"(?:and|the|for|from|since|until|before|after|during|than|between|per\w*|\w+illion|[a-z]+(?:ed|[^r]s))\b"
_ORDINAL = r"(?i:st|nd|rd|th|er|º|\.)?"
_DATES = (
    rf"{_DAY}(?P<gap> ?(?:/|{_DASH}) ?){_DAY}(?P=gap)(?:{_YEAR}|\d\d)",
    rf"{_DAY}\. ?{_DAY}\. ?{_YEAR}|[0-3]\d\.[0-3]\d\.\d\d",
    rf"{_YEAR}(?P<gap>[/.]|{_DASH})[01]?\d(?P=gap){_DAY}",
    # A word between a day and a year is taken for a month, in any language.
    rf"{_DAY}{_ORDINAL}{_SPACE}(?:(?:day{_SPACE})?(?:of|de){_SPACE})?(?!{_NO_MONTH})[\p{{L}}\p{{M}}]{{3,14}}\.?,?"
    rf"{_SPACE}(?:de{_SPACE})?{_YEAR}",
    rf"{_DAY}(?P<gap>[ /]|{_DASH})?{_MONTH}(?P=gap)?(?:{_YEAR}|(?<! )\d\d)",
    rf"{_MONTH}{_SPACE}{_DAY}{_ORDINAL},?{_SPACE}?{_YEAR}",
    rf"{_YEAR} ?[年년] ?\d\d? ?[月월] ?\d\d? ?[日일]",
)
_DATE = rf"{_START}(?<!\d[.,/-])(?:{'|'.join(_DATES)})(?!\d|[./-]\d)"

_POSTCODES = (
    r"(?i:[A-Z]{1,2}\d[A-Z\d]? ?\d(?!st|nd|rd|th|am|pm|mg|ml|kg)[A-Z]{2}|[A-Z]\d[A-Z][ -]?\d[A-Z]\d)",
    rf"(?:\d{{4}} ?[A-Z]{{2}}|\d\d-\d{{3}}|\d{{3}} \d\d|\d{{5}})(?= {{1,2}}{_CAPITALISED})",  # Before a town.
    rf"(?<=(?:^|[\n,]) *)(?:[A-Z]{{1,2}}-)?(?!{_YEAR})\d{{4}}(?= {_CAPITALISED})",
    rf"(?<={_CAPITALISED},? [A-Z]{{2}} {{1,2}})\d{{5}}(?:-\d{{4}})?",  # After a state.
    rf"(?<={_CAPITALISED},? (?:NSW|VIC|QLD|TAS|ACT|[SW]A|NT) {{1,2}})\d{{4}}",
)
_STREETS = "Street|St|Road|Rd|Avenue|Ave|Lane|Ln|Close|Drive|Way|Place|Court|Square|Terrace|Crescent|Gardens|Grove"
_STREETS += "|Boulevard|Blvd|Parkway|Highway|Circle|Row|Walk|Hill|Mews|Plaza|Trail"
_HOUSE = r"\d{1,5}[A-Za-z]?"
_ADDRESSES = (
    rf"{_HOUSE},?(?:{_SPACE}(?:\p{{Lu}}[\p{{L}}'’.-]*|\d+(?:st|nd|rd|th))){{1,3}}{_SPACE}(?:{_STREETS}|{_STREETS.upper()})",
    rf"\p{{Lu}}[\p{{L}}-]*(?:(?i: ?stra(?:ß|ss)e| ?str\.)|gasse|weg|platz|allee|straat|laan|gata[n]?|vej|vei) {_HOUSE}",
    rf"{_HOUSE},? (?i:rue|avenue|boulevard|chemin)(?: (?:de|du|des|la))*(?: (?:[dl]['’])?{_CAPITALISED}){{1,3}}",
    rf"(?:Calle|Avenida|Via|Viale|Piazza|Rua)(?: \p{{L}}+){{1,4}},? {_HOUSE}",
    rf"(?:Flat|Apt\.?|Apartment|Suite|P\.? ?O\.? Box) #?{_HOUSE}",
)

_TOKEN = rf"{_START}[A-Za-z\d]++(?:(?:[_/.]|{_DASH})[A-Za-z\d]++)*+"
_WORD_OR_QUANTITY = regex.compile(r"\p{Lu}?\p{Ll}{2,}|\d{1,5}[A-Za-z]{0,4}|\d+x\d+[a-z]*|(?:Rs|USD|EUR|GBP|RM)\d+")
_TWO_PARTS = rf"{_START}(?=[A-Z]{{1,3}}\d)[A-Z\d]{{3,4}} (?=\d{{0,3}}[A-Z])[A-Z\d]{{3,4}}{_END}"  # As on a car.
_CURRENCY = r"(?:\p{Sc}|(?:USD|EUR|GBP|CHF|JPY|Rs\.?))"
_UNITS = r"(?:[%‰°/]|(?:[kmcµn]?[glmLWV]|IU|units?|cells|per|tons?|tonnes|miles|euros?|dollars|pounds|people)\b)"
_PAIRS = r"\d\d-\d\d-\d\d|(?<=\b[A-Z]{2} )\d\d \d\d \d\d"  # A bank's sort code, or a number after its prefix.
_SHORT_NUMBER = (
    rf"{_START}(?<!\d[.,]|{_CURRENCY} ?)(?:\d{{5,6}}(?<!000)|(?!{_YEAR})\d{{4}}/\d\d|{_PAIRS})"
    rf"{_END}(?![.,]\d| ?(?:{_UNITS}|{_CURRENCY}))"
)
_IBAN = regex.compile(rf"{_START}[A-Z]{{2}}\d\d(?:(?:\s{{1,2}}|[.]|{_DASH})?[A-Z\d]){{11,30}}", regex.IGNORECASE)
_BASE64 = r"(?<![\w+/])[A-Za-z\d+/]{32,}+(?:\r?\n[A-Za-z\d+/]++(?![ \w]))*+={0,2}"
_NUMBER_INSIDE = regex.compile(r"[+(]*\d(?:.*\d)?", regex.DOTALL)


def _is_ip(written: str) -> bool:
    """A section may be numbered 1.2.3.4."""
    with suppress(ValueError):
        return bool(ipaddress.ip_address(written)) and len(written) > 7 and any(map(str.isdigit, written))
    return False


def _is_code(written: str) -> bool:
    """Letters and digits, unless they are a term such as `HbA1c` or `COVID-19`, or a quantity such as `500mg`."""
    digits = sum(map(str.isdecimal, written))
    if digits < 2 or not any(map(str.isalpha, written)):
        return False
    parts = regex.split(r"[^A-Za-z\d]", written)
    if all(map(_WORD_OR_QUANTITY.fullmatch, parts)) or regex.fullmatch(r"\d[\d.]*[A-Za-z]+(/[A-Za-z\d]+)+", written):
        return False
    is_mixed = any(len(part) >= 6 and not (part.isalpha() or part.isdecimal()) for part in parts)
    return is_mixed or (digits >= 3 and sum(map(len, parts)) >= 5)


def _is_encoded(written: str) -> bool:
    """Text in base64 may hold anything, and no model can read it."""
    letters = "".join(written.split()).rstrip("=")
    with suppress(ValueError):
        decoded = base64.b64decode(letters[: len(letters) // 4 * 4])
        return len(letters) > 150 or sum(32 <= byte < 127 for byte in decoded) > 0.8 * len(decoded)
    return False


class _Shape(NamedTuple):
    type: str
    pattern: regex.Pattern
    fits: Callable[[str], bool] = bool


def _whole(*patterns: str) -> regex.Pattern:
    return regex.compile(rf"{_START}(?<!\d[.,])(?:{'|'.join(patterns)}){_END}")


# Of two that find the same characters, the first gives the placeholder.
_SHAPES = (
    _Shape("EMAIL", regex.compile(_EMAIL)),
    _Shape("URL", regex.compile(_URL)),
    _Shape("IP", regex.compile(_IP), _is_ip),
    _Shape("IP", _whole(r"[\da-fA-F]{2}(?::[\da-fA-F]{2}){5}")),  # A device's address.
    _Shape("HANDLE", regex.compile(r"(?<![\w@.])@(?!\d+\b)\w[\w.]{0,60}\w")),
    _Shape("ENCODED", regex.compile(r"(?i)=\?[\w-]{1,30}\?[BQ]\?[^?\s]{1,200}\?=")),  # In a mail's header.
    _Shape("ENCODED", regex.compile(_BASE64), _is_encoded),
    _Shape("DATE", regex.compile(_DATE)),
    _Shape("ADDRESS", _whole(*_ADDRESSES)),
    _Shape("POSTCODE", _whole(*_POSTCODES)),
    _Shape("CODE", regex.compile(_TOKEN), _is_code),
    _Shape("CODE", regex.compile(_TWO_PARTS), lambda written: sum(map(str.isdecimal, written)) >= 2),
)
_SHORT_NUMBERS = regex.compile(_SHORT_NUMBER)


def _ibans(text: str) -> Iterator[Span]:
    """The longest start of a candidate that has the right length and check digits for its country."""
    for match in _IBAN.finditer(text, overlapped=True):
        ends = (end for end in range(len(match[0]), 14, -1) if match[0][end - 1].isalnum())
        if end := next((end for end in ends if iban.is_valid(regex.sub(r"\W", "", match[0][:end]), False)), 0):
            yield Span(match.start(), match.start() + end, "IBAN")


def identifiers(text: str, language: str) -> list[Span]:
    """They may overlap. What is left of a long number beside a date or a card has a placeholder of its own."""
    numbers = long_numbers(text)
    found = [*_ibans(text), *(card for place in numbers for card in cards_in(text, place))]
    for kind, pattern, fits in _SHAPES:
        found += [Span(match.start(), match.end(), kind) for match in pattern.finditer(text) if fits(match[0])]
    taken = bytearray(len(text))
    for start, end, kind in found:
        if kind != "POSTCODE":  # Part of a long number may look like one.
            taken[start:end] = b"\1" * (end - start)
    for start, end in [*numbers, *(match.span() for match in _SHORT_NUMBERS.finditer(text))]:
        for free in regex.finditer(b"\0+", taken, pos=start, endpos=end):
            if part := _NUMBER_INSIDE.search(text, *free.span()):
                found.append(Span(part.start(), part.end(), "PHONE" if is_phone(part[0], language) else "NUMBER"))
    return found
