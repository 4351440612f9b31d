"""Each documented way to train, with no model named. A folder with the default encoder's name stands in for it."""

import json
import threading

import datasets
import pytest
from helpers import EXAMPLES, job_of, results_of, sentences, tiny_encoder, weights_of
from huggingface_hub import ModelCard
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator
from transformers import AutoModelForTokenClassification, TrainerCallback

import localcrf
from localcrf import Tagger
from localcrf.data.documents import sentences_of
from localcrf.training.loop import fit
from localcrf.training.options.parsing import parse
from localcrf.training.options.recipes import with_default_recipe
from localcrf.training.prior import choice

TRAIN, TEST = EXAMPLES / "train.conll", EXAMPLES / "test.conll"
BRIEF = ["--num_train_epochs", 1]


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    folder = tmp_path_factory.mktemp("home")
    tiny_encoder(folder / "FacebookAI" / "roberta-base", layers=10)
    (folder / "raw.txt").write_text("".join(f"{one.text}\n" for one in sentences(TEST)))
    return folder


@pytest.fixture(autouse=True)
def at_home(home, monkeypatch):
    monkeypatch.chdir(home)


@pytest.fixture
def by_default(cli, tmp_path):
    def train(*flags, name="model"):
        cli("train", *flags, "--output_dir", tmp_path / name)
        return tmp_path / name

    return train


def test_alone_and_then_from_that_tagger(by_default, cli, file):
    folder = by_default("--train_file", TRAIN)
    assert "the recipe is quick" in cli.err and Tagger(folder).evaluate(TRAIN)["f1"] > 0.5
    assert ModelCard.load(folder / "README.md").data.language == ["en"]
    days = file("days.conll", "Mara O\nleft O\nin O\nspring B-TIME\n\n" * 10)
    more = by_default("--model_name_or_path", folder, "--train_file", days, name="more")
    assert Tagger(more).model.label_set.types == ["LOC", "ORG", "PER", "TIME"]


def test_with_unlabelled_text_the_first_run_keeps_its_own_folder_and_seed(by_default, cli, monkeypatch):
    runs, inner = [], fit.RunTrainer
    monkeypatch.setattr(fit, "RunTrainer", lambda job: runs.append(job.args) or inner(job))
    folder = by_default("--train_file", TRAIN, "--unlabeled_file", "raw.txt", "--freeze_encoder", "--seed", 7, *BRIEF)
    teachers = [(str(folder / ".teachers" / str(number)), 7 + number) for number in range(3)]
    assert [(one.output_dir, one.seed) for one in runs] == [*teachers, (str(folder), 7)]
    assert "without the unlabelled text" in cli.err and not (folder / ".teachers").exists()


def test_with_unlabelled_text_and_no_other_flag(by_default, cli):
    folder = by_default("--train_file", TRAIN, "--unlabeled_file", "raw.txt", *BRIEF)
    assert "without the unlabelled text" in cli.err and "unlabelled_words" in results_of(folder)


def test_with_a_teacher(by_default, trained):
    folder = by_default("--teacher", trained, "--unlabeled_file", "raw.txt", *BRIEF)
    assert results_of(folder)["unlabelled_words"] > 0 and Tagger(folder).model.label_set.types == ["LOC", "ORG", "PER"]


def test_with_a_gazetteer(by_default, file):
    raw = file("raw.txt", "".join(f"{one.text}\n" for one in sentences(TRAIN)))
    folder = by_default("--gazetteer", EXAMPLES / "names.tsv", "--unlabeled_file", raw, *BRIEF)
    assert results_of(folder)["unlabelled_words"] > 0 and "rules labelled" in (folder / "README.md").read_text()


def test_nested_and_then_from_that_tagger(by_default, file):
    folder = by_default("--train_file", EXAMPLES / "nested.jsonl", "--nested", *BRIEF)
    days = file("days.conll", "Mara O\nleft O\nin O\nspring B-TIME\n\n" * 10)
    more = by_default("--model_name_or_path", folder, "--train_file", days, *BRIEF, name="more")
    assert len(Tagger(more).model.crfs) == len(Tagger(folder).model.crfs) > 1


@pytest.mark.parametrize(("flags", "state"), [([], "frozen"), (["--prior", "none"], "tuned")])
def test_with_a_time_budget(by_default, cli, flags, state):
    by_default("--train_file", TRAIN, "--time_budget", "10m", *flags, *BRIEF)
    assert f"The time budget allows 1 epoch(s), with the encoder {state}" in cli.err


@pytest.mark.parametrize(("words", "layers", "epochs"), [(1_000, 6, 14), (50_000, 10, 3), (500_000, 10, 3)])
def test_an_encoder_that_is_not_to_be_frozen_gets_a_recipe_that_tunes(words, layers, epochs):
    settings = with_default_recipe(parse(["--output_dir", "x", "--freeze_encoder", "false"]), words, "en")
    assert (settings.model.tuned_layers, settings.trainer.num_train_epochs) == (layers, epochs)


def test_a_tuned_model_trains_on_every_sentence_and_weak_labels_alone_do_not_tune(by_default, cli, file):
    many = file("many.conll", (TRAIN.read_text() + "\n") * 5)
    folder = by_default("--train_file", many, *BRIEF)
    assert "the recipe is gentle" in cli.err and "F1 on the sentences that training went without" in cli.err
    assert results_of(folder)["train_samples"] == 5 * len(sentences(TRAIN))
    assert Tagger(folder).model.encoders[0].spec["tuned"]
    by_default("--train_file", TEST, "--weak_train_file", many, *BRIEF, name="weak")
    assert "the recipe is quick" in cli.err


@pytest.mark.parametrize("off", [False, [], None])
def test_a_keyword_that_is_off_is_no_file_name(off, caplog):
    localcrf.train(TRAIN, incomplete=off, teacher=off, gazetteer=off, freeze_encoder=True, num_train_epochs=1)
    assert "half of the spans" not in caplog.text


def test_a_recipe_turns_incomplete_on_and_a_flag_turns_it_off(file):
    recipe = str(file("a.yaml", "incomplete: true\noutput_dir: x"))
    assert (parse([recipe]).data.incomplete, parse([recipe, "--incomplete", "false"]).data.incomplete) == ([], None)


def test_a_data_sets_ids_stay(trained, tmp_path):
    names = ["O", "B-PER", "I-PER", "B-ORG", "I-ORG", "B-LOC", "I-LOC", "B-MISC", "I-MISC"]
    rows = [{"tokens": one.words, "ner_tags": list(map(names.index, one.labels))} for one in sentences(TRAIN)]
    features = {"tokens": datasets.List(datasets.Value("string"))}
    features["ner_tags"] = datasets.List(datasets.ClassLabel(names=names))
    data = datasets.Dataset.from_list(rows, datasets.Features(features))
    tagger = localcrf.train(data, freeze_encoder=True, output_dir=tmp_path / "model")
    assert tagger.model.config.id2label == dict(enumerate(names))
    again = AutoModelForTokenClassification.from_pretrained(tmp_path / "model", id2label=dict(enumerate(names)))
    assert Tagger.from_model(again, tagger.tokenizer).evaluate(data)["f1"] == tagger.evaluate(data)["f1"] > 0.5
    with pytest.raises(ValueError, match="Leave id2label out"):
        AutoModelForTokenClassification.from_pretrained(trained, id2label=dict(enumerate(names[:7])))


@pytest.mark.parametrize("name", ["predictions.jsonl", "checkpoint-5/more.jsonl", "README.md"])
def test_a_run_never_removes_its_input(cli, tmp_path, name):
    data = tmp_path / "model" / name
    data.parent.mkdir(parents=True)
    data.write_text(json.dumps({"text": "Mara left.", "entities": [[0, 4, "PER"]]}))
    flags = ["--output_dir", tmp_path / "model", "--overwrite_output_dir"]
    assert "is an input" in cli.fails("train", "--train_file", TRAIN, data, *flags) and data.exists()


def test_a_second_job_is_refused_while_a_run_has_the_folder(cli, trained, tmp_path):
    folder, refusals = tmp_path / "new" / "model", []

    def others():
        refusals.append(cli.fails("train", "--train_file", TEST, "--output_dir", folder))
        refusals.append(cli.fails("export", trained, "--output_dir", folder))
        with pytest.raises(ValueError, match="Another job") as refusal:
            Tagger(trained).save(folder, overwrite=True)
        refusals.append(str(refusal.value))

    class Meanwhile(TrainerCallback):
        def on_train_begin(self, *unused, **more):
            (thread := threading.Thread(target=others)).start()
            thread.join()

    localcrf.train(TRAIN, output_dir=folder, callbacks=[Meanwhile()], freeze_encoder=True, num_train_epochs=1)
    assert ["Another job is writing" in one for one in refusals] == [True] * 3
    assert weights_of(folder) and [path.name for path in folder.glob(".*")] == [".run_data.json"]
    cli.fails("train", "--train_file", "absent", "--output_dir", tmp_path / "a" / "b")
    assert not (tmp_path / "a").exists()


def test_the_test_scores_reach_tensorboard_and_a_region_has_its_own_key_on_the_card(by_default):
    flags = ["--report_to", "tensorboard", "--language", "en-GB", "--freeze_encoder"]
    folder = by_default("--train_file", TRAIN, "--test_file", TEST, *flags)
    (logs,) = {path.parent for path in folder.rglob("events.out.*")}
    (event,) = EventAccumulator(str(logs)).Reload().Scalars("test/f1")
    assert event.value == pytest.approx(results_of(folder)["predict_f1"])
    data = ModelCard.load(folder / "README.md").data
    assert (data.language, data.language_bcp47) == (["en"], ["en-GB"])


@pytest.fixture
def with_prior(stand_in, monkeypatch):
    monkeypatch.chdir(stand_in)
    monkeypatch.setattr(choice, "_SHIPPED", stand_in / "priors")


SOLVED = {
    "plain": ["--train_file", TRAIN],
    "nested": ["--train_file", EXAMPLES / "nested.jsonl", "--nested"],
    "incomplete": ["--train_file", TRAIN, "--incomplete"],
    "weak": ["--train_file", TEST, "--weak_train_file", TRAIN],
    "only weak": ["--weak_train_file", TRAIN],
    "curve": ["--train_file", TRAIN, "--learning_curve"],
    "curve, weak": ["--train_file", TEST, "--weak_train_file", TRAIN, "--learning_curve"],
    "budget": ["--train_file", TRAIN, "--time_budget", "10m"],
    **{
        scheme: ["--train_file", TRAIN, "--scheme", scheme]
        for scheme in ("bio", "bilo", "latent-sentence", "latent-word")
    },
}


@pytest.mark.parametrize("name", SOLVED)
def test_over_a_prior_the_head_is_solved_with_no_trainer(with_prior, by_default, monkeypatch, name):
    monkeypatch.setattr(fit, "RunTrainer", lambda job: pytest.fail("Trainer ran"))
    folder = by_default(*SOLVED[name])
    start = by_default("--types", *Tagger(folder).model.label_set.types, name="start")
    assert Tagger(folder).evaluate(SOLVED[name][1])["f1"] > Tagger(start).evaluate(SOLVED[name][1])["f1"] + 0.05
    assert "no epochs" in (folder / "README.md").read_text()


def test_trainer_goes_on_from_the_solved_head_if_it_is_given_flags_or_callbacks(with_prior, by_default):
    solved = weights_of(by_default("--train_file", TRAIN))
    still = ["--max_steps", 1, "--head_learning_rate", 0, "--transition_learning_rate", 0]
    folder = by_default("--train_file", TRAIN, *still, name="trained")
    assert "train_loss" in results_of(folder)
    assert all(weights.allclose(solved[name]) for name, weights in weights_of(folder).items())
    steps = []

    class Counts(TrainerCallback):
        def on_step_end(self, args, state, control, **more):
            steps.append(state.global_step)
            control.should_training_stop = True

    localcrf.train(TRAIN, callbacks=[Counts()])
    assert steps == [1]


def test_over_a_prior_unlabelled_text_and_audit_work_too(with_prior, by_default, cli, home):
    folder = by_default("--train_file", TRAIN, "--unlabeled_file", home / "raw.txt")
    assert "without the unlabelled text" in cli.err and "for an ensemble" not in cli.err
    assert "train.conll:" in cli("audit", folder, TRAIN, "--folds", 2)


def test_a_tuned_model_is_scored_by_its_own_predictions(with_prior, by_default, monkeypatch):
    solved, flags = [], ["--train_file", TRAIN, "--freeze_encoder", "false", *BRIEF]
    monkeypatch.setattr(fit.Solver, "correct", lambda solver, passages: solved.extend(passages))
    folder = by_default(*flags)  # Without its last step, it is the model that was measured.
    job = job_of(*flags, "--output_dir", "x")
    held = {one.text for one in sentences_of(job.data.dev)}
    assert held.isdisjoint(one.text for own in job.passages for one in own)
    assert {one.text for own in solved for one in own} == held
    assert results_of(folder)["eval_f1"] == pytest.approx(Tagger(folder).evaluate(job.data.dev)["f1"])
