"""Files as lines of text, within stated limits."""

import codecs
import gzip
import io
import re
import sys
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import IO

from .problems import DataError

MAX_LINE = 20_000_000  # characters
MAX_JSON = 200_000_000  # characters, in a .json file that is one value
MAX_TEXT = 5_000_000  # characters
MAX_WORDS = 1_000_000  # in one sentence
MAX_LABELS = 2_000

_UNDECODED = re.compile("[\udc80-\udcff]")


def suffix_of(path: str) -> str:
    return Path(path.lower().removesuffix(".gz")).suffix


def read_lines(
    path: str, encoding: str, limit: int = MAX_LINE, newline: str | None = None
) -> Iterator[tuple[int, str]]:
    """Numbered lines, with their ends, of a file, a `.gz`, or `-` for standard input."""
    try:
        codec = codecs.lookup(encoding).name
    except LookupError:
        raise DataError(path, None, f"unknown --encoding {encoding!r}; try utf-8, cp1252 or utf-16.") from None
    opener = gzip.open if path.lower().endswith(".gz") else open
    raw: IO[bytes] = sys.stdin.buffer if path == "-" else opener(path, "rb")  # type: ignore[assignment]
    number = 0
    with io.TextIOWrapper(raw, "utf-8-sig" if codec == "utf-8" else codec, "surrogateescape", newline) as text:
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
        except (gzip.BadGzipFile, EOFError, zlib.error) as error:
            raise DataError(path, number + 1, f"the gzip data is damaged ({error}); compress it again.") from None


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
