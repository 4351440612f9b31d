import json
import subprocess
import sys

import pytest
from helpers import CORPORA, EXAMPLES, json_lines, needs_corpora, results_of, sentences, spans_of, untrained

from localcrf import Tagger
from localcrf.inference import predictor

TEST = EXAMPLES / "test.conll"


@pytest.fixture
def lines(tmp_path):
    (tmp_path / "lines.txt").write_text("".join(one.text + "\n" for one in sentences(TEST)) + "\n  \nLast line")
    return tmp_path / "lines.txt"


def test_inspect_finds_shared_sentences_and_types_that_differ_by_case(cli, tmp_path):
    (tmp_path / "a.conll").write_text("Oslo B-LOC\n\nHi O\n\nRome B-loc\n")
    (tmp_path / "b.conll").write_text("Hi O\n\nBergen B-LOC\n")
    summary = json.loads(cli("inspect", tmp_path / "a.conll", tmp_path / "b.conll", "--json"))
    assert summary["case_clashes"] == [["LOC", "loc"]] and summary["shared"] == [{"text": "Hi", "lines": [3, 1]}]
    assert "LOC and loc differ only by case" in cli.err


def test_tag_gives_a_line_for_each_line(cli, trained, tagger, lines):
    records, texts = json_lines(cli("tag", trained, lines)), lines.read_text().split("\n")
    assert [record["text"] for record in records] == texts
    assert [spans_of(record["entities"]) for record in records] == list(map(spans_of, tagger(texts)))


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("table.csv", 'id,Text\n1,Mara Voss left\n\n2,"Hi , there"\n'),
        ("table.tsv", "Report\n\ntext\tyear\nMara Voss left\t1999\nHi , there\t2001\n"),
        ("quoted.tsv", '"id"\t"text"\n"1"\t"Mara Voss left"\n"2"\t"Hi , there"\n'),
        ("columns.txt", "Mara NNP B-NP\nVoss NNP I-NP\nleft VBD B-VP\n\nHi UH O\n, , O\nthere RB O\n"),
        ("words.csv", 'Sentence,Text\n1,Mara\n1,Voss\n1,left\n2,Hi\n2,","\n2,there\n'),
        ("texts.jsonl", '{"text": "Mara Voss left"}\n{"text": "Hi , there"}\n'),
    ],
)
def test_tag_finds_the_texts_in_other_formats(cli, trained, tmp_path, name, content):
    (tmp_path / name).write_text(content)
    assert [one["text"] for one in json_lines(cli("tag", trained, tmp_path / name))] == ["Mara Voss left", "Hi , there"]


def test_tag_reads_a_pipe_and_is_quiet_when_its_reader_leaves(trained):
    text = "Mara Voss opened a bakery in Oslo last winter."
    script = f"yes '{text}' | '{sys.executable}' -m localcrf tag '{trained}' | head -1"
    done = subprocess.run(script, shell=True, capture_output=True, text=True, timeout=300)
    assert json.loads(done.stdout)["entities"][0]["word"] == "Mara Voss"
    assert [line for line in done.stderr.splitlines() if not line.startswith("yes:")] == []


@pytest.mark.parametrize("context", ["sentence", "document"])
@pytest.mark.parametrize("format", ["conll", "jsonl", "spans", "label-studio", "doccano", "prodigy"])
def test_what_tag_writes_scores_as_the_model_does(cli, trained, tmp_path, format, context):
    tagger = Tagger(trained)
    tagger.model.config.context, tagger.model.config.passage_words = context, 40
    for part in (tagger.model, tagger.tokenizer):
        part.save_pretrained(tmp_path / "model")

    cli("tag", tmp_path / "model", TEST, "--to", format, "--output", tmp_path / "out")
    direct = json.loads(cli("evaluate", tmp_path / "model", TEST, "--json"))
    indirect = json.loads(cli("evaluate", TEST, "--predictions", tmp_path / "out", "--json"))
    assert direct["per_type"] == indirect["per_type"] and 0 < direct["f1"] < 1


def test_evaluate_agrees_with_training(cli, trained):
    scores, results = json.loads(cli("evaluate", trained, TEST, "--json")), results_of(trained)
    assert all(
        scores[name] == results[f"eval_{name}"] for name in ("precision", "recall", "f1", "accuracy", "per_type")
    )


def test_tag_keeps_the_spans_that_a_file_has(cli, trained, tmp_path):
    (tmp_path / "a.conll").write_text("Mara ?\nVoss ?\nopened B-ORG\na ?\nbakery ?\n")
    found = spans_of(json.loads(cli("tag", trained, tmp_path / "a.conll", "--keep_spans"))["entities"])
    assert (10, 16, "ORG") in found


def test_the_kinds_of_error_and_a_repaired_prediction(cli, tmp_path):
    rows = ["a B-X I-X", "b I-X I-X", "c B-X B-Y", "d B-X O", "e O B-X", "f B-Y B-Y", "g I-Y O"]
    for name, column in (("gold", 1), ("guess", 2)):
        (tmp_path / name).write_text("".join(f"{row.split()[0]} {row.split()[column]}\n" for row in rows))
    scores = json.loads(cli("evaluate", tmp_path / "gold", "--predictions", tmp_path / "guess", "--json"))
    assert (scores["precision"], scores["recall"], scores["accuracy"], scores["repairs"]) == (0.25, 0.25, 3 / 7, 1)
    assert scores["errors"] == {"boundary": 1, "type": 1, "missed": 1, "spurious": 1}
    assert "line 1: ill-formed tags: 'I-X I-X' read as 'B-X I-X'" in cli.err
    assert "line 6: [f g]Y was tagged as [f]Y" in cli(
        "evaluate", tmp_path / "gold", "--predictions", tmp_path / "guess"
    )
    (tmp_path / "guess").write_text("a O\n")
    assert "is not the annotated" in cli.fails("evaluate", tmp_path / "gold", "--predictions", tmp_path / "guess")


@pytest.mark.parametrize(
    ("gold", "guess", "f1"),
    [
        ('{"text": "my Nikes", "label": [[3, 7, "X"]]}', "my O\nNikes B-X", 0.0),
        ('{"text": "my Nikes", "label": [[3, 7, "X"]]}', "my O\nNike B-X\ns O", 1.0),
        ("runs VBZ\nfast RB", "runs NBZ\nfast RB", 0.5),
        ("a B-X\nb ?", "a B-X\nb B-X", 1.0),
    ],
    ids=["own spans", "other words", "plain tags", "unknown words"],
)
def test_what_counts_as_right(cli, tmp_path, gold, guess, f1):
    (tmp_path / "gold").write_text(gold)
    (tmp_path / "guess").write_text(guess)
    assert json.loads(cli("evaluate", tmp_path / "gold", "--predictions", tmp_path / "guess", "--json"))["f1"] == f1


@needs_corpora
@pytest.mark.parametrize(("name", "f1"), [("uh_ritual", 41.86), ("spinningbytes.txt", 40.78)])
def test_the_published_scores_of_wnut_submissions(cli, name, f1):
    gold, guess = CORPORA / "wnut17/emerging.test.annotated", CORPORA / "wnut17/submissions" / name
    assert round(100 * json.loads(cli("evaluate", gold, "--predictions", guess, "--json"))["f1"], 2) == f1


def test_bulk_tagging_resumes_after_an_interruption(cli, trained, lines, tmp_path, monkeypatch):
    monkeypatch.setattr(predictor, "BLOCK_TEXTS", 5)
    whole, chains, calls = cli("tag", trained, lines, "--to", "label-studio"), predictor.Predictor._predict, []

    def fail_on_the_third_part(self, *args):
        calls.append(args)
        if len(calls) == 3:
            raise OSError("No space left on device")
        return chains(self, *args)

    monkeypatch.setattr(predictor.Predictor, "_predict", fail_on_the_third_part)
    command = ["tag", trained, lines, "--to", "label-studio", "--output", tmp_path / "out.json"]
    cli.fails(*command)
    assert not (tmp_path / "out.json").exists()
    cli(*command)
    assert "2 of 5 parts" in cli.err and len(calls) == 3 + 3
    assert (tmp_path / "out.json").read_text() == whole and not (tmp_path / "out.json.parts").exists()


@pytest.mark.parametrize("folds", [[], ["--folds", 2]])
def test_audit_ranks_a_planted_error_first(cli, trained, tmp_path, folds):
    text = "Snow O\nclosed O\nevery O\nroad O\ninto O\nDenver B-LOC\n. O\n\nAsk O\nDaniel B-PER\nPark I-PER\n\n"
    (tmp_path / "a.conll").write_text(text * 3 + text.replace("B-LOC", "B-PER") + text * 30)
    first, *rest = json_lines(cli("audit", trained, tmp_path / "a.conll", "--json", *folds))
    assert (first["file"], first["line"], first["kind"]) == (str(tmp_path / "a.conll"), 42, "type")
    assert [spans_of(first[side]) for side in ("annotated", "suggested")] == [[(28, 34, "PER")], [(28, 34, "LOC")]]
    assert first["probability"] > 0.5 > first["annotated_probability"]


def test_select_prefers_what_the_model_has_not_seen(cli, trained, tagger, tmp_path):
    known, new = ([one.text for one in sentences(EXAMPLES / name)[:20]] for name in ("train.conll", "test.conll"))
    (tmp_path / "pool.txt").write_text("\n".join(known + new + new))
    chosen = json_lines(cli("select", trained, tmp_path / "pool.txt", "--top", 5, "--to", "doccano"))
    assert len({one["text"] for one in chosen} & set(new)) == 5
    assert [one["uncertainty"] for one in chosen] == pytest.approx(
        tagger.uncertainty([one["text"] for one in chosen]), abs=1e-4
    )
    assert [list(map(tuple, one["label"])) for one in chosen] == [spans_of(tagger(one["text"])) for one in chosen]


def test_mistakes_get_one_line(cli, trained, encoder, tmp_path):
    assert "no such file" in cli.fails("tag", trained, tmp_path / "absent.txt")
    assert "no such folder" in cli.fails("tag", tmp_path / "absent", TEST)
    assert "not a tagger" in cli.fails("tag", encoder, TEST)
    assert "no device 'abacus'" in cli.fails("tag", trained, TEST, "--device", "abacus")
    assert "Unknown command" in cli.fails("tagg")
    for part in untrained(encoder, ["NN", "VB"]):
        part.save_pretrained(tmp_path / "pos")
    assert "one has plain tags" in cli.fails("evaluate", tmp_path / "pos", TEST)
