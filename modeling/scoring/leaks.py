"""Why a score on some data may say little about new text."""

import logging
from collections.abc import Sequence

from ..data.documents import Document, sentences_of

logger = logging.getLogger(__name__)

_FEW_SPANS = 100
_NOTICEABLE = 0.05  # Of the spans. Short sentences recur in any corpus.


def warn_of_few_spans(scored: Sequence[Document], name: str) -> None:
    spans = sum(len(one.spans) for one in sentences_of(scored))
    if scored and spans < _FEW_SPANS:
        logger.warning("There are only %d spans in %s, so its score is rough; see its interval.", spans, name)


def warn_of_shared_documents(name: str) -> None:
    logger.warning(
        "The sentences of %s come from the same documents or files as the training data. If names recur within "
        "those, new documents will score lower; set whole ones aside to find out.",
        name,
    )


def warn_of_leaks(scored: Sequence[Document], train: Sequence[Document], name: str, divided: bool = False) -> None:
    """`divided` says that both are parts of one corpus, so that equal places mean the same document."""
    sentences = sentences_of(scored)
    spans = sum(len(one.spans) for one in sentences)
    warn_of_few_spans(scored, name)
    texts = {tuple(one.words) for one in sentences_of(train)}
    repeated = [one for one in sentences if tuple(one.words) in texts]
    if sum(len(one.spans) for one in repeated) > _NOTICEABLE * spans:
        shown = "%d of the %d sentences in %s are also in the training data, so its score is too high."
        logger.warning(shown, len(repeated), len(sentences), name)
    places = {(one.source, one.number) for one in train} if divided else set()
    shared = [one for one in scored if (one.source, one.number) in places]
    if 2 * len(sentences_of(shared)) > len(sentences):
        warn_of_shared_documents(name)
