"""Nested spans, and several annotation layers, in one model."""

import csv
import io
import json
import pickle
import random

import pandas
import pytest
import torch
from helpers import EXAMPLES, QUICK, enumerate_answers, json_lines, random_chain, results_of, span_totals, spans_of
from hypothesis import given
from hypothesis import strategies as st
from starlette.testclient import TestClient
from transformers import pipeline

import localcrf
from localcrf import Document, Tagger
from localcrf.cli import main
from localcrf.data.documents import Sentence
from localcrf.nesting import NestedPosterior
from localcrf.posterior import Posterior
from localcrf.schemes import Lattice, Span
from localcrf.serving.calls import answers
from localcrf.serving.server import Limits, application
from localcrf.training.data.tier_targets import in_tiers
from localcrf.views.terminal import marked

LEARNS = ["--learning_rate", 5e-3, "--num_train_epochs", 8, "--load_best_model_at_end", "false"]
TEXT = "Mara joined the University of Oslo Press in Crete"
ALL = [(0, 4, "PER"), (16, 40, "ORG"), (16, 34, "ORG"), (30, 34, "LOC"), (44, 49, "LOC")]
OUTER = [ALL[0], ALL[1], ALL[4]]


@given(st.sets(st.tuples(st.integers(0, 9), st.integers(1, 6), st.sampled_from("XY")), max_size=12))
def test_spans_that_nest_or_cross_become_tiers_and_come_back_unchanged(drawn):
    spans = [Span(start, start + size, kind) for start, size, kind in sorted(drawn)]
    sentence = Sentence(["w"] * 15, ["O"] * 15).with_spans(spans + spans[:1])
    tiers = in_tiers(sentence, max(len(sentence.levels()), 2))
    assert sorted(span for tier in tiers for span in tier.spans) == sorted(spans) == sorted(sentence.spans)
    for earlier, later in zip(tiers, tiers[1:], strict=False):
        assert all(any(a.start < b.end and b.start < a.end for a in earlier.spans) for b in later.spans)


@pytest.mark.parametrize("scheme", ["bio", "latent-word"])
def test_each_tiers_probabilities_and_their_sum_equal_enumeration(scheme):
    lattice = Lattice(scheme, ["O", "B-X", "I-X", "B-Y", "I-Y"])
    chains = [random_chain(lattice, [4, 2], seed, "numba", 2.5)[0] for seed in range(3)]
    posterior = NestedPosterior([Posterior(chain.arrays(), lattice) for chain in chains])
    for row in range(2):
        each = [span_totals(enumerate_answers(chain, lattice, row), lattice) for chain in chains]
        for tier, wanted in zip(posterior.tiers, each, strict=True):
            assert tier.candidates(1e-12)[row] == pytest.approx(
                {k: v for k, v in wanted.items() if v > 1e-12}, abs=1e-9
            )
        sums = {span: min(sum(own[span] for own in each), 1) for span in each[0]}
        assert posterior.candidates(0.2)[row] == pytest.approx({k: v for k, v in sums.items() if v >= 0.2})
        for found in (posterior.best()[row], posterior.above(0.3)[row]):
            assert found and found == pytest.approx({span: sums[span] for span in found})


@pytest.mark.parametrize("decoding", ["viterbi", "spans"])
@pytest.mark.parametrize("scheme", ["bio", "latent-word"])
@pytest.mark.parametrize("tiers", [1, 3])
def test_a_temperature_changes_the_probabilities_but_not_the_answer(tiers, scheme, decoding):
    """Otherwise the temperature that fits dev best is one that leaves only the surest spans."""
    lattice = Lattice(scheme, ["O", "B-X", "I-X", "B-Y", "I-Y"])
    chains = [random_chain(lattice, [9, 7, 4], seed, "numba", 2.5)[0] for seed in range(tiers)]
    each = [Posterior(chain.arrays(), lattice, decoding=decoding) for chain in chains]
    plain = NestedPosterior(each) if each[1:] else each[0]
    warm = plain.calibrated(temperature=4.0)
    assert list(map(list, warm.best())) == list(map(list, plain.best()))
    assert warm.best() == warm.probabilities(plain.best()) != plain.best()
    assert (warm.best_labels == plain.best_labels).all()


def made_up(count, seed):
    """Rows of a word, its three levels of entities, and a plain tag."""
    chance = random.Random(seed)
    for _ in range(count):
        city, other = (chance.choice(["Oslo", "Crete", "Piraeus"]) for _ in "ab")
        where = chance.choice(
            [
                [("Halden", "B-ORG", "O", "O")],
                [("University", "B-ORG", "O", "O"), ("of", "I-ORG", "O", "O"), (city, "I-ORG", "B-LOC", "O")],
                [("University", "B-ORG", "B-ORG", "O"), ("of", "I-ORG", "I-ORG", "O")]
                + [(city, "I-ORG", "I-ORG", "B-LOC"), ("Press", "I-ORG", "O", "O")],
            ]
        )
        rows = [
            (chance.choice(["Mara", "Voss"]), "B-PER", "O", "O"),
            *((word, "O", "O", "O") for word in ("joined", "the")),
        ]
        rows += [*where, ("in", "O", "O", "O"), (other, "B-LOC", "O", "O")]
        yield [(*row, "NAME" if row[0].istitle() else "WORD") for row in rows]


def records(count, seed, fields):
    for rows in made_up(count, seed):
        words, outer, _, _, tags = map(list, zip(*rows, strict=True))
        yield {"tokens": words} | {name: own for name, own in (("ner", outer), ("pos", tags)) if name in fields}


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    folder = tmp_path_factory.mktemp("tiers")
    for name, count in (("train", 150), ("dev", 30)):
        texts = ("".join("\t".join(row[:4]) + "\n" for row in rows) for rows in made_up(count, count))
        (folder / f"{name}.conll").write_text("\n".join(texts))
    for name, fields in (("ner", ["ner"]), ("pos", ["pos"]), ("both", ["ner", "pos"])):
        (folder / f"{name}.jsonl").write_text("".join(json.dumps(one) + "\n" for one in records(80, name, fields)))
    (folder / "text.txt").write_text(TEXT + "\n")
    return folder


def trained_on(encoder, folder, *flags):
    assert not main(
        list(map(str, ["train", "--model_name_or_path", encoder, *QUICK, *LEARNS, *flags, "--output_dir", folder]))
    )
    return folder


@pytest.fixture(scope="module")
def nested(encoder, data):
    files = [
        "--train_file",
        data / "train.conll",
        "--validation_file",
        data / "dev.conll",
        "--test_file",
        data / "dev.conll",
    ]
    return trained_on(encoder, data / "nested", *files, "--nested", "--try_frozen", "--scheme", "auto")


@pytest.fixture(scope="module")
def layered(encoder, data):
    """No training file has both layers."""
    files = ["--train_file", data / "ner.jsonl", data / "pos.jsonl", "--validation_file", data / "both.jsonl"]
    return trained_on(encoder, data / "layered", *files, "--label_column_name", "ner", "pos")


def test_a_tagger_gives_all_spans_and_the_pipeline_the_outermost(nested):
    found = Tagger(nested)(TEXT)
    assert spans_of(found) == ALL and all(0.5 < one["score"] <= 1 and "layer" not in one for one in found)
    assert (
        spans_of(pipeline("token-classification", str(nested), aggregation_strategy="simple", device="cpu")(TEXT))
        == OUTER
    )
    config = json.loads((nested / "config.json").read_text())
    assert (config["format_version"], config["annotation_layers"]) == (5, [{"name": None, "tiers": 3}])
    assert "On the inner spans" in (card := (nested / "README.md").read_text()) and "neither nest" not in card


def test_evaluate_scores_all_spans_and_the_outer_and_inner_apart(nested, data, cli, file):
    scores = json.loads(cli("evaluate", nested, data / "dev.conll", "--json"))
    assert "left out" not in cli.err and scores["f1"] == results_of(nested)["predict_f1"] == 1
    assert scores["outer"]["support"] == 90 and scores["inner"]["support"] == scores["support"] - 90 > 20
    assert Tagger(nested).evaluate(data / "dev.conll") == scores
    again = cli("evaluate", data / "dev.conll", "--nested", "--json", "--predictions", nested / "predictions.jsonl")
    assert json.loads(again)["inner"] == scores["inner"]
    gold, guess = (file(name, [{"text": TEXT, "spans": own}]) for name, own in (("a.jsonl", ALL), ("b.jsonl", ALL[2:])))
    scores = json.loads(
        cli("evaluate", gold, "--nested", "--json", "--predictions", guess, "--report", gold.with_suffix(".html"))
    )
    assert (scores["precision"], scores["recall"]) == (1, 3 / 5)
    assert [scores[part]["f1"] for part in ("outer", "inner")] == pytest.approx([2 * 1 / 5, 2 * 1 / 3])


def test_without_the_flag_a_run_says_what_it_leaves_out_and_saves_a_flat_model(train, data, cli, nested):
    flat = train("--train_file", data / "train.conll")
    assert "nested span(s), which are left out. To keep them, add --nested." in cli.err
    assert not json.loads((flat / "config.json").read_text())["annotation_layers"]
    found = json.loads(cli("compare", flat, nested, data / "dev.conll", "--json"))
    assert found["a"]["support"] == found["b"]["support"] > 90 and found["b"]["f1"] == 1


@pytest.mark.parametrize("kind", ["flat", "nested", "layered"])
def test_a_run_saves_its_threshold_and_the_saved_model_scores_as_the_run_did(encoder, data, tmp_path, kind):
    """The first of the layers has plain tags, which take no threshold."""
    train, dev = (data / name for name in (["both.jsonl"] * 2 if kind == "layered" else ["train.conll", "dev.conll"]))
    flags = {"flat": [], "nested": ["--nested"], "layered": ["--label_column_name", "pos", "ner"]}[kind]
    folder = trained_on(
        encoder, tmp_path, "--train_file", train, "--validation_file", dev, "--decoding", "auto", *flags
    )
    config = json.loads((folder / "config.json").read_text())
    own = config["annotation_layers"][1] if kind == "layered" else config
    assert (config["format_version"], own["decoding"], own["span_threshold"]) == (5, "threshold", 0.4)
    assert (config["decoding"] == "viterbi") == (kind == "layered")
    tagger = Tagger(folder, layer="ner" if kind == "layered" else None)
    assert tagger(TEXT) == tagger(TEXT, threshold=0.4) != []
    assert kind == "layered" or tagger.evaluate(dev)["f1"] == results_of(folder)["eval_f1"]


def test_a_run_with_no_dev_data_has_no_threshold(train):
    config = json.loads((train("--decoding", "auto", "--validation_split", 0) / "config.json").read_text())
    assert config["decoding"] == "viterbi"


def test_the_flag_on_data_that_does_not_nest_gives_a_flat_model(train):
    assert not json.loads((train("--nested") / "config.json").read_text())["annotation_layers"]


def test_spans_beyond_the_last_tier_are_counted_and_named(encoder, caplog):
    deep = Document.from_text("a b c d e f g h", [(0, end, "X") for end in range(1, 16, 2)])
    tagger = localcrf.train(
        [deep] * 3, model_name_or_path=encoder, nested=True, head_width=8, num_train_epochs=1, validation_split=0
    )
    assert (
        len(tagger.model.crfs) == 6
        and "6 span(s) need more than 6 tiers and are left out, such as 'a b'" in caplog.text
    )


def test_inner_spans_survive_other_words_and_shorter_sentences():
    from localcrf.data.passages import recut

    sentence = Sentence(["x", "Oslo-based", "firm"], ["O"] * 3).with_spans([Span(1, 3, "ORG"), Span(2, 3, "Y")])
    assert recut(sentence, "standard").spans == [(1, 5, "ORG"), (4, 5, "Y")]
    assert sentence.part(1, 3).spans == [(0, 2, "ORG"), (1, 2, "Y")]


def test_thresholds_and_known_facts_work_with_nested_spans(nested):
    tagger = Tagger(nested)
    assert spans_of(tagger(TEXT, threshold={"LOC": 1.0, "*": 0.5}))[:3] == ALL[:3]
    assert spans_of(tagger(TEXT, forbid=[(30, 34, "LOC")])) == [one for one in ALL if one != ALL[3]]
    assert {one["entity_group"] for one in tagger(TEXT, types=["LOC"])} == {"LOC"}
    found = tagger(TEXT, gazetteer={"Oslo": "LOC", "Press": "TRADE"}, force=[(5, 11, "PER")])
    assert set(spans_of(found)) == {*ALL, (35, 40, "TRADE"), (5, 11, "PER")} and len(found) == 7
    assert tagger.redact(TEXT, threshold=0.5) == "[PER] joined the [ORG] in [LOC]"
    assert tagger.redact(TEXT, threshold=0.5, types=["LOC"]) == "Mara joined the University of [LOC] Press in [LOC]"
    assert 0 < tagger.uncertainty(TEXT) < 0.5
    for call in (lambda: tagger.nbest(TEXT, 2), lambda: tagger(TEXT, propagate=True)):
        with pytest.raises(ValueError, match="nested spans"):
            call()


@pytest.mark.parametrize("to", ["spans", "conll", "jsonl", "doccano", "prodigy", "label-studio"])
@pytest.mark.parametrize("command", ["tag", "select"])
def test_every_writer_keeps_the_inner_spans(nested, data, cli, tmp_path, command, to):
    output = tmp_path / ("out.conll" if to == "conll" else "out.json")
    cli(command, nested, data / "text.txt", "--to", to, "--output", output)
    (document,) = localcrf.read(output, nested=True)
    assert [sorted(own) for own in document.layers.values()] == [sorted(ALL)]


def test_pages_show_spans_inside_and_across_each_other(nested):
    entities = [{"start": a, "end": b, "entity_group": kind} for a, b, kind in ((0, 3, "A"), (2, 5, "B"), (0, 1, "C"))]
    assert marked("a b c", entities, [], colour=False) == "[[a | C] [b | B] | A][ c | B]"
    assert Tagger(nested).show(TEXT)._repr_html_().count("<mark") == 5


def test_audit_finds_an_inner_span_that_was_missed(nested, file, cli):
    path = file("a.jsonl", [{"text": TEXT, "spans": [one for one in ALL if one != ALL[3]]}])
    (found,) = json_lines(cli("audit", nested, path, "--json"))
    assert spans_of(found["suggested"]) == [ALL[3]] and found["probability"] > 0.5 > found["annotated_probability"]
    whole = [{"text": TEXT, "spans": ALL}] * 7
    path = file("b.jsonl", [*whole, {"text": TEXT, "spans": [one for one in ALL if one != ALL[3]]}])
    found = json_lines(cli("audit", nested, path, "--folds", 2, "--json"))[0]
    assert (found["line"], spans_of(found["suggested"])) == (8, [ALL[3]])


def test_unknown_words_and_uncovered_types_are_open_in_every_tier(nested):
    from localcrf.data.documents import Coverage
    from localcrf.training.data.collation import padded_targets
    from localcrf.training.data.tier_targets import tier_targets

    tagger, words = Tagger(nested), TEXT.split()

    def loss(sentence):
        inputs = tagger.tokenizer([words], is_split_into_words=True, return_tensors="pt")
        with torch.no_grad():
            return tagger.model(**inputs, **padded_targets([tier_targets([sentence], tagger.model, 1.0)])).loss

    person = Sentence(words, ["O"] * 9).with_spans([Span(0, 1, "PER")])
    assert loss(person) > 1
    person.coverage = Coverage(frozenset(["PER"]))
    assert loss(person) < 0.05 and loss(Sentence(words, ["B-PER", *"?" * 8], nested=True)) < 0.05


def test_layers_are_learnt_from_files_that_each_have_one(layered, data, cli):
    found = Tagger(layered)(TEXT)
    assert spans_of(one for one in found if one["layer"] == "ner") == OUTER
    assert [one["entity_group"] == "NAME" for one in found if one["layer"] == "pos"] == list(
        map(str.istitle, TEXT.split())
    )
    assert (places := [(one["start"], -one["end"]) for one in found]) == sorted(places)
    assert [own["f1"] for own in results_of(layered)["eval_layers"].values()] == [1, 1]
    assert (
        spans_of(pipeline("token-classification", str(layered), aggregation_strategy="simple", device="cpu")(TEXT))
        == OUTER
    )
    assert pickle.loads(pickle.dumps(Tagger(layered, layer="pos")))(TEXT) == [x for x in found if x["layer"] == "pos"]
    assert len(Tagger(layered)(TEXT, threshold={"WORD": 1.0, "per": 0.5})) == len(found) - 4


def test_evaluate_takes_the_layer_that_is_named(layered, data, cli):
    for flag in ("--layer", "--label_column_name"):
        types = json.loads(cli("evaluate", layered, data / "both.jsonl", flag, "pos", "--json"))["per_type"]
        assert list(types) == ["NAME", "WORD"]
    assert "choose one with --layer" in cli.fails("evaluate", layered, EXAMPLES / "test.conll")
    assert json.loads(cli("evaluate", layered, EXAMPLES / "test.conll", "--layer", "ner", "--json"))["support"] == 27


def test_tables_and_json_lines_name_the_layer_and_other_formats_refuse(layered, data, cli, file):
    rows = list(csv.DictReader(io.StringIO(cli("tag", layered, data / "text.txt", "--to", "csv"))))
    table = Tagger(layered).table(pandas.DataFrame({"text": [TEXT], "layer": [7]}))
    assert [row["layer"] for row in rows] == list(table["layer"]) and set(table["input_layer"]) == {7}
    written = file("out.jsonl", cli("tag", layered, data / "text.txt"))
    assert (
        localcrf.read(written)[0].layers["ner"] == OUTER
        and len(localcrf.read(written, tag_column="pos")[0].sentences[0].spans) == 9
    )
    for command in (["tag", "--to", "conll"], ["tag", "--types", "PER"], ["redact"]):
        assert "choose one with --layer" in cli.fails(command[0], layered, data / "text.txt", *command[1:])
    assert cli("redact", layered, data / "text.txt", "--layer", "ner", "--threshold", 0.5).startswith("[PER] joined")
    assert "it has ner, pos" in cli.fails("tag", layered, data / "text.txt", "--layer", "chunk")


def test_a_layer_that_no_file_has_is_refused(encoder, data, cli, tmp_path):
    flags = ["--train_file", data / "ner.jsonl", "--label_column_name", "ner", "chunk", "--output_dir", tmp_path / "a"]
    assert "No training file has the layer 'chunk'" in cli.fails("train", "--model_name_or_path", encoder, *flags)


def test_layers_of_raw_text_may_nest_and_come_from_python(encoder):
    documents = [Document.from_text(TEXT, {"verbs": [(5, 11, "V")], "names": ALL})] * 40
    options = {"head_width": 32, "num_train_epochs": 12, "freeze_encoder": True, "head_learning_rate": 1e-2}
    tagger = localcrf.train(
        iter(documents), model_name_or_path=encoder, label_column_name=["verbs", "names"], nested=True, **options
    )
    assert [(*span, one["layer"]) for one in tagger(TEXT) for span in spans_of([one])] == [
        (*span, "verbs" if span[2] == "V" else "names") for span in [ALL[0], (5, 11, "V"), *ALL[1:]]
    ]


@pytest.mark.parametrize("kind", ["nested", "layered"])
def test_an_export_and_the_server_give_the_same_answers(kind, request, cli, tmp_path):
    folder = request.getfixturevalue(kind)
    cli("export", folder, "--output_dir", tmp_path)
    wanted, tagger = Tagger(folder)(TEXT), Tagger(tmp_path)
    with TestClient(application(lambda calls: answers(tagger, calls, {}), Limits(1000, 4), None)) as client:
        assert client.post("/", json={"inputs": TEXT}).json() == [pytest.approx(one, abs=1e-4) for one in wanted]


def test_a_tagger_with_layers_keeps_one_that_the_new_data_lacks(layered, data, cli, tmp_path):
    flags = [
        "train",
        "--model_name_or_path",
        layered,
        "--train_file",
        data / "ner.jsonl",
        "--output_dir",
        tmp_path / "m",
    ]
    assert "--label_column_name ner pos" in cli.fails(*flags)
    cli(*flags, "--label_column_name", "ner", "pos", "--num_train_epochs", 2)
    assert spans_of(Tagger(tmp_path / "m", layer="pos")(TEXT)) == spans_of(Tagger(layered, layer="pos")(TEXT))
