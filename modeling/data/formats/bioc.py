"""BioC, as XML or JSON. A document's passages are joined by line breaks. Its relations are not read."""

from collections.abc import Iterator
from dataclasses import replace
from xml.etree.ElementTree import Element

from ..documents import SPANS
from ..marks import Mark
from ..problems import DataError, Repair, quote
from .contract import Claim, Entry, Format, ReadOptions, Record, Records
from .json_files import read_json
from .offsets import BYTES, Texts, fit
from .span_fields import as_record, objects

_NAME = "bioc"


def _number(value: object, source: str, line: int) -> int:
    if not str(value).strip().isdecimal() or len(str(value).strip()) > 9:
        raise DataError(source, line, f"{quote(value)} is no offset or length; export the file again.")
    return int(str(value))


def _mark(annotation: Record, shift: int, source: str, line: int, repairs: list[Repair]) -> Mark:
    line, locations = annotation.get("_line", line), objects(annotation.get("locations"), "locations", source, line)
    kind = str(as_record(annotation.get("infons", {}), source, line).get("type") or "").strip()
    if not kind or not locations:
        raise DataError(source, line, "an annotation needs a location, and an infon with the key `type`.")
    starts = [_number(one.get("offset"), source, line) - shift for one in locations]
    end = max(start + _number(one.get("length"), source, line) for start, one in zip(starts, locations, strict=True))
    text = annotation.get("text")
    if len(locations) > 1:
        repairs.append(Repair(source, line, "discontinuous span", f"{quote(text)} takes in its gaps"))
    return Mark(min(starts), end, kind, line, text if isinstance(text, str) and len(locations) == 1 else None)


def _document(texts: Texts, document: Record, line: int) -> Entry:
    source = texts.source
    parts = []
    length = 0
    marks: list[Mark] = []
    repairs: list[Repair] = []
    if document.get("annotations"):
        raise DataError(source, line, "its annotations lie outside its passages; put each in its passage.")
    for passage in objects(document.get("passages"), "passages", source, line):
        sentences = objects(passage.get("sentences") or [], "sentences", source, line)
        if sentences and passage.get("annotations"):
            raise DataError(source, line, "a passage has both sentences and annotations; put each in its sentence.")
        for part in sentences or [passage]:
            shift = _number(part.get("offset"), source, line)
            given = part.get("annotations") or []
            own = [_mark(one, shift, source, line, repairs) for one in objects(given, "annotations", source, line)]
            text = str(part.get("text") or "")
            # Some writers get a passage's own offset wrong, by counting escapes such as &apos; before it.
            moved = [mark._replace(start=mark.start + shift - length, end=mark.end + shift - length) for mark in own]
            if shift != length and fit(text, moved)[0] > fit(text, own)[0]:
                own = moved
                repairs.append(Repair(source, part.get("_line", line), "wrong offset", f"{shift} is read as {length}"))
            text, layers, _ = texts.placed(text, {SPANS: own})
            marks += [mark._replace(start=mark.start + length, end=mark.end + length) for mark in layers[SPANS]]
            parts.append(text)
            length += len(text) + 1
    entry = Texts(source, texts.options, _NAME).entry("\n".join(parts), marks, line)
    return replace(entry, repairs=[*repairs, *entry.repairs], id=str(document.get("id")))


def _read(records: Records, source: str, options: ReadOptions) -> Iterator[Entry]:
    texts = Texts(source, options, _NAME, BYTES)
    for line, value in records:
        record = as_record(value, source, line)
        for document in objects(record.get("documents", [record]), "documents", source, line):
            yield _document(texts, document, line)


def _as_json(element: Element, depth: int = 0) -> Record:
    """Convert an element to the shape of BioC's JSON."""
    record: dict[str, object] = {name: element.findtext(name) for name in ("id", "offset", "text")}
    for name in ("passage", "sentence", "annotation")[depth:]:
        record[f"{name}s"] = [_as_json(child, depth + 1) for child in element.findall(name)]
    infons = {infon.get("key"): infon.text for infon in element.findall("infon")}
    locations = [location.attrib for location in element.findall("location")]
    return record | {"infons": infons, "locations": locations, "_line": int(element.attrib["_line"])}


def bioc_entries(root: Element, path: str, options: ReadOptions) -> Iterator[Entry]:
    return _read(((int(one.attrib["_line"]), _as_json(one)) for one in root.findall("document")), path, options)


def _claims(record: object) -> Claim:
    if not isinstance(record, dict) or "text" in record:
        return Claim.NONE
    documents = record["documents"][:1] if isinstance(record.get("documents"), list) else [record]
    return Claim.SHAPE if all(isinstance(one, dict) and "passages" in one for one in documents) else Claim.NONE


FORMATS = [Format(f"{_NAME}-json", read_json, claims_record=_claims, read_records=_read)]
