"""A long job that an int8 export would shorten says so, once."""

import logging
import shlex
import time
from collections.abc import Iterable, Iterator
from typing import TypeVar

from ..inference.predictor import Predictor

logger = logging.getLogger(__name__)
Item = TypeVar("Item")
_LONG = 60  # Seconds.


def with_int8_hint(texts: Iterable[Item], predictor: Predictor, model: str) -> Iterator[Item]:
    """Pass the texts on. The hint comes when more are asked for after a long time."""
    end = time.perf_counter() + _LONG
    is_due = predictor.backend.gains_by_export
    for text in texts:
        if is_due and time.perf_counter() > end:
            command = shlex.join(["localcrf", "export", model, "--int8"])
            logger.info("An int8 export would do this job two or three times as fast. To make one: %s", command)
            is_due = False
        yield text
