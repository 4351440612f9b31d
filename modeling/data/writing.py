"""Rows → a file in any format that can be written."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice
from typing import IO

from .documents import Document, sentences_of
from .formats import known_formats
from .formats.contract import Row


def rows_of(documents: Sequence[Document], format: str) -> Iterator[Row]:
    """Documents are marked unless the format's own reading gives the same ones."""
    marked = len(documents) > 1 if format == "conll" else any(len(one.sentences) > 1 for one in documents)
    levels = max((len(one.levels()) for one in sentences_of(documents) if one.nested and one.inner), default=1)
    return (
        Row(one, document=at if marked else None, levels=levels)
        for at, own in enumerate(documents)
        for one in own.sentences
    )


def render(rows: Iterable[Row], format: str, scheme: str = "bio", document: int | None = None) -> Iterator[str]:
    """Yield each row as text. `document` is that of the row before these."""
    write_row = known_formats()[format].write
    assert write_row is not None
    for row in rows:
        yield write_row(row, scheme, row.document not in (None, document))
        document = row.document


def framed(texts: Iterable[str], format: str, levels: int = 1) -> Iterator[str]:
    """Rendered rows, with so many levels of nesting, as a whole file."""
    if format in known_formats() and (heading := known_formats()[format].heading):
        yield heading(levels)
    if format not in known_formats() or not known_formats()[format].one_list:
        yield from texts
        return
    opening = "[\n"
    for line in (line for text in texts for line in text.split("\n") if line):
        yield opening + line
        opening = ",\n"
    yield "[]\n" if opening == "[\n" else "\n]\n"


def write(rows: Iterable[Row], format: str, file: IO[str], scheme: str = "bio") -> None:
    rows = iter(rows)
    first = list(islice(rows, 1))
    file.writelines(framed(render(chain(first, rows), format, scheme), format, first[0].levels if first else 1))
