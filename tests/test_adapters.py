"""PEFT's LoRA over a tagger."""

import pytest
import torch
from helpers import EXAMPLES, sentences
from peft import LoraConfig, PeftModel, get_peft_model
from transformers import TrainingArguments

from localcrf import LocalCRFForTokenClassification, LocalCRFTokenizer, LocalCRFTrainer, Tagger

LABELS = ["O", "B-PER", "I-PER", "B-ORG", "I-ORG", "B-LOC", "I-LOC"]
TRAIN = sentences(EXAMPLES / "train.conll")


@pytest.mark.parametrize(
    "options",
    [
        {"target_modules": ["query", "value"], "task_type": "TOKEN_CLS"},
        {"target_modules": "all-linear"},
        {"target_modules": ["query"], "modules_to_save": ["crf"]},
    ],
    ids=["usual", "all layers", "named"],
)
def test_a_lora_run_learns_saves_and_reloads(encoder, tmp_path, options):
    def base(seed):
        torch.manual_seed(seed)
        return LocalCRFForTokenClassification.from_encoder(encoder, LABELS, head_width=32)

    tokenizer, model = LocalCRFTokenizer.from_encoder(encoder), get_peft_model(base(0), LoraConfig(**options))
    data = [
        {**tokenizer(one.words, is_split_into_words=True), "labels": list(map(LABELS.index, one.labels))}
        for one in TRAIN
    ]
    args = TrainingArguments(tmp_path / "run", num_train_epochs=10, learning_rate=3e-3, use_cpu=True, disable_tqdm=True)
    trainer = LocalCRFTrainer(model, args, train_dataset=data, processing_class=tokenizer, head_learning_rate=0.01)
    trainer.train()
    trainer.save_model()
    rates = {id(one): group["initial_lr"] for group in trainer.optimizer.param_groups for one in group["params"]}
    trained = {name: rates[id(weights)] for name, weights in model.named_parameters() if weights.requires_grad}
    for part, rate in (("lora_", 3e-3), (".head.", 0.01), (".transitions.", 0.02)):
        assert {own for name, own in trained.items() if part in name} == {rate}

    texts = [one.text for one in TRAIN[:30]]
    expected = Tagger.from_model(model, tokenizer)(texts)
    assert sum(map(len, expected)) > 10
    reloaded = PeftModel.from_pretrained(base(1), tmp_path / "run")
    assert Tagger.from_model(reloaded, tokenizer)(texts) == expected
    with pytest.raises(ValueError, match="merge_and_unload"):
        Tagger(tmp_path / "run")
    Tagger.from_model(reloaded.merge_and_unload(), tokenizer).save(tmp_path / "whole")
    for found, wanted in zip(Tagger(tmp_path / "whole")(texts), expected, strict=True):
        assert found == [one | {"score": pytest.approx(one["score"], abs=1e-4)} for one in wanted]
