"""Each family of encoders works, or is refused by name. The models are tiny and random."""

import io
import json

import pytest
import sentencepiece
import torch
import transformers
from helpers import EXAMPLES, LABELS, sentences, spans_of, untrained
from tokenizers import Tokenizer, models, pre_tokenizers, trainers
from transformers import AutoConfig, AutoModel, AutoTokenizer

from localcrf import LocalCRFForTokenClassification, LocalCRFTokenizer, Tagger, export
from localcrf.training.encoders.named_encoders import tune_top_layers

TEXTS = [one.text for one in sentences(EXAMPLES / "train.conll")]
TEXT = "Mara Voss left in 2019 for the U.S. and didn't return"
SIZES = {"hidden_size": 16, "num_hidden_layers": 3, "num_attention_heads": 2, "intermediate_size": 16}
FAMILIES = {
    "bert": {},
    "deberta-v2": {"relative_attention": True, "norm_rel_ebd": "layer_norm", "pos_att_type": ["p2c", "c2p"]},
    "longformer": {"attention_window": [4, 4, 4]},
    "modernbert": {},
    "mpnet": {},
    "qwen2": {"num_key_value_heads": 2},
    "t5": {"d_kv": 8, "d_ff": 16},
}


@pytest.fixture
def family(encoder, tmp_path):
    def make(kind, model_class=None):
        tokenizer = AutoTokenizer.from_pretrained(encoder)
        ids = {"pad_token_id": 0, "bos_token_id": 2, "eos_token_id": 3, "cls_token_id": 2, "sep_token_id": 3}
        config = AutoConfig.for_model(kind, vocab_size=len(tokenizer), **SIZES, **ids, **FAMILIES.get(kind, {}))
        torch.manual_seed(0)
        (model_class(config) if model_class else AutoModel.from_config(config)).save_pretrained(tmp_path / kind)
        tokenizer.save_pretrained(tmp_path / kind)
        return str(tmp_path / kind)

    return make


@pytest.mark.parametrize("kind", FAMILIES)
def test_a_family_trains_on_some_of_its_layers_and_is_saved_whole(family, train, kind):
    folder = train("--model_name_or_path", family(kind), "--layers", "1-2", "--tuned_layers", 1, "--max_steps", 2)
    model, tokenizer = untrained(family(kind), layers=[1, 2])
    Tagger.from_model(model, tokenizer).save(folder, overwrite=True)
    assert Tagger(folder)(TEXT) == Tagger.from_model(model, tokenizer)(TEXT) != []


@pytest.mark.parametrize("kind", FAMILIES)
def test_tuned_layers_leaves_all_that_lower_layers_use_frozen(family, kind):
    model = LocalCRFForTokenClassification.from_encoder(family(kind), LABELS)
    tune_top_layers(model.encoders, 1)
    states = model.encoders[0].model(input_ids=torch.arange(4, 12)[None], output_hidden_states=True).hidden_states
    assert [one.requires_grad for one in states] == [False, False, False, True]


@pytest.mark.parametrize("kind", ["modernbert", "qwen2", "t5"])
def test_layers_below_a_final_norm_are_averaged_on_its_scale(family, kind):
    folder, ids = family(kind), torch.arange(4, 12)[None]

    def features(*layers):
        model = LocalCRFForTokenClassification.from_encoder(folder, LABELS, layers=layers)
        return model.encoders[0].read(ids, torch.ones_like(ids))

    torch.testing.assert_close(features(1, 2, 3), (features(1) + features(2) + features(3)) / 3)


def test_an_encoder_with_rotary_embeddings_is_exported(family, tmp_path):
    tagger = Tagger.from_model(*untrained(family("modernbert"), layers=[1]))
    tagger.save(tmp_path / "model")
    texts = [TEXT, "Mara left Oslo"]
    exported = Tagger(export(tmp_path / "model")[0])
    assert list(map(spans_of, exported(texts))) == list(map(spans_of, tagger(texts))) != [[], []]


def test_a_saved_model_with_no_final_norm_keeps_its_features(family, tmp_path):
    model, ids = untrained(family("modernbert"), layers=[2, 3])[0], torch.arange(4, 12)[None]
    del model.config.encoders[0]["final_norm"]
    model.save_pretrained(tmp_path / "old")
    loaded = LocalCRFForTokenClassification.from_pretrained(tmp_path / "old").encoders[0]
    states = loaded.model(input_ids=ids, output_hidden_states=True).hidden_states
    torch.testing.assert_close(loaded.read(ids, torch.ones_like(ids)), (states[2] + states[3]) / 2)


def test_the_encoder_of_t5_alone_works_and_bart_is_refused(family, train, cli, tmp_path):
    assert Tagger(train("--model_name_or_path", family("t5", transformers.T5EncoderModel), "--max_steps", 2))
    with pytest.raises(ValueError, match="a bart model, an encoder-decoder"):
        LocalCRFForTokenClassification.from_encoder(family("bart"), LABELS)


def test_deberta_v3_loads_from_its_sentencepiece_model(family, train, tmp_path):
    family("deberta-v2")
    folder, written = tmp_path / "deberta-v2", io.BytesIO()
    special = {"pad_piece": "[PAD]", "bos_piece": "[CLS]", "eos_piece": "[SEP]", "unk_piece": "[UNK]"}
    ids = {"pad_id": 0, "bos_id": 1, "eos_id": 2, "unk_id": 3}
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=iter(TEXTS), model_writer=written, vocab_size=200, minloglevel=2, **special, **ids
    )
    (folder / "spm.model").write_bytes(written.getvalue())
    (folder / "tokenizer.json").unlink()
    (folder / "tokenizer_config.json").write_text('{"do_lower_case": false, "vocab_type": "spm"}')
    ours = Tagger(train("--model_name_or_path", folder, "--max_steps", 2)).tokenizer
    theirs = sentencepiece.SentencePieceProcessor(model_proto=written.getvalue())
    assert ours("Mara Voss left")["input_ids"][1:-1] == theirs.encode("Mara Voss left")


def learnt_bpe(pre_tokenizer, **options):
    backend = Tokenizer(models.BPE())
    backend.pre_tokenizer = pre_tokenizer
    backend.train_from_iterator([*TEXTS, TEXT], trainers.BpeTrainer(vocab_size=400, show_progress=False, **options))
    model = json.loads(backend.to_str())["model"]
    return {"vocab": model["vocab"], "merges": list(map(tuple, model["merges"]))}


@pytest.mark.parametrize("kind", ["Qwen2", "Gemma", "Roberta"])
def test_each_word_has_the_tokens_that_it_has_in_running_text(kind, tmp_path):
    if kind == "Gemma":
        learnt = learnt_bpe(pre_tokenizers.Metaspace(), special_tokens=["<pad>", "<eos>", "<bos>", "<unk>", "<mask>"])
    else:
        learnt = learnt_bpe(pre_tokenizers.ByteLevel(), initial_alphabet=pre_tokenizers.ByteLevel.alphabet())
    theirs = getattr(transformers, f"{kind}Tokenizer")(**learnt)
    theirs.save_pretrained(tmp_path / "theirs")
    LocalCRFTokenizer.from_encoder(tmp_path / "theirs", "spaces-2").save_pretrained(tmp_path / "ours")
    ours = LocalCRFTokenizer.from_pretrained(tmp_path / "ours")
    assert ours(TEXT, add_special_tokens=False)["input_ids"] == theirs(f" {TEXT}", add_special_tokens=False).input_ids


@pytest.mark.parametrize("kind", ["BertweetTokenizer", "PhobertTokenizer", "BertJapaneseTokenizer", "CanineTokenizer"])
def test_a_tokenizer_with_no_rust_back_end_is_refused_by_name(family, cli, kind, tmp_path):
    folder = tmp_path / "bert"
    family("bert", transformers.BertForTokenClassification)
    (folder / "tokenizer.json").unlink()
    (folder / "vocab.txt").write_text("a 1\n")
    (folder / "bpe.codes").write_text("a b 1\n")
    (folder / "tokenizer_config.json").write_text(json.dumps({"tokenizer_class": kind, "word_tokenizer_type": "mecab"}))
    flags = ["--train_file", EXAMPLES / "train.conll", "--output_dir", tmp_path / "model"]
    for command in (["train", "--model_name_or_path", folder, *flags], ["tag", folder, EXAMPLES / "test.conll"]):
        error = cli.fails(*command)
        assert str(folder) in error and "Name another encoder" in error
