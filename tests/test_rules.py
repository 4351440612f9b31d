"""Rules beside the model, and redaction."""

import re

import pytest
from helpers import EXAMPLES, json_lines, sentences, spans_of

from localcrf.inference import patterns

KNOWN = "Mara Voss opened a bakery in Oslo last winter."
TEST = EXAMPLES / "test.conll"


def names(entities):
    return [(one["word"], one["entity_group"]) for one in entities]


def test_a_gazetteer_may_ignore_case_and_bring_a_type(cli, trained, tagger, file):
    facts = {"gazetteer": {"LAST Winter": "TIME", "oslo": "org"}, "gazetteer_ignore_case": True}
    found = tagger(["", KNOWN], **facts)[1]
    assert names(found) == [("Mara Voss", "PER"), ("Oslo", "ORG"), ("last winter", "TIME")] and found[2]["score"] == 1
    assert tagger(KNOWN, gazetteer=facts["gazetteer"]) == tagger(KNOWN)
    assert all(("last winter", "TIME") in names(one["entities"]) for one in tagger.nbest(KNOWN, 3, **facts))
    assert names(tagger(KNOWN, gazetteer={"Mara": "X"}, types=["X"])) == [("Mara", "X")]
    flags = "--gazetteer", file("names.tsv", "LAST Winter\tTIME\noslo\torg\n"), "--gazetteer_ignore_case"
    assert names(json_lines(cli("tag", trained, file("a.txt", KNOWN), *flags))[0]["entities"]) == names(found)
    assert "brings types that the model lacks: TIME" in cli.err
    with pytest.raises(ValueError, match="line 1"):
        tagger(KNOWN, gazetteer=file("titled.tsv", "My names\nOslo\tLOC\n"))


def test_patterns_mark_whole_words_and_give_way_to_facts(tagger, file):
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

    def odds(**facts):
        answers = tagger.nbest([{"text": text, "force": force}, text], 1000, **facts)
        return [sum(one["probability"] for one in own if second(one["entities"])) for own in answers]

    plain, helped = odds(), odds(propagate=True)
    assert helped[0] > 5 * plain[0] and helped[1] == pytest.approx(plain[1])


def test_redact_hides_the_best_answer_and_more_as_the_threshold_falls(tagger):
    assert tagger.redact(KNOWN, threshold=1) == "[PER] opened a bakery in [LOC] last winter."
    assert tagger.redact([KNOWN], threshold=1, types=["LOC"]) == [KNOWN.replace("Oslo", "[LOC]")]
    texts = [one.text for one in sentences(TEST)]
    left = [len(re.sub(r"\[\w+\]|\s", "", "".join(tagger.redact(texts, threshold=one)))) for one in (1, 0.1, 0.001, 0)]
    assert left[0] > left[1] > left[2] >= left[3] == 0
    facts = {"gazetteer": {"Ana": "X", "ANA": "X", "Bo": "X"}, "types": ["X"], "consistent": True}
    assert tagger.redact(["Ana, Bo, ANA", "Bo"], **facts) == ["[X_1], [X_2], [X_1]", "[X_1]"]


def test_a_threshold_for_a_wanted_recall_is_the_highest_that_gives_it(tagger):
    gold, found = sentences(TEST), tagger.redaction_threshold(TEST, 0.95, propagate=False)

    def recall(threshold):
        hidden = total = 0
        for one, text in zip(
            gold, tagger.redact([x.words for x in gold], threshold=threshold, propagate=False), strict=True
        ):
            left = text.split()
            for word in (word for word, label in zip(one.words, one.labels, strict=True) if label != "O"):
                hidden, total = hidden + len(word) * (word not in left), total + len(word)
        return hidden / total

    assert recall(found["threshold"] * 0.999) == pytest.approx(found["recall"]) and found["recall"] >= 0.95
    assert recall(found["threshold"] * 1.001) < 0.95 and found["entities"] == 27


def test_the_redact_command(cli, trained, tagger, file, tmp_path):
    (tmp_path / "in" / "x").mkdir(parents=True)
    texts = {"a.txt": f"{KNOWN}\r\n\r\n{KNOWN}", "x/a.md": "", "x/b.txt": KNOWN}
    for name, text in texts.items():
        file(f"in/{name}", text)
    cli("redact", trained, tmp_path / "in", "--output_dir", tmp_path / "out", "--consistent")
    assert "Some entities will stay visible" in cli.err
    for name, text in texts.items():
        assert (tmp_path / "out" / name).read_bytes().decode() == tagger.redact(text, consistent=True)
    assert "exists already" in cli.fails("redact", trained, tmp_path / "in", "--output_dir", tmp_path / "in")
    found = tagger.redaction_threshold(TEST, 0.9)
    out = cli("redact", trained, tmp_path / "in/x/b.txt", "--recall", 0.9, "--validation_file", TEST)
    assert out == tagger.redact(KNOWN, threshold=found["threshold"]) + "\n" and f"{found['recall']:.1%} of" in cli.err
    table = file("a.csv", f"id,text,author\n7,{KNOWN},Mara Voss\n")
    assert json_lines(cli("redact", trained, table)) == [{"id": "7", "text": tagger.redact(KNOWN)}]
    assert "--recall needs" in cli.fails("redact", trained, table, "--recall", 0.9)
