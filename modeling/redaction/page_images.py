"""A redacted PDF: a picture of each page, which shows only what was read. It has no text and no metadata."""

import io
import logging
from collections.abc import Iterator, Sequence
from contextlib import closing
from itertools import product
from pathlib import Path

import numpy as np

from ..data.extractors import pdf
from ..data.extractors.contract import require
from ..data.extractors.page_pictures import Box
from ..data.extractors.pdf_words import Handle

logger = logging.getLogger(__name__)

_SCALE = 150 / 72  # Pixels a point.
_TILE = 8  # Pixels. Marks in neighbouring tiles are covered together.
_TALLEST_MARK = 0.25  # Of the page. A larger one, such as a frame, is covered tile by tile.
_MARGIN = 2  # Pixels around a mark.
# A new document of PDFium's would name its maker and its date.
_ONE_EMPTY_PAGE = b"""%PDF-1.4
1 0 obj<</Type/Catalog/Pages 2 0 R>>endobj
2 0 obj<</Type/Pages/Kids[3 0 R]/Count 1>>endobj
3 0 obj<</Type/Page/Parent 2 0 R/MediaBox[0 0 9 9]>>endobj
trailer<</Root 1 0 R>>
"""


def _glyph_boxes(page: pdf.Page, hidden: bytes) -> tuple[list[Box], list[Box]]:
    """Those of the glyphs that may show, and those to black out. A hidden name in one line has one box."""
    shown = []
    black: list[Box] = []
    last_end = None  # Of the word before, if it ended in a hidden letter.
    for start, word in page.words:
        at = start
        own = []
        has_hidden = 1 in hidden[start : start + len(word.text)]
        for index in word.indexes:
            glyph = word.layer.glyph(index)
            if hidden[at] if glyph.text else has_hidden:
                own += [glyph.box, word.layer.box(index)]
            elif glyph.is_tied:
                shown.append(glyph.box)
            at += len(glyph.text)
        if own:
            goes_on = last_end == start - 1 and page.text[last_end] == " " and hidden[last_end]
            black.append(Box.around([*own, black.pop()] if goes_on else own))
        last_end = at if hidden[at - 1] else None
    return shown, black


def _clusters(marks: np.ndarray) -> Iterator[list[tuple[int, int]]]:
    """The tiles that have marks, in groups that touch."""
    tiles = set(map(tuple, np.unique(np.argwhere(marks) // _TILE, axis=0).tolist()))
    while tiles:
        cluster = [tiles.pop()]
        for row, column in cluster:
            near = tiles.intersection(product((row - 1, row, row + 1), range(column - 2, column + 3)))
            cluster += near
            tiles -= near
        yield cluster


def _covering(marks: np.ndarray) -> np.ndarray:
    """Solid boxes over marks, so that not even their outlines can be read."""
    covered = np.zeros_like(marks)

    def cover(top: int, left: int, bottom: int, right: int, margin: int) -> None:
        covered[max(top - margin, 0) : bottom + margin, max(left - margin, 0) : right + margin] = True

    for cluster in _clusters(marks):
        corners = np.array(cluster) * _TILE
        (top, left), (bottom, right) = corners.min(0), corners.max(0) + _TILE
        is_sparse = len(cluster) * _TILE**2 < _TALLEST_MARK * (bottom - top) * (right - left)
        if is_sparse and bottom - top > _TALLEST_MARK * len(marks):
            for row, column in corners:
                cover(row, column, row + _TILE, column + _TILE, _TILE)
        else:
            inked = np.argwhere(marks[top:bottom, left:right]) + (top, left)
            (top, left), (bottom, right) = inked.min(0), inked.max(0) + 1
            cover(top, left, bottom, right, _MARGIN)
    return covered


def blacked_out(page: pdf.Page, hidden: bytes, keep_pictures: bool) -> np.ndarray:
    """The page's pixels. `hidden` has a flag for each character of its text."""
    picture = page.picture
    shown, black = _glyph_boxes(page, hidden)
    covered = picture.mask([*black, *page.undrawn])
    pictures = picture.mask(page.pictures)
    covered |= _covering(picture.marks() & ~(picture.mask(shown) | covered | pictures))
    if not keep_pictures:
        covered |= pictures
    return picture.pixels * ~covered[..., None]


def _add_page(document: Handle, pixels: np.ndarray, scale: float) -> None:
    pdfium = require("pypdfium2")
    require("PIL.Image").fromarray(pixels).save(encoded := io.BytesIO(), "JPEG", quality=80)
    image = pdfium.PdfImage.new(document)
    image.load_jpeg(io.BytesIO(encoded.getvalue()), inline=True)
    size = pixels.shape[1] / scale, pixels.shape[0] / scale
    image.set_matrix(pdfium.PdfMatrix().scale(*size))
    with closing(document.new_page(*size)) as page:
        page.insert_obj(image)
        page.gen_content()


def write_blacked_out(
    content: bytes, source: str, spans: Sequence[Sequence[int]], path: Path, keep_pictures: bool
) -> None:
    """`spans` count the characters of the text that is extracted from this PDF."""
    hidden = bytearray(max((end for _, end in spans), default=0))
    for start, end in spans:
        hidden[start:end] = b"\1" * (end - start)
    done = 0
    black_pages = []
    saved = io.BytesIO()
    with (
        pdf.reading(content, source, _SCALE) as pages,
        closing(require("pypdfium2").PdfDocument(_ONE_EMPTY_PAGE)) as copy,
    ):
        for number, page in enumerate(pages, 1):
            own = bytes(hidden[done : done + len(page.text)]).ljust(len(page.text), b"\0")
            _add_page(copy, blacked_out(page, own, keep_pictures), page.picture.scale)
            black_pages += [number] * bool(page.is_mostly_picture and not keep_pictures)
            done += len(page.text) + len(pdf.PAGE_END)
        copy.del_page(0)
        copy.save(saved)
    path.write_bytes(saved.getbuffer())
    if black_pages:
        shown = "%s: page(s) %s are mostly picture, and so black in the copy; --keep_pictures shows them."
        logger.warning(shown, source, pdf.page_list(black_pages))
