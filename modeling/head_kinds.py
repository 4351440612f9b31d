"""The heads by name: the offsets that each reads, and its kind of network."""

from typing import NamedTuple


class HeadKind(NamedTuple):
    offsets: tuple[int, ...]
    nonlinear: bool
    joined: bool = False  # One network over the joined neighbours, instead of one an offset.
    residual: bool = False  # One hidden layer beside a linear map, which is the part that `solve` corrects.


HEADS = {
    "linear": HeadKind((0,), False),
    "local": HeadKind((-1, 0, 1), False),
    "nonlinear": HeadKind((0,), True),
    "local-nonlinear": HeadKind((-1, 0, 1), True),
    "local-residual": HeadKind((-1, 0, 1), True, residual=True),
    "concat": HeadKind((-1, 0, 1), True, joined=True),
    "wide": HeadKind((-2, -1, 0, 1, 2), True),
    # A word scores the state that it enters and the state that it leaves, which is the previous word's.
    "edges": HeadKind((0, 1), False),
    "softmax": HeadKind((0,), False),
}
REACH = max(abs(offset) for kind in HEADS.values() for offset in kind.offsets)
BLOCK = 4096  # Words through a network at a time, which bounds the memory that a long text needs.
