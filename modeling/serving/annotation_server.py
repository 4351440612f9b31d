"""The page of `localcrf annotate`, and what it may ask of the loop. Only that page, on this machine, is answered."""

import logging
import os
import socket
import sys
import threading
import uuid
import webbrowser
from collections import Counter
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from importlib.resources import files
from itertools import islice, pairwise

from fastapi import FastAPI, Request, Response
from pydantic import BaseModel

from ..annotating.loop import AnnotationLoop, Suggestion
from ..annotating.pool import PoolPassage
from ..data.finding_names import NameFinder
from ..data.marks import in_characters
from ..posterior import Scored
from ..schemes import Span
from ..views.pages import templates
from .server import json_response, listen, serve

logger = logging.getLogger(__name__)
_USUAL_PORT = 8765
_MOST_HITS = 50
_CONTEXT = 300  # Characters on each side.
_HEADERS = {
    "Content-Security-Policy": "frame-ancestors 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Cross-Origin-Opener-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}


class Asked(BaseModel):
    """A request of the page. It counts in words, since a browser counts characters otherwise than Python does."""

    revision: str = ""  # That of the state which the page shows.
    key: str = ""
    spans: list[tuple[int, int, str]] | None = None
    name: str = ""
    old: str = ""


class Stale(Exception):
    """Another tab has made a change that this one has not seen."""


class Page:
    """Each public method answers the request of its name."""

    def __init__(self, loop: AnnotationLoop) -> None:
        self._loop = loop
        self._run = uuid.uuid4().hex[:8]  # A tab that was open before a restart must catch up too.

    def _passage(self, key: str) -> PoolPassage:
        decision = self._loop.file.decisions.get(key)
        passage = decision.passage if decision else self._loop.pool.get(key)
        if passage is None:
            raise Stale
        return passage

    def _in_words(self, text: str, scored: Scored) -> list[list[object]]:
        each = ((self._loop.sentence(text, [span]).spans, share) for span, share in scored.items())
        return [[*own[0], round(share, 2)] for own, share in each if own]

    def _in_characters(self, text: str, spans: Sequence[tuple[int, int, str]]) -> list[Span]:
        offsets = self._loop.sentence(text).offsets
        if not all(0 <= start < end <= len(offsets) for start, end, _ in spans):
            raise ValueError("A span lies outside its passage.")
        return [in_characters(Span(*span), text, offsets) for span in spans]

    def _shown(self, suggestion: Suggestion | None) -> dict[str, object]:
        if suggestion is None:
            return self.status(Asked()) | {"passage": None}
        (key, text, document, page), spans, alternatives = suggestion
        offsets = self._loop.sentence(text).offsets
        before, after = self._loop.pool.surroundings(key)
        decisions = self._loop.file.decisions
        order = list(decisions)
        at = order.index(key) if key in decisions else len(order)
        passage = {
            "key": key,
            "document": document + (f", page {page}" if page else ""),
            "words": [[text[done:start], text[start:end]] for (_, done), (start, end) in pairwise([(0, 0), *offsets])],
            "spans": self._in_words(text, spans),
            "alternatives": self._in_words(text, alternatives),
            "before": "… " * (len(before) > _CONTEXT) + before[-_CONTEXT:],
            "after": after[:_CONTEXT] + " …" * (len(after) > _CONTEXT),
            "state": "new" if key not in decisions else "skipped" if decisions[key].spans is None else "accepted",
            "previous": order[at - 1] if at else None,
        }
        return self.status(Asked()) | {"passage": passage}

    def _check(self, asked: Asked) -> None:
        if asked.revision != f"{self._run}-{self._loop.revision}":
            raise Stale

    def status(self, asked: Asked) -> dict[str, object]:
        loop = self._loop
        accepted = loop.accepted()
        counts = Counter(span.type for one in accepted for span in one.spans or ())
        return {
            "revision": f"{self._run}-{loop.revision}",
            "types": [[kind, counts[kind]] for kind in loop.types],
            "accepted": len(accepted),
            "last": next(reversed(loop.file.decisions), None),
            "score": loop.score(),
            "advice": loop.advice,
            "learning": not loop.is_current,
            "file": str(loop.file.path),
            "command": loop.train_command(),
        }

    def show(self, asked: Asked) -> dict[str, object]:
        return self._shown(self._loop.suggest(self._passage(asked.key)) if asked.key else self._loop.next())

    def decide(self, asked: Asked) -> dict[str, object]:
        self._check(asked)
        passage = self._passage(asked.key)
        self._loop.decide(passage, None if asked.spans is None else self._in_characters(passage.text, asked.spans))
        return self._shown(self._loop.next())

    def undo(self, asked: Asked) -> dict[str, object]:
        """Show the passage again, as the user had marked it."""
        self._check(asked)
        undone = self._loop.undo()
        if undone is None:
            raise ValueError("There is nothing to undo. Go back to change an earlier passage.")
        suggestion = self._loop.suggest(undone.passage)
        if undone.spans is not None and undone.passage.key not in self._loop.file.decisions:
            suggestion = suggestion._replace(spans=dict.fromkeys(undone.spans, 1.0))
        return self._shown(suggestion)

    def name_type(self, asked: Asked) -> dict[str, object]:
        self._check(asked)
        if asked.old:
            self._loop.rename_type(asked.old, asked.name)
        else:
            self._loop.add_type(asked.name)
        return self.status(asked)

    def repeat(self, asked: Asked) -> dict[str, object]:
        self._check(asked)
        text = self._passage(asked.key).text
        ((start, end, kind),) = self._in_characters(text, asked.spans or ())
        self._loop.mark_repeats(text[start:end], kind)
        places = {Span(*place, kind): 1.0 for place in NameFinder(text, "").places(text[start:end])}
        return self.status(asked) | {"repeats": self._in_words(text, places)}

    def search(self, asked: Asked) -> dict[str, object]:
        """Each search also reads some more of a large input."""
        pool = self._loop.pool
        pool.read(1.0)
        hits = [
            {"key": one.key, "text": one.text, "document": one.document, "done": one.key in self._loop.file.decisions}
            for one in islice(pool.search(asked.name), _MOST_HITS)
        ]
        return {"hits": hits, "searched": len(pool), "whole": pool.is_read}


def _is_our_page(request: Request, port: int) -> bool:
    """Another site has another origin, or has pointed a name of its own at this machine."""
    host = request.headers.get("host")
    if host not in (f"127.0.0.1:{port}", f"localhost:{port}"):
        return False
    return request.method == "GET" or request.headers.get("origin") == f"http://{host}"


def application(loop: AnnotationLoop, port: int, changed: threading.Event) -> FastAPI:
    app = FastAPI(docs_url=None, redoc_url=None, openapi_url=None)
    page = Page(loop)
    one_at_a_time = threading.Lock()
    script = files("localcrf.views").joinpath("annotate.js").read_text("utf-8")
    html = templates.get_template("annotate.html.jinja").render(title="Annotate", has_script=True)

    @app.middleware("http")
    async def guard(request: Request, answer: Callable[[Request], Awaitable[Response]]) -> Response:
        refusal = json_response({"error": "Only the page itself may ask."}, 403)
        response = await answer(request) if _is_our_page(request, port) else refusal
        response.headers.update(_HEADERS)
        return response

    def add(method: Callable[[Asked], dict[str, object]]) -> None:
        @app.post(f"/{method.__name__}")
        def answer(asked: Asked) -> Response:
            try:
                with one_at_a_time:
                    return json_response(method(asked))
            except Stale:
                return json_response(
                    {"error": "Another tab or an earlier run has moved on, so this was not saved."}, 409
                )
            except (ValueError, OSError) as error:
                return json_response({"error": f"Nothing was saved. {error}"}, 422)
            finally:
                changed.set()

    for method in (page.status, page.show, page.decide, page.undo, page.name_type, page.repeat, page.search):
        add(method)
    app.get("/")(lambda: Response(html, media_type="text/html"))
    app.get("/annotate.js")(lambda: Response(script, media_type="text/javascript"))
    return app


def local_listener(port: int | None) -> socket.socket:
    if port is None:
        with suppress(ValueError):
            return listen("127.0.0.1", _USUAL_PORT)
    return listen("127.0.0.1", port or 0)


def _keep_learning(loop: AnnotationLoop, changed: threading.Event, stopped: threading.Event) -> None:
    while not stopped.is_set():
        changed.clear()
        try:
            busy = loop.learn()
        except (ValueError, OSError) as error:
            logger.warning("The model could not learn: %s", error)
            busy = False
        if not (busy or stopped.is_set()):
            changed.wait()


def serve_page(loop: AnnotationLoop, listener: socket.socket, opens_browser: bool) -> None:
    """Serve until SIGINT or SIGTERM, while the model learns in another thread."""
    port = listener.getsockname()[1]
    changed = threading.Event()
    stopped = threading.Event()
    learner = threading.Thread(target=_keep_learning, args=(loop, changed, stopped))
    learner.start()
    if opens_browser and (sys.platform != "linux" or os.environ.keys() & {"DISPLAY", "WAYLAND_DISPLAY"}):
        threading.Thread(target=webbrowser.open, args=(f"http://127.0.0.1:{port}",), daemon=True).start()
    try:
        serve(application(loop, port, changed), listener)
    finally:
        stopped.set()
        changed.set()
        learner.join()
