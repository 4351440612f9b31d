"""`localcrf serve` under 16 clients that send single sentences, beside `Tagger` on one list and the pipeline.

With --soak, it sends 10,000 requests instead, some of them malformed, oversized or abandoned, and checks every answer.
With --fair, it times one-sentence requests while one of the largest legal size runs.
"""

import asyncio
import json
import socket
import subprocess
import sys
import time
from collections import Counter
from collections.abc import Awaitable, Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from statistics import median
from typing import Any

import psutil
from common import PEER, conll2003, parser, seconds

from localcrf import Tagger
from localcrf.data.documents import sentences_of

CLIENTS = 16
_PIPELINE_SERVER = """
import sys, fastapi, transformers, uvicorn
app, tag = fastapi.FastAPI(), transformers.pipeline("token-classification", sys.argv[1], aggregation_strategy="first")
@app.post("/")
async def answer(call: dict):
    return [one | {"score": float(one["score"])} for one in tag(call["inputs"])]
uvicorn.run(app, port=int(sys.argv[3]), log_level="error")
"""
Link = tuple[asyncio.StreamReader, asyncio.StreamWriter]


@contextmanager
def running(*argv: str) -> Iterator[tuple[int, psutil.Process]]:
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    with subprocess.Popen([sys.executable, *argv, "--port", str(port)]) as server:
        try:
            while server.poll() is None and socket.socket().connect_ex(("127.0.0.1", port)):
                time.sleep(0.5)
            yield port, psutil.Process(server.pid)
        finally:
            server.terminate()


def request(body: bytes, size: int | None = None) -> bytes:
    head = f"POST / HTTP/1.1\r\nHost: here\r\nContent-Type: application/json\r\nContent-Length: {size or len(body)}"
    return f"{head}\r\n\r\n".encode() + body


def call(text: str) -> bytes:
    return request(json.dumps({"inputs": text}).encode())


async def exchange(link: Link, message: bytes) -> tuple[int, Any]:
    """A bare client, since a full one would take much of a core from the server."""
    link[1].write(message)
    head = (await link[0].readuntil(b"\r\n\r\n")).lower()
    return int(head.split()[1]), json.loads(await link[0].readexactly(int(head.split(b"length:")[1].split()[0])))


def together(port: int, numbers: range, job: Callable[[Link, int], Awaitable[object]]) -> None:
    rest = iter(numbers)

    async def client() -> None:
        link = await asyncio.open_connection("127.0.0.1", port)
        for number in rest:
            await job(link, number)
        link[1].close()

    async def clients() -> None:
        await asyncio.gather(*(client() for _ in range(CLIENTS)))

    asyncio.run(clients())


def served(texts: Sequence[str], *argv: str) -> float:
    async def job(link: Link, number: int) -> None:
        assert (await exchange(link, call(texts[number])))[0] == 200

    with running(*argv) as (port, _):
        together(port, range(32), job)
        return seconds(lambda: together(port, range(len(texts)), job))


def soak(model: str, texts: list[str]) -> None:
    expected = Tagger(model)(texts)
    outcomes = Counter[str]()

    def spans(entities: Any) -> list[tuple[object, ...]]:  # noqa: ANN401
        return [(one["word"], one["start"], one["entity_group"]) for one in entities]

    async def job(link: Link, number: int) -> None:
        text = texts[number % len(texts)]
        kind = number % 20
        if kind == 0:
            outcomes[f"malformed: {(await exchange(link, request(call(text)[-9:])))[0]}"] += 1
        elif kind < 4:
            other = await asyncio.open_connection("127.0.0.1", port)
            if kind == 1:
                outcomes[f"oversized: {(await exchange(other, request(b'x' * 999, 2_000_000)))[0]}"] += 1
            else:
                other[1].write(call(text)[: -5 if kind == 2 else None])
                outcomes["abandoned"] += 1
            other[1].close()
        else:
            status, found = await exchange(link, call(text))
            outcomes[
                "right" if status == 200 and spans(found) == spans(expected[number % len(texts)]) else "wrong"
            ] += 1

    with running("-m", "localcrf", "serve", model) as (port, server):
        for first in range(0, 10_000, 2_000):
            together(port, range(first, first + 2_000), job)
            print(f"After {first + 2_000:,} requests: {server.memory_info().rss / 1e6:.0f} MB", flush=True)
    print(dict(outcomes))


def fairness(model: str, texts: list[str]) -> None:
    whole = " ".join(texts * 100)[:970_000]
    shapes = {"one text": whole, "1,000 texts": [whole[at : at + 970] for at in range(0, len(whole), 970)]}

    async def scene(port: int, inputs: object) -> tuple[float, list[float]]:
        large, small = [await asyncio.open_connection("127.0.0.1", port) for _ in range(2)]
        began = time.perf_counter()
        waits = list[float]()
        job = asyncio.create_task(exchange(large, request(json.dumps({"inputs": inputs}).encode())))
        while not job.done():
            asked = time.perf_counter()
            assert (await exchange(small, call(texts[len(waits) % len(texts)])))[0] == 200
            waits.append(time.perf_counter() - asked)
            await asyncio.wait([job], timeout=1)
        assert job.result()[0] == 200
        return time.perf_counter() - began, waits

    with running("-m", "localcrf", "serve", model) as (port, _):
        for shape, inputs in shapes.items():
            total, waits = asyncio.run(scene(port, inputs))
            print(
                f"{shape}: {total:.1f} s; the slowest of {len(waits)} sentences took {max(waits) / total:.3f} of that"
            )


def main() -> None:
    arguments = parser(__doc__)
    arguments.add_argument("models", nargs="+")
    arguments.add_argument("--soak", action="store_true")
    arguments.add_argument("--fair", action="store_true")
    args = arguments.parse_args()
    sentences = sentences_of(conll2003(args, "test"))[::5]
    texts = [one.text for one in sentences]
    words = sum(len(one.words) for one in sentences)
    if args.soak:
        return soak(args.models[0], texts)
    if args.fair:
        return fairness(args.models[0], texts)
    baseline = served(texts, "-c", _PIPELINE_SERVER, PEER)
    print(f"The transformers pipeline with {PEER}, served: {words / baseline:,.0f} words a second", flush=True)
    for name in args.models:
        (tagger := Tagger(name))(texts[:32])
        rounds = [(seconds(partial(tagger, texts)), served(texts, "-m", "localcrf", "serve", name)) for _ in range(3)]
        alone, ours = map(median, zip(*rounds, strict=True))
        print(
            f"{name}: {words / ours:,.0f} words a second, {alone / ours:.2f} of Tagger's, "
            f"{baseline / ours:.1f}x the pipeline"
        )


if __name__ == "__main__":
    main()
