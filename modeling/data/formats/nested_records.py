"""Finds the records that lie inside a larger value, such as those under `data` or `assets.utterances`."""

from collections.abc import Callable, Iterator

from ..column_names import WORD_NAMES, find_name
from ..problems import DataError, quote
from .contract import ReadOptions, Record, Records
from .span_fields import TEXT_FIELDS, labels_field, nested_fields

_DEPTH = 12
_NO_RECORDS = ("tokens", "words", "relations")  # Their items have a `text` too.
Path = tuple[str, ...]


def _text_fields(fields: Record, options: ReadOptions) -> list[str]:
    wanted = [*TEXT_FIELDS, *WORD_NAMES] if options.word_column is None else [str(options.word_column).split(".")[-1]]
    firsts = {key: own[0] if isinstance(own, list) and own else own for key, own in fields.items()}
    return [key for key, own in firsts.items() if isinstance(own, str) and find_name([key.split(".")[-1]], wanted)]


def _is_record(value: Record, options: ReadOptions) -> bool:
    """Whether it has a text, of its own or in just one object inside it, or else has spans and holds no records."""
    fields = nested_fields(value, 3)
    texts = _text_fields(fields, options)
    if any(key in value for key in texts):
        return True
    labels = labels_field(fields, ReadOptions())
    if texts:
        by_id = labels is None or len({key.partition(".")[0] for key in [*texts, labels]}) == 1
        return len(texts) == 1 and not (by_id and all(isinstance(own, dict) for own in value.values()))
    firsts = {key: own[0] for key, own in fields.items() if isinstance(own, list) and own and key not in _NO_RECORDS}
    inner = [key for key, own in firsts.items() if isinstance(own, dict) and _text_fields(own, options)]
    holds_records = any(key != labels or list in map(type, firsts[key].values()) for key in inner)
    return labels is not None and not holds_records and str in map(type, value.values())


def _found(value: object, path: Path, is_record: Callable[[object], bool]) -> Iterator[tuple[Path, object]]:
    if is_record(value):
        yield path, value
    elif isinstance(value, list) and len(path) < _DEPTH:
        yield from (one for item in value for one in _found(item, (*path, ""), is_record))
    elif isinstance(value, dict) and len(path) < _DEPTH:
        for key, item in value.items():
            if isinstance(item, dict) and is_record(item):  # Records by their ids.
                yield (*path, ""), {"id": key} | item
            elif key not in _NO_RECORDS:
                yield from _found(item, (*path, str(key)), is_record)


def unwrapped(records: Records, source: str, options: ReadOptions, is_claimed: Callable[[object], bool]) -> Records:
    """The records themselves, or those inside each. `--text_column_name train.text` takes only those under `train`."""

    def is_record(value: object) -> bool:
        return is_claimed(value) or (isinstance(value, dict) and _is_record(value, options))

    chosen = str(options.word_column).rpartition(".")[0]
    for line, value in records:
        groups: dict[str, list[object]] = {}
        for path, record in _found(value, (), is_record):
            groups.setdefault(".".join(filter(None, path)), []).append(record)
        if chosen and chosen in groups:
            groups = {chosen: groups[chosen]}
        if len(groups) > 1:
            fix = f"choose with a path, such as --text_column_name {next(iter(groups))}.text"
            raise DataError(source, line, f"it has records under {quote(list(groups))}; {fix}.")
        path_of, found = next(iter(groups.items()), ("", [value]))
        yield from ((line, _under_path(record, path_of, options)) for record in found)


def _under_path(record: object, path: str, options: ReadOptions) -> object:
    """Add the fields that the options name by their whole paths, under those names."""
    if not path or not isinstance(record, dict):
        return record
    names = (str(name) for name in (options.word_column, options.tag_column) if str(name).startswith(f"{path}."))
    renamed = {name.removeprefix(f"{path}."): name for name in names}
    return {renamed.get(key, key): value for key, value in record.items()}


def holds_records(
    first: list[tuple[int, object]], source: str, options: ReadOptions, is_claimed: Callable[[object], bool]
) -> bool:
    """By a file's first two values. One of many that has a sentence of its own is a record, whatever lies in it."""
    value = first[0][1]
    strings = [own for own in value.values() if isinstance(own, str)] if isinstance(value, dict) else []
    if first[1:] and any(len(own.split()) > 5 for own in strings):
        return False
    return next(unwrapped(iter(first), source, options, is_claimed))[1] is not value
