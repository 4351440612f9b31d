"""Rasa's training data: YAML with `[text](type)` in its examples, or the older JSON."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress

import yaml

from ..marks import Mark
from ..problems import DataError, quote
from .contract import Claim, Entry, Format, ReadOptions, Records
from .json_files import read_json
from .offsets import Texts
from .span_fields import as_record, objects, text_entry

_ENTITY = re.compile(r"\[([^\[\]]+)\](?:\(([^:()]+)(?::[^()]*)?\)|(\{[^{}]*\}|\[\s*\{[^\[\]]*\]))")


def _types(given: str, source: str, line: int) -> list[str]:
    """From an object, or a list of them, with `entity`. A role or a group is not part of the type."""
    with suppress(ValueError, RecursionError, TypeError, KeyError):
        found = json.loads(given)
        kinds = [
            one["entity"].strip()
            for one in (found if isinstance(found, list) else [found])
            if isinstance(one["entity"], str)
        ]
        if kinds and all(kinds):
            return kinds
    raise DataError(source, line, f'{quote(given)} names no type; write [text]{{"entity": "TYPE"}}.')


def _example(texts: Texts, example: str, line: int) -> Entry:
    parts = []
    marks = []
    done = 0
    length = 0
    for match in _ENTITY.finditer(example):
        parts += [example[done : match.start()], match[1]]
        start = length + len(parts[-2])
        done = match.end()
        length = start + len(match[1])
        kinds = [match[2].strip()] if match[2] and match[2].strip() else _types(match[3] or "", texts.source, line)
        marks += [Mark(start, length, kind, line) for kind in kinds]
    return texts.entry("".join(parts) + example[done:], marks, line)


def _fields(node: yaml.Node | None) -> dict[str, yaml.Node]:
    pairs = node.value if isinstance(node, yaml.MappingNode) else ()
    return {key.value.lower(): value for key, value in pairs if isinstance(key, yaml.ScalarNode)}


def _items(node: yaml.Node | None) -> list[yaml.Node]:
    """Return a node's items, each only once however many aliases name it."""
    return list(dict.fromkeys(node.value)) if isinstance(node, yaml.SequenceNode) else []


def rasa_entries(node: yaml.Node | None, path: str, options: ReadOptions) -> Iterator[Entry]:
    root = _fields(node)
    if "nlu" not in root:
        raise DataError(path, None, "there is no `nlu` key, so this is not Rasa's training data.")
    texts = Texts(path, options, "rasa")
    intents = (own for own in map(_fields, _items(root["nlu"])) if "intent" in own)
    for examples in dict.fromkeys(own.get("examples") for own in intents):
        if isinstance(examples, yaml.ScalarNode):
            for line, example in enumerate(examples.value.split("\n"), examples.start_mark.line + 2):
                if example.strip():
                    yield _example(texts, example.strip().removeprefix("-").strip(), line)
        for text in dict.fromkeys(_fields(item).get("text", item) for item in _items(examples)):
            if not isinstance(text, yaml.ScalarNode):
                raise DataError(path, text.start_mark.line + 1, "this example has no `text`; write `examples: |`.")
            yield _example(texts, text.value.strip(), text.start_mark.line + 1)


def _claims(record: object) -> Claim:
    return Claim.SURE if isinstance(record, dict) and "rasa_nlu_data" in record else Claim.NONE


def _read(records: Records, source: str, options: ReadOptions) -> Iterator[Entry]:
    texts = Texts(source, options, "rasa")
    for line, record in records:
        data = as_record(as_record(record, source, line).get("rasa_nlu_data"), source, line)
        for key in ("common_examples", "entity_examples"):
            for example in objects(data.get(key, []), key, source, line):
                spans = [{**one, "value": None} for one in objects(example.get("entities", []), key, source, line)]
                yield text_entry(texts, {**example, "entities": spans}, line, "entities")  # A value may be a synonym.


FORMATS = [Format("rasa-json", read_json, claims_record=_claims, read_records=_read)]
