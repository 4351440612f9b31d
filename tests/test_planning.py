"""What a run decides for itself: its encoder, frozen or tuned, and how much of it fits the time."""

import re
from pathlib import Path

import pytest
import torch
from helpers import EXAMPLES, job_of, results_of, sentences, weights_of
from torch.testing import assert_close
from transformers import AutoModel, AutoTokenizer

from localcrf import Sentence, Tagger
from localcrf.training.loop import job, run_trainer
from localcrf.training.loop.estimates import Pace, Work
from localcrf.training.loop.job import schedule
from localcrf.training.loop.time_budget import within
from localcrf.training.options.checks import seconds_in
from localcrf.training.options.languages import language_of, warn_of_english
from localcrf.training.options.parsing import parse
from localcrf.training.options.recipes import with_default_recipe
from localcrf.training.prior.choice import priors_named

TRAIN, TEST = EXAMPLES / "train.conll", EXAMPLES / "test.conll"


@pytest.mark.parametrize(
    "text, flags, encoder",
    [
        ("The council met in Cork on Monday and agreed the budget.", [], "FacebookAI/roberta-base"),
        ("El consejo se reunió el lunes en Cádiz y aprobó el presupuesto.", [], "FacebookAI/xlm-roberta-base"),
        ("The council met in Cork on Monday.", ["--language", "ES-mx"], "FacebookAI/xlm-roberta-base"),
        ("The council met in Cork on Monday.", ["--language", "en", "de"], "FacebookAI/xlm-roberta-base"),
        ("議会は月曜日に東京で開かれ、予算を承認した。", [], "google-bert/bert-base-multilingual-cased"),
    ],
)
def test_the_default_encoder_follows_the_language(text, flags, encoder):
    settings = parse([*flags, "--output_dir", "x"])
    language = language_of(settings.run.language, [Sentence.from_text(text)])
    for words in (1_000, 1_000_000):
        assert with_default_recipe(settings, words, language).model.model_name_or_path == [encoder]


@pytest.mark.parametrize("language", ["en", "es", "ja"])
def test_a_small_corpus_is_left_frozen_only_over_an_encoder_with_a_prior(language):
    flags = with_default_recipe(parse(["--output_dir", "x"]), 1_000, language).model
    has_prior = flags.model_name_or_path[0] in [one.about["encoder"] for one in priors_named("auto")]
    assert bool(flags.freeze_encoder) == has_prior == (language != "ja")


@pytest.mark.parametrize(("tuned", "epochs", "bf16"), [(True, 4, True), (True, 1, False), (False, 4, False)])
def test_bf16_is_for_an_encoder_that_reads_many_words(monkeypatch, tuned, epochs, bf16):
    monkeypatch.setattr("localcrf.training.options.schedule.has_fast_bf16", lambda device: True)
    monkeypatch.setattr("localcrf.training.options.schedule.keep_few_kernels", lambda args: None)
    flags = parse(["--output_dir", "x", "--use_cpu", "--num_train_epochs", str(epochs)]).trainer
    args, _ = schedule(flags, [[Sentence.from_text("Mara left Oslo")]] * 2_000, tuned, False)
    assert args.bf16 == bf16


def test_an_english_encoder_on_other_text_is_warned_of(caplog):
    for encoder, language in (("FacebookAI/roberta-base", "en"), ("FacebookAI/xlm-roberta-base", "es")):
        warn_of_english([encoder], language)
    assert not caplog.text
    warn_of_english(["FacebookAI/roberta-base"], "es")
    assert "knows only English" in caplog.text


@pytest.mark.parametrize("rate, kept", [(5e-3, "tuned"), (3.0, "frozen")])
def test_of_frozen_and_tuned_the_better_model_is_kept(cli, train, encoder, rate, kept):
    folder = train("--try_frozen", "--learning_rate", rate, "--num_train_epochs", 5, "--validation_file", TRAIN)
    frozen, tuned = map(float, re.search(r"is (\S+) with the encoder frozen and (\S+) tuned", cli.err).groups())
    assert f"the {kept} model is kept" in cli.err and frozen > 15  # An untrained head finds next to nothing.
    assert 100 * Tagger(folder).evaluate(TRAIN)["f1"] == pytest.approx(max(frozen, tuned), abs=0.5)
    name = "encoder.layer.0.output.dense.weight"
    assert torch.equal(weights_of(folder)[f"encoders.0.model.{name}"], weights_of(encoder)[name]) == (kept == "frozen")


def test_a_batch_in_parts_gives_the_same_step(train, encoder, tmp_path, monkeypatch):
    AutoModel.from_pretrained(encoder, hidden_dropout_prob=0, attention_probs_dropout_prob=0).save_pretrained(
        tmp_path / "e"
    )
    AutoTokenizer.from_pretrained(encoder).save_pretrained(tmp_path / "e")
    flags = ["--model_name_or_path", tmp_path / "e", "--feature_dropout", 0, "--max_steps", 3, "--optim", "sgd"]
    whole, steps = weights_of(train(*flags, "--learning_rate", 0.1)), []
    step = run_trainer.LocalCRFTrainer.training_step
    monkeypatch.setattr(run_trainer, "part_tokens", lambda model: 60)
    monkeypatch.setattr(
        run_trainer.LocalCRFTrainer,
        "training_step",
        lambda *args: steps.append(args[2]["attention_mask"].sum(1)) or step(*args),
    )
    assert_close(weights_of(train(*flags, "--learning_rate", 0.1, name="parts")), whole)
    assert len(steps) > 6 and all(len(sizes) == 1 or len(sizes) * sizes.max() <= 60 for sizes in steps)
    assert any(len(sizes) > 1 for sizes in steps)


def test_the_best_epoch_is_loaded_without_a_copy_of_the_frozen_weights(encoder, tmp_path):
    flags = {"model_name_or_path": encoder, "tuned_layers": 1, "head_width": 8, "num_train_epochs": 2}
    flags |= {"metric_for_best_model": "loss", "greater_is_better": True}  # So the first epoch is the best.
    ready = job_of(*(f"--{k}={v}" for k, v in (flags | {"train_file": TRAIN, "output_dir": tmp_path}).items()))
    embeddings = ready.start.model.encoders[0].model.get_input_embeddings().weight
    embeddings.data = embeddings.data[:1].expand_as(embeddings)  # Torch refuses to write to such a tensor.
    trainer = run_trainer.RunTrainer(ready)
    trainer.train()
    assert trainer.state.best_global_step < trainer.state.global_step
    assert_close(ready.start.model.state_dict(), weights_of(Path(trainer.state.best_model_checkpoint)), rtol=0, atol=0)


def test_a_shorter_budget_gives_up_epochs_then_tuning_then_data():
    pace, work = Pace(0.002, 0.01, 1.0, 0.3), Work(50_000, 3, 300, tuned=True, dev_words=1_000, solves=1)
    fitted = {seconds: within(seconds, work, pace, True) for seconds in (5_000, 1_100, 400, 60)}
    assert all(one.seconds(pace) <= seconds + 0.01 for seconds, one in fitted.items())
    assert [(one.epochs, one.tuned, one.share == 1) for one in fitted.values()] == [
        (3, True, True),
        (2, True, True),
        (6, False, True),
        (3, False, False),
    ]
    with pytest.raises(ValueError, match="too short"):
        within(1, work, pace, True)
    assert list(map(seconds_in, ("90s", "10 min", "1H30m", "0.5 hours"))) == [90, 600, 5400, 1800]
    with pytest.raises(ValueError, match="such as 90s"):
        seconds_in("10")


def test_a_run_keeps_to_its_time_budget(cli, train, monkeypatch):
    monkeypatch.setattr(job, "measure_pace", lambda *args: Pace(1.0, 0.01, 1.0, 0.0))
    folder = train("--try_frozen", "--time_budget", "1h")
    assert "with the encoder frozen" in cli.err and "This run should take about" in cli.err
    assert ", frozen" in (folder / "README.md").read_text()
    monkeypatch.setattr(run_trainer, "Deadline", lambda at, real=run_trainer.Deadline: real(0))
    folder = train("--time_budget", "10h", name="late")
    assert "The time budget ends training at step 1 of" in cli.err and "eval_f1" in results_of(folder)


def test_the_learning_curve_leaves_the_run_as_it_was(cli, train):
    folder = train("--learning_curve", "--validation_file", TRAIN, "--max_train_samples", 64)
    curve, page = results_of(folder)["learning_curve"], (folder / "learning_curve.html").read_text()
    true_words = sum(len(one.words) for one in sentences(TRAIN)[:64])
    words = [point["words"] for point in curve["points"]]
    assert words == sorted(set(words)) and words[3] == pytest.approx(true_words, rel=0.02)  # No copy counts.
    assert curve["points"][3]["f1"] > curve["points"][0]["f1"]
    assert curve["advice"] in cli.err and curve["advice"] in page and page.count("<circle") == 4
    assert_close(weights_of(folder), weights_of(train("--validation_file", TRAIN, "--max_train_samples", 64, name="b")))
