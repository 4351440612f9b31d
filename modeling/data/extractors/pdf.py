"""PDF, through PDFium: the text that a viewer shows on each page, then its form values and notes."""

import ctypes
import threading
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from typing import NamedTuple

from ..problems import DataError
from .contract import MAX_PAGES, PICTURES, Extracted, refusing_damage, require
from .page_pictures import Box, PagePicture
from .pdf_layout import gaps_after
from .pdf_words import Handle, Word, words_of

PAGE_END = "\n\f"
_MOST_PIXELS = 5_000  # On a side.
_DARK = 64  # Of 255.
_MOSTLY = 0.5  # Of a page's area.
_MANY_MARKS = 0.01  # Of a page's pixels: about ten lines of print.
_PAGES_NAMED = 20
_COVERED = "words that are covered or cropped off"
_ONE_THREAD = threading.RLock()  # PDFium crashes if two threads are in it.


class Page(NamedTuple):
    text: str
    words: list[tuple[int, Word]]  # Each with its offset in the text.
    has_covered_words: bool  # A viewer does not show them, so they are not in the text.
    picture: PagePicture
    pictures: list[Box]  # The images on it.
    undrawn: list[Box]  # Annotations that other viewers draw, and PDFium does not.

    @property
    def is_mostly_picture(self) -> bool:
        return bool(self.pictures) and self.picture.mask(self.pictures).mean() > _MOSTLY

    @property
    def is_unread(self) -> bool:
        """Whether most of it is a picture or a drawing, which no OCR program has read."""
        words = [word for _, word in self.words]
        if self.is_mostly_picture:
            return 2 * sum(word.is_invisible for word in words) <= len(words)
        marks = self.picture.marks()
        unread = (marks & ~self.picture.mask(word.box for word in words)).sum()
        return unread > max(marks.sum() - unread, _MANY_MARKS * marks.size if words else 0)


def _string(function: Callable[..., int], *arguments: object) -> str:
    buffer = ctypes.create_string_buffer(size := function(*arguments, None, 0))
    function(*arguments, ctypes.cast(buffer, ctypes.POINTER(ctypes.c_ushort)), size)
    return buffer.raw[:-2].decode("utf-16-le", "replace")


def _annotations(page: Handle) -> tuple[list[str], list[Box]]:
    """The texts of the form fields and the notes, and the places of the annotations that have no appearance."""
    raw = require("pypdfium2.raw")
    typed = raw.FPDF_FORMFIELD_TEXTFIELD, raw.FPDF_FORMFIELD_COMBOBOX, raw.FPDF_FORMFIELD_LISTBOX
    texts = []
    undrawn = []
    for number in range(raw.FPDFPage_GetAnnotCount(page)):
        annotation = raw.FPDFPage_GetAnnot(page, number)
        kind = raw.FPDFAnnot_GetSubtype(annotation)
        is_shown = not raw.FPDFAnnot_GetFlags(annotation) & (raw.FPDF_ANNOT_FLAG_HIDDEN | raw.FPDF_ANNOT_FLAG_NOVIEW)
        if is_shown and kind == raw.FPDF_ANNOT_WIDGET:
            if page.formenv and raw.FPDFAnnot_GetFormFieldType(page.formenv, annotation) in typed:
                texts.append(_string(raw.FPDFAnnot_GetFormFieldValue, page.formenv, annotation))
        elif is_shown and kind not in (raw.FPDF_ANNOT_LINK, raw.FPDF_ANNOT_POPUP):
            texts.append(_string(raw.FPDFAnnot_GetStringValue, annotation, b"Contents"))
            if not raw.FPDFAnnot_HasKey(annotation, b"AP") and raw.FPDFAnnot_GetRect(annotation, at := raw.FS_RECTF()):
                left, right = sorted((at.left, at.right))
                bottom, top = sorted((at.bottom, at.top))
                undrawn.append(Box(left, bottom, right, top))
        raw.FPDFPage_CloseAnnot(annotation)
    return texts, undrawn


def _pictures(parent: Handle, in_form: bool = False) -> Iterator[Box]:
    raw = require("pypdfium2.raw")
    count = raw.FPDFFormObj_CountObjects if in_form else raw.FPDFPage_CountObjects
    child = raw.FPDFFormObj_GetObject if in_form else raw.FPDFPage_GetObject
    for drawn in (child(parent, number) for number in range(count(parent))):
        kind = raw.FPDFPageObj_GetType(drawn)
        if kind == raw.FPDF_PAGEOBJ_IMAGE:
            edges = [ctypes.c_float() for _ in range(4)]
            raw.FPDFPageObj_GetBounds(drawn, *edges)
            yield Box(*(edge.value for edge in edges))
        elif kind == raw.FPDF_PAGEOBJ_FORM:
            raw.FPDFPageObj_GetMatrix(drawn, matrix := raw.FS_MATRIX())
            placed = require("pypdfium2").PdfMatrix.from_raw(matrix)
            yield from (Box(*placed.on_rect(*box)) for box in _pictures(drawn, in_form=True))


def _rendered(page: Handle, scale: float, in_colour: bool) -> PagePicture:
    scale = min(scale, _MOST_PIXELS / max(page.get_size()))
    with closing(page.render(scale, rev_byteorder=True)) as bitmap:
        pixels = bitmap.to_numpy()[..., slice(0, 3) if in_colour else slice(1, 2)].copy()
    return PagePicture(pixels, scale, Box(*page.get_bbox()), page.get_rotation() // 90)


def _is_covered(word: Word, picture: PagePicture) -> bool:
    """Whether it is cropped off, or under a box. Other scripts may also be blank for want of a font."""
    upright = word.box.turned(word.quarters)
    inset = 0.3 * upright.height
    middle = upright._replace(bottom=upright.bottom + inset, top=upright.top - inset).turned(-word.quarters)
    colour = picture.flat_colour(middle)
    if colour is None or not any(map(str.isalnum, word.text)):
        return False
    return colour < _DARK or (word.text.isascii() and not word.is_invisible)


def _text_of(directions: Sequence[Sequence[Word]], notes: Sequence[str]) -> tuple[str, list[tuple[int, Word]]]:
    parts = []
    placed = []
    offset = 0
    for words in directions:
        for word, gap in zip(words, gaps_after(words), strict=True):
            placed.append((offset, word))
            parts.append(word.text + gap)
            offset += len(parts[-1])
    text = "".join(parts)
    printed = f" {' '.join(text.split())} "
    unprinted = ["\n".join(note.strip().splitlines()) for note in notes if f" {' '.join(note.split())} " not in printed]
    return (text + "\n\n".join(filter(None, unprinted))).rstrip("\n"), placed


@contextmanager
def _read_page(document: Handle, number: int, scale: float | None) -> Iterator[Page]:
    """It is drawn first, since flattening, which makes text of its annotations, may lose some of them."""
    raw = require("pypdfium2.raw")
    with ExitStack() as stack:
        page = stack.enter_context(closing(document[number]))
        picture = _rendered(page, 1, in_colour=False)
        shown_at_scale = _rendered(page, scale, in_colour=True) if scale else picture
        notes, undrawn = _annotations(page)
        if raw.FPDFPage_GetAnnotCount(page):
            page.set_mediabox(*picture.crop)  # Flattening forgets the boxes that a page inherits.
            page.set_cropbox(*picture.crop)
            raw.FPDFPage_Flatten(page, raw.FLAT_NORMALDISPLAY)
            page.close()
            page = stack.enter_context(closing(document[number]))
        directions = words_of(page, stack)
        shown = [[word for word in words if not _is_covered(word, picture)] for words in directions]
        text, placed = _text_of(shown, notes)
        has_covered_words = len(placed) < sum(map(len, directions))
        yield Page(text, placed, has_covered_words, shown_at_scale, list(_pictures(page.raw)), undrawn)


@contextmanager
def reading(content: bytes, source: str, scale: float | None = None) -> Iterator[Iterator[Page]]:
    """The pages of a PDF, each of whose glyphs can be asked for until the next page is read.

    With a `scale`, in pixels a point, their pictures are in colour. Their text does not depend on it.
    """

    def pages() -> Generator[Page]:
        for number in range(len(document)):
            with _read_page(document, number, scale) as page:
                yield page

    pdfium = require("pypdfium2")
    with _ONE_THREAD, refusing_damage(source, "PDF"), closing(pdfium.PdfDocument(content)) as document:
        if len(document) > MAX_PAGES:
            raise DataError(source, None, f"it is over the limit of {MAX_PAGES:,} pages; split it.")
        document.init_forms()
        if document.formenv:
            require("pypdfium2.raw").FPDF_RemoveFormFieldHighlight(document.formenv)
        with closing(pages()) as each:
            yield each


def page_list(numbers: Sequence[int]) -> str:
    return ", ".join(map(str, numbers[:_PAGES_NAMED])) + " and more" * (len(numbers) > _PAGES_NAMED)


def extract(content: bytes, source: str, encoding: str) -> Extracted:
    texts = []
    scans = []
    left_out = []
    with reading(content, source) as pages:
        for number, page in enumerate(pages, 1):
            texts.append(page.text)
            scans += [number] * bool(page.is_unread)
            left_out += [PICTURES] * bool(page.pictures) + [_COVERED] * page.has_covered_words
    if not any(texts):
        raise DataError(source, None, "it has no text, so it may be a scan; run it through OCR first.")
    return Extracted(PAGE_END.join(texts), [f"the scanned page(s) {page_list(scans)}"] * bool(scans), left_out)
