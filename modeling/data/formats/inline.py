"""Texts with inline tags, one a line: `<author> A. Cau. </author> <date> 1992. </date>`."""

import html
import re
from collections.abc import Iterator

from ..documents import Sentence
from ..marks import Mark
from ..problems import DataError
from ..text_files import check_text, read_lines
from .contract import Claim, Entry, Format, ReadOptions, Sample

TAG = re.compile(r"<(/?)([^\W\d][\w.-]{0,80})>")


def read_inline(path: str, options: ReadOptions) -> Iterator[Entry]:
    for number, line in read_lines(path, options.encoding):
        if not line.strip():
            continue
        check_text(line, path, number)
        parts = TAG.split(line.rstrip("\n"))  # text, slash, name, text, …
        stretches = [
            re.sub(r"&(?:amp|lt|gt|quot);", lambda match: html.unescape(match[0]), part) for part in parts[::3]
        ]
        text, at = "".join(stretches), 0
        opened: list[tuple[str, int]] = []
        marks: list[Mark] = []
        for stretch, slash, name in zip(stretches, parts[1::3], parts[2::3], strict=False):
            at += len(stretch)
            if not slash:
                opened.append((name, at))
            elif opened and opened[-1][0].casefold() == name.casefold():
                name, start = opened.pop()
                inner = text[start:at]
                start += len(inner) - len(inner.lstrip())  # Spaces inside the tags are only layout.
                marks.append(Mark(start, start + len(inner.strip()), name, number))
            else:
                problem = f"close <{opened[-1][0]}> first" if opened else "open it, or remove it"
                raise DataError(path, number, f"</{name}> closes nothing; {problem}.")
        if opened:
            raise DataError(path, number, f"<{opened[-1][0]}> is never closed; close it on the same line.")
        # Tags that stand apart show a text that is already cut into words.
        apart = len(parts) > 1 and all(part == "" or (part[0] + part[-1]).isspace() for part in stretches[1:-1])
        rule = options.word_rule or ("spaces" if apart else "standard")
        yield Entry(Sentence.from_text(text, marks, rule, path, number, keep_apart=True), "inline")


def _has_tags(sample: Sample) -> Claim:
    tagged = any(re.search(r"<([^\W\d][\w.-]{0,80})>.*</\1>", line, re.IGNORECASE) for line in sample.lines)
    return Claim.SHAPE if tagged and sample.options.tagged else Claim.NONE


FORMATS = [Format("inline", read_inline, recognises=_has_tags)]
