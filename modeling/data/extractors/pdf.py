"""PDF, through PDFium. It knows only characters and their places, so blocks and cells are found by the gaps."""

import re
from collections.abc import Iterator
from contextlib import closing, contextmanager
from itertools import pairwise
from typing import Any, NamedTuple

from ..problems import DataError
from .contract import MAX_PAGES, Extracted, refusing_damage, require

_CELL_GAP = 1.3  # Between two words of a line, in heights of a letter.
_BLOCK_GAP = 1.3  # Between two lines, in the page's usual distances of lines.
_WIDEST_LINES = 2.6  # In heights of a letter. Double spacing is less.
_AFTER_SHORT_LINE = 1.35  # In heights of a letter. Single spacing is less.
_NARROWEST_TEXT = 28  # In heights of a letter: about 65 letters.
_LETTER_WIDTH = 0.5  # Of its height.
_NEAR_LINES = 5  # On each side. The longest of them shows the margin of its column.
PAGE_END = "\n\f"
_HYPHENS = "\x02\ufffe"  # PDFium's marks for a hyphen at the end of a line.
_SCAN_CHARACTERS = 40  # A page that is mostly a picture and has fewer has only a stamp or a number as text.

Page = Any  # Of pypdfium2, which has no types.


class PageText(NamedTuple):
    text: str
    characters: list[int | None]  # PDFium's number for each of its characters; None for white space.
    is_scan: bool


@contextmanager
def opened(content: bytes, source: str) -> Iterator[Any]:
    pdfium = require("pypdfium2")
    with refusing_damage(source, "PDF"), closing(pdfium.PdfDocument(content)) as document:
        if len(document) > MAX_PAGES:
            raise DataError(source, None, f"it is over the limit of {MAX_PAGES:,} pages; split it.")
        yield document


def pages_of(document: Any) -> Iterator[Page]:  # noqa: ANN401
    """With their form fields and stamps as part of the page, so that all that a reader sees is text."""
    raw = require("pypdfium2.raw")
    for number in range(len(document)):
        with closing(document[number]) as page:
            if raw.FPDFPage_GetAnnotCount(page):
                raw.FPDFPage_Flatten(page, raw.FLAT_NORMALDISPLAY)
        with closing(document[number]) as page:
            yield page


class _Gap(NamedTuple):
    """Between two words. Distances are in heights of a letter."""

    ends_line: bool
    drop: float
    across: float
    right: float  # The edge of the first word, on the page.
    needs: float  # About the room that the second word would take there.


def _measured(layer: Page, characters: str, before: re.Match[str], after: re.Match[str]) -> _Gap:
    _, bottom, right, top = layer.get_charbox(before.end() - 1, loose=True)
    left, next_bottom, _, _ = layer.get_charbox(after.start(), loose=True)
    height = max(top - bottom, 1e-3)
    is_level = abs(require("pypdfium2.raw").FPDFText_GetCharAngle(layer, after.start())) < 0.1
    return _Gap(
        ends_line="\n" in characters[before.end() : after.start()] or before[0][-1] in _HYPHENS,
        drop=(bottom - next_bottom) / height * is_level,
        across=(left - right) / height * is_level,
        right=right,
        needs=(len(after[0]) + 2) * _LETTER_WIDTH * height,
    )


def _stops_short(ends: list[_Gap], line: int) -> bool:
    """Whether the next word would have fitted on a line, or it is too narrow for running text that is not justified."""
    own = ends[line]
    near = [one.right for one in ends[max(line - _NEAR_LINES, 0) : line + _NEAR_LINES + 1]]
    justified = sum(abs(right - own.right) < 0.5 for right in near) > 2
    return own.right + own.needs < max(near) or (-own.across < _NARROWEST_TEXT and not justified)


def _gaps(layer: Page, characters: str, words: list[re.Match[str]]) -> Iterator[str]:
    """What stands between each word and the next."""
    gaps = [_measured(layer, characters, before, after) for before, after in pairwise(words)]
    ends = [gap for gap in gaps if gap.ends_line]
    drops = sorted(gap.drop for gap in ends if gap.drop > 0.5)
    widest = min(_BLOCK_GAP * drops[len(drops) // 4], _WIDEST_LINES) if drops else _WIDEST_LINES
    line = 0
    for word, gap in zip(words, gaps, strict=False):
        if gap.across > _CELL_GAP and abs(gap.drop) < 0.5:
            yield "\t"
        elif gap.ends_line:
            # Where most paragraphs have one line, theirs is the usual distance. They show by stopping short.
            limit = min(widest, _AFTER_SHORT_LINE) if _stops_short(ends, line) else widest
            yield "\n\n" if (gap.drop > limit or gap.drop < -0.5) and word[0][-1] not in _HYPHENS else "\n"
        else:
            yield " "
        line += gap.ends_line


def _has_large_picture(page: Page) -> bool:
    width, height = page.get_size()
    pictures = (one.get_bounds() for one in page.get_objects([require("pypdfium2.raw").FPDF_PAGEOBJ_IMAGE]))
    return sum((right - left) * (top - bottom) for left, bottom, right, top in pictures) > 0.5 * width * height


def text_of(page: Page, layer: Page) -> PageText:
    raw = require("pypdfium2.raw")
    codes = (raw.FPDFText_GetUnicode(layer, index) for index in range(layer.count_chars()))
    characters = "".join(chr(code) if 0 < code < 0x110000 else "\ufffd" for code in codes)
    words = list(re.finditer(f"[^\\s{_HYPHENS}]+[{_HYPHENS}]?|[{_HYPHENS}]", characters))
    parts: list[str] = []
    numbers: list[int | None] = []
    for word, gap in zip(words, [*_gaps(layer, characters, words), ""], strict=False):
        spelt = re.sub(f"[{_HYPHENS}]", "-", word[0])
        spelt = spelt.encode("utf-16", "surrogatepass").decode("utf-16", "replace")  # A pair becomes one character.
        second_halves = {at for at in range(*word.span()) if "\udc00" <= characters[at] <= "\udfff"}
        own = [at for at in range(*word.span()) if at not in second_halves]
        parts += [spelt, gap]
        numbers += [*(own + [word.end() - 1] * len(spelt))[: len(spelt)], *[None] * len(gap)]
    text = "".join(parts)
    has_drawing = not text and next(page.get_objects(), None) is not None
    return PageText(text, numbers, has_drawing or (len(text) < _SCAN_CHARACTERS and _has_large_picture(page)))


def extract(content: bytes, source: str, encoding: str) -> Extracted:
    texts = []
    scans = []
    with opened(content, source) as document:
        for number, page in enumerate(pages_of(document), 1):
            with closing(page.get_textpage()) as layer:
                found = text_of(page, layer)
            texts.append(found.text)
            scans += [str(number)] * found.is_scan
    if len(scans) == len(texts) or not any(texts):
        raise DataError(source, None, "it has no text, so it may be a scan; run it through OCR first.")
    return Extracted(PAGE_END.join(texts), [f"the scanned page(s) {', '.join(scans[:20])}"] * bool(scans))
