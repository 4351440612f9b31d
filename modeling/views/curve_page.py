"""A learning curve as one HTML page."""

import math
from collections.abc import Mapping, Sequence
from typing import Any, TypedDict

from .pages import templates


class Curve(TypedDict):
    points: Sequence[Mapping[str, Any]]  # Each has `words`, `f1` and `f1_interval`.
    advice: str


def curve_page(curve: Curve) -> str:
    low = math.floor(10 * min(point["f1_interval"][0] for point in curve["points"])) / 10
    return templates.get_template("curve.html.jinja").render(title="Learning curve", low=min(low, 0.9), **curve)
