"""`localcrf label` against `transformers serve`. Its model is tiny, so this checks the protocol and not the labels."""

import socket
import subprocess
import sys
import time
from pathlib import Path

import pytest
from helpers import EXAMPLES, json_lines

pytest.importorskip("openai", reason="`.ci/integrations` installs what the server needs")

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
TEXTS = ["Mara Voss opened a bakery in Oslo.", "Northgate Freight hired Ines Calloway.", "It rained in Lisbon."]


@pytest.fixture
def base_url():
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    flags = ["--host", "127.0.0.1", "--port", str(port), "--device", "cpu", "--dtype", "float32"]
    with subprocess.Popen([sys.executable, "-m", "transformers.cli.transformers", "serve", MODEL, *flags]) as server:
        try:
            for _ in range(600):
                with socket.socket() as client:
                    if server.poll() is not None or not client.connect_ex(("127.0.0.1", port)):
                        break
                time.sleep(0.5)
            yield f"http://127.0.0.1:{port}/v1"
        finally:
            server.terminate()


def test_a_real_server_gives_labels_and_is_asked_once(cli, file, base_url, tmp_path):
    examples = file("examples.conll", "\n\n".join((EXAMPLES / "train.conll").read_text().split("\n\n")[:8]))
    output = Path(tmp_path, "labels.jsonl")
    flags = ["--model", MODEL, "--base_url", base_url, "--examples", examples, "--max_tokens", 80, "--concurrency", 2]
    command = ["label", file("raw.txt", "\n".join(TEXTS)), *flags, "--output", output]
    cli(*command)
    print(cli.err, output.read_text())
    records = json_lines(output.read_text())
    assert [one["text"] for one in records] == TEXTS and "3 request(s)" in cli.err
    spans = [(one["text"], span) for one in records for span in one.get("entities") or ()]
    assert spans and all(text[span["start"] : span["end"]].strip() for text, span in spans)
    cli(*command)
    assert "0 request(s)" in cli.err and json_lines(output.read_text()) == records
