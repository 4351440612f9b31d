"""Writing then reading gives the same spans; and no damage to a file gives a traceback."""

import io
import json
import random
import signal
import tracemalloc
from dataclasses import replace

import pytest
from helpers import sentences
from hypothesis import given
from hypothesis import strategies as st
from test_formats import FILES
from test_reading import EXPORTS, SAME, marked

import localcrf
from localcrf.data.documents import Sentence, sentences_of
from localcrf.data.formats import writable_formats
from localcrf.data.formats.contract import Row
from localcrf.data.problems import DataError
from localcrf.data.writing import rows_of, write
from localcrf.schemes import Span, labels_from_spans, spans_from_labels

_WORDS = ["Mara", "word", "tag", "#", ",", '"', "O", "NA", "1", "3", "京", "😀", "é", "-", "?", "_", "<", "{"]
_PAIRS = st.tuples(st.sampled_from(_WORDS), st.sampled_from(["O", "O", "B-X", "I-X", "B-a b-c", "I-a b-c"]))
_CORPUS = st.lists(st.lists(_PAIRS, min_size=1, max_size=6), min_size=1, max_size=4)


def options_for(written):
    """A file with no span at all is read only on request."""
    return {} if any(one.spans for one in written) else {"empty_texts": "keep"}


@pytest.mark.parametrize(
    ("format", "scheme"),
    [*((one, "bio") for one in writable_formats()), *(("conll", one) for one in ("iob1", "iobes", "bilou", "bilo"))],
)
@given(corpus=_CORPUS)
def test_a_round_trip(tmp_path_factory, format, scheme, corpus):
    original = [
        Sentence(
            [word for word, _ in pairs], labels_from_spans(spans_from_labels([tag for _, tag in pairs]), len(pairs))
        )
        for pairs in corpus
    ]
    text, path = io.StringIO(), tmp_path_factory.mktemp("trip") / ("a.conll" if format == "conll" else "a.json")
    write(map(Row, original), format, text, scheme)
    path.write_text(text.getvalue(), encoding="utf-8")
    assert sentences(path, **options_for(original)) == original


_SPANS = st.lists(st.tuples(st.integers(0, 5), st.integers(1, 4), st.sampled_from(["X", "a b"])), max_size=5)
_DOCUMENTS = st.lists(
    st.lists(st.tuples(st.lists(st.sampled_from(_WORDS), min_size=1, max_size=6), _SPANS), min_size=1, max_size=2),
    min_size=1,
    max_size=3,
)


@pytest.mark.parametrize("format", writable_formats())
@given(drawn=_DOCUMENTS)
def test_a_round_trip_of_documents_with_nested_spans(tmp_path_factory, format, drawn):
    def sentence(words, spans):
        inside = {Span(start, min(start + size, len(words)), kind) for start, size, kind in spans if start < len(words)}
        return replace(Sentence.from_spans(words, inside, [1]), nested=True)

    def content(documents):
        return [[(one.words, sorted(one.spans)) for one in document.sentences] for document in documents]

    original = [localcrf.Document([sentence(*one) for one in own]) for own in drawn]
    path = tmp_path_factory.mktemp("trip") / ("a.conll" if format == "conll" else "a.json")
    with path.open("w", encoding="utf-8") as file:
        write(rows_of(original, format), format, file)
    found = content(localcrf.read(path, nested=True, **options_for(sentences_of(original))))
    expected = content(original)
    assert found == expected if format in ("conll", "jsonl") else sum(found, []) == sum(expected, [])


@pytest.mark.parametrize("name", ["out.conll", "out.jsonl", "out.jsonl.gz"])
def test_convert_keeps_documents(cli, tmp_path, name):
    (tmp_path / "in.txt").write_text("-DOCSTART- O\n\na I-X\nb B-X\n\nc O\n\n-DOCSTART- O\n\nd I-Y\n")
    cli("convert", tmp_path / "in.txt", tmp_path / name, "--scheme", "iobes")
    assert localcrf.read(tmp_path / name) == localcrf.read(tmp_path / "in.txt")
    assert localcrf.read(tmp_path / name).scheme == "iobes"


def test_convert_refuses_to_lose_anything(cli, tmp_path):
    (tmp_path / "a.conll").write_text("a B-X\nb B-X\n")
    assert "adjacent spans" in cli.fails("convert", tmp_path / "a.conll", tmp_path / "b.conll", "--scheme", "io")
    assert "also an input" in cli.fails("convert", tmp_path / "a.conll", tmp_path / "a.conll")
    assert [path.name for path in tmp_path.iterdir()] == ["a.conll"]


def test_doccano_gets_utf16_offsets(cli, tmp_path):
    (tmp_path / "a.conll").write_text("😀 O\nMara B-PER\n", encoding="utf-8")
    cli("convert", tmp_path / "a.conll", tmp_path / "a.jsonl", "--to", "doccano")
    assert json.loads((tmp_path / "a.jsonl").read_bytes())["label"] == [[3, 7, "PER"]]
    assert marked(tmp_path / "a.jsonl") == [("Mara", "PER")]


_SAMPLES = (
    SAME
    | FILES
    | {f"{tool}.json": content for tool, content in EXPORTS.items()}
    | {"a.ann": "T1\tPER 0 4\tMara\nT2\tX 0 1;5 7\tM Vo\n"}
)
_INSERTS = [
    *(bytes([byte]) for byte in b'\n\r\t ",;[]{}:<>/#-0\0\xff'),
    b"null",
    b"[]",
    b"{}",
    b"-1",
    b"1e999",
    b"true",
    b'""',
    b"9" * 30,
]


@pytest.fixture
def no_hanging():
    """A cap far above any machine's need. It is no measure of speed."""
    before = signal.signal(signal.SIGALRM, lambda *args: pytest.fail("a reader hangs"))
    signal.alarm(120)
    yield
    signal.alarm(0)
    signal.signal(signal.SIGALRM, before)


@pytest.mark.parametrize("name", _SAMPLES)
def test_a_mutated_file_gives_a_result_or_a_clear_error(tmp_path, name, no_hanging):
    content, chance, outcomes = _SAMPLES[name], random.Random(0), set()
    content = content if isinstance(content, str | bytes) else "".join(json.dumps(one) + "\n" for one in content)
    (tmp_path / "a.txt").write_text("Mara Voss left")
    tracemalloc.start()
    for _ in range(200):
        damaged = bytearray(content.encode() if isinstance(content, str) else content)
        for _ in range(chance.randint(1, 3)):
            at = chance.randrange(len(damaged) + 1)
            damaged[at : at + chance.choice([0, 1, 1, 5, 20])] = chance.choice([b"", *_INSERTS])
        (tmp_path / name).write_bytes(damaged)
        try:
            assert all(len(one.words) == len(one.labels) for one in sentences(tmp_path / name))
            outcomes.add("result")
        except DataError as error:
            assert name in str(error) and "\n" not in str(error)
            outcomes.add("error")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert "error" in outcomes and peak < 150e6
