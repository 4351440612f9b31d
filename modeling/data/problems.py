"""How a fault in a user's data is told: as a refusal, or as a counted repair."""

from typing import NamedTuple


class DataError(ValueError):
    """A fault in a user's file: where it is, what it is, and how to mend it."""

    def __init__(self, source: str, line: int | None, message: str) -> None:
        super().__init__(f"{source}{f', line {line}' if line else ''}: {message}")


class Repair(NamedTuple):
    source: str
    line: int
    kind: str
    detail: str

    def __str__(self) -> str:
        return f"{self.source}, line {self.line}: {self.kind}: {self.detail}"


def quote(value: object) -> str:
    """A value for a one-line message."""
    shown = repr(value[:80] if isinstance(value, str) else value)
    return shown if len(shown) <= 70 else shown[:67] + "..."
