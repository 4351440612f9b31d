"""However a model is asked, it gives the same spans."""

import contextlib
import html
import io
import json
import re
import shutil

import pytest
from helpers import EXAMPLES, QUICK, json_lines, results_of, sentences, spans_of
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

from localcrf import Tagger, read
from localcrf.annotating import demo_page
from localcrf.cli import main
from localcrf.data.documents import Sentence
from localcrf.data.formats.contract import as_entities
from localcrf.inference.predictor import Predictor
from localcrf.schemes import Span
from localcrf.scoring.evaluation import evaluate_model
from localcrf.storage.finding_models import find_model

POOL = sentences(EXAMPLES / "test.conll") + sentences(EXAMPLES / "train.conll")[:20]
STILL = [word for name in ("", "head_", "transition_") for word in (f"--{name}learning_rate", 0)]
# What may stand between two sentences. The word rules disagree on some.
JOINTS = [" ", "\n", " - ", " Oslo-based ", " \u200b", " 😀 "]
corpora = st.lists(
    st.lists(st.tuples(st.sampled_from(POOL), st.sampled_from(JOINTS)), min_size=1, max_size=4), min_size=1, max_size=3
)


def printed(*argv):
    with contextlib.redirect_stdout(io.StringIO()) as output:
        assert main(list(map(str, argv))) == 0
    return output.getvalue()


def as_record(parts):
    text, spans = "", []
    for sentence, joint in parts:
        spans += [[len(text) + start, len(text) + end, kind] for start, end, kind in sentence.exact_spans]
        text += sentence.text + joint
    return {"text": text, "entities": spans}


def write_corpus(folder, drawn, raw):
    """Returns the file, what `Tagger` is given for it, and its spans. One raw text is always a long one."""
    if raw:
        long = [(sentence, " ") for sentence in POOL[:12]]
        records = [as_record(parts) for parts in (*drawn, drawn[0] + long)]
        (folder / "a.jsonl").write_text("".join(json.dumps(one) + "\n" for one in records))
        return folder / "a.jsonl", [one["text"] for one in records], [one["entities"] for one in records]
    own = [sentence for parts in drawn for sentence, _ in parts] + POOL[:8]
    rows = ("".join(f"{word}\t{tag}\n" for word, tag in zip(one.words, one.labels, strict=True)) for one in own)
    (folder / "a.conll").write_text("\n".join(rows))
    return folder / "a.conll", [one.words for one in own], [one.exact_spans for one in own]


def precision_and_recall(found, gold):
    ours = {(row, *span) for row, entities in enumerate(found) for span in spans_of(entities)}
    truths = {(row, *span) for row, spans in enumerate(gold) for span in spans}
    return pytest.approx((len(ours & truths) / max(len(ours), 1), len(ours & truths) / len(truths)))


@pytest.fixture(scope="module")
def models(trained, exported, tmp_path_factory):
    """With a word rule other than the readers' own."""
    folders = {}
    for name, source in (("torch", trained), ("onnx", exported)):
        folders[name] = shutil.copytree(source, tmp_path_factory.mktemp(name) / "model")
        path = folders[name] / "tokenizer_config.json"
        path.write_text(json.dumps(json.loads(path.read_text()) | {"word_rule": "spaces"}))
    return folders


@pytest.mark.parametrize("raw", [False, True], ids=["words", "long raw text"])
@pytest.mark.parametrize("backend", ["torch", "onnx"])
@settings(max_examples=3, phases=[Phase.generate])  # Shrinking would take many minutes.
@given(drawn=corpora, threshold=st.sampled_from([0.1, 0.5, 0.9]))
def test_every_way_of_asking_gives_the_same_spans(models, tmp_path_factory, backend, raw, drawn, threshold):
    model, folder = models[backend], tmp_path_factory.mktemp("asked")
    path, texts, gold = write_corpus(folder, drawn, raw)
    tagger, predictor = Tagger(model), Predictor.load(find_model(model))
    show = demo_page.renderer(predictor)
    for level in (None, threshold):
        flags, found = ["--threshold", level] * bool(level), tagger(texts, threshold=level)
        printed("tag", model, path, *flags, "--output", folder / "tagged.jsonl")
        tagged = [row["entities"] for row in json_lines((folder / "tagged.jsonl").read_text())]
        assert list(map(spans_of, tagged)) == list(map(spans_of, found)) and (any(found) or level == 0.9)

        direct = json.loads(printed("evaluate", model, path, "--json", "--report", folder / "report.html", *flags))
        indirect = json.loads(printed("evaluate", path, "--predictions", folder / "tagged.jsonl", "--json"))
        assert (direct["precision"], direct["recall"]) == precision_and_recall(found, gold)
        assert all(direct[key] == indirect[key] for key in ("f1", "accuracy", "per_type", "errors"))
        assert tagger.evaluate(path, threshold=level) == direct
        if level and any(found):
            point = f"Threshold {level}: precision {100 * direct['precision']:.2f}, recall {100 * direct['recall']:.2f}"
            assert point in (folder / "report.html").read_text()

        for text, entities in zip(texts, found, strict=True) if raw else ():
            page = show(text, demo_page.THRESHOLD if level else demo_page.BEST, level or 0.5)
            marked = re.findall(r"<mark.*?<span.*?>(.*?)</span><small.*?>(\w+)", page, re.DOTALL)
            assert [(html.unescape(word), kind) for word, kind in marked] == [
                (one["word"], one["entity_group"]) for one in entities
            ]

    curve = evaluate_model(predictor, read(path), "", with_curve=True).curve
    assert len(curve) > 20
    for point in curve:
        assert (point.precision, point.recall) == precision_and_recall(tagger(texts, threshold=point.threshold), gold)


@pytest.mark.parametrize("raw", [False, True], ids=["words", "long raw text"])
@pytest.mark.parametrize("frozen", ["true", "false"])
@settings(max_examples=2, phases=[Phase.generate])  # Shrinking would take many minutes.
@given(drawn=corpora)
def test_a_runs_test_score_is_of_the_same_spans(models, tmp_path_factory, raw, frozen, drawn):
    folder = tmp_path_factory.mktemp("run")
    path, texts, gold = write_corpus(folder, drawn, raw)
    data = ["--train_file", EXAMPLES / "train.conll", "--validation_file", path, "--test_file", path]
    flags = [*QUICK, *STILL, "--max_steps", 1, "--freeze_encoder", frozen, "--output_dir", folder / "m"]
    printed("train", "--model_name_or_path", models["torch"], *data, *flags)
    results, found = results_of(folder / "m"), Tagger(folder / "m")(texts)
    direct = json.loads(printed("evaluate", folder / "m", path, "--json"))
    assert (results["predict_precision"], results["predict_recall"]) == precision_and_recall(found, gold)
    assert results["predict_per_type"] == results["eval_per_type"] == direct["per_type"] and 0 < direct["f1"] < 1


def test_the_word_rule_reaches_files_with_offsets(train, cli, tmp_path):
    record = {"text": "ask @mara_voss in Oslo-based talks", "label": [[4, 14, "PER"], [18, 22, "LOC"]]}
    (tmp_path / "a.jsonl").write_text((json.dumps(record) + "\n") * 30)
    flags = ["--train_file", tmp_path / "a.jsonl", "--learning_rate", 5e-3, "--num_train_epochs", 8]
    folder = train(*flags, "--word_rule", "social")
    assert "'Oslo' becomes 'Oslo-based'" in cli.err and "--word_rule social" in cli.err
    assert [one["word"] for one in Tagger(folder)(record["text"])] == ["@mara_voss", "Oslo-based"]
    assert "@mara_voss\tB-PER" in cli("tag", folder, tmp_path / "a.jsonl", "--to", "conll")
    assert "@mara_voss\tB-PER" in cli("convert", tmp_path / "a.jsonl", "--word_rule", "social")


def test_a_long_document_is_divided_in_one_way(cli, trained, tmp_path, monkeypatch):
    for module in ("passages", "reading"):
        monkeypatch.setattr(f"localcrf.data.{module}.SECTION_WORDS", 70)
    tagger = Tagger(trained)
    tagger.model.config.context, tagger.model.config.passage_words = "document", 40
    tagger.save(tmp_path / "m")
    found = [row["entities"] for row in json_lines(cli("tag", tmp_path / "m", EXAMPLES / "test.conll"))]
    blocks = Predictor.load(find_model(tmp_path / "m")).read(read(EXAMPLES / "test.conll"))
    assert found == [row.entities for predictions in blocks for row in predictions.rows()] and any(found)
    assert cli("tag", tmp_path / "m", EXAMPLES / "test.conll", "--to", "conll").count("-DOCSTART-") == 1


def test_an_entity_has_no_invisible_edge_under_any_word_rule():
    sentence = Sentence.from_text("by \u200bLena Voss\u200e today", rule="spaces")
    assert [one["word"] for one in as_entities([Span(1, 3, "PER")], sentence)] == ["Lena Voss"]
