"""Rules beside the model."""

import pytest
from helpers import EXAMPLES, json_lines, sentences, spans_of

from localcrf.inference import patterns

KNOWN = "Mara Voss opened a bakery in Oslo last winter."
TEST = EXAMPLES / "test.conll"


def names(entities):
    return [(one["word"], one["entity_group"]) for one in entities]


def test_a_gazetteer_may_ignore_case_and_bring_a_type(cli, trained, tagger, file):
    constraints = {"gazetteer": {"LAST Winter": "TIME", "oslo": "org"}, "gazetteer_ignore_case": True}
    found = tagger(["", KNOWN], **constraints)[1]
    assert names(found) == [("Mara Voss", "PER"), ("Oslo", "ORG"), ("last winter", "TIME")] and found[2]["score"] == 1
    assert tagger(KNOWN, gazetteer=constraints["gazetteer"]) == tagger(KNOWN)
    assert all(("last winter", "TIME") in names(one["entities"]) for one in tagger.nbest(KNOWN, 3, **constraints))
    assert names(tagger(KNOWN, gazetteer={"Mara": "X"}, types=["X"])) == [("Mara", "X")]
    flags = "--gazetteer", file("names.tsv", "LAST Winter\tTIME\noslo\torg\n"), "--gazetteer_ignore_case"
    assert names(json_lines(cli("tag", trained, file("a.txt", KNOWN), *flags))[0]["entities"]) == names(found)
    assert "brings types that the model lacks: TIME" in cli.err
    with pytest.raises(ValueError, match="line 1"):
        tagger(KNOWN, gazetteer=file("titled.tsv", "My names\nOslo\tLOC\n"))


def test_patterns_mark_whole_words_and_give_way_to_constraints(tagger, file):
    text, source = (
        f"{KNOWN} Ref AB12345, 2020-01-02.",
        file("p.tsv", "\ufeff# Ours\r\n\\d{4}\tID\r\n\r\n\\d+-\\d+-\\d+\tDATE\r\n"),
    )
    assert names(tagger(text, patterns=source))[-2:] == [("AB12345", "ID"), ("2020-01-02", "DATE")]
    assert ("Oslo", "ORG") in names(tagger(KNOWN, patterns={"Os.o": "ORG"}, gazetteer={"in Oslo": "PER"}))
    assert ("Oslo", "LOC") in names(tagger(KNOWN, patterns={"Os.o": "X"}, force=[(29, 33, "LOC")]))
    assert tagger(KNOWN, patterns={"z*": "X", " ": "X"}) == tagger(KNOWN)
    with pytest.raises(ValueError, match="line 2: '\\(' is no pattern"):
        tagger(text, patterns=file("bad.tsv", "a\tX\n(\tX\n"))


@pytest.mark.parametrize("line", ["YEAR\t\\d{4}", "\\d{4}\tYEAR\tnote", '"\\d{4}"\t"YEAR"', "\\d{4},YEAR"])
def test_patterns_in_another_layout_are_refused(tagger, file, line):
    with pytest.raises(ValueError, match="line 1: .* must be a pattern, a tab and a type"):
        tagger(KNOWN, patterns=file("p.tsv", line))


def test_a_slow_pattern_is_stopped(tagger, monkeypatch):
    monkeypatch.setattr(patterns, "_SECONDS", 0.05)
    with pytest.raises(ValueError, match="took over"):
        tagger("a" * 60 + "!", patterns={r"(a|aa)+\1$": "X"})


def test_a_threshold_for_each_type(cli, trained, tagger):
    texts = [one.words for one in sentences(TEST)]
    floors = {"PER": 0.02, "LOC": 0.999, "ORG": 0.5}
    found = tagger(texts, threshold={"per": 0.02, "LOC": 0.999})
    assert all(one["score"] >= floors[one["entity_group"]] for own in found for one in own)
    assert found != tagger(texts, threshold=0.5) == tagger(texts, threshold={"PER": 0.5})
    records = json_lines(cli("tag", trained, TEST, "--threshold", "PER=0.02,ORG=0.5,0.999"))
    assert [spans_of(one["entities"]) for one in records] == list(map(spans_of, found))
    with pytest.raises(ValueError, match="no type 'DOG'"):
        tagger(KNOWN, threshold={"DOG": 0.5})


def test_a_sure_name_is_evidence_only_in_its_own_document(tagger):
    text, force = "The winter opened a bakery in Oslo last winter.", [(4, 10, "PER")]

    def second(entities):
        return sum(one["score"] for one in entities if (one["start"], one["entity_group"]) == (40, "PER"))

    def odds(**constraints):
        answers = tagger.nbest([{"text": text, "force": force}, text], 1000, **constraints)
        return [sum(one["probability"] for one in own if second(one["entities"])) for own in answers]

    plain, helped = odds(), odds(propagate=True)
    assert helped[0] > 5 * plain[0] and helped[1] == pytest.approx(plain[1])
