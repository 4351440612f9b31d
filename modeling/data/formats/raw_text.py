"""Plain text and documents that nobody has annotated. A text is a line, a paragraph or the whole file."""

import io
import logging
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import groupby

from ..documents import Sentence
from ..extractors import kinds
from ..extractors.contract import MAX_BYTES, Extracted
from ..text_files import MAX_TEXT, check_text, read_bytes, read_lines, read_text
from .contract import Entry, Format, ReadOptions

logger = logging.getLogger(__name__)

UNITS = ("line", "paragraph", "file")
_Texts = Iterator[tuple[int, str]]  # Each with the line on which it starts.


def unannotated(text: str, path: str, line: int, options: ReadOptions) -> Entry:
    return Entry(Sentence.from_text(text, None, options.rule, path, line), "text")


def _paragraphs(numbered: Iterable[tuple[int, str]], path: str) -> _Texts:
    for filled, lines in groupby(numbered, lambda line: bool(line[1].strip())):
        text = ""
        first = 0
        for number, line in lines if filled else ():
            text = text + line
            first = first or number
            check_text(text, path, first)
        if filled:
            yield first, text.rstrip("\r\n")


def read_texts(path: str, options: ReadOptions) -> Iterator[Entry]:
    """Line ends inside a text stay as they are in the file, so that offsets index it."""
    if options.unit == "file":
        yield replace(unannotated(read_text(path, options.encoding, MAX_TEXT, ""), path, 1, options), id=path)
    elif options.unit == "paragraph":
        for number, text in _paragraphs(read_lines(path, options.encoding, newline=""), path):
            yield unannotated(text, path, number, options)
    else:
        for number, line in read_lines(path, options.encoding):
            yield unannotated(line.rstrip("\n"), path, number, options)


def extracted_entries(text: str, path: str, options: ReadOptions, paged: bool = False) -> Iterator[Entry]:
    """Lines are numbered through the whole text. No line or paragraph goes on over the end of a page."""

    def entry(own: str, line: int, page: int) -> Entry:
        sentence = unannotated(own, path, line, options).sentence
        raw = sentence.raw and replace(sentence.raw, extracted=True, page=page if paged else None)
        return Entry(replace(sentence, raw=raw), "text")

    unit = options.unit or options.document_unit
    if unit == "file":
        yield replace(entry(text, 1, 1), id=path)
        return
    first_line = 1
    for page, on_page in enumerate(text.split("\f"), 1):
        lines = enumerate(io.StringIO(on_page), first_line)
        texts = _paragraphs(lines, path) if unit == "paragraph" else lines
        yield from (entry(own.rstrip("\n"), line, page) for line, own in texts if own.strip())
        first_line += on_page.count("\n")


def tell_of_the_rest(found: Extracted, path: str, options: ReadOptions) -> None:
    """Name what did not become text."""
    if found.unread:
        problem = f"{path}: the rest is read, but not {' or '.join(dict.fromkeys(found.unread))}."
        options.unread.add(path, problem) if options.unread else logger.warning("%s", problem)
    for what in dict.fromkeys(found.left_out):
        if options.unread:
            options.unread.left_out.setdefault(what, []).append(path)
        else:
            logger.info("Left out of %s: %s.", path, what)


def read_document(path: str, kind: str, options: ReadOptions) -> Iterator[Entry]:
    found = kinds.extract(kind, read_bytes(path, MAX_BYTES), path, options.encoding)
    tell_of_the_rest(found, path, options)
    return extracted_entries(found.text, path, options, paged=kind == kinds.PDF)


FORMATS = [Format("text", read_texts)]
