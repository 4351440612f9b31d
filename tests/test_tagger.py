import copy
import itertools
import pickle

import datasets
import pytest
from helpers import EXAMPLES, enumerate_answers, sentences, span_totals, spans_of, untrained

from localcrf import Tagger
from localcrf.inference.backends.pytorch import TorchBackend
from localcrf.words import closest_rule, cut_words

KNOWN = "Mara Voss opened a bakery in Oslo last winter."


def names(entities):
    return [(entity["word"], entity["entity_group"]) for entity in entities]


@pytest.fixture(scope="module")
def unsure(encoder):
    return Tagger.from_model(*untrained(encoder, scheme="latent-word", seed=1, span_temperature=3.0))


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("Voss's isn't in the U.S.", "Voss 's is n't in the U.S."),
        ("Total 8.412,96.", "Total 8.412,96 ."),
        ("(Paris,London-based)", "( Paris , London - based )"),
        ("我在北京Oslo", "我 在 北 京 Oslo"),
        ("see https://example.org/a?b=1.", "see https://example.org/a?b=1 ."),
        ("cafe\u0301 👩‍🔬Mara", "cafe\u0301 👩‍🔬 Mara"),
    ],
)
def test_the_standard_word_rule(text, words):
    assert [text[start:end] for start, end in cut_words(text)] == words.split()


def test_the_social_rule_keeps_handles_and_hashtags_whole():
    text = "RT @mara_voss: #Oslo's e-bikes, @ home (me@work) in C#"
    words = "RT @mara_voss : #Oslo 's e-bikes , @ home ( me @ work ) in C #"
    assert [text[start:end] for start, end in cut_words(text, "social")] == words.split()


@pytest.mark.parametrize(
    ("words", "rule"),
    [
        ("London-based firm", "compounds"),
        ("London - based", "standard"),
        ("A. Cau, 1992.", "spaces"),
        ("@mara loves #Oslo", "social"),
        ("@ mara is #1", "standard"),
        ("@mara " + "word " * 1000, "standard"),
    ],
    ids=lambda value: value[:20],
)
def test_the_rule_follows_the_corpus(words, rule):
    assert closest_rule(words.split()) == rule


def test_texts_word_lists_and_iterators(tagger):
    entities = tagger(KNOWN)
    assert names(entities) == [("Mara Voss", "PER"), ("Oslo", "LOC")]
    assert set(entities[0]) == {"entity_group", "word", "start", "end", "score"} and type(entities[0]["score"]) is float
    several = tagger(iter([KNOWN, KNOWN.replace(".", " .").split(), "", "  ", []]))
    assert list(map(spans_of, several)) == [spans_of(entities)] * 2 + [[]] * 3
    assert tagger([]) == []


@pytest.mark.parametrize(
    ("text", "last"),
    [
        ("It rained. " * 400 + KNOWN, ("Oslo", "LOC")),
        ("ab" * 3000 + ". " + KNOWN, ("Oslo", "LOC")),
        ("Please send the signed forms to Helen Achterberg", ("Helen Achterberg", "PER")),
        ("Voss's second shop is near the harbour.", ("Voss", "PER")),
    ],
    ids=["long", "giant word", "no full stop", "possessive"],
)
def test_inputs_that_other_taggers_lose(tagger, text, last):
    assert last in names(tagger(text))[-1:]


def test_a_long_text_is_read_sentence_by_sentence(tagger, trained):
    texts = [one.text for one in sentences(EXAMPLES / "test.conll")]
    apart = [entity for entities in tagger(texts) for entity in entities]
    joined = tagger("\n".join(texts))
    assert names(joined) == names(apart)
    assert [entity["score"] for entity in joined] == pytest.approx([entity["score"] for entity in apart], abs=1e-4)
    assert Tagger(trained, split_sentences=False)("\n".join(texts)) != joined


def test_streaming_reads_only_a_block_ahead(tagger):
    counter = itertools.count()
    assert names(next(tagger.stream(KNOWN for _ in counter)))[0] == ("Mara Voss", "PER")
    assert next(counter) <= 2001


def test_reported_probabilities_equal_enumeration(unsure):
    text, lattice = "Jordan beat Chad", unsure.model.crf.lattice
    answers = enumerate_answers(
        unsure.model.chain(**unsure.tokenizer(text, return_tensors="pt")).temper(3.0), lattice, 0
    )
    offsets = unsure.tokenizer.cut(text)
    totals = {(offsets[a][0], offsets[b - 1][1], kind): p for (a, b, kind), p in span_totals(answers, lattice).items()}
    best, entities = unsure.nbest(text, 1000), unsure(text, alternatives=True)
    assert [answer["probability"] for answer in best] == pytest.approx(sorted(answers.values(), reverse=True), abs=1e-5)
    losers = [one for entity in entities for one in entity["alternatives"]]
    reported = entities + losers + [one for answer in best for one in answer["entities"]]
    assert [one["score"] for one in reported] == pytest.approx([totals[span] for span in spans_of(reported)], abs=1e-5)
    assert losers and not set(spans_of(losers)) & set(spans_of(entities))
    own = next(answer for answer in best if spans_of(answer["entities"]) == spans_of(entities))
    assert unsure.uncertainty(text) == pytest.approx(1 - own["probability"], abs=1e-5)
    assert unsure.nbest("", 3) == [{"entities": [], "probability": 1.0}] and unsure.uncertainty([""]) == [0.0]


def test_a_threshold_trades_in_both_directions(tagger):
    texts = [one.text for one in sentences(EXAMPLES / "test.conll")]
    low, default, high = (
        [one for own in tagger(texts, threshold=value) for one in own] for value in (0.005, None, 0.9)
    )
    assert len(low) > len(default) > len(high) and all(entity["score"] >= 0.9 for entity in high)


def test_the_temperature_changes_scores_and_never_the_answer(encoder):
    for decoding in ("viterbi", "spans"):
        settings = {"scheme": "latent-word", "decoding": decoding}
        cold, warm = (Tagger.from_model(*untrained(encoder, span_temperature=t, **settings))(KNOWN) for t in (0.5, 4))
        assert spans_of(cold) == spans_of(warm) and cold != warm


def test_constraints(tagger):
    forced = tagger(KNOWN, force=[(19, 25, "org")])
    assert ("bakery", "ORG") in names(forced) and forced[1]["score"] == pytest.approx(1)
    assert ("Mara", "PER") in names(tagger(KNOWN, force=[(0, 4, "PER")]))
    assert ("Oslo", "LOC") not in names(tagger(KNOWN, forbid=[(26, 33, "LOC")]))
    assert names(tagger([{"text": KNOWN, "forbid": [(0, 18)]}])[0]) == [("Oslo", "LOC")]
    assert {kind for _, kind in names(tagger(KNOWN, types=["LOC"]))} == {"LOC"}
    across = "It rained. " * 40
    assert (3, 13, "ORG") in spans_of(tagger(across, force=[(3, 13, "ORG")]))


def test_a_gazetteer_as_a_rule_or_a_bonus(tagger, tmp_path):
    (tmp_path / "names.csv").write_text("\ufeffType;Name;Note\r\n\r\norg;last winter;x\r\nPER;last\r\nLOC;bake;\r\n")
    assert names(tagger(KNOWN, gazetteer=tmp_path / "names.csv"))[2:] == [("last winter", "ORG")]
    weak, strong = (names(tagger(KNOWN, gazetteer={"bakery": "ORG"}, gazetteer_bonus=bonus)) for bonus in (0.1, 50))
    assert ("bakery", "ORG") in strong and ("bakery", "ORG") not in weak
    (tmp_path / "names.tsv").write_text("Jordan\tPER\nJordan\tLOC\n")
    with pytest.raises(ValueError, match="line 2: 'Jordan' is LOC here and PER on line 1"):
        tagger(KNOWN, gazetteer=tmp_path / "names.tsv")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"force": [(0, 9, "PER"), (5, 16, "ORG")]}, r"\(0, 9, 'PER'\) contradicts force \(5, 16, 'ORG'\)"),
        ({"force": [(0, 9, "PER")], "forbid": [(5, 9, "PER")]}, r"\(0, 9, 'PER'\) contradicts forbid \(5, 9, 'PER'\)"),
        ({"force": [(0, 9, "PER")], "types": ["LOC"]}, r"contradicts types=\['LOC'\]"),
        ({"force": [(0, 9, "PER")], "gazetteer": {"Voss": "LOC"}}, "contradicts the gazetteer's 'Voss'"),
        ({"force": [(0, 8, "PER")]}, r"inside a word; 'Mara Voss' is at \(0, 9\)"),
        ({"force": [(0, 99, "PER")]}, "covers no word"),
        ({"types": ["ANIMAL"]}, "no type 'ANIMAL'; it has LOC, ORG, PER"),
        ({"threshold": 50}, "from 0 to 1"),
    ],
)
def test_bad_options_are_named(tagger, options, message):
    with pytest.raises(ValueError, match=message):
        tagger(KNOWN, **options)


def test_a_text_past_the_limit_is_refused(tagger):
    with pytest.raises(ValueError, match="limit of 5,000,000"):
        tagger("a" * 5_000_001)


def test_inside_datasets_map_with_two_processes(tagger):
    texts = [one.text for one in sentences(EXAMPLES / "test.conll")]
    data = datasets.Dataset.from_dict({"text": texts})
    tagged = data.map(lambda batch: {"entities": tagger(batch["text"])}, batched=True, num_proc=2)
    assert list(map(spans_of, tagged["entities"])) == list(map(spans_of, tagger(texts)))
    assert len(pickle.dumps(tagger)) < 2000


def transitions_of(model):
    return model.crf.transitions.moves.data if hasattr(model, "crf") else model.transitions[0][0]


EDITS = {
    "a weight": lambda tagger: transitions_of(tagger.model)[0].__isub__(3),
    "a setting": lambda tagger: setattr(tagger.model.config, "span_temperature", 5.0),
    "the word rule": lambda tagger: setattr(tagger.tokenizer, "word_rule", "spaces"),
}


@pytest.mark.parametrize("edit", EDITS)
@pytest.mark.parametrize("source", ["trained", "exported"])
def test_a_copy_has_the_changes_that_were_made_in_memory(request, source, edit):
    tagger, text = Tagger(request.getfixturevalue(source)), "Mara Voss opened a bakery in Oslo, last winter."
    before = tagger(text, threshold=0.001)
    assert tagger.model.config.id2label and len(pickle.dumps(tagger)) < 2000
    EDITS[edit](tagger)
    for copied in (pickle.loads(pickle.dumps(tagger)), copy.copy(tagger), copy.deepcopy(tagger)):
        assert copied(text, threshold=0.001) == tagger(text, threshold=0.001) != before


def test_show_has_the_alternatives(tagger):
    text = "Zed Quux met Voss Oslo in Harbour Bank"
    others = [one for entity in tagger(text, alternatives=True) for one in entity["alternatives"]]
    picture = tagger.show(text, alternatives=True)
    for shown in (repr(picture), picture._repr_html_()):
        assert shown.count(", or ") == len(others) > 0
        assert all(f"{one['entity_group']} {one['score']:.2f}" in shown for one in others)


def test_batch_size_and_the_progress_bar_change_no_answer(tagger, capsys, monkeypatch):
    texts, sizes = [one.text for one in sentences(EXAMPLES / "test.conll")], []
    expected, scores = list(map(spans_of, tagger(texts))), TorchBackend.scores
    assert not capsys.readouterr().err
    monkeypatch.setattr(TorchBackend, "scores", lambda *args: sizes.append(len(args[1])) or scores(*args))
    assert list(map(spans_of, tagger(texts, batch_size=3, show_progress_bar=True))) == expected
    assert max(sizes) == 3 and f"{len(texts)}/{len(texts)}" in capsys.readouterr().err
    with pytest.raises(ValueError, match="batch_size must be 1 or more"):
        tagger(texts, batch_size=0)
