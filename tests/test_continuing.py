"""Training from a trained tagger."""

import shutil

import pytest
from helpers import EXAMPLES, job_of, results_of, sentences, spans_of
from huggingface_hub import ModelCard

import localcrf
from localcrf import Document, Sentence

TRAIN = EXAMPLES / "train.conll"
OLD = ["LOC", "ORG", "PER"]


def with_times(keep=()):
    """The example corpus, with its seasons and years as a new type, and only the old types in `keep`."""

    def label(word, old):
        is_time = word in ("winter", "spring", "summer", "autumn", "week", "year", "month", "yesterday", "today")
        return "B-TIME" if is_time else old if old[2:] in keep else "O"

    own = (Sentence(one.words, list(map(label, one.words, one.labels))) for one in sentences(TRAIN))
    return [Document([one]) for one in own if "B-TIME" in one.labels]


def f1_of(tagger, data, types):
    rows = tagger.evaluate(data)["per_type"]
    return sum(rows[kind]["f1"] for kind in types) / len(types)


@pytest.mark.parametrize("marked", [(), ("PER",), OLD])
def test_a_new_type_is_learnt_and_the_old_ones_stay(trained, tagger, marked, tmp_path):
    new = localcrf.train(with_times(marked) * 3, model_name_or_path=trained, output_dir=tmp_path / "new")
    assert new.model.label_set.labels == [*tagger.model.label_set.labels, "B-TIME", "I-TIME"]
    assert f1_of(new, TRAIN, OLD) > f1_of(tagger, TRAIN, OLD) - 0.02 and f1_of(new, with_times(), ["TIME"]) > 0.8
    assert new.model.crf.calibration == tagger.model.crf.calibration
    assert set(results_of(tmp_path / "new")["eval_per_type"]) <= {"TIME", *marked}


def test_the_earlier_tagger_labels_only_the_types_that_a_file_does_not_cover(trained, file):
    text = "Mara {}\nVoss {}\nopened O\na O\nbakery O\nin O\nOslo {}\nlast O\nwinter {}\n. O\n"
    files = file("a.conll", text.format(*"OOO", "B-TIME")), file("b.conll", text.format("O", "O", "B-LOC", "O"))
    flags = ["--model_name_or_path", trained, "--validation_split", 0, "--output_dir", "x", "--train_file", *files]

    def taught(*more):
        passages = job_of(*flags, *more).passages
        return [[span.type for span in one.spans] for (one,) in passages]

    assert taught() == [["PER", "TIME"], ["PER", "LOC"]]
    assert taught("--covers", "a.conll=TIME", "b.conll=LOC,PER") == [["PER", "LOC", "TIME"], ["LOC"]]


@pytest.mark.parametrize(("dropped", "left"), [(["org"], ["LOC", "PER", "TIME"]), (True, ["PER", "TIME"])])
def test_drop_types(trained, dropped, left):
    new = localcrf.train(with_times(["PER"]), model_name_or_path=trained, drop_types=dropped, max_steps=1)
    assert new.model.label_set.types == left


def test_mistakes_with_drop_types_are_named(trained, encoder):
    for model, dropped, cause in ((trained, "X", "no type"), (trained, "PER", "marks"), (encoder, "PER", "trained")):
        with pytest.raises(ValueError, match=cause):
            localcrf.train(TRAIN, model_name_or_path=model, drop_types=[dropped])


def test_the_new_head_starts_with_the_old_answers(trained, tagger):
    still = {"learning_rate": 0, "head_learning_rate": 0, "transition_learning_rate": 0, "max_steps": 1}
    new = localcrf.train(with_times(), model_name_or_path=trained, **still)
    texts = [one.text for one in sentences(TRAIN)]
    assert list(map(spans_of, new(texts))) == list(map(spans_of, tagger(texts)))


def test_the_card_keeps_the_base_model_and_the_earlier_data_and_names_no_folder(trained, train, tmp_path):
    earlier = shutil.copytree(trained, tmp_path / "private-folder")
    card = ModelCard.load(earlier / "README.md")
    card.data.base_model, card.data.language = "FacebookAI/roberta-base", ["de"]
    card.save(earlier / "README.md")
    new = ModelCard.load(train("--model_name_or_path", earlier, "--train_file", EXAMPLES / "test.conll") / "README.md")
    assert (new.data.base_model, new.data.language) == ("FacebookAI/roberta-base", ["de", "en"])
    assert new.data.training_files == ["train.conll", "test.conll"] and "private-folder" not in new.content
    assert "which had learnt from train.conll" in new.text
