"""Documents in, tables out: every result leads back to its input."""

import csv
import datetime
import io
import json
from pathlib import Path

import datasets
import pandas
import pytest
from helpers import json_lines, spans_of
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from pyarrow import parquet

KNOWN = "Mara Voss opened a bakery in Oslo last winter."
KEYS = ["entity_group", "score", "word", "start", "end"]


def rows_in(path, separator=","):
    with open(path, newline="", encoding="utf-8-sig") as file:
        return list(csv.DictReader(file, delimiter=separator))


def test_a_folder_of_a_thousand_documents_becomes_one_table(cli, trained, tmp_path):
    for number in range(1000):
        path = tmp_path / "in" / str(number % 7) / f"{number}.{'md' if number % 9 else 'txt'}"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(f"É {number}{chr(13) * (number % 2)}\n\n{KNOWN}\n".encode())
    cli("tag", trained, tmp_path / "in", "--unit", "file", "--output", tmp_path / "out.CSV")
    rows = rows_in(tmp_path / "out.CSV")
    assert list(rows[0]) == ["id", *KEYS] and len({row["id"] for row in rows}) == 1000
    for row in rows:
        assert Path(row["id"]).read_bytes().decode()[int(row["start"]) : int(row["end"])] == row["word"]


@pytest.mark.parametrize(
    "unit, texts",
    [
        ("line", {"a.txt:1": "One", "a.txt:2": "two", "a.txt:3": " ", "a.txt:4": "Three", "b.txt:1": "Oslo O"}),
        ("paragraph", {"a.txt:1": "One\r\ntwo", "a.txt:4": "Three", "b.txt:1": "Oslo O"}),
        ("file", {"a.txt": "One\r\ntwo\r\n \r\nThree\r\n", "b.txt": "Oslo O\n"}),
    ],
)
def test_units_of_several_files_and_globs(cli, trained, file, monkeypatch, unit, texts):
    monkeypatch.chdir(file("a.txt", "\ufeffOne\r\ntwo\r\n \r\nThree\r\n").parent)
    file("b.txt", "Oslo O\n")
    for names in (["a.txt", "b.txt"], ["*.txt", "b.txt"]):
        assert {one["id"]: one["text"] for one in json_lines(cli("tag", trained, *names, "--unit", unit))} == texts
    assert "no file matches" in cli.fails("tag", trained, "*.doc")


CELLS = st.sampled_from([KNOWN, "", None, " ", "Oslo", f'"Hello,"\r\n\n{KNOWN}', f"a\t;b\n{KNOWN}", "007"])


@settings(max_examples=12, suppress_health_check=list(HealthCheck))
@given(st.lists(st.tuples(st.sampled_from(["a", "b", "007"]), CELLS, CELLS), min_size=1, max_size=5))
def test_any_table_gives_each_row_its_own_entities(cli, trained, tagger, tmp_path, cells):
    frame = pandas.DataFrame(cells, columns=["ID", "Text", "start"], dtype=object)
    expected = [(key, note or "", *span) for key, text, note in cells for span in spans_of(tagger(text or ""))]
    frame.to_csv(tmp_path / "a.csv", index=False)
    frame.to_csv(tmp_path / "b.csv", index=False, sep=";", encoding="utf-8-sig", lineterminator="\r\n")
    frame.to_json(tmp_path / "a.jsonl", orient="records", lines=True)
    frame.to_parquet(tmp_path / "a.parquet")
    data = datasets.Dataset.from_pandas(frame)
    tables = [tagger.table(frame, "Text").to_dict("records"), tagger.table(data, "Text").to_list()]
    for name in ("a.csv", "b.csv", "a.jsonl", "a.parquet"):
        cli("tag", trained, tmp_path / name, "--output", tmp_path / "out.csv")
        tables.append(rows_in(tmp_path / "out.csv"))
    cli("tag", trained, tmp_path / "a.csv", "--output", tmp_path / "out.parquet")
    for table in (*tables, parquet.read_table(tmp_path / "out.parquet").to_pylist()):
        found = [(x["id"], x["input_start"] or "", int(x["start"]), int(x["end"]), x["entity_group"]) for x in table]
        assert found == expected


def test_tsv_with_and_without_quoting(cli, trained, file):
    for content, texts in (
        ('id\ttext\n1\t"One\ntwo"\n2\t\n3\tThree\n', ["One\ntwo", "", "Three"]),
        ('id\ttext\n1\t"One says\n2\ttwo"\n3\t"No" she said\n', ['"One says', 'two"', '"No" she said']),
    ):
        records = json_lines(cli("tag", trained, file("a.tsv", content)))
        assert [(one["id"], one["text"]) for one in records] == list(zip("123", texts, strict=True))


def test_a_text_column_that_is_not_obvious_is_asked_for(cli, trained, tagger, file):
    path = file("a.csv", f"key,comment\nk1,{KNOWN}\nk2,Oslo\n")
    assert "among ['key', 'comment']; name it with --text_column_name" in cli.fails("tag", trained, path)
    for name in ("Comment", 2):
        records = json_lines(cli("tag", trained, path, "--text_column_name", name))
        assert [(one["id"], one["meta"], one["text"]) for one in records][1] == (f"{path}:3", {"key": "k2"}, "Oslo")
    with pytest.raises(ValueError, match="one of key, comment"):
        tagger.table(pandas.read_csv(path))


def test_other_fields_keep_their_kinds_and_files_their_names(cli, trained, file, tmp_path):
    first = file("a.jsonl", [{"id": 1, "text": KNOWN, "label": "news", "n": 1, "list": [1]}])
    second = file("b.jsonl", [{"id": 1, "text": KNOWN, "n": float("nan"), "late": True}])
    cli("tag", trained, first, second, "--output", tmp_path / "out.parquet")
    rows = parquet.read_table(tmp_path / "out.parquet").drop(KEYS).to_pylist()
    assert rows[0] == {"id": 1, "label": "news", "n": 1, "list": "[1]", "source": str(first), "late": None}
    assert rows[-1] == {"id": 1, "label": None, "n": None, "list": None, "source": str(second), "late": True}
    pandas.DataFrame({"text": ["x"], "day": [datetime.date(2020, 1, 2)]}).to_parquet(tmp_path / "c.parquet")
    assert json.loads(cli("tag", trained, tmp_path / "c.parquet"))["meta"] == {"day": "2020-01-02"}


def test_no_cell_becomes_a_formula(cli, trained, file):
    path = file("a.jsonl", [{"id": "=1+1", "text": "@sum(1)", "+x": " -2+3", "n": "-2.5"}])
    out = cli("tag", trained, path, "--to", "csv", "--patterns", file("p.tsv", ".+\t=T"))
    assert list(csv.reader(io.StringIO(out))) == [
        ["id", "'+x", "n", *KEYS],
        ["'=1+1", "' -2+3", "-2.5", "'=T", "1.0", "'@sum(1)", "0", "7"],
    ]


def test_a_frame_keeps_its_index_and_its_kinds(tagger):
    frame = pandas.DataFrame({"text": [float("nan"), KNOWN], "day": pandas.to_datetime(["2020", "2021"])}, ["x", "y"])
    table = tagger.table(frame)
    assert table[KEYS].to_dict("records") == tagger(KNOWN) != [] and tagger(frame["text"]) == [[], tagger(KNOWN)]
    assert set(table["id"]) == {"y"} and table["day"].dtype == frame["day"].dtype
    assert tagger.table(frame[:0]).dtypes.to_dict() == table.dtypes.to_dict()


@pytest.mark.parametrize(
    "texts",
    [pandas.DataFrame({"text": [KNOWN]}), [(KNOWN, "a1")], [(KNOWN, 1)], {"text": [KNOWN, KNOWN]}, None, 3, b""],
)
def test_an_unknown_shape_is_an_error(tagger, texts):
    with pytest.raises(TypeError):
        tagger(texts)
