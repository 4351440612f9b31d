"""Where a field's value stands in a text, however it is spelt there."""

from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Iterator
from functools import cached_property

import regex

from ...tagger_settings import Field
from ..finding_names import Place, is_word_edge
from .values import DATE, NUMBER, narrow, text_key, value_of

_SHORTEST_WITH_SLIPS = 10  # Characters.
_LEAST_LIKENESS = 88  # Percent.
_QUANTITY_WORDS = 5
_CURRENCY_BEFORE = regex.compile(r"(?r)(?:[-−]?\p{Sc} ?[-−]?|(?<![\w-])[-−])$")
_CURRENCY_AFTER = regex.compile(r" ?\p{Sc}(?! ?\d)")
_BRACKETS = {")": "(", "]": "[", "”": "“", "»": "«"}


class MentionFinder:
    def __init__(self, text: str) -> None:
        self.text = narrow(text)
        self._by_key: dict[tuple[str, str | None], dict[str, list[Place]]] = {}

    @cached_property
    def _folded(self) -> tuple[str, list[int]]:
        """The `text_key` of the whole text, and the place in the text of each of its characters."""
        keys = {character: text_key(character) for character in set(self.text)}
        places = [at for at, character in enumerate(self.text) for _ in keys[character]]
        return "".join(map(keys.__getitem__, self.text)), places

    @cached_property
    def _words(self) -> list[Place]:
        return [match.span() for match in regex.finditer(r"\d+(?:[.,]\d+)*|\p{L}+", self.text)]

    def _with_marks(self, start: int, end: int, value: str) -> Place:
        """Take in a closing bracket whose partner is inside, and the value's own marks at either end."""
        text = self.text
        if (opening := _BRACKETS.get(text[end : end + 1])) and opening in text[start:end]:
            return start, end + 1
        starts_alike = start > 0 and not value[0].isalnum() and text[start - 1] == value[0]
        return start - starts_alike, end + (not value[-1].isalnum() and text[end : end + 1] == value[-1])

    def _spelt_alike(self, key: str) -> Iterator[Place]:
        folded, places = self._folded
        for match in regex.finditer(regex.escape(key), folded):
            start, end = places[match.start()], places[match.end() - 1] + 1
            if is_word_edge(self.text, start) and is_word_edge(self.text, end):
                yield start, end

    def _with_slips(self, key: str) -> Iterator[Place]:
        """Yield the run of whole words that is most like the key, if it differs by only a few letters."""
        from rapidfuzz import fuzz  # Tagging does not need it.

        folded, places = self._folded
        near = fuzz.partial_ratio_alignment(key, folded, score_cutoff=_LEAST_LIKENESS - 5)
        if near is None or near.dest_start == near.dest_end:
            return
        starts, ends = zip(*self._words, strict=True) if self._words else ((), ())
        first, last = bisect_right(starts, places[near.dest_start]), bisect_left(ends, places[near.dest_end - 1])
        runs = [(a, b) for a in starts[max(first - 3, 0) : first + 2] for b in ends[max(last - 2, 0) : last + 3]]
        likeness = {run: fuzz.ratio(key, text_key(self.text[slice(*run)])) for run in runs}
        if max(likeness.values(), default=0) >= _LEAST_LIKENESS:
            yield max(likeness, key=lambda run: likeness[run])

    def _numbers(self) -> Iterator[Place]:
        for match in NUMBER.finditer(self.text):
            start, end = match.span()
            before = _CURRENCY_BEFORE.search(self.text, max(start - 4, 0), start)
            after = _CURRENCY_AFTER.match(self.text, end)
            if not regex.match(r"[/:]\d", self.text, pos=end) and not regex.search(
                r"\d[/:]$", self.text[start - 2 : start]
            ):
                yield before.start() if before else start, after.end() if after else end
            if " " in match[0]:  # It may as well be several numbers.
                yield from (part.span() for part in regex.finditer(r"[^ ]+", self.text, pos=start, endpos=end))

    def _quantities(self, unit: str) -> Iterator[list[Place]]:
        """For each mention of the unit, yield the runs of words that end in it, the longest first."""
        for at, (start, end) in enumerate(self._words):
            if self.text[start:end].casefold().removesuffix("s") == unit:
                yield [(first, end) for first, _ in self._words[max(at - _QUANTITY_WORDS, 0) : at]]

    def _parsed(self, field: Field) -> dict[str, list[Place]]:
        """The places of all the text's dates, or of all its numbers, by their keys."""
        if (field["kind"], field["style"]) not in self._by_key:
            found = self._by_key[field["kind"], field["style"]] = defaultdict(list)
            dates = (match.span() for match in DATE.finditer(self.text, overlapped=True))
            for place in dates if field["kind"] == "date" else self._numbers():
                own = found[value_of(self.text[slice(*place)], field).key]
                own += [place] * (not own or own[-1][1] <= place[0])
        return self._by_key[field["kind"], field["style"]]

    def places(self, written: str, key: str, field: Field) -> list[Place]:
        """Find the mentions of a value, given its key and how it was written in the sheet."""
        found: list[Place] = []
        if field["kind"] == "quantity":
            for runs in self._quantities(key.rpartition(" ")[2]):
                parsed = (run for run in runs if value_of(self.text[slice(*run)], field).parsed)
                found += [
                    run for run in [next(parsed, None)] if run and value_of(self.text[slice(*run)], field).key == key
                ]
        elif field["kind"] != "text":
            found = self._parsed(field).get(key, [])
        if not found and key == text_key(written):
            found = list(self._spelt_alike(key))
            if not found and len(key) >= _SHORTEST_WITH_SLIPS:
                found = list(self._with_slips(key))
            found = [self._with_marks(start, end, written) for start, end in found]
        return found
