"""Redaction is the union of all that is found, in every spelling."""

import base64
import csv
import json
import os
import re

import documents
import pypdfium2
import pytest
from helpers import EXAMPLES, json_lines, sentences
from hypothesis import given, settings
from hypothesis import strategies as st

from localcrf import Document, LocalCRFTokenizer
from localcrf.api.questions import unchecked_rules
from localcrf.inference import predictor
from localcrf.redaction import job
from localcrf.redaction.likely_words import plain_word_guesser
from localcrf.redaction.placeholders import union
from localcrf.redaction.redactor import Redactor
from localcrf.redaction.respelling import respelt_parts
from localcrf.redaction.spellings import Spellings

KNOWN = "Mara Voss opened a bakery in Oslo last winter."
TEST = EXAMPLES / "test.conll"
ONLY_RULES = {"types": ["EMAIL"]}  # None of the model's.
SPELLINGS = ["mara voss", "VOSS", "Ｖｏｓｓ", "the Voss-led", "x/Voss", "#Voss", "Voss_Mara.pdf", "MaraVoss", "Vo-\nss"]
SPELLINGS += ["a.example/mvoss", r"Thanks,\nVoss", r"V\u006fss", "Mara%20Voss", "V&#111;ss", "Vo\u200bss", "Vöss"]


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_a_found_or_listed_name_is_hidden_in_every_spelling(tagger, spelling):
    found = tagger.redact(f"{KNOWN}\n\nthe {spelling} in", threshold=1)
    listed = tagger.redact(f"the {spelling} in", gazetteer={"voss": "X"}, **ONLY_RULES)
    assert not re.search("(?i)ss|ｓｓ", found + listed) and listed.startswith("the ") and listed.endswith(" in")


def test_other_words_are_no_spelling_of_a_name(tagger):
    text = "Anna and an na in Annapolis, or a savanna"
    assert tagger.redact(text, gazetteer={"Anna": "X"}, **ONLY_RULES) == text.replace("Anna ", "[X] ")


IDENTIFIERS = {
    "mara.voss+x@north-gate.example": "[EMAIL]",
    "+31 6 5550 0142": "[PHONE]",
    "(415) 555-0142": "[PHONE]",
    "020 7946 0958": "[PHONE]",
    "202–555–0143": "[PHONE]",
    "(202)\n555-0143": "[PHONE]\n",
    "kw.office@\nnorth.example": "[EMAIL]\n",
    "4111 1111 1111 1111 12/27": "[CARD] [NUMBER]",
    "4111.1111.1111.1111": "[CARD]",
    "卡号4111111111111111": "卡号[CARD]",
    "4 1 1 1 1 1 1 1 1": "[NUMBER]",
    "1234 5678 9012 3456": "[NUMBER]",
    "GB82 WEST 1234 5698 7654 32 and": "[IBAN] and",
    "GB82-WEST-1234-5698-7654-32": "[IBAN]",
    "12/03/2021 020 7946 0958": "[DATE] [PHONE]",
    "536-22-8741, 20-45-77": "[NUMBER]",
    "code 20-45-77 or 482913": "code [NUMBER] or [NUMBER]",
    "X4821973, D123-4567-8901, AB12 CDE": "[CODE], [CODE], [CODE]",
    "14 March 1961, March 4, 1961, 3. März 1961, 14-Mar-61, 1996-08-22": "[DATE], [DATE], [DATE], [DATE], [DATE]",
    "14 Alder Close, Leeds LS6 2QT": "[ADDRESS], Leeds [POSTCODE]",
    "Salem, OR 97301 or 10115 Berlin": "Salem, OR [POSTCODE] or [POSTCODE] Berlin",
    "https://a.example/p?token=9f8e or a.example/p": "[URL] or [URL]",
    "203.0.113.42, 2001:db8::8a2e:370:7334, @obrandt": "[IP], [IP], [HANDLE]",
    base64.b64encode(KNOWN.encode()).decode(): "[ENCODED]",
    **{
        same: same
        for same in (
            "0.5 1.2 3.4 5.6 mmol/L",
            "140.5 132.2 99.1",
            "1 2 3 4 5 6 7",
            "HbA1c, COVID-19, B12, 500mg, 2.5mg/24h, 140/90",
            "$1,250.00 and €48250 or 12500 units in March 1961, at 10:30",
            "the mid-1990s, clause 1.2.3.4, 12 since 2019",
        )
    },
}


@pytest.mark.parametrize("written", IDENTIFIERS)
def test_identifiers_are_hidden_by_default(tagger, written):
    assert tagger.redact(f"to {written}.", **ONLY_RULES) == f"to {IDENTIFIERS[written]}."
    assert tagger.redact(f"to {written}.", identifiers=False, **ONLY_RULES) == f"to {written}."


GROUPS = st.lists(st.text("0123456789", min_size=2, max_size=6), min_size=1, max_size=7)
SEPARATORS = st.text(" \t\u00a0.,;:-–—‑_/\\()|*+#·'", min_size=1, max_size=4)
BESIDE = st.sampled_from(["", "no. ", "x", "0.5 ", " 1.5", " mg", "3 ", "12/03/2021 ", " 1 May 2020", "£", "卡", "@"])


@settings(max_examples=400)
@given(GROUPS.filter(lambda own: len("".join(own)) >= 7), BESIDE, BESIDE, st.data())
def test_seven_digits_never_survive(tagger, groups, before, after, data):
    gaps = [data.draw(SEPARATORS) for _ in groups[1:]] + [""]
    if groups[1:] and (wrap := data.draw(st.sampled_from(["", "\n", "\r\n  "]))):
        gaps[data.draw(st.integers(0, len(groups) - 2))] += wrap
    number = "".join(map("".join, zip(groups, gaps, strict=True)))
    hidden = hidden_in(tagger, before + number + after, ONLY_RULES)
    assert {len(before) + at for at, one in enumerate(number) if one.isdigit()} <= hidden


def hidden_in(tagger, text, constraints):
    rules = unchecked_rules({"propagate": True, **constraints}, tagger._predictor)
    (findings,) = Redactor(tagger._predictor, rules).findings([Document.from_text(text)])
    return {at for start, end, _ in union(findings, 0.1) for at in range(start, end)}


def test_a_plain_word_in_cased_prose_is_not_the_name():
    names = Spellings({"will", "hope"}.__contains__)
    for name in ("Will", "Hope", "Voss"):
        names.add(name, "PER")
    text = "I hope she will see voss at a.example/will. ask will"
    assert [text[start:end] for start, end, _ in names.found_in(text)] == ["voss", "will", "will"]


def test_a_vocabulary_shows_which_words_are_plain():
    class WithRoberta:
        tokenizer = LocalCRFTokenizer.from_encoder("FacebookAI/roberta-base")

    is_plain = plain_word_guesser(WithRoberta)
    assert all(map(is_plain, ["will", "hope", "mark", "long"])) and not any(map(is_plain, ["voss", "john", "brandt"]))


def test_overlapping_rules_leave_no_remainder_and_types_drops_none(tagger):
    rules = {"patterns": {r"ab-\d+ \d+": "CASE", r"\d\d \d{4} x": "CODE"}, "gazetteer": {"p q": "A", "q r": "A"}}
    assert tagger.redact("ab-12 77 3400 x, p q r", **rules, **ONLY_RULES) == "[CODE], [A]"


TEXTS = st.sampled_from([one.text for one in sentences(TEST)])


@given(st.lists(TEXTS, min_size=1, max_size=3).map(" ".join), st.data())
def test_adding_a_rule_never_uncovers_a_character(tagger, text, data):
    words, constraints = text.split(), {}
    before = hidden_in(tagger, text, constraints)
    for _ in range(3):
        first, kind = data.draw(st.integers(0, len(words) - 1)), data.draw(st.sampled_from(["PER", "ORG", "NEW"]))
        phrase = " ".join(words[first : first + data.draw(st.integers(1, 3))])
        key, rule = data.draw(st.sampled_from([("gazetteer", phrase), ("patterns", re.escape(phrase))]))
        constraints[key] = {rule: kind} | constraints.get(key, {})
        assert before <= (before := hidden_in(tagger, text, constraints))


def test_tabs_and_line_ends_stay(tagger):
    assert tagger.redact("a\tb\tc\r\nd e", patterns={r"(?s)b.*d": "X"}, **ONLY_RULES) == "a\t[X]\t[X]\r\n e"


def test_caseless_text_is_read_again_with_its_case_restored(tagger):
    parts = respelt_parts("we met mara. Then Ivo left. THE END", {"mara"}.__contains__)
    assert [one.text for one in parts] == ["We met Mara.", "The end"]
    redactor = Redactor(tagger._predictor, unchecked_rules({}, tagger._predictor))
    redactor.is_name = {"mara", "voss", "oslo"}.__contains__
    (findings,) = redactor.findings([Document.from_text(KNOWN.lower())])
    assert {(0, 9, "PER"), (29, 33, "LOC")} <= set(findings.found(1))


def test_a_surname_shares_its_number_and_kept_words_stay(tagger):
    names = dict.fromkeys(["Odile Brandt", "Brandt", "Ivo Holm", "Eva Holm", "Holm", "Quillon Bank", "Bank"], "P")
    text = "Brandt, Odile Brandt, Ivo Holm, Eva Holm, Holm, Quillon Bank, Bank"
    assert tagger.redact(text, gazetteer=names, consistent=True, keep=["bank"], **ONLY_RULES) == (
        "[P_1], [P_1], [P_2], [P_3], [P_4], [P_5], Bank"
    )


def test_keeping_the_parts_of_a_name_does_not_open_it(tagger):
    text = f"{KNOWN} Ask Voss."
    assert not re.search("Mara|Voss", tagger.redact(text, keep=["mara", "voss"], threshold=1))
    assert "Mara Voss" in tagger.redact(text, keep=["mara voss"], threshold=1)


def test_different_things_get_different_numbers(tagger):
    names = dict.fromkeys(["Brandt", "Odile Brandt", "Ivo Holm", "Holm Ivo"], "PER") | {
        "York": "LOC",
        "New York": "LOC",
    }
    text = "Mr Brandt; Mrs Brandt; Mrs Odile Brandt; Ivo Holm; Holm Ivo; York; New York; a.b@x.example; b.a@x.example"
    numbers = re.findall(r"_(\d)", tagger.redact(text, gazetteer=names, consistent=True, **ONLY_RULES))
    assert "".join(numbers) == "122341212"


def test_redact_hides_the_best_answer_and_more_as_the_threshold_falls(tagger):
    assert tagger.redact(KNOWN, threshold=1) == "[PER] opened a bakery in [LOC] last winter."
    assert tagger.redact([KNOWN], threshold=1, types=["LOC"]) == [KNOWN.replace("Oslo", "[LOC]")]
    texts = [one.text for one in sentences(TEST)]
    left = [len(re.sub(r"\[\w+\]|\s", "", "".join(tagger.redact(texts, threshold=one)))) for one in (1, 0.1, 0.001, 0)]
    assert left[0] > left[1] > left[2] >= left[3] == 0
    constraints = {"gazetteer": {"Ana": "X", "ANA": "X", "Bo": "X"}, "types": ["X"], "consistent": True}
    assert tagger.redact(["Ana, Bo, ANA", "Bo"], **constraints) == ["[X_1], [X_2], [X_1]", "[X_1]"]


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


def test_ids_and_file_names_are_redacted_and_private_files_stay_private(cli, trained, file, tmp_path):
    assert json_lines(cli("redact", trained, file("a.csv", f"id,text\nMara Voss,{KNOWN}\n")))[0]["id"] == "[PER]"
    (tmp_path / "in").mkdir()
    for name in ("Voss.docx", "voss.docx"):
        file(f"in/{name}", documents.word(KNOWN)).chmod(0o600)
    file("in/a.eml", documents.mail(KNOWN)).chmod(0o644)
    flags = [
        "--output_dir",
        tmp_path / "out",
        "--mapping",
        tmp_path / "key.csv",
        "--keep",
        file("keep.txt", "Oslo\r\n"),
    ]
    cli("redact", trained, tmp_path / "in", *flags)
    modes = {path.name: path.stat().st_mode & 0o077 for path in [*(tmp_path / "out").iterdir(), tmp_path / "key.csv"]}
    assert modes.pop("a.eml.txt") and modes == {"[PER].docx.txt": 0, "[PER]-2.docx.txt": 0, "key.csv": 0}
    assert (tmp_path / "out" / "a.eml.txt").read_text().endswith(KNOWN.replace("Mara Voss", "[PER]") + "\n")
    last = list(csv.DictReader((tmp_path / "key.csv").read_text("utf-8-sig").splitlines()))[-1]
    assert (last["placeholder"], last["text"], last["input_id"]) == ("[PER]", "Mara Voss", f"{tmp_path}/in/voss.docx")
    assert "apart from" in cli.fails("redact", trained, tmp_path / "in", "--output_dir", "x", "--mapping", "x/key.csv")


@pytest.mark.parametrize("where", ["--output", "--output_dir"])
def test_an_interrupted_job_resumes(cli, trained, file, tmp_path, monkeypatch, where):
    files, done, result = (
        [file(f"{number}.txt", f"{number} {KNOWN}") for number in range(4)],
        [],
        job.RedactionJob._result,
    )
    monkeypatch.setattr(predictor, "BLOCK_TEXTS", 1)

    def failing_once(self, one):
        done.append(one.text)
        if len(done) == 3:
            raise OSError("The disk is full.")
        return result(self, one)

    monkeypatch.setattr(job.RedactionJob, "_result", failing_once)
    command = ["redact", trained, *files, where, tmp_path / "out", "--mapping", tmp_path / "key.jsonl"]
    cli.fails(*command)
    cli(*command)
    assert len(done) == 5 and "Resumed: 2 of 4" in cli.err and not (tmp_path / "out.parts").exists()
    written = sorted((tmp_path / "out").iterdir()) if where == "--output_dir" else [tmp_path / "out"]
    assert "".join(path.read_text() for path in written).count("bakery") == 4
    assert {json.loads(line)["input_id"] for line in (tmp_path / "key.jsonl").open()} == set(map(str, files))


@pytest.mark.parametrize("rotation", [0, 90])
def test_a_pdf_comes_out_as_pictures_with_its_entities_blacked_out(cli, trained, file, tmp_path, rotation):
    source = pypdfium2.PdfDocument(documents.pdf("It rained.", None, KNOWN, title="Mara Voss"))
    source[1].set_rotation(rotation)
    source.save(tmp_path / "a.pdf")
    cli("redact", trained, tmp_path / "a.pdf", "--output", tmp_path / "b.pdf", "--threshold", 1)
    copy = pypdfium2.PdfDocument(tmp_path / "b.pdf")
    assert [page.get_textpage().count_chars() for page in copy] == [0, 0] and not any(copy.get_metadata_dict().values())
    page, picture = source[1], copy[1].render(2).to_pil().convert("L")
    to_pixels = page.render(2).get_posconv(page).to_bitmap

    def lightest(word):
        left, bottom, right, top = page.get_textpage().get_charbox(KNOWN.index(word))
        across, down = zip(to_pixels(left, bottom), to_pixels(right, top), strict=True)
        return picture.crop((min(across), min(down), max(across), max(down))).getextrema()[1]

    assert max(map(lightest, ("Mara", "Voss", "Oslo"))) < 60 and lightest("bakery") > 200


def test_a_second_batch_does_not_replace_the_mapping(cli, trained, file, tmp_path):
    cli("redact", trained, file("a.txt", KNOWN), "--mapping", tmp_path / "key.csv")
    assert "exists already" in cli.fails("redact", trained, file("b.txt", "No."), "--mapping", tmp_path / "key.csv")
    assert "Mara Voss" in (tmp_path / "key.csv").read_text()


def test_resuming_with_stricter_rules_leaves_no_earlier_copy(cli, trained, file, tmp_path, monkeypatch):
    files, result = [file(f"{name}.txt", f"the {name} in") for name in ("quill", "z")], job.RedactionJob._result
    command = ["redact", trained, *files, "--output_dir", tmp_path / "out", "--types", "EMAIL"]
    with monkeypatch.context() as patch:
        patch.setattr(predictor, "BLOCK_TEXTS", 1)
        patch.setattr(
            job.RedactionJob, "_result", lambda self, one: result(self, one) if "quill" in one.text else int("full")
        )
        cli.fails(*command)
    assert (tmp_path / "out" / "quill.txt").exists()
    cli(*command, "--gazetteer", file("names.tsv", "quill\tX\n"))
    assert sorted(path.name for path in (tmp_path / "out").iterdir()) == ["[X].txt", "z.txt"]


@pytest.mark.parametrize("name", ["Mara.Voss", "Report for J. Okonkwo", "MaraVoss.txt", "4111111111111111.txt"])
def test_a_file_name_does_not_leak(cli, trained, file, tmp_path, name):
    cli("redact", trained, file(name, KNOWN), "--output_dir", tmp_path / "out")
    (copy,) = (tmp_path / "out").iterdir()
    assert not re.search("Voss|Okonkwo|4111", copy.name)


@pytest.mark.skipif(not hasattr(os, "geteuid") or os.geteuid(), reason="only root can give a file to any group")
def test_a_copy_is_not_opened_to_another_group(cli, trained, file, tmp_path):
    file("a.txt", KNOWN).chmod(0o640)
    for group, mode in ((os.getegid(), 0o640), (os.getegid() + 7, 0o600)):
        os.chown(tmp_path / "a.txt", -1, group)
        cli("redact", trained, tmp_path / "a.txt", "--output", tmp_path / f"{group}.txt")
        assert (tmp_path / f"{group}.txt").stat().st_mode & 0o777 == mode
