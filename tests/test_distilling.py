"""Learning from teachers, from the run's own first model, and from names and patterns."""

import itertools
import re
import shutil
import signal
import subprocess
import sys

import numpy as np
import pytest
import torch
from helpers import (
    BACKENDS,
    EXAMPLES,
    LABELS,
    QUICK,
    enumerate_answers,
    enumerate_paths,
    every_lattice,
    random_chain,
    results_of,
    sentences,
    spans_of,
    untrained,
    weights_of,
)
from torch.testing import assert_close
from transformers import AutoModelForTokenClassification, AutoTokenizer, BertTokenizer

from localcrf import Document, Tagger
from localcrf.data.documents import Sentence
from localcrf.data.soft_labels import SoftLabels
from localcrf.inference.predictions import Predictions
from localcrf.losses import taught_loss
from localcrf.posterior import Posterior
from localcrf.schemes import Lattice
from localcrf.training.data.collation import padded_targets
from localcrf.training.data.soft_targets import TaughtSentence, soft_targets
from localcrf.training.data.unlabelled_text import matched, rules_for
from localcrf.training.options.flags import DataFlags
from localcrf.training.strategies import winner
from localcrf.training.teachers import labelling
from localcrf.training.teachers.swapping import swapped

TRAIN, TEST = EXAMPLES / "train.conll", EXAMPLES / "test.conll"
LENGTHS = [4, 1, 3, 2]
LEARNS = ["--learning_rate", 5e-3, "--num_train_epochs", 8, "--per_device_train_batch_size", 8]


def loss_under(teacher, student, lattice):
    """By the way that a run takes: soft labels, their targets, a batch, and the loss."""
    examples = []
    for length, pairs in zip(teacher.lengths, teacher.pair_marginals(0.0), strict=True):
        sentence = TaughtSentence(["w"] * length, ["?"] * length, soft=SoftLabels(*pairs))
        examples.append({"labels": [-1] * length, **soft_targets([sentence], lattice)})
    batch = padded_targets(examples)
    return taught_loss(student, batch["teacher_states"], batch["teacher_transitions"])


def enumerated_loss(answers, chain, lattice, row):
    """The paths of an answer share its probability equally."""
    paths, scores = enumerate_paths(chain, row)
    spelt = list(map(tuple, lattice.state_label[paths.numpy()].tolist()))
    wanted = torch.tensor([answers[one] / spelt.count(one) for one in spelt], dtype=torch.float64)
    assert wanted.sum().item() == pytest.approx(1)
    return -(wanted * scores.log_softmax(0)).sum()


@every_lattice
@pytest.mark.parametrize("backend", BACKENDS)
def test_the_loss_and_its_gradient_equal_enumeration(lattice, backend):
    simple = Lattice("plain" if lattice.plain else "bio", lattice.labels)
    teacher, (student, leaves) = (
        random_chain(simple, LENGTHS, 1, backend)[0],
        random_chain(lattice, LENGTHS, 2, backend),
    )
    found = loss_under(Posterior(teacher.arrays(), simple), student, lattice)
    wanted = torch.stack(
        [enumerated_loss(enumerate_answers(teacher, simple, row), student, lattice, row) for row in range(4)]
    )
    assert_close(found, wanted, atol=1e-4, rtol=1e-4)
    gradients = (
        torch.autograd.grad(loss @ torch.arange(1.0, 5).double(), leaves, retain_graph=True) for loss in (found, wanted)
    )
    assert_close(*gradients, atol=1e-4, rtol=1e-4)


@every_lattice
def test_a_teachers_pairs_equal_enumeration(lattice):
    chain = random_chain(lattice, LENGTHS, 3, "numba")[0]
    for row, pairs in enumerate(Posterior(chain.arrays(), lattice, temperature=1.5).pair_marginals(0.0)):
        wanted = np.zeros((LENGTHS[row], len(lattice.labels), len(lattice.labels)))
        for labels, probability in enumerate_answers(chain.temper(1.5), lattice, row).items():
            for word, pair in enumerate(itertools.pairwise((0, *labels))):
                wanted[word, *pair] += probability
        assert SoftLabels(*pairs).pairs(*wanted.shape[:2]) == pytest.approx(wanted, abs=1e-6)


def test_a_student_that_equals_its_teacher_has_no_gradient():
    lattice = Lattice("bio", LABELS)
    chain, leaves = random_chain(lattice, [30, 7], 0, "numba")
    loss = loss_under(Posterior(chain.arrays(), lattice), chain, lattice).sum()
    assert loss > 1 and max(one.abs().max() for one in torch.autograd.grad(loss, leaves)) < 1e-3


def test_a_span_that_began_in_the_sentence_before_opens_again():
    lattice = Lattice("bio", LABELS)
    soft = SoftLabels(np.array([[0, 0, 1], [1, 1, 2], [2, 2, 2], [3, 2, 0]], np.int32), np.ones(4, np.float32))
    whole = TaughtSentence(list("abcd"), ["?"] * 4, soft=soft)
    states = soft_targets([whole.part(0, 1), whole.part(1, 4)], lattice)["teacher_states"]
    assert states == pytest.approx(np.eye(5)[[1, 1, 2, 0]], abs=1e-5)


@pytest.fixture(scope="module")
def texts(tmp_path_factory):
    path = tmp_path_factory.mktemp("texts") / "texts.txt"
    path.write_text("".join(one.text + "\n" for one in sentences(TRAIN)))
    return path


@pytest.fixture
def learn(cli, encoder, texts, tmp_path):
    def run(*flags, name="student", fails=False):
        command = ["train", "--model_name_or_path", encoder, *QUICK, "--unlabeled_file", texts, *flags]
        command += ["--output_dir", tmp_path / name]
        return cli.fails(*command) if fails else cli(*command) and tmp_path / name

    return run


def f1_of(folder):
    return Tagger(folder, "cpu").evaluate(TRAIN)["f1"]


def test_a_student_learns_from_a_teacher_with_no_annotation_at_all(learn, trained, cli):
    folder = learn("--teacher", trained, "--swapped_words", 0, "--scheme", "bilou", *LEARNS)
    assert f1_of(folder) > 0.85 and results_of(folder)["train_words"] == 0
    card = (folder / "README.md").read_text()
    assert "a model labelled, and from no annotated data" in card and str(trained.parent) not in card


def test_a_student_may_have_another_vocabulary_and_several_teachers(learn, trained, exported, encoder, tmp_path):
    other = shutil.copytree(encoder, tmp_path / "other")
    tokens = sorted(AutoTokenizer.from_pretrained(encoder).get_vocab(), reverse=True)
    tokens = ["[PAD]", *(token for token in tokens if token not in ("[PAD]", "the", "Oslo"))]
    BertTokenizer({token: index for index, token in enumerate(tokens)}, do_lower_case=False).save_pretrained(other)
    flags = ["--model_name_or_path", other, *LEARNS, "--swapped_words", 1000]
    assert f1_of(learn("--teacher", trained, exported, *flags)) > 0.85


def test_a_softmax_model_model_teaches_only_the_types_of_the_annotated_data(learn, encoder, cli, tmp_path):
    names = ["O", *(f"{prefix}-{kind}" for kind in ("per", "loc", "org", "misc", "date") for prefix in "BI")]
    AutoModelForTokenClassification.from_pretrained(encoder, id2label=dict(enumerate(names))).save_pretrained(tmp_path)
    AutoTokenizer.from_pretrained(encoder).save_pretrained(tmp_path)
    folder = learn("--teacher", tmp_path, "--train_file", TEST, "--swapped_words", 0)
    assert Tagger(folder).model.label_set.types == ["LOC", "ORG", "PER"]
    assert "also finds misc, date" in cli.err


def test_a_teacher_that_lacks_a_type_is_refused(learn, encoder, tmp_path):
    for part in untrained(encoder):
        part.save_pretrained(tmp_path / "teacher")
    assert "lacks the type 'ORG'" in learn("--teacher", tmp_path / "teacher", "--train_file", TEST, fails=True)


def test_a_teachers_labels_are_computed_once_and_survive_damage(learn, trained, cli, monkeypatch, tmp_path):
    calls, compute = [], Predictions.soft_labels
    monkeypatch.setattr(Predictions, "soft_labels", lambda self: calls.append(1) or compute(self))
    monkeypatch.setattr(labelling, "BLOCK_WORDS", 400)
    flags = ["--teacher", trained, "--swapped_words", 0, "--feature_cache_dir", tmp_path / "cache"]
    first, blocks = learn(*flags), sorted((tmp_path / "cache").glob("teacher-*/*"))
    assert len(calls) == len(blocks) == 3
    blocks[0].write_bytes(blocks[0].read_bytes()[:-4] + b"\xff" * 4)
    blocks[1].unlink()
    assert_close(weights_of(learn(*flags, name="again")), weights_of(first), rtol=0, atol=0)
    assert len(calls) == 5 and "damaged" in cli.err


_DIES = """
import os, signal, sys
from localcrf.cli import main
from localcrf import LocalCRFTrainer
save = LocalCRFTrainer._save_rng_state
def die(self, folder):
    if self.job.data.teachers and self.state.global_step == 20:
        os.kill(os.getpid(), signal.SIGKILL)
    save(self, folder)
LocalCRFTrainer._save_rng_state = die
main(sys.argv[1:])
"""


@pytest.mark.parametrize("own", [False, True], ids=["a teacher", "its own"])
def test_a_killed_run_resumes_to_the_same_weights(learn, encoder, texts, trained, exported, tmp_path, monkeypatch, own):
    flags = ["--train_file", TEST, "--validation_split", 4, "--swapped_words", 300, "--save_steps", 10, *LEARNS]
    flags += ["--num_train_epochs", 3, "--early_stopping_patience", 0, *([] if own else ["--teacher", trained])]
    command = ["train", "--model_name_or_path", encoder, *QUICK, "--unlabeled_file", texts, *flags]
    command = [sys.executable, "-c", _DIES, *command, "--output_dir", tmp_path / "student"]
    assert subprocess.run(list(map(str, command)), capture_output=True).returncode == -signal.SIGKILL
    if not own:
        assert "the teachers" in learn(*flags, "--teacher", exported, "--resume_from_checkpoint", fails=True)
    monkeypatch.setattr(winner, "verdict", lambda *unused: {"difference": 1, "a": {"f1": 0}, "b": {"f1": 1}})
    resumed, whole = learn(*flags, "--resume_from_checkpoint"), learn(*flags, name="whole")
    assert_close(weights_of(resumed), weights_of(whole), rtol=0, atol=0)


@pytest.mark.parametrize("gain", [0.0, 0.1])
def test_a_run_that_teaches_itself_keeps_the_result_only_if_dev_is_better(learn, train, monkeypatch, gain):
    found = {"difference": gain, "a": {"f1": 0.5}, "b": {"f1": 0.5 + gain}}
    monkeypatch.setattr(winner, "verdict", lambda *unused: found)
    flags = ["--train_file", TEST, "--validation_split", 4, "--freeze_encoder"]
    taught, alone = learn(*flags, "--swapped_words", 0), train(*flags)
    same = all(torch.equal(weights, weights_of(alone)[name]) for name, weights in weights_of(taught).items())
    assert same == (gain == 0) == (results_of(taught)["unlabelled_words"] == 0)
    assert not list(taught.glob(".teachers"))
    steps = [re.findall(r"[\d,]+ steps", (one / "README.md").read_text()) for one in (taught, alone)]
    assert steps[0] and (steps[0] == steps[1]) == same


def test_a_pattern_beats_a_longer_name_as_it_does_in_tagging(file):
    data = DataFlags(gazetteer=file("names.tsv", "Oslo 2024\tEVENT\n"), patterns=file("years.tsv", "\\d{4}\tYEAR\n"))
    (document,) = matched([Document([Sentence.from_text("At Oslo 2024")])], rules_for(data, [], "spaces"), "spaces")
    assert document.sentences[0].spans == [(2, 3, "YEAR")]


def test_names_and_patterns_give_a_first_tagger(learn, file, cli):
    names = {
        " ".join(one.words[start:end]): kind
        for one in sentences(TRAIN)
        for start, end, kind in one.spans
        if kind == "LOC"
    }
    listed = file("names.tsv", "".join(f"{name}\tLOC\n" for name in list(names)[::2]))
    flags = ["--gazetteer", listed, "--patterns", file("patterns.tsv", "winter|spring|summer|autumn\tSEASON\n")]
    tagger = Tagger(learn(*flags, *LEARNS))
    assert tagger.model.label_set.types == ["LOC", "SEASON"] and "Dev F1" not in cli.err
    assert {(30, 34, "LOC"), (40, 46, "SEASON")} <= set(
        spans_of(tagger("Mara Voss opened a bakery in  Oslo last winter ."))
    )


def test_annotated_text_is_left_out_of_the_unlabelled_text(learn, trained):
    assert "no text beyond" in learn("--teacher", trained, "--train_file", TRAIN, fails=True)


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ([], "a --teacher, a --gazetteer or --patterns"),
        (["--train_file", TEST, "--validation_split", 0], "needs complete dev data"),
        (["--train_file", TEST, "--time_budget", "5m"], "name that model as the --teacher"),
        (["--train_file", TEST, "--unlabeled_file", "nowhere.txt"], "no such file"),
    ],
)
def test_what_cannot_work_is_refused_before_any_training(learn, tmp_path, flags, message):
    assert message in learn(*flags, fails=True)
    assert not list(tmp_path.rglob("*.safetensors"))


def test_swapping_keeps_the_contexts_and_replaces_a_name_the_same_way_throughout():
    texts = [
        ("Ann met Bo Li , and Ann left", [(0, 3, "PER"), (8, 13, "PER"), (20, 23, "PER")]),
        ("in Oslo", [(3, 7, "LOC")]),
    ]
    made = [one.text for one in swapped([Document.from_text(*one) for one in texts], 400)]
    people = ("Ann", "Bo Li")
    assert set(made) == {"in Oslo", *(f"{a} met {b} , and {a} left" for a in people for b in people)}
    assert 400 <= len(" ".join(made).split()) < 410
