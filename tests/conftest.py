import gc
import json
import logging
import os
from pathlib import Path

import pytest
import torch
from helpers import EXAMPLES, QUICK, tiny_encoder, tiny_prior
from hypothesis import settings

from localcrf import Tagger
from localcrf.cli import main

settings.register_profile("quick", derandomize=True, deadline=None, max_examples=25, database=None)
settings.load_profile("quick")
os.environ["OMP_NUM_THREADS"] = "1"  # The models are tiny, and more threads only wait for each other.
torch.set_num_threads(1)


def pytest_collection_finish():
    gc.freeze()  # Trainer collects garbage several times a run, and would walk all of the libraries each time.


@pytest.fixture(scope="session", autouse=True)
def private_feature_cache(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("LOCALCRF_FEATURE_CACHE", str(tmp_path_factory.mktemp("features")))
        yield


@pytest.fixture(autouse=True)
def no_stale_log_handler():
    yield
    logging.getLogger("localcrf").handlers, logging.getLogger("localcrf").propagate = [], True


@pytest.fixture(scope="session")
def encoder(tmp_path_factory):
    return str(tiny_encoder(tmp_path_factory.mktemp("encoder")))


@pytest.fixture(scope="session")
def stand_in(tmp_path_factory):
    """A folder in which a tiny encoder has the default one's name, and `priors` has a prior for it."""
    folder = tmp_path_factory.mktemp("stand-in")
    encoder = tiny_encoder(folder / "FacebookAI" / "roberta-base", layers=10)
    tiny_prior(folder, encoder, first_layer=7, last_layer=10)
    return folder


@pytest.fixture(scope="session")
def trained(encoder, tmp_path_factory) -> Path:
    """A tiny tagger that has learnt the example corpus by heart."""
    folder = tmp_path_factory.mktemp("trained") / "tagger"
    data = ["--train_file", EXAMPLES / "train.conll", "--validation_file", EXAMPLES / "test.conll"]
    flags = [
        "--scheme",
        "latent-word",
        "--learning_rate",
        5e-3,
        "--num_train_epochs",
        12,
        "--early_stopping_patience",
        0,
    ]
    flags += ["--load_best_model_at_end", "false", "--decoding", "viterbi"]
    assert (
        main(list(map(str, ["train", "--model_name_or_path", encoder, "--output_dir", folder, *data, *QUICK, *flags])))
        == 0
    )
    return folder


@pytest.fixture(scope="session")
def tagger(trained):
    return Tagger(trained, "cpu")


@pytest.fixture(scope="session")
def exported(trained, tmp_path_factory):
    folder = tmp_path_factory.mktemp("exported")
    assert main(["export", str(trained), "--onnx", "--output_dir", str(folder)]) == 0
    return folder


@pytest.fixture
def file(tmp_path):
    def write(name, content):
        content = content if isinstance(content, str | bytes) else "".join(json.dumps(one) + "\n" for one in content)
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return tmp_path / name

    return write


@pytest.fixture
def cli(capsys):
    """Runs a command in this process. `cli.fails(...)` returns its one line of error."""

    class Cli:
        def __call__(self, *argv):
            capsys.readouterr()
            code = main(list(map(str, argv)))
            self.out, self.err = capsys.readouterr()
            assert code == 0, self.err
            return self.out

        def fails(self, *argv):
            capsys.readouterr()
            code = main(list(map(str, argv)))
            out, err = capsys.readouterr()
            assert code == 2 and out == "", err
            assert err.splitlines()[-1].startswith("Error: ") and "Traceback" not in err
            return err.splitlines()[-1]

    return Cli()


@pytest.fixture
def train(cli, encoder, tmp_path):
    """Trains on the example corpus unless the flags say otherwise, and returns the model's folder."""

    def run(*flags, name="model"):
        data = [] if "--dataset_name" in flags else ["--train_file", EXAMPLES / "train.conll"]
        cli("train", "--model_name_or_path", encoder, *data, "--output_dir", tmp_path / name, *QUICK, *flags)
        return tmp_path / name

    return run
