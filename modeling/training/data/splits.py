"""The training, dev and test documents of a run."""

import logging
import random
from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import NamedTuple

from ...data.documents import Corpus, Coverage, Document, Sentence, sentences_of
from ...data.formats.contract import ReadOptions
from ...data.inputs import Data, read_data, with_documents
from ...data.layers import in_layer, joined_layers
from ...data.passages import group
from ...data.problems import DataError, quote
from ...data.reading import warn_about
from ...data.tag_spellings import as_bio_labels
from ...data.word_choice import fitting_rule
from ...schemes import complete_labels, plain_tags
from ...tagger_settings import HubOptions
from ..options.flags import DataFlags
from .unlabelled_text import matched, read_unlabelled, rules_for
from .weak_labels import warn_of_model_labels, weak_documents

logger = logging.getLogger(__name__)

_SPLIT_NAMES = ("train",), ("validation", "dev", "valid", "val"), ("test",)
ENOUGH_UNITS = 20


class Splits(NamedTuple):
    train: list[Document]
    dev: list[Document]
    test: list[Document]
    dev_was_held_out: bool = False
    weak: Sequence[Document] = ()  # More training data, which is trusted less.
    dev_is_weak: bool = False  # There are only weak labels, so a score is agreement with them.
    unlabelled: Sequence[Document] = ()  # For the teachers.
    matched: Sequence[Document] = ()  # Unlabelled text that rules have marked.
    tag_names: Sequence[str] = ()  # The user's names for the ids of the training data's tags.

    @property
    def marked(self) -> list[Document]:
        """The training text that has spans before any teacher reads it."""
        return [*self.train, *self.weak, *self.matched]

    @property
    def text(self) -> list[Document]:
        """What the model's words and settings are fitted to."""
        return self.marked or list(self.unlabelled)

    @property
    def known(self) -> list[Document]:
        """Whose types the model gets."""
        return self.marked + self.dev if self.dev_was_held_out else self.marked


class GivenData(NamedTuple):
    """Data in memory, which takes the place of the files that flags or recipes name."""

    train: "Data | None" = None
    dev: "Data | None" = None
    test: "Data | None" = None
    weak: "Data | None" = None


FROM_FLAGS = GivenData()


def dataset_splits(dataset: Mapping[str, Data]) -> GivenData:
    return GivenData(*(next((dataset[name] for name in names if name in dataset), None) for names in _SPLIT_NAMES))


def shuffled_units(documents: Sequence[Document], seed: int = 0) -> list[Document]:
    """The largest parts of a corpus of which there are enough to divide: documents, passages or sentences."""
    units = list(documents)
    if len(units) < ENOUGH_UNITS:
        units = [replace(document, sentences=run) for document in documents for run in group(document.sentences, 500)]
    if len(units) < 10 * ENOUGH_UNITS and len(documents) < ENOUGH_UNITS:
        units = [replace(document, sentences=[sentence]) for document in documents for sentence in document.sentences]
    random.Random(seed).shuffle(units)
    return units


def divide(documents: Sequence[Document], held: set[int]) -> tuple[list[Document], list[Document]]:
    """The documents without, and with only, the sentences whose `id` is in `held`."""
    parts: tuple[list[Document], list[Document]] = [], []
    for document in documents:
        for part, wanted in zip(parts, (False, True), strict=True):
            if sentences := [sentence for sentence in document.sentences if (id(sentence) in held) == wanted]:
                part.append(replace(document, sentences=sentences))
    return parts


def fold(documents: Sequence[Document], index: int, folds: int, seed: int = 0) -> tuple[list[Document], list[Document]]:
    """The rest of a corpus, and its fold `index` of `folds`."""
    units = shuffled_units(documents, seed)
    if not 0 <= index < folds or not 2 <= folds <= len(units):
        raise ValueError(f"There can be 2 to {len(units)} folds, numbered from 0, but this is fold {index} of {folds}.")
    return divide(documents, set(map(id, sentences_of(units[index::folds]))))


def _hold_out(documents: Sequence[Document], share: float, seed: int) -> tuple[list[Document], list[Document]]:
    sentences = sentences_of(shuffled_units(documents, seed))
    count = int(share) if share >= 1 else min(len(sentences) - 1, max(round(share * len(sentences)), share > 0))
    if count >= len(sentences):
        raise ValueError(f"--validation_split {share:g} leaves none of the {len(sentences)} sentences to train on.")
    return divide(documents, set(map(id, sentences[:count])))


def with_dev(splits: Splits, share: float, seed: int) -> Splits:
    """Holds out dev data if there is none. Weak labels serve only where there are no others."""
    if splits.dev or not share:
        return splits
    if splits.train:
        train, dev = _hold_out(splits.train, share, seed)
        logger.info("Holding out %d training sentences as dev data.", len(sentences_of(dev)))
        return splits._replace(train=train, dev=dev, dev_was_held_out=True)
    if not splits.weak or splits.test:
        return splits
    weak, dev = _hold_out(splits.weak, share, seed)
    logger.warning("There are only weak labels, so the dev score is agreement with them, and not accuracy.")
    dev = [replace(one, sentences=[replace(own, coverage=None) for own in one.sentences]) for one in dev]
    return splits._replace(weak=weak, dev=dev, dev_was_held_out=True, dev_is_weak=True)


def _coverage(path: str, data: DataFlags, training: bool) -> Coverage | None:
    def is_it(name: str) -> bool:
        return name == Path(path).name or data.locate(name).resolve() == Path(path).resolve()

    covered = [types for name, _, types in (one.rpartition("=") for one in data.covers or ()) if is_it(name)]
    types = frozenset(kind.strip() for kinds in covered for kind in kinds.split(",")) if covered else None
    incomplete = any(map(is_it, data.incomplete)) if data.incomplete else data.incomplete is not None and training
    return Coverage(types, incomplete) if covered or incomplete else None


def _declare(corpus: Corpus, name: str, coverage: Coverage | None) -> Corpus:
    warn_about(corpus, name)
    if coverage and corpus.scheme == "plain":
        raise ValueError(
            f"{name} has plain tags, so --covers and --incomplete do not apply; mark unknown words with ?."
        )
    for sentence in sentences_of(corpus):
        sentence.coverage = coverage or sentence.coverage
        if coverage and coverage.types and (others := {span.type for span in sentence.spans} - coverage.types):
            raise DataError(name, sentence.line_of(0), f"the type {quote(min(others))} is not in its --covers.")
    return corpus


def _load_dataset(data: DataFlags, hub: HubOptions) -> GivenData:
    import datasets

    name = str(data.dataset_name)
    try:
        if Path(name, "dataset_dict.json").is_file() or Path(name, "state.json").is_file():
            loaded = datasets.load_from_disk(name)
        else:
            loaded = datasets.load_dataset(name, data.dataset_config_name, **hub)
    except (datasets.exceptions.DatasetsError, OSError, RuntimeError) as error:
        raise ValueError(f"Cannot load the data set {name!r}: {error}") from None
    return dataset_splits(loaded) if isinstance(loaded, dict) else GivenData(loaded)


def _first_sentences(documents: list[Document], count: int | None) -> list[Document]:
    wanted = [sentence for sentence in sentences_of(documents) if sentence.words][:count]
    return divide(documents, set(map(id, wanted)))[1]


def _read(source: Data, name: str, options: ReadOptions, layers: Sequence[str], coverage: Coverage | None) -> Corpus:
    def in_one(layer: str) -> Corpus:
        """The coverage is of the first layer."""
        return _declare(
            read_data(source, name, replace(options, tag_column=layer)), name, coverage if layer == layers[0] else None
        )

    if layers[1:]:
        return joined_layers(in_one, layers, name)
    corpus = _declare(read_data(source, name, options), name, coverage)
    if not any(sentence.annotated for sentence in sentences_of(corpus)):
        raise ValueError(f"{name}: there are no labelled examples; see what `localcrf inspect` makes of it.")
    return corpus


def _settle_plain(sentences: Sequence[Sentence]) -> None:
    """Words that nobody has annotated go with either kind."""
    kinds = {sentence.plain for sentence in sentences if sentence.annotated}
    if len(kinds) > 1:
        raise ValueError("Some files have plain tags and some have spans; is --label_column_name right for them all?")
    for sentence in sentences:
        sentence.plain = True in kinds


def _check_named_files(data: DataFlags, known: Sequence[str]) -> None:
    for name in [*(data.incomplete or ()), *(one.rpartition("=")[0] for one in data.covers or ())]:
        if not any(_coverage(path, replace(data, incomplete=[name], covers=None), False) for path in known if path):
            raise ValueError(
                f"{name!r} is none of this run's files; write --incomplete FILE or --covers FILE=TYPE,TYPE."
            )


def _corpora(data: DataFlags, hub: HubOptions, given: GivenData) -> list[list[Corpus]]:
    """Read the training, the dev, the test and the weak data."""
    files = data.train_file, data.validation_file, data.test_file, data.weak_train_file
    paths = [[str(data.locate(name)) for name in names or ()] for names in files]
    _check_named_files(data, [path for own in paths for path in own] + [data.dataset_name or ""])
    dataset = _load_dataset(data, hub) if data.dataset_name else GivenData()
    layers = data.label_column_name or []
    found = []
    for split, own, in_memory, loaded in zip(GivenData._fields, paths, given, dataset, strict=True):
        own, options = with_documents(own, data.read_options())
        # Each has the name that --covers knows it by, and the one for messages.
        sources: list[tuple[Data, str, str]] = [(path, path, path) for path in own]
        if in_memory is not None:
            sources = [(in_memory, "", f"the {split} data")]
        elif not sources and loaded is not None:
            sources = [(loaded, str(data.dataset_name), f"{data.dataset_name} ({split})")]
        training = split == "train"
        found.append(
            [_read(one, name, options, layers, _coverage(path, data, training)) for one, path, name in sources]
        )
    return found


def _marked_by_rules(data: DataFlags, unlabelled: Sequence[Document], annotated: Sequence[Sentence]) -> list[Document]:
    if annotated and annotated[0].plain:
        raise ValueError("--gazetteer and --patterns mark spans, and the annotated data has plain tags.")
    types = sorted({span.type for one in annotated for span in one.spans})
    rule = fitting_rule(sentences_of(unlabelled))
    return matched(unlabelled, rules_for(data, types, rule), rule)


def read_splits(data: DataFlags, seed: int, hub: HubOptions, given: GivenData = FROM_FLAGS) -> Splits:
    """Read the splits as they are given: no dev data is held out yet."""
    corpora = _corpora(data, hub, given)
    tag_names = next((corpus.tag_names for corpus in corpora[0] if corpus.tag_names), ())
    limits = (data.max_train_samples, data.max_eval_samples, data.max_predict_samples, None)
    train, dev, test, weak = map(_first_sentences, (list(chain(*own)) for own in corpora), limits)
    has_rules = bool(data.gazetteer or data.patterns)
    if not (train or weak or data.types) and not (data.unlabeled_file and (data.teacher or has_rules)):
        raise ValueError(
            "There are no training examples; give --train_file, or --dataset_name with a train split. "
            "With no labels, give --types, or --unlabeled_file and a --teacher, a --gazetteer or --patterns."
        )
    for layer in data.label_column_name or [None]:  # type: ignore[list-item]
        _settle_plain(sentences_of(in_layer(train + dev + test + weak, layer)))
    if data.folds:
        train, test = fold(train, data.fold, data.folds, seed)
    warn_of_model_labels({"training": train, "dev": dev, "test": test})
    unlabelled = read_unlabelled(data, train + dev + test)
    splits = Splits(train, dev, test, weak=weak and weak_documents(weak, train, dev + test), tag_names=tag_names)
    if data.teacher or not has_rules:
        return splits._replace(unlabelled=unlabelled)
    return splits._replace(matched=_marked_by_rules(data, unlabelled, sentences_of(train + dev + test)))


def labels_of(documents: Sequence[Document]) -> list[str]:
    """A model's labels for these documents."""
    sentences = sentences_of(documents)
    types = sorted({span.type for sentence in sentences for span in sentence.spans})
    if not types:
        raise ValueError("The training data marks no span at all; is --label_column_name the right column?")
    return complete_labels(types if sentences[0].plain else ["O", *(f"{p}-{kind}" for kind in types for p in "BI")])


def with_ids_of(tag_names: Sequence[str], labels: Sequence[str]) -> list[str]:
    """`labels`, after the user's own in the order of their ids. Those of BILOU or IOBES keep only their order."""
    own = list(tag_names) if plain_tags(labels) else as_bio_labels(tag_names)
    return complete_labels(list(dict.fromkeys([*own, *labels])))
