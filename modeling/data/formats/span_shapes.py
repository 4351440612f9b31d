"""One span of a record, whatever its keys are called: by its offsets, by its text, or by both."""

import re
from collections.abc import Collection, Iterator, Mapping
from functools import lru_cache
from typing import NamedTuple

from ..marks import Mark

# The words in a key that say what it holds, the surest first.
_STARTS = ("start", "begin", "from", "first", "offset", "pos", "position", "location")
_ENDS = ("end", "to", "stop", "last")
_LENGTHS = ("length", "len", "size")
_PAIRS = ("span", "offsets", "offset", "position", "location", "range", "indices", "pos")
_TYPE_KEYS = ("label_name", "label", "labels", "entity_group", "type", "entity_type", "entity", "tag", "kind")
_TYPES = ("label", "labels", "type", "tag", "category", "class", "kind", "group", "slot")
_TEXTS = ("text", "word", "mention", "value", "surface", "string", "phrase", "name", "span", "term", "entity")
_OF_WORDS = {"token", "tok", "word", "sent", "sentence", "page", "line"}  # Such offsets count no characters.


class Value(NamedTuple):
    """A label by value: what is written, and its type, but not where."""

    text: str
    type: str


@lru_cache(maxsize=4096)
def key_words(key: str) -> tuple[str, ...]:
    """`BeginOffset`, `begin_offset` and `Begin Offset` all have the same."""
    return tuple(word.casefold() for word in re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[^\W\d_A-Z]+", key))


def key_with(keys: Collection[str], words: Collection[str]) -> str | None:
    """The key that has the first of `words`; of several, the shortest."""
    for word in words:
        if found := [key for key in keys if word in key_words(key)]:
            return min(found, key=lambda key: (not _OF_WORDS.isdisjoint(key_words(key)), len(key_words(key))))
    return None


def as_offset(value: object) -> int | None:
    if isinstance(value, str):
        return int(value) if value.strip().isdecimal() and len(value) < 10 else None
    return value if type(value) is int else int(value) if type(value) is float and value.is_integer() else None


def offset_keys(keys: Collection[str]) -> tuple[str | None, str | None, str | None]:
    """Return the keys of the start, the end and the length."""
    end = key_with(keys, _ENDS)
    return (
        key_with([key for key in keys if not set(_ENDS) & set(key_words(key))], _STARTS),
        end,
        key_with(keys, _LENGTHS),
    )


def _offsets(fields: Mapping[str, object]) -> tuple[int, int] | None:
    numbers = {key: number for key, value in fields.items() if (number := as_offset(value)) is not None}
    start, end, length = offset_keys(numbers)
    if start and (end or length):
        return numbers[start], numbers[end] if end else numbers[start] + numbers[str(length)]
    for key in (key for key in fields if not set(_PAIRS).isdisjoint(key_words(key))):
        pair = re.split("[-,:~ ]+", own) if isinstance(own := fields[key], str) else own
        ends = list(map(as_offset, pair)) if isinstance(pair, list | tuple) else []
        if len(ends) == 2 and ends[0] is not None and ends[1] is not None:
            return ends[0], ends[1]
    for key, own in fields.items():
        if isinstance(own, dict) and _OF_WORDS.isdisjoint(key_words(key)) and (inner := _offsets(own)):
            return inner
    whole = sorted(value for key, value in fields.items() if type(value) is int and "id" not in key_words(key))
    return (whole[0], whole[1]) if len(whole) == 2 and len(fields) == 3 else None


def type_and_text_keys(keys: Collection[str]) -> tuple[str | None, str | None]:
    """Among the keys that hold strings."""
    keys = [key for key in keys if not {"id", "score", "confidence"} & set(key_words(key))]
    plain = {"_".join(key_words(key)): key for key in reversed(keys)}
    kind = next((plain[name] for name in _TYPE_KEYS if name in plain and name != "entity"), None)
    kind = kind or key_with(keys, _TYPES) or plain.get("entity")
    others = [key for key in keys if key != kind and set(_TYPES).isdisjoint(key_words(key))]
    text = key_with(others, _TEXTS)
    if kind is None and len(unnamed := [key for key in keys if key != text] or keys) == 1:
        kind = unnamed[0]
    return kind, None if text == kind else text


def _fields(item: object) -> Mapping[str, object]:
    if isinstance(item, list | tuple) and len(item) in (3, 4):
        numbers, strings = ([one for one in item if isinstance(one, str) == own] for own in (False, True))
        if len(numbers) != 2 or not isinstance(item[0], str):
            return dict(zip(("start", "end", "label"), item, strict=False))
        return dict(zip(("start", "end", "label", "word"), [*numbers, *strings[::-1]], strict=False))
    fields = {str(key): value for key, value in item.items()} if isinstance(item, dict) else {}
    return inner if isinstance(inner := fields.get("value"), dict) else fields


def _types_and_text(fields: Mapping[str, object]) -> tuple[list[str], str | None, bool]:
    """With whether the text is surely a quotation, and no synonym. A span may have several types."""
    start, end, length = offset_keys([key for key, value in fields.items() if as_offset(value) is not None])
    strings = [
        key
        for key, value in fields.items()
        if key not in (start, end, length) and isinstance(value[0] if isinstance(value, list) and value else value, str)
    ]
    kind, text = type_and_text_keys(strings)
    quoted = None if text is None or isinstance(fields[text], list) else str(fields[text])
    given = fields[kind] if kind and type(fields.get("label")) is not int or kind == "label_name" else None
    kinds = [one.strip() if isinstance(one, str) else "" for one in (given if isinstance(given, list) else [given])]
    return kinds if all(kinds) else [], quoted, text is not None and text.casefold() == "text"


def as_marks(item: object, line: int) -> list[Mark]:
    """A span with offsets, in any tool's shape; nothing if it is none."""
    fields = _fields(item)
    if not (offsets := _offsets(fields)):
        return []
    kinds, text, is_quotation = _types_and_text(fields)
    return [Mark(*offsets, kind, line, text if is_quotation else None, text) for kind in kinds]


def _as_value(item: object, text: str) -> list[Value] | None:
    if isinstance(item, list | tuple) and len(item) == 2 and all(isinstance(one, str) for one in item):
        return [Value(*item[::-1]) if item[1] in text and item[0] not in text else Value(*item)]
    fields = _fields(item)
    kinds, name, _ = _types_and_text(fields)
    if kinds and name is not None:
        return [] if fields.get("is_entity") is False else [Value(name, kind) for kind in kinds]
    return values_in(item, text) if isinstance(item, dict) and len(item) == 1 and not key_with(fields, _TYPES) else None


def _by_type(lists: Mapping[object, object], text: str) -> Iterator[Value | None]:
    pairs = [(key, value) for key, value in lists.items() if isinstance(key, str) and isinstance(value, str)]
    names_first = sum(key in text for key, _ in pairs) > sum(bool(value) and value in text for _, value in pairs)
    for key, own in lists.items():
        for one in own if isinstance(own, list) else [own]:
            if isinstance(one, str | int | float):
                yield Value(str(key), str(one)) if names_first else Value(str(one), str(key).strip())
            elif one is not None:
                yield None


def values_in(given: object, text: str) -> list[Value] | None:
    """From a list of texts with their types, a list for each type, or a type for each text; else None."""
    if isinstance(given, dict):
        found = list(_by_type(given, text))
        return None if None in found else [one for one in found if one and one.text.strip() and one.type]
    each = [_as_value(item, text) for item in given] if isinstance(given, list) else [None]
    return None if None in each else [one for own in each for one in own or () if one.text.strip()]
