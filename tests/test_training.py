import json
import random
from pathlib import Path

import datasets
import pytest
import torch
from helpers import (
    EXAMPLES,
    conll,
    job_of,
    results_of,
    sentences,
    spans_of,
    tiny_encoder,
    untrained,
    visits,
    weights_of,
)
from torch.testing import assert_close

import localcrf
from localcrf import Tagger
from localcrf.data.passages import recut
from localcrf.head_kinds import HEADS
from localcrf.storage.feature_cache import WordFeatures
from localcrf.training.encoders import named_encoders
from localcrf.training.loop.run_trainer import RunTrainer
from localcrf.training.options.parsing import parse
from localcrf.training.options.recipes import RECIPES, with_default_recipe

TRAIN, TEST = EXAMPLES / "train.conll", EXAMPLES / "test.conll"
QUICK_HEAD = ["--head_learning_rate", 2e-2]
LEARN = ["--learning_rate", 5e-3, "--num_train_epochs", 8]


def test_a_run_learns_and_reports(train, cli):
    folder = train("--test_file", TRAIN, *LEARN, "--load_best_model_at_end", "false")
    results = json.loads(cli.out)
    assert "Holding out 12" in cli.err and cli.err.count("dev f1") == 8
    assert results["predict_f1"] > 0.85 and results["train_samples"] == 108
    for name in ("predictions.txt", "predictions.jsonl"):
        assert (
            json.loads(cli("evaluate", TRAIN, "--predictions", folder / name, "--json"))["f1"] == results["predict_f1"]
        )
    assert not list(folder.glob("*.bin"))


def test_early_stopping_keeps_the_best_checkpoint(train, cli):
    stopping = ["--early_stopping_patience", 2, "--save_strategy", "epoch"]
    folder = train("--learning_rate", 5e-3, "--num_train_epochs", 40, *stopping, "--validation_file", TEST)
    scores = [float(line.split("dev f1 ")[1][:6]) for line in cli.err.splitlines() if "dev f1" in line]
    assert len(scores) < 40 and round(results_of(folder)["eval_f1"], 4) == max(scores)
    (checkpoint,) = folder.glob("checkpoint-*")
    assert_close(weights_of(checkpoint), weights_of(folder))
    assert scores[-1] < max(scores) == round(Tagger(folder).evaluate(TEST)["f1"], 4)


@pytest.mark.parametrize("head", HEADS)
def test_every_head_learns_from_cached_features(train, tmp_path, head):
    data = conll(tmp_path / "a.conll", visits(100))
    folder = train(
        "--train_file",
        data,
        "--head",
        head,
        "--freeze_encoder",
        "--layers",
        0,
        "--head_learning_rate",
        0.02,
        "--num_train_epochs",
        4,
    )
    assert results_of(folder)["eval_f1"] > 0.9


@pytest.mark.parametrize("count, parts", [(1, {"1"}), (2, {"0", "1"}), (9, {"0", "1"})])
def test_only_the_top_layers_are_tuned(train, encoder, count, parts):
    before = untrained(encoder)[0].state_dict()
    after = weights_of(train("--tuned_layers", count, "--num_train_epochs", 1, "--gradient_checkpointing"))
    moved = [name for name in before if name.startswith("encoders.") and not before[name].equal(after[name])]
    assert {name.removeprefix("encoders.0.model.encoder.layer.").partition(".")[0] for name in moved} == parts


def test_a_later_choice_of_what_to_tune_replaces_a_recipes(tmp_path):
    (tmp_path / "top.yaml").write_text("tuned_layers: 2")

    def chosen(*argv):
        settings = parse([*argv, "--output_dir", "x"])
        return settings.model.freeze_encoder, settings.model.tuned_layers

    assert chosen("--tuned_layers", "2") == chosen("balanced", str(tmp_path / "top.yaml")) == (False, 2)
    assert chosen(str(tmp_path / "top.yaml"), "--freeze_encoder") == (True, None)
    with pytest.raises(ValueError, match="not both"):
        chosen("--tuned_layers", "2", "--freeze_encoder")


@pytest.mark.parametrize(
    "words, flags, recipe",
    [
        (4_000, [], "quick"),
        (12_000, [], "gentle"),
        (19_999, ["--num_train_epochs", "3"], "gentle"),
        (20_000, [], "steady"),
        (100_000, [], "steady"),
        (1_000, ["--learning_rate", "1e-5", "--num_train_epochs", "3"], "gentle"),
        (4_000, ["--prior", "none"], "small"),
        (19_999, ["--prior", "none", "--num_train_epochs", "3"], "small"),
        (20_000, ["--prior", "none"], "tuned"),
        (100_000, ["--prior", "none", "--learning_rate", "1e-5"], "tuned"),
        (100_001, [], "balanced"),
        (50_000, ["--freeze_encoder"], "quick"),
        (50_000, ["--freeze_encoder", "--prior", "none"], "balanced"),
        (500_000, ["--freeze_encoder", "false"], "tuned"),
        (50_000, ["--tuned_layers", "2"], "balanced"),
    ],
)
def test_the_default_recipe_follows_the_corpus_and_the_flags(words, flags, recipe):
    flags = [*flags, "--output_dir", "x"]
    assert with_default_recipe(parse(flags), words, "en") == parse([recipe, *flags])
    assert with_default_recipe(parse(["fast", *flags]), words, "en") == parse(["fast", *flags])


@pytest.mark.parametrize("count, recipe", [(100, "small"), (3400, "tuned")])
def test_a_run_with_no_model_says_its_recipe_and_its_card_has_it(cli, encoder, tmp_path, monkeypatch, count, recipe):
    text = (RECIPES / f"{recipe}.yaml").read_text().replace("FacebookAI/roberta-base", encoder).replace("7-10", "2")
    (tmp_path / f"{recipe}.yaml").write_text(text)
    monkeypatch.setattr("localcrf.training.options.recipes.RECIPES", tmp_path)
    data = ["--train_file", conll(tmp_path / "a.conll", visits(count)), "--validation_split", 10, "--prior", "none"]
    cli("train", *data, "--head_width", 8, "--max_steps", 1, "--language", "en", "--output_dir", tmp_path / "m")
    assert f"the recipe is {recipe}" in cli.err and ("frozen features first" in cli.err) == (recipe == "small")
    assert ("--try_frozen" in (tmp_path / "m" / "README.md").read_text()) == (recipe == "small")


@pytest.mark.parametrize("frozen", [[], ["--freeze_encoder"]])
def test_batches_of_like_length_leave_the_predictions_in_order(train, frozen):
    folder = train("--test_file", TEST, "--train_sampling_strategy", "group_by_length", *frozen, *LEARN, *QUICK_HEAD)
    predicted = sentences(folder / "predictions.jsonl")
    assert [one.labels for one in predicted] == list(
        map(str.split, (folder / "predictions.txt").read_text().splitlines())
    )
    expected = list(map(spans_of, Tagger(folder)([one.words for one in sentences(TEST)])))
    assert [one.exact_spans for one in predicted] == expected and any(expected)


def test_features_are_cached_by_all_that_affects_them(train, cli, encoder, tmp_path):
    flags = [
        "--freeze_encoder",
        "--feature_cache_dir",
        tmp_path / "cache",
        "--num_train_epochs",
        1,
        "--overwrite_output_dir",
    ]

    def computes(*more):
        train(*flags, *more)
        return "Computing features" in cli.err

    assert computes() and "MB" in cli.err
    first = weights_of(tmp_path / "model")
    assert not computes()
    assert_close(weights_of(tmp_path / "model"), first, rtol=0, atol=0)
    assert not computes("--head", "linear", "--seed", 1, "--max_train_samples", 120)
    assert (
        computes("--layers", 1)
        and computes("--max_seq_length", 8)
        and computes("--bf16")
        and computes("--validation_file", TEST)
    )
    assert computes("--model_name_or_path", tiny_encoder(tmp_path / "other", seed=1))
    for shard in (tmp_path / "cache").rglob("*.safetensors"):
        shard.write_bytes(shard.read_bytes()[:-100])
    assert computes() and "damaged" in cli.err


def test_cached_features_are_the_encoders_own_and_memory_mapped(tagger, tmp_path):
    words = [["Mara", "Zwartewaterland"], ["Oslo"] * 150]
    features = WordFeatures(tagger.model, tagger.tokenizer, words, tmp_path)
    for own in words:
        tokens, _ = tagger.model._tokens(**tagger.tokenizer(own, is_split_into_words=True, return_tensors="pt"))
        assert_close(features.of(own).float(), tagger.model.encoders[0](tokens[0]), atol=5e-3, rtol=1e-3)
    if Path("/proc/self/maps").exists():
        assert str(tmp_path) in Path("/proc/self/maps").read_text()


@pytest.mark.parametrize("frozen", ["true", "false"])
def test_document_context_scores_as_evaluate_does(train, cli, tmp_path, frozen):
    data = conll(
        tmp_path / "a.conll",
        [row for n, one in enumerate(visits(90)) for row in [[("-DOCSTART-", "O")]] * (n % 30 == 0) + [one]],
    )
    flags = ["--context", "auto", "--passage_words", 100, "--freeze_encoder", frozen, "--head_learning_rate", 0.01]
    folder = train("--train_file", data, "--validation_file", data, "--test_file", data, *flags)
    results = results_of(folder)
    assert Tagger(folder).model.config.context == "document" and results["eval_samples"] == 90
    assert json.loads(cli("evaluate", folder, data, "--json"))["f1"] == results["predict_f1"] > 0.3
    assert results["eval_f1"] == pytest.approx(results["predict_f1"], abs=0.01)


@pytest.mark.parametrize("frozen", ["true", "false"])
def test_one_long_annotated_text_is_trained_on_in_parts_and_whole(tmp_path, encoder, frozen):
    row = [pair for one in visits(400) for pair in [*one, ("Mara", "B-PER"), (".", "I-PER"), ("Voss", "I-PER")]]
    flags = ["--model_name_or_path", encoder, "--freeze_encoder", frozen, "--output_dir", str(tmp_path)]
    ready = job_of(*flags, "--train_file", conll(tmp_path / "a.conll", [row]), "--letter_case", "kept")
    examples = RunTrainer(ready).train_dataset
    parts = [one for passage in examples.passages for one in passage]
    assert [pair for one in parts for pair in zip(one.words, one.labels, strict=True)] == row
    assert max(len(example["labels"]) for example in examples) < 700
    assert len(examples) > 5 and sum(len(example["labels"]) for example in examples) == len(row)
    assert all(not one.labels[0].startswith("I-") for one in parts)


def test_plain_tags_give_one_item_a_word(train, tmp_path):
    data = conll(
        tmp_path / "pos.tsv", [[(word, "NNP" if word.istitle() else "X") for word, _ in row] for row in visits(60)]
    )
    folder = train("--train_file", data, "--scheme", "auto", *LEARN)
    assert results_of(folder)["eval_accuracy"] == 1.0
    assert spans_of(Tagger(folder)("Mara Felix left")) == [(0, 4, "NNP"), (5, 10, "NNP"), (11, 15, "X")]


def test_chinese_is_cut_by_character(train, tmp_path):
    records = [
        {"text": f"{who}{city}了", "label": [[2, 4, "LOC"]]}
        for who in ("我在", "他去", "我住")
        for city in ("北京", "上海")
    ]
    (tmp_path / "zh.jsonl").write_text("".join(json.dumps(one) + "\n" for one in records * 8))
    assert [one["word"] for one in Tagger(train("--train_file", tmp_path / "zh.jsonl", *LEARN))("他住上海了")] == [
        "上海"
    ]


def test_recutting_keeps_a_spans_characters():
    cut = recut(localcrf.Sentence(["Acme", "Corp.", "UK-based"], ["B-ORG", "I-ORG", "B-MISC"]), "standard")
    assert (cut.words, cut.spans) == (["Acme", "Corp", ".", "UK", "-", "based"], [(0, 3, "ORG"), (3, 6, "MISC")])


def test_a_data_set_in_a_folder(train, tmp_path):
    rows, names = visits(20), ["O", "B-PER", "B-LOC"]
    columns = {
        "tokens": [[word for word, _ in row] for row in rows],
        "ner_tags": [[names.index(tag) for _, tag in row] for row in rows],
    }
    data = datasets.Dataset.from_dict(columns).cast_column("ner_tags", datasets.List(datasets.ClassLabel(names=names)))
    datasets.DatasetDict(train=data, validation=data.take(3), test=data.take(2)).save_to_disk(tmp_path / "saved")
    results = results_of(train("--dataset_name", tmp_path / "saved"))
    assert (results["train_samples"], results["eval_samples"], results["predict_samples"]) == (20, 3, 2)
    data.to_parquet(tmp_path / "repo" / "train.parquet")
    assert (
        results_of(train("--dataset_name", tmp_path / "repo", "--cache_dir", tmp_path / "c", name="b"))["eval_samples"]
        == 2
    )


def test_a_type_unseen_in_training_is_a_miss(train, cli, tmp_path):
    results = results_of(train("--test_file", conll(tmp_path / "a.conll", [[("Rex", "B-DOG")]])))
    assert "count as misses: DOG (1)" in cli.err
    assert results["predict_per_type"]["DOG"].items() >= {"precision": 0, "recall": 0, "f1": 0, "support": 1}.items()


@pytest.mark.parametrize("corpus", ['[{"text": "Oslo"}]', '{"text": "Oslo"}', '{"text": "Oslo"}\n' * 2, "Oslo\tB-LOC"])
def test_a_corpus_in_the_place_of_a_recipe_is_told_its_flag(file, corpus):
    with pytest.raises(ValueError, match="Training data goes after --train_file"):
        parse([str(file("export", corpus)), "--output_dir", "x"])


def test_flags_override_a_recipe(cli, encoder, tmp_path):
    (tmp_path / "r.yaml").write_text(
        f"\ufeffmodel_name_or_path: {encoder}\r\nhead: linear\r\nscheme: bilou\r\n"
        "num_train_epochs: 1\r\nhead_learning_rate: 1e-2\r\n"
    )
    cli(
        "train",
        tmp_path / "r.yaml",
        "--train_file",
        TEST,
        "--head",
        "local",
        "--output_dir",
        tmp_path / "m",
        "--pad_to_max_length",
    )
    config = Tagger(tmp_path / "m").model.config
    assert (config.head, config.scheme) == ("local", "bilou") and "has no effect" in cli.err


@pytest.mark.parametrize(
    ("flags", "content", "message"),
    [
        (["--train_file", "absent.conll"], "", "absent.conll: no such file"),
        ([], "a X O\nb X O\nc O\n", "line 3: expected 3 columns"),
        ([], "a B-X\nb Z-X\n", "no known prefix"),
        ([], "\n", "no labelled examples"),
        ([], "a O\n", "has no spans at all"),
        (["--freze_encoder"], "a B-X\n", "did you mean --freeze_encoder?"),
        (["--head", "nonlinaer"], "a B-X\n", "invalid choice: 'nonlinaer'"),
        (["--scheme", "plain"], "a B-X\n", "is for tags such as POS"),
        (["--layers", "top"], "a B-X\n", "--layers takes numbers"),
        (["--num_train_epochs", "0"], "a B-X\n", "must be above 0"),
        (["--covers", "other.conll=X"], "a B-X\n", "none of this run's files"),
        (["--covers", "a.conll=Y"], "a B-X\n", "'X' is not in its --covers"),
    ],
)
def test_bad_input_is_refused_before_a_model_loads(cli, tmp_path, monkeypatch, flags, content, message):
    monkeypatch.setattr(named_encoders, "find_model", lambda *args, **hub: pytest.fail("a model was looked for"))
    (tmp_path / "a.conll").write_text(content)
    assert message in cli.fails("train", "--train_file", tmp_path / "a.conll", "--output_dir", tmp_path / "m", *flags)
    assert not (tmp_path / "m").exists()


def test_a_model_is_never_overwritten_unasked(cli, trained):
    assert "--overwrite_output_dir" in cli.fails("train", "--train_file", TRAIN, "--output_dir", trained)


def test_nor_is_a_file_of_the_users(cli, tmp_path):
    (tmp_path / "README.md").write_text("My notes")
    assert "README.md" in cli.fails("train", "--train_file", TRAIN, "--output_dir", tmp_path)


def test_corpora_with_different_types_train_one_model(train, tmp_path):
    people = conll(tmp_path / "people.conll", visits(60, lambda kind: kind != "PER"))
    places = conll(tmp_path / "places.conll", visits(61, lambda kind: kind != "LOC"))
    flags = ["--train_file", people, places, "--test_file", conll(tmp_path / "test.conll", visits(30)), *LEARN]
    declared = results_of(train(*flags, "--covers", f"{people}=PER", "places.conll=LOC"))
    assert declared["predict_f1"] > 0.95 > 0.85 > results_of(train(*flags, name="naive"))["predict_f1"]


def test_an_incomplete_file_does_not_teach_its_gaps(train, tmp_path):
    chance = random.Random(0)
    data = conll(tmp_path / "a.conll", visits(300, lambda kind: chance.random() < 0.6))
    flags = [
        "--train_file",
        data,
        "--validation_file",
        conll(tmp_path / "dev.conll", visits(50)),
        "--freeze_encoder",
        "--layers",
        0,
    ]
    flags += ["--head", "linear", "--head_learning_rate", 0.02, "--num_train_epochs", 5]
    assert (
        results_of(train(*flags, "--incomplete"))["eval_f1"]
        > 0.9
        > 0.6
        > results_of(train(*flags, name="naive"))["eval_f1"]
    )


@pytest.fixture(scope="module")
def plain_run(encoder):
    flags = {"model_name_or_path": encoder, "head_width": 32, "num_train_epochs": 1, "use_cpu": True}
    return localcrf.train(TRAIN, **flags).model.state_dict()


@pytest.mark.parametrize(
    "flags", [["--bf16"], ["--gradient_checkpointing"], ["--gradient_accumulation_steps", 2], ["--optim", "sgd"]]
)
def test_trainers_own_options(train, encoder, plain_run, flags):
    """Each changes the weights that a run ends with, except checkpointing, which must not."""
    folder = train(*flags, "--num_train_epochs", 1)
    name = "encoder.layer.0.output.dense.weight"
    assert not torch.equal(weights_of(folder)[f"encoders.0.model.{name}"], weights_of(encoder)[name])
    same = all(torch.allclose(weights, plain_run[name], atol=1e-6) for name, weights in weights_of(folder).items())
    assert same == (flags == ["--gradient_checkpointing"])
    untouched = train("--max_steps", 1, "--warmup_steps", 1, name="untouched")  # Its one step has a rate of 0.
    assert 0 < results_of(folder)["eval_loss"] < results_of(untouched)["eval_loss"]
