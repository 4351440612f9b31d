"""Nothing of a user's is overwritten, exposed or silently replaced by something wrong."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import datasets
import pytest
import regex
from helpers import EXAMPLES, QUICK, ROOT, results_of, sentences, weights_of
from hypothesis import given, settings
from hypothesis import strategies as st
from torch.testing import assert_close
from transformers import AutoTokenizer, modeling_utils

from localcrf import LocalCRFTokenizer
from localcrf.cli import main
from localcrf.data import documents
from localcrf.encoder_transformer import TransformerEncoder
from localcrf.inference import gazetteer
from localcrf.words import cut_words, pattern_of

TEXT, TEST = "Mara Voss left Oslo.\n", EXAMPLES / "test.conll"


def mode_of(path):
    return path.stat().st_mode & 0o777


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "in").mkdir()
    (tmp_path / "in" / "a.txt").write_text(TEXT)
    return tmp_path / "in"


@pytest.mark.parametrize("command", ["tag", "select"])
def test_no_input_is_overwritten(cli, trained, folder, monkeypatch, command):
    text, link = folder / "a.txt", folder.parent / "link"
    link.symlink_to(text)
    for output in (text, link):
        assert "is also an input" in cli.fails(command, trained, folder, "--output", output)
    with text.open() as redirected:
        monkeypatch.setattr(sys, "stdin", redirected)
        assert "is also an input" in cli.fails(command, trained, "-", "--output", text)
    assert "is also an input" in cli.fails(command, trained, text, "--output", trained / "config.json")
    (folder / "a.ann").write_text("T1\tPER 0 9\tMara Voss\n")
    for source in (folder, folder / "a.ann"):
        assert "is also an input" in cli.fails(command, trained, source, "--output", text)
        assert "is also an input" in cli.fails("convert", source, text)
    with text.open("a") as redirected, monkeypatch.context() as patch:
        patch.setattr(sys, "stdout", redirected)
        assert main([command, str(trained), str(text)]) == 2
    assert text.read_text() == TEXT


def test_an_output_in_the_input_folder_is_not_read_as_input(cli, trained, folder):
    (folder / "out.jsonl.parts").mkdir()
    (folder / "out.jsonl.parts" / f"000000-{'a' * 24}.part").write_text('{"text": "left over"}\n')
    cli("tag", trained, folder, "--output", folder / "out.jsonl")
    assert "lies in the input folder" in cli.err and len((folder / "out.jsonl").read_text().splitlines()) == 1
    assert "is also an input" in cli.fails("tag", trained, folder, "--output", folder / "out.jsonl")


def test_an_output_keeps_its_link_and_its_permissions(cli, trained, folder, tmp_path):
    (tmp_path / "real").touch(0o600)
    (tmp_path / "link").symlink_to("real")
    cli("tag", trained, folder, "--output", tmp_path / "link")
    assert (tmp_path / "link").is_symlink() and mode_of(tmp_path / "real") == 0o600
    assert (tmp_path / "real").read_text() == cli("tag", trained, folder)


def test_weights_are_as_readable_as_the_models_other_files(trained, exported, tagger, tmp_path):
    (tmp_path / "new").touch()
    tagger.model.save_pretrained(tmp_path / "m")
    for model in (trained, exported, tmp_path / "m"):
        assert {mode_of(path) for path in model.iterdir() if path.is_file()} == {mode_of(tmp_path / "new")}
    (tmp_path / "m" / "config.json").chmod(0o600)
    tagger.save(tmp_path / "m", overwrite=True)
    assert {mode_of(path) for path in (tmp_path / "m").iterdir()} == {0o600}


def test_damaged_features_of_the_right_length_are_computed_again(train, cli, tmp_path):
    flags = ["--freeze_encoder", "--feature_cache_dir", tmp_path / "cache"]
    first = train(*flags, name="first")
    (shard,) = (tmp_path / "cache").rglob("*.safetensors")
    content = shard.read_bytes()
    shard.write_bytes(content[: len(content) // 2] + bytes(999) + content[len(content) // 2 + 999 :])
    assert_close(weights_of(train(*flags)), weights_of(first), rtol=0, atol=0)
    assert "are damaged" in cli.err


def test_overwritten_features_never_come_back(train, tmp_path, monkeypatch):
    flags = ["--freeze_encoder", "--validation_split", 0, "--max_steps", 3, "--feature_cache_dir"]
    with monkeypatch.context() as patch:
        forward = TransformerEncoder.forward
        patch.setattr(TransformerEncoder, "forward", lambda *args: -forward(*args))
        for count in (20, 40, 60, 80, 999):  # The old features lie in several shards.
            train(*flags, tmp_path / "cache", "--max_train_samples", count, name=f"wrong{count}")
    right = weights_of(train(*flags, tmp_path / "fresh", name="right"))
    for name, more in (("overwriting", ["--overwrite_cache"]), ("later", [])):
        assert_close(weights_of(train(*flags, tmp_path / "cache", *more, name=name)), right, rtol=0, atol=0)


def test_only_a_failed_write_is_called_a_full_disk(tagger, tmp_path, monkeypatch):
    def fail(*args, **options):
        raise RuntimeError(cause)

    monkeypatch.setattr(modeling_utils, "safe_save_file", fail)
    for cause, kind, message in (  # noqa: B007
        ("CUDA out of memory", RuntimeError, "^CUDA out of memory$"),
        ("PytorchStreamWriter failed writing file data/0: file write failed", OSError, "is the disk full"),
    ):
        with pytest.raises(kind, match=message):
            tagger.save(tmp_path / "m")


def test_a_missing_tokenizer_config_is_named(cli, trained, tmp_path):
    copy = shutil.copytree(trained, tmp_path / "m")
    (copy / "tokenizer_config.json").unlink()
    assert "has no tokenizer_config.json" in cli.fails("tag", copy, TEST)
    for kind in (AutoTokenizer, LocalCRFTokenizer):
        with pytest.raises(OSError, match="has no tokenizer_config.json"):
            kind.from_pretrained(copy)


def test_a_type_with_a_space_survives_predictions_txt(train, cli, tmp_path):
    path = tmp_path / "a.conll"
    path.write_text(cli("convert", EXAMPLES / "train.conll").replace("-PER", "-full name"))
    folder = train("--train_file", path, "--test_file", path, "--learning_rate", 5e-3, "--num_train_epochs", 4)
    lines = (folder / "predictions.txt").read_text().splitlines()
    assert [len(line.split()) for line in lines] == [len(one.words) for one in sentences(path)]
    scores = json.loads(cli("evaluate", path, "--predictions", folder / "predictions.txt", "--json"))
    assert scores["per_type"] == results_of(folder)["predict_per_type"] and scores["per_type"]["full name"]["f1"] > 0


def test_pos_tags_get_their_names_or_a_warning(cli, tmp_path):
    data = datasets.Dataset.from_dict({"tokens": [["Oslo", "is"]], "ner_tags": [["B-LOC", "O"]], "pos": [[1, 0]]})
    data.to_parquet(tmp_path / "numbers.parquet")
    data.cast_column("pos", datasets.List(datasets.ClassLabel(names=["VB", "NN"]))).to_parquet(tmp_path / "a.parquet")
    assert sentences(tmp_path / "a.parquet", pos_column="pos")[0].pos == ["NN", "VB"]
    cli("convert", tmp_path / "numbers.parquet", "--pos_column_name", "pos")
    assert "POS tags are numbers with no names" in cli.err
    assert "is a number" in cli.fails("convert", tmp_path / "numbers.parquet", "--label_column_name", "pos")


def test_audit_places_a_long_sentences_words_only_a_few_times(cli, trained, tmp_path, monkeypatch):
    calls, offsets = [], documents.joined_offsets
    monkeypatch.setattr(documents, "joined_offsets", lambda words: calls.append(1) or offsets(words))
    (tmp_path / "a.conll").write_text("the B-PER\nin O\n" * 100)
    assert len(cli("audit", trained, tmp_path / "a.conll", "--json").splitlines()) > 50 > 10 * len(calls)


@settings(max_examples=300)
@given(st.text("🇳🇴🇸 a\u0301\u200d\u200c\ufe0f\u0903\u0600\u0d4e🏽👩\n", max_size=12))
def test_flags_are_cut_as_the_first_release_cut_them(text):
    pattern = pattern_of("standard").pattern
    first = regex.compile(pattern[: pattern.index(r"\p{GCB=RI}")] + r"(?![\s\p{Cc}\p{Cf}])\X", regex.VERSION1)
    assert cut_words(text) == [match.span() for match in first.finditer(text)]


def test_a_gazetteer_is_built_again_only_when_it_changes(tagger, tmp_path, monkeypatch):
    built, build = [], gazetteer.Gazetteer.__init__
    monkeypatch.setattr(gazetteer.Gazetteer, "__init__", lambda *args: built.append(1) or build(*args))
    names, path = {}, tmp_path / "names.tsv"
    for round, (name, kind) in enumerate([("zzz", "ORG"), ("zzz", "LOC"), ("zzz q", "ORG")], 1):
        names[name] = kind
        path.write_text(f"{name}\t{kind}" + "\n" * round)
        for source in (names, path, names, path):
            assert (name, kind) in [(one["word"], one["entity_group"]) for one in tagger("zzz q", gazetteer=source)]
        assert len(built) == 2 * round


def test_it_trains_and_tags_where_neither_the_package_nor_the_home_can_be_written(encoder, tmp_path):
    """A file stands where each folder would be made, which stops root too."""
    package = shutil.copytree(ROOT / "modeling", tmp_path / "localcrf", ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("recipes", "model_cards"):
        shutil.copytree(ROOT / name, package / name)
    (package / "__pycache__").touch()
    (tmp_path / "home").touch()
    environment = {k: v for k, v in os.environ.items() if not k.startswith(("HF_", "XDG_", "NUMBA_", "LOCALCRF_"))}
    script = "import sys, localcrf.cli as c; print(c.__file__); assert not c.main(sys.argv[1:]); "
    script += f"print(len(sys.modules['localcrf'].Tagger('m')({TEXT!r}, threshold=0)))"
    flags = ["--model_name_or_path", encoder, "--train_file", TEST, "--freeze_encoder", *QUICK, "--output_dir", "m"]
    done = subprocess.run(
        [sys.executable, "-c", script, "train", *map(str, flags)],
        env=environment | {"HOME": str(tmp_path / "home")},
        cwd=tmp_path,
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr[-3000:]
    first, *_, last = done.stdout.splitlines()
    assert Path(first).is_relative_to(package) and int(last) > 0 and "features are not kept" in done.stderr


def test_the_card_names_the_precision_that_a_launcher_chose(train, monkeypatch):
    assert not [path for path in (ROOT / "configs").iterdir() if "mixed_precision" in path.read_text()]
    from accelerate.state import AcceleratorState

    monkeypatch.setenv("ACCELERATE_MIXED_PRECISION", "bf16")
    try:
        assert " in bf16 with seed" in (train("--max_steps", 1) / "README.md").read_text()
    finally:
        AcceleratorState._reset_state(True)
