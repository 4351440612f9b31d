"""PubTator: `ID|t|title` and `ID|a|abstract`, then a row for each mention. Its relations are not read."""

import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import chain

from ..marks import Mark
from ..problems import DataError, quote
from ..text_files import read_lines
from .contract import Claim, Entry, Format, ReadOptions, Sample
from .offsets import Texts

_TEXT = re.compile(r"([^\s|]+)\|([tTaA])\|(.*)", re.DOTALL)


def _read(path: str, options: ReadOptions) -> Iterator[Entry]:
    texts = Texts(path, options, "pubtator")
    name = ""
    first = 0
    parts: list[str] = []
    marks: list[Mark] = []
    for number, line in chain(read_lines(path, options.encoding), [(0, "\0|t|")]):
        match = _TEXT.fullmatch(line.rstrip("\n"))
        cells = line.rstrip("\n").split("\t")
        if match:
            if parts and (match[1] != name or match[2] in "tT"):
                yield replace(texts.entry("\n".join(parts), marks, first), id=name)
                parts = []
                marks = []
            name = match[1]
            first = first if parts else number
            parts.append(match[3])
        elif not line.strip() or (cells[0] == name and len(cells) > 3 and not cells[1].isdecimal()):
            continue
        elif (
            cells[0] == name
            and len(cells) > 4
            and cells[4].strip()
            and re.fullmatch(r"\d{1,9} \d{1,9}", " ".join(cells[1:3]))
        ):
            marks.append(Mark(int(cells[1]), int(cells[2]), cells[4].strip(), number, cells[3] or None))
        else:
            fix = "write the id, start, end, text and type, apart by tabs"
            raise DataError(path, number, f"{quote(line)} is no mention of the text above it; {fix}.")


def _has_title(sample: Sample) -> Claim:
    titles = (match for line in sample.lines[:20] if (match := _TEXT.fullmatch(line)) and match[2] in "tT")
    others = [line.partition("|")[0].partition("\t")[0] for line in sample.lines]
    return Claim.SURE if any(others.count(match[1]) > 1 for match in titles) else Claim.NONE


FORMATS = [Format("pubtator", _read, (".pubtator",), _has_title)]
