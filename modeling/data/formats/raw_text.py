"""Files of plain text that nobody has annotated. A text is a line, a paragraph or the whole file."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import groupby

from ..documents import Sentence
from ..text_files import MAX_TEXT, check_text, read_lines, read_text
from .contract import Entry, Format, ReadOptions

UNITS = ("line", "paragraph", "file")


def unannotated(text: str, path: str, line: int, options: ReadOptions) -> Entry:
    return Entry(Sentence.from_text(text, None, options.rule, path, line), "text")


def _paragraphs(path: str, options: ReadOptions) -> Iterator[Entry]:
    for filled, lines in groupby(read_lines(path, options.encoding, newline=""), lambda line: bool(line[1].strip())):
        text, first = "", 0
        for number, line in lines if filled else ():
            text, first = text + line, first or number
            check_text(text, path, first)
        if filled:
            yield unannotated(text.rstrip("\r\n"), path, first, options)


def read_texts(path: str, options: ReadOptions) -> Iterator[Entry]:
    """Line ends inside a text stay as they are in the file, so that offsets index it."""
    if options.unit == "file":
        yield replace(unannotated(read_text(path, options.encoding, MAX_TEXT, ""), path, 1, options), id=path)
    elif options.unit == "paragraph":
        yield from _paragraphs(path, options)
    else:
        for number, line in read_lines(path, options.encoding):
            yield unannotated(line.rstrip("\n"), path, number, options)


FORMATS = [Format("text", read_texts)]
