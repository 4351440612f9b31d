"""`localcrf drift`."""

import json

import pytest
from helpers import EXAMPLES, ROOT, sentences

from localcrf import Tagger
from localcrf.scoring.drift import drift

OWN = [one.text for one in sentences(EXAMPLES / "test.conll")] * 8
OTHER = [f"{number} units of stock, at {number * 7} each, are due in {number % 9} days." for number in range(150)]
DEV = {"words": 5000, "spans": 500, "mean_score": 0.9, "sureness": 0.9, "type_counts": {"A": 250, "B": 250}, "f1": 0.8}


def test_the_command_tells_other_text_from_the_models_own(cli, train, file):
    model = train("--validation_file", EXAMPLES / "train.conll", "--learning_rate", 5e-3, "--num_train_epochs", 8)
    own = "\n".join(one.text for one in sentences(EXAMPLES / "train.conll"))
    assert "is a fair guide" in cli("drift", model, file("own.txt", own))
    told = cli("drift", model, file("other.txt", "\n".join(OTHER)))
    assert "do not believe" in told and "localcrf select" in told


def test_tiny_dev_data_vouches_for_nothing(cli, trained, exported, file):
    for model in (trained, exported):
        assert "too few to tell by" in cli("drift", model, file("own.txt", "\n".join(OWN)))


def test_python_gives_what_json_does(cli, trained, tagger, file):
    assert json.loads(cli("drift", trained, file("other.txt", "\n".join(OTHER)), "--json")) == tagger.drift(OTHER)
    assert tagger.drift(OWN[:2], reference=OWN)["verdict"] == "too little text"


def test_the_saved_profile_holds_no_text(trained):
    profile = json.loads((trained / "config.json").read_text())["dev_profile"]
    counts = profile.pop("type_counts")
    assert set(counts) <= {"PER", "LOC", "ORG"} and all(isinstance(one, int | float) for one in profile.values())


def test_a_model_with_no_profile_takes_a_reference():
    tagger = Tagger(ROOT / "tests" / "exports" / "format-3")
    with pytest.raises(ValueError, match="reference="):
        tagger.drift(OWN)
    assert tagger.drift(OWN, reference=OWN)["verdict"] == "alike"


@pytest.mark.parametrize(
    ("change", "sign"),
    [
        ({"sureness": 0.7, "mean_score": 0.7}, "less sure"),
        ({"words": 50_000}, "10 spans in 1,000 words, against 100"),
        ({"spans": 0, "type_counts": {}}, "0 spans in 1,000 words"),
        ({"type_counts": {"A": 490, "B": 10}}, "other types"),
    ],
)
def test_each_sign_is_enough(change, sign):
    assert not drift(DEV, DEV)["drifted"]
    found = drift(DEV, DEV | change)
    assert found["drifted"] and sign in " ".join(found["signs"])


def test_a_few_doubtful_spans_are_too_little_text():
    new = {"words": 30, "spans": 2, "mean_score": 0.3, "sureness": 0.2, "type_counts": {"A": 1, "B": 1}}
    assert drift(DEV, new)["verdict"] == "too little text"
