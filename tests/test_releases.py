"""What earlier releases saved or promised. checkpoints/, exports/ and pinned/ are never made again, only added to."""

import json
import re
from pathlib import Path

import pytest
from helpers import ROOT, json_lines, spans_of
from pinned import record as pinned
from transformers import AutoModel, pipeline

import localcrf


@pytest.mark.parametrize("folder", sorted((ROOT / "tests" / "checkpoints").iterdir()), ids=lambda path: path.name)
def test_a_released_checkpoint_opens_whole_and_tags_as_it_did(folder):
    _, report = AutoModel.from_pretrained(folder, output_loading_info=True)
    assert not any(report.values())
    piped = pipeline("token-classification", str(folder), aggregation_strategy="simple", device="cpu")
    for record in json_lines((folder / "expected.jsonl").read_text(encoding="utf-8")):
        found = localcrf.Tagger(folder, "cpu")(record["text"])
        assert spans_of(found) == [tuple(one[:3]) for one in record["entities"]]
        assert spans_of(piped(record["text"])) == list(map(tuple, record.get("pipeline", spans_of(found))))
        assert [one["score"] for one in found] == pytest.approx([one[3] for one in record["entities"]], abs=1e-4)


@pytest.mark.parametrize("folder", sorted((ROOT / "tests" / "exports").iterdir()), ids=lambda path: path.name)
def test_a_released_export_tags_as_its_checkpoint_did(folder):
    tagger = localcrf.Tagger(folder)
    for record in json_lines((ROOT / "tests" / "checkpoints" / folder.name / "expected.jsonl").read_text("utf-8")):
        found = tagger(record["text"])
        assert spans_of(found) == [tuple(one[:3]) for one in record["entities"]]
        assert [one["score"] for one in found] == pytest.approx([one[3] for one in record["entities"]], abs=1e-4)


@pytest.mark.parametrize("kind", ["checkpoints", "exports"])
def test_a_released_model_of_fields_fills_its_cells_as_it_did(kind):
    tagger = localcrf.Tagger(ROOT / "tests" / kind / "format-5")
    for one in json_lines((ROOT / "tests" / "checkpoints" / "format-5" / "expected.jsonl").read_text("utf-8")):
        assert tagger.records([one["text"]]) == [pytest.approx(one["record"], abs=2e-3)]


def assert_as_it_was(now, then, where):
    """A later release may add keys to an object, and nothing else."""
    if isinstance(then, dict):
        for key, value in then.items():
            assert_as_it_was(now[key], value, f"{where}, {key}")
    elif isinstance(then, list):
        assert len(now) == len(then), where
        for index, pair in enumerate(zip(now, then, strict=True)):
            assert_as_it_was(*pair, f"{where}, {index}")
    else:
        assert now == (pytest.approx(then, abs=1e-4) if isinstance(then, float) else then), where


@pytest.mark.parametrize(
    ("release", "model"), [(name, one) for name, own in pinned.MODELS.items() for one in ("none", *own)]
)
def test_every_query_and_command_gives_what_a_release_gave(release, model, monkeypatch):
    monkeypatch.chdir(ROOT / "tests" / "pinned")
    now = pinned.outputs(model)
    rows = [row for row in json_lines(Path(f"{release}.jsonl").read_text(encoding="utf-8")) if row["model"] == model]
    assert rows
    for row in rows:
        if row["of"].startswith(("inspect", "evaluate")) and isinstance(row["is"], str):
            lines = iter(now[row["of"]].splitlines())  # For people to read: it may gain lines, and columns at the end.
            assert all(any(f"{new}  ".startswith(f"{old}  ") for new in lines) for old in row["is"].splitlines())
        elif row["of"].endswith("html"):  # Its styles may change.
            assert [re.sub(' style=".*?"', "", one) for one in now[row["of"]]] == [
                re.sub(' style=".*?"', "", one) for one in row["is"]
            ]
        else:
            assert_as_it_was(now[row["of"]], row["is"], row["of"])


def test_an_old_model_is_saved_again_in_todays_format_and_under_its_word_rules_own_name(tmp_path):
    for source in (ROOT / "tests" / "checkpoints" / "format-2", ROOT / "tests" / "exports" / "format-2"):
        assert json.loads((source / "tokenizer_config.json").read_text())["word_rule"] == "standard"
        localcrf.Tagger(source).save(folder := tmp_path / source.parent.name)
        words = json.loads((folder / "tokenizer_config.json").read_text())
        assert words["word_rule"] == "standard-2" and "word_rule_revised" not in words
        assert localcrf.Tagger(folder)("Mara Voss left F. Oslo") == localcrf.Tagger(source)("Mara Voss left F. Oslo")
    assert json.loads((tmp_path / "checkpoints" / "config.json").read_text())["format_version"] == 5
    assert localcrf.LocalCRFTokenizer.from_pretrained(source, word_rule="spaces").word_rule == "spaces"


def test_a_checkpoint_of_a_newer_format_is_refused():
    with pytest.raises(ValueError, match="upgrade localcrf"):
        localcrf.LocalCRFConfig(format_version=6)
