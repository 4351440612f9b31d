"""Where the redacted copies of files go. A copy is as private as its original, and its name is redacted too."""

import json
import os
import stat
import sys
from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path

from ..data.extractors.kinds import SUFFIXES
from ..data.formats import known_formats
from ..data.text_files import document_kind, suffix_of

_TEXT_ENDINGS = (".txt", ".text", ".md", ".rst", ".log", ".tex", ".srt", ".vtt")
_WRITTEN = "copies"  # In the folder of a job's parts, the list of the copies that it has begun.


def _new_group(output: Path) -> int:
    """The group that a new file there will have."""
    folder = next(one for one in output.resolve().parents if one.exists()).stat()
    return os.getegid() if sys.platform == "linux" and not folder.st_mode & stat.S_ISGID else folder.st_gid


def _allowed(path: Path, right: int, group: int) -> tuple[bool, bool]:
    """Whether all of `group`, and all others, have a right. Strangers to the path's own group may be in either."""
    status = path.stat()
    by_group, by_others = bool(status.st_mode & right << 3), bool(status.st_mode & right)
    return (by_group, by_others) if status.st_gid == group else (by_group and by_others,) * 2


def shared_mode(sources: Iterable[str], output: Path) -> int:
    """The permissions for an output that nobody may read who could not read all of its sources."""
    mode = 0o666
    group = _new_group(output)
    open_to_both = set(output.resolve().parents)
    for source in sources:
        file = next((one for one in (Path(source), *Path(source).parents) if one.is_file()), None)  # Or its archive.
        if file is None:
            continue
        mode &= file.stat().st_mode | 0o600
        folders = set(file.resolve().parents) - open_to_both
        for path, right in ((file, stat.S_IROTH), *((folder, stat.S_IXOTH) for folder in folders)):
            by_group, by_others = _allowed(path, right, group)
            mode &= stat.S_IRWXU | stat.S_IRWXG * by_group | stat.S_IRWXO * by_others
    return mode


def _ending(source: str) -> str:
    """Empty unless it names a kind of file. What follows the dot in `Mara.Voss` is part of the name."""
    known = {*SUFFIXES, *_TEXT_ENDINGS, *(ending for one in known_formats().values() for ending in one.suffixes)}
    ending = Path(source.removesuffix(".gz")).suffix
    return ending if ending.lower() in known else ""


class Copies:
    """`parts` is the folder in which an interrupted job has listed its copies. Only those are replaced."""

    def __init__(self, sources: Sequence[str], folder: Path, parts: Path) -> None:
        self.folder = folder
        self.written = parts / _WRITTEN
        self.base = os.path.commonpath([Path(os.path.abspath(file)).parent for file in sources])
        self.sources = {Path(source).resolve() for source in sources}
        self.taken: set[str] = set()
        earlier = set(self._earlier())
        for path in (self._named(self.name_of(source), source, as_pdf=False) for source in sources):
            if path not in earlier or path.resolve() in self.sources:
                self._refuse_replacing(path)

    def _earlier(self) -> list[Path]:
        lines = self.written.read_text("ascii").splitlines() if self.written.exists() else []
        return [self.folder / json.loads(line) for line in lines if line.endswith('"')]

    def remove_earlier(self) -> None:
        """They are all written again, and under stricter rules they may get other names."""
        for path in self._earlier():
            if path.resolve() not in self.sources:
                path.unlink(missing_ok=True)
            for folder in path.relative_to(self.folder).parents[:-1]:  # A folder's name may be somebody's too.
                with suppress(OSError):
                    (self.folder / folder).rmdir()
        self.finish()

    def finish(self) -> None:
        self.written.unlink(missing_ok=True)

    def name_of(self, source: str) -> str:
        """Return a source's path below the folder of all the sources, without its ending."""
        return os.path.relpath(source, self.base).removesuffix(".gz").removesuffix(_ending(source))

    def _named(self, name: str, source: str, as_pdf: bool) -> Path:
        """A copy that is no longer in its original's format has `.txt` after that ending."""
        is_converted = not as_pdf and (document_kind(source) or suffix_of(source) in (".csv", ".tsv"))
        return self.folder / (
            name + _ending(source) + ".txt" * bool(is_converted) + ".gz" * (source.endswith(".gz") and not as_pdf)
        )

    def _refuse_replacing(self, path: Path) -> None:
        if os.path.lexists(path):
            raise ValueError(f"{path} exists already; name another --output_dir.")

    def path_of(self, redacted_name: str, source: str, as_pdf: bool) -> Path:
        """Names that have become the same get a number."""
        path = self._named(redacted_name, source, as_pdf)
        number = 1
        while str(path).casefold() in self.taken:
            number += 1
            path = self._named(f"{redacted_name}-{number}", source, as_pdf)
        if not Path(os.path.abspath(path)).is_relative_to(os.path.abspath(self.folder)):
            raise ValueError(f"The copy of {source} would lie outside --output_dir; unpack that archive yourself.")
        self._refuse_replacing(path)
        self.taken.add(str(path).casefold())
        with self.written.open("a", encoding="ascii") as file:
            file.write("\n" + json.dumps(str(path.relative_to(self.folder))))
        return path
