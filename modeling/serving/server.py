"""The HTTP server. It logs no request."""

import asyncio
import base64
import hmac
import logging
import signal
import socket
import sys
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator
from contextlib import asynccontextmanager, contextmanager, suppress
from functools import partial
from importlib.metadata import version
from typing import Any, NamedTuple, TypeVar, cast

import uvicorn
from fastapi import Depends, FastAPI, Request, Response
from fastapi.openapi.utils import get_openapi
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest
from pydantic import BaseModel, ValidationError
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect

from ..data.formats.contract import Entity, json_text
from ..data.passages import runs
from ..data.text_files import MAX_TEXT
from .batching import Batcher, Full
from .calls import MAX_TEXTS, Call, Result, explained
from .label_studio_tasks import Interface, Setup, Tasks
from .monitoring import CountsRequests, Metrics
from .protocol import READING_SECONDS, TimedProtocol

logger = logging.getLogger(__name__)
Body = TypeVar("Body", bound=BaseModel)
Ask = Callable[[Call, int, Request], Awaitable[Result]]

_STOPPING_SECONDS = 30
_SWITCH_SECONDS = (
    0.0002  # Between Python's threads. A short request gives up its turn at each of its many calls of torch.
)
_PART_CHARACTERS = 50_000  # Of its tasks at a time. Other requests come in between.
_BATCH_FACTOR = 100  # Label Studio sends all of a project's tasks at once, so its requests may be so much larger.


class Limits(NamedTuple):
    max_bytes: int
    max_queue: int


def json_response(value: object, status: int = 200) -> Response:
    return Response(json_text(value), status, media_type="application/json")


def _given_token(header: str) -> bytes:
    """Read a bearer token, or the password that Label Studio sends."""
    scheme, _, value = header.partition(" ")
    with suppress(ValueError):
        if scheme.lower() == "basic":
            return base64.b64decode(value).partition(b":")[2]
    return value.encode("latin-1") if scheme.lower() == "bearer" else b""


@contextmanager
def _until_shutdown() -> Iterator[None]:
    """uvicorn cancels the requests that outlast its time to stop, and would answer them in plain text."""
    try:
        yield
    except asyncio.CancelledError:
        raise HTTPException(503, "The server is stopping; try again.", {"Retry-After": "1"}) from None


@contextmanager
def _told_in_the_log() -> Iterator[None]:
    """Label Studio shows its user no refusal's cause. None of these quotes a task."""
    try:
        yield
    except (HTTPException, ValueError) as error:
        refusal = error if isinstance(error, HTTPException) else HTTPException(422, str(error))
        logger.warning("Label Studio was refused: %s", refusal.detail)
        raise refusal from None


async def _read(request: Request, kind: type[Body], limit: int) -> tuple[Body, int]:
    """The body and its size. One that says it is too large is refused unread."""
    body = bytearray()
    declared = int(request.headers.get("content-length", 0))
    try:
        with _until_shutdown():
            async with asyncio.timeout(READING_SECONDS):
                if declared <= limit:
                    async for part in request.stream():
                        body += part
                        if len(body) > limit:
                            break
        if max(declared, len(body)) > limit:
            raise HTTPException(413, f"The request is over the limit of {limit:,} bytes; send less at a time.")
        return kind.model_validate_json(body or b"{}"), len(body)
    except (TimeoutError, ClientDisconnect):
        raise HTTPException(408, f"The request did not arrive whole in {READING_SECONDS} seconds.") from None
    except ValidationError as error:
        raise HTTPException(422, explained(error)) from None


def _describe(app: FastAPI) -> None:
    """The bodies are read by hand, within their limit, so FastAPI does not know their shapes."""
    app.openapi_schema = schema = get_openapi(title="localcrf", version=version("localcrf"), routes=app.routes)
    for path, kind in (("/", Call), ("/predict", Tasks)):
        own = kind.model_json_schema(ref_template="#/components/schemas/{model}")
        schema.setdefault("components", {}).setdefault("schemas", {}).update(own.pop("$defs"))
        schema["paths"][path]["post"]["requestBody"] = {
            "required": True,
            "content": {"application/json": {"schema": own}},
        }
    app.openapi = lambda: schema  # type: ignore[method-assign]


def _add_label_studio(app: FastAPI, guarded: list[Any], ask: Ask, limits: Limits, model_version: str) -> None:
    @app.post("/predict", dependencies=guarded, tags=["Label Studio"])
    async def predict(request: Request) -> Response:
        with _told_in_the_log():
            given, _ = await _read(request, Tasks, _BATCH_FACTOR * limits.max_bytes)
            interface = Interface.of(given.label_config)
        texts = list(map(interface.text_of, given.tasks))
        usable = {number: text for number, text in enumerate(texts) if text is not None and len(text) <= MAX_TEXT}
        if len(usable) < len(texts):
            logger.warning("%d task(s) get no prediction: their text is missing or too long.", len(texts) - len(usable))
        results: list[object] = [[] for _ in texts]  # To Label Studio, a list holds a task's predictions.
        for part in runs(usable, lambda number: len(usable[number]), _PART_CHARACTERS, MAX_TEXTS):
            own = [usable[number] for number in part]
            found = cast(list[list[Entity]], await ask(Call(inputs=list(own)), sum(map(len, own)), request))
            for number, entities in zip(part, found, strict=False):  # There are none if the client has left.
                results[number] = interface.prediction(entities, model_version)
        return json_response({"results": results, "model_version": model_version})

    @app.post("/setup", dependencies=guarded, tags=["Label Studio"])
    async def setup(request: Request) -> dict[str, str]:
        with _told_in_the_log():
            Interface.of((await _read(request, Setup, limits.max_bytes))[0].label_config, needed=False)
        return {"model_version": model_version}

    @app.post("/webhook", status_code=201, tags=["Label Studio"])
    async def webhook() -> dict[str, str]:
        """Label Studio reports each annotation here. Nothing is read or learnt from it."""
        return {"status": "ignored"}


async def _ask(batcher: Batcher, metrics: Metrics, limits: Limits, call: Call, size: int, request: Request) -> Result:
    with _until_shutdown():
        outcome = await batcher.ask(call, size, request.is_disconnected)
    if isinstance(outcome, Full):
        raise HTTPException(503, f"{limits.max_queue:,} requests are waiting; try again.", {"Retry-After": "1"})
    if isinstance(outcome, ValueError):
        raise HTTPException(422, str(outcome))
    if isinstance(outcome, Exception):
        raise HTTPException(500, "The server failed on this request.")
    metrics.texts.inc(len(call.texts))
    metrics.entities.inc(sum(len(one) if isinstance(one, list) else 1 for one in outcome))
    return outcome


async def _refusal(request: Request, error: HTTPException) -> Response:
    response = json_response({"error": error.detail}, error.status_code)
    response.headers.update(error.headers or {})
    return response


def application(
    answer: Callable[[list[Call]], list[Result]], limits: Limits, token: str | None = None, model_version: str = ""
) -> FastAPI:
    batcher = Batcher(answer, limits.max_queue)
    metrics = Metrics(model_version, batcher.waiting)

    @asynccontextmanager
    async def working(app: FastAPI) -> AsyncIterator[None]:
        worker = asyncio.create_task(batcher.work())
        yield
        worker.cancel()

    async def check_token(request: Request) -> None:
        if token and not hmac.compare_digest(_given_token(request.headers.get("authorization", "")), token.encode()):
            raise HTTPException(401, "Send the header Authorization: Bearer TOKEN.", {"WWW-Authenticate": "Bearer"})

    ask = partial(_ask, batcher, metrics, limits)
    app = FastAPI(lifespan=working, docs_url=None, redoc_url=None)
    guarded = [Depends(check_token)]
    app.add_middleware(CountsRequests, metrics=metrics)

    app.exception_handler(HTTPException)(_refusal)

    @app.get("/health")
    async def health() -> dict[str, str]:
        return {"status": "UP", "model_version": model_version}

    @app.get("/metrics", dependencies=guarded)
    async def figures() -> Response:
        """For Prometheus."""
        return Response(generate_latest(metrics.registry), media_type=CONTENT_TYPE_LATEST)

    @app.post("/", dependencies=guarded)
    async def tag(request: Request) -> Response:
        """A list of entities for a text; for a list of texts, a list of those."""
        return json_response(await ask(*await _read(request, Call, limits.max_bytes), request))

    _add_label_studio(app, guarded, ask, limits, model_version)
    _describe(app)
    return app


def listen(host: str, port: int) -> socket.socket:
    try:
        family, _, _, _, address = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)[0]
        listener = socket.create_server(address, family=family)
    except (OSError, OverflowError) as error:
        raise ValueError(f"Cannot listen on {host}, port {port} ({error}); choose another --host or --port.") from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def serve(app: FastAPI, listener: socket.socket) -> None:
    """Until SIGINT or SIGTERM, after which the requests under way are still answered."""
    sys.setswitchinterval(_SWITCH_SECONDS)
    config = uvicorn.Config(
        app, http=TimedProtocol, log_level="error", access_log=False, timeout_graceful_shutdown=_STOPPING_SECONDS
    )
    server = uvicorn.Server(config)
    for stop in (signal.SIGINT, signal.SIGTERM):  # uvicorn raises the signal again once it has stopped.
        signal.signal(stop, server.handle_exit)
    host, port = listener.getsockname()[:2]
    logger.info("Serving on http://%s:%d", f"[{host}]" if ":" in host else host, port)
    server.run([listener])
