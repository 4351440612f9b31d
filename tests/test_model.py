import json

import pytest
import torch
from helpers import EXAMPLES, LABELS, sentences, spans_of, tiny_encoder, untrained
from torch.testing import assert_close
from transformers import (
    AutoModel,
    AutoModelForTokenClassification,
    AutoTokenizer,
    BertModel,
    DataCollatorForTokenClassification,
    Trainer,
    TrainingArguments,
    pipeline,
)

import localcrf
from localcrf import BertForLocalCRFTagging, Tagger
from localcrf.head_kinds import HEADS
from localcrf.heads import Head

WORDS = [["Mara", "Zwartewaterland", "left", "Oslo"], ["Okonkwoh"]]
IDS = [[1, 2, 0, 3], [1]]


def plain_examples(tokenizer, word_lists, label_lists):
    """Labels on first tokens and -100 elsewhere, as run_ner.py makes them."""
    examples = []
    for words, labels in zip(word_lists, label_lists, strict=True):
        encoded = tokenizer(words, is_split_into_words=True)
        owners = encoded.word_ids()
        aligned = [
            -100 if word in (None, before) else labels[word]
            for before, word in zip([None, *owners], owners, strict=False)
        ]
        examples.append({**encoded, "labels": aligned})
    return examples


def test_the_default_head_has_the_papers_size_over_bert_base():
    assert round(sum(weights.numel() for weights in Head("local-nonlinear", 768, 600, 9).parameters()) / 1e6, 1) == 3.9


@pytest.mark.parametrize("name", HEADS)
def test_a_head_reads_its_offsets_and_nothing_beyond_the_sequence(name):
    torch.manual_seed(0)
    features = torch.randn(8, 6, requires_grad=True)  # Sequences of 6 and 2 words.
    before, after = torch.tensor([0, 1, 2, 3, 4, 5, 0, 1]), torch.tensor([5, 4, 3, 2, 1, 0, 1, 0])
    scores = Head(name, 6, 32, 3)(features, before, after)
    for word in (2, 5, 6):
        (gradient,) = torch.autograd.grad(scores[word].sum(), features, retain_graph=True)
        expected = [word + offset for offset in HEADS[name].offsets if -before[word] <= offset <= after[word]]
        assert gradient.any(1).nonzero().flatten().tolist() == expected


@pytest.mark.parametrize("layers", [None, [0, 1]])
def test_a_words_features_are_the_mean_of_its_tokens_and_layers(encoder, layers):
    model, tokenizer = untrained(encoder, layers=layers)
    batch = tokenizer(WORDS[:1], is_split_into_words=True, return_tensors="pt")
    states = BertModel.from_pretrained(encoder)(batch["input_ids"], output_hidden_states=True).hidden_states
    tokens = torch.stack([states[layer][0] for layer in layers or [2]]).mean(0)
    expected = torch.stack([tokens[batch["word_index"][0] == word].mean(0) for word in (1, 2, 3, 4)])
    assert_close(model.encoders[0](model._tokens(**batch)[0][0]), expected)


@pytest.mark.parametrize("scheme", ["bio", "latent-word"])
@pytest.mark.parametrize("side", ["left", "right"])
@pytest.mark.parametrize("plain_tokenizer", [False, True])
def test_token_aligned_labels_give_the_loss_of_word_aligned_ones(encoder, scheme, side, plain_tokenizer):
    model, ours = untrained(encoder, scheme=scheme)
    by_word = [{**ours(words, is_split_into_words=True), "labels": ids} for words, ids in zip(WORDS, IDS, strict=True)]
    expected = model(**localcrf.DataCollatorForLocalCRF(ours)(by_word)).loss
    tokenizer = AutoTokenizer.from_pretrained(encoder) if plain_tokenizer else ours
    tokenizer.padding_side = side
    assert_close(
        model(**DataCollatorForTokenClassification(tokenizer)(plain_examples(tokenizer, WORDS, IDS))).loss, expected
    )
    assert expected > 0


def test_the_softmax_head_has_the_usual_cross_entropy(encoder):
    model, tokenizer = untrained(encoder, head="softmax")
    batch = tokenizer(WORDS[:1], is_split_into_words=True, return_tensors="pt")
    expected = torch.nn.functional.cross_entropy(model.chain(**batch).emissions[0], torch.tensor(IDS[0]))
    assert_close(model(**batch, labels=torch.tensor(IDS[:1])).loss, expected)


@pytest.mark.parametrize("auto", [AutoModel, AutoModelForTokenClassification])
def test_a_model_of_two_encoders_comes_back_identical(encoder, tmp_path, auto):
    model, tokenizer = untrained([encoder, str(tiny_encoder(tmp_path / "other", 16, 1))], scheme="latent-sentence")
    model.save_pretrained(tmp_path / "model")
    tokenizer.save_pretrained(tmp_path / "model")
    loaded, text = auto.from_pretrained(tmp_path / "model"), ["Mara Voss left Oslo.", "Hi"]
    assert_close(loaded.state_dict(), model.state_dict(), rtol=0, atol=0)
    batch = AutoTokenizer.from_pretrained(tmp_path / "model")(text, padding=True, return_tensors="pt")
    assert torch.equal(loaded(**batch).logits, model(**tokenizer(text, padding=True, return_tensors="pt")).logits)
    piped = pipeline("token-classification", str(tmp_path / "model"), aggregation_strategy="simple", device="cpu")
    assert list(map(spans_of, piped(text, batch_size=2))) == list(map(spans_of, Tagger(tmp_path / "model")(text)))
    assert json.loads((tmp_path / "model" / "config.json").read_text())["format_version"] == 5


def test_the_crf_stays_in_fp32_in_a_half_precision_model(trained):
    model = AutoModel.from_pretrained(trained, dtype=torch.bfloat16)
    assert model.crf.transitions.moves.dtype == torch.float32
    assert model(**AutoTokenizer.from_pretrained(trained)("Mara Voss", return_tensors="pt")).logits.isfinite().all()


def test_berts_idiom_under_the_softmax_trainer_and_collator(encoder, tmp_path, train):
    labels = [*LABELS, "B-ORG", "I-ORG"]
    model = BertForLocalCRFTagging.from_pretrained(encoder, id2label=dict(enumerate(labels)), head_width=32)
    assert_close(model.bert.state_dict(), BertModel.from_pretrained(encoder, add_pooling_layer=False).state_dict())
    tokenizer, data = AutoTokenizer.from_pretrained(encoder), sentences(EXAMPLES / "train.conll")[:16]
    examples = plain_examples(
        tokenizer, [one.words for one in data], [list(map(labels.index, one.labels)) for one in data]
    )
    args = TrainingArguments(tmp_path, learning_rate=5e-3, num_train_epochs=30, save_strategy="no", use_cpu=True)
    trainer = Trainer(model, args, DataCollatorForTokenClassification(tokenizer), examples, examples, tokenizer)
    before = trainer.evaluate()["eval_loss"]
    trainer.train()
    assert trainer.evaluate()["eval_loss"] < before / 10
    trainer.save_model(tmp_path / "bert")

    loaded = AutoModel.from_pretrained(tmp_path / "bert")
    assert type(loaded) is BertForLocalCRFTagging and type(loaded.config) is localcrf.BertLocalCRFConfig
    text = "Mara Voss opened a bakery in Oslo last winter."
    found = pipeline("token-classification", str(tmp_path / "bert"), aggregation_strategy="simple", device="cpu")(text)
    assert spans_of(found) == spans_of(Tagger(tmp_path / "bert")(text)) == [(0, 9, "PER"), (29, 33, "LOC")]
    again = train("--model_name_or_path", tmp_path / "bert", "--freeze_encoder")
    assert_close(AutoModel.from_pretrained(again).encoders[0].model.state_dict(), loaded.bert.state_dict())


def test_our_trainer_from_a_notebook(encoder, tmp_path):
    model, tokenizer = untrained(encoder)
    examples = plain_examples(tokenizer, WORDS, IDS)
    args = TrainingArguments(tmp_path, num_train_epochs=60, save_strategy="no", use_cpu=True)
    trainer = localcrf.LocalCRFTrainer(
        model, args, train_dataset=examples, processing_class=tokenizer, head_learning_rate=0.02
    )
    trainer.train()
    assert sorted({group["initial_lr"] for group in trainer.optimizer.param_groups}) == [5e-5, 0.02]
    output = trainer.predict(examples)
    assert output.predictions.tolist() == [[1, 2, 0, 3], [1, -100, -100, -100]] and output.metrics["test_f1"] == 1.0
