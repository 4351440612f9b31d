"""What annotation tools and corpora write is read right, or refused with its cause."""

import io
import json
import zipfile

import pandas
import pytest
from helpers import CORPORA, needs_corpora, sentences
from test_reading import marked

import localcrf
from localcrf.data import text_files
from localcrf.data.problems import DataError

TEXT = "Ana Ruiz sailed to Cadiz ."
WORDS, TAGS = TEXT.split(), ["B-PER", "I-PER", "O", "O", "B-LOC", "O"]
SPANS = [(0, 8, "PER"), (19, 24, "LOC")]
FOUND = [("Ana Ruiz", "PER"), ("Cadiz", "LOC")]


def rows(pattern, tags=TAGS, joint="\n"):
    return "".join(pattern.format(n=n, w=w, t=t) + joint for n, (w, t) in enumerate(zip(WORDS, tags, strict=True), 1))


def objects(start="start", end="end", kind="label", extra=0):
    return [{start: a, end: b + extra, kind: own} for a, b, own in SPANS]


def zipped(**files):
    with zipfile.ZipFile(content := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, text in files.items():
            archive.writestr(zipfile.ZipInfo(name.replace("_", ".")), text, zipfile.ZIP_DEFLATED)
    return content.getvalue()


def lines(*records):
    return "".join(json.dumps(record) + "\n" for record in records)


STUDIO = [{"start": a, "end": b, "text": TEXT[a:b], "labels": [kind]} for a, b, kind in SPANS]
WEBANNO = """#FORMAT=WebAnno TSV 3.3
#T_SP=de.tudarmstadt.ukp.dkpro.core.api.lexmorph.type.pos.POS|PosValue
#T_SP=de.tudarmstadt.ukp.dkpro.core.api.ner.type.NamedEntity|identifier|value

#Text=Ana Ruiz sailed to Cadiz .
1-1\t0-3\tAna\tN\t*[1]\tPER[1]\t
1-2\t4-8\tRuiz\tN\t*[1]\tPER[1]\t
1-3\t9-15\tsailed\tV\t_\t_\t
1-4\t16-18\tto\tP\t_\t_\t
1-5\t19-25\tCadizo\tN\t_\t_\t
1-5.1\t19-24\tCadiz\t_\t*\tLOC\t
"""
BIOC = """<?xml version="1.0"?><!DOCTYPE collection SYSTEM "BioC.dtd"><collection><document><id>7</id>
<passage><offset>0</offset><text>Él &amp; Ana Ruiz</text><annotation><infon key="type">PER</infon>
<location offset="6" length="8"/><text>Ana Ruiz</text></annotation></passage>
<passage><offset>15</offset><sentence><offset>15</offset><text>to Cadiz</text><annotation>
<infon key="type">LOC</infon><location offset="18" length="5"/></annotation></sentence></passage>
</document></collection>
"""
FILES = {
    "first.bio": rows("{t}\t{w}"),
    "suffixes.conll": rows("{w} {t}", ["PER-B", "PER-I", "O", "O", "LOC-B", "O"]),
    "bmes.txt": rows("{w} {t}", ["B-PER", "E-PER", "O", "O", "S-LOC", "O"]),
    "wikiann": rows("es:{w}\t{t}"),
    "slashes.txt": rows("{w}/{t}", joint=" "),
    "bars.iob": rows("{w}|X|{t}", joint=" "),
    "headless.csv": rows("7,{w},{t}") + "8,Hm,O\n8,no,O\n",
    "named-sentences.csv": rows(",s-a,{w},{t}"),
    "notes.csv": "token,kind,note\n" + rows("{w},{t},seen", ["PER", "PER", "O", "O", "LOC", "O"]),
    "bare.csv": "token,kind\n" + rows("{w},{t}", ["PER", "PER", "O", "O", "LOC", "O"]),
    "outside.csv": "word;label\n" + rows("{w};{t}", ["PER", "PER", "Other", "Other", "LOC", "Other"]),
    "numbered.tsv": "#\thttp://a.example\t[2020]\n" + rows("{n}\t{w}\t{t}\tO"),
    "levels.tsv": rows("{w}\t{t}\tO\tO\tO"),
    "hipe.tsv": "TOKEN\tNE-COARSE\tNE-FINE\tMISC\n# x:document_id = a\n" + rows("{w}\t{t}\t{t}\t_"),
    "webanno.tsv": WEBANNO,
    "min.json": json.dumps([{"id": 1, "text": TEXT, "ner": STUDIO, "annotation_id": 4}, {"id": 2, "text": "Oslo"}]),
    "studio.csv": 'annotation_id,id,label,text\n1,1,"{}",{}\n,2,,Oslo\n'.format(
        json.dumps(STUDIO).replace('"', '""'), TEXT
    ),
    "older.jsonl": lines({"id": 1, "text": TEXT, "annotations": objects("start_offset", "end_offset")}),
    "doccano.zip": zipped(all_jsonl=lines({"id": 1, "text": TEXT, "label": SPANS})),
    "brat.zip": zipped(a_txt=TEXT, a_ann="T1\tPER 0 8\tAna Ruiz\nT2\tLOC 19 24\tCadiz\n"),
    "parallel.zip": zipped(seq_in=TEXT, seq_out=" ".join(TAGS), label="travel"),
    "dataturks.json": lines(
        {"content": TEXT, "annotation": [{"label": [k], "points": [{"start": a, "end": b - 1}]} for a, b, k in SPANS]},
        {"content": "Oslo", "annotation": None},
    ),
    "doc.jsonl": lines({"text": TEXT, "ents": objects(), "tokens": [{"id": 0, "start": 0, "end": 3, "pos": "X"}]}),
    "v2.json": json.dumps(
        [
            {
                "paragraphs": [
                    {"sentences": [{"tokens": [{"orth": w, "ner": t} for w, t in zip(WORDS, TAGS, strict=True)]}]}
                ]
            }
        ]
    ),
    "annotator.json": json.dumps({"classes": ["PER"], "annotations": [None, [TEXT, {"entities": SPANS}]]}),
    "gliner.json": json.dumps([{"tokenized_text": WORDS, "ner": [[0, 1, "PER"], [4, 4, "LOC"]]}]),
    "spert.json": json.dumps(
        [
            {
                "text": TEXT,
                "tokens": WORDS,
                "entities": [{"start": 0, "end": 2, "type": "PER"}, {"start": 4, "end": 5, "type": "LOC"}],
            }
        ]
    ),
    "tokens-and-offsets.jsonl": lines({"text": TEXT, "tokens": WORDS, "entities": objects()}),
    "dygie.jsonl": lines(
        {"doc_key": "a", "sentences": [WORDS[:3], WORDS[3:]], "ner": [[[0, 1, "PER"]], [[4, 4, "LOC"]]]}
    ),
    "rasa.yml": 'nlu:\n- intent: go\n  examples: |\n    - [Ana Ruiz](PER:ana) sailed to [Cadiz]{"entity": "LOC"} .\n'
    "- lookup: places\n  examples: |\n    - Oslo\n",
    "rasa.json": json.dumps(
        {"rasa_nlu_data": {"common_examples": [{"text": TEXT, "entities": objects(kind="entity")}]}}
    ),
    "snips.json": json.dumps(
        {
            "Go": [
                {"data": [{"text": "Ana Ruiz", "entity": "PER"}, {"text": " to "}, {"text": "Cadiz", "entity": "LOC"}]}
            ]
        }
    ),
    "pubtator.txt": "7|t|Ana Ruiz\n7|a|<i>to</i> Cadiz\n"
    "7\t0\t8\tAna Ruiz\tPER\tD1\n7\t19\t24\tCadiz\tLOC\n7\tCID\tD1\tD2\n",
    "bioc.xml": BIOC,
    "points.jsonl": lines({"text": "🎉🎉 " + TEXT, "label": [[a + 3, b + 3, kind] for a, b, kind in SPANS]}),
    "units.jsonl": lines({"text": "🎉🎉 " + TEXT, "entities": [[a + 5, b + 5, kind] for a, b, kind in SPANS]}),
    "returns.jsonl": lines({"text": "a\r\nb\r\n" + TEXT, "label": [[a + 4, b + 4, kind] for a, b, kind in SPANS]}),
}


@pytest.mark.parametrize("name", FILES)
def test_each_format_also_as_windows_saves_it(file, name):
    content = FILES[name]
    assert marked(file(name, content), strict=True) == FOUND
    if isinstance(content, str):
        assert marked(file(name.upper(), "\ufeff" + f"\n{content}\n\n".replace("\n", "\r\n")), strict=True) == FOUND


def test_spacys_own_files(tmp_path):
    from spacy.tokens import Doc, DocBin
    from spacy.vocab import Vocab

    docs = [Doc(Vocab(), WORDS, ents=TAGS), Doc(Vocab(), ["Oslo", "x"], ents=["B-LOC", None]), Doc(Vocab(), ["Hm"])]
    docs[0].spans["sc"] = [docs[0].char_span(4, 8, "NAME")]
    DocBin(docs=docs).to_disk(path := tmp_path / "a.spacy")
    assert [one.labels for one in sentences(path)] == [TAGS, ["B-LOC", "?"]] and localcrf.read(path).unannotated == 1
    assert marked(path, tag_column="sc") == [("Ruiz", "NAME")]
    path.write_bytes(path.read_bytes()[:-30])
    with pytest.raises(DataError, match="not a whole DocBin"):
        localcrf.read(path)


@pytest.mark.parametrize(
    ("content", "text"),
    [
        ("## a\tb\n서\tB-LC\n울\tI-LC\n에\tO\n \tO\n간\tO\n", "서울에 간"),
        ("北0\tB-LC\n京1\tI-LC\n10\tO\n人0\tO\n", "北京1人"),
        ("北 B-LC\n京 M-LC\n市 E-LC\n", "北京市"),
    ],
)
def test_a_character_a_row_is_raw_text(file, content, text):
    (sentence,) = sentences(file("a.txt", content), strict=True)
    assert sentence.text == text and sentence.exact_spans == [(0, 2 + ("市" in text), "LC")]


def test_positional_tags_are_plain(file):
    tags = ["i--------", "n-s---mn-", "v3spia---", "l-s---ma-", "u--------", "b--------"]
    assert (
        sentences(file("a.conllu", rows("{n}\t{w}\t_\tX\t{t}" + "\t_" * 5, tags)), tag_column="xpos")[0].labels == tags
    )


def summary(cli, *argv):
    return json.loads(cli("inspect", *argv, "--json"))


def test_layers_are_named_and_can_be_chosen(file, cli):
    conllu = file("a.conllu", rows("{n}\t{w}\t_\tX" + "\t_" * 5 + "\tSpaceAfter=No|NE={t}"))
    assert summary(cli, conllu)["layers"] == {"upos": 0, "MISC:NE": 2} and "--label_column_name" in cli.err
    assert marked(conllu, tag_column="misc") == marked(conllu, tag_column="NE") == FOUND
    results = [{"from_name": name, "type": "labels", "value": one} for name, one in zip("ab", STUDIO, strict=True)]
    studio = file(
        "a.json", [{"data": {"text": TEXT}, "annotations": [{"result": own}]} for own in (results, results[::-1])]
    )
    assert (marked(studio), marked(studio, tag_column="b")) == (FOUND[:1] * 2, FOUND[1:] * 2)
    assert "The layer a is read. It also has b (2 spans)" in cli("inspect", studio)
    assert sentences(file("a.tsv", WEBANNO), tag_column="pos")[0].labels[:3] == ["N", "N", "V"]
    chunks = file("a.conll", "Ana B-NP B-PER\nRuiz I-NP O\n")
    assert summary(cli, chunks)["layers"] == {"3": 1, "2": 1} and marked(chunks) == [("Ana", "PER")]


def test_nested_spans_are_counted_and_can_be_kept(file, cli, tmp_path):
    path = file("a.tsv", "1\tPort\tB-ORG\tO\n2\tof\tI-ORG\tO\n3\tCadiz\tI-ORG\tB-LOC\n")
    both = [("Port of Cadiz", "ORG"), ("Cadiz", "LOC")]
    assert marked(path) == both[:1] and marked(path, nested=True, strict=True) == both
    assert [summary(cli, path, *flag)[key] for flag in ([], ["--nested"]) for key in ("spans", "nested")] == [
        1,
        1,
        2,
        1,
    ]
    cli("convert", path, tmp_path / "b.jsonl")
    assert "--nested" in cli.err
    cli("convert", path, tmp_path / "b.jsonl", "--nested")
    assert marked(tmp_path / "b.jsonl", nested=True) == both


def test_of_gold_and_predicted_columns_the_last_is_scored(file, cli):
    gold, both = file("a.conll", rows("{w} {t}")), file("b.conll", rows("{w} {t} O"))
    assert json.loads(cli("evaluate", gold, "--predictions", both, "--json"))["f1"] == 0


def test_texts_that_nobody_annotated_teach_nothing(file, cli):
    def member(*spans):
        return lines(*({"id": at, "text": TEXT, "label": own} for at, own in enumerate(spans)))

    members = file("a.zip", zipped(ana_jsonl=member(SPANS, [], []), ben_jsonl=member([], SPANS[:1], [])))
    assert [len(one.spans) for one in sentences(members)] == [2, 1] and summary(cli, members)["unannotated"] == 1
    assert len(sentences(members, empty_texts="keep")) == 3
    for name in ("min.json", "studio.csv", "dataturks.json"):
        assert [summary(cli, file(name, FILES[name]))[key] for key in ("sentences", "unannotated")] == [1, 1]
    brat = file("b.zip", zipped(a_txt=TEXT, a_ann="T1\tPER 0 3\tAna\n", b_txt="Oslo", b_ann=""))
    assert summary(cli, brat)["unannotated"] == 1 and "b.ann" in cli.err and "--empty_texts skip" in cli.err
    assert summary(cli, brat, "--empty_texts", "skip")["sentences"] == 1
    asked = [([span], "accept") for span in objects()] + [([{"start": 9, "end": 15, "label": "X"}], "reject")]
    binary = file("a.jsonl", [{"text": TEXT, "spans": own, "answer": said, "_view_id": "ner"} for own, said in asked])
    assert [one.labels for one in sentences(binary)] == [[tag.replace("O", "?") if tag == "O" else tag for tag in TAGS]]


@pytest.mark.parametrize(
    ("name", "good", "stray", "kind"),
    [
        ("a.conll", rows("{w}\t{t}") + "\n", "\tO\n", "empty word"),
        ("a.conll", rows("{w} X {t}") + "\n", "Oslo O\n", "bad row"),
        ("a.jsonl", lines({"text": TEXT, "label": SPANS}), lines({"text": "a", "label": [[0, 9, "X"]]}), "bad span"),
        ("a.jsonl", lines({"tokens": WORDS, "tags": TAGS}), lines({"tokens": WORDS, "tags": ["O"]}), "bad record"),
    ],
)
def test_a_stray_fault_is_a_repair(file, name, good, stray, kind):
    path = file(name, good * 20 + stray)
    assert marked(path) == FOUND * 20
    assert [(one.kind, one.line) for one in localcrf.read(path).repairs] == [(kind, good.count("\n") * 20 + 1)]


REFUSED = {
    "field.jsonl": (lines({"text": TEXT, "marks": objects("from", "to", "kind")}), "'marks' looks like a list"),
    "numbers.conll": ("".join(f"1-{n} O\n" for n in range(1, 9)), "running numbers"),
    "tags.txt": ("B-PER O\nI-PER O\nO O\nB-LOC O\n", "words look like tags"),
    "prose.txt": ("One two\nand three more\nthen four of them\nand at last five words\n", "no format recognises it"),
    "both.jsonl": (lines({"content": TEXT, "annotation": [], "ents": []}), "could be dataturks or spacy"),
    "laughs.xml": ('<!DOCTYPE a [<!ENTITY x "y">]><collection>&x;</collection>', "declares XML entities"),
    "inner.zip": (zipped(b_zip=FILES["doccano.zip"]), "inside a folder or another zip"),
}


@pytest.mark.parametrize("name", REFUSED)
def test_what_cannot_be_read_right_is_refused_by_its_cause(file, name):
    with pytest.raises(DataError, match=f"{name}.*{REFUSED[name][1]}"):
        localcrf.read(file(name, REFUSED[name][0]))


def test_the_flag_that_a_refusal_names_settles_it(file):
    assert marked(file("a.jsonl", REFUSED["field.jsonl"][0]), tag_column="marks") == FOUND


@pytest.mark.parametrize(
    ("content", "note"),
    [
        (lines({"text": TEXT, "entities": objects(extra=-2)}) * 2, "cut words"),
        (lines({"text": TEXT, "entities": objects(), "more": objects()}), "also has more (2 spans)"),
        (FILES["units.jsonl"], "count UTF-16 units"),
        (FILES["returns.jsonl"], "without carriage returns"),
        (lines({"text": TEXT, "entities": objects()}), "line 1: [Ana Ruiz | PER] sailed to [Cadiz | LOC] ."),
    ],
)
def test_inspect_says_what_it_saw(file, cli, content, note):
    assert note in cli("inspect", file("a.jsonl", content))


def test_zip_and_xml_past_their_limits_are_refused_unread(file, monkeypatch):
    monkeypatch.setattr(text_files, "MAX_ZIP", 1000)
    with pytest.raises(DataError, match="over the limit of 100,000 files and 1,000 bytes"):
        localcrf.read(file("a.zip", zipped(a_conll="a O\n" * 999)))
    with (path := file("a.xml", "")).open("wb") as sparse:
        sparse.truncate(text_files.MAX_XML + 1)
    with pytest.raises(DataError, match="over the limit of 100,000,000 bytes"):
        localcrf.read(path)


@needs_corpora
def test_the_cases_beside_the_corpora():
    folder = CORPORA.parent / "cases"
    for name, case in json.loads((folder / "expected.json").read_text(encoding="utf-8")).items():
        options = {"nested": case.get("nested", False)} | ({"tag_column": "misc"} if "needs_choice" in case else {})
        if "refusal" in case:
            with pytest.raises(DataError, match=case["refusal"]):
                localcrf.read(folder / name)
        else:
            assert marked(folder / name, **options) == list(map(tuple, case["spans"])), name


@pytest.mark.parametrize("ending", ["json", "csv"])
def test_label_studios_row_for_each_annotator_gives_one_text(file, ending):
    def row(task, annotation, text, kind):
        label = [{"start": 0, "end": 4, "text": text[:4], "labels": [kind]}]
        return {"id": task, "annotation_id": annotation, "annotator": 1, "text": text, "label": label}

    rows = [row(1, 10, "Mara left", "PER"), row(2, 2, "Oslo grew", "LOC"), row(1, 9, "Mara left", "ORG")]
    table = pandas.DataFrame([one | {"label": json.dumps(one["label"])} for one in rows]).to_csv(index=False)
    corpus = localcrf.read(file(f"export.{ending}", json.dumps(rows) if ending == "json" else table))
    assert [[span.type for span in one.sentences[0].spans] for one in corpus] == [["PER"], ["LOC"]]
    assert [repair.kind for repair in corpus.repairs] == ["several annotations"]
