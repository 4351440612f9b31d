"""Lists of known names, and where they occur in a text."""

import copy
import csv
import logging
import os
from collections import deque
from collections.abc import Iterator, Mapping, Sequence

from ..data.column_names import TAG_NAMES, WORD_NAMES, find_name
from ..data.problems import DataError, quote
from ..data.text_files import read_lines, sheets_in
from ..schemes import Span
from ..words import as_read, cut_words

logger = logging.getLogger(__name__)

_LONGEST = 100  # Words in a name.
_LONGEST_LINE = 100_000


def known_type(kind: str, types: Sequence[str]) -> str:
    """The model's spelling of a type."""
    same = [kind] if kind in types else [one for one in types if one.casefold() == str(kind).casefold()]
    if len(same) != 1:
        raise ValueError(f"The model has no type {quote(kind)}; it has {', '.join(types[:50])}.")
    return same[0]


def any_type(kind: str, types: Sequence[str]) -> str:
    """A type as the model spells it, or as it was given if the model lacks it."""
    if not isinstance(kind, str) or not kind.strip():
        raise ValueError(f"{quote(kind)} is no name for a type.")
    return known_type(kind, types) if kind.casefold() in map(str.casefold, types) else kind


def _cells(line: str, separator: str) -> list[str]:
    return [cell.strip() for cell in next(csv.reader([line], delimiter=separator, skipinitialspace=True))]


def _find_header(lines: Sequence[tuple[int, str]]) -> tuple[int, str, int, int] | None:
    """The header's place among the lines, its separator, and the columns of the name and the type."""
    for index, (_, line) in enumerate(lines[:20]):
        for separator in "\t,;|":
            cells = _cells(line, separator)
            name = find_name(cells, ("name", "phrase", "term", *WORD_NAMES, "entity"))
            if name and (kind := find_name(set(cells) - {name}, ("type", *TAG_NAMES))):
                return index, separator, cells.index(name), cells.index(kind)
    return None


def _name_and_type(line: str) -> tuple[str, str]:
    """With no header, the type comes last, after a tab, a comma, a semicolon, a bar or a space."""
    line = line.strip(" \t,;|")
    at = next((at for separators in ("\t", ",;|", " ") if (at := max(map(line.rfind, separators))) > 0), 0)
    name, kind = (
        (_cells(part.strip().replace("\t", " "), "\t") or [""])[0] for part in (line[:at], line[at:].lstrip(",;|"))
    )
    return name, kind


def _rows(path: str, types: Sequence[str], encoding: str) -> Iterator[tuple[str, str, int]]:
    lines = [(number, line) for number, line in read_lines(path, encoding, _LONGEST_LINE) if line.strip(" \t\n,;|")]
    lines = [(number, line.rstrip("\n")) for number, line in lines]
    header, separator, *columns = _find_header(lines) or (-1, "")
    if header > 0:
        logger.warning("%s: skipped %d line(s) above the header on line %d.", path, header, lines[header][0])
    for number, line in lines[header + 1 :]:
        cells = dict(enumerate(_cells(line, separator))) if columns else {}
        name, kind = [cells.get(column, "") for column in columns] or _name_and_type(line)
        try:
            if not name or not kind:
                raise ValueError(f"{quote(line)} needs a name and a type, apart by a tab.")
            # A title or a comment must not pass for a name of a new type.
            clear = not line.startswith("#") and (columns or "\t" in line.strip() or (kind.isupper() and "," in line))
            yield name, (any_type if clear else known_type)(kind, types), number
        except ValueError as error:
            if not line.startswith("#"):
                hint = "" if columns else " With other columns, or a title, add a header such as name,type."
                raise DataError(path, number, f"{error}{hint}") from None


class Gazetteer:
    """Names match whole words, in their own letter case unless `ignore_case`."""

    second: "Gazetteer | None" = None

    def __init__(
        self,
        source: str | os.PathLike | Mapping[str, str],
        types: Sequence[str],
        rule: str,
        encoding: str = "utf-8",
        ignore_case: bool = False,
    ) -> None:
        self.ignore_case = ignore_case
        if isinstance(source, Mapping):
            self.source = "the gazetteer"
            rows = ((name, any_type(kind, types), 0) for name, kind in source.items())
        else:
            self.source = os.fspath(source)
            rows = (row for sheet in sheets_in(self.source) for row in _rows(sheet, types, encoding))
        self.names: dict[tuple[str, ...], dict[str, int]] = {}
        self.sizes: dict[str, set[int]] = {}  # By first word.
        for name, kind, line in rows:
            for words in (
                tuple(self._key(name[start:end]) for start, end in cut_words(name, one)) for one in (rule, "spaces")
            ):
                if not 0 < len(words) <= _LONGEST:
                    raise DataError(self.source, line, f"{quote(name)} must have 1 to {_LONGEST} words; correct it.")
                self.names.setdefault(words, {}).setdefault(kind, line)
                self.sizes.setdefault(words[0], set()).add(len(words))
        if not self.names:
            raise DataError(self.source, None, "there are no names; write a name, a tab and its type on each line.")
        self._ambiguous = {words: kinds for words, kinds in self.names.items() if len(kinds) > 1}
        self.types = list(dict.fromkeys(kind for kinds in self.names.values() for kind in kinds))
        if new := [kind for kind in self.types if kind not in types]:
            logger.warning("%s brings types that the model lacks: %s.", self.source, ", ".join(new[:20]))

    def _key(self, word: str) -> str:
        word = as_read(word, "standard-3")
        return word.casefold() if self.ignore_case else word

    def refuse_ambiguity(self) -> None:
        for words, kinds in self._ambiguous.items():
            (one, first), (other, second), *_ = kinds.items()
            problem = f"{quote(' '.join(words))} is {other} here and {one} on line {first}; keep one, or give a bonus."
            raise DataError(self.source, second, problem)

    def followed_by(self, other: "Gazetteer") -> "Gazetteer":
        """Return one that also matches the names of `other`, where its own have not taken the words."""
        joined = copy.copy(self)
        joined.second = other
        joined.types = list(dict.fromkeys([*self.types, *other.types]))
        return joined

    def matches(self, words: Sequence[str]) -> Iterator[Span]:
        """Yield the longest name at each place, from the left."""
        own = list(self._own_matches(list(map(self._key, words))))
        yield from own
        if self.second:
            taken = {word for span in own for word in range(span.start, span.end)}
            yield from (span for span in self.second.matches(words) if taken.isdisjoint(range(span.start, span.end)))

    def _own_matches(self, words: Sequence[str]) -> Iterator[Span]:
        done = 0
        for start, word in enumerate(words):
            if start >= done and word in self.sizes:
                for size in sorted(self.sizes[word], reverse=True):
                    if start + size <= len(words) and (kinds := self.names.get(tuple(words[start : start + size]))):
                        done = start + size
                        yield from (Span(start, done, kind) for kind in kinds)
                        break


_RECENT: deque[tuple[tuple[object, ...], Gazetteer]] = deque(maxlen=4)


def recent_gazetteer(
    source: str | os.PathLike | Mapping[str, str], types: Sequence[str], rule: str, ignore_case: bool
) -> Gazetteer:
    """Built again only if the names have changed since one of the last calls."""
    if isinstance(source, Mapping):
        state: object = source
    else:
        status = os.stat(source)
        state = status.st_dev, status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns
    for key, built in list(_RECENT):
        if key == (list(types), rule, ignore_case, state):
            return built
    built = Gazetteer(source, types, rule, "utf-8", ignore_case)
    _RECENT.appendleft(
        ((list(types), rule, ignore_case, dict(source) if isinstance(source, Mapping) else state), built)
    )
    return built
