"""The server, and a tagger inside other tools. Those that are heavy to install are in test_integrations.py."""

import asyncio
import json
import os
import re
import signal
import socket
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial

import httpx
import pytest
import uvicorn
from fastapi.testclient import TestClient
from helpers import EXAMPLES, sentences, spans_of

from localcrf import Tagger
from localcrf.inference.gazetteer import Gazetteer
from localcrf.serving import protocol, server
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
    process = subprocess.Popen(
        command, env=os.environ | {"LOCALCRF_TOKEN": "s3cret"}, stderr=subprocess.PIPE, text=True
    )
    try:
        address = next(line for line in process.stderr if line.startswith("Serving")).split()[-1]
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
        assert stranger.get("/metrics").status_code == 401
        health = stranger.get("/health").json()
        assert health["status"] == "UP" and re.fullmatch("localcrf-[0-9a-f]{12}", health["model_version"])
        assert "inputs" in json.dumps(stranger.get("/openapi.json").json()["paths"]["/"])

        assert stranger.post("/setup", auth=("any", "s3cret"), json={"project": "1.1"}).json() == {
            "model_version": health["model_version"]
        }
        tasks = {"tasks": [{"id": 1, "data": {"body": KNOWN}}], "label_config": INTERFACE, "params": {"context": None}}
        (prediction,) = client.post("/predict", json=tasks).json()["results"]
        assert [(x["from_name"], x["to_name"], *x["value"].values()) for x in prediction["result"]] == [
            ("ner", "doc", 0, 9, "Mara Voss", ["Person"]),
            ("ner", "doc", 29, 33, "Oslo", ["loc"]),
        ]
        process.send_signal(signal.SIGTERM)
        assert process.wait(60) == 0 and process.stderr.read() == ""
    finally:
        process.kill()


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


@contextmanager
def client_of(tagger, **rules):
    with TestClient(application(partial(answers, tagger, rules=rules), Limits(1_000_000, 9), None, "v1")) as client:
        yield client


def test_a_clients_options_add_to_the_servers_rules(tagger):
    with client_of(tagger, gazetteer=Gazetteer({"bakery": "SHOP"}, [], "standard"), types=["SHOP", "ORG"]) as client:

        def found(**parameters):
            reply = client.post("/", json={"inputs": KNOWN, "parameters": parameters})
            return reply.status_code if reply.is_error else {(x["word"], x["entity_group"]) for x in reply.json()}

        assert found() == found(gazetteer=None, types=None) == found(gazetteer={}) >= {("bakery", "SHOP")}
        assert found(gazetteer={"winter": "ORG", "a bakery": "ORG"}) >= {("bakery", "SHOP"), ("winter", "ORG")}
        assert found(gazetteer={"winter": "ORG"}, gazetteer_bonus=1) == found(types=["PER"]) == 422


@pytest.mark.parametrize("bonus", [1e39, -1e39, 1e9, 1000, -1000])
def test_a_bonus_gives_probabilities_or_is_refused(tagger, bonus):
    with client_of(tagger) as client:
        parameters = {"gazetteer": {"last winter": "ORG"}, "gazetteer_bonus": bonus}
        reply = client.post("/", json={"inputs": KNOWN, "parameters": parameters})
    if abs(bonus) > 1000:
        assert reply.status_code == 422
    else:
        scores = {one["word"]: one["score"] for one in reply.json()}
        assert scores.pop("last winter", 0) > 0.9 if bonus > 0 else "last winter" not in scores
        assert scores == pytest.approx({one["word"]: one["score"] for one in tagger(KNOWN)}, abs=0.05)


def test_a_short_request_is_answered_while_a_long_one_runs(tagger):
    entered, release = threading.Event(), threading.Event()

    def answer(calls):
        if len(calls[0].inputs) > 100:
            entered.set()
            return [[] if release.wait(20) else None]
        return answers(tagger, calls, {})

    with TestClient(application(answer, Limits(1_000_000, 9))) as client, ThreadPoolExecutor() as pool:
        long = pool.submit(client.post, "/", json={"inputs": "a " * 400_000})
        entered.wait(20)
        assert close(client.post("/", json={"inputs": KNOWN}).json(), tagger(KNOWN)) and not long.done()
        release.set()
        assert long.result().json() == []


@contextmanager
def really_serving(answer, monkeypatch):
    """In a thread, and with short limits of time."""
    made = []
    monkeypatch.setattr(protocol, "READING_SECONDS", 0.2)
    monkeypatch.setattr(server, "_STOPPING_SECONDS", 0.2)
    monkeypatch.setattr(signal, "signal", lambda *unused: None)
    monkeypatch.setattr(sys, "setswitchinterval", lambda seconds: None)
    monkeypatch.setattr(uvicorn, "Server", lambda config, kind=uvicorn.Server: made.append(kind(config)) or made[0])
    with server.listen("127.0.0.1", 0) as listener, ThreadPoolExecutor() as pool:
        address = listener.getsockname()
        pool.submit(server.serve, application(answer, Limits(1000, 9)), listener)
        try:
            yield address, lambda: setattr(made[0], "should_exit", True)
        finally:
            made[0].should_exit = True


@pytest.mark.parametrize("sent", [b"", b"POST / HTTP/1.1\r\nHost:", b"GET /health HTTP/1.1\r\n\r\n"])
def test_a_connection_whose_headers_never_end_is_closed(monkeypatch, sent):
    with really_serving(list, monkeypatch) as (address, _), socket.create_connection(address, 20) as link:
        link.sendall(sent)
        if sent.startswith(b"GET"):
            assert b"200 OK" in link.recv(1000)
            link.sendall(b"GET /he")
        while link.recv(1000):  # It would time out.
            pass


def test_a_request_that_outlasts_the_shutdown_is_told_to_try_again(monkeypatch):
    entered, release = threading.Event(), threading.Event()
    with (
        really_serving(lambda calls: entered.set() or [release.wait(20)], monkeypatch) as ((host, port), stop),
        ThreadPoolExecutor() as pool,
    ):
        asked = pool.submit(httpx.post, f"http://{host}:{port}", json={"inputs": KNOWN}, trust_env=False, timeout=20)
        entered.wait(20)
        stop()
        reply = asked.result()
        release.set()
    assert reply.status_code == 503 and "stopping" in reply.json()["error"]


def test_the_metrics_count_requests_and_hold_no_text(tagger):
    with client_of(tagger) as client:
        client.post("/", json={"inputs": [KNOWN, KNOWN]})
        client.post("/", json={"Mara": 1})
        client.get("/Mara")
        text = client.get("/metrics").text
    for route, status in (("/", 200), ("/", 422), ("other", 404)):
        assert f'localcrf_requests_total{{route="{route}",status="{status}"}} 1.0' in text
    assert "localcrf_texts_total 2.0" in text and "localcrf_entities_total 4.0" in text and "Mara" not in text


def test_a_models_version_follows_its_weights_and_not_its_folder(trained, tagger, tmp_path):
    tagger.save(tmp_path / "copy")
    copy = Tagger(tmp_path / "copy")
    assert copy._predictor.identity() == tagger._predictor.identity()
    copy.model.crf.transitions.moves.data += 1
    assert copy._predictor.identity() != tagger._predictor.identity()


def test_label_studio_gets_a_prediction_for_each_task_of_a_large_project(tagger):
    data = [{"doc": {"body": one}, "notes": "x" * 1000} for one in [KNOWN, 1999, None, *["Oslo"] * 1200]]
    config = INTERFACE.replace("$body", "$doc.body")
    with client_of(tagger) as client:
        reply = client.post("/predict", json={"tasks": [{"data": one} for one in data], "label_config": config})
        known, number, missing, *rest = reply.json()["results"]
        assert [one["value"]["text"] for one in known["result"]] == ["Mara Voss", "Oslo"] and missing == []
        assert len(rest) == 1200 and {one["model_version"] for one in [known, number, *rest]} == {"v1"}
        by_address = INTERFACE.replace('value="$body"', 'value="$body" valueType="url"')
        tasks = {"tasks": [{"data": {"body": "http://127.0.0.1/Oslo"}}], "label_config": by_address}
        for reply in (client.post("/predict", json=tasks), client.post("/setup", json={"schema": by_address})):
            assert reply.status_code == 422 and "only an address" in reply.json()["error"]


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
