"""Labels as people have them: records of any shape, names with no offsets, markup in the text, and spreadsheets."""

import csv
import inspect
import io
import json
import random
import string

import documents
import pandas
import pytest
from helpers import CORPORA, EXAMPLES, json_lines, needs_corpora, results_of, sentences
from python_calamine import load_workbook

import localcrf
from localcrf.data.problems import DataError

TEXT = "Ana Ruiz sailed to Cádiz."
FOUND = [("Ana Ruiz", "PER"), ("Cádiz", "LOC")]
PLACED = [(0, 8, "PER", "Ana Ruiz"), (19, 24, "LOC", "Cádiz")]
KNOWN = "Mara Voss opened a bakery in Oslo last winter."


def marked(path, **options):
    return [(one.text[start:end], kind) for one in sentences(path, **options) for start, end, kind in one.exact_spans]


def spans(*keys):
    return [{key: value for key, value in zip(keys, one, strict=False) if key} for one in PLACED]


def table(*rows, separator=","):
    csv.writer(text := io.StringIO(), delimiter=separator).writerows(rows)
    return text.getvalue()


def xmi(*elements, space="de/tudarmstadt/ukp/dkpro/core/api/ner/type"):
    return f"""<xmi:XMI xmlns:xmi="http://www.omg.org/XMI" xmlns:cas="http:///uima/cas.ecore"
        xmlns:t="http:///{space}.ecore">{"".join(elements)}
        <cas:Sofa xmi:id="1" sofaNum="1" sofaID="_InitialView" mimeType="text" sofaString="😀 {TEXT}"/></xmi:XMI>"""


LENGTHS = [{"category": kind, "offset": start, "length": end - start} for start, end, kind, _ in PLACED]
WORDS, TAGS = ["Ana", "Ruiz", "sailed", "to", "Cádiz"], ["B-PER", "I-PER", "O", "O", "B-LOC"]
SHAPES = {
    "keys.jsonl": [{"full_text": TEXT, "spans": spans("charStart", "charEnd", "tag_name", "entity_value")}],
    "any keys.jsonl": [{"note": TEXT, "id": "x", "entities": spans("a", "b", "c")}],
    "deep.json": json.dumps({"version": "1", "assets": {"items": [{"text": TEXT, "entities": LENGTHS}]}}),
    "by id.json": json.dumps({"d1": {"text": TEXT, "label": [one[:3] for one in PLACED]}}),
    "inner.jsonl": [{"input": {"text": TEXT}, "output": {"entities": spans("start", "end", "type")}}],
    "job.manifest": [{"source": TEXT, "job": {"labels": [{"label": "PER"}], "entities": spans("from", "to", "label")}}],
    "annotators.jsonl": [{"text": TEXT, "entities.responses": [[], spans("start", "end", "label")]}],
    "a.yaml": f"data:\n- text: {TEXT}\n  entities:\n    PER: [Ana Ruiz]\n    LOC: Cádiz\n",
    "values.jsonl": [{"text": TEXT, "entity": spans("", "", "entity_type", "entity")}],
    "pairs.jsonl": [{"text": TEXT, "labels": [["Ana Ruiz", "PER"], ["LOC", "Cádiz"]]}],
    "by type.jsonl": [{"text": TEXT, "spans": {"PER": ["ana  RUIZ"], "LOC": ["Ca\u0301diz"], "ORG": []}}],
    "by name.jsonl": [{"text": TEXT, "entities": {"Ana Ruiz": "PER", "Cádiz": "LOC"}}],
    "fields.jsonl": [{"text": TEXT, "PER": ["Ana Ruiz"], "LOC": ["Cádiz"]}],
    "shifted.jsonl": [
        {"text": TEXT, "spans": [{**x, "end": x["end"] + 2} for x in spans("start", "end", "type", "text")]}
    ],
    "lists.csv": table(["sentence", "tokens", "labels"], [TEXT, WORDS, TAGS]),
    "arrays.csv": table(["tokens", "tags"], [str(WORDS).replace(",", ""), str(TAGS).replace(",", "")]),
    "lines.csv": table(["text", "labels"], [" ".join(WORDS), " ".join(TAGS)]),
    "objects.tsv": table(["text", "entities"], [TEXT, json.dumps(spans("start", "end", "label"))], separator="\t"),
    "brackets.csv": table(
        ["id", "said", "marked"], [1, TEXT, "[PER : Ana Ruiz] sailed to [LOC : Cádiz]."], separator=";"
    ),
    "brackets.jsonl": [{"utt": TEXT, "annot_utt": "[PER : Ana Ruiz] sailed to [LOC : Cádiz]."}],
    "muc.txt": '<DOC>\n<s><ENAMEX TYPE="PER">Ana Ruiz</ENAMEX> sailed to <ENAMEX TYPE=LOC>Cádiz</ENAMEX>.</s>\n</DOC>',
    "inline.xml": '<c><no>1</no><s><ne type="PER">Ana\n  <b>Ruiz</b></ne> sailed to <LOC>Cádiz</LOC>.</s></c>',
    "tei.xml": "<TEI><teiHeader><name>X</name></teiHeader>"
    '<p><name type="PER">Ana Ruiz</name> to <rs type="LOC">Cádiz</rs></p></TEI>',
    "standoff.xml": f"<r><TEXT>{TEXT}</TEXT>"
    '<TAGS><N start="0" end="8" TYPE="PER"/><LOC start="19" end="24"/></TAGS></r>',
    "a.xmi": xmi(
        *(f'<t:NamedEntity xmi:id="{b}" sofa="1" begin="{a + 3}" end="{b + 3}" value="{c}"/>' for a, b, c, _ in PLACED)
    ),
    "words.xlsx": documents.workbook(Notes=[["About this"]], Words=[["Word", "Tag"], *zip(WORDS, TAGS, strict=True)]),
    "sheet.xlsx": documents.workbook(
        A=[["Title"], [], ["id", "text", "PER", "LOC", "who"], [1, TEXT, "Ana Ruiz", "cádiz", "Bo"]]
    ),
    "entities.csv": table(["text", "entity", "type"], [TEXT, "Ana Ruiz", "PER"], ["", "Cádiz", "LOC"]),
    "zero.conll": "Ana PER\nRuiz PER\nsailed 0\nto O\nCádiz LOC\n. O\n",
}


@pytest.mark.parametrize("name", SHAPES)
def test_each_shape_gives_the_same_spans(file, name):
    assert marked(file(name, SHAPES[name])) == FOUND


@pytest.mark.parametrize("name", SHAPES)
def test_a_spoilt_file_is_read_or_refused(file, name):
    whole, chance, outcomes = file(name, SHAPES[name]).read_bytes(), random.Random(0), set()
    for _ in range(25):
        at, junk = (
            chance.randrange(len(whole)),
            chance.choice([b"", b"[]", b"{}", b"null", b"-1", b'"', b",", b"\n", b"<a>"]),
        )
        try:
            outcomes.add(type(localcrf.read(file(name, whole[:at] + junk + whole[at + chance.choice([0, 1, 5]) :]))))
        except DataError:
            outcomes.add(DataError)
    assert outcomes <= {DataError, localcrf.data.documents.Corpus} and outcomes


def test_a_dotted_path_settles_what_is_ambiguous(file):
    record = {"text": TEXT, "job": {"marks": spans("start", "end", "label")}}
    path = file("a.json", json.dumps({"train": [record], "test": [record, record]}))
    with pytest.raises(DataError, match="--text_column_name train.text"):
        localcrf.read(path)
    with pytest.raises(DataError, match="'job.marks' looks like"):
        localcrf.read(path, word_column="test.text")
    assert marked(path, word_column="test.text", tag_column="job.marks") == FOUND * 2


def test_a_name_is_every_mention_in_whole_words_and_a_missing_one_is_counted(file):
    text = "Bill met BILL and Billy at the Bank of Oslo in Oslo. The bill came. Jordan flew to Jordan."
    names = [
        ["Bill", "PER"],
        ["Oslo", "LOC"],
        ["Bank of Oslo", "ORG"],
        ["Jordan", "PER"],
        ["Jordan", "LOC"],
        ["Bo", "PER"],
    ]
    path = file("a.jsonl", [{"text": text, "entities": names}])
    assert [name for name, _ in marked(path)] == ["Bill", "BILL", "Bank of Oslo", "Oslo", "Jordan", "Jordan"]
    assert [kind for _, kind in marked(path)][-2:] == ["PER", "LOC"]
    (sentence,) = sentences(path)
    assert [word for word, label in zip(sentence.words, sentence.labels, strict=True) if label == "?"] == [
        "Billy",
        "bill",
    ]
    assert [(one.kind, one.detail) for one in localcrf.read(path).repairs] == [
        ("name not in the text", "'Bo' is left out")
    ]


def test_a_projects_own_layer_needs_its_type_system(file, tmp_path):
    path = file("a.xmi", xmi('<t:Party xmi:id="2" sofa="1" begin="3" end="11" role="buyer"/>', space="webanno/custom"))
    with pytest.raises(DataError, match="TypeSystem.xml"):
        localcrf.read(path)
    import cassis

    types = cassis.TypeSystem()
    types.create_feature(types.create_type("webanno.custom.Party"), "role", "uima.cas.String")
    types.to_xml(tmp_path / "TypeSystem.xml")
    assert marked(tmp_path) == [("Ana Ruiz", "buyer")]


def test_types_with_a_hyphen_and_webannos_backslash(file):
    assert marked(file("a.csv", "Word,Tag\nRing,O\nAna,PERSON\non,O\n555,P-NUMBER\n")) == [
        ("Ana", "PERSON"),
        ("555", "P-NUMBER"),
    ]
    content = "#FORMAT=WebAnno TSV 3.3\n#T_SP=x.NamedEntity|value\n\n1-1\t0-7\tC:\\temp\tPATH\n"
    assert marked(file("a.tsv", content)) == [("C:\\temp", "PATH")]


def studio(data, result):
    return json.dumps([{"data": data, "annotations": [{"result": [result]}]}])


REFUSED = {
    "raw.jsonl": ([{"text": TEXT}], "no spans at all"),
    "empty.jsonl": ([{"text": TEXT, "entities": []}], "--empty_texts keep"),
    "elsewhere.jsonl": ([{"text": TEXT, "entities": {"PER": ["Bo"]}}], "none of its names"),
    "own.csv": ("id,entity_group,score,word,start,end\ngone.txt,PER,0.9,Ana,0,3\n", "'gone.txt', which is not found"),
    "classes.csv": (table(["text", "label"], [TEXT, "travel"]), "no annotations"),
    "url.json": (
        studio({"text": "/data/upload/1/a.txt"}, {"value": {"start": 0, "end": 3, "labels": ["X"]}}),
        "address",
    ),
    "html.json": (studio({"html": "<p>Ana</p>"}, {"type": "hypertextlabels", "value": {}}), "in HTML"),
    "pom.xml": ("<project><name>a</name><version>1</version></project>", "no element marks a span"),
    "alias.yaml": ("- &a {text: b}\n- *a\n", "alias"),
    "deep.xml": ("<a>" * 300 + "</a>" * 300, "limit of 200"),
}


@pytest.mark.parametrize("name", REFUSED)
def test_a_refusal_names_the_cause(file, name):
    with pytest.raises(DataError, match=REFUSED[name][1]):
        localcrf.read(file(name, REFUSED[name][0]))


def no_annotations(chance):
    words = [word for one in sentences(EXAMPLES / "train.conll") for word in one.words]
    code = "".join(map(inspect.getsource, (csv, random, string, json.decoder))).splitlines(True)
    for _ in range(40):
        width, rows, separator = chance.randint(2, 6), chance.randint(3, 150), chance.choice(" ,\t;")
        yield chance.randbytes(chance.randint(1, 500))
        yield "".join(" ".join(chance.choices(words, k=chance.choice([width, 12]))) + "\n" for _ in range(rows))
        yield "".join(code[(at := chance.randrange(len(code) - 150)) : at + rows])
        cell = chance.choice([lambda: str(chance.randint(0, 9)), lambda: f"{chance.gauss(0, 9):.2f}"])
        header = separator.join("abcdef"[:width]) + "\n"
        yield header * (rows % 2) + "".join(separator.join(cell() for _ in range(width)) + "\n" for _ in range(rows))


@pytest.mark.parametrize("name", ["a", "a.txt", "a.csv", "a.tsv", "a.json", "a.xml", "a.yaml"])
def test_bytes_prose_code_and_numbers_are_never_annotations(file, name):
    for content in no_annotations(random.Random(name)):
        try:
            read = sentences(file(name, content))
        except DataError:
            continue
        assert not read, content


TABLES = {
    "words.csv": f"id,text,words\n1,{TEXT},5\n",
    "unspaced.csv": "id,text,tag\n1,玛拉去了奥斯陆。,news\n",
    "words.jsonl": [{"text": TEXT, "words": ["sailed"]}],
}


def test_the_column_of_texts_is_never_mistaken(cli, trained, file):
    found = [json_lines(cli("tag", trained, file(name, content)))[0]["text"] for name, content in TABLES.items()]
    assert found == [TEXT, "玛拉去了奥斯陆。", TEXT]
    for content in (f"id,kind,note\n1,call,{TEXT}\n2,text,{TEXT}\n3,mail,{TEXT}\n", f"sentence,note\n1,{TEXT}\n"):
        assert "--text_column_name" in cli.fails("tag", trained, file("a.csv", content))


def test_a_sheet_of_parties_is_complete_annotation_of_the_documents_that_it_names(train, cli, file, tmp_path):
    (tmp_path / "deeds").mkdir()
    for number in range(3):
        file(f"deeds/{number}.pdf", documents.pdf(KNOWN, TEXT))
    rows = [["File", "Party", "Signed"], *([f"{number}.pdf", "Ana Ruiz; Mara Voss", "yes"] for number in range(3))]
    sheet = file("parties.xlsx", documents.workbook(A=rows))
    assert marked(sheet) == marked(tmp_path) == [("Mara Voss", "Party"), ("Ana Ruiz", "Party")] * 3
    assert {one.coverage[:2] for one in sentences(sheet)} == {(frozenset({"Party"}), False)}
    assert results_of(train("--train_file", sheet, tmp_path / "deeds"))["train_samples"] == 2
    train("--train_file", sheet, "--incomplete", name="some")
    assert "half of the spans as marked" in cli.err


@pytest.mark.parametrize("unit", ["file", "line", "paragraph"])
def test_our_own_table_is_corrected_and_read_with_its_documents(cli, trained, file, tmp_path, monkeypatch, unit):
    monkeypatch.chdir(tmp_path)
    cli("tag", trained, file("a.txt", f"\n\n{KNOWN}\n").name, "--unit", unit, "--output", "a.csv")
    frame = pandas.read_csv("a.csv")
    frame.loc[0, "word"], frame.loc[1, "entity_group"] = "Voss", None
    frame.loc[2] = {"entity_group": "TIME", "word": "last winter"}
    frame.to_csv("a.csv", index=False, sep=";", float_format="%.0f")
    assert marked("a.csv") == [("Voss", "PER"), ("last winter", "TIME")]


LINES = ["It rained.", KNOWN, "- the in the .", "We met Ivo at noon.", KNOWN, "It rained at noon."]


def corrected(cli, trained, file, change, lines=LINES):
    """Tags `LINES` into a table, changes its rows, and reads it back."""
    cli("tag", trained, file("a.txt", "\n".join(lines)), "--types", "LOC", "--output", (path := file("a.csv", "")))
    change(pandas.read_csv(path)).to_csv(path, index=False, float_format="%.0f")
    return path


def test_a_corrected_table_keeps_the_texts_that_have_no_entity_or_no_row(cli, trained, file):
    path = corrected(cli, trained, file, lambda rows: rows)
    assert sorted(one.text for one in sentences(path)) == sorted(LINES) and len(pandas.read_csv(path)) < len(LINES)
    path = corrected(cli, trained, file, lambda rows: rows[~rows["id"].str.contains(":[56]$")])
    assert sorted(one.text for one in sentences(path)) == sorted(LINES) and marked(path).count(("Oslo", "LOC")) == 1


def test_the_texts_beyond_a_table_that_was_cut_short_are_left_out(cli, trained, file, caplog):
    path = corrected(cli, trained, file, lambda rows: rows[rows["id"].str.contains(r":\d$")], [KNOWN] * 40)
    assert len(sentences(path)) == 9 and "31 more of its file" in localcrf.read(path).notes[0]


def test_a_document_with_no_entity_has_a_row(cli, trained, file, tmp_path):
    (tmp_path / "in").mkdir()
    for number, text in enumerate(["- the in the .", KNOWN, "in the"]):
        file(f"in/{number}.docx", documents.word(text))
    for name in ("a.csv", "a.xlsx"):
        cli("tag", trained, tmp_path / "in", "--output", tmp_path / name)
        assert [len(one.spans) for one in sentences(tmp_path / name)] == [0, 2, 0]


def test_a_row_at_the_bottom_is_looked_for_in_every_text(cli, trained, file):
    added = pandas.DataFrame([{"entity_group": "TIME", "word": "noon"}, {"entity_group": "PER", "word": "Ivo"}])
    found = marked(corrected(cli, trained, file, lambda rows: pandas.concat([rows, added]).rename(columns=str.upper)))
    assert found.count(("noon", "TIME")) == 2 and ("Ivo", "PER") in found


def test_a_row_with_no_type_is_refused_or_unknown(cli, trained, file):
    with pytest.raises(DataError, match="line 3: the row has the word 'Cádiz' but no type"):
        localcrf.read(file("b.csv", table(["text", "entity", "type"], [TEXT, "Ana Ruiz", "PER"], ["", "Cádiz", ""])))
    path = corrected(
        cli,
        trained,
        file,
        lambda rows: rows.assign(entity_group=rows["entity_group"].mask(rows["id"].str.endswith(":2"))),
    )
    assert sentences(path)[0].labels[6] == "?" and localcrf.read(path).repairs[0].kind == "row with no type"


def test_both_tables_of_a_folder_read_its_files_alike(cli, trained, file, tmp_path):
    (tmp_path / "in").mkdir()
    file("in/a.txt", KNOWN.replace(" in ", " in\n"))
    for rows in ("entity", "document"):
        cli("tag", trained, tmp_path / "in", "--rows", rows, "--output", tmp_path / "a.csv")
        assert set(pandas.read_csv(tmp_path / "a.csv")["id"]) == {f"{tmp_path}/in/a.txt"}


def test_a_list_of_strings_needs_a_telling_key_or_a_flag(file):
    path = file("a.jsonl", [{"text": TEXT, "topics": ["sailed"], "bert_tokens": WORDS}])
    with pytest.raises(DataError, match="--label_column_name"):
        localcrf.read(path)
    assert localcrf.read(path, tag_column="topics")[0].layers == {"topics": [(9, 15, "topics")]}
    assert marked(file("b.jsonl", [{"text": TEXT, "topics": ["sailed"], "persons": ["Ana"]}])) == [("Ana", "persons")]


def test_offsets_beat_values(file):
    inner = {"extraction_class": "X", "extraction_text": "9", "char_interval": {"start_pos": 6, "end_pos": 7}}
    mask = [{"value": "9", "start": 6, "end": 7, "label": "X"}]
    for fields in (
        {"extractions": [inner]},
        {"privacy_mask": mask, "PER": ["9"]},
        {"entities": [["9", "Y"]], "pii": mask},
    ):
        assert sentences(file("a.jsonl", [{"text": "9 for 9", **fields}]))[0].labels == ["O", "O", "B-X"]


def test_a_record_with_null_or_no_spans_is_not_annotated(file):
    records = [{"text": TEXT, "entities": [[0, 8, "PER"]]}, {"text": "B.", "entities": None}, {"text": "C."}]
    path = file("a.jsonl", [*records, {"text": "D.", "entities": []}])
    assert [one.text for one in localcrf.read(path)] == [TEXT, "D."]
    assert [one.text for one in localcrf.read(path, empty_texts="keep")] == [TEXT, "C.", "D."]


@pytest.mark.parametrize(
    ("start", "end", "cause"),
    [(0, 1, "every end is one too large"), (0, -1, "every end is one too small"), (1, 1, "start and end is one too l")],
)
def test_offsets_that_all_miss_in_one_way_are_refused(file, start, end, cause):
    records = [{"text": TEXT, "spans": [[0 + start, 8 + end, "PER"], [19 + start, 24 + end, "LOC"]]}] * 3
    with pytest.raises(DataError, match=cause):
        localcrf.read(file("a.jsonl", records))


def test_the_notes_of_tei_are_texts_of_their_own(cli, trained, file):
    content = "<TEI><teiHeader><note>By Bo</note></teiHeader><p>Met <name>Ana<note>Or Di</note> Ruiz</name>.</p></TEI>"
    assert [one["text"] for one in json_lines(cli("tag", trained, file("a.xml", content)))] == [
        "By Bo",
        "Met Ana Ruiz.",
        "Or Di",
    ]


def test_select_writes_a_table_to_annotate_in(cli, trained, file, tmp_path):
    cli("select", trained, file("a.txt", f"{KNOWN}\n- the in the .\n"), "--output", tmp_path / "a.xlsx")
    cli("select", trained, tmp_path / "a.txt", "--output", tmp_path / "a.csv")
    (tmp_path / "a.txt").unlink()
    assert load_workbook(tmp_path / "a.xlsx").get_sheet_by_index(0).to_python()[0][-1] == "text"
    for name in ("a.xlsx", "a.csv"):
        assert {one.text for one in sentences(tmp_path / name)} == {KNOWN, "- the in the ."}
        assert marked(tmp_path / name) == [("Mara Voss", "PER"), ("Oslo", "LOC")]


@needs_corpora
def test_the_cases_of_labels_beside_the_corpora():
    folder = CORPORA.parent / "cases" / "labels"
    for name, case in json.loads((folder / "expected.json").read_text(encoding="utf-8")).items():
        try:
            assert marked(folder / name) == list(map(tuple, case.get("spans", [None]))), name
        except DataError:
            assert case.get("refused") or case.get("or_refused"), name


def test_any_spaces_may_stand_around_the_colon_of_a_bracket(file):
    rows = "id;marked\n1;[PER\xa0:\xa0 Ana Ruiz] sailed.\n2;We saw [LOC : Cádiz].\n"
    assert [one.spans for one in sentences(file("a.csv", rows))] == [[(0, 2, "PER")], [(2, 3, "LOC")]]


@needs_corpora
def test_the_cases_of_guesses_beside_the_corpora():
    folder = CORPORA.parent / "cases" / "guesses"
    for case in json.loads((folder / "expected.json").read_text(encoding="utf-8")):
        try:
            found = marked(folder / case["file"], word_column=case.get("flags", [None])[-1])
            assert found == list(map(tuple, case.get("spans", [None]))), case["file"]
        except DataError:
            assert case.get("refused") or case.get("or_refused"), case["file"]
