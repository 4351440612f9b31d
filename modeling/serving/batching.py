"""Requests that arrive together are tagged together, and none waits behind a much larger one."""

import asyncio
import logging
from bisect import bisect_left
from collections import deque
from collections.abc import Awaitable, Callable
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

from .calls import Call, Result

logger = logging.getLogger(__name__)

_LANE_BYTES = (4_000, 60_000, 1_000_000)  # Where the lanes of requests end.
_BATCH_BYTES = 50_000  # More would gain nothing, and keep the first request waiting.
_LULL = 0.002  # A gap between arrivals, in seconds.
_PATIENCE = 0.05  # A share of the last batch's time.


class Full(Exception):
    pass


class _Job(NamedTuple):
    call: Call
    size: int
    is_abandoned: Callable[[], Awaitable[bool]]
    result: asyncio.Future[Result | Exception]


class _Lane:
    """A queue, and the thread that tags its requests in batches."""

    def __init__(self, answer: Callable[[list[Call]], list[Result]], max_queue: int) -> None:
        self.answer = answer
        self.max_queue = max_queue
        self.waiting: deque[_Job] = deque()
        self.arrived = asyncio.Event()
        self.thread = ThreadPoolExecutor(1)  # Torch starts a team for each thread.
        self.clients = 0  # At the end of the last batch.
        self.seconds = 0.0  # That the last batch took.

    async def ask(self, call: Call, size: int, is_abandoned: Callable[[], Awaitable[bool]]) -> Result | Exception:
        if len(self.waiting) >= self.max_queue:
            return Full()
        self.waiting.append(job := _Job(call, size, is_abandoned, asyncio.get_running_loop().create_future()))
        self.arrived.set()
        return await job.result

    def _outcomes(self, calls: list[Call]) -> list[Result | Exception]:
        """One bad request does not fail the others."""
        try:
            return list(self.answer(calls))
        except Exception as error:
            if len(calls) > 1:
                return [outcome for call in calls for outcome in self._outcomes([call])]
            if not isinstance(error, ValueError):  # Its message might quote the text.
                logger.error("A request failed with a %s.", type(error).__name__)
            return [error.with_traceback(None)]

    async def _next_batch(self) -> list[_Job]:
        """The clients of the last batch are about to ask again, so it waits a moment for them."""
        loop = asyncio.get_running_loop()
        until = loop.time() + min(_PATIENCE * self.seconds + 5 * _LULL, 0.05)
        while len(self.waiting) < self.clients and loop.time() < until:
            await asyncio.sleep(_LULL)
        jobs = []
        size = 0
        while self.waiting and size < _BATCH_BYTES:
            job = self.waiting.popleft()
            if job.result.done():
                continue
            if await job.is_abandoned():
                job.result.set_result([])
            else:
                jobs.append(job)
                size += job.size
        return jobs

    async def work(self) -> None:
        loop = asyncio.get_running_loop()
        while True:
            if not self.waiting:
                self.arrived.clear()
                await self.arrived.wait()
            jobs = await self._next_batch()
            groups = dict[str, list[_Job]]()
            began = loop.time()
            for job in jobs:
                groups.setdefault(repr(job.call.options), []).append(job)
            for group in groups.values():
                outcomes = await loop.run_in_executor(self.thread, self._outcomes, [job.call for job in group])
                for job, outcome in zip(group, outcomes, strict=True):
                    if not job.result.done():
                        job.result.set_result(outcome)
            self.clients = len(jobs) + len(self.waiting)
            self.seconds = loop.time() - began


class Batcher:
    """Requests of like size share a lane. The lanes run side by side, so the system shares the cores between them."""

    def __init__(self, answer: Callable[[list[Call]], list[Result]], max_queue: int) -> None:
        self.lanes = [_Lane(answer, max_queue) for _ in range(len(_LANE_BYTES) + 1)]

    def waiting(self) -> int:
        return sum(len(lane.waiting) for lane in self.lanes)

    async def ask(self, call: Call, size: int, is_abandoned: Callable[[], Awaitable[bool]]) -> Result | Exception:
        return await self.lanes[bisect_left(_LANE_BYTES, size)].ask(call, size, is_abandoned)

    async def work(self) -> None:
        await asyncio.gather(*(lane.work() for lane in self.lanes))
