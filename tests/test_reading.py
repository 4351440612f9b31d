import gzip
import json

import datasets
import pytest
from helpers import CORPORA, needs_corpora, sentences

import localcrf
from localcrf.data.problems import DataError

WORDS = [["Mara", "Voss", "met", "Oslo"], ["NA", "#", "null"]]
LABELS = [["B-PER", "I-PER", "O", "B-LOC"], ["B-LOC", "O", "O"]]
CONLL = "Mara B-PER\nVoss I-PER\nmet O\nOslo B-LOC\n\nNA B-LOC\n# O\nnull O\n"
CSV = (
    "Sentence #,Word,POS,Tag\nSentence: 1,Mara,N,B-PER\n,Voss,N,I-PER\n,met,V,O\n,Oslo,N,B-LOC\n"
    "Sentence: 2,NA,N,B-LOC\n,#,S,O\n,null,N,O\n"
)
TEXT = "Mara Voss left"


def marked(path, **options):
    return [
        (one.text[one.offsets[a][0] : one.offsets[b - 1][1]], kind)
        for one in sentences(path, **options)
        for a, b, kind in one.spans
    ]


SAME = {
    "plain.conll": CONLL,
    "tabs.tsv": CONLL.replace(" ", "\t"),
    "windows.txt": "\ufeff\r\n" + CONLL.replace("\n\n", "\n \n\n").replace("\n", "\r\n"),
    "comments.conll": "# made by a tool, in 2024\n" + CONLL.replace("\n\n", "\n\n# sent_id = 2\n"),
    "columns.txt": CONLL.replace(" ", " -X- _ ").join(["-DOCSTART- -X- O\n", ""]),
    "iob1.conll": CONLL.replace("B-", "I-"),
    "iobes.conll": CONLL.replace("I-", "E-").replace("B-LOC", "S-LOC"),
    "bilou.conll": CONLL.replace("I-", "L-").replace("B-LOC", "U-LOC"),
    "lower.conll": CONLL.replace("B-", "b-").replace(" O\n", " o\n"),
    "packed.conll.gz": gzip.compress(CONLL.encode()),
    "table.csv": CSV,
    "titled.csv": "My corpus;;;\n\n" + CSV.replace(",", ";").replace("Word", "WORD").replace("\n;met", "\n;;;\n;met"),
    "words.jsonl": [{"tokens": words, "ner_tags": tags} for words, tags in zip(WORDS, LABELS, strict=True)],
    "words.json": json.dumps(
        [{"Words": words, "labels": tags} for words, tags in zip(WORDS, LABELS, strict=True)], indent=1
    ),
    "inline.txt": "<PER>Mara Voss</PER> met <LOC>Oslo</LOC>\n<LOC>NA</LOC> # null\n",
}


@pytest.mark.parametrize("name", SAME)
def test_one_corpus_as_people_save_it(file, name):
    found = sentences(file(name, SAME[name]), strict=True)
    assert [one.words for one in found] == WORDS and [one.labels for one in found] == LABELS


def test_integer_tags_take_their_names_from_parquet_or_from_the_user(file, tmp_path):
    names = ["O", "B-PER", "I-PER", "B-LOC"]
    data = datasets.Dataset.from_dict({"tokens": WORDS, "ner_tags": [list(map(names.index, row)) for row in LABELS]})
    data.cast_column("ner_tags", datasets.List(datasets.ClassLabel(names=names))).to_parquet(tmp_path / "a.parquet")
    assert [one.labels for one in sentences(tmp_path / "a.parquet")] == LABELS
    assert [one.labels for one in sentences(file("a.jsonl", list(data)), tag_names=names)] == LABELS


def test_documents_folders_columns_and_other_schemes(file, tmp_path):
    file("a.conll", "-DOCSTART- O\n\n" + CONLL + "\n-DOCSTART- O\n\nHi O\n")
    file("b.conll", "TP53 B\ngene I\nis O\n")
    assert [len(document.sentences) for document in localcrf.read(tmp_path)] == [2, 1, 1]
    assert marked(tmp_path / "b.conll") == [("TP53 gene", "ENTITY")]
    assert sentences(file("c.csv", CSV), tag_column="pos")[0].labels == ["N", "N", "V", "N"]
    assert sentences(file("d.txt", "Mara B-PER\nmet ?\nOslo -\n"))[0].labels == ["B-PER", "?", "?"]
    assert sentences(file("e.conll", "Zürich B-LOC\n".encode("cp1252")), encoding="cp1252")[0].words == ["Zürich"]


def test_conllu_skips_ranges_and_empty_nodes(file):
    rows = [
        ("1-2", "del", "_", "_"),
        ("1", "de", "ADP", "IN"),
        ("2", "el", "DET", "DT"),
        ("2.1", "x", "X", "X"),
        ("3", "10 000", "NUM", "CD"),
    ]
    text = "# newdoc id = a\n" + "".join(
        f"{n}\t{word}\t_\t{upos}\t{xpos}" + "\t_" * 5 + "\n" for n, word, upos, xpos in rows
    )
    path = file("a.conllu", text + "\n" + text)
    assert len(localcrf.read(path)) == 2
    assert (sentences(path)[0].words, sentences(path)[0].labels) == (["de", "el", "10 000"], ["ADP", "DET", "NUM"])
    assert sentences(path, tag_column="xpos")[0].labels == ["IN", "DT", "CD"]


def studio(start, end, **more):
    span = {"type": "Labels", "value": {"start": str(start), "end": end, "labels": ["PER"]}}
    return {"result": [span, {"type": "choices", "value": {"choices": ["news"]}}], **more}


EXPORTS = {
    "prodigy": [
        {"text": TEXT, "spans": [{"start": 0, "end": end, "label": "PER"}], "answer": answer}
        for end, answer in ((9, " Accept"), (4, "reject"), (4, "ignore"))
    ],
    "doccano": [{"text": "😀😀 " + TEXT, "label": [[5, 14, "PER"]]}],
    "doccano relations": [
        {"text": TEXT, "entities": [{"id": 1, "label": "PER", "start_offset": 0, "end_offset": 9}], "relations": []}
    ],
    "spacy": json.dumps([[TEXT, {"entities": [[0, 9, "PER"]]}]]),
    "label-studio": json.dumps(
        [{"data": {"text": TEXT}, "annotations": [studio(0, 9), studio(0, 4, was_cancelled=True)]}]
    ),
}


@pytest.mark.parametrize("tool", EXPORTS)
def test_exports_of_annotation_tools(file, tool):
    path = file("export.json", EXPORTS[tool])
    assert marked(path, strict=True) == [("Mara Voss", "PER")] and localcrf.read(path).format == tool.split()[0]


def test_brat_with_windows_line_ends_and_a_discontinuous_span(file, tmp_path):
    file("a.txt", "Hi.\r\nMara Voss left the old port")
    file("a.ann", "T1\tPER 4 13\tMara Voss\r\nT2\tLOC 19 22;27 31\tthe port\r\nR1\tIn Arg1:T1 Arg2:T2\r\n")
    assert marked(tmp_path) == [("Mara Voss", "PER"), ("the old port", "LOC")]
    assert [(repair.kind, repair.line) for repair in localcrf.read(tmp_path).repairs] == [("discontinuous span", 2)]


@pytest.mark.parametrize(
    ("spans", "kind"),
    [
        ([[0, 10, "PER"]], "space at a span's end"),
        ([[0, 8, "PER"]], "span inside a word"),
        ([[5, 9, "X"], [0, 9, "PER"]], "overlapping span"),
    ],
)
def test_a_repair_is_counted_and_shown_or_refused(file, cli, spans, kind):
    path = file("a.jsonl", [{"text": "Hi", "label": []}, {"text": TEXT, "label": spans}])
    assert marked(path) == [("Mara Voss", "PER")]
    assert f"line 2: {kind}" in cli("inspect", path) and f"line 2: {kind}" in cli.fails("inspect", path, "--strict")


REFUSED = {
    "ragged.conll": ("a X O\nb X O\nc O\n", "line 3: expected 3 columns, found 2"),
    "prefix.conll": ("a B-PER\nb Q-PER\n", "line 2: the tag 'Q-PER' has no known prefix"),
    "latin.conll": ("a O\nZürich O\n".encode("cp1252"), "line 2: .* not UTF-8 .*--encoding"),
    "binary.conll": (b"\x89PNG\r\n\x1a\n\0\0", "binary"),
    "cut.conll.gz": (gzip.compress(CONLL.encode())[:-12], "gzip data is damaged"),
    "outside.jsonl": ([{"text": TEXT, "label": [[0, 99, "PER"]]}], "line 1: .* outside its text"),
    "numbers.jsonl": ([{"tokens": ["a", "b"], "ner_tags": [0, 1]}], "is a number; .*--tag_names"),
    "uneven.jsonl": ([{"tokens": ["a", "b"], "ner_tags": ["O"]}], "2 words have 1 tags"),
    "broken.jsonl": ('{"text": "a", "label": []}\n{"text": "b\n', "line 2: bad JSON"),
    "nested.json": ("[" * 200_000, "nested too deeply"),
    "labels.conll": ("".join(f"a B-T{n}\n" for n in range(2001)), "limit of 2,000 different tags"),
    "line.conll.gz": (gzip.compress(b"a" * 20_000_001), "limit of 20,000,000 characters"),
    "text.jsonl": ([{"text": "a" * 5_000_001, "label": []}], "limit of 5,000,000 characters"),
    "open.txt": ("<a> x </a>\n<a> y\n", "line 2: <a> is never closed"),
    "answer.jsonl": ([{"text": TEXT, "spans": [], "answer": "acept"}], "the answer 'acept' is unknown"),
    "fake.parquet": ("a O\n", "not a whole Parquet file"),
}


@pytest.mark.parametrize("name", REFUSED)
def test_bad_files_are_refused_by_name_and_cause(file, name):
    content, message = REFUSED[name]
    with pytest.raises(DataError, match=f"{name}.*{message}"):
        localcrf.read(file(name, content))


COUNTS = {
    "conll2003/eng.train": {"sentences": 14041, "words": 203621, "spans": 23499, "documents": 946, "scheme": "iob1"},
    "conll2003/eng.testa": {"sentences": 3250, "words": 51362, "spans": 5942, "documents": 216},
    "conll2003/eng.testb": {"sentences": 3453, "words": 46435, "spans": 5648, "documents": 231},
    "conll2000/train.txt": {"sentences": 8936, "words": 211727, "spans": 106978},
    "conll2000/test.txt": {"sentences": 2012, "words": 47377, "spans": 23852},
    "bc2gm/train.tsv": {"sentences": 12574, "words": 355405, "spans": 15197},
    "bc2gm/devel.tsv": {"sentences": 2519, "words": 71042, "spans": 3061},
    "bc2gm/devel.iobes.tsv": {"sentences": 2519, "words": 71042, "spans": 3061, "scheme": "iobes"},
    "bc2gm/test.tsv": {"sentences": 5038, "words": 143465, "spans": 6325},
    "wnut17/wnut17train.conll": {"sentences": 3394, "words": 62730, "spans": 1975},
    "wnut17/emerging.dev.conll": {"sentences": 1009, "words": 15733, "spans": 836},
    "wnut17/emerging.test.annotated": {"sentences": 1287, "words": 23394, "spans": 1079},
    "cora/cora.tagged.txt": {"sentences": 500, "spans": 2778, "format": "inline"},
    "ud-ewt/en_ewt-ud-train.conllu": {"sentences": 12544, "words": 204577},
    "ud-ewt/en_ewt-ud-dev.conllu": {"sentences": 2001, "words": 25147},
    "ud-ewt/en_ewt-ud-test.conllu": {"sentences": 2077, "words": 25094},
    "ptb-sample/train.tsv": {"sentences": 3396, "words": 81793, "scheme": "plain"},
    "ptb-sample/dev.tsv": {"sentences": 273, "words": 6327},
    "ptb-sample/test.tsv": {"sentences": 245, "words": 5964},
    "formats/prodigy/fashion_brands_training.jsonl": {"sentences": 1235, "spans": 527, "format": "prodigy"},
    "formats/prodigy/fashion_brands_eval.jsonl": {"sentences": 500, "spans": 238},
    "formats/brat": {"documents": 5, "spans": 78},
    "crossner-ai/train.txt": {"sentences": 100, "words": 3782, "spans": 532},
    "crossner-literature/dev.txt": {"sentences": 400, "words": 14503, "spans": 2130},
    "crossner-music/test.txt": {"sentences": 465, "words": 19605, "spans": 3336},
    "mit-restaurant/restauranttest.bio": {"sentences": 1521, "words": 14256, "spans": 3151},
    "ncbi-disease/devel.tsv": {"sentences": 923, "words": 23969, "spans": 787},
    "conll2002-es/esp.testa": {"sentences": 1915, "words": 52923, "spans": 4352},
    "germeval2014/NER-de-dev.tsv": {"sentences": 2200, "words": 41653, "spans": 2674, "nested": 212},
    "genia/test.jsonlines": {"sentences": 1732, "words": 46873, "spans": 4511, "nested": 608},
    "zh-weibo/weiboNER_2nd_conll.dev": {"sentences": 270, "words": 14509, "spans": 389},
    "atis/dev": {"sentences": 500, "words": 5703, "spans": 1709},
    "ja-wikipedia/ner.json": {"sentences": 5343, "characters": 308374, "spans": 13185},
    "ko-klue/klue-ner-v1.1_dev.tsv": {"sentences": 5000, "characters": 285929, "spans": 14257},
    "formats/bioc": {"spans": 934, "nested": 11},
    "formats/bmes": {"spans": 218},
    "formats/conllu-entities": {"layers": {"upos": 0, "MISC:name": 149}},
    "formats/doccano-old": {"spans": 3},
    "formats/gliner": {"spans": 226, "nested": 10},
    "formats/hipe": {"spans": 416},
    "formats/kaggle-csv": {"spans": 279},
    "formats/label-studio": {"spans": 103},
    "formats/ner-annotator": {"spans": 220},
    "formats/pubtator": {"spans": 917, "nested": 8},
    "formats/rasa-json": {"spans": 14},
    "formats/rasa-yaml": {"spans": 258},
    "formats/snips": {"spans": 19},
    "formats/spacy-tuples": {"spans": 205},
    "formats/spert": {"spans": 548, "nested": 73},
    "formats/webanno": {"spans": 159, "nested": 96},
    "formats/wikiann": {"spans": 1413},
    "formats/word-tag/ner-sent-per-line.iob": {"spans": 7},
    "formats/word-tag/brown-ca01": {"words": 2242, "scheme": "plain"},
    "formats/uner": {"spans": 966, "format": "iob2"},
}


@needs_corpora
@pytest.mark.parametrize("name", COUNTS)
def test_the_published_counts_of_public_corpora(cli, name):
    summary = json.loads(cli("inspect", CORPORA / name, "--json"))
    assert {key: summary[key] for key in COUNTS[name]} == COUNTS[name]
    assert summary["on_word_edges"] >= 0.99 or not name.startswith(("ko-", "ja-", "zh-"))
