"""Labels that a model or rules made: which of them a run trains on, and how often they are wrong."""

import logging
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace

from ...data.documents import Coverage, Document, ErrorRates, Sentence, sentences_of
from ...data.passages import Passage
from ...schemes import UNKNOWN
from ...scoring.metrics import compare
from .unlabelled_text import text_key

logger = logging.getLogger(__name__)

_USUAL_SPANS = 20  # The usual error rates count for as much as so many spans that both files have.


def is_weak(passage: Passage) -> bool:
    return any(one.coverage and one.coverage.errors for one in passage)


def labelling_models(documents: Sequence[Document]) -> list[str]:
    return sorted({one.labelled_by for one in sentences_of(documents) if one.labelled_by})


def warn_of_model_labels(splits: Mapping[str, Sequence[Document]]) -> None:
    for name, documents in splits.items():
        if models := labelling_models(documents):
            shown = "The %s data was labelled by %s, yet is taken as true; give such a file as --weak_train_file."
            logger.warning(shown, name, ", ".join(models))


def _types(sentences: Sequence[Sentence]) -> set[str]:
    return {span.type for one in sentences for span in one.spans}


def _respelt(sentence: Sentence, spellings: Mapping[str, str]) -> Sentence:
    """`spellings` has the true labels' types, by their lower case."""
    prefix = 0 if sentence.plain else len("B-")
    labels = [one[:prefix] + spellings.get(one[prefix:].casefold(), one[prefix:]) for one in sentence.labels]
    return replace(sentence, labels=labels)


def error_rates(pairs: Sequence[tuple[Sentence, Sentence]], types: set[str]) -> ErrorRates:
    """From texts with their true and their weak labels, for the true spans of `types`."""
    fates: Counter[str] = Counter()
    for true, weak in pairs:
        both = compare(true, weak)
        for span in both.truths if UNKNOWN not in weak.labels else ():
            near = {one[:2]: one.type for one in both.all_guesses if one.start < span.end and span.start < one.end}
            placed = "right" if near.get(span[:2]) == span.type else "mistyped" if span[:2] in near else "shifted"
            fates[placed if near else "missed"] += span.type in types
    usual = ErrorRates()._asdict()
    rates = ErrorRates(*((fates[name] + _USUAL_SPANS * usual[name]) / (fates.total() + _USUAL_SPANS) for name in usual))
    if fates.total():
        shown = "Of %d true spans in texts that have both kinds of label, the weak ones miss %d and get %d right."
        logger.info(shown, fates.total(), fates["missed"], fates["right"])
    return rates


def _check_types(weak: set[str], true: set[str]) -> None:
    if true and weak.isdisjoint(true):
        lists = (", ".join(sorted(own)) or "none" for own in (weak, true))
        raise ValueError("The weak labels' types are {}, and the true ones' are {}; name them alike.".format(*lists))
    if true and (others := weak - true):
        logger.warning("Only the weak labels have the type(s) %s.", ", ".join(sorted(others)))


def weak_documents(weak: Sequence[Document], train: Sequence[Document], scored: Sequence[Document]) -> list[Document]:
    """With their error rates, and without the texts that have true labels. They say nothing of types that they lack."""
    true_types = _types(sentences_of(train or scored))
    spellings = {kind.casefold(): kind for kind in true_types - _types(sentences_of(weak))}
    weak = [replace(one, sentences=[_respelt(own, spellings) for own in one.sentences]) for one in weak]
    sentences = sentences_of(weak)
    types = _types(sentences)
    _check_types(types, true_types if train else set())

    true = {text_key(one): one for one in sentences_of(train) if not (one.coverage and one.coverage.incomplete)}
    errors = error_rates([(true[text_key(one)], one) for one in sentences if text_key(one) in true], types)
    taken = set(map(text_key, sentences_of([*train, *scored])))
    if repeated := sum(text_key(one) in taken for one in sentences):
        logger.info("Leaving out the weak labels of %s text(s) in the training, dev or test data.", f"{repeated:,}")
    usual = Coverage(frozenset(types), errors=errors)

    def weakly(one: Sentence) -> Sentence:
        return replace(one, coverage=usual._replace(types=(one.coverage and one.coverage.types) or usual.types))

    kept = (
        (one, [weakly(own) for own in one.sentences if own.annotated and text_key(own) not in taken]) for one in weak
    )
    return [replace(document, sentences=own) for document, own in kept if own]
