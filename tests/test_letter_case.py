"""A tagger holds up in lower case, in capitals, and on a sentence that comes alone."""

import pytest
from helpers import EXAMPLES, job_of, sentences, spans_of
from transformers import pipeline

from localcrf import Tagger
from localcrf.data.documents import Sentence
from localcrf.training.data.letter_case import fitting_case
from localcrf.words import recased

TRAIN = EXAMPLES / "train.conll"


@pytest.mark.parametrize(
    ("text", "read"),
    [
        ("MARA VOSS LEFT THE U.S. IN 1999 .", "Mara Voss Left The U.S. In 1999 ."),
        ("Mara joined NATO in May", "Mara joined NATO in May"),
        ("BRCA1 TP53 KRAS2 EGFR3", "BRCA1 TP53 KRAS2 EGFR3"),
    ],
)
def test_only_a_run_of_capitals_is_read_in_title_case(text, read):
    assert recased(text.split(), "any") == read.split() and recased(text.split(), "kept") == text.split()


def test_the_training_text_chooses_the_way():
    mixed = sentences(TRAIN)
    lower = [Sentence([word.lower() for word in one.words], one.labels) for one in mixed]
    terms = [Sentence(["The", "Tenant", "is", "a", "tenant"], ["O", "B-TERM", "O", "O", "O"])] * 20
    chinese = [Sentence(list("我在北京"), ["O", "O", "B-LOC", "I-LOC"])]
    assert list(map(fitting_case, (mixed, lower, terms, chinese))) == ["any", "ignored", "kept", "kept"]


def test_documents_are_also_learnt_as_lone_sentences_and_in_other_cases(encoder, file):
    rows = ["".join(map("{} {}\n".format, one.words, one.labels)) for one in sentences(TRAIN)]
    text = "".join("-DOCSTART- O\n\n" * (not number % 4) + f"{row}\n" for number, row in enumerate(rows))
    flags = ["--model_name_or_path", encoder, "--train_file", file("a.conll", text), "--context", "auto"]
    job = job_of(*flags, "--output_dir", "x")
    alone = [passage[0] for passage in job.passages if len(passage) == 1]
    assert {(one.text.islower(), one.text.isupper()) for one in alone} == {(False, False), (True, False), (False, True)}
    true = {one.text.lower(): one.labels for passage in job.passages if passage[1:] for one in passage}
    assert all(true[one.text.lower()] == one.labels for one in alone)
    assert all(passage[1:] for passage in job_of(*flags, "--output_dir", "x", "--letter_case", "kept").passages)


def test_a_model_of_lower_case_text_reads_any_case_by_every_way(train, cli, file, tmp_path):
    lower = file(
        "lower.conll",
        "".join(
            "".join(map("{} {}\n".format, map(str.lower, one.words), one.labels)) + "\n" for one in sentences(TRAIN)
        ),
    )
    folder = train("--train_file", lower, "--learning_rate", 5e-3, "--num_train_epochs", 8)
    cli("export", folder, "--output_dir", tmp_path / "export")
    text = "Mara Voss opened a bakery in Oslo last winter."
    expected = spans_of(Tagger(folder)(text.lower()))
    assert expected
    for tag in (
        Tagger(folder),
        Tagger(tmp_path / "export"),
        pipeline("ner", str(folder), aggregation_strategy="simple"),
    ):
        assert spans_of(tag(text)) == spans_of(tag(text.upper())) == expected
    assert Tagger(folder)(text.upper())[0]["word"].isupper()
