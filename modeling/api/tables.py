"""A DataFrame or a `datasets` data set of texts → one of entities."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import TYPE_CHECKING, TypeVar

from ..data.column_names import find_name
from ..data.entity_tables import beside_entities
from ..data.formats.contract import Entity
from ..data.inputs import is_a

if TYPE_CHECKING:
    from datasets import Dataset
    from pandas import DataFrame

Frame = TypeVar("Frame", "DataFrame", "Dataset")
Stream = Callable[[Iterable[str]], Iterator[list[Entity]]]


def _entities(stream: Stream, texts: Iterable[str], keys: Iterable[str]) -> tuple[list[int], dict[str, list[object]]]:
    """The row of each, and their columns."""
    found = [(row, entity) for row, entities in enumerate(stream(texts)) for entity in entities]
    return [row for row, _ in found], {key: [entity.get(key) for _, entity in found] for key in keys}


def _layout(names: Sequence[str], column: str) -> tuple[str | None, list[str]]:
    """The column of ids, and those that are carried along."""
    if len(set(names)) < len(names):
        raise ValueError("Two columns have the same name; rename one.")
    if column not in names:
        raise ValueError(f"There is no column {column!r}; give column= one of {', '.join(map(str, names))}.")
    key = find_name([name for name in names if isinstance(name, str) and name != column], ["id"])
    return key, [name for name in names if name not in (column, key)]


def _of_frame(frame: "DataFrame", column: str, stream: Stream, keys: dict[str, str]) -> "DataFrame":
    from pandas import DataFrame

    key, others = _layout(list(frame.columns), column)
    rows, columns = _entities(stream, frame[column], keys)
    table = frame[others].iloc[rows].set_axis(beside_entities(others, keys), axis=1).reset_index(drop=True)
    table.insert(0, "id", (frame[key] if key else frame.index.to_flat_index()).take(rows).array)
    return table.join(DataFrame(columns).astype(keys))


def _of_dataset(dataset: "Dataset", column: str, stream: Stream, keys: dict[str, str]) -> "Dataset":
    import pyarrow
    from datasets import Dataset

    key, others = _layout(dataset.column_names, column)
    rows, columns = _entities(stream, dataset.with_format(None)[column], keys)
    places = pyarrow.array(rows, "int64")
    kept = dataset.select_columns([*others, key or column]).with_format("arrow")[:].take(places)
    own = {"id": kept[key] if key else places} | dict(zip(beside_entities(others, keys), kept.columns, strict=False))
    table = Dataset(pyarrow.table(own | {k: pyarrow.array(columns[k], kind) for k, kind in keys.items()}))
    table.info.features.update(zip(beside_entities(others, keys), map(dataset.features.get, others), strict=True))
    return table


def table_of(frame: Frame, column: str, stream: Stream, keys: dict[str, str]) -> Frame:
    if is_a(frame, "pandas", "DataFrame"):
        return _of_frame(frame, column, stream, keys)
    if is_a(frame, "datasets", "Dataset"):
        return _of_dataset(frame, column, stream, keys)
    raise TypeError(f"table takes a pandas DataFrame or one `datasets` data set, but got a {type(frame).__name__}.")
