"""The docs' snippets and the public docstrings run as written, and give what the text says."""

import contextlib
import doctest
import inspect
import io
import re
import runpy
import shlex
import shutil
import sys
from functools import cache

import pytest
from helpers import EXAMPLES, ROOT
from loopback_chat import LoopbackChat, listing

import localcrf
from localcrf.cli import COMMANDS, main
from localcrf.tagger_settings import SETTINGS
from localcrf.training.prior import choice

PAGES = [ROOT / "README.md", ROOT / "ARCHITECTURE.md", ROOT / "CONTRIBUTING.md", *sorted((ROOT / "docs").glob("*.md"))]
MODULES = sorted({getattr(localcrf, name).__module__ for name in localcrf.__all__})
# What each page's snippets must print, and the files that they must leave. Other pages have no snippets.
OUTCOMES = {
    "README.md": ([r"'entity_group': '(PER|ORG|LOC)'"], []),
    "annotating.md": (
        [r"\nall +\d", r'"repairs": 0', r"test.conll:\d+: ", r'"suggested"', "too few to tell by"],
        ["report.html", "tasks.json"],
    ),
    "data.md": ([r"120 sentences", r"\['B-PER', 'I-PER', 'O'"], ["test.iobes", "test.jsonl"]),
    "deploying.md": ([r"\('Mara Voss', 'PER', [01]\."], []),
    "documents.md": (
        [r"\nParty +[a-z1-9]", r"'id': '[^']*lease-01.pdf'.*'City_score'"],
        ["leases.xlsx", "table.xlsx", "key.csv", "redacted/lease-01.pdf", "safe/lease-01.pdf", "safe-key.csv"],
    ),
    "redaction.md": ([r"\[PER_1\] opened .* \[EMAIL_1\]"], ["redacted/letter.txt", "safe/letter.txt"]),
    "labelling.md": ([r'"eval_method": "agreement"'], ["labels.jsonl", "names.csv"]),
    "nesting.md": ([r"\[.*\[.*\].*\]", r"\ninner +\d"], ["runs/nested/README.md"]),
    "unlabelled.md": ([r'"unlabelled_words": [1-9]'], ["runs/student/README.md", "runs/first/README.md"]),
    "models.md": ([r"-1, -1, -1\]\]\)"], []),
    "publishing.md": ([r"Would send to me/quickstart", r"model.safetensors"], []),
    "tagging.md": (
        [r"'PER', 'word': 'Mara Voss', 'start': 0, 'end': 9", r"\[Oslo \| LOC [01]\.\d\d\]", r"Wrote .*-int8"],
        ["tagged.conll", "tagged.html", "runs/quickstart-int8/head.onnx"],
    ),
    "training.md": (
        [r'"predict_f1": [01]\.', r"(?m)^[01]\.\d+$"],
        [f"runs/{name}/README.md" for name in ("names", "frozen", "more", "python", "notebook", "lora")],
    ),
}
NOT_OURS = {"--no", "--requirement", "--build", "--tag", "--publish", "--volume"}
NOT_OURS |= {"--constraint", "--editable", "--nproc_per_node", "--config_file", "--num_processes", "--cpu", "--flag"}


@cache
def help_of(command):
    with contextlib.redirect_stdout(io.StringIO()) as output, pytest.raises(SystemExit, match="0"):
        main([command, "--help_all" if command == "train" else "--help"])
    return output.getvalue()


@pytest.fixture
def chat():
    """It takes every pair of words with capitals for the first type."""

    def answer(text, request):
        kind = re.search(r"\n- (\w+)", request["messages"][0]["content"])[1]
        return listing(*((name, kind) for name in re.findall(r"[A-Z][a-z]+ [A-Z][a-z]+", text)))

    with LoopbackChat() as server:
        server.answer = answer
        yield server
        server.shutdown()


def flags_in(text):
    return set(re.findall(r"(?<![\w-])--[a-z]\w*", text))


@pytest.mark.parametrize("module", MODULES)
def test_docstrings(module, monkeypatch):
    monkeypatch.chdir(ROOT)
    result = doctest.testmod(sys.modules[module])
    assert result.attempted and not result.failed


@pytest.mark.parametrize("page", PAGES, ids=lambda path: path.name)
def test_snippets(page, cli, capsys, trained, encoder, chat, stand_in, tmp_path, monkeypatch):
    """Over tiny encoders. Blocks marked `text` need a GPU, the Hub or other data, and are not run."""
    shutil.copytree(EXAMPLES, tmp_path / "examples")
    shutil.copytree(trained, tmp_path / "runs" / "quickstart")
    shutil.copytree(stand_in / "FacebookAI", tmp_path / "FacebookAI")
    monkeypatch.setattr(choice, "_SHIPPED", stand_in / "priors")
    monkeypatch.chdir(tmp_path)
    blocks, names, output = re.findall(r"^```(python|sh)\n(.*?)^```", page.read_text("utf-8"), re.M | re.S), {}, ""
    for language, code in blocks:
        code = code.replace("distilbert/distilbert-base-cased", encoder).replace("http://localhost:8080/v1", chat.url)
        if language == "python":
            exec(code, names)
            output += capsys.readouterr().out
        for line in code.replace("\\\n", "").splitlines() if language == "sh" else ():
            command, *words = shlex.split(line, comments=True)
            if command == "localcrf":
                output += cli(*words)
            else:  # It installs, and `.ci/run` has just done so with the same files.
                files = [word for word in words if re.search(r"\.(sh|txt)$", word)]
                assert files and all((ROOT / name).is_file() for name in files)
    assert bool(blocks) == (page.name in OUTCOMES)
    patterns, files = OUTCOMES.get(page.name, ([], []))
    assert [pattern for pattern in patterns if not re.search(pattern, output)] == []
    assert [name for name in files if not (tmp_path / name).stat().st_size] == []


@pytest.mark.parametrize("page", PAGES, ids=lambda path: path.name)
def test_links_and_flags_exist(page):
    text = page.read_text(encoding="utf-8")
    for name, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", text):
        target = page.parent / name if name else page
        assert target.exists(), name
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(encoding="utf-8"), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", one).lower().replace(" ", "-") for one in headings], anchor
    scripts = "".join(path.read_text(encoding="utf-8") for path in (ROOT / "benchmarks").glob("*.py"))
    assert flags_in(text) - flags_in("".join(map(help_of, COMMANDS)) + scripts) <= NOT_OURS
    for command, rest in re.findall(r"^localcrf (\w+)((?:.*\\\n)*.*)", text, re.M):
        assert flags_in(rest.partition("#")[0]) <= flags_in(help_of(command))


@pytest.mark.parametrize("command", COMMANDS)
def test_every_command_has_help(command):
    assert help_of(command).startswith(f"usage: localcrf {command} ")


def test_the_keywords_that_models_md_lists_are_those_of_from_encoder(encoder):
    text = (ROOT / "docs" / "models.md").read_text(encoding="utf-8")
    listed = re.findall(r"`(\w+)`", re.search(r"takes these keywords:(.*?)\.\s", text, re.S)[1])
    given = {
        "layers": [1],
        "window": 16,
        "head": "wide",
        "head_width": 4,
        "head_linear": True,
        "scheme": "bilou",
        "feature_dropout": 0.1,
    }
    given |= {"context": "document", "passage_words": 9, "split_above": 7, "decoding": "spans", "span_temperature": 2}
    given |= {"span_threshold": 0.3, "line_break_cost": 1.5, "annotation_layers": [{"name": None, "tiers": 2}]}
    assert (
        set(listed)
        == set(given)
        == {*SETTINGS, "layers", "window"} - {"format_version", "entity_prior", "dev_profile", "fields"}
    )
    config = localcrf.LocalCRFForTokenClassification.from_encoder(encoder, ["O", "B-X"], **given).config
    assert {name: (vars(config) | config.encoders[0])[name] for name in given} == given


def test_the_api_reference_is_current_and_explains_every_argument():
    script = runpy.run_path(str(ROOT / ".ci" / "api_reference.py"))
    assert script["PAGE"].read_text(encoding="utf-8") == script["page"](), "run python .ci/api_reference.py"
    entries = dict(script["entries"]())
    assert set(localcrf.__all__) <= entries.keys()
    for name, thing in entries.items():
        arguments = re.findall(r"[( ](\w+)[=,)]", script["signature"](name, thing) or "")
        explained = inspect.getdoc(thing).partition("Args:")[2]
        assert [one for one in arguments if not re.search(rf"\b{one}[,:]", explained)] == [], name
        assert (
            inspect.isclass(thing) or name.startswith(("Tagger.save", "Tagger.write")) or "Returns:" in thing.__doc__
        ), name
