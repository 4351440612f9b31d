"""An export works where torch is absent. `.ci/integrations` runs these again in the small environment itself."""

import json
import os
import re
import subprocess
import sys
import urllib.request

import pytest
from helpers import ROOT, json_lines, spans_of

from localcrf import Tagger
from localcrf.hub.endpoint_files import endpoint_files

PYTHON = os.environ.get("TAGGING_PYTHON", sys.executable)
HEAVY = ("torch", "transformers", "datasets", "pandas", "scipy", "numba")
BLOCKED = f"import sys; sys.modules.update(dict.fromkeys({HEAVY})); import localcrf.cli; "
COMMAND = [PYTHON, "-c", BLOCKED + "sys.exit(localcrf.cli.main())"]
TEXT = "Mara Voss opened a bakery in Oslo last winter."
_QUERIES = """
import json
from localcrf import Tagger
for folder in sys.argv[2:]:
    tagger = Tagger(folder)
    first = Tagger(folder, layer=next(iter(tagger.model.annotation_layers)))
    forced = first(sys.argv[1], force=[(0, 9, first.types[0])], propagate=folder[-1] != "2")
    ranked = folder[-1] == "2" or first.nbest(sys.argv[1], 2)[1]["probability"]
    print(json.dumps([tagger(sys.argv[1], threshold=0.05), forced, tagger.uncertainty(sys.argv[1]), ranked]))
"""


def output_of(*argv, status=0, **options):
    done = subprocess.run(list(map(str, argv)), capture_output=True, text=True, **options)
    assert done.returncode == status, done.stderr[-2000:]
    return done.stderr if status else done.stdout


def assert_same(found, expected):
    assert spans_of(found) == spans_of(expected) != []
    assert [one["score"] for one in found] == pytest.approx([one["score"] for one in expected], abs=1e-4)


def test_every_query_of_every_released_export_gives_its_checkpoints_answer():
    exports = sorted((ROOT / "tests" / "exports").iterdir())
    answers = json_lines(output_of(PYTHON, "-c", BLOCKED + _QUERIES, TEXT, *exports))
    for export, (likely, forced, uncertainty, ranked) in zip(exports, answers, strict=True):
        tagger = Tagger(ROOT / "tests" / "checkpoints" / export.name)
        assert_same(likely, tagger(TEXT, threshold=0.05))
        assert spans_of(forced)[0][:2] == (0, 9) and uncertainty == pytest.approx(tagger.uncertainty(TEXT), abs=1e-4)
        assert ranked is True or ranked == pytest.approx(tagger.nbest(TEXT, 2)[1]["probability"], abs=1e-4)


def test_tag_and_redact(exported, tagger, tmp_path):
    output_of(*COMMAND, "tag", exported, "--output", tmp_path / "out.jsonl", input=TEXT)
    assert_same(json.loads((tmp_path / "out.jsonl").read_text())["entities"], tagger(TEXT))
    text = f"{TEXT} Call +47 22 12 34 56."
    assert output_of(*COMMAND, "redact", exported, input=text).strip() == tagger.redact(text) != text


def test_serve(exported, tagger):
    with subprocess.Popen([*COMMAND, "serve", exported, "--port", "0"], stderr=subprocess.PIPE, text=True) as server:
        try:
            address = re.search(r"http://[\d.:]+\d", line := server.stderr.readline())
            assert address, line + server.stderr.read()
            body = json.dumps({"inputs": TEXT}).encode()
            request = urllib.request.Request(address[0], body, {"Content-Type": "application/json"})
            with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request, timeout=30) as response:
                assert_same(json.load(response), tagger(TEXT))
        finally:
            server.terminate()


def test_what_needs_torch_says_so(trained):
    assert "only tagging with an export works without it" in output_of(*COMMAND, "tag", trained, input=TEXT, status=2)


def test_the_endpoint_handler_of_an_export_asks_for_no_torch_and_runs_beside_transformers_4(exported, tagger, tmp_path):
    for name, content in endpoint_files(exported=True).items():
        (tmp_path / name).write_bytes(content)
    assert not re.search("|".join(HEAVY), (tmp_path / "requirements.txt").read_text())
    script = (
        "import json, sys, types; sys.modules['torch'] = None; "
        "sys.modules['transformers'] = types.SimpleNamespace(__version__='4.51.3'); import handler; "
        "print(json.dumps(handler.EndpointHandler(sys.argv[1])({'inputs': sys.argv[2]})))"
    )
    assert_same(json.loads(output_of(PYTHON, "-c", script, exported, TEXT, cwd=tmp_path)), tagger(TEXT))
