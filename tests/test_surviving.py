"""Several processes, kills and full disks."""

import json
import os
import signal
import socket
import subprocess
import sys
from pathlib import Path

import pytest
import torch
from helpers import EXAMPLES, QUICK, ROOT, results_of, sentences, weights_of
from safetensors import SafetensorError
from torch.testing import assert_close
from transformers import modeling_utils

from localcrf import Tagger
from localcrf.cli import main

TRAIN = EXAMPLES / "train.conll"


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def launch(launcher, *command):
    port = free_port()
    prefix = {
        "torchrun": [
            "torch.distributed.run",
            "--nproc_per_node",
            2,
            "--master_addr",
            "127.0.0.1",
            "--master_port",
            port,
        ],
        "accelerate": [
            "accelerate.commands.launch",
            "--config_file",
            ROOT / "configs/multi-gpu.yaml",
            "--num_processes",
            2,
        ]
        + ["--main_process_ip", "127.0.0.1", "--main_process_port", port],
    }[launcher]
    environment = os.environ | {"GLOO_SOCKET_IFNAME": "lo", "CUDA_VISIBLE_DEVICES": ""}
    done = subprocess.run(
        list(map(str, [sys.executable, "-m", *prefix, *command])),
        capture_output=True,
        text=True,
        env=environment,
        timeout=400,
    )
    assert done.returncode == 0, done.stderr[-3000:]
    return done


@pytest.fixture(scope="module")
def steady_encoder(encoder, tmp_path_factory):
    """Without dropout, which each process would draw for itself."""
    folder = tmp_path_factory.mktemp("steady")
    for path in Path(encoder).iterdir():
        (folder / path.name).write_bytes(path.read_bytes())
    config = json.loads((folder / "config.json").read_text())
    (folder / "config.json").write_text(
        json.dumps(config | {"hidden_dropout_prob": 0, "attention_probs_dropout_prob": 0})
    )
    return folder


@pytest.mark.parametrize(("launcher", "frozen"), [("torchrun", "false"), ("accelerate", "true")])
def test_two_processes_and_accumulation_give_the_gradients_of_one(train, steady_encoder, tmp_path, launcher, frozen):
    """One step of plain SGD at a rate of 1 moves each weight by its gradient."""
    flags = ["--model_name_or_path", steady_encoder, "--train_file", TRAIN, "--freeze_encoder", frozen, *QUICK]
    flags += ["--validation_file", EXAMPLES / "test.conll", "--max_eval_samples", 13, "--per_device_eval_batch_size", 4]
    flags += ["--optim", "sgd", "--max_steps", 1, "--warmup_steps", 0, "--max_grad_norm", 0, "--weight_decay", 0]
    flags += ["--feature_dropout", 0, "--scheme", "latent-word", "--feature_cache_dir", tmp_path / "cache"]

    def rates(rate):
        return [word for name in ("", "head_", "transition_") for word in (f"--{name}learning_rate", rate)]

    done = launch(
        launcher,
        ROOT / "train.py",
        *flags,
        *rates(1),
        "--per_device_train_batch_size",
        8,
        "--output_dir",
        tmp_path / "two",
    )
    assert "by 2 processes" in (tmp_path / "two" / "README.md").read_text()
    start = train(*flags, *rates(0), name="start")
    one = train(*flags, *rates(1), "--per_device_train_batch_size", 16, name="one")
    summed = train(
        *flags, *rates(1), "--per_device_train_batch_size", 4, "--gradient_accumulation_steps", 4, name="summed"
    )
    assert (weights_of(one)["crf.transitions.moves"] - weights_of(start)["crf.transitions.moves"]).abs().max() > 0.01
    for other in (tmp_path / "two", summed):
        assert_close(weights_of(other), weights_of(one), atol=1e-5, rtol=0)
        assert all(results_of(other)[name] == results_of(one)[name] for name in ("eval_accuracy", "eval_per_type"))
    assert json.loads(done.stdout[done.stdout.index("{") :])["eval_support"] == sum(
        len(s.spans) for s in sentences(EXAMPLES / "test.conll")[:13]
    )


_APART = """
import os, pathlib, sys, torch, localcrf
from localcrf.cli import main
encoder, data, root = sys.argv[1:]
rank = os.environ["RANK"]
flags = {"model_name_or_path": encoder, "head_width": 8, "num_train_epochs": 2, "use_cpu": True, "freeze_encoder": True}
flags |= {"output_dir": f"{root}/{rank}", "feature_cache_dir": f"{root}/cache{rank}"}
flags |= {"metric_for_best_model": "loss", "greater_is_better": True}  # So the first epoch is the best.
flags |= {"save_strategy": "epoch"}  # A finished run then keeps its checkpoint.
torch.save(localcrf.train(data, **flags).model.state_dict(), f"{root}/{rank}.pt")
try:
    localcrf.train(data, **flags, resume_from_checkpoint=True)
except ValueError as error:
    print(error)
flags["output_dir"] += "-command"
assert not main(["train", "--train_file", data, *(f"--{name}={value}" for name, value in flags.items())])
threads = [path.read_text() for path in pathlib.Path("/proc/self/task").glob("*/comm")]
assert not any("gloo" in name for name in threads), threads  # They could abort the process as it exits.
"""


def test_processes_that_share_no_disk_end_with_the_same_weights(encoder, tmp_path):
    (tmp_path / "apart.py").write_text(_APART)
    done = launch("torchrun", tmp_path / "apart.py", encoder, TRAIN, tmp_path)
    (best,) = (tmp_path / "0").glob("checkpoint-*")
    assert json.loads((best / "trainer_state.json").read_text())["epoch"] == 1
    for rank in "01":
        assert_close(torch.load(tmp_path / f"{rank}.pt"), weights_of(best), rtol=0, atol=0)
    assert done.stdout.count("--save_on_each_node") == 2


def test_two_processes_share_bulk_tagging(cli, trained, tmp_path):
    (tmp_path / "in.txt").write_text("".join(f"Oslo {number}\n" for number in range(4500)))
    # Two word rules cut these differently, and the order of a set of the two differs between processes.
    (tmp_path / "names.tsv").write_text("Oslo 7\tORG\n" + "".join(f"A-{number}\tPER\n" for number in range(20)))
    command = ["tag", trained, tmp_path / "in.txt", "--gazetteer", tmp_path / "names.tsv"]
    launch("torchrun", "-m", "localcrf", *command, "--output", tmp_path / "out.jsonl")
    assert (tmp_path / "out.jsonl").read_text() == cli(*command) and '"ORG", "word": "Oslo 7"' in cli.out


_DIE_WHILE_SAVING = """
import os, signal, sys
from localcrf import LocalCRFTrainer
from localcrf.cli import main
save = LocalCRFTrainer._save_rng_state
def die(self, folder):
    os.kill(os.getpid(), signal.SIGKILL) if self.state.global_step == 30 else save(self, folder)
LocalCRFTrainer._save_rng_state = die
main(sys.argv[1:])
"""


@pytest.mark.parametrize("order", ["random", "group_by_length"])
def test_a_killed_run_resumes_to_the_weights_of_an_uninterrupted_one(train, cli, encoder, tmp_path, order):
    flags = [
        "--model_name_or_path",
        encoder,
        "--train_file",
        TRAIN,
        *QUICK,
        "--num_train_epochs",
        3,
        "--save_steps",
        10,
    ]
    flags += ["--learning_rate", 3e-3, "--train_sampling_strategy", order]
    command = [sys.executable, "-c", _DIE_WHILE_SAVING, "train", *flags, "--output_dir", tmp_path / "killed"]
    assert subprocess.run(list(map(str, command)), capture_output=True).returncode == -signal.SIGKILL
    assert max(path.name for path in (tmp_path / "killed").glob("checkpoint-*")) == "checkpoint-20"
    assert "--resume_from_checkpoint" in cli.fails("train", *flags, "--output_dir", tmp_path / "killed")
    resumed = train(*flags, "--resume_from_checkpoint", name="killed")
    assert cli.err.count("dev f1") == 4
    whole, same_seed, other_seed = (
        train(*flags, "--seed", seed, name=name) for name, seed in (("a", 42), ("b", 42), ("c", 1))
    )
    for folder in (resumed, same_seed):
        assert_close(weights_of(folder), weights_of(whole), rtol=0, atol=0)
    assert not torch.equal(*(weights_of(folder)["crf.transitions.moves"] for folder in (whole, other_seed)))


@pytest.mark.parametrize(
    ("failure", "code"), [(SafetensorError("No space left on device"), 2), (KeyboardInterrupt(), 130)]
)
@pytest.mark.parametrize("failing_save", [2, 3], ids=["checkpoint", "final"])
def test_a_failed_save_leaves_the_old_model_and_the_last_checkpoint(
    train, encoder, monkeypatch, failure, code, failing_save
):
    folder, save, saves = train("--seed", 1), modeling_utils.safe_save_file, []
    old = weights_of(folder)

    def fail(tensors, path, **options):
        saves.append(path)
        if len(saves) == failing_save:
            Path(path).write_bytes(b"half")
            raise failure
        save(tensors, path, **options)

    monkeypatch.setattr(modeling_utils, "safe_save_file", fail)
    command = [
        "train",
        "--model_name_or_path",
        encoder,
        "--train_file",
        TRAIN,
        *QUICK,
        "--output_dir",
        folder,
        "--overwrite_output_dir",
    ]
    assert main(list(map(str, command))) == code
    assert_close(weights_of(folder), old, rtol=0, atol=0)
    assert [Tagger(one)("") for one in folder.glob("checkpoint-*")] == [[]] * (failing_save - 1)
    assert [path.name for path in folder.rglob(".*")] == [".run_data.json"]


def test_a_full_disk_leaves_no_half_written_features(cli, encoder, tmp_path, monkeypatch):
    def half(path, content):
        path.write_text("half")
        raise OSError(28, "No space left on device", str(path))

    monkeypatch.setattr(Path, "write_bytes", half)
    flags = ["--freeze_encoder", "--feature_cache_dir", tmp_path / "cache", "--output_dir", tmp_path / "m"]
    assert "No space left" in cli.fails("train", "--model_name_or_path", encoder, "--train_file", TRAIN, *flags)
    assert not [path for path in (tmp_path / "cache").rglob("*") if path.is_file()]
