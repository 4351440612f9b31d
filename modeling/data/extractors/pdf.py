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


def _gaps(layer: Page, characters: str, words: list[re.Match[str]]) -> Iterator[str]:
    """What stands between each word and the next."""
    raw = require("pypdfium2.raw")
    found = []
    for before, after in pairwise(words):
        _, bottom, right, top = layer.get_charbox(before.end() - 1, loose=True)
        left, next_bottom, _, _ = layer.get_charbox(after.start(), loose=True)
        height = max(top - bottom, 1e-3)
        is_level = abs(raw.FPDFText_GetCharAngle(layer, after.start())) < 0.1
        ends_line = "\n" in characters[before.end() : after.start()] or before[0][-1] in _HYPHENS
        found.append((ends_line, (bottom - next_bottom) / height * is_level, (left - right) / height * is_level))
    drops = sorted(drop for ends_line, drop, _ in found if ends_line and drop > 0.5)
    widest = min(_BLOCK_GAP * drops[len(drops) // 4], _WIDEST_LINES) if drops else _WIDEST_LINES
    for word, (ends_line, drop, across) in zip(words, found, strict=False):
        if across > _CELL_GAP and abs(drop) < 0.5:
            yield "\t"
        elif ends_line:
            yield "\n\n" if (drop > widest or drop < -0.5) and word[0][-1] not in _HYPHENS else "\n"
        else:
            yield " "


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
    texts, scans = [], []
    with opened(content, source) as document:
        for number, page in enumerate(pages_of(document), 1):
            with closing(page.get_textpage()) as layer:
                found = text_of(page, layer)
            texts.append(found.text)
            scans += [str(number)] * found.is_scan
    if len(scans) == len(texts) or not any(texts):
        raise DataError(source, None, "it has no text, so it may be a scan; run it through OCR first.")
    return Extracted(PAGE_END.join(texts), [f"the scanned page(s) {', '.join(scans[:20])}"] * bool(scans))
