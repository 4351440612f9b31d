"""What a GPU would show, without one."""

import json
import subprocess
import sys

import pytest
import torch
from accelerate import infer_auto_device_map
from helpers import LABELS, ROOT, untrained
from torch.testing import assert_close
from transformers import AutoModel

from localcrf import BertForLocalCRFTagging, LocalCRFTokenizer, Tagger

TEXT = "Mara Voss opened a bakery in Oslo last winter."


def test_training_tagging_and_every_query_on_a_strict_device(encoder, trained):
    done = subprocess.run([sys.executable, ROOT / "tests" / "on_stand_in.py", encoder, trained], capture_output=True)
    assert done.returncode == 0, done.stderr.decode()[-3000:]
    outcomes = json.loads(done.stdout.splitlines()[-1])
    assert len(outcomes) == 11 and not any(outcomes.values()), "\n".join(filter(None, outcomes.values()))


def test_a_device_map_keeps_layers_and_the_crf_whole(trained, tagger, tmp_path):
    model = tagger.model
    assert {"CRF", "BertLayer"} <= set(model._no_split_modules)
    size = sum(weights.nbytes for weights in model.parameters())
    limits = {"cpu": int(0.8 * size), "disk": size}
    places = infer_auto_device_map(model, limits, no_split_module_classes=list(model._no_split_modules))
    assert set(places.values()) == {"cpu", "disk"} and places["crf"] == "disk"
    spread = AutoModel.from_pretrained(trained, device_map="auto", max_memory=limits, offload_folder=tmp_path)
    assert spread.hf_device_map["crf"] == "disk"
    assert Tagger.from_model(spread, tagger.tokenizer)(TEXT) == tagger(TEXT) != []


def replica_of(module):
    """As `torch.nn.parallel.replicate` makes it, which needs CUDA."""
    copy = module._replicate_for_data_parallel()
    copy._modules.update({name: replica_of(child) for name, child in module.named_children()})
    for name, weights in module.named_parameters(recurse=False):
        setattr(copy, name, weights.clone())
    vars(copy).update({name: None for name, weights in module._parameters.items() if weights is None})
    return copy


@pytest.mark.parametrize("idiom", ["ours", "bert"])
def test_data_parallel_gives_the_whole_batchs_result(encoder, idiom):
    model = untrained(encoder)[0]
    if idiom == "bert":
        model = BertForLocalCRFTagging.from_pretrained(encoder, id2label=dict(enumerate(LABELS)), head_width=8)
    batch = LocalCRFTokenizer.from_encoder(encoder)(["Mara Voss left Oslo", "Oslo"], padding=True, return_tensors="pt")
    batch = {**batch, "labels": torch.tensor([[1, 2, 0, 3], [3, -100, -100, -100]])}
    whole, replicas = model(**batch), [replica_of(model), replica_of(model)]
    assert all(one.encoders[0].model._is_replica for one in replicas)
    parts = [
        one(**{name: rows[at : at + 1] for name, rows in batch.items()}, num_items_in_batch=torch.tensor([[5]]))
        for at, one in enumerate(replicas)
    ]
    assert_close(sum(part.loss for part in parts).squeeze(), whole.loss)
    assert_close(torch.cat([part.logits for part in parts]), whole.logits)
    assert_close(torch.cat([part.word_labels for part in parts])[:, :4], whole.word_labels)
    with pytest.raises(ValueError, match="DataParallel cannot divide"):
        replicas[0](word_features=torch.zeros(3, 32), word_counts=torch.tensor([2]))
