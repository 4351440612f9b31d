"""The texts that a table only names: by a file's path or name, by `FILE:LINE`, or by the id of a record."""

import re
from collections.abc import Collection, Iterator
from dataclasses import replace
from functools import cached_property
from pathlib import Path

from ..problems import DataError, quote
from ..text_files import document_kind, files_in, is_file, suffix_of
from .contract import Entry, ReadOptions, Unread
from .json_files import read_json
from .raw_text import read_document, read_texts
from .text_tables import text_table

_AT_LINE = re.compile(r"(.+):(\d{1,9})")
_RECORDS = (".csv", ".tsv", ".json", ".jsonl", ".ndjson")


class MissingText(DataError):
    """A table names a text that is not there."""


class NamedTexts:
    """It looks in `options.documents`, from the working folder, and in and below the table's own folder."""

    def __init__(self, table: str, options: ReadOptions) -> None:
        self.table = table
        self.folder = Path(table).parent.parent if is_file(str(Path(table).parent)) else Path(table).parent
        self.options = ReadOptions(encoding=options.encoding, tagged=False, unread=Unread())
        self.given = options.documents
        self.by_line: dict[tuple[str, str], dict[int, str]] = {}

    def _entries(self, file: str, unit: str) -> Iterator[Entry]:
        options = replace(self.options, unit=unit)
        if kind := document_kind(file):
            return read_document(file, kind, options)
        if suffix_of(file) in _RECORDS:
            return text_table(file, options) or iter(()) if suffix_of(file)[-2:] == "sv" else read_json(file, options)
        return read_texts(file, options)

    @cached_property
    def _by_name(self) -> dict[str, list[str]]:
        """List each file under its name, with and without the ending."""
        found: dict[str, list[str]] = {}
        for root in self.given or [str(self.folder)]:
            inside = files_in(root)
            for file in [root] if inside is None else [f"{root}/{name}" for name in inside]:
                for name in {Path(file).name.casefold(), Path(file).stem.casefold()}:
                    found.setdefault(name, []).append(file)
        return found

    @cached_property
    def _by_id(self) -> dict[str, str]:
        tables = (file for file in self.given if suffix_of(file) in _RECORDS)
        return {str(one.id): one.sentence.text for file in tables for one in self._entries(file, "line")}

    def report(self) -> None:
        """Count, in a line for each kind, what was left out of the documents that have been read."""
        assert self.options.unread is not None
        self.options.unread.report()

    def file_of(self, name: str, line: int) -> str | None:
        name = name.strip().replace("\\", "/")
        if not name or len(name) > 250 or "\0" in name:
            return None
        for file in (*(f"{root}/{name}" for root in self.given), str(self.folder / name), name):
            if is_file(file):
                return file
        found = self._by_name.get(Path(name).name.casefold(), [])
        if len(found) > 1:
            raise DataError(self.table, line, f"{quote(name)} could be {found[0]} or {found[1]}; give its path.")
        return found[0] if found else None

    def _by_line(self, file: str, unit: str) -> dict[int, str]:
        if (file, unit) not in self.by_line:
            self.by_line[file, unit] = {one.sentence.line_of(0): one.sentence.text for one in self._entries(file, unit)}
        return self.by_line[file, unit]

    def neighbours(self, names: Collection[str], unit: str) -> Iterator[dict[str, str]]:
        """For each file that `names` may be in, all its texts by their names, in order."""
        for name in dict.fromkeys(place[1] for place in map(_AT_LINE.fullmatch, names) if place):
            if file := self.file_of(name, 0):
                yield {f"{name}:{at}": text for at, text in self._by_line(file, unit).items() if text.strip()}
        yield self._by_id

    def texts(self, name: str, line: int) -> list[str]:
        """What it may stand for: `FILE:LINE` is a line, or the paragraph that starts there."""
        if name in self._by_id:
            return [self._by_id[name]]
        if (file := self.file_of(name, line)) and suffix_of(file) not in _RECORDS:
            return [entry.sentence.text for entry in self._entries(file, "file")]
        place = _AT_LINE.fullmatch(name.strip())
        if place and (file := self.file_of(place[1], line)):
            found = (self._by_line(file, unit).get(int(place[2])) for unit in ("line", "paragraph"))
            if texts := [text for text in found if text is not None]:
                return texts
        fix = "put the documents beside the table, or name their folder with --documents"
        raise MissingText(
            self.table, line, f"it has only the name of its text, {quote(name)}, which is not found; {fix}."
        )
