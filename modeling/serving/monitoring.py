"""The server's figures for Prometheus. Every label is one of ours, so none can hold a client's text."""

import time
from collections.abc import Callable

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, Info, ProcessCollector
from starlette.types import ASGIApp, Message, Receive, Scope, Send

_SECONDS = (0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 100, 300)


class Metrics:
    def __init__(self, model_version: str, waiting: Callable[[], int]) -> None:
        self.registry = registry = CollectorRegistry()
        self.requests = Counter("localcrf_requests", "Requests answered.", ["route", "status"], registry=registry)
        self.seconds = Histogram(
            "localcrf_request_seconds", "Time to answer.", ["route"], buckets=_SECONDS, registry=registry
        )
        self.texts = Counter("localcrf_texts", "Texts tagged.", registry=registry)
        self.entities = Counter("localcrf_entities", "Entities found.", registry=registry)
        Gauge("localcrf_waiting_requests", "Requests that wait for the model.", registry=registry).set_function(waiting)
        Info("localcrf_model", "The model that is served.", registry=registry).info({"version": model_version})
        ProcessCollector(registry=registry)


class CountsRequests:
    """ASGI middleware."""

    def __init__(self, app: ASGIApp, metrics: Metrics) -> None:
        self.app = app
        self.metrics = metrics

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        started = time.perf_counter()

        async def counting(message: Message) -> None:
            if message["type"] == "http.response.start":
                route = getattr(scope.get("route"), "path", "other")
                self.metrics.requests.labels(route, message["status"]).inc()
                self.metrics.seconds.labels(route).observe(time.perf_counter() - started)
            await send(message)

        await self.app(scope, receive, counting)
