"""Snips' JSON, where a text is a list of chunks. Slots and entities are two annotation layers."""

from collections.abc import Iterator

from ..marks import Mark
from ..problems import DataError, quote
from .contract import Claim, Entry, Format, ReadOptions, Records
from .json_files import read_json
from .offsets import Texts
from .span_fields import as_record, objects


def _claims(record: object) -> Claim:
    """A data set has `intents`; the benchmark's files map each intent to its utterances."""
    if not isinstance(record, dict):
        return Claim.NONE
    firsts = [own[0] for own in record.values() if isinstance(own, list) and own]
    chunked = bool(firsts) and all(isinstance(one, dict) and isinstance(one.get("data"), list) for one in firsts)
    return Claim.SURE if chunked or isinstance(record.get("intents"), dict) else Claim.NONE


def _utterance(texts: Texts, chunks: object, line: int) -> Entry:
    parts = []
    length = 0
    layers: dict[str, list[Mark]] = {}
    for chunk in objects(chunks, "data", texts.source, line):
        if not isinstance(text := chunk.get("text"), str):
            raise DataError(texts.source, line, f"the chunk {quote(chunk)} has no text; export it again.")
        for layer in ("slot_name", "entity"):
            if kind := str(chunk.get(layer) or "").strip():
                layers.setdefault(layer, []).append(Mark(length, length + len(text), kind, line))
        parts.append(text)
        length += len(text)
    return texts.entry("".join(parts), layers, line)


def _read(records: Records, source: str, options: ReadOptions) -> Iterator[Entry]:
    texts = Texts(source, options, "snips")
    for line, value in records:
        record = as_record(value, source, line)
        for name, intent in as_record(record.get("intents", record), source, line).items():
            for utterance in objects(
                intent.get("utterances") if isinstance(intent, dict) else intent, name, source, line
            ):
                yield _utterance(texts, utterance.get("data"), line)


FORMATS = [Format("snips", read_json, claims_record=_claims, read_records=_read)]
