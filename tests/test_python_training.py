"""`localcrf.train`, and the `Tagger` that it returns."""

import json
import pickle
import shutil
import subprocess
import sys

import datasets
import pandas
import pytest
from helpers import EXAMPLES, results_of, sentences, weights_of
from torch.testing import assert_close

import localcrf
from localcrf import Document, Tagger

TRAIN, TEST = EXAMPLES / "train.conll", EXAMPLES / "test.conll"
TEXT = "Mara Voss opened a bakery in Oslo last winter."


@pytest.fixture(scope="module")
def quick(encoder):
    return {"model_name_or_path": encoder, "head_width": 32, "num_train_epochs": 2, "use_cpu": True}


@pytest.fixture(scope="module")
def from_file(quick):
    return localcrf.train(TRAIN, **quick, learning_rate=5e-3)


@pytest.mark.parametrize("recipe", ["balanced", "tuned"])
def test_python_and_the_command_give_the_same_model(cli, encoder, quick, tmp_path, recipe):
    more = {"layers": [1, 2], "seed": 7, "head_learning_rate": 0.02, "learning_rate": 5e-3, "num_train_epochs": 5}
    tagger = localcrf.train(TRAIN, test=TEST, recipe=recipe, output_dir=tmp_path / "a" / "m", **quick | more)
    flags = ["--model_name_or_path", encoder, "--head_width", 32, "--num_train_epochs", 5, "--use_cpu"]
    flags += ["--layers", "1-2", "--seed", 7, "--head_learning_rate", 0.02, "--learning_rate", 5e-3]
    cli("train", recipe, *flags, "--train_file", TRAIN, "--test_file", TEST, "--output_dir", tmp_path / "b")
    assert_close(tagger.model.state_dict(), weights_of(tmp_path / "b"), rtol=0, atol=0)
    assert (tmp_path / "a/m/config.json").read_text() == (tmp_path / "b/config.json").read_text()
    assert tagger.model.config.split_above == 64 and tagger.model.config.span_temperature != 1
    assert tagger.evaluate(TEST) == json.loads(cli("evaluate", tmp_path / "b", TEST, "--json"))
    assert results_of(tmp_path / "a/m")["predict_loss"] == results_of(tmp_path / "b")["predict_loss"]


def columns():
    own = sentences(TRAIN)
    return {"tokens": [one.words for one in own], "ner_tags": [one.labels for one in own]}


def word_rows():
    rows = [(at, *pair) for at, one in enumerate(sentences(TRAIN)) for pair in zip(one.words, one.labels, strict=True)]
    return pandas.DataFrame(rows, columns=["sentence_id", "words", "labels"])


SHAPES = {
    "documents": lambda: localcrf.read(TRAIN),
    "sentences": lambda: iter(sentences(TRAIN)),
    "data set": lambda: datasets.Dataset.from_dict(columns()),
    "splits": lambda: datasets.DatasetDict(train=datasets.Dataset.from_dict(columns())),
    "frame": lambda: pandas.DataFrame(columns()),
    "frame of arrays": lambda: datasets.Dataset.from_dict(columns()).to_pandas(),
    "frame of words": word_rows,
}


@pytest.mark.parametrize("shape", SHAPES)
def test_data_in_memory_trains_as_its_file_does(from_file, quick, shape):
    tagger = localcrf.train(SHAPES[shape](), **quick, learning_rate=5e-3)
    assert_close(tagger.model.state_dict(), from_file.model.state_dict(), rtol=0, atol=0)
    if shape != "splits":
        assert tagger.evaluate(SHAPES[shape]()) == from_file.evaluate(TRAIN)


def test_texts_with_offsets_in_a_frame_or_as_documents(tagger):
    spans = [(0, 9, "PER"), (19, 25, "LOC")]
    frame = pandas.DataFrame({"text": [TEXT], "entities": [spans]})
    layered = Document.from_text(TEXT, {"first": [(29, 33, "LOC")], "second": spans})
    scores = tagger.evaluate(frame)
    assert (scores["precision"], scores["recall"]) == (0.5, 0.5)
    assert tagger.evaluate([Document.from_text(TEXT, spans)]) == tagger.evaluate(layered, tag_column="second") == scores
    assert tagger.evaluate(layered)["recall"] == 1 and list(layered.layers) == ["first", "second"]
    assert tagger.evaluate([Document.from_text(TEXT, spans), Document.from_text(TEXT)]) == scores
    assert tagger.evaluate([Document.from_text(TEXT, spans), Document.from_text(TEXT, [])])["precision"] == 0.25


def test_labels_that_were_changed_after_reading_count(tagger):
    document = Document.from_text(TEXT, [(0, 9, "ORG")])
    document.sentences[0].labels[:2] = ["B-PER", "I-PER"]
    assert tagger.evaluate(document)["recall"] == 1


def test_a_document_keeps_its_id_its_fields_and_overlapping_spans(tmp_path):
    record = {"id": 7, "text": "Bank of Oslo", "year": 1999, "label": [[0, 12, "ORG"], [8, 12, "LOC"]]}
    (tmp_path / "a.jsonl").write_text(json.dumps(record))
    (document,) = localcrf.read(tmp_path / "a.jsonl")
    assert (document.id, document.meta, document.text) == (7, {"year": 1999}, "Bank of Oslo")
    assert document.layers == {"label": [(0, 12, "ORG"), (8, 12, "LOC")]}


def test_mistakes_are_named(quick):
    with pytest.raises(ValueError, match="did you mean --freeze_encoder"):
        localcrf.train(TRAIN, freze_encoder=True)
    with pytest.raises(TypeError, match="a path, Documents, a data set or a DataFrame"):
        localcrf.train(42)
    with pytest.raises(ValueError, match="the train data, line 1: 2 words have 1 tags"):
        localcrf.train(pandas.DataFrame({"tokens": [["a", "b"]], "ner_tags": [["O"]]}))


def test_a_tagger_is_saved_with_its_card_and_overwrites_nothing_unasked(from_file, exported, tmp_path):
    from_file.save(tmp_path / "m")
    assert Tagger(tmp_path / "m")(TEXT, threshold=0.05) == from_file(TEXT, threshold=0.05) != []
    assert "--train_file train.conll" in (tmp_path / "m" / "README.md").read_text()
    with pytest.raises(ValueError, match="overwrite=True"):
        Tagger(exported).save(tmp_path / "m")
    Tagger(exported).save(tmp_path / "m", overwrite=True)
    assert Tagger(tmp_path / "m")(TEXT) == Tagger(exported)(TEXT) and not list((tmp_path / "m").glob("model.*"))


def test_a_tagger_pickles_to_another_process_in_another_folder(from_file, trained, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    taggers = [from_file, Tagger(shutil.copytree(trained, "kept")), Tagger(shutil.copytree(trained, "deleted"))]
    shutil.rmtree("deleted")
    script = "import json, pickle, sys; taggers = pickle.load(sys.stdin.buffer)\n"
    script += f"print(json.dumps([tagger({TEXT!r}, threshold=0.05) for tagger in taggers]))"
    output = subprocess.check_output([sys.executable, "-c", script], input=pickle.dumps(taggers), cwd=trained)
    assert json.loads(output) == [tagger(TEXT, threshold=0.05) for tagger in taggers]


def test_a_repair_in_memory_is_told_without_a_line_number(quick, caplog):
    documents = [Document.from_text("I met Mara Voss.", [(6, 15, "PER")])]
    localcrf.train(documents, dev=documents, word_rule="spaces", **quick)
    assert "the first at the train data: span inside a word" in caplog.text
