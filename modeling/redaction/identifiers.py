"""E-mail addresses, phone numbers, card numbers, IBANs and encoded text, which are found by their form."""

import base64
import sys
from collections.abc import Iterator
from contextlib import suppress

import phonenumbers
import regex
from stdnum import iban, luhn

from ..schemes import Span

TYPES = ("EMAIL", "PHONE", "CARD", "IBAN", "ENCODED")

_EMAIL = regex.compile(r"(?<![\w.%+-])\w[\w.%+'-]{0,80}+@[\w-]{1,80}+(?:\.[\w-]{1,80}+)+")
_DIGITS = regex.compile(r"(?<![\w.,])\d++(?:(?:[ -]|\r?\n)\d++)*+(?!\w|[.,]\d)")
_IBAN = regex.compile(r"\b[A-Z]{2}\d\d(?:\s{0,2}[A-Z\d]){11,30}", regex.IGNORECASE)
_BASE64 = regex.compile(r"(?<![\w+/])[A-Za-z\d+/]{32,}+(?:\r?\n[A-Za-z\d+/]++(?![ \w]))*+={0,2}")
_ENCODED_WORD = regex.compile(r"=\?[\w-]{1,30}\?[BQ]\?[^?\s]{1,200}\?=", regex.IGNORECASE)  # In a mail's header.
_NATIONAL = regex.compile(r"\(|0|(?:1[-. ])?\d{3}[-. ]\d{3}[-. ]\d{4}")
_DATES = regex.compile(r"\d\d?([./-])\d\d?\1\d{4}|\d{4}-\d\d-\d\d")
# Their numbering plans allow the national numbers of nearly every country.
_REGIONS = ("US", "DE")
_OWN_REGIONS = {
    "da": "DK",
    "cs": "CZ",
    "el": "GR",
    "nb": "NO",
    "zh": "CN",
    **{one: one.upper() for one in ("es", "it", "no", "pl", "pt")},
}


def _phones(text: str, language: str) -> Iterator[Span]:
    """With a country code, or written as a national number is. Any other row of digits must be one that is in use."""
    if not regex.search(r"\d(?:\D{0,3}\d){6}", text):
        return
    own = _OWN_REGIONS.get(language)
    for region in filter(None, (*_REGIONS, own)):
        for match in phonenumbers.PhoneNumberMatcher(text, region, phonenumbers.Leniency.POSSIBLE, sys.maxsize):
            written = match.raw_string
            is_national = sum(map(str.isdecimal, written)) >= 9 and _NATIONAL.match(written)
            is_in_use = (region == own or written.isdecimal() and region == "US") and phonenumbers.is_valid_number(
                match.number
            )
            if "+" in written[:2] or ((is_national or is_in_use) and not _DATES.search(written)):
                yield Span(match.start, match.end, "PHONE")


def _cards(text: str) -> Iterator[Span]:
    """Other numbers may stand before or after one."""
    for run in _DIGITS.finditer(text):
        groups = list(regex.finditer(r"\d+", text, pos=run.start(), endpos=run.end()))
        for first, group in enumerate(groups):
            digits = ""
            for last in groups[first : first + 5] if len(group[0]) >= 4 and group[0][0] in "23456" else ():
                digits += last[0]
                if 13 <= len(digits) <= 19 and luhn.is_valid(digits):
                    yield Span(group.start(), last.end(), "CARD")


def _ibans(text: str) -> Iterator[Span]:
    """The longest start of a candidate that has the right length and check digits for its country."""
    for match in _IBAN.finditer(text, overlapped=True):
        ends = range(len(match[0]), 14, -1)
        if end := next((end for end in ends if iban.is_valid("".join(match[0][:end].split()), False)), 0):
            yield Span(match.start(), match.start() + len(match[0][:end].rstrip()), "IBAN")


def _encoded(text: str) -> Iterator[Span]:
    """Text in base64 may hold anything, and no model can read it."""
    yield from (Span(match.start(), match.end(), "ENCODED") for match in _ENCODED_WORD.finditer(text))
    for match in _BASE64.finditer(text):
        letters = "".join(match[0].split()).rstrip("=")
        with suppress(ValueError):
            decoded = base64.b64decode(letters[: len(letters) // 4 * 4])
            if len(letters) > 150 or sum(32 <= byte < 127 for byte in decoded) > 0.8 * len(decoded):
                yield Span(match.start(), match.end(), "ENCODED")


def identifiers(text: str, language: str) -> list[Span]:
    emails = [Span(match.start(), match.end(), "EMAIL") for match in _EMAIL.finditer(text)] if "@" in text else []
    return [*emails, *_ibans(text), *_cards(text), *_phones(text, language), *_encoded(text)]
