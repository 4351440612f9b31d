"""The peer in training: `AutoModelForTokenClassification`, set up as `run_ner.py` does it."""

import tempfile
from collections.abc import Sequence
from typing import Any

from transformers import (
    AutoModelForTokenClassification,
    AutoTokenizer,
    DataCollatorForTokenClassification,
    Trainer,
    TrainingArguments,
    set_seed,
)

from localcrf.data.documents import Sentence


def examples(tokenizer: Any, sentences: Sequence[Sentence], labels: Sequence[str]) -> list[dict[str, list[int]]]:
    """A word's first piece has its label."""
    made = []
    for sentence in sentences:
        pieces = tokenizer(sentence.words, is_split_into_words=True, truncation=True)
        words = pieces.word_ids()
        ids = [
            -100 if word in (None, before) else labels.index(sentence.labels[word])
            for before, word in zip([None, *words], words, strict=False)
        ]
        made.append({**pieces, "labels": ids})
    return made


def stock_trainer(name: str, labels: Sequence[str], train: Sequence[Sentence], **options: Any) -> Any:
    set_seed(42)
    tokenizer = AutoTokenizer.from_pretrained(name, add_prefix_space=True)
    return Trainer(
        AutoModelForTokenClassification.from_pretrained(name, num_labels=len(labels)),
        TrainingArguments(tempfile.gettempdir(), save_strategy="no", use_cpu=True, disable_tqdm=True, **options),
        DataCollatorForTokenClassification(tokenizer),
        examples(tokenizer, train, labels),
        processing_class=tokenizer,
    )
