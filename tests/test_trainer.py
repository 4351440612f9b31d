"""What `LocalCRFTrainer` assumes of `Trainer`, what a step costs, and what is fitted after the last one."""

import inspect
import math
import os
import random

import pytest
import torch
from accelerate.utils import convert_to_fp32
from helpers import EXAMPLES, sentences, spans_of, untrained
from torch.testing import assert_close
from transformers import Trainer, TrainingArguments

from localcrf import Document, LocalCRFTrainer, Sentence, Tagger
from localcrf.array_chain import ArrayChain
from localcrf.inference.backends.pytorch import TorchBackend
from localcrf.inference.predictor import Predictor
from localcrf.training.calibration import best_temperature, best_threshold
from localcrf.training.loop.run_trainer import RunTrainer
from localcrf.training.options.flags import TrainerFlags
from localcrf.training.options.schedule import training_arguments

PRIVATE = {
    "_get_train_sampler": ["self", "train_dataset"],
    "_hp_search_setup": ["self", "trial"],
    "_save_checkpoint": ["self", "model", "trial"],
}


def test_the_private_methods_that_are_overridden_keep_their_signatures():
    ours = {
        name for kind in (LocalCRFTrainer, RunTrainer) for name in vars(kind) if name.startswith("_") and name[1] != "_"
    }
    assert {name for name in ours if hasattr(Trainer, name)} == set(PRIVATE)
    for name, parameters in PRIVATE.items():
        assert [list(inspect.signature(getattr(kind, name)).parameters) for kind in (Trainer, LocalCRFTrainer)] == [
            parameters
        ] * 2
    assert list(inspect.signature(Trainer._get_output_dir).parameters) == ["self", "trial"]


def test_a_training_step_decodes_only_if_asked(encoder, monkeypatch):
    model, tokenizer = untrained(encoder, feature_dropout=0.0)
    model.freeze_encoder()
    batch = {**tokenizer("Mara Voss left", return_tensors="pt"), "labels": torch.tensor([[1, 2, 0]])}
    expected = model(**batch)
    with monkeypatch.context() as patch:
        for name in ("viterbi", "marginals"):
            patch.setattr(ArrayChain, name, lambda self: pytest.fail("it decoded"))
        outputs = [model.train()(**batch), convert_to_fp32(model(**batch))]
        outputs[0]["loss"].backward()
    assert_close(outputs[0][1], expected.logits)
    assert_close(outputs[1].logits, expected.logits)
    assert_close(outputs[1].to_tuple(), expected.to_tuple())


def test_a_chain_takes_whatever_a_tokenizer_gives(encoder):
    model, tokenizer = untrained(encoder)
    batch = tokenizer("Mara Voss", return_tensors="pt", return_token_type_ids=True, return_special_tokens_mask=True)
    assert_close(model.chain(**batch).emissions, model.chain(**tokenizer("Mara Voss", return_tensors="pt")).emissions)


def test_predictions_come_in_order_when_training_is_by_length(encoder, tmp_path):
    model, tokenizer = untrained(encoder)
    data = [dict(tokenizer(["Oslo"] * count, is_split_into_words=True)) for count in (2, 9, 1, 5, 7, 3)]
    args = TrainingArguments(tmp_path, use_cpu=True, train_sampling_strategy="group_by_length")
    found = LocalCRFTrainer(model, args, processing_class=tokenizer).predict(data).predictions
    assert (found >= 0).sum(1).tolist() == [2, 9, 1, 5, 7, 3] and args.train_sampling_strategy == "group_by_length"


@pytest.mark.parametrize("own_trainer", [False, True])
@pytest.mark.parametrize("bf16, size", [(False, None), (True, "32")])
def test_a_cpu_keeps_few_kernels_in_bf16_unless_told_otherwise(encoder, tmp_path, monkeypatch, own_trainer, bf16, size):
    monkeypatch.setattr(os, "environ", {"LRU_CACHE_CAPACITY": "500"})
    if own_trainer:
        model, tokenizer = untrained(encoder)
        LocalCRFTrainer(model, TrainingArguments(tmp_path, use_cpu=True, bf16=bf16), processing_class=tokenizer)
    else:  # A run measures its pace before it has a trainer.
        training_arguments(TrainerFlags(str(tmp_path), use_cpu=True, others={"bf16": bf16}), 10, 1, 100, False)
    assert (os.environ.get("ONEDNN_PRIMITIVE_CACHE_CAPACITY"), os.environ["LRU_CACHE_CAPACITY"]) == (size, "500")


@pytest.mark.parametrize("temperature", [0.7, 2.5])
def test_the_temperature_that_labels_were_drawn_at_is_found(encoder, temperature):
    model, tokenizer = untrained(encoder, head="linear", span_temperature=temperature)
    gold = drawn_from(Tagger.from_model(model, tokenizer), 50)
    model.config.span_temperature = 1.0
    blocks = list(Predictor(TorchBackend(model, tokenizer)).read([Document(gold)]))
    assert best_temperature(gold, blocks) == pytest.approx(temperature, rel=0.12)


def drawn_from(tagger, copies):
    """One-word sentences, labelled at random by the tagger's own probabilities."""
    words, chance, gold = {one.words[0] for one in sentences(EXAMPLES / "train.conll")}, random.Random(0), []
    for word in sorted(words):
        answers = tagger.nbest([[word]], 20)[0]
        for answer in chance.choices(answers, [one["probability"] for one in answers], k=copies):
            gold.append(Sentence([word], [f"B-{one['entity_group']}" for one in answer["entities"]] or ["O"]))
    return gold


def test_the_threshold_is_half_of_the_dev_f1_and_raises_that_of_a_calibrated_model(encoder):
    model, tokenizer = untrained(encoder, head="linear", span_temperature=3.0)
    tagger = Tagger.from_model(model, tokenizer)
    dev = [Document(drawn_from(tagger, 50))]
    before, blocks = tagger.evaluate(dev)["f1"], list(Predictor(TorchBackend(model, tokenizer)).read(dev))
    found = best_threshold(dev[0].sentences, blocks)
    assert found == {"decoding": "threshold", "threshold": pytest.approx(before / 2, abs=0.005)}
    model.config.decoding, model.config.span_threshold = found["decoding"], found["threshold"]
    assert tagger.evaluate(dev)["f1"] > before


def test_a_threshold_that_loses_right_spans_is_refused(encoder):
    model, tokenizer = untrained(encoder, head="linear", span_temperature=6.0)
    blocks = list(Predictor(TorchBackend(model, tokenizer)).read([Document(sentences(EXAMPLES / "test.conll"))]))
    assert best_threshold([row.sentence for row in blocks[0].rows()], blocks) == {}


def test_a_run_saves_the_temperature_that_suits_its_dev_data(trained):
    tagger, dev = Tagger(trained), sentences(EXAMPLES / "test.conll")

    def log_loss(temperature):
        tagger.model.config.span_temperature, total = temperature, 2 * math.log(temperature) ** 2
        for sentence, entities in zip(dev, tagger([one.words for one in dev]), strict=True):
            for span, one in zip(spans_of(entities), entities, strict=True):
                total -= math.log(one["score"] if span in sentence.exact_spans else 1 - one["score"])
        return total

    saved = tagger.model.config.span_temperature
    assert saved == pytest.approx(min((step / 20 for step in range(10, 100)), key=log_loss), abs=0.06)
    assert abs(saved - 1) > 0.1


def test_a_hyperparameter_search_changes_the_heads_learning_rate(encoder, tmp_path):
    tokenizer, rates, seen = untrained(encoder)[1], [1e-4, 1e-1], []
    data = [{**tokenizer(["Mara", "Voss", "left"], is_split_into_words=True), "labels": [1, 2, 0]}]

    def frozen():
        model = untrained(encoder)[0]
        model.freeze_encoder()
        return model

    args = TrainingArguments(str(tmp_path), use_cpu=True, disable_tqdm=True, save_strategy="no")
    trainer = LocalCRFTrainer(
        args=args, model_init=frozen, train_dataset=data, eval_dataset=data, processing_class=tokenizer
    )
    trainer.hyperparameter_search(
        lambda trial: {"head_learning_rate": rates[trial.number]},
        lambda metrics: seen.append(metrics["eval_loss"]) or seen[-1],
        n_trials=2,
        backend="optuna",
    )
    assert len(set(seen)) == 2 and trainer.head_learning_rate == 1e-1
