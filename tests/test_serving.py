"""The server, and a tagger inside other tools. Those that are heavy to install are in test_integrations.py."""

import asyncio
import json
import os
import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import httpx
import pytest
from helpers import EXAMPLES, sentences, spans_of

from localcrf.serving.calls import answers
from localcrf.serving.server import Limits, application

KNOWN = "Mara Voss opened a bakery in Oslo last winter."
INTERFACE = """<View><Labels name="ner" toName="doc"><Label value="Person" predicted_values="PER"/>
<Label value="loc"/></Labels><Text name="doc" value="$body"/></View>"""


def close(found, expected):
    return spans_of(found) == spans_of(expected) and [x["score"] for x in found] == pytest.approx(
        [x["score"] for x in expected], abs=1e-4
    )


def test_a_server_from_start_to_stop(trained, tagger, file):
    command = [sys.executable, "-m", "localcrf", "serve", trained, "--port", "0", "--max_bytes", "5000"]
    command += ["--patterns", file("p.tsv", "\\d{4}\tYEAR")]
    server = subprocess.Popen(command, env=os.environ | {"LOCALCRF_TOKEN": "s3cret"}, stderr=subprocess.PIPE, text=True)
    try:
        address = next(line for line in server.stderr if line.startswith("Serving")).split()[-1]
        assert address.startswith("http://127.0.0.1:")
        client = httpx.Client(base_url=address, headers={"Authorization": "Bearer s3cret"}, timeout=60, trust_env=False)
        texts = [f"{one.text} 1999" for one in sentences(EXAMPLES / "test.conll")]
        calls = [(text, {"threshold": 0.1} if number % 3 else {}) for number, text in enumerate(texts)]
        with ThreadPoolExecutor(8) as pool:
            replies = pool.map(lambda one: client.post("/", json={"inputs": one[0], "parameters": one[1]}), calls)
        for (text, options), reply in zip(calls, replies, strict=True):
            assert close(reply.json(), tagger(text, patterns={r"\d{4}": "YEAR"}, **options))
        nothing, words = client.post("/", json={"inputs": ["", KNOWN.split()]}).json()
        assert nothing == [] and close(words, tagger([KNOWN.split()])[0])

        for status, content in (
            (422, "Mara {"),
            (422, json.dumps({"inputs": 3})),
            (422, json.dumps({"inputs": KNOWN, "parameters": {"gazetteer": str(trained / "config.json")}})),
            (422, json.dumps({"inputs": KNOWN, "parameters": {"patterns": {"a": "X"}}})),
            (422, json.dumps({"inputs": KNOWN, "parameters": {"force": [[0, 2, "PER"]]}})),
            (413, "x" * 5001),
            (413, iter([b"x" * 3000] * 2)),
        ):
            reply = client.post("/", content=content)
            assert reply.status_code == status and list(reply.json()) == ["error"]
        stranger = httpx.Client(base_url=address, trust_env=False)
        assert stranger.post("/", json={"inputs": KNOWN}).status_code == 401
        assert stranger.post("/setup", auth=("any", "wrong")).status_code == 401
        assert stranger.get("/health").json() == {"status": "UP"}
        assert "inputs" in json.dumps(stranger.get("/openapi.json").json()["paths"]["/"])

        assert stranger.post("/setup", auth=("any", "s3cret"), json={"project": "1.1"}).json()["model_version"]
        tasks = {"tasks": [{"id": 1, "data": {"body": KNOWN}}], "label_config": INTERFACE, "params": {"context": None}}
        (prediction,) = client.post("/predict", json=tasks).json()["results"]
        assert [(x["from_name"], x["to_name"], *x["value"].values()) for x in prediction["result"]] == [
            ("ner", "doc", 0, 9, "Mara Voss", ["Person"]),
            ("ner", "doc", 29, 33, "Oslo", ["loc"]),
        ]
        server.send_signal(signal.SIGTERM)
        assert server.wait(60) == 0 and server.stderr.read() == ""
    finally:
        server.kill()


def test_waiting_requests_share_a_batch_and_a_full_queue_refuses(tagger):
    batches, entered, release = [], threading.Event(), threading.Event()

    def answer(calls):
        batches.append(len(calls))
        entered.set()
        release.wait(30)
        if any(call.inputs == "bad" for call in calls):
            raise RuntimeError("bad")
        return answers(tagger, calls, {})

    async def scene():
        app = application(answer, Limits(1000, 3))
        client = httpx.AsyncClient(transport=httpx.ASGITransport(app), base_url="http://127.0.0.1")
        async with app.router.lifespan_context(app):
            first = asyncio.create_task(client.post("/", json={"inputs": ""}))
            await asyncio.to_thread(entered.wait, 30)
            later = [asyncio.create_task(client.post("/", json={"inputs": one})) for one in (KNOWN, "bad", [""], "")]
            await asyncio.wait(later, return_when=asyncio.FIRST_COMPLETED)
            release.set()
            return await asyncio.gather(first, *later)

    replies = asyncio.run(scene())
    assert [one.status_code for one in replies] == [200, 200, 500, 200, 503] and batches[:2] == [1, 3]
    assert close(replies[1].json(), tagger(KNOWN)) and replies[3].json() == [[]]


def test_the_spacy_component(trained, tagger, tmp_path):
    spacy = pytest.importorskip("spacy")
    nlp = spacy.blank("en")
    nlp.add_pipe("localcrf", config={"model": str(trained)})
    nlp.to_disk(tmp_path)
    texts = [KNOWN, "", f"  {KNOWN}\n\n{KNOWN}"]
    for doc, entities in zip([*spacy.load(tmp_path).pipe(texts), nlp(KNOWN)], tagger([*texts, KNOWN]), strict=True):
        found = [
            {"start": x.start_char, "end": x.end_char, "entity_group": x.label_, "score": x._.score} for x in doc.ents
        ]
        assert close(found, entities)
