"""A run's raw text, and the partial annotation that a list of names or some patterns give it."""

import logging
from collections.abc import Sequence
from dataclasses import replace

from ...data.documents import Coverage, Document, Sentence, cut_by, sentences_of
from ...data.formats.contract import ReadOptions, Unread
from ...data.marks import Mark, in_characters
from ...data.reading import entries, stream_documents
from ...inference.constraints import Rules, rule_matches
from ...inference.gazetteer import Gazetteer
from ...inference.patterns import Patterns
from ...schemes import UNKNOWN, labels_from_spans, outermost
from ..options.flags import DataFlags

logger = logging.getLogger(__name__)


def text_key(sentence: Sentence) -> str:
    return "".join(sentence.words)  # The same under any word rule.


def read_unlabelled(data: DataFlags, annotated: Sequence[Document]) -> list[Document]:
    """Read the unlabelled texts, without those that are among the `annotated` ones."""
    if not data.unlabeled_file:
        return []
    unread = Unread()
    options = ReadOptions(encoding=data.encoding, word_column=data.text_column_name, tagged=False, unit=data.unit)
    options = replace(options, document_unit="paragraph", unread=unread, skips_unread=True)
    known = set(map(text_key, sentences_of(annotated)))
    documents = []
    repeated = 0
    for name in data.unlabeled_file:
        for document in stream_documents(entries(data.locate(name), options)):
            texts = [one for one in document.sentences if one.words]
            new = [one.relabelled([UNKNOWN] * len(one.words), False) for one in texts if text_key(one) not in known]
            documents += [replace(document, sentences=new)] * bool(new)
            repeated += len(texts) - len(new)
    unread.report()
    if unread.files and not (documents or repeated):
        raise ValueError("No file of --unlabeled_file could be read; the warnings say why.")
    if repeated:
        logger.info("Leaving out %s unlabelled text(s) that are in the training, dev or test data.", f"{repeated:,}")
    if not documents:
        raise ValueError("--unlabeled_file has no text beyond that of the training, dev and test data.")
    return documents


def rules_for(data: DataFlags, types: Sequence[str], word_rule: str) -> Rules:
    names = patterns = None
    if data.gazetteer:
        names = Gazetteer(data.locate(data.gazetteer), types, word_rule, data.encoding, data.gazetteer_ignore_case)
        names.refuse_ambiguity()
    if data.patterns:
        patterns = Patterns(data.locate(data.patterns), types, data.encoding)
    return Rules(gazetteer=names, patterns=patterns)


def matched(documents: Sequence[Document], rules: Rules, word_rule: str) -> list[Document]:
    """Each match is a span. Any other word may be part of a name that the rules missed, or of another type."""
    coverage = Coverage(frozenset(rules.own_types), incomplete=True)

    def marked(sentence: Sentence) -> Sentence:
        spans = outermost((span for span, _ in rule_matches(sentence, rules)), len(sentence.words))[0]
        offsets = sentence.offsets
        if sentence.raw and sentence.raw.rule:  # It may yet be cut by another rule.
            marks = [Mark(*in_characters(span, sentence.text, offsets)) for span in spans]
            return replace(Sentence.from_text(sentence.text, marks, word_rule), coverage=coverage)
        return replace(sentence, labels=labels_from_spans(spans, len(sentence.words)), coverage=coverage)

    found = [replace(one, sentences=list(map(marked, cut_by(one, word_rule).sentences))) for one in documents]
    types = [span.type for sentence in sentences_of(found) for span in sentence.spans]
    if not types:
        raise ValueError("No name or pattern matches the unlabelled text; for names, try --gazetteer_ignore_case.")
    if absent := [kind for kind in coverage.types or () if kind not in types]:
        logger.warning("Nothing in the unlabelled text matches the type(s) %s.", ", ".join(sorted(absent)))
    logger.info("The rules mark %s spans in the unlabelled text.", f"{len(types):,}")
    return found
