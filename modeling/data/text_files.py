"""Files, also inside a `.gz` or a `.zip`, as lines of text, within stated limits.

A sheet of a workbook is a CSV file, with a path such as `parties.xlsx/Sheet1`.
"""

import codecs
import csv
import gzip
import io
import lzma
import re
import sys
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache
from pathlib import Path
from typing import IO

from .extractors import kinds, workbook
from .extractors.contract import MAX_BYTES
from .problems import DataError, quote

MAX_LINE = 20_000_000  # characters
MAX_JSON = 200_000_000  # characters, in a .json file that is one value
MAX_TEXT = 5_000_000  # characters
MAX_WORDS = 1_000_000  # in one sentence
MAX_LABELS = 2_000
MAX_XML = 100_000_000  # bytes
MAX_ZIP = 1_000_000_000  # bytes, unpacked
MAX_ZIP_FILES = 100_000

_DAMAGE = (zipfile.BadZipFile, OSError, EOFError, zlib.error, lzma.LZMAError, NotImplementedError, UnicodeError)
_UNDECODED = re.compile("[\udc80-\udcff]")


def suffix_of(path: str) -> str:
    return ".csv" if is_sheet(path) else Path(path.lower().removesuffix(".gz")).suffix


def is_sheet(path: str) -> bool:
    book = Path(path).parent
    return kinds.SUFFIXES.get(book.suffix.lower()) == kinds.WORKBOOK and is_file(str(book))


@lru_cache(maxsize=1)
def _open_workbook(path: str, stamp: object) -> dict[str, list[list[str]]]:
    return workbook.sheets_of(read_bytes(path, MAX_BYTES), path)


def _workbook(path: str) -> dict[str, list[list[str]]]:
    on_disk = next(one for one in (Path(path), *Path(path).parents) if one.exists())
    return _open_workbook(str(Path(path)), (on_disk.resolve(), on_disk.stat().st_mtime_ns))


def sheet_rows(path: str) -> list[list[str]]:
    return _workbook(str(Path(path).parent))[Path(path).name]


def sheets_in(path: str) -> list[str]:
    """The paths of a workbook's sheets; for any other file, its own."""
    return [f"{path}/{name}" for name in _workbook(path)] if document_kind(path) == kinds.WORKBOOK else [path]


def document_kind(path: str) -> str | None:
    """None for a file of text. A pipe, which can be read only once, is judged by its name."""
    if is_sheet(path):
        return None
    if path == "-" or not is_file(path):
        return kinds.kind_of(path, b"")
    with open_bytes(path) as file:
        return kinds.kind_of(path, file.read(kinds.HEAD_BYTES))


@lru_cache(maxsize=1)
def _open_archive(path: Path, changed: int) -> zipfile.ZipFile:
    try:
        archive = zipfile.ZipFile(path)
    except _DAMAGE as error:
        raise DataError(str(path), None, f"this is not a whole zip file ({error}); export it again.") from None
    if len(archive.infolist()) > MAX_ZIP_FILES or sum(one.file_size for one in archive.infolist()) > MAX_ZIP:
        limits = f"{MAX_ZIP_FILES:,} files and {MAX_ZIP:,} bytes"
        raise DataError(str(path), None, f"unpacked, it is over the limit of {limits}; unpack it yourself.")
    return archive


def _archive(path: Path) -> zipfile.ZipFile | None:
    is_zip = path.suffix.lower() == ".zip" and path.is_file()
    return _open_archive(path.resolve(), path.stat().st_mtime_ns) if is_zip else None


def _member(path: str) -> tuple[zipfile.ZipFile, str] | None:
    """Split a path such as `export.zip/all.jsonl` into its archive and its member."""
    found = (
        (archive, Path(path).relative_to(one).as_posix()) for one in Path(path).parents if (archive := _archive(one))
    )
    return next(found, None)


def is_file(path: str) -> bool:
    if is_sheet(path):
        return Path(path).name in _workbook(str(Path(path).parent))
    member = _member(path)
    return member[1] in member[0].NameToInfo if member else Path(path).is_file()


def files_in(path: str) -> list[str] | None:
    """Those of a folder or a zip file, at any depth and relative to it; None for any other file."""
    if archive := _archive(Path(path)):
        return sorted(one.filename for one in archive.infolist() if one.filename and not one.is_dir())
    if Path(path).is_dir():
        return [file.relative_to(path).as_posix() for file in sorted(Path(path).rglob("*")) if file.is_file()]
    return None


def _opened(path: str, member: tuple[zipfile.ZipFile, str] | None) -> IO[bytes]:
    if is_sheet(path):
        csv.writer(text := io.StringIO(), lineterminator="\n").writerows(sheet_rows(path))
        return io.BytesIO(text.getvalue().encode())
    if member is None:
        return sys.stdin.buffer if path == "-" else Path(path).open("rb")
    archive, name = member
    if name not in archive.NameToInfo or archive.getinfo(name).flag_bits & 1:
        raise DataError(path, None, "it has a password or an odd name in the zip file; unpack that yourself.")
    return archive.open(name)


@contextmanager
def open_bytes(path: str) -> Iterator[IO[bytes]]:
    member = _member(path)
    packing = "gzip" if path.lower().endswith(".gz") else "zip" if member else None
    try:
        with _opened(path, member) as file:
            yield gzip.GzipFile(fileobj=file) if packing == "gzip" else file  # type: ignore[misc]
    except _DAMAGE as error:
        if packing is None:
            raise
        problem = f"the {packing} data is damaged ({quote(str(error))}); compress it again."
        raise DataError(path, None, problem) from None


def read_bytes(path: str, limit: int) -> bytes:
    with open_bytes(path) as file:
        content = file.read(limit + 1)
    if len(content) > limit:
        raise DataError(path, None, f"the file is over the limit of {limit:,} bytes; split it.")
    return content


def read_lines(
    path: str, encoding: str, limit: int = MAX_LINE, newline: str | None = None
) -> Iterator[tuple[int, str]]:
    """Numbered lines, with their ends, of a file, a `.gz`, or `-` for standard input."""
    try:
        codec = codecs.lookup("utf-8" if is_sheet(path) else encoding).name
    except LookupError:
        raise DataError(path, None, f"unknown --encoding {encoding!r}; try utf-8, cp1252 or utf-16.") from None
    number = 0
    codec_with_mark = "utf-8-sig" if codec == "utf-8" else codec
    with open_bytes(path) as raw, io.TextIOWrapper(raw, codec_with_mark, "surrogateescape", newline) as text:
        if why := kinds.why_not_text(raw.peek(8) if hasattr(raw, "peek") else b""):
            raise DataError(path, None, why)
        try:
            while line := text.readline(limit + 1):
                number += 1
                if "\0" in line or (not line.isascii() and _UNDECODED.search(line)):
                    raise UnicodeError
                if len(line) > limit:
                    raise DataError(path, number, f"the line is over the limit of {limit:,} characters; split it.")
                yield number, line
        except UnicodeError:
            problem = f"this is binary, or not {codec.upper()} text; save it as UTF-8, or name its --encoding."
            raise DataError(path, max(number, 1), problem) from None


def read_text(path: str, encoding: str, limit: int, newline: str | None = None) -> str:
    text = io.StringIO(newline="")
    for number, line in read_lines(path, encoding, limit, newline):
        text.write(line)
        if text.tell() > limit:
            raise DataError(path, number, f"the file is over the limit of {limit:,} characters; split it.")
    return text.getvalue()


def check_text(text: str, source: str, line: int) -> None:
    if len(text) > MAX_TEXT:
        raise DataError(source, line, f"the text is over the limit of {MAX_TEXT:,} characters; split it.")
