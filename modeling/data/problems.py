"""How a fault in a user's data is told: as a refusal, or as a counted repair."""

from typing import NamedTuple

# Stray faults. A few in a file are repairs; many mean that it is misread, and it is refused.
BAD_ROW = "bad row"
EMPTY_WORD = "empty word"
BAD_SPAN = "bad span"
BAD_RECORD = "bad record"
OVERLAP = "overlapping span"
NOT_FOUND = "name not in the text"
WRONG_OFFSET = "wrong offset"


class Stray(NamedTuple):
    fate: str
    fix: str


STRAYS = {
    BAD_ROW: Stray(
        "its tag counts as unknown", "give each word a row with all its columns, and end a sentence with an empty line"
    ),
    EMPTY_WORD: Stray("it is left out", "fill it in, or see --text_column_name"),
    BAD_SPAN: Stray("it is left out", "correct it, or check that the text was not edited"),
    BAD_RECORD: Stray("its tags count as unknown", "give each word one tag (? is unknown)"),
}


def _place(source: str, line: int | None) -> str:
    return (source or "a text in memory") + (f", line {line}" if line else "")


class DataError(ValueError):
    """A fault in a user's file: where it is, what it is, and how to mend it."""

    def __init__(self, source: str, line: int | None, message: str) -> None:
        super().__init__(f"{_place(source, line)}: {message}")
        self.problem = message


class MissingLayer(DataError):
    """The file has no such column or field of annotations."""


class NoAnnotations(MissingLayer):
    """The file may be raw text."""


class Repair(NamedTuple):
    source: str
    line: int
    kind: str
    detail: str

    def __str__(self) -> str:
        return f"{_place(self.source, self.line)}: {self.kind}: {self.explained}"

    @property
    def explained(self) -> str:
        return f"{self.detail}, so {STRAYS[self.kind].fate}" if self.kind in STRAYS else self.detail


def quote(value: object) -> str:
    """A value for a one-line message."""
    shown = repr(value[:80] if isinstance(value, str) else value)
    return shown if len(shown) <= 70 else shown[:67] + "..."
