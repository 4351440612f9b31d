"""A run resumes only from a whole checkpoint of its own."""

import shutil

import pytest
from helpers import EXAMPLES, QUICK, tiny_encoder, weights_of
from torch.testing import assert_close

from localcrf.cli import main

TRAIN = EXAMPLES / "train.conll"


def command(encoder, folder):
    flags = ["--model_name_or_path", encoder, "--train_file", TRAIN, *QUICK, "--num_train_epochs", 3]
    return ["train", *flags, "--freeze_encoder", "--save_total_limit", 3, "--output_dir", folder]


@pytest.fixture(scope="module")
def finished(encoder, tmp_path_factory):
    folder = tmp_path_factory.mktemp("finished") / "run"
    assert main(list(map(str, command(encoder, folder)))) == 0
    return folder


@pytest.fixture
def run(finished, encoder, tmp_path):
    """A moved copy of its checkpoints, the earliest first, and the command that resumes it."""
    steps = sorted(finished.glob("checkpoint-*"), key=lambda path: int(path.name[11:]))
    copies = [shutil.copytree(one, tmp_path / "run" / one.name) for one in steps]
    return copies, [*command(encoder, tmp_path / "run"), "--resume_from_checkpoint"]


def rewritten(old, new):
    def flags(folder):
        (folder / "other.conll").write_text(TRAIN.read_text().replace(old, new))
        return ["--train_file", folder / "other.conll"]

    return flags


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (rewritten("-PER", "-PERSON"), "the labels: from ['O', 'B-LOC'"),
        (rewritten("Oslo", "Bergen"), "the training data"),
        (lambda folder: ["--validation_file", EXAMPLES / "test.conll"], "the dev data"),
        (lambda folder: ["--model_name_or_path", tiny_encoder(folder / "other", seed=1)], "the encoder"),
        (lambda folder: ["--freeze_encoder", "false"], "which weights train"),
        (lambda folder: ["--head", "wide"], "--head: from 'local-nonlinear' to 'wide'"),
        (lambda folder: ["--head_learning_rate", 0.5], "--head_learning_rate: from 0.001 to 0.5"),
        (lambda folder: ["--gradient_accumulation_steps", 2], "the batch size"),
    ],
)
def test_a_checkpoint_of_another_run_is_refused_by_name(run, cli, tmp_path, change, message):
    checkpoints, resume = run
    assert message in cli.fails(*resume, *change(tmp_path))
    assert all(one.is_dir() for one in checkpoints) and not (tmp_path / "run" / "config.json").exists()


def test_a_run_may_go_on_for_longer(run, cli):
    cli(*run[1], "--num_train_epochs", 4)
    assert cli.err.count("dev f1") == 1


def flipped(content):
    return content[:-50] + bytes(255 - byte for byte in content[-50:])


@pytest.mark.parametrize("recorded", [True, False], ids=["", "of the first release"])
@pytest.mark.parametrize(
    ("name", "damage", "message"),
    [
        ("optimizer.pt", None, "has no optimizer state"),
        ("optimizer.pt", lambda content: content[:999], "has a damaged optimizer.pt"),
        ("model.safetensors", lambda content: content[:-9], "has a damaged model.safetensors"),
        ("trainer_state.json", lambda content: b"", "has a damaged trainer_state.json"),
    ],
)
def test_a_damaged_checkpoint_gives_way_to_the_last_whole_one(run, finished, cli, name, damage, message, recorded):
    (*_, whole, last), resume = run
    (last / name).write_bytes(damage((last / name).read_bytes())) if damage else (last / name).unlink()
    for checkpoint in () if recorded else run[0]:
        (checkpoint / "run.json").unlink()
    cli(*resume)
    assert f"{last.name} {message}; resuming from {whole.name}" in cli.err
    assert_close(weights_of(last.parent), weights_of(finished), rtol=0, atol=0)


def test_damage_of_the_same_length_in_every_checkpoint_is_refused(run, cli):
    for checkpoint in run[0]:
        (checkpoint / "model.safetensors").write_bytes(flipped((checkpoint / "model.safetensors").read_bytes()))
    assert "No checkpoint is whole" in cli.fails(*run[1])


def test_a_checkpoint_of_the_first_release_still_has_its_labels_checked(run, cli, tmp_path):
    (run[0][-1] / "run.json").unlink()
    assert "the labels" in cli.fails(*run[1], *rewritten("-PER", "-PERSON")(tmp_path))


def test_a_damaged_best_checkpoint_is_not_loaded(train, cli):
    flags = ["--freeze_encoder", "--save_total_limit", 3, "--metric_for_best_model", "loss", "--greater_is_better"]
    folder = train(*flags)
    best, last = sorted(folder.glob("checkpoint-*"), key=lambda path: int(path.name[11:]))
    (best / "model.safetensors").write_bytes(flipped((best / "model.safetensors").read_bytes()))
    train(*flags, "--resume_from_checkpoint")
    assert "The best checkpoint so far" in cli.err
    assert_close(weights_of(folder), weights_of(last), rtol=0, atol=0)
