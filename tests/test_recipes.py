"""Every recipe made tiny, and the encoders that are not transformers."""

import gzip
import json
import pickle
import zipfile

import pytest
import torch
from helpers import EXAMPLES, QUICK, ROOT, results_of, sentences, spans_of, weights_of
from safetensors.torch import load_file
from torch.testing import assert_close
from transformers import AutoModel, AutoTokenizer, pipeline

import localcrf
from localcrf import Tagger
from localcrf.hub.publishing import files_to_send
from localcrf.training.encoders.sources.flair_models import flair_encoder
from localcrf.training.encoders.sources.static_vectors import read_vectors
from localcrf.training.options.parsing import parse
from localcrf.training.options.recipes import RECIPES, with_default_recipe

FLAIR = ROOT / "tests" / "flair"
NAMES = sorted(str(path.relative_to(RECIPES).with_suffix("")) for path in RECIPES.rglob("*.yaml"))
TEXTS = ["Mara Voss opened a bakery in Oslo last winter.", "", "Zwartewaterland 東京 [UNK] hired Okonkwoh " * 150, "x"]


@pytest.fixture(scope="module")
def vectors(tmp_path_factory):
    path = tmp_path_factory.mktemp("vectors") / "tiny.txt"
    words = sorted(
        {word for name in ("train.conll", "test.conll") for one in sentences(EXAMPLES / name) for word in one.words}
    )
    rows = torch.randn(len(words), 8, generator=torch.Generator().manual_seed(0)).tolist()
    path.write_text("".join(" ".join([word, *map(str, row)]) + "\n" for word, row in zip(words, rows, strict=True)))
    return path


@pytest.mark.parametrize("recipe", [name for name in NAMES if not name.startswith(("tasks", "personal-data"))])
def test_a_recipe_trains_saves_loads_and_runs_in_the_pipeline(cli, encoder, vectors, tmp_path, recipe):
    settings = with_default_recipe(parse([recipe, "--output_dir", "x"]), 1000, "en").given
    small = {"vectors": f"vectors:{vectors}", "skipgram": "skipgram:8", "ngrams": "ngrams"}
    small |= {f"flair:news-{way}.pt": f"flair:{FLAIR / way}.pt" for way in ("forward", "backward")}
    names = [small.get(name) or small.get(name.partition(":")[0], encoder) for name in settings["model_name_or_path"]]
    flags = ["--train_file", EXAMPLES / "train.conll", *QUICK, "--max_steps", 20, "--eval_steps", 10, "--bf16", "false"]
    flags += ["--lstm_width", 8] * ("lstm_width" in settings)
    cli("train", recipe, "--model_name_or_path", *names, *flags, "--output_dir", tmp_path)
    first, last = (float(line.split("dev loss ")[1][:6]) for line in cli.err.splitlines() if "dev loss" in line)
    assert last < first

    model = AutoModel.from_pretrained(tmp_path)
    assert_close(model.state_dict(), weights_of(tmp_path), rtol=0, atol=0)
    tagger = Tagger(tmp_path, split_sentences=False)
    piped = pipeline(
        "token-classification",
        model,
        tokenizer=AutoTokenizer.from_pretrained(tmp_path),
        aggregation_strategy="simple",
        device="cpu",
    )
    assert list(map(spans_of, piped(TEXTS, batch_size=2))) == list(map(spans_of, tagger(TEXTS)))
    assert tagger.uncertainty(TEXTS) == pytest.approx([tagger.uncertainty(text) for text in TEXTS], abs=1e-4)
    kinds = {spec["kind"] for spec in model.config.encoders} | {"transformer"}
    assert {path.stem.removeprefix("encoder_") for path in tmp_path.glob("encoder_*.py")} == kinds


@pytest.mark.parametrize("task", [name for name in NAMES if name.startswith("tasks")])
def test_a_tasks_recipe_reads_its_usual_format(cli, encoder, tmp_path, task):
    settings = parse([task, "--output_dir", "x"]).given
    content = {
        "tasks/cora": "<author> Mara Voss. </author> <date> 1992. </date>\n",
        "tasks/fashion": '{"text": "my Nike", "spans": [{"start": 3, "end": 7, "label": "B"}], "answer": "accept"}\n',
        "tasks/genia": '{"tokens": ["IL-2", "gene"], "entity_mentions": [{"start": 0, "end": 2, "entity_type": "DNA"}, '
        '{"start": 0, "end": 1, "entity_type": "protein"}]}\n',
        "tasks/germeval2014": "Bank\tB-ORG\tO\nOslo\tI-ORG\tB-LOC\n\n",
        "tasks/ud-ewt": "1\tMara\t_\tPROPN\tNNP" + "\t_" * 5 + "\n\n",
        "tasks/ontonotes": "#begin document (a); part 000\n"
        "a 0 0 Mara NNP * - - - - (PERSON* (ARG0*) -\na 0 1 Voss NNP * - - - - *) * -\n\n",
    }.get(task, "Mara\tNNP\nleft\tVBD\n\n" if "ptb" in task else "Mara NNP B-PER\nleft VBD O\n\n")
    for name in (name for key in ("train_file", "validation_file", "test_file") for name in settings.get(key, ())):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_bytes((gzip.compress if name.endswith(".gz") else bytes)(content.encode() * 10))
    flags = ["--data_dir", tmp_path, "--validation_split", 2, *QUICK, "--learning_rate", 1e-2, "--num_train_epochs", 8]
    cli(
        "train",
        task,
        "--model_name_or_path",
        encoder,
        *flags,
        "--head_learning_rate",
        1e-2,
        "--output_dir",
        tmp_path / "m",
    )
    assert results_of(tmp_path / "m")["predict_f1"] == 1


def test_a_model_that_reads_pos_tags_uses_them_and_says_so(cli, tmp_path):
    rows = "".join(f"w{n} {'NNP B-PER' if n % 3 else 'DT O'}\n" + "\n" * (n % 4 == 0) for n in range(200))
    (tmp_path / "a.conll").write_text(rows)
    cli(
        "train",
        "latent-crf/crf-bio",
        "--train_file",
        tmp_path / "a.conll",
        "--pos_column_name",
        2,
        "--output_dir",
        tmp_path / "m",
    )
    assert spans_of(Tagger(tmp_path / "m")({"words": ["new", "words"], "pos": ["DT", "NNP"]})) == [(4, 9, "PER")]
    assert "reads POS tags" in cli.fails("tag", tmp_path / "m", tmp_path / "a.conll")
    assert (
        json.loads(cli("evaluate", tmp_path / "m", tmp_path / "a.conll", "--pos_column_name", 2, "--json"))["f1"] == 1
    )
    assert "encoder_ngrams.py" in files_to_send(tmp_path / "m", "me/a")


def test_l2_and_the_loss_per_sentence_scale_the_gradient(train):
    flags = [
        "--model_name_or_path",
        "ngrams",
        "--optim",
        "sgd",
        "--lr_scheduler_type",
        "constant",
        "--max_grad_norm",
        0,
    ]
    flags += [
        "--ngram_learning_rate",
        0.1,
        "--per_device_train_batch_size",
        120,
        "--validation_split",
        0,
        "--word_rule",
        "spaces",
    ]
    runs = {"word": [1], "sentence": [1, "--loss_per", "sentence"], "two": [2], "l2": [2, "--l2", 500]}
    scores = {
        name: weights_of(train(*flags, "--max_steps", *more, name=name))["encoders.0.scores"]
        for name, more in runs.items()
    }
    words = sum(len(one.words) for one in sentences(EXAMPLES / "train.conll"))
    assert_close(scores["sentence"], scores["word"] * words / 120)
    assert_close(scores["l2"], scores["two"] - 0.1 * 2 * 500 / words * scores["word"], atol=1e-7, rtol=1e-4)


def test_vectors_as_people_have_them(tmp_path):
    text, expected = "the 1 2\n. . . 3 4.5\n7 5 6\n", {"the": [1, 2], ". . .": [3, 4.5], "7": [5, 6]}
    (tmp_path / "a.vec").write_bytes(("\ufeff3 2\n\n" + text).replace("\n", " \r\n").encode())
    (tmp_path / "a.txt.gz").write_bytes(gzip.compress(text.replace(" 1 ", "\t1\t").encode()))
    for name, members in (("one.zip", "a"), ("two.zip", "ab")):
        with zipfile.ZipFile(tmp_path / name, "w") as archive:
            for member in members:
                archive.writestr(f"{member}.txt", text)
    for name in ("a.vec", "a.txt.gz", "one.zip", "two.zip/b.txt"):
        assert {word: row.tolist() for word, row in read_vectors(tmp_path / name).items()} == expected
    with pytest.raises(ValueError, match="name one of the archive's files"):
        read_vectors(tmp_path / "two.zip")
    (tmp_path / "ragged.txt").write_text(text + "x 1 2 3\n")
    with pytest.raises(ValueError, match="line 4: expected a word and 2 numbers"):
        read_vectors(tmp_path / "ragged.txt")


def test_vectors_are_updated_and_those_of_unseen_words_kept(train, vectors):
    tagger, given = (
        Tagger(train("--model_name_or_path", f"vectors:{vectors}", "--validation_split", 0, "--learning_rate", 0.01)),
        read_vectors(vectors),
    )
    tokens, _ = tagger.model._tokens(
        **tagger.tokenizer(["Oslo", "Zurich"], is_split_into_words=True, return_tensors="pt")
    )
    seen, unseen = tagger.model.encoders[0](tokens[0]).detach().numpy()
    assert 0 < abs(seen - given["Oslo"]).max() < 0.5 and (unseen == given["Zurich"]).all()


@pytest.mark.parametrize("way", ["forward", "backward"])
def test_character_features_equal_flairs(way):
    encoder, plain = flair_encoder(FLAIR / f"{way}.pt")
    model = localcrf.LocalCRFForTokenClassification(localcrf.LocalCRFConfig([encoder.spec], ["O", "B-X"]), [encoder])
    batch = localcrf.LocalCRFTokenizer.from_tokenizers([plain], "standard")(
        json.loads((FLAIR / "words.json").read_bytes()), is_split_into_words=True, padding=True, return_tensors="pt"
    )
    assert_close(encoder(model._tokens(**batch)[0][0]), load_file(FLAIR / "features.safetensors")[way])


@pytest.mark.parametrize("save", [torch.save, lambda value, path: path.write_bytes(pickle.dumps(value))])
def test_a_language_model_file_cannot_run_code(tmp_path, save):
    class Trap:
        def __reduce__(self):
            return open, (str(tmp_path / "ran"), "w")

    save({"dictionary": Trap()}, tmp_path / "lm.pt")
    with pytest.raises(ValueError, match="open, which is never run"):
        flair_encoder(tmp_path / "lm.pt")
    assert not (tmp_path / "ran").exists()
