"""The HTTP server. It logs no request."""

import asyncio
import base64
import hmac
import logging
import signal
import socket
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress
from importlib.metadata import version
from typing import NamedTuple, TypeVar, cast

import uvicorn
from fastapi import Depends, FastAPI, Request, Response
from fastapi.openapi.utils import get_openapi
from pydantic import BaseModel, ValidationError
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect

from ..data.formats.contract import Entity, json_text
from .batching import Batcher, Full
from .calls import Call, Result, explained
from .label_studio_tasks import VERSION, Interface, Tasks

logger = logging.getLogger(__name__)
Body = TypeVar("Body", bound=BaseModel)

_READING_SECONDS = _STOPPING_SECONDS = 30


class Limits(NamedTuple):
    max_bytes: int
    max_queue: int


def _json(value: object, status: int = 200) -> Response:
    return Response(json_text(value), status, media_type="application/json")


def _given_token(header: str) -> bytes:
    """As a bearer token, or as the password that Label Studio sends."""
    scheme, _, value = header.partition(" ")
    with suppress(ValueError):
        if scheme.lower() == "basic":
            return base64.b64decode(value).partition(b":")[2]
    return value.encode("latin-1") if scheme.lower() == "bearer" else b""


async def _read(request: Request, kind: type[Body], limit: int) -> tuple[Body, int]:
    """The body and its size. One that says it is too large is refused unread."""
    body, declared = bytearray(), int(request.headers.get("content-length", 0))
    try:
        async with asyncio.timeout(_READING_SECONDS):
            if declared <= limit:
                async for part in request.stream():
                    body += part
                    if len(body) > limit:
                        break
        if max(declared, len(body)) > limit:
            raise HTTPException(413, f"The request is over the limit of {limit:,} bytes; send less at a time.")
        return kind.model_validate_json(body), len(body)
    except (TimeoutError, ClientDisconnect):
        raise HTTPException(408, f"The request did not arrive whole in {_READING_SECONDS} seconds.") from None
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


def application(answer: Callable[[list[Call]], list[Result]], limits: Limits, token: str | None = None) -> FastAPI:
    batcher = Batcher(answer, limits.max_queue)

    @asynccontextmanager
    async def working(app: FastAPI) -> AsyncIterator[None]:
        worker = asyncio.create_task(batcher.work())
        yield
        worker.cancel()

    async def check_token(request: Request) -> None:
        if token and not hmac.compare_digest(_given_token(request.headers.get("authorization", "")), token.encode()):
            raise HTTPException(401, "Send the header Authorization: Bearer TOKEN.", {"WWW-Authenticate": "Bearer"})

    async def ask(call: Call, size: int, request: Request) -> Result:
        outcome = await batcher.ask(call, size, request.is_disconnected)
        if isinstance(outcome, Full):
            raise HTTPException(503, f"{limits.max_queue:,} requests are waiting; try again.", {"Retry-After": "1"})
        if isinstance(outcome, ValueError):
            raise HTTPException(422, str(outcome))
        if isinstance(outcome, Exception):
            raise HTTPException(500, "The server failed on this request.")
        return outcome

    app, guarded = FastAPI(lifespan=working, docs_url=None, redoc_url=None), [Depends(check_token)]

    @app.exception_handler(HTTPException)
    async def refusal(request: Request, error: HTTPException) -> Response:
        response = _json({"error": error.detail}, error.status_code)
        response.headers.update(error.headers or {})
        return response

    @app.get("/health")
    async def health() -> dict[str, str]:
        return {"status": "UP"}

    @app.post("/", dependencies=guarded)
    async def tag(request: Request) -> Response:
        """A list of entities for a text; for a list of texts, a list of those."""
        return _json(await ask(*await _read(request, Call, limits.max_bytes), request))

    @app.post("/predict", dependencies=guarded, tags=["Label Studio"])
    async def predict(request: Request) -> Response:
        given, size = await _read(request, Tasks, limits.max_bytes)
        try:
            interface = Interface.of(given.label_config)
            call = Call(inputs=[interface.text_of(task) for task in given.tasks])
        except ValueError as error:
            raise HTTPException(422, str(error)) from None
        found = cast(list[list[Entity]], await ask(call, size, request))
        return _json({"results": list(map(interface.prediction, found)), "model_version": VERSION})

    @app.post("/setup", dependencies=guarded, tags=["Label Studio"])
    async def setup() -> dict[str, str]:
        return {"model_version": VERSION}

    @app.post("/webhook", status_code=201, tags=["Label Studio"])
    async def webhook() -> dict[str, str]:
        """Label Studio reports each annotation here. Nothing is read or learnt from it."""
        return {"status": "ignored"}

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
    config = uvicorn.Config(app, log_level="error", access_log=False, timeout_graceful_shutdown=_STOPPING_SECONDS)
    server = uvicorn.Server(config)
    for stop in (signal.SIGINT, signal.SIGTERM):  # uvicorn raises the signal again once it has stopped.
        signal.signal(stop, server.handle_exit)
    host, port = listener.getsockname()[:2]
    logger.info("Serving on http://%s:%d", f"[{host}]" if ":" in host else host, port)
    server.run([listener])
