"""Cross-validation in the place of held-out dev data."""

import pytest
from helpers import EXAMPLES, job_of, results_of, sentences

from localcrf.data.documents import Document, Sentence, sentences_of
from localcrf.training.data.folds import Fold, folds_of
from localcrf.training.prior import choice

TRAIN = EXAMPLES / "train.conll"
FOLDS = ["quick", "--validation_folds", 3]


@pytest.fixture(autouse=True)
def with_prior(stand_in, monkeypatch):
    monkeypatch.chdir(stand_in)
    monkeypatch.setattr(choice, "_SHIPPED", stand_in / "priors")


def test_no_head_sees_its_own_fold_in_any_form():
    job = job_of(*FOLDS, "--train_file", TRAIN, TRAIN, "--output_dir", "x")
    assert len(sentences_of(job.data.dev)) == 240 and len(job.data.folds) == 3

    def texts(some):
        return {"".join(one.words).lower() for one in some}

    for fold in job.data.folds:
        assert texts(sentences_of(fold.documents)).isdisjoint(texts(one for own in fold.passages for one in own))
    assert texts(one for own in job.passages for one in own) == texts(sentences(TRAIN))


def test_the_score_is_of_unseen_text_and_the_model_has_seen_all(cli, file, tmp_path):
    """Labels that only memory can give."""
    words = sorted({word for one in sentences(TRAIN) for word in one.words if word.isalpha()})[:60]
    data = file("a.conll", "".join(f"the O\n{word} B-{'ABC'[at % 3]}\n. O\n\n" for at, word in enumerate(words)))
    folder = tmp_path / "model"
    flags = ["--num_train_epochs", 30, "--head_learning_rate", 0.1, "--output_dir", folder]
    cli("train", *FOLDS, "--train_file", data, "--test_file", data, *flags)
    results = results_of(folder)
    assert results["eval_f1"] < 0.6 < 0.9 < results["predict_f1"]
    assert (results["train_samples"], results["eval_samples"], results["eval_method"]) == (60, 60, "cross-validation")
    assert "Cross-validated F1" in cli.err and "cross-validated" in (folder / "README.md").read_text()


@pytest.mark.parametrize("flags", [["--validation_split", 0.2], ["--eval_steps", 5], ["--validation_file", TRAIN]])
def test_asking_for_dev_data_turns_it_off(flags):
    job = job_of(*FOLDS, "--train_file", TRAIN, *flags, "--output_dir", "x")
    assert job.data.dev and not job.data.folds


@pytest.mark.parametrize("flags", [["--learning_curve"], ["--time_budget", "1h"]])
def test_it_combines_with_other_features(flags):
    assert len(job_of(*FOLDS, "--train_file", TRAIN, *flags, "--output_dir", "x").data.folds) == 3


def test_a_head_that_is_not_solved_is_scored_by_itself_on_a_fold_that_it_went_without():
    data = job_of(*FOLDS, "--prior", "none", "--train_file", TRAIN, "--output_dir", "x").data
    assert not data.folds and len(data.held_back) == 40 and len(data.true) == 80


def test_a_large_corpus_needs_one_fold_and_one_text_has_none():
    many = [Fold([[one]], [Document([one])]) for one in (Sentence([str(number)], ["B-X"]) for number in range(3000))]
    assert [(len(one.passages), len(one.documents)) for one in folds_of(many, 5, 0)] == [(2400, 600)]
    assert not list(folds_of(many[:1] * 4, 5, 0))
