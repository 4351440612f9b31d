"""Cross-validation in the place of held-out dev data: when a run does that, and the folds."""

from collections.abc import Iterator, Sequence
from itertools import chain, compress
from typing import NamedTuple

from ...data.documents import Document, sentences_of
from ...data.passages import Passage, words_of
from ...scoring.leaks import warn_of_few_spans, warn_of_shared_documents
from ...storage.fingerprints import of_values
from ..options.run_options import Options
from .splits import ENOUGH_UNITS, Splits

_ENOUGH_SPANS = 500
# Each of these asks for dev data while the model trains, or has teachers that might have seen the folds.
_NEED_DEV = {
    *("validation_split", "eval_strategy", "eval_steps", "early_stopping_patience", "metric_for_best_model"),
    *("load_best_model_at_end", "unlabeled_file", "teacher"),
}


class Fold(NamedTuple):
    passages: list[Passage]  # For a head to train on.
    documents: list[Document]  # For it to be scored on.


def cross_validates(options: Options, splits: Splits) -> bool:
    """Whether folds take the place of dev data. Nothing has been held out of `splits` yet."""
    sentences = sentences_of(splits.train)
    asked = options.data.validation_folds > 1
    needs_dev = options.self_taught or any(options.given.get(name) not in (None, False, "") for name in _NEED_DEV)
    has_whole_labels = not any(one.coverage and one.coverage.incomplete for one in sentences)
    can = options.data.validation_split > 0 and has_whole_labels and len(sentences) > 1
    return asked and can and not (splits.dev or needs_dev)


def warn_of_folds(train: Sequence[Document]) -> None:
    warn_of_few_spans(train, "the cross-validation")
    if len(train) < min(ENOUGH_UNITS, len(sentences_of(train))):
        warn_of_shared_documents("the cross-validation")


def folds_of(documents: Sequence[Fold], count: int, seed: int) -> Iterator[Fold]:
    """Divide documents, each given with its passages. Equal texts stay together.

    A document stays whole if there are enough of them, or if it is a row of a sheet. The series ends once the folds
    have enough spans between them, which a large corpus has in the first.
    """
    units = []
    for passages, (document,) in (one for one in documents if one.passages):
        parts = [passages] if len(documents) >= ENOUGH_UNITS or document.cells else [[one] for one in passages]
        units += [Fold(own, [document if document.cells else Document(list(chain(*own)))]) for own in parts]
    keys = [of_values(seed, list(map(words_of, unit.passages))) for unit in units]
    numbers = {key: rank % count for rank, key in enumerate(sorted(set(keys)))}
    spans = 0
    for number in range(min(count, len(numbers)) if len(numbers) > 1 else 0):
        is_inside = [numbers[key] == number for key in keys]
        rest = [
            passage for unit, inside in zip(units, is_inside, strict=True) if not inside for passage in unit.passages
        ]
        own = [unit.documents[0] for unit in compress(units, is_inside)]
        yield Fold(rest, own)
        spans += sum(len(one.cells) or sum(len(part.spans) for part in one.sentences) for one in own)
        if spans >= _ENOUGH_SPANS:
            return
