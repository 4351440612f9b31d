"""Training on labels that a model or rules made."""

import itertools
import json
import math
from dataclasses import replace

import numpy as np
import pytest
from helpers import EXAMPLES, conll, job_of, results_of, sentences, visits
from transformers import TrainerCallback

import localcrf
from localcrf.data.documents import Coverage, Document, ErrorRates, Sentence, sentences_of
from localcrf.schemes import LabelSet, labels_from_spans
from localcrf.training.data.weak_labels import error_rates, is_weak
from localcrf.training.data.weak_weights import weak_weights

TRAIN, TEST = EXAMPLES / "train.conll", EXAMPLES / "test.conll"
ALL = sentences(TRAIN)
FROZEN = ["--freeze_encoder", "--num_train_epochs", 15, "--head_learning_rate", 0.01]
LABELS = LabelSet(["O", "B-A", "I-A", "B-B", "I-B", "B-C", "I-C"])


def records(some, renamed=str, **more):
    return [
        {
            "text": one.text,
            "entities": [[one.offsets[a][0], one.offsets[b - 1][1], renamed(kind)] for a, b, kind in one.spans],
            **more,
        }
        for one in some
    ]


@pytest.fixture
def few(file):
    return file("few.jsonl", records(ALL[:8]))


def test_weak_labels_teach_more_and_the_card_names_their_model(train, file, few):
    weak = file("weak.jsonl", records(ALL[8:], labelled_by="some/chat-model"))
    data = ["--train_file", few, "--validation_file", TEST, *FROZEN]
    alone, both = train(*data, name="alone"), train(*data, "--weak_train_file", weak)
    assert results_of(both)["eval_f1"] > results_of(alone)["eval_f1"] + 0.1
    assert results_of(both)["weak_words"] > 900 and results_of(both)["train_samples"] == 8
    card = (both / "README.md").read_text()
    assert "model-labelled" in card and "some/chat-model" in card and "agreement" not in card


def test_weak_labels_that_do_harm_are_left_out(train, cli, tmp_path):
    other = {"B-PER": "B-LOC", "B-LOC": "B-PER", "O": "O"}
    weak = conll(tmp_path / "weak.conll", [[(word, other[tag]) for word, tag in row] for row in visits(400)])
    data = ["--train_file", conll(tmp_path / "true.conll", visits(30)), "--validation_folds", 3, *FROZEN]
    both = train(*data, "--weak_train_file", weak)
    assert "The weak labels do not help" in cli.err and "model-labelled" not in (both / "README.md").read_text()
    assert results_of(both)["eval_f1"] == results_of(train(*data, name="alone"))["eval_f1"]


@pytest.mark.parametrize("flags", [[], ["--freeze_encoder", "--validation_folds", 3], ["--validation_file", TEST]])
def test_weak_labels_are_never_scored_and_never_of_scored_text(encoder, file, flags):
    true = file("true.jsonl", records(ALL[:30]))
    data = ["--train_file", true, "--weak_train_file", TRAIN, TEST, "--test_file", TEST, "--output_dir", "x"]
    job = job_of("--model_name_or_path", encoder, *data, *flags)
    weak = {"".join(one.words) for passage in job.passages if is_weak(passage) for one in passage}
    assert weak == {"".join(one.words) for one in ALL[30:]}
    assert job.data.dev and weak.isdisjoint("".join(one.words) for one in sentences_of([*job.data.dev, *job.data.test]))


def test_with_only_weak_labels_the_score_is_called_agreement(cli, encoder, tmp_path):
    cli("train", "--model_name_or_path", encoder, "--weak_train_file", TRAIN, *FROZEN, "--output_dir", tmp_path)
    assert "agreement" in cli.err and "agreement" in (tmp_path / "README.md").read_text()
    assert results_of(tmp_path)["eval_method"] == "agreement"
    assert "f1" not in json.loads((tmp_path / "config.json").read_text())["dev_profile"]


def test_python_takes_documents_and_a_tuned_encoder(encoder, tmp_path):
    true, weak = ([Document([one]) for one in part] for part in (ALL[:8], ALL[8:]))
    flags = {"model_name_or_path": encoder, "head_width": 32, "learning_rate": 5e-3, "num_train_epochs": 6}
    tagger = localcrf.train(true, weak=weak, dev=TEST, output_dir=tmp_path, **flags)
    assert tagger.evaluate(TRAIN)["f1"] > 0.5 and not any(one.coverage for one in ALL)


def test_types_are_matched_in_any_letter_case_and_others_are_refused(encoder, cli, file, few):
    data = ["--model_name_or_path", encoder, "--train_file", few, "--output_dir", "x", "--weak_train_file"]
    assert job_of(*data, file("a.jsonl", records(ALL, str.lower))).start.model.label_set.types == ["LOC", "ORG", "PER"]
    assert "name them alike" in cli.fails("train", *data, file("b.jsonl", records(ALL, "a {}".format)))


def test_a_models_labels_given_as_true_ones_get_a_warning(encoder, file, caplog):
    labelled = file("a.jsonl", records(ALL, labelled_by="some/chat-model"))
    job_of("--model_name_or_path", encoder, "--train_file", labelled, "--output_dir", "x")
    assert "labelled by some/chat-model, yet is taken as true" in caplog.text


def test_error_rates_are_measured_where_a_text_has_both_kinds_of_label():
    true = Sentence(list("abc"), ["B-A", "I-A", "O"])
    fates = {"O O O": 400, "B-B I-B O": 200, "B-A O O": 100, "B-A I-A O": 300, "? ? ?": 500}
    pairs = [(true, replace(true, labels=labels.split())) for labels, count in fates.items() for _ in range(count)]
    assert error_rates(pairs, {"A", "B"}) == pytest.approx((0.4, 0.2, 0.1), abs=0.005)
    assert error_rates([], {"A"}) == pytest.approx(ErrorRates())


def log_weight(weak, true, types="ABC"):
    coverage = Coverage(frozenset(types), errors=ErrorRates(0.3, 0.2, 0.1))
    weights = weak_weights(Sentence(["w"] * len(weak), weak, coverage=coverage), LABELS)
    return weights[np.arange(len(true)), [LABELS.ids[one] for one in true]].sum()


@pytest.mark.parametrize(
    ("spans", "chance"),
    [
        ([(1, 3, "A")], 1),
        ([(1, 3, "B")], 0.2 / 2),
        ([(1, 4, "A")], 0.1),
        ([(1, 2, "A")], 0.1),
        ([(1, 3, "A"), (4, 7, "C")], 0.3),
        ([(0, 1, "B"), (1, 3, "A"), (5, 6, "C")], 0.3 * 0.3),
    ],
)
def test_each_error_is_paid_for_once(spans, chance):
    weak = labels_from_spans([(1, 3, "A")], 7)
    assert log_weight(weak, labels_from_spans(spans, 7)) == pytest.approx(math.log(chance), abs=1e-6)


def test_the_weak_answer_is_the_likeliest_and_a_type_that_was_not_asked_for_is_free():
    every = itertools.product(LABELS.labels[:5], repeat=3)
    legal = [list(one) for one in every if labels_from_spans(LABELS.spans([*map(LABELS.ids.get, one)]), 3) == [*one]]
    for weak, true in itertools.product(legal, repeat=2):
        assert (log_weight(weak, true) < 0) == (weak != true)
    assert log_weight(["O", "O"], ["B-C", "I-C"], "AB") == log_weight(["?", "?"], ["B-A", "B-B"]) == 0


def test_the_last_epoch_has_only_true_labels(encoder, tmp_path):
    words = []

    class Counts(TrainerCallback):
        def on_epoch_end(self, *unused, train_dataloader, **more):
            examples = train_dataloader.dataset
            words.append({len(examples[index]["word_features"]) for index in range(len(examples))})

    true = [Document([Sentence(["Mara", "left"], ["B-PER", "O"])])] * 5
    weak = [Document([Sentence(["Felix", "left", str(day)], ["B-PER", "O", "O"])]) for day in range(20)]
    flags = {"model_name_or_path": encoder, "freeze_encoder": True, "num_train_epochs": 3, "validation_split": 0}
    localcrf.train(true, weak=weak, callbacks=[Counts()], output_dir=tmp_path, **flags)
    assert words == [{2, 3}, {2, 3}, {2}]
