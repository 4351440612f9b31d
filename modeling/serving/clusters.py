"""`Tagger.table` for Ray Data and Spark."""

import os
from functools import lru_cache
from typing import TYPE_CHECKING, Unpack, cast

from pandas import DataFrame

from ..api.questions import Constraints
from ..api.tagger import Tagger
from ..data.column_names import find_name
from ..data.entity_tables import beside_entities, entity_columns
from ..inference.predictions import Threshold
from ..storage.finding_models import find_model

if TYPE_CHECKING:
    import pyspark.sql


@lru_cache(maxsize=2)
def _loaded(place: str, revision: str | None, stamp: str) -> Tagger:
    return Tagger(place, revision=revision)


def _id_column(names: list[str]) -> str:
    if (key := find_name(names, ["id"])) is None:
        raise ValueError("The rows of a cluster have no order, so they need a column `id`.")
    return key


class TableTagger:
    """A function from a DataFrame of texts to one of entities. Only the model's name is sent to the workers.

    Each worker process loads the model once, so it must be on the Hub or in a folder that they all see.

    Args:
        model, revision: as for `Tagger`.
        column, threshold, constraints: as for `Tagger.table`.
    """

    def __init__(
        self,
        model: str | os.PathLike,
        column: str = "text",
        *,
        revision: str | None = None,
        threshold: Threshold = None,
        **constraints: Unpack[Constraints],
    ) -> None:
        saved = find_model(model, revision=revision)
        self._model = saved.place, saved.hub.get("revision"), saved.stamp
        self._layered = len(cast(list, saved.config.get("annotation_layers") or [])) > 1
        self._column = column
        self._threshold = threshold
        self._constraints = constraints

    def __call__(self, frame: DataFrame) -> DataFrame:
        _id_column(list(frame.columns))
        return _loaded(*self._model).table(frame, self._column, threshold=self._threshold, **self._constraints)

    def spark(self, frame: "pyspark.sql.DataFrame") -> "pyspark.sql.DataFrame":
        from pyspark.sql import types

        key = _id_column(frame.columns)
        others = [name for name in frame.columns if name not in (key, self._column)]
        kinds = {"string": types.StringType(), "float64": types.DoubleType(), "int64": types.LongType()}
        keys = entity_columns(self._layered)
        names = ["id", *beside_entities(others, keys), *keys]
        own = [*(frame.schema[name].dataType for name in (key, *others)), *map(kinds.get, keys.values())]
        return frame.mapInPandas(
            lambda parts: map(self, parts), types.StructType(list(map(types.StructField, names, own)))
        )
