"""Which kind of document a file is, by its first bytes or else by its name."""

import re
from contextlib import suppress
from pathlib import PurePath

from ..problems import DataError
from . import mail, pdf, web_page, word, workbook
from .charsets import decoded
from .contract import OLE, Extracted

PDF = "a PDF"
WORD = "a Word file"
HTML = "an HTML page"
MAIL = "an e-mail"
WORKBOOK = "a workbook"
HEAD_BYTES = 8192
SUFFIXES = {".pdf": PDF, ".docx": WORD, ".html": HTML, ".htm": HTML, ".xhtml": HTML, ".eml": MAIL, ".mbox": MAIL}
SUFFIXES |= {".mht": MAIL, ".mhtml": MAIL, ".xlsx": WORKBOOK, ".xlsm": WORKBOOK, ".xls": WORKBOOK}
_PAGE = re.compile(rb"(\xef\xbb\xbf)?\s*(<\?xml[^>]*>\s*)?<(!doctype html|html[\s>])", re.IGNORECASE)
_MIME = re.compile(
    rb"(\xef\xbb\xbf)?(From .*\n)?([\w-]+:.*\n([ \t]+\S.*\n)*)*(MIME-Version|Content-Transfer-Encoding):", re.IGNORECASE
)
_SAVE_AS = "save it as .docx, .xlsx, .eml or PDF"
# Files that no --encoding makes into text.
_NOT_TEXT = {
    b"%PDF-": "a PDF; name its file, and give no --format",
    b"{\\rtf": f"RTF; {_SAVE_AS}",
    OLE: f"an older Office file, or has a password; {_SAVE_AS}",
    b"PK\x03\x04": f"a zipped file; give it its usual ending, or {_SAVE_AS}",
    b"\x1f\x8b\x08": "compressed; give its name the ending .gz",
    **dict.fromkeys(
        [b"\x89PNG", b"\xff\xd8\xff", b"GIF89a", b"II*\0", b"MM\0*"], "a picture; run it through OCR first"
    ),
}


def why_not_text(head: bytes) -> str | None:
    return next((f"this is binary: it is {why}." for start, why in _NOT_TEXT.items() if head.startswith(start)), None)


def kind_of(name: str, head: bytes) -> str | None:
    """Return the kind of document that a file is, or None if it is none."""
    if head.startswith(b"%PDF-"):
        return PDF
    if _PAGE.match(head):
        return HTML
    return MAIL if _MIME.match(head) else SUFFIXES.get(PurePath(name.lower().removesuffix(".gz")).suffix)


def extract(kind: str, content: bytes, source: str, encoding: str) -> Extracted:
    def attached(file: bytes, name: str, called: str) -> Extracted:
        with suppress(DataError):
            if own := kind_of(name, file[:HEAD_BYTES]):
                return extract(own, file, source, encoding)
            if name.lower().endswith((".txt", ".csv", ".tsv")):
                return Extracted(decoded(file, None, source, encoding).replace("\r\n", "\n"))
        return Extracted("", [called])

    if kind in (MAIL, WORD):
        return {MAIL: mail, WORD: word}[kind].extract(content, source, encoding, attached)
    return {PDF: pdf, HTML: web_page, WORKBOOK: workbook}[kind].extract(content, source, encoding)
