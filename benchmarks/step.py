"""A fine-tuning step with CRF⊗ and `latent-word`, beside the softmax model's: BERT-base on CoNLL-2003."""

import random
from functools import partial

import torch
from common import conll2003, parser, seconds
from softmax_peer import softmax_trainer

from localcrf import DataCollatorForLocalCRF, LocalCRFForTokenClassification, LocalCRFTokenizer
from localcrf.data.documents import sentences_of
from localcrf.training.data.splits import labels_of

NAME = "google-bert/bert-base-cased"
STEPS = 6


def step(model: torch.nn.Module, optimizer: torch.optim.Optimizer, batch: dict[str, torch.Tensor]) -> None:
    model(**batch).loss.backward()
    torch.nn.utils.clip_grad_norm_(model.parameters(), 1.0)
    optimizer.step()
    optimizer.zero_grad()


def main() -> None:
    documents = conll2003(parser(__doc__).parse_args(), "train")
    labels = labels_of(documents)
    sentences = random.Random(0).sample(sentences_of(documents), 32 * (STEPS + 1))
    peer = softmax_trainer(NAME, labels, sentences)
    tokenizer = LocalCRFTokenizer.from_encoder(NAME)
    ours = [
        {**tokenizer(one.words, is_split_into_words=True), "labels": list(map(labels.index, one.labels))}
        for one in sentences
    ]
    model = LocalCRFForTokenClassification.from_encoder(NAME, labels, scheme="latent-word")
    sides = [(model, DataCollatorForLocalCRF(tokenizer), ours), (peer.model, peer.data_collator, peer.train_dataset)]
    optimizers = [torch.optim.AdamW(own.train().parameters(), 5e-5, fused=True) for own, _, _ in sides]
    for size in (8, 32):
        times = torch.zeros(STEPS + 1, 2)
        for number in range(STEPS + 1):
            for side, (own, collate, data) in enumerate(sides):
                job = partial(step, own, optimizers[side], collate(data[number * size :][:size]))
                times[number, side] = seconds(job)
        mine, theirs = times[1:].mean(0).tolist()  # The first step warms up.
        print(f"Batch {size}: {mine:.2f} s against {theirs:.2f}: {mine / theirs:.2f}x", flush=True)


if __name__ == "__main__":
    main()
