"""The numbers of `--consistent`: the same for the mentions of one thing, and different for different things."""

from collections import Counter
from collections.abc import Iterable
from itertools import islice
from typing import NamedTuple

import regex

from ..schemes import Span
from . import identifiers
from .respelling import unescaped
from .spellings import name_parts

_PLACE = regex.compile(r"(?i)gpe|.*(loc|place|city|town|country|state|region|address|地名).*")
_TITLES = {
    **dict.fromkeys(("mr", "sir", "lord", "herr", "herrn", "monsieur", "señor", "sr"), "he"),
    **dict.fromkeys(("mrs", "lady", "frau", "madame", "mme", "señora", "sra", "ms"), "she"),
    **dict.fromkeys(("miss", "mlle"), "miss"),
}
_WORD_BEFORE = regex.compile(r"(?r)(?<!\p{L})(\p{L}+)\.?\s{1,3}")
_COMPARED = 50  # Longer names, for each name.


class _Name(NamedTuple):
    parts: tuple[str, ...]
    title: str  # Empty if it has none.

    @classmethod
    def at(cls, text: str, span: Span) -> "_Name":
        """`Brandt, Odile` is Odile Brandt. An identifier is the same only if all of it is."""
        written = unescaped(text[span.start : span.end]).text
        last, comma, first = written.partition(",")
        parts = name_parts(f"{first} {last}" if comma and not _PLACE.fullmatch(span.type) else written)
        if span.type in identifiers.TYPES or not parts or any(map(str.isdecimal, parts)):
            exact = "".join(written.split()).casefold() if "@" in written else "".join(name_parts(written))
            return cls((exact or written,), "")
        if parts[1:] and parts[0] in _TITLES:
            return cls(parts[1:], _TITLES[parts[0]])
        before = _WORD_BEFORE.match(text, max(span.start - 20, 0), span.start)
        return cls(parts, _TITLES.get(before[1].casefold(), "") if before else "")

    def is_within(self, other: "_Name") -> bool:
        rest = iter(other.parts)
        return all(part in rest for part in self.parts)


class Numbering:
    """A part of just one longer name, such as a surname, shares its number. York is not part of New York."""

    def __init__(self, mentions: Iterable[tuple[str, Span]]) -> None:
        self.types: dict[tuple[str, ...], str] = {}
        self.with_part: dict[str, dict[_Name, None]] = {}
        for text, span in mentions:
            name = _Name.at(text, span)
            self.types.setdefault(name.parts, span.type)
            for part in name.parts:
                self.with_part.setdefault(part, {})[name] = None
        self.counts: Counter[str] = Counter()
        self.given: dict[_Name, str] = {}

    def _meant(self, name: _Name, kind: str) -> _Name:
        """Titles tell people apart only where a name comes with several, as with Mr and Mrs Brandt."""
        if _PLACE.fullmatch(kind):
            return name._replace(title="")
        rarest = min((self.with_part.get(part, {}) for part in name.parts), key=len)
        holders = [one for one in islice(rarest, _COMPARED) if name.is_within(one) and self.types[one.parts] == kind]
        if len({one.title for one in holders} - {""}) > 1:
            holders = [one for one in holders if name.title and one.title == name.title]
        else:
            name = name._replace(title="")
        fullest = {
            one.parts: one
            for one in holders
            if not any(one.is_within(other) and one.parts != other.parts for other in holders)
        }
        if len(fullest) == 1 and name.parts not in fullest:
            return self._meant(fullest.popitem()[1], kind)
        return name

    def placeholder(self, text: str, span: Span) -> str:
        name = _Name.at(text, span)
        kind = self.types.get(name.parts, span.type)
        meant = self._meant(name, kind)
        if meant not in self.given:
            self.counts[kind] += 1
            self.given[meant] = f"[{kind}_{self.counts[kind]}]"
        return self.given[meant]
