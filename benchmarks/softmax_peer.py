"""The peer in training: `AutoModelForTokenClassification`, set up as `run_ner.py` does it."""

import tempfile
from collections.abc import Sequence
from typing import Any

import torch
from transformers import (
    AutoModelForTokenClassification,
    AutoTokenizer,
    BatchEncoding,
    DataCollatorForTokenClassification,
    TokenizersBackend,
    Trainer,
    TrainingArguments,
    set_seed,
)

from localcrf.data.documents import Sentence
from localcrf.windows import length_batches


def _tokens(tokenizer: TokenizersBackend, sentence: Sentence) -> tuple[BatchEncoding, list[int | None]]:
    """The model's input, and for each token the word that it starts, if any."""
    tokens = tokenizer(sentence.words, is_split_into_words=True, truncation=True)
    words = tokens.word_ids()
    return tokens, [None if word == before else word for before, word in zip([None, *words], words, strict=False)]


def _example(tokenizer: TokenizersBackend, sentence: Sentence, labels: Sequence[str]) -> dict[str, list[int]]:
    tokens, starts = _tokens(tokenizer, sentence)
    return {**tokens, "labels": [-100 if word is None else labels.index(sentence.labels[word]) for word in starts]}


def softmax_trainer(name: str, labels: Sequence[str], train: Sequence[Sentence], **options: Any) -> Trainer:
    set_seed(42)
    tokenizer = AutoTokenizer.from_pretrained(name, add_prefix_space=True)
    return Trainer(
        AutoModelForTokenClassification.from_pretrained(name, num_labels=len(labels)),
        TrainingArguments(tempfile.gettempdir(), save_strategy="no", use_cpu=True, disable_tqdm=True, **options),
        DataCollatorForTokenClassification(tokenizer),
        [_example(tokenizer, sentence, labels) for sentence in train],
        processing_class=tokenizer,
    )


def predicted(trainer: Trainer, sentences: Sequence[Sentence], labels: Sequence[str]) -> list[Sentence]:
    """Each word gets the best label of its first token; one that has no token gets `O`."""
    best: dict[int, list[int]] = {}
    encoded = [_tokens(trainer.processing_class, one) for one in sentences]
    model = trainer.model.eval()
    for batch in length_batches([len(starts) for _, starts in encoded], 1024):  # Of like length, to be fair in time.
        inputs = trainer.processing_class.pad([dict(encoded[index][0]) for index in batch], return_tensors="pt")
        with torch.no_grad():
            best |= dict(zip(batch, model(**inputs).logits.argmax(-1).tolist(), strict=True))
    answers = []
    for sentence, (_, starts), ids in zip(sentences, encoded, map(best.__getitem__, range(len(best))), strict=True):
        found = {word: labels[index] for word, index in zip(starts, ids, strict=False)}
        answers.append(Sentence(sentence.words, [found.get(word, "O") for word in range(len(sentence.words))]))
    return answers
