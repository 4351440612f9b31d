import gzip
import itertools
import json
import random
import string
import time
from pathlib import Path

import pytest
import torch
from safetensors.torch import load_file
from transformers import BertConfig, BertModel, BertTokenizer

import localcrf
from localcrf.data.documents import sentences_of
from localcrf.priors.building.__main__ import main as train_prior
from localcrf.priors.building.sources import SOURCES
from localcrf.schemes import SCHEMES, Lattice
from localcrf.training.loop.job import job_for
from localcrf.training.options.parsing import parse
from localcrf.training.plan import resolve
from localcrf.training.prepare import prepare

ROOT = Path(__file__).parent.parent
EXAMPLES = ROOT / "examples"
CORPORA = ROOT.parent / "shared" / "data"
needs_corpora = pytest.mark.skipif(not CORPORA.is_dir(), reason="the public corpora are not beside the checkout")

LABELS = ["O", "B-PER", "I-PER", "B-LOC", "I-LOC"]
QUICK = ["--head_width", 32, "--num_train_epochs", 2, "--use_cpu"]
BACKENDS = ["numba", "torch"]
# Every scheme over span labels, and over plain tags.
LATTICES = [(scheme, ("O", "B-X", "I-X", "B-Y", "I-Y")) for scheme in SCHEMES if scheme != "plain"]
LATTICES += [(scheme, ("NN", "VB")) for scheme in ("plain", "bio", "latent-word")]
every_lattice = pytest.mark.parametrize(
    "lattice", [Lattice(*one) for one in LATTICES], ids=[f"{scheme}-{labels[0]}" for scheme, labels in LATTICES]
)


def sentences(path, **options):
    return sentences_of(localcrf.read(path, **options))


def tiny_encoder(folder, width=32, seed=0, layers=2):
    """A random BERT that knows the example corpus's words, and spells out any other."""
    words = sorted({word for one in sentences(EXAMPLES / "train.conll") for word in one.words if word.isalpha()})
    letters = [*string.ascii_letters, *string.digits]
    tokens = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *letters, *string.punctuation, *"北京上海我在住他去了"]
    tokens = list(dict.fromkeys([*tokens, *(f"##{letter}" for letter in letters), *words]))
    BertTokenizer({token: index for index, token in enumerate(tokens)}, do_lower_case=False).save_pretrained(folder)
    torch.manual_seed(seed)
    sizes = {"hidden_size": width, "intermediate_size": width, "num_hidden_layers": layers, "num_attention_heads": 2}
    BertModel(BertConfig(vocab_size=len(tokens), max_position_embeddings=64, **sizes)).save_pretrained(folder)
    return folder


def tiny_prior(folder, encoder, first_layer=1, last_layer=2, more=()):
    """Every source is the example corpus. The encoder also reads the names."""
    rows = "".join(
        json.dumps({"tokens": one.words, "spans": one.spans}) + "\n" for one in sentences(EXAMPLES / "train.conll")
    )
    for name in (name for source in SOURCES for name in source.files):
        (folder / f"{name}.jsonl.gz").write_bytes(gzip.compress(rows.encode()))
    path = folder / "priors" / "tiny.safetensors"
    flags = ["--encoder", encoder, "--name_encoder", encoder, "--layers", first_layer, last_layer, "--tuned_layers", 1]
    train_prior(list(map(str, [folder, path, *flags, "--rank", 2, "--words", 3000, *more])))
    return path


def untrained(encoder, labels=LABELS, seed=0, **settings):
    """A model whose random scores are large enough to find many entities, and its tokenizer."""
    torch.manual_seed(seed)
    model = localcrf.LocalCRFForTokenClassification.from_encoder(encoder, labels, **{"head_width": 16} | settings)
    with torch.no_grad():
        for weights in model.crf.parameters():
            weights.normal_(0, 0.4)
    return model, localcrf.LocalCRFTokenizer.from_encoder(encoder)


def weights_of(folder):
    return load_file(Path(folder, "model.safetensors"))


def results_of(folder):
    return json.loads(Path(folder, "all_results.json").read_text())


def json_lines(text):
    return [json.loads(line) for line in text.split("\n") if line]


def spans_of(entities):
    return [(entity["start"], entity["end"], entity["entity_group"]) for entity in entities]


def random_chain(lattice, lengths, seed, backend, scale=1.5):
    """Random scores on a lattice's legal transitions, with their leaves for gradients."""
    generator, states = torch.Generator().manual_seed(seed), len(lattice.states)
    shapes = (len(lengths), max(lengths), states), (states, states), (states,), (states,)
    leaves = [
        (scale * torch.randn(shape, generator=generator, dtype=torch.float64)).requires_grad_() for shape in shapes
    ]
    transitions, start, end = (
        scores.masked_fill(~torch.from_numpy(allowed), -torch.inf)
        for scores, allowed in zip(leaves[1:], (lattice.transitions, lattice.starts, lattice.ends), strict=True)
    )
    return localcrf.LinearChain(leaves[0], transitions, lengths, start, end, backend=backend), leaves


def enumerate_paths(chain, row):
    """Every path of one sequence that has a finite score, as [paths, words] states and [paths] scores."""
    length, states = int(chain.lengths[row]), range(chain.emissions.shape[2])
    if length == 0:
        return torch.zeros(1, 0, dtype=torch.long), chain.emissions[row].sum()[None] * 0
    paths = torch.tensor(list(itertools.product(states, repeat=length)))
    scores = chain.emissions[row, torch.arange(length), paths].sum(1) + chain.transitions[
        paths[:, :-1], paths[:, 1:]
    ].sum(1)
    scores = scores + chain.start[paths[:, 0]] + chain.end[paths[:, -1]]
    return paths[scores.isfinite()], scores[scores.isfinite()]


def enumerate_answers(chain, lattice, row):
    """Each sequence of label ids, with its probability summed over its paths."""
    paths, scores = enumerate_paths(chain, row)
    answers = {}
    for labels, probability in zip(
        lattice.state_label[paths.numpy()].tolist(), scores.double().softmax(0).tolist(), strict=True
    ):
        answers[tuple(labels)] = answers.get(tuple(labels), 0.0) + probability
    return answers


def span_totals(answers, lattice):
    totals = {}
    for labels, probability in answers.items():
        for span in lattice.spans(labels):
            totals[span] = totals.get(span, 0.0) + probability
    return totals


def job_of(*argv):
    """A run, up to where it would start to train."""
    plan = resolve(parse(list(map(str, argv))))
    return job_for(plan, *prepare(plan), time.perf_counter())


def conll(path, rows):
    path.write_text("".join("".join(f"{word}\t{tag}\n" for word, tag in row) + "\n" for row in rows), encoding="utf-8")
    return path


def visits(count, hide=lambda kind: False):
    """Sentences in which the word alone tells the type."""
    chance = random.Random(count)
    people, places, others = ["Mara", "Felix", "Rosa"], ["Oslo", "Cork", "Lyon"], ["the", "in", "left", "and"]
    kinds = dict.fromkeys(people, "PER") | dict.fromkeys(places, "LOC")
    rows = (chance.choices(people + places + others * 3, k=6) for _ in range(count))
    return [
        [(word, f"B-{kinds[word]}" if word in kinds and not hide(kinds[word]) else "O") for word in row] for row in rows
    ]
