"""What an export says of itself, and the two forms that a tagger teaches."""

import json
import os
import shutil
import subprocess
import sys

import onnxruntime
import pytest
import torch
from helpers import EXAMPLES, ROOT, sentences, spans_of, tiny_encoder
from huggingface_hub import ModelCard
from transformers import AutoModelForTokenClassification, AutoTokenizer
from transformers.modeling_outputs import TokenClassifierOutput

import localcrf
from localcrf import Tagger
from localcrf.cli import int8_hint
from localcrf.hub.publishing import files_to_send
from localcrf.inference.backends import onnx_graphs
from localcrf.training import plain_model

TEXTS = [one.text for one in sentences(EXAMPLES / "train.conll")]
_WITH_NO_PACKAGE = """
import json, sys
sys.modules["localcrf"] = None
from transformers import pipeline
found = pipeline("token-classification", sys.argv[1], aggregation_strategy="simple")(json.load(sys.stdin))
print(json.dumps([[[one["start"], one["end"], one["entity_group"]] for one in own] for own in found]))
"""


@pytest.fixture(scope="module")
def plain(trained, tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(plain_model, "_WORDS", 5_000)
        return localcrf.export(trained, "plain", output_dir=tmp_path_factory.mktemp("plain"))


def test_a_plain_export_runs_with_no_package_and_no_code(plain, tagger):
    folder, report = plain
    assert not list(folder.glob("*.py")) and "auto_map" not in (folder / "config.json").read_text()
    done = subprocess.check_output([sys.executable, "-c", _WITH_NO_PACKAGE, folder], input=json.dumps(TEXTS).encode())
    expected = list(map(spans_of, tagger(TEXTS)))
    for found in ([list(map(tuple, own)) for own in json.loads(done)], list(map(spans_of, Tagger(folder)(TEXTS)))):
        assert sum(a == b for a, b in zip(found, expected, strict=True)) > 0.85 * len(TEXTS)
    card = ModelCard.load(folder / "README.md")
    assert "agree with the tagger's" in report and report in card.text and "Legal spans" in card.text
    assert card.data.language == ["en"] and "trust_remote_code" not in card.text
    assert {"onnx/model.onnx", "model.safetensors", "tokenizer.json"} <= files_to_send(folder, "me/plain").keys()


def test_a_change_of_type_costs_more_only_within_a_span():
    ids = {label: at for at, label in enumerate(["O", "B-A", "I-A", "B-B", "I-B"])}
    logits = torch.tensor([[[0.0, 3, 3, 0, 0], [0, 0, 0, 3, 3]]])
    for second, variance in ("I-A", 9), ("B-A", 0):
        labels = torch.tensor([ids["B-A"], ids[second]])
        expected = torch.nn.functional.cross_entropy(logits[0], labels) + plain_model._DISCORD_WEIGHT * variance / 2
        found = plain_model._loss(TokenClassifierOutput(logits=logits), torch.eye(5)[labels][None], ids)
        torch.testing.assert_close(found, expected)


def test_its_graph_gives_its_logits(plain):
    inputs = AutoTokenizer.from_pretrained(plain[0])(TEXTS[:3], padding=True, return_tensors="pt")
    expected = AutoModelForTokenClassification.from_pretrained(plain[0])(**inputs).logits
    feed = {name: inputs[name].numpy() for name in ("input_ids", "attention_mask")}
    (found,) = onnxruntime.InferenceSession(plain[0] / "onnx" / "model.onnx").run(["logits"], feed)
    torch.testing.assert_close(torch.from_numpy(found), expected, atol=1e-4, rtol=0)


@pytest.mark.skipif("TRANSFORMERS_JS" not in os.environ, reason=".ci/integrations installs transformers.js")
def test_transformers_js_gives_the_same_labels(plain):
    script = shutil.copy(ROOT / "tests" / "labels_in_js.mjs", os.environ["TRANSFORMERS_JS"])
    found = json.loads(subprocess.check_output(["node", script, plain[0]], input=json.dumps(TEXTS[:30]).encode()))
    from transformers import pipeline

    expected = pipeline("token-classification", str(plain[0]))(TEXTS[:30])
    assert found == [[[one["index"], one["entity"]] for one in own] for own in expected] and any(found)


def test_int8_reports_its_f1_on_the_runs_dev_data_and_inherits_the_card(cli, trained, tagger, tmp_path):
    report = cli("export", trained, "--int8", "--output_dir", tmp_path)
    own, theirs = (100 * one.evaluate(EXAMPLES / "test.conll")["f1"] for one in (Tagger(tmp_path), tagger))
    assert f"On the run's dev data, its F1 is {own:.1f} where the model's is {theirs:.1f}." in report
    card, original = (ModelCard.load(folder / "README.md") for folder in (tmp_path, trained))
    assert (card.data.language, card.data.eval_results) == (["en"], original.data.eval_results)
    assert "## Results" in card.text and "rounded to int8" in card.text and str(EXAMPLES) not in str(card)
    assert not any(name.startswith(".") for name in files_to_send(tmp_path, "me/int8"))


def test_a_fast_student_is_one_step(cli, trained, file, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    tiny_encoder(tmp_path / "ibm-granite" / "granite-embedding-30m-english")
    sample = file("raw.txt", "".join(f"Then {text}\n" for text in TEXTS[:40]))
    assert "agree with the tagger's" in cli("export", trained, "--fast", "--sample", sample, "--output_dir", "quick")
    student = Tagger("quick")
    assert student.model.int8 and student.evaluate(EXAMPLES / "train.conll")["f1"] > 0.5


def test_teaching_needs_text(cli, tmp_path):
    assert "give --sample" in cli.fails(
        "export", ROOT / "tests/checkpoints/format-4", "--plain", "--output_dir", tmp_path
    )


def test_a_long_job_names_the_command_for_int8_once(cli, trained, exported, monkeypatch):
    monkeypatch.setattr(int8_hint, "_LONG", 0)
    for model, count in ((trained, 1), (exported, 0)):
        cli("tag", model, EXAMPLES / "test.conll")
        assert cli.err.count(f"localcrf export {model} --int8") == count


@pytest.mark.parametrize(
    ("files", "threads"),
    [
        ({"cpu.max": "150000 100000\n"}, 2),
        ({"cpu.max": "max 100000\n"}, 64),
        ({"cpu/cpu.cfs_quota_us": "300000\n", "cpu/cpu.cfs_period_us": "100000\n"}, 3),
        ({"cpu/cpu.cfs_quota_us": "-1\n", "cpu/cpu.cfs_period_us": "100000\n"}, 64),
    ],
)
def test_onnx_threads_keep_to_a_containers_quota(file, tmp_path, monkeypatch, files, threads):
    (tmp_path / "cpu").mkdir()
    for name, content in files.items():
        file(name, content)
    monkeypatch.delenv("OMP_NUM_THREADS")
    monkeypatch.setattr(onnx_graphs, "_CGROUP", tmp_path)
    monkeypatch.setattr(os, "sched_getaffinity", lambda process: range(64))
    monkeypatch.setattr(onnx_graphs.psutil, "cpu_count", lambda logical: 64)
    assert onnx_graphs.usable_threads() == threads
