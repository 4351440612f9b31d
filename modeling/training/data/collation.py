"""Examples → a batch for the model."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor
from transformers import TokenizersBackend

from ...alignment import IGNORE

_PADDED_HERE: dict[str, tuple[int, type]] = dict.fromkeys(("labels", "later_tiers"), (IGNORE, np.int64))
_PADDED_HERE |= dict.fromkeys(("unknown_weights", "teacher_states", "teacher_transitions"), (0, np.float32))


def padded_targets(examples: Sequence[Mapping[str, Any]]) -> dict[str, Tensor]:
    batch = {}
    for key, (filler, dtype) in _PADDED_HERE.items():
        rows = {row: np.asarray(example[key]) for row, example in enumerate(examples) if key in example}
        if rows:
            first = next(iter(rows.values()))
            width = len(first) if key == "teacher_transitions" else max(len(example["labels"]) for example in examples)
            padded: np.ndarray = np.full((len(examples), width, *first.shape[1:]), filler, dtype)
            for row, values in rows.items():
                padded[row, : len(values)] = values
            batch[key] = torch.from_numpy(padded)
    return batch


@dataclass
class DataCollatorForLocalCRF:
    """Pads the tokenizer's output, and `labels` that are aligned with words or with tokens.

    Args:
        tokenizer: the one that made the examples.

    >>> from localcrf import LocalCRFTokenizer
    >>> tokenizer = LocalCRFTokenizer.from_encoder("distilbert/distilbert-base-cased")
    >>> rows = [(["Mara", "Voss"], [1, 2]), (["Hello"], [0])]
    >>> examples = [{**tokenizer(words, is_split_into_words=True), "labels": labels} for words, labels in rows]
    >>> DataCollatorForLocalCRF(tokenizer)(examples)["labels"].tolist()
    [[1, 2], [0, -100]]
    """

    tokenizer: TokenizersBackend

    def __call__(self, examples: Sequence[Mapping[str, Any]]) -> dict[str, Tensor]:
        batch = {}
        if "word_features" in examples[0]:
            batch["word_counts"] = torch.tensor([len(example["word_features"]) for example in examples])
            batch["word_features"] = torch.cat([example["word_features"] for example in examples])
        else:
            keys = [key for key in examples[0] if key not in _PADDED_HERE]
            inputs = {key: [example[key] for example in examples] for key in keys}
            batch.update(self.tokenizer.pad(inputs, padding_side="right", return_tensors="pt"))
        return batch | padded_targets(examples)
