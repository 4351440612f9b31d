"""Checks and times localcrf on this machine's GPU, or on its CPU if it has none. It needs no network and no data.

The model has BERT-base's size and random weights. The exit status is 1 if a precision is further from the CPU's fp32
than its rounding explains.
"""

import argparse
import copy
import random
import string
import sys
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path

import torch
from common import seconds
from torch import Tensor
from transformers import AutoModelForTokenClassification, BertConfig, BertModel, BertTokenizer, pipeline
from transformers.utils import logging

from localcrf import LinearChain, LocalCRFForTokenClassification, LocalCRFTokenizer, Tagger
from localcrf.hub.run_record import hardware_of
from localcrf.inference.backends.devices import choose_device

LABELS = ["O", *(f"{prefix}-{kind}" for kind in ("PER", "ORG", "LOC", "MISC") for prefix in "BI")]
# Each precision, with the largest relative error of the loss and of the gradient that it may have.
PRECISIONS = {"fp32": (torch.float32, 2e-3), "bf16": (torch.bfloat16, 0.15), "fp16": (torch.float16, 0.05)}
WORDS = [a + b + c for a in string.ascii_lowercase for b in string.ascii_lowercase for c in string.ascii_lowercase]
Batch = dict[str, Tensor]


def sentences(count: int) -> list[list[str]]:
    """About as long as CoNLL-2003's."""
    chance = random.Random(count)
    return [chance.choices(WORDS, k=min(60, 1 + int(chance.expovariate(1 / 14)))) for _ in range(count)]


def batch_of(tokenizer: LocalCRFTokenizer, count: int, device: torch.device) -> Batch:
    """A word is one token, so both models can take the same labels."""
    batch = dict(tokenizer(sentences(count), is_split_into_words=True, padding=True, return_tensors="pt"))
    batch["labels"] = (batch["input_ids"] % 4 * 2 + 1).masked_fill(batch["word_index"] == 0, -100)
    return {name: tensor.to(device) for name, tensor in batch.items()}


def loss_of(model: torch.nn.Module, batch: Batch, precision: torch.dtype) -> Tensor:
    with torch.autocast(batch["labels"].device.type, precision, precision != torch.float32):
        return model(**batch).loss


def timed(job: Callable[[], object], device: torch.device) -> float:
    def whole() -> None:
        job()
        if device.type != "cpu":
            torch.accelerator.synchronize()

    whole()
    return seconds(whole, 3)


def check(model: torch.nn.Module, tokenizer: LocalCRFTokenizer, device: torch.device) -> bool:
    def loss_and_gradient(where: torch.device, precision: torch.dtype) -> tuple[Tensor, Tensor]:
        own = copy.deepcopy(model).to(where).eval()
        loss = loss_of(own, batch_of(tokenizer, 2, where), precision)
        gradients = torch.autograd.grad(1024 * loss, list(own.parameters()))  # Scaled, as in training with fp16.
        return loss.detach().cpu(), torch.cat([one.flatten().cpu() for one in gradients])

    expected = loss_and_gradient(torch.device("cpu"), torch.float32)
    good = True
    for name, (precision, limit) in PRECISIONS.items():
        pairs = zip(loss_and_gradient(device, precision), expected, strict=True)
        loss, gradient = (float((found - right).norm() / right.norm()) for found, right in pairs)
        good &= (close := loss <= limit and gradient <= limit)
        print(f"{name}: the loss is off by {loss:.1g}, the gradient by {gradient:.1g}: {'ok' if close else 'WRONG'}")
    return good


def time_chain(device: torch.device) -> None:
    lengths = torch.tensor(list(map(len, sentences(128))))
    emissions = torch.randn(128, int(lengths.max()), 26, device=device, requires_grad=True)
    transitions = torch.randn(26, 26, device=device)
    tags = torch.randint(26, emissions.shape[:2], device=device)

    def loss(backend: str) -> None:
        LinearChain(emissions, transitions, lengths, backend=backend).log_prob(tags).sum().backward()

    def viterbi(backend: str) -> None:
        LinearChain(emissions, transitions, lengths, backend=backend).viterbi()

    for job in (loss, viterbi):
        numba, own = (1000 * timed(partial(job, backend), device) for backend in ("numba", "torch"))
        print(f"The chain's {job.__name__}: numba {numba:.1f} ms, torch {own:.1f} ms: numba is {own / numba:.1f}x")


def time_steps(ours: torch.nn.Module, baseline: torch.nn.Module, batch: Batch, name: str) -> None:
    times = []
    device = batch["labels"].device
    for model, inputs in ((ours, batch), (baseline, {k: v for k, v in batch.items() if k != "word_index"})):
        optimizer = torch.optim.AdamW(model.train().parameters(), 0.0, fused=True)

        def step(model: torch.nn.Module, inputs: Batch, optimizer: torch.optim.Optimizer) -> None:
            loss_of(model, inputs, PRECISIONS[name][0]).backward()
            optimizer.step()
            optimizer.zero_grad()

        times.append(timed(partial(step, model, inputs, optimizer), device))
    size = len(batch["labels"])
    print(f"A step in {name} at batch {size}: {times[0]:.2f} s, softmax {times[1]:.2f} s: {times[0] / times[1]:.2f}x")


def time_tagging(tagger: Tagger, baseline: torch.nn.Module, folder: str, device: torch.device) -> None:
    texts = list(map(" ".join, sentences(64 if device.type == "cpu" else 2048)))
    peer = pipeline(
        "token-classification", baseline.eval(), tokenizer=folder, aggregation_strategy="first", device=device
    )
    sizes = (1, 4) if device.type == "cpu" else (16, 64, 256)
    best = min(timed(partial(peer, texts, batch_size=size), device) for size in sizes)
    own = timed(partial(tagger, texts), device)
    print(f"Tagging {len(texts)} texts: {own:.2f} s, the pipeline at its best batch {best:.2f} s: {best / own:.1f}x")


def main() -> None:
    arguments = argparse.ArgumentParser(description=__doc__)
    arguments.add_argument("--device", help="default: a GPU if there is one")
    device = choose_device(arguments.parse_args().device)
    print(hardware_of(device))
    logging.set_verbosity_error()
    logging.disable_progress_bar()
    torch.manual_seed(0)
    with tempfile.TemporaryDirectory() as folder:
        tokens = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *WORDS]
        BertTokenizer({token: index for index, token in enumerate(tokens)}).save_pretrained(folder)
        BertModel(BertConfig()).save_pretrained(folder)
        ours = LocalCRFForTokenClassification.from_encoder(Path(folder), LABELS, scheme="latent-word")
        tokenizer = LocalCRFTokenizer.from_encoder(folder)
        baseline = AutoModelForTokenClassification.from_pretrained(folder, id2label=dict(enumerate(LABELS))).to(device)
        good = check(ours, tokenizer, device)
        time_chain(device)
        ours.to(device)
        for name, size in [("fp32", 8)] if device.type == "cpu" else [("fp32", 32), ("bf16", 32), ("fp16", 32)]:
            time_steps(ours, baseline, batch_of(tokenizer, size, device), name)
        time_tagging(Tagger.from_model(ours, tokenizer), baseline, folder, device)
    sys.exit(not good)


if __name__ == "__main__":
    main()
