"""`localcrf export`, and tagging with what it writes."""

import json
import pickle
import shutil
import sys

import onnx
import pytest
import torch
from helpers import EXAMPLES, ROOT, json_lines, sentences, spans_of, untrained
from transformers import AutoModel

from localcrf import Tagger
from localcrf.inference.exporting import graph_writer

TEXTS = ["Mara Voss opened a bakery in Oslo last winter.", "", "x", "Zwartewaterland 東京 hired Okonkwoh " * 40]
TEST = EXAMPLES / "test.conll"


def assert_same(ours, theirs, tolerance=1e-4):
    assert any(theirs) and list(map(spans_of, ours)) == list(map(spans_of, theirs))
    scores = [[entity["score"] for own in found for entity in own] for found in (ours, theirs)]
    assert scores[0] == pytest.approx(scores[1], abs=tolerance)


@pytest.mark.parametrize("options", [{}, {"threshold": 0.05}, {"types": ["LOC"]}, {"gazetteer": {"bakery": "ORG"}}])
def test_an_export_gives_the_models_entities_and_probabilities(exported, tagger, options):
    assert_same(Tagger(exported)(TEXTS, **options), tagger(TEXTS, **options))


def test_an_export_answers_the_other_questions_and_crosses_to_another_process(exported, tagger):
    ours = pickle.loads(pickle.dumps(Tagger(exported)))
    assert ours.uncertainty(TEXTS) == pytest.approx(tagger.uncertainty(TEXTS), abs=1e-4)
    assert_same(*([answer["entities"] for answer in one.nbest(TEXTS[0], 3)] for one in (ours, tagger)))


def test_batches_that_run_side_by_side_keep_their_texts(exported, tagger, monkeypatch):
    texts = [one.words for one in sentences(EXAMPLES / "train.conll")] + TEXTS
    monkeypatch.setenv("OMP_NUM_THREADS", "2")
    assert_same(Tagger(exported)(texts), tagger(texts))


def test_the_commands_run_an_export(cli, exported, trained):
    assert_same(*([row["entities"] for row in json_lines(cli("tag", one, TEST))] for one in (exported, trained)))
    ours, theirs = (json.loads(cli("evaluate", one, TEST, "--json")) for one in (exported, trained))
    assert ours["per_type"] == theirs["per_type"]


def test_an_export_of_several_encoders_gives_each_word_of_any_length_its_tag(cli, encoder, tmp_path):
    (tmp_path / "tags.tsv").write_text("Mara\tNNP\nVoss\tNNP\nleft\tVBD\nOslo\tNNP\n\nit\tPRP\nrained\tVBD\n\n" * 9)
    flags = ["--train_file", tmp_path / "tags.tsv", "--head", "wide", "--head_width", 8, "--num_train_epochs", 1]
    names = ["--model_name_or_path", encoder, "ngrams", encoder, "--layers", "0-1", "2", "--freeze_encoder"]
    cli("train", *names, *flags, "--output_dir", tmp_path / "tagger")
    assert "0 changed their label" in cli("export", tmp_path / "tagger", "--onnx")
    words = [word for sentence in sentences(EXAMPLES / "train.conll") for word in sentence.words] * 10
    texts = [words[:count] for count in (1, 4, 9, 4200)]
    found = Tagger(tmp_path / "tagger-onnx")(texts)
    assert list(map(len, found)) == [1, 4, 9, 4200]
    assert_same(found, Tagger(tmp_path / "tagger")(texts))


def test_int8_is_close_to_the_model_and_the_same_in_any_batch(cli, exported, trained, tagger, tmp_path):
    folder = shutil.copytree(exported, tmp_path / "export")
    out = cli("export", trained, "--onnx", "--int8", "--sample", TEST, "--output_dir", folder, "--overwrite_output_dir")
    assert f"Of {sum(len(one.words) for one in sentences(TEST))} sample words" in out
    matrices = [one for one in onnx.load(folder / "head.onnx").graph.initializer if len(one.dims) == 2]
    assert {one.data_type for one in matrices} == {onnx.TensorProto.INT8}
    small, texts = Tagger(folder), [one.words for one in sentences(EXAMPLES / "train.conll")[:30]]
    assert_same(small(texts), tagger(texts), 0.05)
    assert_same(small(texts), [small([text])[0] for text in texts], 2e-3)


def test_an_export_that_differs_is_not_kept(cli, encoder, tmp_path, monkeypatch):
    for part in untrained(encoder, head="linear"):
        part.save_pretrained(tmp_path / "tagger")

    def spoil(crf, path, write=graph_writer._write_head):
        with torch.no_grad():
            crf.scaler.mean += 0.05
        write(crf, path)

    monkeypatch.setattr(graph_writer, "_write_head", spoil)
    assert "does not match" in cli.fails("export", tmp_path / "tagger", "--onnx")
    assert not (tmp_path / "tagger-onnx").exists()


def test_an_export_holds_no_pickle_and_no_path(exported):
    assert {path.suffix for path in exported.iterdir()} == {".json", ".md", ".onnx", ".py", ".safetensors"}
    for place in (ROOT, sys.prefix, exported.parent):
        assert not [path.name for path in exported.iterdir() if str(place).encode() in path.read_bytes()]


def test_what_an_export_cannot_do_is_refused_in_a_line(cli, exported, trained, tmp_path, monkeypatch):
    assert "other than an export" in cli.fails("export", trained, "--output_dir", trained, "--overwrite_output_dir")
    assert "--overwrite_output_dir" in cli.fails("export", trained, "--output_dir", exported)
    assert "on a CPU" in cli.fails("tag", exported, TEST, "--precision", "bf16")
    for command in (
        ["export", exported, "--output_dir", tmp_path / "again"],
        ["audit", exported, TEST, "--folds", 2],
        ["train", "--model_name_or_path", exported, "--train_file", TEST, "--output_dir", tmp_path / "more"],
    ):
        assert "can only tag" in cli.fails(*command)
    with pytest.raises(ValueError, match="localcrf-onnx"):
        AutoModel.from_pretrained(exported)
    monkeypatch.setitem(sys.modules, "onnxruntime", None)
    assert "localcrf[onnx]" in cli.fails("tag", exported, TEST)


@pytest.mark.parametrize("name", ["encoder-0.onnx", "head.onnx", "crf.safetensors"])
def test_a_damaged_export_says_so(cli, exported, tmp_path, name):
    path = shutil.copytree(exported, tmp_path / "export") / name
    path.write_bytes(path.read_bytes()[:200])
    assert "damaged" in cli.fails("tag", path.parent, TEST)
    path.unlink()
    assert "missing" in cli.fails("tag", path.parent, TEST)
