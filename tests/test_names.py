"""Types by name, over the shipped priors and their real encoders."""

import pytest
from helpers import EXAMPLES, results_of, sentences, spans_of
from huggingface_hub import ModelCard
from transformers import pipeline

import localcrf
from localcrf import Document, Tagger
from localcrf.training.data.named_types import named_types
from localcrf.training.options.flags import DataFlags

TEXT = "Ines Calloway joined Northgate Freight in Rotterdam last spring."
FOUND = [(0, 13, "person"), (21, 38, "company"), (42, 51, "city")]
TYPES = ["person", "company", "city"]
TRAIN, TEST = EXAMPLES / "train.conll", EXAMPLES / "test.conll"
DRUGS = ["aspirin", "metformin", "warfarin", "insulin", "morphine", "codeine"]


def test_names_alone_give_a_tagger_that_says_what_it_is(cli, tmp_path):
    cli("train", "--types", *TYPES, "--output_dir", tmp_path / "a")
    assert "Nothing was measured for person, company, city" in cli.err and "CC BY-SA 4.0" in cli.err
    card = ModelCard.load(tmp_path / "a" / "README.md")
    assert card.data.license == "cc-by-sa-4.0" and "Nothing was measured" in card.text and "share-alike" in card.text
    assert not card.data.eval_results and "eval_f1" not in results_of(tmp_path / "a")
    piped = pipeline("token-classification", str(tmp_path / "a"), aggregation_strategy="simple")
    assert spans_of(Tagger(tmp_path / "a")(TEXT)) == spans_of(piped(TEXT)) == FOUND


def test_the_permissive_prior_has_no_share_alike_source(cli, tmp_path):
    cli("train", "--types", *TYPES, "--prior", "permissive", "--output_dir", tmp_path / "a")
    card = ModelCard.load(tmp_path / "a" / "README.md")
    assert card.data.license == "cc-by-4.0" and "BY-SA" not in card.text + cli.err
    assert spans_of(Tagger(tmp_path / "a")(TEXT)) == FOUND


def test_another_language():
    tagger = localcrf.train(types={"persona": "", "ciudad": "el nombre de una ciudad"}, language="es")
    assert spans_of(tagger("Marta Ibáñez vive en Sevilla.")) == [(0, 12, "persona"), (21, 28, "ciudad")]


def test_a_few_labels_improve_it_and_a_type_with_no_span_keeps_its_name(tmp_path):
    labelled = [Document([one]) for one in [*sentences(TRAIN), *sentences(TEST)]]
    few, rest = labelled[:30], labelled[30:]
    frozen = {"recipe": "fast", "freeze_encoder": True, "test": rest}
    alone = localcrf.train(types=["PER", "ORG", "LOC"], **frozen).evaluate(rest)["f1"]
    tagger = localcrf.train(few, types=["person", "disease"], output_dir=tmp_path / "a", **frozen)
    assert tagger.model.label_set.types == ["LOC", "ORG", "PER", "disease"]
    assert results_of(tmp_path / "a")["predict_f1"] > alone > 0.5
    assert spans_of(tagger("Mara Voss has asthma.")) == [(0, 9, "PER"), (14, 20, "disease")]
    assert "Nothing was measured for disease." in (tmp_path / "a" / "README.md").read_text()


@pytest.mark.parametrize("labelled", [True, False])
def test_a_new_type_starts_from_its_name_and_the_old_answers_stay(tmp_path, labelled):
    old = localcrf.train(TRAIN, recipe="fast", num_train_epochs=1, output_dir=tmp_path / "old")
    data = [Document.from_text(f"Take {drug} daily.", [(5, 5 + len(drug), "drug")]) for drug in DRUGS]
    new = localcrf.train(data if labelled else None, types=["drug"], model_name_or_path=tmp_path / "old")
    texts = [one.text for one in sentences(TEST)]
    assert list(map(spans_of, new(texts))) == list(map(spans_of, old(texts)))
    assert spans_of(new("She was treated with ibuprofen.")) == [(21, 30, "drug")]


def test_personal_data_redacts_with_no_labels(cli, file, tmp_path):
    cli("train", "personal-data", "--output_dir", tmp_path / "a")
    text = "Mr Tomas Fenwick, a British citizen, has worked for Northgate Freight in Leeds since March 2004."
    out = cli("redact", tmp_path / "a", file("a.txt", text))
    assert not any(word in out for word in ("Fenwick", "British", "Northgate", "Leeds", "2004")) and "worked" in out


def test_names_need_a_prior(cli, encoder, tmp_path):
    flags = ["--types", "person", "--model_name_or_path", encoder, "--output_dir", tmp_path / "a"]
    assert "no entity prior's head" in cli.fails("train", *flags)


def test_a_name_finds_the_datas_own_spelling_of_it(file):
    data = DataFlags(types=[str(file("a.txt", "person: a human\nMusic Genre: a style\nT047: a disease\nship: a boat"))])
    assert list(named_types(data, ["PER", "musicgenre", "T047"])) == ["PER", "musicgenre", "T047", "ship"]


def test_ten_sentences_with_mistakes_are_not_much_worse_than_none():
    few = [Document([one]) for one in sentences(TRAIN)[:10]]
    for one in few[::3]:
        one.sentences[0].labels = [label.replace("LOC", "ORG") for label in one.sentences[0].labels]
    flags = {"types": ["PER", "ORG", "LOC"], "recipe": "fast", "freeze_encoder": True, "validation_folds": 5}
    alone, taught = (localcrf.train(data, **flags).evaluate(TEST)["f1"] for data in (None, few))
    assert taught > alone - 0.1
