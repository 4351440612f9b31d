"""brat's stand-off files: NAME.ann beside NAME.txt."""

import re
from collections.abc import Iterator
from pathlib import Path

from ..documents import Sentence
from ..marks import Mark, agrees, from_utf16
from ..problems import DataError, Repair, quote
from ..text_files import MAX_TEXT, read_lines, read_text
from .contract import Entry, Format, ReadOptions

_SPAN = re.compile(r"T\S*\s+(\S+)\s+(\d{1,12} \d{1,12}(?:;\d{1,12} \d{1,12})*)(?:\s(.*))?")
_OTHER = re.compile(r"(?:[REAMN]\S*|#.*|\*)\s")  # Relations, events, attributes, normalisations, notes.


def read_brat(path: str, options: ReadOptions) -> Iterator[Entry]:
    text_path = Path(path).with_suffix(".txt")
    if not text_path.is_file():
        raise DataError(path, None, f"its text is missing; put {text_path.name} beside it.")
    marks, repairs = [], []
    for number, line in read_lines(path, options.encoding):
        if not line.strip() or _OTHER.match(line.lstrip()):
            continue
        match = _SPAN.fullmatch(line.strip())
        if not match:
            raise DataError(
                path, number, f"{quote(line)} is no brat annotation; write 'T1<tab>Type start end<tab>text'."
            )
        offsets = [int(offset) for offset in re.split("[ ;]", match[2])]
        if len(offsets) > 2:
            repairs.append(Repair(path, number, "discontinuous span", f"{quote(match[3])} takes in its gaps"))
            marks.append(Mark(min(offsets), max(offsets), match[1], number))
        else:
            marks.append(Mark(offsets[0], offsets[1], match[1], number, match[3]))

    # Offsets count a CRLF as one character or two, and an emoji too, by what wrote them. The quoted texts tell.
    stored = read_text(str(text_path), options.encoding, MAX_TEXT, newline="")
    readings = [
        (text, own)
        for text in (stored, stored.replace("\r\n", "\n"))
        for own in (marks, list(map(from_utf16(text), marks)))
    ]
    text, marks = max(readings, key=lambda reading: sum(agrees(mark, reading[0]) for mark in reading[1]))
    yield Entry(Sentence.from_text(text, marks, options.rule, path, 1), "brat", repairs=repairs, id=text_path.stem)


FORMATS = [Format("brat", read_brat, (".ann",))]
