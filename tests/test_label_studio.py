"""Against Label Studio itself, on loopback. `.ci/integrations` installs it, and names its command in $LABEL_STUDIO."""

import os
import subprocess
import sys
import time
from contextlib import contextmanager, suppress

import httpx
import pytest
from test_surviving import free_port

import localcrf
from localcrf import Tagger

pytestmark = pytest.mark.skipif("LABEL_STUDIO" not in os.environ, reason="Label Studio is not installed")

KNOWN = "Mara Voss opened a bakery in Oslo last winter."
INTERFACE = """<View><Labels name="ner" toName="doc"><Label value="Person" predicted_values="PER"/><Label value="LOC"/>
<Label value="ORG"/></Labels><Text name="doc" value="$doc.body"/></View>"""
NO_CALLS_HOME = {"COLLECT_ANALYTICS": "false", "LATEST_VERSION_CHECK": "false", "FEATURE_FLAGS_OFFLINE": "true"}
NO_CALLS_HOME |= {"SENTRY_DSN": "", "FRONTEND_SENTRY_DSN": ""}


@contextmanager
def running(command, port, **environment):
    with subprocess.Popen(list(map(str, command)), env=os.environ | environment, stderr=subprocess.DEVNULL) as process:
        try:
            while True:
                assert process.poll() is None
                with suppress(httpx.TransportError):
                    httpx.get(f"http://127.0.0.1:{port}/health", trust_env=False)
                    break
                time.sleep(0.5)
            yield
        finally:
            process.kill()


@pytest.fixture
def studio(tmp_path):
    port = free_port()
    command = [os.environ["LABEL_STUDIO"], "start", "--no-browser", "--internal-host", "127.0.0.1", "--port", port]
    command += ["--data-dir", tmp_path / "studio", "--username", "test@example.org", "--password", "a-long-password"]
    command += ["--user-token", "a-test-token", "--enable-legacy-api-token"]
    with running(command, port, ML_BLOCK_LOCAL_IP="false", SSRF_PROTECTION_ENABLED="false", **NO_CALLS_HOME):
        address, headers = f"http://127.0.0.1:{port}/api", {"Authorization": "Token a-test-token"}
        yield httpx.Client(base_url=address, headers=headers, timeout=300, trust_env=False)


def test_a_project_from_its_predictions_to_its_exports(studio, trained, tmp_path):
    def post(path, body=None):
        reply = studio.post(path, json=body)
        assert reply.is_success, reply.text
        return reply.json()

    def predicted(chosen):
        post(f"/dm/actions?project={project}&id=retrieve_tasks_predictions", {"selectedItems": chosen})
        return studio.get(f"/predictions/?project={project}").json()

    project, port = post("/projects/", {"title": "Names", "label_config": INTERFACE})["id"], free_port()
    tasks = [{"doc": {"body": one}, "notes": "x" * 1000} for one in [KNOWN, 1999, *["Oslo"] * 1100]]
    first = post(f"/projects/{project}/import?return_task_ids=true", tasks)["task_ids"][0]
    backend = {"url": f"http://127.0.0.1:{port}", "title": "localcrf", "auth_method": "BASIC_AUTH"}
    backend |= {"basic_auth_user": "anyone", "basic_auth_pass": "s3cret"}
    serve = [sys.executable, "-m", "localcrf", "serve", "--port", port]
    with running([*serve, trained], port, LOCALCRF_TOKEN="s3cret"):
        post("/ml/", backend | {"project": project})
        found = predicted({"all": True, "excluded": []})
        (result,) = (one["result"] for one in found if one["task"] == first)
        assert len(found) == len(tasks) and [one["value"]["labels"] for one in result] == [["Person"], ["LOC"]]
        assert len(predicted({"all": False, "included": [first]})) == len(tasks)
        by_address = INTERFACE.replace('"$doc.body"', '"$url" valueType="url"')
        other = post("/projects/", {"title": "Addresses", "label_config": by_address})["id"]
        assert studio.post("/ml/", json=backend | {"project": other}).status_code == 400

    retrained = Tagger(trained)
    retrained.model.crf.transitions.moves.data += 0.01
    retrained.save(tmp_path / "retrained")
    with running([*serve, tmp_path / "retrained"], port, LOCALCRF_TOKEN="s3cret"):
        again = [one for one in predicted({"all": False, "included": [first]}) if one["task"] == first]
        assert len({one["model_version"] for one in again}) == 2

    flat = post("/projects/", {"title": "Flat", "label_config": INTERFACE.replace("doc.body", "text")})["id"]
    (task,) = post(f"/projects/{flat}/import?return_task_ids=true", [{"text": KNOWN}])["task_ids"]
    for spans in (result[:1], result):
        post(f"/tasks/{task}/annotations/", {"result": spans})
    for kind, name in (("JSON", "a.json"), ("JSON_MIN", "b.json"), ("CSV", "c.csv")):
        (tmp_path / name).write_bytes(studio.get(f"/projects/{flat}/export?exportType={kind}").content)
        (document,) = localcrf.read(tmp_path / name)
        assert list(document.layers.values()) == [[(0, 9, "Person"), (29, 33, "LOC")]]
