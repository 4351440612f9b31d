"""The data of a training run. It is apart from common.py, which imports no torch."""

from localcrf.data.documents import Sentence, sentences_of
from localcrf.training.data.splits import read_splits, with_dev
from localcrf.training.options.run_options import Options


def splits_of(options: Options) -> list[list[Sentence]]:
    """A run's training, dev and test sentences."""
    splits = with_dev(read_splits(options.data, 0, {}), options.data.validation_split, 0)
    return list(map(sentences_of, splits[:3]))
