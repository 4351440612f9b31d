"""Where the redacted copies of files go. A copy is as private as its original, and its name is redacted too."""

import os
from collections.abc import Iterable, Sequence
from pathlib import Path

from ..data.text_files import document_kind, suffix_of

_GROUP = 0o070
_OTHERS = 0o007


def shared_mode(sources: Iterable[str], output: Path) -> int:
    """The permissions for an output that nobody may read who could not read all of its sources."""
    mode = 0o666
    open_to_both = set(output.resolve().parents)
    for source in sources:
        file = next((one for one in (Path(source), *Path(source).parents) if one.is_file()), None)  # Or its archive.
        mode &= file.stat().st_mode | 0o600 if file else mode
        for folder in set(file.resolve().parents) - open_to_both if file else ():
            for who, may_enter in ((_GROUP, 0o010), (_OTHERS, 0o001)):
                mode &= 0o777 if folder.stat().st_mode & may_enter else ~who
    return mode


class Copies:
    def __init__(self, sources: Sequence[str], folder: Path, resumes: bool) -> None:
        self.folder = folder
        self.resumes = resumes
        self.base = os.path.commonpath([Path(os.path.abspath(file)).parent for file in sources])
        self.sources = {Path(source).resolve() for source in sources}
        self.taken: set[str] = set()
        for source in sources:
            self._refuse_replacing(self._named(self.name_of(source), source, as_pdf=False))

    def name_of(self, source: str) -> str:
        """Its path below the folder of all the sources, without its ending."""
        return str(Path(os.path.relpath(source, self.base).removesuffix(".gz")).with_suffix(""))

    def _named(self, name: str, source: str, as_pdf: bool) -> Path:
        """A copy that is no longer in its original's format has `.txt` after that ending."""
        ending = Path(source.removesuffix(".gz")).suffix
        is_converted = not as_pdf and (document_kind(source) or suffix_of(source) in (".csv", ".tsv"))
        return self.folder / (
            name + ending + ".txt" * bool(is_converted) + ".gz" * (source.endswith(".gz") and not as_pdf)
        )

    def _refuse_replacing(self, path: Path) -> None:
        if path.resolve() in self.sources or (os.path.lexists(path) and not self.resumes):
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
        return path
