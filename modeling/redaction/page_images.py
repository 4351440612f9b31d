"""A redacted PDF: a picture of each page, with boxes over what is hidden. It has no text and no metadata."""

import io
from collections.abc import Sequence
from contextlib import closing
from pathlib import Path
from typing import Any

from ..data.extractors import pdf
from ..data.extractors.contract import require

_SCALE = 150 / 72  # Pixels a point.
_MOST_PIXELS = 5_000  # On a side.
_MARGIN = 2  # Pixels around a letter.
# A new document of PDFium's would name its maker and its date.
_ONE_EMPTY_PAGE = b"""%PDF-1.4
1 0 obj<</Type/Catalog/Pages 2 0 R>>endobj
2 0 obj<</Type/Pages/Kids[3 0 R]/Count 1>>endobj
3 0 obj<</Type/Page/Parent 2 0 R/MediaBox[0 0 9 9]>>endobj
trailer<</Root 1 0 R>>
"""


def _picture(page: pdf.Page, layer: pdf.Page, found: pdf.PageText, hidden: bytes) -> bytes:
    """As JPEG. A scanned page could not be read, so all of it is hidden."""
    bitmap = page.render(min(_SCALE, _MOST_PIXELS / max(page.get_size())), draw_annots=False)
    picture = bitmap.to_pil().convert("RGB")
    to_pixels = bitmap.get_posconv(page).to_bitmap
    pen = require("PIL.ImageDraw").Draw(picture)
    if found.is_scan:
        pen.rectangle((0, 0, *picture.size), "black")
    corners: list[tuple[int, int]] = []  # Of the letters of one hidden run, within a line.
    for letter, number, is_hidden in zip(f"{found.text}\n", [*found.characters, None], hidden + b"\0", strict=True):
        if is_hidden and number is not None:
            for left, bottom, right, top in (layer.get_charbox(number, loose) for loose in (False, True)):
                corners += [to_pixels(left, bottom), to_pixels(right, top)]
        elif corners and not (is_hidden and letter == " "):
            across, down = zip(*corners, strict=True)
            pen.rectangle((min(across) - _MARGIN, min(down) - _MARGIN, max(across) + _MARGIN, max(down) + _MARGIN), 0)
            corners = []
    picture.save(encoded := io.BytesIO(), "JPEG", quality=80)
    return encoded.getvalue()


def _add_page(document: Any, picture: bytes, size: tuple[float, float]) -> None:  # noqa: ANN401
    pdfium = require("pypdfium2")
    image = pdfium.PdfImage.new(document)
    image.load_jpeg(io.BytesIO(picture), inline=True)
    image.set_matrix(pdfium.PdfMatrix().scale(*size))
    with closing(document.new_page(*size)) as page:
        page.insert_obj(image)
        page.gen_content()


def write_blacked_out(content: bytes, source: str, spans: Sequence[Sequence[int]], path: Path) -> None:
    """`spans` count the characters of the text that is extracted from this PDF."""
    hidden = bytearray(max((end for _, end in spans), default=0))
    for start, end in spans:
        hidden[start:end] = b"\1" * (end - start)
    done = 0
    with closing(require("pypdfium2").PdfDocument(_ONE_EMPTY_PAGE)) as copy:
        with pdf.opened(content, source) as document:
            for page in pdf.pages_of(document):
                with closing(page.get_textpage()) as layer:
                    found = pdf.text_of(page, layer)
                    own = bytes(hidden[done : done + len(found.text)]).ljust(len(found.text), b"\0")
                    _add_page(copy, _picture(page, layer, found, own), page.get_size())
                done += len(found.text) + len(pdf.PAGE_END)
        copy.del_page(0)
        with path.open("wb") as file:
            copy.save(file)
