import json
import os
import re
import shlex
import shutil
import subprocess
import sys

import onnx
import pytest
from helpers import EXAMPLES, LABELS, QUICK, ROOT, results_of, sentences, spans_of, untrained, weights_of
from huggingface_hub import ModelCard, constants
from loopback_hub import READ_TOKEN, WRITE_TOKEN, Hub
from markdown_it import MarkdownIt
from torch.testing import assert_close

from localcrf import Tagger
from localcrf.hub import publishing
from localcrf.storage.fingerprints import sha256

TEXT = "Mara Voss opened a bakery in Oslo last winter."
_STRANGER = """
import json, sys
sys.modules["localcrf"] = sys.modules["numba"] = None
from transformers import AutoModel, AutoTokenizer, pipeline
snippet, text, *repos = sys.argv[1:]
exec(snippet)
for repo in repos:
    model, tokenizer = (auto.from_pretrained(repo, trust_remote_code=True) for auto in (AutoModel, AutoTokenizer))
    found = pipeline("token-classification", model, tokenizer=tokenizer, aggregation_strategy="simple")(text)
    spans = [[one["start"], one["end"], one["entity_group"]] for one in found]
    print(json.dumps([type(model).__module__.split(".")[0], spans]))
"""


@pytest.fixture
def hub(monkeypatch, tmp_path):
    server = Hub()
    variables = {
        "HF_ENDPOINT": server.url,
        "HF_HOME": tmp_path / "home",
        "HF_TOKEN": WRITE_TOKEN,
        "HF_HUB_DISABLE_XET": 1,
    }
    for name, value in (
        variables | {"HF_HUB_OFFLINE": 0, "HF_HUB_DISABLE_TELEMETRY": 1, "no_proxy": "127.0.0.1"}
    ).items():
        monkeypatch.setenv(name, str(value))
    for name, value in {
        "ENDPOINT": server.url,
        "HF_HUB_OFFLINE": False,
        "HF_TOKEN_PATH": str(tmp_path / "none"),
    }.items():
        monkeypatch.setattr(constants, name, value)
    yield server
    server.shutdown()
    server.server_close()


@pytest.fixture
def unchecked(monkeypatch):
    """Skips the slow trial in a new process, which other tests cover."""
    monkeypatch.setattr(publishing, "_check_that_it_loads", lambda *args: None)


def python(*argv):
    done = subprocess.run([sys.executable, *map(str, argv)], capture_output=True, text=True, stdin=subprocess.DEVNULL)
    assert done.returncode == 0, done.stderr[-3000:]
    return done.stdout


def block(card, language):
    return re.search(rf"```{language}\n(.*?)```", card, re.DOTALL)[1]


_ENDPOINT = """
import json, sys
sys.meta_path[:] = [one for one in sys.meta_path if "editable" not in repr(one).lower()]  # As if it were not installed.
sys.path.insert(0, sys.argv[1])
from handler import EndpointHandler
assert "localcrf.zip" in sys.modules["localcrf"].__file__
print(json.dumps(EndpointHandler(sys.argv[1])({"inputs": [sys.argv[2]], "parameters": {"threshold": 0.1}})))
"""


def test_the_handler_of_inference_endpoints_needs_only_the_repository(trained, tagger, unchecked, tmp_path):
    for name, content in publishing.files_to_send(trained, "me/tagger").items():
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.read_bytes())
    assert json.loads(python("-c", _ENDPOINT, tmp_path, TEXT)) == tagger([TEXT], threshold=0.1) != [[]]
    needed = (tmp_path / "requirements.txt").read_text()
    assert "torch>=" in needed and "pydantic>=" in needed and "localcrf" not in needed


def test_every_way_of_pushing_loads_for_a_stranger(hub, trained, tagger):
    assert f"{hub.url}/me/pushed/commit/" in python(ROOT / "push_to_hub.py", trained, "pushed")
    files = hub.branches["me/pushed"]["main"]
    assert hub.commits == ["me/pushed"]
    data = {"README.md", "config.json", "model.safetensors", "tokenizer.json", "tokenizer_config.json"}
    data |= {"requirements.txt", "localcrf.zip"}
    assert {name for name in files if not name.endswith(".py")} == data
    assert [name for name in files if name.startswith("encoder_")] == ["encoder_transformer.py"]

    flags = ["--model_name_or_path", trained, "--train_file", EXAMPLES / "train.conll", *QUICK, "--validation_split", 0]
    flags += [
        "--learning_rate",
        0,
        "--head_learning_rate",
        0,
        "--transition_learning_rate",
        0,
        "--hub_token",
        WRITE_TOKEN,
    ]
    flags += ["--push_to_hub", "--hub_model_id", "me/trainer", "--output_dir", os.environ["HF_HOME"] + "-run"]
    script = (
        "import sys, localcrf.cli, transformers as t; t.AutoModel.from_pretrained(sys.argv[1]).push_to_hub('me/method')"
    )
    python("-c", script + "; sys.exit(localcrf.cli.main(sys.argv[2:]))", trained, "train", *flags)
    assert set(hub.branches["me/trainer"]["main"]) == set(files) and hub.commits.count("me/trainer") == 1
    assert not any(WRITE_TOKEN.encode() in content for content in hub.branches["me/trainer"]["main"].values())

    card = files["README.md"].decode()
    *printed, a, b, c = python(
        "-c", _STRANGER, block(card, "python"), TEXT, "me/pushed", "me/trainer", "me/method"
    ).splitlines()
    assert (
        json.loads(a)
        == json.loads(b)
        == json.loads(c)
        == ["transformers_modules", [list(one) for one in spans_of(tagger(TEXT))]]
    )
    example = ModelCard(card).data.widget[0]
    assert '"me/pushed"' in card and printed == [
        f"{kind} {start} {end}" for start, end, kind in spans_of(example["output"])
    ]


_BY_NAME = """
import contextlib, io, json, pickle, sys, tempfile
from localcrf import Tagger
from localcrf.annotating import demo_page
from localcrf.cli import main
text, file, export, *snippets = sys.argv[1:]
demo_page.serve_demo = lambda predictor, *where: print(demo_page.renderer(predictor)(text, demo_page.BEST, 0))
found = {}
for revision in ("main", "v2"):
    tagger, folder = pickle.loads(pickle.dumps(Tagger("me/a", revision=revision))), tempfile.mkdtemp(dir=".")
    tagger.save(f"{folder}/saved")
    found[revision] = {"Tagger": tagger(text), "saved": Tagger(f"{folder}/saved")(text)}
    pin = ["--revision", revision] * (revision != "main")
    commands = [[name, "me/a", file, *pin] for name in ("tag", "evaluate", "audit", "select")]
    commands.append(["demo", "me/a", *pin])
    commands += [["export", "me/a", "--output_dir", f"{folder}/onnx", *pin]] * (export == revision)
    commands += [["train", "--model_name_or_path", "me/a", "--model_revision", revision, "--train_file", file]]
    commands[-1] += ["--max_steps", "1", "--output_dir", f"{folder}/more"]
    for argv in commands:
        with contextlib.redirect_stdout(io.StringIO()) as output:
            assert main(argv) == 0, argv
        found[revision][argv[0]] = output.getvalue()
    found[revision]["scheme"] = Tagger(f"{folder}/more").model.config.scheme
for snippet in snippets:
    exec(snippet, {})
print(json.dumps(found))
"""


def test_every_command_takes_a_name_on_the_hub_online_and_offline(
    hub, cli, trained, tagger, encoder, unchecked, tmp_path, monkeypatch
):
    other, file = Tagger.from_model(*untrained(encoder, [*LABELS, "B-ORG"], head="linear")), EXAMPLES / "test.conll"
    assert f"{hub.url}/me/a/commit/" in tagger.push_to_hub("me/a")
    other.push_to_hub("me/a", revision="v2")
    other.save(tmp_path / "other")
    assert hub.branches["me/a"]["main"]["model.safetensors"] == (trained / "model.safetensors").read_bytes()
    card = hub.branches["me/a"]["v2"]["README.md"].decode()
    inline = re.search(r"`(localcrf\.Tagger\(.*?\))`", card)[1]
    snippet = f"import localcrf\n{block(card, 'python')}print({inline}.model.config.head)"
    monkeypatch.chdir(tmp_path)
    for offline in (False, True):
        monkeypatch.setenv("HF_HUB_OFFLINE", str(int(offline)))
        before = hub.requests
        *printed, head, last = python("-c", _BY_NAME, TEXT, file, "v2" if offline else "main", snippet).splitlines()
        assert (hub.requests == before) == offline and head == "linear"
        example = ModelCard(card).data.widget[0]["output"]
        assert printed == [f"{kind} {start} {end}" for start, end, kind in spans_of(example)] != []
        for revision, local, folder in (("main", tagger, trained), ("v2", other, tmp_path / "other")):
            found = json.loads(last)[revision]
            assert found["Tagger"] == found["saved"] == local(TEXT) and found["scheme"] == local.model.config.scheme
            assert all(found[name] == cli(name, folder, file) for name in ("tag", "evaluate", "audit", "select"))
            assert found["demo"].count("<mark") == len(local(TEXT))
        assert " 0 changed their label" in json.loads(last)["v2" if offline else "main"]["export"]


def test_an_export_with_external_data_is_pushed_and_loads_from_the_cache(hub, cli, exported, tmp_path):
    folder = shutil.copytree(exported, tmp_path / "export")
    graph, config = folder / "encoder-0.onnx", json.loads((folder / "config.json").read_text())
    onnx.save(onnx.load(graph), graph, save_as_external_data=True, location=f"{graph.name}.data")
    assert "has changed since it was exported" in cli.fails("push", folder, "me/onnx")
    config["sha256"] |= {path.name: sha256(path) for path in folder.glob("encoder-0.*")}
    (folder / "config.json").write_text(json.dumps(config))
    cli("push", folder, "me/onnx")
    files = hub.branches["me/onnx"]["main"]
    data = {"config.json", "README.md", "tokenizer.json", "tokenizer_config.json"}
    assert set(files) == {*config["sha256"], *data, "handler.py", "requirements.txt", "localcrf.zip"}
    assert b"onnxruntime" in files["requirements.txt"]
    card = files["README.md"].decode()
    script = f"{block(card, 'python')}import json; print(json.dumps(Tagger(MODEL)({TEXT!r})))"
    *printed, last = python("-c", script).splitlines()
    assert json.loads(last) == Tagger(exported)(TEXT) != []
    assert len(printed) == len(ModelCard(card).data.widget[0]["output"])


def test_a_push_makes_no_symbolic_link(cli, trained, monkeypatch):
    monkeypatch.setattr(os, "symlink", lambda *args, **options: pytest.fail("Windows would refuse this"))
    monkeypatch.setattr(subprocess, "run", lambda argv, **options: subprocess.CompletedProcess(argv, 0))
    assert "`transformers>=5.20`" in cli("push", trained, "me/a", "--dry_run")


def test_local_files_are_named_in_a_card_but_are_no_data_sets_of_the_hub(train, tmp_path):
    paths = [shutil.copy(EXAMPLES / "test.conll", tmp_path / name) for name in ("my données (1).conll", "数据")]
    card = ModelCard((train("--train_file", *paths, "--max_steps", 1) / "README.md").read_text())
    assert card.data.datasets is None and "my données" in card.text
    assert {one.dataset_type for one in card.data.eval_results} == {"unpublished"}


def test_private_revision_pull_request_and_dry_run(hub, cli, trained, unchecked):
    listing = cli("push", trained, "me/a", "--dry_run")
    assert "model.safetensors" in listing and "pipeline_tag: token-classification" in listing and hub.requests == 0
    cli("push", trained, "me/a", "--private", "--revision", "v2")
    assert hub.private["me/a"] and not hub.branches["me/a"]["main"]
    assert b'"me/a", "v2"' in hub.branches["me/a"]["v2"]["README.md"]
    assert "/discussions/1" in cli("push", trained, "me/a", "--create_pr", "--token", READ_TOKEN)
    assert not hub.branches["me/a"]["main"] and "config.json" in hub.branches["me/a"]["refs/pr/1"]
    cli("push", trained, "me/public")
    assert "is public" in cli.fails("push", trained, "me/public", "--private")


def test_a_refused_push_is_one_line_and_changes_nothing(hub, cli, trained, monkeypatch, unchecked):
    before = {path: path.read_bytes() for path in trained.rglob("*") if path.is_file()}
    assert "no repository name" in cli.fails("push", trained, "a/b/c d")
    assert "no permission" in cli.fails("push", trained, "me/a", "--token", READ_TOKEN)
    refusal = cli.fails("push", trained, "me/a", "--token", "hf_wrong")
    assert "not valid" in refusal and "hf_wrong" not in refusal
    hub.shutdown()
    hub.server_close()
    assert "Cannot reach" in cli.fails("push", trained, "me/a")
    monkeypatch.delenv("HF_TOKEN")
    assert "no Hub token" in cli.fails("push", trained, "me/a")
    assert {path: path.read_bytes() for path in trained.rglob("*") if path.is_file()} == before


@pytest.mark.parametrize(
    ("name", "damage", "message"),
    [
        ("config.json", None, "not a model's folder"),
        ("tokenizer.json", None, "has no tokenizer.json"),
        ("tokenizer.json", lambda content: content[:100], "tokenizer is damaged"),
        ("model.safetensors", lambda content: content[:-100], "cut short"),
        (
            "config.json",
            lambda content: content.replace(b'"format_version": 5', b'"format_version": 99'),
            "upgrade localcrf",
        ),
        (
            "config.json",
            lambda content: content.replace(b"modeling_localcrf.", b"absent."),
            "would not load for others",
        ),
    ],
)
def test_a_damaged_folder_is_not_sent(hub, cli, trained, tmp_path, name, damage, message):
    path = shutil.copytree(trained, tmp_path / "model") / name
    path.write_bytes(damage(path.read_bytes())) if damage else path.unlink()
    assert message in cli.fails("push", tmp_path / "model", "me/a") and hub.requests == 0


def test_the_card_tells_what_happened_and_nothing_private(train, cli, encoder, tmp_path, monkeypatch):
    flags = ["--test_file", EXAMPLES / "test.conll", "--language", "en", "--license", "mit", "--dataset_tags", "tiny"]
    folder = train(*flags, "--learning_rate", 5e-3, "--hub_token", "hf_secret", "--token", "hf_secret")
    text, results = (folder / "README.md").read_text(), results_of(folder)
    data = ModelCard(text).data
    assert (data.pipeline_tag, data.library_name) == ("token-classification", "transformers")
    assert (data.language, data.license, data.datasets, data.base_model) == (["en"], "mit", ["tiny"], None)
    assert {(one.dataset_split, one.metric_type): one.metric_value for one in data.eval_results}["test", "f1"] == round(
        results["predict_f1"], 4
    )
    published = text + "".join(path.read_text() for path in folder.glob("*config.json"))
    private = [
        str(tmp_path),
        os.path.dirname(encoder),
        str(ROOT),
        "hf_secret",
        *(one.text for one in sentences(EXAMPLES / "train.conll")),
    ]
    assert not [one for one in private if one in published]

    shutil.copytree(EXAMPLES, tmp_path / "elsewhere")
    shutil.copytree(encoder, tmp_path / "elsewhere" / os.path.basename(encoder))
    monkeypatch.chdir(tmp_path / "elsewhere")
    cli(*shlex.split(block(text, "sh"))[1:])
    assert_close(weights_of("model"), weights_of(folder), rtol=0, atol=0)


def test_labels_stay_text_in_the_card(train, tmp_path):
    types = ["<script>alert(1)</script>", "a|b", "*x* [y](z) `q`", "k: v #c", "x\n---\nlicense: evil", "{{ 7*7 }}"]
    rows = ({"tokens": ["Oslo", "x"], "ner_tags": [f"B-{kind}", "O"]} for kind in types * 3)
    (tmp_path / "a`$(b).jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
    example = 'Oslo ``` "x" <b>\n---\n'
    data = ["--train_file", tmp_path / "a`$(b).jsonl", "--test_file", tmp_path / "a`$(b).jsonl"]
    card = ModelCard((train(*data, "--widget_examples", example) / "README.md").read_text())
    assert card.data.license == "unknown" and card.data.widget[0]["text"] == example
    tokens = MarkdownIt("commonmark").enable("table").parse(card.text)
    cells = [
        "".join(child.content for child in token.children)
        for token in tokens
        if token.children and {child.type for child in token.children} == {"text"}
    ]
    assert {" ".join(kind.split()) for kind in types} <= set(cells)
    assert "a`$(b).jsonl" in shlex.split(next(token.content for token in tokens if token.info == "sh"))
    compile(next(token.content for token in tokens if token.info == "python"), "snippet", "exec")
