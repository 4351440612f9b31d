"""Other spellings of a text, which a model reads better, with the way back to the text's own characters."""

import html
import quopri
import unicodedata
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import NamedTuple
from urllib.parse import unquote

import regex

from ..schemes import Span

_ESCAPE = regex.compile(
    r"(?P<json>(?:\\u[0-9a-fA-F]{4})+)|(?P<space>\\[nrt])|(?P<byte>\\['x][0-9a-fA-F]{2})"
    r"|(?P<url>(?:%[0-9a-fA-F]{2})+)|(?P<html>&#?\w{2,30};)|(?P<mail>(?:=[89A-F][0-9A-F]){2,}|=20|(?<=\w)=\r?\n)"
    r"|(?P<hidden>[\p{Cf}--\u00ad]+|\u00ad(?![\r\n]))|(?P<other>[\u00a0\ufb00-\ufb06\uff01-\uff5e\U0001d400-\U0001d7ff])",
    regex.VERSION1,
)
_PART_END = regex.compile(r"(?<=[.!?:])\s+|\n\s*\n|[\t\f]|\n(?=\p{Lu})")
_LETTERS = regex.compile(r"(?<![\p{L}\p{N}]['’]?)\p{L}[\p{L}\p{M}]*+")
_CAPITAL = regex.compile(r"(?!I\b)\p{Lu}")


class View(NamedTuple):
    """A text, and where each of its characters starts in the original; then where the last one ends."""

    text: str
    places: list[int] | range

    @classmethod
    def of(cls, text: str) -> "View":
        return cls(text, range(len(text) + 1))

    def original(self, span: Span) -> Span:
        """One character of the original may have become several."""
        end = span.end
        while end < len(self.text) and self.places[end] == self.places[span.end - 1]:
            end += 1
        return Span(self.places[span.start], self.places[end], span.type)

    def part(self, start: int, end: int) -> "View":
        return View(self.text[start:end], self.places[start : end + 1])


def _meaning(escape: regex.Match) -> str:
    text = escape[0]
    with suppress(UnicodeError):
        match escape.lastgroup:
            case "json":
                return bytes.fromhex(text.replace("\\u", "")).decode("utf-16-be")
            case "space":
                return "\n"
            case "byte":
                return bytes.fromhex(text[2:]).decode("cp1252")
            case "url":
                return unquote(text, errors="strict")
            case "html":
                return html.unescape(text).replace("\u00a0", " ")
            case "mail":
                return quopri.decodestring(text.encode()).decode()
            case "hidden":
                return ""
    return unicodedata.normalize("NFKC", text)


def unescaped(text: str) -> View:
    """Without the escapes of JSON, addresses, HTML and e-mail, and with plain letters for full-width ones."""
    parts: list[str] = []
    places: list[int] = []
    done = 0
    for escape in _ESCAPE.finditer(text):
        if (meaning := _meaning(escape)) != escape[0]:
            parts += [text[done : escape.start()], meaning]
            places += [*range(done, escape.start()), *[escape.start()] * len(meaning)]
            done = escape.end()
    return View("".join(parts) + text[done:], [*places, *range(done, len(text) + 1)]) if done else View.of(text)


def spaced(label: str) -> View:
    """A file's name or an id, with spaces between its words."""
    words = regex.sub(r"[_./\\-]", " ", label)
    starts = {match.start() for match in regex.finditer(r"(?<=\p{Ll})\p{Lu}", words)}
    places = [place for at in range(len(words) + 1) for place in [at] * (1 + (at in starts))]
    return View("".join(" " * (at in starts) + letter for at, letter in enumerate(words)), places)


def _is_caseless(text: str) -> bool:
    """`I` shows that its writer uses capitals only if it opens the sentence."""
    return not (_CAPITAL.search(text) or text.startswith("I ")) or not any(map(str.islower, text))


def _with_case(text: str, is_name: Callable[[str], bool]) -> str:
    def cased(word: regex.Match) -> str:
        lower = word[0].lower()
        spelt = lower.capitalize() if word.start() == 0 or (is_name(lower) if lower[1:] else lower == "i") else lower
        return spelt if len(spelt) == len(word[0]) else word[0]

    return _LETTERS.sub(cased, text)


def _parts(text: str) -> list[tuple[int, int]]:
    """Roughly its sentences."""
    gaps = [match.span() for match in _PART_END.finditer(text)]
    return list(zip([0, *(end for _, end in gaps)], [*(start for start, _ in gaps), len(text)], strict=True))


def cased_prose(text: str) -> bytearray:
    """A flag for each character, set in the sentences whose writer uses capitals."""
    flags = bytearray(len(text))
    for start, end in _parts(text):
        if not text[start:end].islower():
            flags[start:end] = b"\1" * (end - start)
    return flags


def respelt_parts(text: str, is_name: Callable[[str], bool] | None) -> Iterator[View]:
    """The sentences that have escapes or no letter case, as they would be written. `is_name` restores the capitals."""
    view = unescaped(text)
    parts = _parts(view.text)
    for number, (start, end) in enumerate(parts):
        part = view.part(start, end)
        if is_name and _is_caseless(part.text):
            part = part._replace(text=_with_case(part.text, is_name))
        before = view.places[parts[number - 1][1] if number else 0]  # An escape may be what ends the last one.
        if part.text.strip() and text[before : view.places[end]].strip() != part.text.strip():
            yield part
