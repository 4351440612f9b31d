"""Every question to a `Tagger` takes what `localcrf tag` takes, and gives what that command writes."""

import csv
import pickle

import pytest
from helpers import EXAMPLES, json_lines, sentences, spans_of

import localcrf

TEST = EXAMPLES / "test.conll"
AGREEMENTS = EXAMPLES / "agreements"


@pytest.mark.parametrize(
    "path", [TEST, EXAMPLES / "documents", AGREEMENTS / "lease-01.pdf"], ids=lambda path: path.name
)
def test_a_path_gives_the_lines_of_tag(tagger, trained, cli, path):
    lines = json_lines(cli("tag", trained, path))
    assert list(map(spans_of, tagger(path))) == [spans_of(line["entities"]) for line in lines]
    assert list(map(spans_of, tagger(["Oslo", path])))[1:] == [spans_of(line["entities"]) for line in lines]
    for answers in (tagger.uncertainty(path), tagger.nbest(path, 2), tagger.redact(path)):
        assert len(answers) == len(lines)


def test_documents_give_an_answer_for_each_of_their_texts(tagger):
    documents = localcrf.read(TEST)
    assert list(map(spans_of, tagger(documents))) == list(map(spans_of, tagger([one.words for one in sentences(TEST)])))
    named = localcrf.Document.from_text("Mara Voss left.", id="a1", meta={"year": 2020})
    assert [(row["id"], row["year"], row["PER"]) for row in tagger.records([named, "Mara Voss left."])] == [
        ("a1", 2020, "Mara Voss"),
        (1, None, "Mara Voss"),
    ]


@pytest.mark.parametrize("rows", ["entity", "document"])
def test_records_and_write_give_the_table_of_tag(tagger, trained, cli, tmp_path, rows):
    cli("tag", trained, AGREEMENTS, "--rows", rows, "--output", tmp_path / "command.csv")
    pickle.loads(pickle.dumps(tagger)).write(AGREEMENTS, tmp_path / "python.csv", rows=rows)
    written = (tmp_path / "python.csv").read_text("utf-8-sig")
    assert written == (tmp_path / "command.csv").read_text("utf-8-sig")
    records = tagger.records(AGREEMENTS, rows=rows)
    cells = [{name: "" if value is None else str(value) for name, value in row.items()} for row in records]
    assert cells == list(csv.DictReader(written.splitlines(keepends=True)))


def test_python_never_writes_over_its_input(tagger, file):
    path = file("a.csv", "text\nMara left.\n")
    with pytest.raises(ValueError, match="input"):
        tagger.write(path, path)
    with pytest.raises(ValueError, match="exists already"):
        tagger.write_redacted(AGREEMENTS, path.parent / "safe", mapping=path)
    assert path.read_text() == "text\nMara left.\n"


def test_redacted_copies_are_those_of_the_command(tagger, trained, cli, tmp_path):
    cli("redact", trained, EXAMPLES / "documents", "--output_dir", tmp_path / "command")
    tagger.write_redacted(EXAMPLES / "documents", tmp_path / "python")
    copies = [
        {path.name: path.read_text() for path in (tmp_path / name).glob("*.txt")} for name in ("command", "python")
    ]
    assert copies[0] == copies[1] and len(copies[0]) == 2


@pytest.mark.parametrize("others", [1, 30])
def test_a_paragraphs_answer_does_not_depend_on_the_rest_of_its_text(tagger, others):
    paragraph = "Mara Voss left Oslo. Felix stayed in Cork."
    alone = tagger(paragraph)
    within = tagger("\n\n".join([paragraph, *["The council met on Monday."] * others]))[: len(alone)]
    assert spans_of(within) == spans_of(alone)
    assert [one["score"] for one in within] == pytest.approx([one["score"] for one in alone], abs=1e-5)
