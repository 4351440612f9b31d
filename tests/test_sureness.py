"""Intervals, comparisons, and the warnings about scores that say little."""

import json

import numpy as np
import pytest
from helpers import EXAMPLES, results_of

from localcrf.scoring.intervals import difference_interval, f1_interval

TRAIN, TEST = EXAMPLES / "train.conll", EXAMPLES / "test.conll"


def sample(chance, units, spans, recall, gain=0.0):
    """Two systems' counts. Units differ in how hard they are, so that the errors of one come together."""
    true = chance.poisson(spans, units)
    ease = chance.beta(6 * recall, 6 * (1 - recall), units)
    right, spurious = chance.binomial(true, ease), chance.poisson(spans * (1 - ease) / 2)
    other = right + chance.binomial(true - right, 0.2 + gain) - chance.binomial(right, 0.05)
    return np.stack([right, true + right + spurious, other, true + other + spurious], 1)


@pytest.mark.parametrize("units, spans, recall", [(5, 1, 0.7), (30, 1.5, 0.9), (300, 1.5, 0.6), (40, 20, 0.8)])
def test_the_intervals_cover_the_true_value_about_95_times_in_100(units, spans, recall):
    chance = np.random.default_rng(units)
    totals = sample(chance, 400_000, spans, recall).sum(0)
    first, second = 2 * totals[::2] / totals[1::2]
    covered = []
    for _ in range(200):
        counts = sample(chance, units, spans, recall).tolist()
        (low, high), (less, more) = f1_interval(tuple(x[:2]) for x in counts), difference_interval(map(tuple, counts))
        covered.append((low <= first <= high, less <= second - first <= more))
    alone, paired = np.mean(covered, 0)
    print(units, alone, paired)
    assert min(alone, paired) >= 0.91 and (units == 5 or max(alone, paired) <= 0.99)


def test_four_right_spans_prove_little():
    low, high = f1_interval([(1, 2)] * 4)
    assert 0.5 < low < 0.8 and high == 1


def column(names):
    return "".join(f"{name} {tag}\nleft O\n\n" for name, tag in names)


def test_compare_finds_a_real_difference_and_no_other(cli, file):
    names = [(f"N{number}", "B-PER" if number % 2 else "B-LOC") for number in range(100)]
    gold = file("gold.conll", column(names))
    weak = file("weak.conll", column((n, "O" if t == "B-PER" and at < 40 else t) for at, (n, t) in enumerate(names)))
    close = file("close.conll", column([("N0", "O"), *names[1:]]))
    found = json.loads(cli("compare", weak, gold, gold, "--json"))
    assert found["difference"] == pytest.approx(1 - 160 / 180) and 0 < found["interval"][0] < found["difference"]
    assert found["per_type"]["LOC"]["difference"] == 0 and found["per_type"]["PER"]["difference"] == 0.25
    assert found["disagreements"][0] == {
        "line": 4,
        "a": "nothing",
        "b": "[N1]PER",
        "annotated": "[N1]PER",
        "right": "b",
    }
    assert "A is better" in cli("compare", gold, weak, gold) and "Only A is right: 20" in cli.out
    assert "cannot tell them apart" in cli("compare", close, gold, gold)


def test_compare_scores_a_model_as_evaluate_does(cli, trained):
    found, alone = (
        json.loads(cli(*argv, TEST, "--json")) for argv in (["compare", TEST, trained], ["evaluate", trained])
    )
    assert found["a"]["f1"] == 1 and found["b"] == {key: pytest.approx(alone[key]) for key in found["b"]}


def test_seen_and_unseen_names_are_scored_apart(cli, file):
    gold = file("gold.conll", column([("Ana", "B-PER"), ("Bo", "B-PER"), ("Cy", "B-PER")]))
    guess = file("guess.conll", column([("Ana", "B-PER"), ("Bo", "B-PER"), ("Cy", "O")]))
    train = file("train.conll", column([("ANA", "B-PER"), ("Di", "B-PER")]))
    scores = json.loads(cli("evaluate", gold, "--predictions", guess, "--train_file", train, "--json"))
    assert [(scores[kind]["recall"], scores[kind]["support"]) for kind in ("seen", "unseen")] == [(1, 1), (0.5, 2)]
    assert "also in the training data" not in cli.err


def test_a_run_says_why_its_scores_may_mislead(cli, train):
    folder = train("--test_file", TRAIN, "--freeze_encoder")
    assert "spans in the dev data, so its score is rough" in cli.err
    assert "The sentences of the dev data come from the same documents or files" in cli.err
    assert "108 of the 120 sentences in the test data are also in the training data" in cli.err
    results = results_of(folder)
    assert results["eval_f1_interval"][0] <= results["eval_f1"] + 1e-4 < results["eval_f1_interval"][1]
    assert results["predict_seen"]["support"] + results["predict_unseen"]["support"] == results["predict_support"]
    assert "(95% interval" in cli.err and "(95% interval" in (folder / "README.md").read_text()
