"""HTTP for uvicorn, with a limit on how long a connection may stay open with no request under way."""

import asyncio

from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

READING_SECONDS = 30


class TimedProtocol(HttpToolsProtocol):
    """uvicorn's own limit ends with a request's first byte, so headers that never end would hold a connection."""

    _timer: asyncio.TimerHandle | None = None

    def _stop_timer(self) -> None:
        if self._timer:
            self._timer.cancel()

    def _start_timer(self) -> None:
        self._stop_timer()
        self._timer = self.loop.call_later(READING_SECONDS, self._close_if_idle)

    def _close_if_idle(self) -> None:
        if self.cycle is None or self.cycle.response_complete:
            self.transport.close()

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self._start_timer()

    def on_response_complete(self) -> None:
        super().on_response_complete()
        self._start_timer()

    def connection_lost(self, exc: Exception | None) -> None:
        self._stop_timer()
        super().connection_lost(exc)
