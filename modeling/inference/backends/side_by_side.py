"""Two batches at once on a CPU, each on half of the cores. Threads that share a batch often wait for each other."""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar, copy_context

Mapper = Callable[..., Iterator]  # `map`, or what stands in for it.

SIDES = 2
_WITHIN = ContextVar("within", default=False)


@contextmanager
def side_by_side(threads: int, start_worker: Callable[[], object] | None = None) -> Iterator[Mapper]:
    """Give a `map` that works on two items at once. With one thread, or within such work, it is the ordinary one."""
    if threads < SIDES or _WITHIN.get():
        yield map
        return
    context = copy_context()
    context.run(_WITHIN.set, True)
    pool = ThreadPoolExecutor(SIDES, initializer=start_worker)
    try:
        yield lambda work, items: pool.map(lambda item: context.copy().run(work, item), items)
    finally:
        pool.shutdown(cancel_futures=True)
