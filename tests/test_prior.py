"""The entity prior: training one, shipping one, and where it applies."""

import pytest
import torch
from helpers import EXAMPLES, job_of, sentences, tiny_encoder, tiny_prior, weights_of
from safetensors.torch import load_file

from localcrf.encoder_transformer import TransformerEncoder
from localcrf.priors.building.mixture import Batch, Text
from localcrf.priors.building.objective import PriorLearner
from localcrf.priors.building.type_names import broader_among, common_type
from localcrf.sequences import neighbour_counts
from localcrf.tokenization_localcrf import LocalCRFTokenizer
from localcrf.training.options.recipes import read_recipe
from localcrf.training.prior import choice
from localcrf.training.prior.adapter import Prior
from localcrf.training.prior.named_head import embed_names

TRAIN = EXAMPLES / "train.conll"


@pytest.fixture(scope="module")
def prior(encoder, tmp_path_factory):
    return tiny_prior(tmp_path_factory.mktemp("entities"), encoder)


@pytest.fixture
def shipped(prior, monkeypatch):
    monkeypatch.setattr(choice, "_SHIPPED", prior.parent)


def test_it_is_merged_by_default_and_credited(shipped, prior, train, cli):
    merged = train("--freeze_encoder")
    assert "Starting from the entity prior" in cli.err
    plain = train("--freeze_encoder", "--prior", "none", name="plain")
    assert "entity prior" not in cli.err + (plain / "README.md").read_text()
    card = (merged / "README.md").read_text()
    assert all(text in card for text in ("Few-NERD", "CC BY-SA 4.0", "python -m localcrf.priors.building"))

    before, after, factors = weights_of(plain), weights_of(merged), load_file(prior)
    assert {name: one.shape for name, one in before.items()} == {name: one.shape for name, one in after.items()}
    for name in (name for name in before if name.startswith("encoders.")):
        layer = name.removeprefix("encoders.0.model.").removesuffix(".weight")
        change = factors[f"{layer}.up"].float() @ factors[f"{layer}.down"].float() if f"{layer}.up" in factors else 0
        assert torch.allclose(after[name], before[name] + change, atol=1e-6)
    assert sum(not torch.equal(before[name], after[name]) for name in before if name.startswith("encoders.")) == 6


def test_a_tagger_that_goes_on_keeps_the_credit_and_is_not_changed_again(shipped, train):
    first = train("--freeze_encoder")
    second = train("--model_name_or_path", first, name="second")
    encoders = [{name: one for name, one in weights_of(own).items() if "encoders." in name} for own in (first, second)]
    assert all(torch.equal(encoders[0][name], encoders[1][name]) for name in encoders[0])
    assert "Few-NERD" in (second / "README.md").read_text()


def test_it_is_only_for_its_own_weights(shipped, prior, tmp_path):
    flags = [
        "--model_name_or_path",
        tiny_encoder(tmp_path / "other", seed=1),
        "--train_file",
        TRAIN,
        "--output_dir",
        "x",
    ]
    assert job_of(*flags).start.model.config.entity_prior is None
    with pytest.raises(ValueError, match="is for the weights of"):
        job_of(*flags, "--prior", prior)
    with pytest.raises(ValueError, match="is not an entity prior"):
        job_of(*flags, "--prior", TRAIN)


@pytest.mark.parametrize(
    "rows", ["Mara NNP\nleft VBD\n\n", "Mara B-NP\nleft B-VP\nOslo B-NP\n\n"], ids=["POS", "chunks"]
)
def test_other_tasks_get_neither_the_prior_nor_copies(shipped, encoder, file, rows):
    job = job_of("--model_name_or_path", encoder, "--train_file", file("a.conll", rows * 20), "--output_dir", "x")
    assert (job.start.model.config.entity_prior, job.start.tokenizer.letter_case, len(job.passages)) == (
        None,
        "kept",
        18,
    )


def test_the_papers_recipe_gets_neither(shipped, encoder):
    job = job_of("local-crf/bert", "--model_name_or_path", encoder, "--train_file", TRAIN, "--output_dir", "x")
    assert (job.start.model.config.entity_prior, len(job.passages)) == (None, 108)


def test_the_same_command_resumes(prior, encoder):
    whole = {name: one.clone() for name, one in load_file(prior).items()}
    again = load_file(tiny_prior(prior.parent.parent, encoder))
    assert all(torch.equal(again[name], weights) for name, weights in whole.items())


def test_a_taught_prior_comes_to_give_its_teachers_features(prior, encoder, tmp_path):
    student = tiny_encoder(tmp_path / "student", seed=1)
    taught = Prior.open(tiny_prior(tmp_path, student, more=["--teacher", prior]))
    assert taught.about["credit"]["command"].endswith("--teacher tiny.safetensors")

    texts = {"own": [Text("own", one.words, list(one.spans), None) for one in sentences(TRAIN)[:20]]}
    tokenizer = LocalCRFTokenizer.from_encoder(student)
    torch.manual_seed(0)
    learner = PriorLearner(
        TransformerEncoder.from_pretrained(student), tokenizer, texts, encoder, 1, 2, Prior.open(prior)
    )
    words = [one.words for one in texts["own"]]
    wanted = learner.teacher.features(words)
    optimizer = torch.optim.Adam(learner.parameters(), 0.02)
    gaps = []
    for _ in range(30):
        gaps.append((learner.projection(learner.named.scaler(learner._features(words, True))) - wanted).square().mean())
        optimizer.zero_grad()
        learner(Batch(texts["own"], words, anchored=False))["loss"].backward()
        optimizer.step()
    assert gaps[-1] < 0.5 * gaps[0] and torch.equal(wanted, learner.teacher.features(words))


def test_its_named_head_is_the_models_start(prior, encoder):
    flags = ["--model_name_or_path", encoder, "--prior", prior, "--types", "person", "city", "--output_dir", "x"]
    crf, named = job_of(*flags).start.model.crf, Prior.open(prior).named_head()
    features, lengths = torch.randn(5, 32), torch.tensor([3, 2])
    outputs = named.head(named.scaler(features), *neighbour_counts(lengths))
    meanings = named.meanings(embed_names(["person", "city"], encoder))
    by_state = (outputs[:, :-4] @ meanings.T)[:, :, None] + outputs[:, None, -4:]
    scores = crf.score(features, lengths)
    assert not scores[:, 0].any() and torch.allclose(scores[:, 1:], by_state.flatten(1), atol=1e-3)


def test_a_span_falls_to_a_broader_type_that_is_asked_for():
    athlete = common_type("Athlete")
    assert broader_among(athlete, [common_type("PER")]) == common_type("person") and not broader_among(
        athlete, ["city"]
    )
    assert broader_among("pickup_date", ["date"]) == "date" and common_type("location-GPE", "Norway") == "country"


def test_an_encoder_with_a_priors_name_and_other_weights_is_told_of(tmp_path, caplog):
    other = tiny_encoder(tmp_path / "roberta-base")
    assert (
        job_of(
            "--model_name_or_path", other, "--train_file", TRAIN, "--output_dir", "x"
        ).start.model.config.entity_prior
        is None
    )
    assert "lacks the weights that its entity prior was made for" in caplog.text


def test_the_shipped_priors_are_small_and_have_cards():
    priors = [*choice.priors_named("auto"), *choice.priors_named("permissive")]
    encoders = [one.about["encoder"] for one in priors]
    assert read_recipe("fast")["model_name_or_path"][0] in encoders
    for one in map(Prior.open, (own.path for own in priors)):
        card = one.path.with_name("README.md").read_text()
        assert one.path.stat().st_size <= 8e6 and one.about["credit"]["command"] in card
        assert all(cell in card for source in one.about["credit"]["sources"] for cell in source)
