"""Finds known names in every spelling: in any letter case, without accents, hyphenated, and inside addresses."""

import unicodedata
from bisect import bisect_left
from collections.abc import Callable, Iterable, Iterator
from functools import lru_cache
from typing import NamedTuple

import regex

from ..schemes import Span
from .respelling import cased_prose

_UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}\p{Tibetan}\p{Hangul}"
# A run of letters of one case, or a number. `MaraVoss_2` has three.
_SEGMENT = regex.compile(
    rf"[{_UNSPACED}]\p{{M}}*|(?:\p{{Lu}}\p{{M}}*)+(?!\p{{Ll}}|\p{{M}})|\p{{Lu}}?[[\p{{L}}\p{{M}}]--[\p{{Lu}}{_UNSPACED}]]+|\p{{N}}+",
    regex.VERSION1,
)
_IN_A_WORD = regex.compile(r"[^\s\w]{0,2}|_|[-\u2010\u00ad] ?\r?\n\s{0,80}")
_BETWEEN_WORDS = regex.compile(r"[\W_]{0,3}+\s{0,80}+[\W_]?")
_ADDRESS = regex.compile(r"(?<!\S)(?=\S{0,300}?(?:[@#/\\_]|\w\.\p{L}{2}))\S++")  # Also paths and file names.
_UMLAUTS = str.maketrans({"ä": "ae", "ö": "oe", "ü": "ue", "å": "aa", "ø": "oe"})
_PLAIN = str.maketrans("øłđı", "oldi")
_SHORTEST_INSIDE = 4  # Letters of a name that is looked for inside an address's words.
_LONGEST_INSIDE = 40


@lru_cache(maxsize=100_000)
def _folded(segment: str) -> str:
    letters = unicodedata.normalize("NFKD", segment).casefold().translate(_PLAIN)
    return "".join(letter for letter in letters if letter.isalnum())


def name_parts(name: str) -> tuple[str, ...]:
    """They are the same in all the spellings of a name."""
    return tuple(filter(None, map(_folded, _SEGMENT.findall(regex.sub(r"[-\u00ad]\r?\n\s*(?=\p{Ll})", "", name)))))


class _Name(NamedTuple):
    type: str
    word_starts: frozenset[int]  # In its letters.
    in_lower_case: bool
    has_capitals: bool
    in_running_text: bool
    is_reversed: bool  # As in `Voss, Mara`.


class Spellings:
    """`is_plain` says whether a word is common in lower case. In cased prose, such a word is then not a name."""

    def __init__(self, is_plain: Callable[[str], bool] | None = None) -> None:
        self._is_plain = is_plain
        self._names: dict[str, list[_Name]] = {}
        self._sorted: list[str] = []

    def add(self, name: str, kind: str, in_lower_case: bool = True, in_running_text: bool = True) -> None:
        """It always counts inside an address."""
        for spelling in {name, unicodedata.normalize("NFC", name).translate(_UMLAUTS)}:
            parts = name_parts(spelling)
            for own in filter(None, {parts, parts[::-1] if len(parts) == 2 and min(map(len, parts)) > 2 else parts}):
                starts = frozenset(len("".join(own[:count])) for count in range(len(own)))
                known = self._names.setdefault("".join(own), [])
                new = _Name(kind, starts, in_lower_case, not name.islower(), in_running_text, own != parts)
                if new not in known:
                    known.append(new)

    def _may_go_on(self, letters: str) -> bool:
        if len(self._sorted) != len(self._names):
            self._sorted = sorted(self._names)
        at = bisect_left(self._sorted, letters)
        return at < len(self._sorted) and self._sorted[at].startswith(letters)

    def _are_plain(self, words: str) -> bool:
        return self._is_plain is not None and all(map(self._is_plain, words.split()))

    def _from(self, text: str, segments: list[tuple[int, int]], first: int, cased: bytearray) -> Iterator[Span]:
        """The names that start at a segment. A space may stand only where the name itself has a new word."""
        start = segments[first][0]
        letters = ""
        spaces = set[int]()
        for at in range(first, len(segments)):
            gap = text[segments[at - 1][1] : segments[at][0]] if at > first else ""
            if not _IN_A_WORD.fullmatch(gap):
                if not _BETWEEN_WORDS.fullmatch(gap):
                    return
                spaces.add(len(letters))
            end = segments[at][1]
            letters += _folded(text[segments[at][0] : end])
            genitive = letters[:-1] if len(letters) > 4 and letters[-1] == "s" and text[start].isupper() else ""
            for name in (*self._names.get(letters, ()), *self._names.get(genitive, ())):
                is_plain = name.has_capitals and cased[start] and self._are_plain(text[start:end])
                fits_case = not text[start:end].islower() or (name.in_lower_case and not is_plain)
                if name.in_running_text and fits_case and spaces <= name.word_starts:
                    apart = name.is_reversed and spaces  # They may be parts of two names in a list.
                    yield from (
                        Span(*own, name.type) for own in (segments[first : at + 1] if apart else [(start, end)])
                    )
            if not self._may_go_on(letters):
                return

    def _inside(self, letters: str) -> str | None:
        """The type of a name inside a word such as `mvoss`."""
        for start in range(len(letters) - _SHORTEST_INSIDE + 1):
            for end in range(start + _SHORTEST_INSIDE, min(start + _LONGEST_INSIDE, len(letters)) + 1):
                if names := self._names.get(letters[start:end]):
                    return names[0].type
                if not self._may_go_on(letters[start:end]):
                    break
        return None

    def found_in(self, text: str) -> Iterable[Span]:
        if not self._names:
            return []
        segments = [match.span() for match in _SEGMENT.finditer(text)]
        addresses = list(_ADDRESS.finditer(text))
        cased = cased_prose(text)
        for address in addresses:
            cased[slice(*address.span())] = bytes(len(address[0]))
        found = [span for first in range(len(segments)) for span in self._from(text, segments, first, cased)]
        for address in addresses:
            for segment in _SEGMENT.finditer(text, *address.span()):
                if kind := self._inside(_folded(segment[0])):
                    found.append(Span(segment.start(), segment.end(), kind))
        return dict.fromkeys(found)
