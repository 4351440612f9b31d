"""Models of `AutoModelForTokenClassification`, which localcrf did not train."""

import json

import pytest
import torch
from helpers import EXAMPLES, json_lines, spans_of
from transformers import AutoModelForTokenClassification, AutoTokenizer

from localcrf import Tagger

TEXT = "Mara Voss met Xq in Oslo"  # Xq has two tokens.


@pytest.fixture
def softmax_model(encoder, tmp_path):
    def make(labels, says):
        """Whatever its context, each token gets the label that `says` lists for it, or else the first."""
        model = AutoModelForTokenClassification.from_pretrained(encoder, id2label=dict(enumerate(labels)))
        tokenizer, embeddings = AutoTokenizer.from_pretrained(encoder), model.bert.embeddings
        with torch.no_grad():
            for name, weights in model.named_parameters():
                weights.fill_(float(name.endswith("LayerNorm.weight")))
            wanted = [
                labels.index(says.get(token, labels[0]))
                for token in tokenizer.convert_ids_to_tokens(range(len(tokenizer)))
            ]
            embeddings.word_embeddings.weight.copy_(torch.eye(32)[wanted])
            model.classifier.weight.copy_(torch.eye(32)[: len(labels)])
        for part in (model, tokenizer):
            part.save_pretrained(tmp_path / "softmax_model")
        return tmp_path / "softmax_model"

    return make


SCHEMES = {
    "bio": ["B-PER", "I-PER", "B-PER", "B-LOC"],
    "iob1": ["I-PER", "I-PER", "I-PER", "I-LOC"],
    "bare": ["PER", "PER", "PER", "LOC"],
    "bioes": ["B-PER", "E-PER", "S-PER", "S-LOC"],
    "bilou": ["B_PER", "L_PER", "U_PER", "U_LOC"],
    "suffixed": ["PER-B", "PER-I", "PER-B", "LOC-B"],
    "lower case": ["b-PER", "i-PER", "b-PER", "b-LOC"],
    "colon": ["B:PER", "I:PER", "B:PER", "B:LOC"],
}


@pytest.mark.parametrize("scheme", SCHEMES)
def test_any_scheme_gives_whole_words_and_legal_spans_at_any_length(softmax_model, scheme):
    says = dict(zip(["Mara", "Voss", "X", "Oslo"], SCHEMES[scheme], strict=True))
    tagger = Tagger(
        softmax_model(["O", *dict.fromkeys(says.values())], says | {"##q": says["Oslo"]}), split_sentences=False
    )
    assert spans_of(tagger(TEXT)) == [(0, 9, "PER"), (14, 16, "PER"), (20, 24, "LOC")]
    assert all(0.9 < entity["score"] < 1 for entity in tagger(TEXT))
    assert [one["word"] for one in tagger(f"{TEXT} . " * 40)] == ["Mara Voss", "Xq", "Oslo"] * 40


@pytest.mark.parametrize("outside", ["O", "0", "o", "Other"])
@pytest.mark.parametrize(("first", "later", "kind"), [("B", "I", "ENTITY"), ("B-PER", "I-PER", "PER"), ("P", "P", "P")])
def test_any_spelling_of_outside_and_spans_with_no_type(softmax_model, outside, first, later, kind):
    tagger = Tagger(softmax_model(list(dict.fromkeys([outside, first, later])), {"Mara": first, "Voss": later}))
    assert spans_of(tagger(TEXT)) == [(0, 9, kind)]


def test_no_span_starts_with_a_full_stop(softmax_model):
    tagger = Tagger(softmax_model(["O", "B-PER", "I-PER"], {"Mara": "B-PER", ".": "B-PER", "$": "B-PER"}))
    assert [one["word"] for one in tagger("1. Mara met $")] == ["Mara", "$"]


def test_plain_tags_have_the_probabilities_of_the_softmax(softmax_model):
    folder = softmax_model(["NN", "VB"], {"met": "VB"})
    inputs = AutoTokenizer.from_pretrained(folder)("Mara met", return_tensors="pt")
    expected = AutoModelForTokenClassification.from_pretrained(folder)(**inputs).logits.softmax(-1)[0, 1:3].amax(1)
    found = Tagger(folder)("Mara met")
    assert [one["entity_group"] for one in found] == ["NN", "VB"]
    assert [one["score"] for one in found] == pytest.approx(expected.tolist(), abs=1e-5)


def test_the_commands_take_a_softmax_model_model_or_refuse_it_by_name(cli, softmax_model, trained, file, tmp_path):
    folder, test = softmax_model(["O", "B-PER", "I-PER"], {"Mara": "B-PER", "Voss": "I-PER"}), EXAMPLES / "test.conll"
    data = file("a.conll", "Mara B-PER\nVoss I-PER\nleft O\n\nOslo B-PER\n")
    assert json_lines(cli("tag", folder, file("a.txt", TEXT)))[0]["entities"][0]["word"] == "Mara Voss"
    assert json.loads(cli("evaluate", folder, data, "--json"))["recall"] == 0.5
    assert [one["line"] for one in json_lines(cli("audit", folder, data, "--json"))] == [5]
    assert len(json_lines(cli("select", folder, test, "--top", 2))) == 2
    assert "B is better" in cli("compare", folder, trained, EXAMPLES / "train.conll")
    assert "pretrained softmax model" in cli.fails("audit", folder, test, "--folds", 2)
    assert "not a tagger of localcrf" in cli.fails("export", folder, "--output_dir", tmp_path / "onnx")
    with pytest.raises(ValueError, match="pretrained softmax model"):
        Tagger(folder).save(tmp_path / "copy")
    assert "id2label" in cli.fails("tag", softmax_model(["LABEL_0", "LABEL_1"], {}), test)
