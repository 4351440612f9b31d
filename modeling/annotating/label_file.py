"""The output of `annotate`: an ordinary annotated file, which is whole on disk after every change."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import NamedTuple

import filelock

from ..data.formats.contract import Record, json_text
from ..schemes import Span
from ..storage.safe_writing import replacing
from .pool import PoolPassage, key_of

_PRIVATE = 0o600
_KEYS = {"id", "page", "text", "entities", "covers", "check"}


class Decision(NamedTuple):
    passage: PoolPassage
    spans: list[Span] | None  # In characters. None if the passage was skipped.
    covers: list[str]  # The types that there were to mark.
    is_check: bool = False  # Whether it was drawn at random, to score the model.


@dataclass(frozen=True)
class Settings:
    """What a job knows beside its labels. It lies in a hidden file beside them."""

    types: dict[str, str] = field(default_factory=dict)  # Each with its description.
    first_names: dict[str, str] = field(default_factory=dict)  # Of the types that have been renamed.
    known_names: dict[str, str] = field(default_factory=dict)  # Texts to suggest wherever they stand, with their types.


def _record(decision: Decision, types: Mapping[str, str]) -> dict[str, object]:
    passage, spans, covers, is_check = decision
    entities = [
        {"entity_group": kind, "word": passage.text[start:end], "start": start, "end": end}
        for start, end, kind in spans or ()
    ]
    record: dict[str, object] = {
        "id": passage.document,
        "text": passage.text,
        "entities": None if spans is None else entities,
    }
    record |= {"page": passage.page} if passage.page else {}
    record |= {"covers": covers} if spans is not None and types.keys() - covers else {}
    return record | ({"check": True} if is_check else {})


def _decision(record: Record, types: list[str]) -> Decision:
    if record.keys() - _KEYS:
        raise KeyError(min(record.keys() - _KEYS))
    passage = PoolPassage(key_of(record["text"]), record["text"], record["id"], record.get("page"))
    spans = record["entities"] and [Span(one["start"], one["end"], one["entity_group"]) for one in record["entities"]]
    return Decision(passage, spans, record.get("covers", types), bool(record.get("check")))


class LabelFile:
    """It holds a lock on its file until it is closed. A change that cannot be written is not made in memory either."""

    def __init__(self, path: Path) -> None:
        if path.suffix.lower() not in (".jsonl", ".ndjson") or path.is_dir():
            raise ValueError(f"The labels are written as JSON lines; name a file that ends in .jsonl, not {path}.")
        self.path = path
        real = path.resolve()
        real.parent.mkdir(parents=True, exist_ok=True)
        self._settings_path = real.with_name(f".{real.name}.settings")
        self._lock = filelock.FileLock(real.with_name(f".{real.name}.lock"), blocking=False, thread_local=False)
        try:
            self._lock.acquire()
        except filelock.Timeout:
            raise ValueError(f"Another job is annotating {path}; use its page, or name another output.") from None
        try:
            self.settings, self.decisions = self._read()
        except BaseException:
            self.close()
            raise
        self._stamp = self._stamp_now()

    def _read(self) -> tuple[Settings, dict[str, Decision]]:
        if not self.path.exists():
            return Settings(), {}
        lines = [line for line in self.path.read_bytes().split(b"\n") if line.strip()]
        try:
            settings = Settings(**json.loads(self._settings_path.read_bytes()) if self._settings_path.exists() else {})
            records = list(map(json.loads, lines))
            marked = [one["entity_group"] for record in records for one in record["entities"] or ()]
            types = settings.types | {kind: "" for kind in marked if kind not in settings.types}
            decisions = {one.passage.key: one for one in (_decision(record, list(types)) for record in records)}
        except (ValueError, KeyError, TypeError, AttributeError):
            decisions = {}
        if len(decisions) < len(lines):
            raise ValueError(f"{self.path} is not as `localcrf annotate` writes it, so it stays; name another output.")
        return replace(settings, types=types), decisions

    def _stamp_now(self) -> object:
        return self.path.exists() and (self.path.stat().st_mtime_ns, self.path.stat().st_size)

    def save(self, decisions: dict[str, Decision], settings: Settings | None = None) -> None:
        """The labels are written first, so a kill between the two files loses none."""
        if self.path.exists() and self._stamp_now() != self._stamp:
            raise ValueError(f"Another program has changed {self.path}; start the command again to go on from there.")
        settings = settings or self.settings
        lines = (json_text(_record(one, settings.types)) + "\n" for one in decisions.values())
        with replacing(self.path) as partial:
            partial.write_text("".join(lines), "utf-8", newline="\n")
        self._stamp = self._stamp_now()
        self.decisions = decisions
        if settings != self.settings:
            with replacing(self._settings_path, _PRIVATE) as partial:
                partial.write_text(json.dumps(vars(settings)))
        self.settings = settings

    def close(self) -> None:
        self._lock.release()
