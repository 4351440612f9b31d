"""brat's stand-off files: NAME.ann beside NAME.txt."""

import re
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from ..marks import Mark
from ..problems import DataError, Repair, quote
from ..text_files import MAX_TEXT, is_file, read_lines, read_text, suffix_of
from .contract import Entry, Format, ReadOptions
from .offsets import Texts

_SPAN = re.compile(r"T\S*\s+(\S+)\s+(\d{1,12} \d{1,12}(?:;\d{1,12} \d{1,12})*)(?:\s(.*))?")
_OTHER = re.compile(r"(?:[REAMN]\S*|#.*|\*)\s")  # Relations, events, attributes, normalisations, notes.


def _text_file(path: str) -> str | None:
    return str(Path(path).with_suffix(".txt")) if suffix_of(path) == ".ann" else None


def read_brat(path: str, options: ReadOptions) -> Iterator[Entry]:
    text_path = Path(path).with_suffix(".txt")
    if not is_file(str(text_path)):
        raise DataError(path, None, f"its text is missing; put {text_path.name} beside it.")
    marks = []
    repairs = []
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

    text = read_text(str(text_path), options.encoding, MAX_TEXT, newline="")
    entry = Texts(path, options, "brat").entry(text, marks, 1)
    # brat makes an empty .ann for every text that it lists.
    yield replace(entry, repairs=[*repairs, *entry.repairs], id=text_path.stem, doubtful=not marks)


FORMATS = [Format("brat", read_brat, (".ann",), by_suffix_alone=True, partner=_text_file)]
