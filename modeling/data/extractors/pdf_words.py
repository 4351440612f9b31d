"""The words of a PDF's page, each in its own direction, with the glyphs that spell it."""

import ctypes
import math
import re
import unicodedata
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, closing
from itertools import groupby, pairwise
from statistics import median
from typing import Any, NamedTuple

from .contract import require
from .page_pictures import Box

Handle = Any  # An object of pypdfium2, which has no types.

_HYPHENS = "\x02\ufffe"  # PDFium's marks for a hyphen at the end of a line.
_WORD = re.compile(f"[^\\s{_HYPHENS}]+[{_HYPHENS}]?|[{_HYPHENS}]")
_COMBINING = "\u0300\u0301\u0302\u0303\u0304\u0306\u0307\u0308\u030a\u030b\u030c\u0327\u0328\u0302\u0303"
_ACCENTS = dict(zip("`´ˆ˜¯˘˙¨˚˝ˇ¸˛^~", _COMBINING, strict=True))
_ACCENT = re.compile(rf"(\w)? ?([{re.escape(''.join(_ACCENTS))}]) ?(?=(\w)?)")
_SURROGATES = re.compile("[\ud800-\udbff][\udc00-\udfff]|[\ud800-\udfff]")
_SPACED_OUT = re.compile(r"(?<!\S)(?:\S{1,2} ){3,}\S{1,2}(?!\S)")
_WIDEST_SPACING = 0.5  # Between the letters of one word, in their heights.
_WORD_GAP = 1.5  # Times that spacing.
_DROPPED = "\0"  # Stands for a character that became part of its neighbour.
_NEAR_WORDS = 40
_WIDEST_CLUSTER = 2.5  # A ligature or a syllable, in heights of its letters.


class Glyph(NamedTuple):
    text: str  # Empty for an accent, which is spelt with its letter.
    box: Box
    is_tied: bool  # Whether the box is known to show this text, and nothing else.


class TextLayer:
    """PDFium's characters, which are not always the page's glyphs."""

    def __init__(self, handle: Handle) -> None:
        self.handle = handle
        self.raw = require("pypdfium2.raw")
        codes = (self.raw.FPDFText_GetUnicode(handle.raw, index) for index in range(handle.count_chars()))
        given = "".join(chr(code) if 0 < code < 0x110000 else "\ufffd" for code in codes)
        self.characters = self._with_accents(self._closed_up(_SURROGATES.sub(self._paired, given)))

    @staticmethod
    def _paired(match: re.Match[str]) -> str:
        character = match[0].encode("utf-16", "surrogatepass").decode("utf-16", "replace")
        return character.ljust(len(match[0]), _DROPPED)

    def box(self, index: int, loose: bool = True) -> Box:
        """A loose box has the font's height and the character's advance, and a tight one fits its ink."""
        return Box(*self.handle.get_charbox(index, loose))

    def _overlap(self, first: int, second: int) -> bool:
        own, other = (self.box(index).turned(self.quarters(second)) for index in (first, second))
        return other.left < (own.left + own.right) / 2 < other.right

    def _closed_up(self, characters: str) -> str:
        """PDFium puts a space between letters that are set wide apart, as in a heading."""

        def gap(space: int) -> float:
            before, after = (self.box(at).turned(self.quarters(space - 1)) for at in (space - 1, space + 1))
            return (after.left - before.right) / max(before.height, 1e-3)

        def closed(run: re.Match[str]) -> str:
            spaces = (at for at in range(*run.span()) if characters[at] == " ")
            gaps = {at: gap(at) for at in spaces if self.raw.FPDFText_IsGenerated(self.handle.raw, at)}
            count = run[0].count(" ")
            if 2 * len(gaps) <= count or 3 * count <= len(run[0]):
                return run[0]
            has_own_spaces = len(gaps) < count
            widest = 1 if has_own_spaces else min(_WORD_GAP * median(gaps.values()), _WIDEST_SPACING)
            return "".join(_DROPPED if gaps.get(at, math.inf) < widest else characters[at] for at in range(*run.span()))

        return _SPACED_OUT.sub(closed, characters)

    def _with_accents(self, characters: str) -> str:
        """TeX draws an accent as a glyph of its own, over the letter before or after it."""
        spelt = list(characters)
        for match in _ACCENT.finditer(characters) if any(accent in characters for accent in _ACCENTS) else ():
            accent = match.start(2)
            letters = (match.start(group) for group in (3, 1) if match[group])
            if (letter := next((at for at in letters if self._overlap(accent, at)), None)) is not None:
                composed = unicodedata.normalize("NFC", spelt[letter].replace("ı", "i") + _ACCENTS[match[2]])
                for at in range(min(accent, letter), max(accent, letter) + 1):
                    spelt[at] = composed[0] if at == letter else _DROPPED
        return "".join(spelt)

    def quarters(self, index: int) -> int:
        """How far the page must turn clockwise for a character to stand upright."""
        return round(-self.raw.FPDFText_GetCharAngle(self.handle.raw, index) / (math.pi / 2)) % 4

    def is_invisible(self, index: int) -> bool:
        """OCR programs lay invisible text over a scan."""
        drawn = self.raw.FPDFText_GetTextObject(self.handle.raw, index)
        return self.raw.FPDFTextObj_GetTextRenderMode(drawn) == self.raw.FPDF_TEXTRENDERMODE_INVISIBLE

    def _stands_for_glyphs(self, index: int) -> bool:
        """Whether a character comes from an `/ActualText` that covers more than a ligature."""
        raw = self.raw
        drawn = raw.FPDFText_GetTextObject(self.handle.raw, index)
        marks = (raw.FPDFPageObj_GetMark(drawn, number) for number in range(raw.FPDFPageObj_CountMarks(drawn)))
        if not any(raw.FPDFPageObjMark_GetParamValueType(mark, b"ActualText") for mark in marks):
            return False
        edges = [ctypes.c_float() for _ in range(4)]
        raw.FPDFPageObj_GetBounds(drawn, *edges)
        bounds = Box(*(edge.value for edge in edges)).turned(self.quarters(index))
        return bounds.width > _WIDEST_CLUSTER * bounds.height

    def glyph(self, index: int) -> Glyph:
        character = self.characters[index]
        is_unknown = character == "\ufffd" or unicodedata.category(character) in ("Co", "Cc")
        is_unknown = is_unknown and character not in _HYPHENS + _DROPPED
        is_unknown = is_unknown or self.raw.FPDFText_HasUnicodeMapError(self.handle.raw, index) == 1
        is_tied = not (is_unknown or self.is_invisible(index) or self._stands_for_glyphs(index))
        return Glyph(_spelt(character), self.box(index, loose=False), is_tied)


def _spelt(characters: str) -> str:
    return characters.replace(_DROPPED, "").replace("\x02", "-").replace("\ufffe", "-")


class Word(NamedTuple):
    text: str
    box: Box
    quarters: int  # How far the page must turn clockwise for it to stand upright.
    is_hyphenated: bool
    layer: TextLayer
    indexes: range  # Of its characters there.

    @property
    def is_invisible(self) -> bool:
        return self.layer.is_invisible(self.indexes[0])


def _words_in(layer: TextLayer) -> Iterator[Word]:
    for match in _WORD.finditer(layer.characters):
        first, last = match.start(), match.end() - 1
        if text := _spelt(match[0]):
            box = Box.around([layer.box(first), layer.box(last)])
            yield Word(text, box, layer.quarters(first), match[0][-1] in _HYPHENS, layer, range(first, last + 1))


def _without_doubles(words: Iterable[Word]) -> Iterator[Word]:
    """Outlined and overprinted text is drawn twice, perhaps in other parts. Of such words, the longest stays."""

    def lies_in(word: Word, other: Word) -> bool:
        own, outer = (one.box.turned(one.quarters) for one in (word, other))
        return word.text in other.text and outer.left < (own.left + own.right) / 2 < outer.right

    for _, level in groupby(words, lambda word: round(word.box.turned(word.quarters).bottom)):
        line = list(level)
        lefts = [word.box.turned(word.quarters).left for word in line]
        goes_back = any(after < before + 1 for before, after in pairwise(lefts))
        for at, word in enumerate(line):
            near = range(max(at - _NEAR_WORDS, 0), min(at + _NEAR_WORDS, len(line))) if goes_back else ()
            rivals = (line[own] for own in near if (len(line[own].text), own) > (len(word.text), at))
            if not any(lies_in(word, other) for other in rivals):
                yield word


def words_of(page: Handle, open_layers: ExitStack) -> list[list[Word]]:
    """The words of each direction, the commonest first. PDFium orders only those words well that stand upright."""

    def read_at(quarters: int) -> list[Word]:
        page.set_rotation(90 * quarters)
        layer = TextLayer(open_layers.enter_context(closing(page.get_textpage())))
        return list(_without_doubles(_words_in(layer)))

    upright = read_at(0)
    directions = [
        [word for word in (read_at(quarters) if quarters else upright) if word.quarters == quarters]
        for quarters in sorted({word.quarters for word in upright})
    ]
    return sorted(filter(None, directions), key=len, reverse=True)
