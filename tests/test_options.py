"""Flags, recipes and keywords give the same typed options, and a plan is only decisions."""

import re
import sys
from dataclasses import fields
from pathlib import Path

import pytest
import torch
from helpers import EXAMPLES, QUICK, results_of

from localcrf.api.train_keywords import TrainKeywords
from localcrf.cli import main
from localcrf.training.options.flags import DataFlags, ModelFlags, RunFlags, TrainerFlags
from localcrf.training.options.parsing import from_keywords, parse
from localcrf.training.plan import resolve


def test_keywords_give_the_options_of_the_command_line():
    keywords = {"output_dir": Path("x"), "train_file": Path("a.conll"), "layers": [7, 8], "num_train_epochs": 3}
    keywords |= {"learning_rate": "5e-5", "incomplete": True, "resume_from_checkpoint": True, "bf16": False}
    line = "--output_dir x --train_file a.conll --layers 7 8 --num_train_epochs 3 --learning_rate 5e-5 --incomplete"
    expected = parse(["fast", *line.split(), "--resume_from_checkpoint", "--bf16", "false"])
    assert from_keywords(["fast"], keywords) == expected


@pytest.mark.parametrize("keywords", [{"seed": 1.5}, {"head": "linaer"}, {"nested": "maybe"}, {"seed": [1, 2]}])
def test_a_wrong_keyword_is_named(keywords):
    with pytest.raises(ValueError, match=f"--{min(keywords)} "):
        from_keywords([], {"output_dir": "x", **keywords})


def test_an_editor_knows_every_keyword_of_our_own():
    own = {one.name for kind in (ModelFlags, DataFlags, RunFlags, TrainerFlags) for one in fields(kind)}
    assert own - set(TrainKeywords.__annotations__) == {"others", "output_dir"}


def test_help_is_short_and_help_all_has_the_rest(capsys):
    shown = {}
    for flag in ("--help", "--help_all"):
        with pytest.raises(SystemExit, match="0"):
            main(["train", flag])
        shown[flag] = set(re.findall(r"^  (--\w+)", capsys.readouterr().out, re.M))
    assert len(shown["--help"]) == 22 and shown["--help"] | {"--adam_beta1", "--head"} <= shown["--help_all"]


def test_a_plan_loads_no_model_and_prints_no_token_or_text(trained, monkeypatch):
    monkeypatch.setattr(torch.nn.Module, "__init__", lambda *args: pytest.fail("a model was made"))
    flags = {"model_name_or_path": trained, "teacher": trained, "token": "hf_secret", "hub_token": "hf_secret"}
    plan = resolve(from_keywords([], flags | {"train_file": EXAMPLES / "train.conll", "output_dir": "x"}))
    assert "B-PER" in repr(plan) and "hf_secret" not in repr(plan) and "Oslo" not in repr(plan)


def test_on_a_terminal_a_run_ends_with_a_table(cli, encoder, tmp_path, monkeypatch):
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    data = ["--train_file", EXAMPLES / "train.conll", "--test_file", EXAMPLES / "test.conll"]
    out = cli("train", "--model_name_or_path", encoder, *data, *QUICK, "--output_dir", tmp_path / "m")
    row = next(line.split() for line in out.splitlines() if line.startswith("Test"))
    assert row[3] == f"{100 * results_of(tmp_path / 'm')['predict_f1']:.1f}" and len(out.splitlines()) == 5
