"""A page as a viewer shows it, and the marks on it that are not known to be text."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

_CONTRAST = 24  # Between neighbouring pixels, of 255. Less is a gradient or noise.
_SHORTEST_RULE = 36  # Points. A straight edge of this length is a rule or the edge of a background, and no letter.
_MARGIN = 1  # Points around a box.
_FLAT = 8  # Pixels that differ by less have one colour.


class Box(NamedTuple):
    """A rectangle in points, measured from the bottom left."""

    left: float
    bottom: float
    right: float
    top: float

    @classmethod
    def around(cls, boxes: Iterable["Box"]) -> "Box":
        lefts, bottoms, rights, tops = zip(*boxes, strict=True)
        return cls(min(lefts), min(bottoms), max(rights), max(tops))

    @property
    def width(self) -> float:
        return self.right - self.left

    @property
    def height(self) -> float:
        return self.top - self.bottom

    def turned(self, quarters: int) -> "Box":
        """Where it lies once the page is turned clockwise about its origin."""
        box = self
        for _ in range(quarters % 4):
            box = Box(box.bottom, -box.right, box.top, -box.left)
        return box


def _long_runs(edges: np.ndarray, length: int) -> np.ndarray:
    """The pixels that lie in a run of at least `length` down a column."""
    counts = np.pad(edges, ((1, 0), (0, 0))).cumsum(0, np.int16)
    starts = counts[length:] - counts[:-length] == length
    begun = np.pad(starts, ((length, length - 1), (0, 0))).cumsum(0, np.int16)
    return (begun[length:] > begun[:-length])[: len(edges)]


class PagePicture(NamedTuple):
    pixels: np.ndarray  # [down, across, colour]
    scale: float  # Pixels a point.
    crop: Box  # The part of the page that is shown.
    quarters: int  # How far it is turned clockwise.

    def area(self, box: Box, margin: float = _MARGIN) -> tuple[slice, slice]:
        """The rows and the columns of a box's pixels."""
        page = self.crop.turned(self.quarters)
        own = box.turned(self.quarters)
        top, bottom, left, right = (
            max(round(points * self.scale), 0)
            for points in (
                page.top - own.top - margin,
                page.top - own.bottom + margin,
                own.left - page.left - margin,
                own.right - page.left + margin,
            )
        )
        return slice(top, bottom), slice(left, right)

    def mask(self, boxes: Iterable[Box]) -> np.ndarray:
        covered = np.zeros(self.pixels.shape[:2], bool)
        for box in boxes:
            covered[self.area(box)] = True
        return covered

    def flat_colour(self, box: Box) -> int | None:
        """The brightness of a box that has nothing in it, from 0 to 255. What lies off the page counts as black."""
        if not self.pixels[self.area(box)].size:
            return 0
        inside = self.pixels[self.area(box, 0)]
        if min(inside.shape[:2]) < 2 or (inside.max((0, 1)) - inside.min((0, 1))).max() >= _FLAT:
            return None
        return int(inside.max())

    def marks(self) -> np.ndarray:
        """The pixels on the edges of all that is drawn, but for long straight lines."""
        found = np.zeros(self.pixels.shape[:2], bool)
        rule = max(round(_SHORTEST_RULE * self.scale), 2)
        for pixels, own in ((self.pixels, found), (self.pixels.swapaxes(0, 1), found.T)):
            left, right = pixels[:, :-1], pixels[:, 1:]
            steps = np.maximum(left, right) - np.minimum(left, right)
            steps = np.maximum.reduce([steps[..., colour] for colour in range(steps.shape[2])])
            own[:, 1:] |= (steps >= _CONTRAST) & ~_long_runs(steps >= _CONTRAST // 2, rule)
        return found
