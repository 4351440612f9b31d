"""What an extractor gives, and the limits that all of them keep."""

import importlib
import io
import zipfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from types import ModuleType
from typing import NamedTuple

from ..problems import DataError, quote

MAX_BYTES = 500_000_000  # Of a document's file.
MAX_UNPACKED = 200_000_000  # Bytes of XML in a Word file or a workbook.
MAX_PAGES = 5_000
MAX_CELLS = 20_000_000  # In the rectangle of a sheet that is in use.
PICTURES = "pictures"
OLE = b"\xd0\xcf\x11\xe0"  # Starts Office's older files, and its newer ones if they have a password.


class Extracted(NamedTuple):
    text: str
    unread: Sequence[str] = ()  # The parts that may hold text and could not be read, such as a scanned page.
    left_out: Sequence[str] = ()  # What is never read, such as pictures. It is no fault.


# Extracts a file that lies inside another, given its name and what to call it if it cannot be read.
Attachments = Callable[[bytes, str, str], Extracted]


def joined(parts: Iterable[Extracted]) -> Extracted:
    """Each part becomes a block."""
    each = list(parts)
    return Extracted(
        text="\n\n".join(part.text.strip("\n") for part in each if part.text.strip()) + "\n",
        unread=[one for part in each for one in part.unread],
        left_out=[one for part in each for one in part.left_out],
    )


def require(module: str, extra: str = "documents") -> ModuleType:
    try:
        return importlib.import_module(module)
    except ImportError:
        raise ValueError(
            f"This file needs {module}: install the extra, with pip install 'localcrf[{extra}]'."
        ) from None


@contextmanager
def refusing_damage(source: str, kind: str) -> Iterator[None]:
    """The libraries' errors share no class, and one that is written in Rust may panic."""
    try:
        yield
    except (DataError, KeyboardInterrupt, SystemExit, GeneratorExit):
        raise
    except BaseException as error:
        if "password" in f"{type(error).__name__} {error}".lower():
            raise DataError(source, None, "it has a password; save a copy without one.") from None
        raise DataError(source, None, f"this is no whole {kind} ({quote(str(error))}); save it again.") from None


def office_archive(content: bytes, source: str) -> zipfile.ZipFile:
    """Refuses one that has a password, or that would unpack to too much."""
    if content.startswith(OLE):
        raise DataError(source, None, "it has a password, or an older format than its name says; save it again.")
    archive = zipfile.ZipFile(io.BytesIO(content))
    sizes = [(one.filename, one.file_size) for one in archive.infolist()]
    markup = sum(size for name, size in sizes if "/media/" not in name)
    if markup > MAX_UNPACKED or sum(size for _, size in sizes) > MAX_UNPACKED + MAX_BYTES:
        raise DataError(source, None, f"unpacked, it is over the limit of {MAX_UNPACKED:,} bytes; split it.")
    if damaged := archive.testzip():  # A part that is larger than it says fails this too.
        raise zipfile.BadZipFile(f"{damaged} is damaged")
    return archive
