"""Fields: from a sheet of values to a table with one value in each cell."""

import csv
import datetime
import json
import math
import random
import zipfile

import numpy as np
import pyarrow.parquet
import pytest
from helpers import CORPORA, json_lines, needs_corpora, results_of, sentences
from python_calamine import CalamineWorkbook

import localcrf
from localcrf import Sentence, Tagger
from localcrf.cli import main
from localcrf.data.documents import fields_of
from localcrf.data.fields.cells import new_field
from localcrf.data.fields.values import value_of
from localcrf.inference.field_answers import answer_of, candidates_of
from localcrf.schemes import LabelSet, Span
from localcrf.serving.calls import Call, answers
from localcrf.training.data.field_passages import with_latent_mentions
from localcrf.training.data.partial_annotation import targets
from localcrf.training.options.languages import language_of

VENDORS = [
    "Harbour Books",
    "Quill & Ink Ltd",
    "Northgate Freight",
    "Rosa's Bakery",
    "Cork Hardware",
    "Lyon Garden Shop",
]


def marked(sentence):
    return [(sentence.text[start:end], kind) for start, end, kind in sentence.exact_spans]


@pytest.mark.parametrize(
    ("kind", "style", "spellings", "shown"),
    [
        (
            "date",
            None,
            ["2024-03-04", "4 March 2024", "March 4th, 2024", "4th day of March, 2024", "4. März 2024"],
            "2024-03-04",
        ),
        (
            "date",
            "day first",
            ["04/03/2024", "4.3.24", "04032024", "20240304", "04-MAR-24", "2024年3月4日"],
            "2024-03-04",
        ),
        ("date", "month first", ["03/04/2024", "Date: 3-4-24"], "2024-03-04"),
        ("amount", None, ["$1,250.00", "1250", "1.250,00 €", "1 250,00", "RM1,250", "1'250.00", "Rs. 1,250"], 1250),
        ("amount", None, ["-$9.50", "$-9.5", "(9.50)", "−9,50"], -9.5),
        ("number", "decimal comma", ["1.250", "1250"], 1250),
        ("number", "decimal comma", ["1,250", "1,25"], 1.25),
        ("number", None, ["0.125", "0,125", ".125"], 0.125),
        ("quantity", None, ["7 years", "seven (7) years", "Seven-year"], "7 years"),
        ("text", None, ["Quill & Ink, Ltd.", "QUILL AND\nINK LTD"], "Quill & Ink, Ltd."),
    ],
)
def test_spellings_of_one_value(kind, style, spellings, shown):
    values = [value_of(one, new_field("x", {"kind": kind, "style": style})) for one in spellings]
    assert len({one.key for one in values}) == 1 and values[0].shown == shown
    assert all(one.parsed and not one.doubtful for one in values)


@pytest.mark.parametrize(
    ("kind", "text"), [("date", "03/04/2024"), ("date", "31 Feb 2024"), ("amount", "2 x 4.50"), ("amount", "1.2.3")]
)
def test_what_is_ambiguous_or_no_value_stays_text(kind, text):
    assert value_of(text, new_field("x", {"kind": kind}))[1:3] == (text, False)


def sheet(file, rows, header="file,when"):
    for at, (text, _) in enumerate(rows):
        file(f"{at}.txt", text)
    return localcrf.read(
        file("sheet.csv", "\n".join([header, *(f"{at}.txt,{cells}" for at, (_, cells) in enumerate(rows))]))
    )


@pytest.mark.parametrize(
    ("rows", "style", "value"),
    [
        ([("Paid 03/04/2024.", "2024-04-03")], "day first", "2024-04-03"),
        ([("Paid 03/04/2024.", "2024-03-04")], "month first", "2024-03-04"),
        ([("Paid 03/04/2024.", "03/04/2024"), ("Paid 25/04/2024.", "25/04/2024")], "day first", "2024-04-03"),
        ([("Paid 03/04/2024.", "04/03/2024"), ("Paid 25/04/2024.", "04/25/2024")], "day first", "2024-04-03"),
        ([("Paid 4 March 2024.", "03/04/2024")], None, "2024-03-04"),
        ([("Paid 03/04/2024.", "03/04/2024")], None, "03/04/2024"),
    ],
)
def test_the_order_of_day_and_month_comes_from_the_evidence(file, rows, style, value):
    corpus = sheet(file, rows)
    assert fields_of(corpus) == [{"name": "when", "kind": "date", "several": False, "style": style}]
    assert corpus[0].cells["when"].values[0].value.shown == value and corpus[0].sentences[0].spans


def test_a_date_against_the_fields_order_is_marked_for_review():
    field = new_field("when", {"kind": "date", "style": "day first"}) | {"weights": [20.0] + [0.0] * 10}
    for text, review in (("25/04/2024", False), ("04/25/2024", True)):
        sentence = Sentence.from_text(text)
        answer = answer_of(sentence, candidates_of(sentence, {Span(0, len(sentence.words), "when"): 1.0}, field), field)
        assert (answer["value"], answer["review"]) == ("2024-04-25", review)


def test_spellings_of_one_value_count_together():
    sentence = Sentence.from_text("9.00 $9 12.00")
    field = new_field("total", {"kind": "amount"})
    scored = {Span(0, 1, "total"): 0.3, Span(1, 3, "total"): 0.3, Span(3, 4, "total"): 0.35}
    assert answer_of(sentence, candidates_of(sentence, scored, field), field)["value"] == 9


def test_kinds_and_lists_are_inferred_and_can_be_overridden(file, cli):
    rows = [
        (
            "No 00123 for Mara Voss and Felix Dunn, 3 items, two years, $5.",
            "00123,Mara Voss; Felix Dunn,3,2 years,5.00",
        ),
        ("No 4567 for Rosa Keel, 12 items, 6 months, $7.50.", "4567,Rosa Keel,12,6 months,7.5"),
    ]
    corpus = sheet(file, rows, "file,number,buyer,items,term,price")
    found = [(one["kind"], one["several"]) for one in fields_of(corpus)]
    assert found == [("text", False), ("text", True), ("number", False), ("quantity", False), ("amount", False)]
    assert "text, list" in cli("inspect", corpus[0].source)
    types = file("types.txt", "Items: how many [text, list]\nprice [number]\n")
    fields = json.loads(cli("inspect", corpus[0].source, "--types", types, "--json"))["fields"]
    assert [(one["kind"], one["several"], one["found"]) for one in fields[2::2]] == [
        ("text", True, 2),
        ("number", False, 2),
    ]
    assert "no setting of a field" in cli.fails("inspect", corpus[0].source, "--types", "price [money]")


def test_slips_are_tolerated_and_what_is_missing_teaches_nothing(file):
    rows = [
        ("NORTHGATE FREIGTH (UK) LTD\nTOTAL 4.00", "Northgate Freight (UK) Ltd.,4"),
        ("Harbour Books\nTOTAL 5.00", "Harbour Books,"),
        ("Cork Hardware\nTOTAL 6.00", "Somebody Else,6"),
        ("Lyon\nTOTAL 7.00", ","),
        ("Oslo Marine", "Oslo Marine,"),
    ]
    read = [one.sentences[0] for one in sheet(file, rows, "file,vendor,total")]
    assert marked(read[0]) == [("NORTHGATE FREIGTH (UK) LTD", "vendor"), ("4.00", "total")]
    assert [set(one.coverage.types) for one in read] == [{"vendor", "total"}, {"vendor"}, {"total"}, {"vendor"}]


def test_at_least_one_mention_is_the_field_and_no_other_value_is(file):
    (document,) = sheet(file, [("9.00 then 9.00 and 4.00", "9")], "file,total")
    assert document.sentences[0].labels == ["?", "O", "?", "O", "O"]
    labels = LabelSet(["O", "B-total", "I-total"])
    wanted = targets(with_latent_mentions(document).sentences, labels, 1.0)

    def weight(spans):
        path = [int(at in spans) for at in range(5)]
        assert all(given < 0 for given in wanted["labels"])
        return math.exp(wanted["unknown_weights"][np.arange(5), path].sum())

    assert weight({0, 2}) >= weight({0}) == weight({2}) > 5 * weight(()) and weight({0, 4}) == 0


@needs_corpora
def test_the_cases():
    folder = CORPORA.parent / "cases" / "fields"
    for case in json.loads((folder / "expected.json").read_text()):
        found = [pair for one in sentences(folder / case["file"]) for pair in marked(one)]
        assert {name: [text for text, kind in found if kind == name] for name in case["found"]} == case["found"]


def test_text_in_capitals_or_with_weak_evidence_is_english(caplog):
    caplog.set_level("INFO")
    receipt = "KEDAI RUNCIT SDN BHD\nTAX INVOICE\nTOTAL AMOUNT PAYABLE 4.00\nGOODS SOLD ARE NOT RETURNABLE"
    assert [language_of(None, [Sentence.from_text(text)]) for text in (receipt, "Mara Voss, Oslo")] == ["en", "en"]
    assert "taken to be English" in caplog.text


def receipts(folder, count, seed):
    """The sheet has ISO dates and plain numbers, which no receipt has."""
    chance = random.Random(seed)
    folder.mkdir()
    rows = [["file", "total", "vendor", "date"]]
    for number in range(count):
        day = datetime.date(2024, 1, 1) + datetime.timedelta(chance.randrange(360))
        prices = [chance.randrange(100, 90_000) / 100 for _ in range(2)]
        vendor = chance.choice(VENDORS)
        lines = [vendor, f"Date: {day:%d/%m/%Y}", f"Paper ${prices[0]:.2f}", f"Twine ${prices[1]:.2f}"]
        lines += [f"Total ${sum(prices):,.2f}", f"Cash ${chance.choice([sum(prices), 2000]):,.2f}", "Thank you"]
        (folder / f"{number}.txt").write_text("\n".join(lines))
        rows.append([f"{folder.name}/{number}.txt", f"{sum(prices):.2f}", vendor, day.isoformat()])
    with folder.with_suffix(".csv").open("w", newline="") as file:
        csv.writer(file).writerows(rows)
    return folder.with_suffix(".csv"), rows


@pytest.fixture(scope="module")
def shop(tmp_path_factory):
    """A model from a sheet, with no flags, and new receipts with their true rows."""
    folder = tmp_path_factory.mktemp("shop")
    train, _ = receipts(folder / "old", 10, 0)
    assert main(["train", "--train_file", str(train), "--output_dir", str(folder / "model")]) == 0
    return folder, receipts(folder / "new", 6, 1)[1]


def test_a_sheet_gives_a_table_of_values_in_its_own_order(shop, cli):
    folder, true = shop
    header, *rows = csv.reader(cli("tag", folder / "model", folder / "new", "--rows", "document").splitlines())
    assert header == ["id", "total", "vendor", "date", "review", "total_score", "vendor_score", "date_score"]
    assert [[float(total), vendor, date] for _, total, vendor, date, *_ in rows] == [
        [float(a), b, c] for _, a, b, c in true[1:]
    ]
    assert all((name in row[4]) == (float(row[5 + at]) < 0.95) for row in rows for at, name in enumerate(header[1:4]))
    assert results_of(folder / "model")["eval_table"]["cells"]["count"] == 30
    assert "| whole rows |" in (folder / "model" / "README.md").read_text()
    (line,) = json_lines(cli("tag", folder / "model", folder / "new" / "0.txt"))
    assert line["fields"]["date"]["value"] == true[1][3]


def test_workbooks_and_parquet_have_real_values_and_a_corrected_one_trains_again(shop, tmp_path):
    folder, true = shop
    tagger = Tagger(folder / "model")
    expected = [float(true[1][1]), true[1][2], datetime.date.fromisoformat(true[1][3])]
    for name in ("a.xlsx", "a.parquet"):
        tagger.write(folder / "new", tmp_path / name, rows="document")
    assert CalamineWorkbook.from_path(tmp_path / "a.xlsx").get_sheet_by_index(0).to_python()[1][1:4] == expected
    assert list(pyarrow.parquet.read_table(tmp_path / "a.parquet").to_pylist()[0].values())[1:4] == expected
    assert list(tagger.records(folder / "new")[0].values())[1:4] == expected
    assert [one["name"] for one in fields_of(localcrf.read(tmp_path / "a.xlsx"))] == true[0][1:]


def test_what_does_not_parse_stays_text_is_marked_and_is_no_formula(shop, tmp_path):
    tagger = Tagger(shop[0] / "model")
    text = "Harbour Books\nDate: =SUM(A1)\nTotal $4.00"
    asked = [{"text": text, "force": [(20, 28, "date")]}]
    (record,) = tagger.records(asked)
    assert record["date"] == record["date_text"] == "=SUM(A1)" and "date" in record["review"]
    for name in ("a.xlsx", "a.csv", "a.parquet"):
        tagger.write(text, tmp_path / name, rows="document", gazetteer={"=SUM(A1)": "date"})
    with zipfile.ZipFile(tmp_path / "a.xlsx") as book:
        assert b"<f>" not in book.read("xl/worksheets/sheet1.xml") and b"FFEB9C" in book.read("xl/styles.xml")
    assert ",'=SUM(A1)," in (tmp_path / "a.csv").read_text()
    (row,) = pyarrow.parquet.read_table(tmp_path / "a.parquet").to_pylist()
    assert (row["date"], row["date_text"]) == (None, "=SUM(A1)")


def test_evaluate_counts_cells_and_rows_and_lists_the_wrong_ones(shop, cli, tmp_path):
    folder, true = shop
    spoilt = [true[0], [true[1][0], "0.01", "<b>Nobody</b>", true[1][3]], *true[2:]]
    with (folder / "spoilt.csv").open("w", newline="") as file:
        csv.writer(file).writerows(spoilt)
    table = json.loads(cli("evaluate", folder / "model", folder / "spoilt.csv", "--json"))["table"]
    assert (table["cells"]["share"], table["rows"]["share"], table["fields"]["date"]["share"]) == (16 / 18, 5 / 6, 1)
    assert table["cells"]["interval"][0] < 16 / 18 < table["cells"]["interval"][1]
    shown = cli("evaluate", folder / "model", folder / "spoilt.csv", "--report", tmp_path / "a.html")
    assert "new/0.txt: 0.01 was given as" in shown and "&lt;b&gt;Nobody" in (tmp_path / "a.html").read_text()


def test_the_server_gives_a_documents_row(shop):
    folder, true = shop
    texts = [(folder / row[0]).read_text() for row in true[1:4]]
    calls = [Call(inputs=own, parameters={"rows": "document"}) for own in (texts[0], texts[1:])]
    first, others = answers(Tagger(folder / "model"), calls, {})
    assert [one["date"] for one in (first, *others)] == [row[3] for row in true[1:4]]


@pytest.mark.parametrize(
    ("text", "cell"), [("Paid $1,250.00 today.", "１２５０．００"), ("合計 １，２５０ 円", "1250.00")]
)
def test_full_width_digits_are_digits(file, text, cell):
    (document,) = sheet(file, [(text, cell)])
    (listed,) = document.cells["when"].values
    assert listed.value.shown == 1250 and len(listed.places) == 1
