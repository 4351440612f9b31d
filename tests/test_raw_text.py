"""Words, sentences and lines of raw text, in several languages."""

import json
import unicodedata

import pytest
from helpers import spans_of, untrained
from transformers import pipeline

from localcrf import Document, Tagger
from localcrf.inference.backends.pytorch import TorchBackend
from localcrf.inference.predictor import Predictor
from localcrf.words import BLANK, LINE, SPACE, WRAP, cut_words, line_breaks


@pytest.fixture
def eager(encoder):
    """A model that would rather go on with a span than end it."""
    model, tokenizer = untrained(encoder, head="linear")
    tokenizer.word_rule = "standard-2"
    for weights in model.crf.parameters():
        weights.data *= 0.01
    model.crf.head.networks[0].bias.data[1:3] = model.crf.transitions.start.new_tensor([6.0, 8.0])
    return Tagger.from_model(model, tokenizer)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("John F. Harlow of St. Louis", "John F. Harlow of St. Louis"),
        ("Plan B. The end is on Main St.", "Plan B . The end is on Main St ."),
        (unicodedata.normalize("NFD", "É. Zola"), unicodedata.normalize("NFD", "É. Zola")),
    ],
)
def test_initials_and_titles_keep_their_stop(text, words):
    assert [text[start:end] for start, end in cut_words(text, "standard-2")] == words.split()


@pytest.mark.parametrize(
    ("language", "first"),
    [
        ("en", "John F. Harlow left St. Louis."),
        ("es", "La Sra. Voss vive en EE. UU. desde mayo."),
        ("ru", "Он живёт на ул. Ленина давно."),
        ("de", "Sie kam am 3. Oktober an."),
    ],
)
def test_sentences_are_cut_by_the_saved_language(eager, tmp_path, language, first):
    eager.tokenizer.language = language
    eager.save(tmp_path / "m")
    loaded = Tagger(tmp_path / "m")
    passages = Predictor(TorchBackend(loaded.model, loaded.tokenizer), split_sentences=True).passages(
        [Document.from_text(f"{first} {first}")]
    )
    assert ["".join(one.words) for (one,) in passages] == [first.replace(" ", "")] * 2


def test_the_kinds_of_line_break():
    text = "News\r\nAna went on a very long trip to the\r\nnorth of Norway.\n \nNext"
    kinds = dict(zip(text.replace(".", " .").split(), line_breaks(text, cut_words(text)), strict=True))
    assert [kinds[word] for word in ("Ana", "went", "north", "Next")] == [LINE, SPACE, WRAP, BLANK]


def test_a_blank_line_ends_a_span_and_a_line_break_counts_against_it(eager):
    texts = {
        "Mara Voss": 1,
        "Mara\n\nVoss": 2,
        "Oslo\nMara Voss and all her many friends": 2,  # A headline.
        "all the many friends of Mara\nVoss": 1,  # Hard-wrapped.
    }
    piped = pipeline("token-classification", eager.model, tokenizer=eager.tokenizer, aggregation_strategy="simple")
    assert [len(found) for found in eager(texts.keys())] == list(texts.values())
    assert list(map(spans_of, piped(list(texts), batch_size=4))) == list(map(spans_of, eager(texts.keys())))
    assert spans_of(eager("Mara\n\nVoss", force=[(0, 10, "LOC")])) == [(0, 10, "LOC")]
    eager.tokenizer.word_rule = "standard"  # As the first release saved it.
    assert [len(found) for found in eager(texts.keys())] == [1] * 4


def test_decomposed_accents_give_the_same_entities_at_their_own_offsets(tagger):
    vocabulary = tagger.tokenizer
    composed, decomposed = (unicodedata.normalize(form, "Mara Voss left Zürich for Oslo.") for form in ("NFC", "NFD"))
    assert vocabulary(decomposed)["input_ids"] == vocabulary(composed)["input_ids"]
    found = tagger(decomposed, gazetteer={"Zürich": "LOC"})
    assert [decomposed[one["start"] : one["end"]] for one in found] == [
        unicodedata.normalize("NFD", one["word"]) for one in tagger(composed, gazetteer={"Zürich": "LOC"})
    ]
    assert len(found) == 3


def test_a_run_takes_its_rule_its_language_and_its_line_cost_from_the_data(train, cli, file):
    text = "김민수\n씨는 어제 서울에서 친구를 만나서 함께 저녁을 먹었다"
    path = file("a.jsonl", [{"text": text, "label": [[0, 5, "PER"], [10, 12, "LOC"]]}] * 12)
    folder = train("--train_file", path, "--max_steps", 1)
    saved = json.loads((folder / "tokenizer_config.json").read_text())
    assert (saved["word_rule"], saved["language"]) == ("syllables", "ko") and "rule syllables" in cli.err
    assert Tagger(folder).model.config.line_break_cost < 0.1
    train("--train_file", path, "--max_steps", 1, "--word_rule", "standard-2", "--language", "pt-BR", name="b")
    assert "100.0% of the spans start or end inside a word" in cli.err and "language pt" in cli.err
