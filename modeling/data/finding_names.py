"""Labels by value: where a name stands in its text, as whole words, whatever its letter case and spacing."""

import unicodedata
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import cache, cached_property
from typing import NamedTuple

import regex

from .marks import Mark, fault_of
from .problems import NOT_FOUND, WRONG_OFFSET, Repair, quote

_UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}\p{Tibetan}\p{Hangul}"
_INSIDE_A_WORD = regex.compile(rf"(?V1)[[\p{{L}}\p{{N}}]--[{_UNSPACED}]]{{2}}|.\p{{M}}")
_LINE_END_HYPHEN = regex.compile(r"(?<=\p{L})-(?=[ \t]*\r?\n)")
_ALIKE = str.maketrans("’‘“”‐‑–", "''\"\"---")
_LONGEST_AFFIX = 4  # Letters that may be attached to a name, as an Arabic preposition or a case ending is.
_SHORTEST_STEM = 3
_CHANGING = 2  # Letters at the end of a word that another case may replace.
_NEAR = 20  # Characters. A span's hint moves it no further, since it may be a synonym that stands elsewhere too.

Place = tuple[int, int]


@cache
def _folded(character: str) -> str:
    if character.isspace() or unicodedata.category(character) == "Cf":
        return ""
    return unicodedata.normalize("NFKD", character).casefold().translate(_ALIKE)


def _key(name: str) -> str:
    return "".join(map(_folded, name))


def is_word_edge(text: str, at: int) -> bool:
    return at == 0 or not _INSIDE_A_WORD.match(text, at - 1)


class Placed(NamedTuple):
    marks: list[Mark]
    doubtful: list[Place]  # Mentions that may or may not be meant.
    repairs: list[Repair]


class NameFinder:
    def __init__(self, text: str, source: str) -> None:
        self.text = text
        self.source = source

    @cached_property
    def _views(self) -> list[tuple[str, list[int]]]:
        """The folded text, with the place of each of its characters; also without the hyphens at the ends of lines."""
        joined = _LINE_END_HYPHEN.sub(" ", self.text)
        each = (list(map(_folded, text)) for text in dict.fromkeys([self.text, joined]))
        return [("".join(parts), [at for at, part in enumerate(parts) for _ in part]) for parts in each]

    def _affix(self, start: int, end: int) -> int:
        """How many letters of its first and last word lie outside a place, counted up to one too many."""
        steps = range(_LONGEST_AFFIX + 1)
        before = next((count for count in steps if is_word_edge(self.text, start - count)), len(steps))
        return before + next((count for count in steps if is_word_edge(self.text, end + count)), len(steps))

    def _occurrences(self, key: str, affix: int = 0) -> Iterator[Place]:
        for folded, places in self._views:
            at = folded.find(key)
            while at >= 0:
                start, end = places[at], places[at + len(key) - 1] + 1
                fits = self._affix(start, end) <= affix and _key(self.text[end - 1])[-1:] == key[-1]
                if fits:
                    yield start, end
                at = folded.find(key, at + (len(key) if fits else 1))

    def places(self, name: str) -> list[Place]:
        return sorted(set(self._occurrences(key))) if (key := _key(name)) else []

    def _words(self, place: Place) -> int:
        return len(self.text[slice(*place)].split())

    def _affixed(self, name: str) -> list[Place]:
        """Its mentions with a prefix or an ending. One in another letter case is just part of some word."""
        name = name.strip()
        found = set(self._occurrences(_key(name), _LONGEST_AFFIX)) if len(_key(name)) >= _SHORTEST_STEM else set()
        alike = (place for place in found if name[0].islower() or not self.text[place[0]].islower())
        return sorted(place for place in alike if self._affix(*place) and self._words(place) == len(name.split()))

    def inflected(self, name: str) -> list[Place]:
        """The words that start as those of a name do, such as `Москве` for `Москва`."""
        stems = (word[: max(len(word) - _CHANGING, _SHORTEST_STEM)] for word in name.split())
        return [place for stem in stems for place in self._affixed(stem)]

    def _mentions(self, name: str) -> tuple[list[Place], list[Place]]:
        """The sure and the doubtful ones. Beside `Bill` itself, `bill` may be another word."""
        places = self.places(name)
        name = name.strip()
        lower = {place for place in places if self.text[slice(*place)].islower()}
        is_ambiguous = len(name.split()) == 1 and not name.islower() and len(lower) < len(places)
        if not places:
            affixed = self._affixed(name)
            return affixed, [] if affixed else self.inflected(name)
        doubtful = lower if is_ambiguous else set()
        return [place for place in places if place not in doubtful], [*sorted(doubtful), *self._affixed(name)]

    def placed(self, values: Sequence[tuple[str, str]], line: int, nested: bool) -> Placed:
        """Every mention of each name and type. Unless spans are `nested`, one inside a longer name is part of that."""
        types: dict[str, list[tuple[str, str]]] = defaultdict(list)
        for name, kind in values:
            types[_key(name)].append((name, kind))
        found = Placed([], [], [])
        taken = bytearray(len(self.text))
        for key in sorted(types, key=len, reverse=True):
            names, kinds = zip(*types[key], strict=True)
            sure, doubtful = self._mentions(min(names, key=lambda name: not name.islower()))
            if not sure:
                found.repairs.append(Repair(self.source, line, NOT_FOUND, f"{quote(names[0])} is left out"))
            free = [place for place in sure if nested or taken.find(1, *place) < 0] or sure
            if len(set(kinds)) > 1 and len(kinds) != len(free):  # Nothing says which mention has which type.
                found.repairs.append(Repair(self.source, line, "several types", f"{quote(names[0])} counts as unknown"))
                doubtful = [*doubtful, *free]
                free = []
            for number, (start, end) in enumerate(free):
                found.marks.append(Mark(start, end, kinds[min(number, len(kinds) - 1)], line))
                taken[start:end] = b"\1" * (end - start)
            found.doubtful.extend(doubtful)
        return found

    def moved(self, mark: Mark) -> tuple[Mark, list[Repair]]:
        """A span whose offsets miss what it quotes goes to the nearest mention of that."""
        name = mark.text or mark.hint
        if not name or (mark.start >= 0 and _key(self.text[mark.start : mark.end]) == _key(name)):
            return mark._replace(text=None) if name and fault_of(mark, self.text) else mark, []
        start, end = min(self.places(name), key=lambda place: abs(place[0] - mark.start), default=(-1, -1))
        is_alike = abs(start - mark.start) <= _NEAR and abs(end - start - (mark.end - mark.start)) <= 2
        if start < 0 or not (mark.text or is_alike):
            return mark, []
        detail = f"{quote(name)} is moved from [{mark.start}, {mark.end}] to [{start}, {end}]"
        return Mark(start, end, mark.type, mark.line), [Repair(self.source, mark.line, WRONG_OFFSET, detail)]
