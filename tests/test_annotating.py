"""The loop of `localcrf annotate`, with no page."""

import json
import shlex

import pytest
from helpers import EXAMPLES, json_lines, sentences

import localcrf
from localcrf import Tagger
from localcrf.annotating.pool import PoolPassage, is_for_checks, key_of
from localcrf.annotating.progress import advice_from, checked, score_of

TRUE = {one.text: one.exact_spans for one in sentences(EXAMPLES / "train.conll")}


@pytest.fixture
def opened(trained, tmp_path):
    def open_loop(texts=TRUE, **options):
        return localcrf.annotate(
            texts if texts is not TRUE else list(TRUE), tmp_path / "labels.jsonl", **{"model": trained} | options
        )

    return open_loop


def settled(loop):
    while loop.learn():
        pass
    return loop


def play(loop, count):
    shown = []
    for _ in range(count):
        shown.append(settled(loop).next())
        loop.decide(shown[-1].passage, TRUE[shown[-1].passage.text])
    return shown


def test_from_names_a_correction_reaches_the_suggestions_and_the_command_trains(tmp_path, cli, monkeypatch):
    monkeypatch.chdir(tmp_path)
    texts = [f"John Hill sailed on the {ship} to Oslo." for ship in ("Petrel", "Skua", "Fulmar", "Gannet")]
    with localcrf.annotate(texts, "labels.jsonl", types=["person", "city"]) as loop:
        first = loop.next()
        assert [span.type for span in first.spans if span.start == 0] == ["person"]
        loop.add_type("T7")
        for _ in range(3):
            passage = loop.next().passage
            end = len(passage.text)
            loop.decide(passage, [(0, 9, "person"), (24, end - 9, "T7"), (end - 5, end - 1, "city")])
        assert [span.type for span in settled(loop).next().spans] == ["person", "T7", "city"]
        command = shlex.split(loop.train_command())
    cli(*command[1:])
    assert Tagger(command[-1]).types == ["T7", "city", "person"]


def test_it_resumes_and_skipped_or_unseen_text_is_never_taught(opened, tmp_path):
    with opened() as loop:
        done = [one.passage.text for one in play(loop, 3)]
        skipped = loop.next().passage
        loop.decide(skipped, None)
    assert {one.text: one.exact_spans for one in sentences(tmp_path / "labels.jsonl")} == {
        one: TRUE[one] for one in done
    }
    with opened([*done, skipped.text, "Rosa left."]) as loop:
        assert len(loop.accepted()) == 3 and loop.next().passage.text == "Rosa left."


def test_checks_are_random_and_score_a_model_that_has_not_seen_them(opened, tmp_path):
    with opened() as loop:
        shown = play(loop, 30)
        assert [is_for_checks(one.passage.key) for one in shown] == ([False] * 4 + [True]) * 6
        score = settled(loop).score()
        assert score["checks"] == 6 and loop.advice
    with opened() as loop:
        assert settled(loop).score() == score
    (tmp_path / "labels.jsonl").unlink()
    with opened() as loop:  # This one never sees the checks.
        for one in (one for at, one in enumerate(shown) if at % 5 < 4):
            loop.decide(one.passage, TRUE[one.passage.text])
        texts = [one.passage.text for one in shown[4::5]]
        pairs = [(set(own), set(TRUE[text])) for own, text in zip(settled(loop).answers(texts), texts, strict=True)]
    assert score["f1"] == 2 * sum(len(a & b) for a, b in pairs) / sum(len(a) + len(b) for a, b in pairs)


def test_the_score_and_the_advice_wait_for_evidence():
    assert score_of(checked(None, [], [None] * 4)) is None and score_of([(0, 2)] * 30 + [(1, 2)] * 30)["f1"] == 0.5
    assert "still help" in advice_from([(0, 2)] * 20, [(1, 2)] * 20)
    assert "too early" in advice_from([(1, 2)] * 5, [(1, 2)] * 5) and "little" in advice_from(
        [(9, 20)] * 50, [(9, 20)] * 50
    )


def test_near_duplicates_do_not_come_in_a_run(opened):
    twins = [f"Zork Quux wrote to Blorb about the parcel number {number} again today." for number in range(60)]
    with opened([*twins, *list(TRUE)[:20]]) as loop:
        shown = []
        for _ in range(10):
            shown.append(settled(loop).next().passage)
            loop.decide(shown[-1], None)
    assert sum(one.text in twins and not is_for_checks(one.key) for one in shown) <= 1


def test_undo_and_changes_of_types_reach_the_file(opened, tmp_path):
    with opened() as loop:
        first, second = (one.passage for one in play(loop, 2))
        assert loop.undo().passage == second == loop.next().passage
        loop.add_type("ship: a vessel")
        loop.rename_type("PER", "person")
        loop.mark_repeats("the", "ship")
        loop.decide(PoolPassage(key_of("Mara left"), "Mara left", "a"), [(0, 4, "person")])
        with pytest.raises(ValueError, match="no type has or had"):
            loop.add_type("per")
    old, new = sentences(tmp_path / "labels.jsonl")
    assert old.text == first.text and old.coverage.types == {"LOC", "ORG", "person"} and new.coverage is None
    with opened(["Mara Voss left the city."], types=["PER"]) as loop:
        assert loop.types == ["LOC", "ORG", "person", "ship"]
        assert list(loop.next().spans)[:2] == [(0, 9, "person"), (15, 18, "ship")]
        assert "'ship: a vessel'" in loop.train_command() and "--drop_types PER" in loop.train_command()


def test_nothing_overwrites_labels(opened, file, tmp_path):
    with opened() as loop:
        with pytest.raises(ValueError, match="Another job"):
            opened()
        (shown,) = play(loop, 1)
        for spans in ([(0, 2, "PER"), (1, 3, "PER")], [(0, 999, "PER")], [(0, 2, "other")]):
            with pytest.raises(ValueError, match="The span"):
                loop.decide(shown.passage, spans)
        (line,) = json_lines((tmp_path / "labels.jsonl").read_text())
        edited = file("labels.jsonl", [line | {"reviewer": "mine"}]).read_text()
        with pytest.raises(ValueError, match="Another program"):
            play(loop, 1)
    for content in (edited, json.dumps({"text": "a", "spans": []}), "notes"):
        path = file("labels.jsonl", content)
        with pytest.raises(ValueError, match="so it stays"):
            opened()
        assert path.read_text() == content


def test_documents_come_in_passages_with_their_pages_and_can_be_searched(opened):
    with opened(EXAMPLES / "agreements") as loop:
        loop.pool.read(60)
        hit = next(loop.pool.search("  THIS\nlease "))
        assert hit.document.endswith(".pdf") and hit.page == 1 and any(loop.pool.surroundings(hit.key))


def test_what_cannot_learn_is_refused(cli, exported, tmp_path):
    flags = [EXAMPLES / "documents", "--output", tmp_path / "a.jsonl", "--port", 0]
    assert "cannot go on learning" in cli.fails("annotate", *flags, "--model", exported)
    assert "--types" in cli.fails("annotate", *flags)
    assert ".jsonl" in cli.fails("annotate", *flags, "--output", tmp_path / "a.csv")
