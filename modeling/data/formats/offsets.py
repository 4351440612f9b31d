"""Texts with spans at character offsets. Tools count characters differently, so the reading that fits is taken."""

import re
from bisect import bisect_left
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from itertools import accumulate

from ...schemes import UNKNOWN, Span
from ...words import cut_words
from ..column_names import find_name
from ..documents import SPANS, Sentence
from ..finding_names import NameFinder
from ..marks import Mark, fault_of
from ..problems import BAD_SPAN, Repair
from ..text_files import check_text
from .contract import UNANNOTATED, Entry, ReadOptions

CODE_POINTS = "code points"
UTF16 = "UTF-16 units"
BYTES = "UTF-8 bytes"
_WIDTHS: dict[str, Callable[[str], int]] = {
    CODE_POINTS: lambda character: 1,
    UTF16: lambda character: 1 + (character > "\uffff"),
    BYTES: lambda character: len(character.encode(errors="surrogatepass")),
}
_AS_STORED = ""
_NO_RETURNS = ", without carriage returns"
_WITH_RETURNS = ", with two for a line end"
_ASTRAL = re.compile("[\U00010000-\U0010ffff]")

Layers = Mapping[str, Sequence[Mark]]


def counted(text: str, units: str, line_end: int = 1) -> list[int]:
    """Convert each offset in `text` to other units."""
    width = _WIDTHS[units]
    return list(accumulate((line_end if character == "\n" else width(character) for character in text), initial=0))


def _read_as(text: str, layers: Layers, units: str, line_ends: str) -> tuple[str, Layers]:
    text = text.replace("\r\n", "\n") if line_ends == _NO_RETURNS else text
    if units == CODE_POINTS and line_ends != _WITH_RETURNS:
        return text, layers
    places = counted(text, units, 1 + (line_ends == _WITH_RETURNS))

    def place(offset: int) -> int:
        return bisect_left(places, offset) if 0 <= offset <= places[-1] else offset

    return text, {
        name: [mark._replace(start=place(mark.start), end=place(mark.end)) for mark in marks]
        for name, marks in layers.items()
    }


def fit(text: str, marks: Sequence[Mark]) -> tuple[int, int]:
    """How many marks lie on the text that they quote, and how many of those start and end where words do."""
    words = cut_words(text)
    sound = [mark for mark in marks if not fault_of(mark, text)]
    starts = {start for start, _ in words}
    ends = {end for _, end in words}
    return len(sound), sum(mark.start in starts and mark.end in ends for mark in sound)


class Texts:
    """Makes the entries of one file. `units` is how its tool counts, which holds until the spans show otherwise."""

    def __init__(self, source: str, options: ReadOptions, format: str, units: str = CODE_POINTS) -> None:
        self.source = source
        self.options = options
        self.format = format
        self.votes = Counter({units: 1})
        self.layer = None if options.tag_column is None else str(options.tag_column)

    def placed(self, text: str, layers: Layers) -> tuple[str, Layers, list[str]]:
        """With offsets in code points, and a note on how they were read where that matters."""
        units = [CODE_POINTS, *[UTF16] * bool(_ASTRAL.search(text)), *[BYTES] * (not text.isascii())]
        line_ends = [_AS_STORED, _NO_RETURNS if "\r\n" in text else _WITH_RETURNS][: 1 + ("\n" in text)]
        if len(units) == len(line_ends) == 1 or not any(layers.values()):
            return text, layers, []
        readings = {(one, ends): _read_as(text, layers, one, ends) for ends in line_ends for one in units}
        fits = {
            key: fit(own, [mark for marks in found.values() for mark in marks])
            for key, (own, found) in readings.items()
        }
        usual = fits[CODE_POINTS, _AS_STORED]
        # A span that merely stops inside a word may fit a rare reading by chance, so such a one must fit more and all.
        total = sum(map(len, layers.values()))
        for key in [key for key in fits if key[0] == BYTES or key[1] == _WITH_RETURNS]:
            if fits[key][0] <= usual[0] and not (fits[key][1] == total > usual[1] + (not self.votes["".join(key)])):
                del fits[key]
        best = [key for key in fits if fits[key] == max(fits.values())]
        chosen = max(best, key=lambda key: (self.votes["".join(key)], self.votes[key[0]]))
        self.votes["".join(chosen)] += len(best) < len(fits) and len(best) == 1
        matters = (
            readings[chosen][1] != layers or chosen[1] or readings.get((UTF16, _AS_STORED), (0, layers))[1] != layers
        )
        return *readings[chosen], [f"the offsets count {''.join(chosen)}"] * bool(matters)

    def _choose(self, layers: Layers) -> str:
        """The layer that was asked for, or else the first in the file that has a span."""
        if list(layers) == [SPANS]:
            return SPANS
        self.layer = self.layer or next((name for name, marks in layers.items() if marks), None)
        return find_name(layers, [self.layer or SPANS]) or self.layer or SPANS

    def entry_by_value(
        self, text: str, marks: Sequence[Mark], values: Sequence[tuple[str, str]], line: int, layer: str | None = None
    ) -> Entry:
        """From spans whose offsets may be a little wrong, and from names and types that have none."""
        check_text(text, self.source, line)
        text, layers, notes = self.placed(text, {SPANS: marks})
        finder = NameFinder(text, self.source)
        moved = list(map(finder.moved, layers[SPANS]))
        found = finder.placed(values, line, self.options.nested)
        given = {mark[:2] for mark, _ in moved}
        marks = [*(mark for mark, _ in moved), *(mark for mark in found.marks if mark[:2] not in given)]
        entry = self._entry(text, {layer or SPANS: marks}, notes, line, layer)
        leave_unknown(entry.sentence, found.doubtful)
        return replace(entry, repairs=[*(one for _, own in moved for one in own), *found.repairs, *entry.repairs])

    def entry(self, text: str, layers: Layers | Sequence[Mark] | None, line: int, layer: str | None = None) -> Entry:
        """With no `layers`, nobody has annotated the text."""
        check_text(text, self.source, line)
        if layers is None or not self.options.tagged:
            sentence = Sentence.from_text(text, None, self.options.rule, self.source, line)
            return Entry(sentence, self.format, left_out=UNANNOTATED if layers is None else "")
        placed = self.placed(text, layers if isinstance(layers, Mapping) else {layer or SPANS: layers})
        return self._entry(*placed, line, layer)

    def _entry(self, text: str, layers: Layers, notes: list[str], line: int, layer: str | None) -> Entry:
        layer = layer or self._choose(layers)
        faults = [(mark, fault_of(mark, text)) for mark in layers.get(layer, ())]
        repairs = [Repair(self.source, mark.line, BAD_SPAN, fault) for mark, fault in faults if fault]
        marks = [mark for mark, fault in faults if not fault]
        sentence = Sentence.from_text(text, marks, self.options.rule, self.source, line, keep_apart=True)
        others = {
            name: [Span(*mark[:3]) for mark in own if not fault_of(mark, text)]
            for name, own in layers.items()
            if name != layer
        }
        return Entry(replace(sentence, layer=layer, other_layers=others), self.format, repairs=repairs, notes=notes)


def leave_unknown(sentence: Sentence, stretches: Sequence[tuple[int, int]]) -> None:
    """Nobody has said that the unmarked words in these stretches of characters are outside every span."""
    if not stretches:
        return
    unknown = bytearray(len(sentence.text))
    for start, end in stretches:
        unknown[start:end] = b"\1" * len(unknown[start:end])
    pairs = zip(sentence.labels, sentence.offsets, strict=True)
    sentence.labels = [UNKNOWN if label == "O" and 1 in unknown[start:end] else label for label, (start, end) in pairs]
