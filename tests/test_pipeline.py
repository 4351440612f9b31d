"""The transformers pipeline and `Tagger`, over the real vocabularies of four families with small random weights."""

import random

import pytest
import torch
from helpers import EXAMPLES, sentences, spans_of, untrained
from transformers import AutoConfig, AutoModel, AutoTokenizer, pipeline

from localcrf import Tagger

FAMILIES = {
    "google-bert/bert-base-cased": {},
    "FacebookAI/roberta-base": {},
    "FacebookAI/xlm-roberta-base": {},
    "answerdotai/ModernBERT-base": {"layer_types": ["full_attention", "sliding_attention"]},
}
TEXTS = [
    "Zwartewaterland hired Okonkwoh.",
    "Total 8.412,96",
    "in  Oslo",
    " \tOslo,\nParis, and\xa0Rome ",
    "東京 大阪",
    "👩‍🔬 Mara, cafe\u0301 Voss",
    "Voss's boat isn't in the U.S. [SEP] </s> <mask>",
    "Mara \u200b \u00ad Voss \ufffd",
    "ab" * 3000 + " Mara Voss left.",
    "We met Mara",
    "x",
    "",
    "  ",
]


@pytest.fixture(scope="module", params=FAMILIES)
def folder(request, tmp_path_factory):
    path = tmp_path_factory.mktemp("family")
    sizes = {"hidden_size": 16, "intermediate_size": 16, "num_hidden_layers": 2, "num_attention_heads": 2}
    torch.manual_seed(0)
    AutoModel.from_config(
        AutoConfig.from_pretrained(request.param, **sizes, **FAMILIES[request.param])
    ).save_pretrained(path)
    AutoTokenizer.from_pretrained(request.param).save_pretrained(path)
    for part in untrained(str(path), scheme="latent-word"):
        part.save_pretrained(path / "model")
    return str(path / "model")


@pytest.fixture(scope="module")
def both(folder):
    return pipeline("token-classification", folder, aggregation_strategy="simple", device="cpu"), Tagger(folder, "cpu")


@pytest.mark.parametrize("batch_size", [1, 5])
def test_the_pipeline_gives_taggers_spans(both, batch_size):
    piped, tagger = both
    expected = list(map(spans_of, tagger(TEXTS)))
    assert list(map(spans_of, piped(TEXTS, batch_size=batch_size))) == expected
    assert sum(map(len, expected)) > 10 and expected[-2:] == [[], []]


def test_entities_are_whole_words_of_the_users_string(both):
    _, tagger = both
    for text, entities in zip(TEXTS, tagger(TEXTS), strict=True):
        starts, ends = ({offsets[side] for offsets in tagger.tokenizer.cut(text)} for side in (0, 1))
        for entity in entities:
            assert entity["word"] == text[entity["start"] : entity["end"]] == entity["word"].strip()
            assert entity["start"] in starts and entity["end"] in ends


def test_twenty_thousand_words_need_no_stride(both):
    piped, tagger = both
    words = [word for one in sentences(EXAMPLES / "train.conll") for word in one.words]
    text = " ".join(random.Random(0).choices(words, k=20_000))
    expected = spans_of(tagger(text))
    assert spans_of(piped(text[:9000], stride=16)) == spans_of(tagger(text[:9000]))
    assert spans_of(piped(text)) == expected and expected[-1][1] > len(text) - 500


def test_words_that_a_vocabulary_drops_still_get_tags(both):
    _, tagger = both
    batch = tagger.tokenizer(["Mara", "\u200b", "\u00ad", "Voss"], is_split_into_words=True, return_tensors="pt")
    assert tagger.model(**batch).word_labels.shape == (1, 4)


@pytest.mark.parametrize("strategy", ["simple", "first", "max", "average"])
@pytest.mark.parametrize("settings", [{}, {"head": "softmax"}, {"scheme": "latent-sentence", "decoding": "spans"}])
def test_every_strategy_spells_the_answer(encoder, strategy, settings):
    model, tokenizer = untrained(encoder, **settings)
    texts = ["Zwartewaterland Okonkwoh Quixote hired Xylo in Oslo", "Mara Voss met Jordanian Chad Brightwaterish folk"]
    piped = pipeline("token-classification", model, tokenizer=tokenizer, aggregation_strategy=strategy, device="cpu")
    assert list(map(spans_of, piped(texts))) == list(map(spans_of, Tagger.from_model(model, tokenizer)(texts)))


@pytest.mark.parametrize("scheme", ["plain", "bilou"])
def test_neighbours_with_the_same_plain_tag_stay_apart(encoder, scheme):
    model, tokenizer = untrained(encoder, ["NN", "-LRB-"], scheme=scheme)
    text = "dog house Zwartewaterland roof tile shop"
    ours = spans_of(Tagger.from_model(model, tokenizer)(text))
    assert [span[:2] for span in ours] == tokenizer.cut(text)
    piped = pipeline("token-classification", model, tokenizer=tokenizer, aggregation_strategy="simple", device="cpu")
    assert spans_of(piped(text)) == ours


@pytest.mark.parametrize("strategy", ["simple", "first", "average", "max"])
@pytest.mark.filterwarnings("ignore:Tokenizer does not support real words")
def test_no_strategy_cuts_a_name_or_puts_a_space_before_it(folder, strategy):
    piped = pipeline("token-classification", folder, aggregation_strategy=strategy, device="cpu")
    lattice = piped.model.crf.lattice
    wanted = torch.tensor([lattice.ids[one] for one in ("O", "O", "B-PER", "I-PER", "O", "O", "O")])
    piped.model.crf.score = lambda features, lengths: 9.0 * (wanted[:, None] == torch.from_numpy(lattice.state_label))
    piped.model.crf.transitions = None
    (entity,) = piped("We met Angela Merkel, then left")
    assert entity["start"] == 7 and entity["word"].rstrip(" ,") == "Angela Merkel"


def test_hidden_states_are_those_of_the_encoder(both):
    model, inputs = both[1].model, both[1].tokenizer("Mara Voss left.", return_tensors="pt")
    states = model(**inputs, output_hidden_states=True).hidden_states
    assert len(states) == 3 and model(**inputs).hidden_states is None
    torch.testing.assert_close(states[-1], model.encoders[0].read(inputs["input_ids"], inputs["attention_mask"]))
