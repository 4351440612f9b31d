"""The checks of test_devices.py, as a script. It prints each one's name and what went wrong."""

import json
import os
import pickle
import sys
import tempfile
import traceback
from contextlib import contextmanager

os.environ |= {"USE_HUB_KERNELS": "0", "ACCELERATE_TORCH_DEVICE": "standin:0"}

from pathlib import Path
from unittest import mock

import pytest
import stand_in_device
import torch
from accelerate import dispatch_model
from helpers import BACKENDS, EXAMPLES, LATTICES, ROOT, random_chain, results_of, spans_of, tiny_prior
from torch.testing import assert_close
from transformers import TrainerCallback

import localcrf
from localcrf import LinearChain, Tagger
from localcrf.cli import main
from localcrf.inference.backends import devices
from localcrf.schemes import Lattice
from localcrf.training.options.parsing import parse
from localcrf.training.options.recipes import with_default_recipe

DEVICE, TEXT = "standin:0", "Mara Voss opened a bakery in Oslo last winter."
TEST = EXAMPLES / "test.conll"


def same(first, second):
    """Equal JSON, but for rounding."""
    first, second = (torch.utils._pytree.tree_flatten(one) for one in (first, second))
    assert first[1] == second[1] and first[0] == pytest.approx(second[0], abs=1e-4)


@contextmanager
def on_the_device():
    before = stand_in_device.backend.operations
    yield
    assert stand_in_device.backend.operations > before + 20


def strictness():
    there = torch.ones(2, device=DEVICE)
    for mistake in (lambda: there + torch.ones(2), there.numpy, there.double, lambda: torch.ones(3)[there.long()]):
        with pytest.raises((RuntimeError, TypeError)):
            mistake()


def chain():
    for backend in BACKENDS:
        host, _ = random_chain(Lattice(*LATTICES[0]), [5, 0, 3], 0, backend)
        results = []
        for device in ("cpu", DEVICE):
            leaf = host.emissions.detach().float().requires_grad_()
            transitions, start, end = (
                part.detach().float().to(device) for part in (host.transitions, host.start, host.end)
            )
            own = LinearChain(leaf.to(device), transitions, host.lengths, start, end, backend=backend)
            paths = own.viterbi()
            loss = own.log_prob(paths.clamp(min=0)).sum() + own.log_mass(own.emissions > -1.5).clamp(min=-50).sum()
            results.append([part.cpu() for part in (paths, own.marginals(), *torch.autograd.grad(loss, leaf))])
        assert_close(*results, atol=1e-4, rtol=0)


def queries():
    for folder in (TRAINED, *sorted((ROOT / "tests" / "checkpoints").iterdir())):
        answers = []
        for device in ("cpu", None):
            tagger = Tagger(folder, device)
            assert tagger.model.device.type == (device or "standin")
            kind, plain = tagger.model.label_set.types[0], tagger.model.label_set.plain
            constraints = {"force": [(0, 9, kind)], "forbid": [(29, 33, kind)], "gazetteer": {"bakery": kind}}
            layer, tiers = next(iter(tagger.model.annotation_layers.items()))
            first = Tagger.from_model(tagger.model, tagger.tokenizer, layer=layer)
            answers.append(
                [
                    tagger([TEXT, "", TEXT * 9], alternatives=True),
                    first(TEXT, threshold=0.1, **constraints),
                    len(tiers) > 1 or first.nbest(TEXT, 3, types=[kind]),
                    tagger.uncertainty(TEXT),
                    plain or first.evaluate(TEST),
                ]
            )
        same(*answers)


def commands():
    for name, *more in (("tag",), ("audit",), ("audit", "--folds", "2"), ("select",)):
        with on_the_device():
            assert main([name, TRAINED, str(TEST), *more]) == 0


def pipeline():
    from transformers import pipeline

    with on_the_device():
        found = pipeline("token-classification", TRAINED, aggregation_strategy="simple", device=DEVICE)(TEXT)
    assert spans_of(found) == spans_of(Tagger(TRAINED, "cpu")(TEXT)) != []


def training():
    flags = {"max_steps": 2, "head_width": 8, "optim": "adamw_torch"}
    flags |= {"max_train_samples": 30, "test": TEST}
    for more in (
        {"model_name_or_path": ENCODER, "scheme": "latent-word", "incomplete": True, "dev": TEST},
        {"model_name_or_path": ENCODER, "freeze_encoder": True, "head": "softmax"},
        {"model_name_or_path": [ENCODER, "ngrams", "skipgram:4"], "lstm_width": 4, "attention": True},
        {"model_name_or_path": TRAINED, "head_width": 32},
    ):
        with on_the_device():
            tagger = localcrf.train(EXAMPLES / "train.conll", **flags | more)
        assert tagger.model.device.type == "standin"


def steps():
    class Counts(TrainerCallback):
        def on_step_begin(self, *unused, **more):
            stand_in_device.backend.waits.clear()

        def on_step_end(self, *unused, **more):
            waits.append(list(stand_in_device.backend.waits))

    flags = {
        "model_name_or_path": ENCODER,
        "max_steps": 3,
        "head_width": 8,
        "optim": "adamw_torch",
        "validation_split": 0,
    }
    raw = {"teacher": TRAINED, "unlabeled_file": TEST, "swapped_words": 0}
    for more in ({}, {"bf16": True}, {"freeze_encoder": True}, {"incomplete": True}, raw):
        waits = []
        with on_the_device(), mock.patch("transformers.training_args.is_torch_bf16_gpu_available"):
            localcrf.train(EXAMPLES / "train.conll", callbacks=[Counts()], **flags | more)
        assert len(waits) == 3 and all(0 < len(own) <= 4 for own in waits), (more, waits)


def priors():
    """Training one, and then the runs that solve: folds, a curve, weak labels and the annotation loop."""
    with on_the_device():
        prior = tiny_prior(Path.cwd(), ENCODER)
    flags = {"recipe": "quick", "model_name_or_path": ENCODER, "layers": "1-2", "prior": prior}
    with on_the_device():
        tagger = localcrf.train(TEST, weak=EXAMPLES / "train.conll", learning_curve=True, output_dir="model", **flags)
    assert tagger.model.device.type == "standin" and results_of("model")["eval_method"] == "cross-validation"
    with on_the_device(), localcrf.annotate([TEXT, TEXT[5:]], "a.jsonl", model="model", types=["ship"]) as loop:
        loop.decide(loop.next().passage, [(0, 4, "ship")])
        assert loop.learn() and loop.next()
    assert with_default_recipe(parse(["--output_dir", "x"]), 500_000, "en").model.tuned_layers


def old_cards():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(devices, "_has_kernels", lambda device: False)
        devices._working_accelerator.cache_clear()
        assert Tagger(TRAINED).model.device.type == "cpu"
        with pytest.raises(ValueError, match="no kernels"):
            Tagger(TRAINED, DEVICE)
    devices._working_accelerator.cache_clear()


def two_devices():
    tagger = Tagger(TRAINED, "cpu")
    expected, names = tagger(TEXT), ["piece_roles", "encoders.0.model.embeddings", "encoders.0.model.encoder.layer.0"]
    second = dict.fromkeys(["encoders.0.model.encoder.layer.1", "crf"], "standin:1")
    dispatch_model(tagger.model, dict.fromkeys(names, DEVICE) | second)
    assert {str(weights.device) for weights in tagger.model.parameters()} == {DEVICE, "standin:1"}
    same(tagger(TEXT), expected)
    batch = tagger.tokenizer("Mara Voss", return_tensors="pt")
    assert tagger.model(**batch, labels=torch.tensor([[1, 2]])).loss.item() > 0


def forks():
    saved = Tagger(TRAINED)
    unsaved, expected = Tagger.from_model(saved.model, saved.tokenizer), saved(TEXT)
    pickles = [pickle.dumps(saved), pickle.dumps(unsaved)]
    assert pickle.loads(pickles[1]).model.device.type == "standin"
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(stand_in_device.backend, "bad_fork", True)
        for tagger in (saved, *map(pickle.loads, pickles), Tagger(TRAINED)):
            same(tagger(TEXT), expected)
        with pytest.raises(ValueError, match="drop num_proc"):
            unsaved(TEXT)


CHECKS = [strictness, chain, queries, commands, pipeline, training, steps, priors, old_cards, two_devices, forks]

if __name__ == "__main__":
    ENCODER, TRAINED = sys.argv[1:]
    stand_in_device.install()
    outcomes = {}
    for check in CHECKS:
        try:
            with tempfile.TemporaryDirectory() as scratch:
                os.chdir(scratch)
                outcomes[check.__name__] = check()
        except BaseException:
            outcomes[check.__name__] = traceback.format_exc(-12)[:5000]
    print(json.dumps(outcomes))
