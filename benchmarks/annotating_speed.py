"""How long the user of `localcrf annotate` waits, on folders made of ncbi-disease's sentences. It needs Linux."""

import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from random import Random
from statistics import median
from typing import Any

import httpx
from common import parser

import localcrf
from localcrf.data.documents import Sentence, sentences_of

PORT = 8791
ADDRESS = f"http://127.0.0.1:{PORT}"
DONE = 200
TIMED = 20
THINKING = 2.0  # Seconds, which the user takes over a timed passage.
CLIENT = httpx.Client(base_url=ADDRESS, headers={"Origin": ADDRESS}, trust_env=False, timeout=60)


def ask(route: str, **asked: object) -> dict[str, Any]:
    return CLIENT.post(route, json=asked).raise_for_status().json()


@contextmanager
def started(sentences: list[Sentence], documents: int) -> Iterator[int]:
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "in").mkdir()
        for number in range(documents):
            text = "\n\n".join(one.text for one in Random(number).sample(sentences, 20))
            Path(folder, "in", f"{number}.txt").write_text(text, "utf-8")
        began = time.perf_counter()
        flags = ["annotate", "in", "--types", "disease", "gene", "--port", str(PORT), "--no_browser"]
        with subprocess.Popen([sys.executable, "-m", "localcrf", *flags], cwd=folder) as process:
            try:
                while process.poll() is None:
                    try:
                        ask("/show")
                        break
                    except httpx.ConnectError:
                        time.sleep(0.05)
                print(f"{documents:,} documents: the first passage after {time.perf_counter() - began:.1f} s.")
                yield process.pid
            finally:
                process.terminate()


def accept(shown: dict[str, Any]) -> dict[str, Any]:
    spans = [span[:3] for span in shown["passage"]["spans"]]
    return ask("/decide", revision=shown["revision"], key=shown["passage"]["key"], spans=spans)


def main() -> None:
    args = parser(__doc__).parse_args()
    sentences = sentences_of(localcrf.read(args.data_dir / "ncbi-disease" / "train.tsv"))
    with started(sentences, 10):
        pass
    with started(sentences, 10_000) as process:
        shown = ask("/show")
        for _ in range(DONE):
            shown = accept(shown)
        time.sleep(20)
        waits: dict[str, list[float]] = {"The next passage": [], "The correction": []}
        for _ in range(TIMED):
            began = time.perf_counter()
            shown = accept(shown)
            waits["The next passage"].append(time.perf_counter() - began)
            while ask("/status")["learning"]:
                time.sleep(0.05)
            waits["The correction"].append(time.perf_counter() - began)
            time.sleep(max(THINKING - waits["The correction"][-1], 0))
        for name, own in waits.items():
            print(f"{name}: {1000 * median(own):,.0f} ms as a median, and {1000 * max(own):,.0f} ms at most.")
        print(next(line for line in Path(f"/proc/{process}/status").read_text().splitlines() if "VmHWM" in line))


if __name__ == "__main__":
    main()
