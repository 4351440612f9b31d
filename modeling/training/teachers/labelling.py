"""The teachers label a run's unlabelled text, and more text that is made from it."""

import logging
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import chain, islice

from tqdm.auto import tqdm

from ...data.documents import Document, Sentence, sentences_of
from ...data.passages import Passage, runs, sections
from ...data.sentence_ends import shortened
from ...data.soft_labels import SoftLabels
from ...inference.backends.pytorch import TorchBackend
from ...inference.predictor import BLOCK_WORDS, Predictor, words_in
from ...modeling_localcrf import LocalCRFPreTrainedModel
from ...schemes import UNKNOWN
from ...tokenization_localcrf import LocalCRFTokenizer
from ..data.examples import training_passages
from ..data.soft_targets import TaughtSentence
from ..data.splits import Splits
from ..data.unlabelled_text import rules_for
from ..options.flags import DataFlags
from .swapping import swapped
from .teacher import Teacher

logger = logging.getLogger(__name__)

_SURE = 0.8
_WORD_DROPOUT = 0.2
_DROPOUT = 0.5
_ENOUGH_WORDS = 50_000  # By default, swapping makes the text up to so much.
_MOST_COPIES = 5  # Of the given text, for that.


class _Labeller:
    def __init__(
        self,
        teachers: Sequence[Teacher],
        model: LocalCRFPreTrainedModel,
        tokenizer: LocalCRFTokenizer,
        self_taught: bool,
    ) -> None:
        self.self_taught = self_taught
        self.teachers = teachers
        self.student = Predictor(TorchBackend(model, tokenizer))
        self.keep_features = model.is_frozen  # The student may need the same ones.
        self.rules = [
            rules_for(one.options.data, one.label_set.types, tokenizer.word_rule).checked(one.label_set)
            for one in teachers
        ]
        for teacher, rules in zip(teachers, self.rules, strict=True):
            if lacking := [kind for kind in rules.own_types if kind not in teacher.label_set.types]:
                raise ValueError(f"The teacher {teacher.name} lacks the rules' type {lacking[0]}; leave one out.")

    def _passages(self, document: Document) -> list[Passage]:
        """Cut as the student will cut such text, and then only words, so that no teacher cuts them again."""
        model = self.student.model
        cut = (shortened(passage) for passage in self.student.passages([document]))
        bare = Document([one.part(0, len(one.words)) for passage in cut for one in passage])
        return training_passages([bare], model.config, self.student.tokenizer.word_rule, model.needs_pos)

    def _labelled(self, block: Sequence[Document]) -> Iterator[Sentence]:
        student = self.student.label_set
        done = 0
        mean = SoftLabels.mean(
            [
                teacher.soft_labels(block, rules, self.keep_features).relabelled(teacher.ids_in(student))
                for teacher, rules in zip(self.teachers, self.rules, strict=True)
            ]
        )
        for sentence in sentences_of(block):
            size = len(sentence.words)
            soft = mean.part(done, done + size)
            shares = soft.pairs(size, len(student.labels)).sum(1)
            labels = [student.labels[index] for index in shares.argmax(1)]
            done += size
            if self.self_taught:  # A student of teachers like itself would only copy them, if it got all their labels.
                sure = [one if share > _SURE else UNKNOWN for one, share in zip(labels, shares.max(1), strict=True)]
                yield replace(sentence, labels=sure, plain=student.plain)
            else:
                yield TaughtSentence(sentence.words, labels, student.plain, sentence.pos, soft=soft)

    def taught(self, documents: Sequence[Document], what: str) -> tuple[list[Passage], list[Document]]:
        """Return the student's passages with their labels, and the same sentences as the teachers read them."""
        groups = [self._passages(part) for document in documents for part in sections(document)]
        if self.student.model.config.context == "document":
            groups = [[passage] for group in groups for passage in group]
        read = [Document([one for passage in group for one in passage]) for group in groups if group]
        if read:
            logger.info("Labelling %s words of %s text.", f"{sum(map(words_in, read)):,}", what)
        blocks = tqdm(list(runs(read, words_in, BLOCK_WORDS)), "Teacher's labels", unit="block", disable=None)
        labelled = iter([sentence for block in blocks for sentence in self._labelled(block)])
        groups = [[list(islice(labelled, len(passage))) for passage in group] for group in groups if group]
        return list(chain(*groups)), [Document(list(chain(*group))) for group in groups]


def _sources(gold: Sequence[Document]) -> list[Document]:
    """A file that marks no documents is one long one, in which a name should not always get the same stand-in."""
    parts = (runs(shortened(one.sentences), lambda sentence: len(sentence.words), 500) for one in gold)
    return [Document(part) for own in parts for part in own]


def words_to_swap(data: DataFlags, words: int) -> int:
    """Return how many words to make by swapping names, for a run that has so many of its own."""
    by_default = max(min(_ENOUGH_WORDS - words, _MOST_COPIES * words), 0)
    return 0 if not data.teacher else by_default if data.swapped_words is None else data.swapped_words


def taught_passages(
    teachers: Sequence[Teacher],
    model: LocalCRFPreTrainedModel,
    tokenizer: LocalCRFTokenizer,
    splits: Splits,
    swapped_words: int,
    self_taught: bool,
) -> list[Passage]:
    """Label the unlabelled text, and more that is made from it and from the training data."""
    labeller = _Labeller(teachers, model, tokenizer, self_taught)
    passages, read = labeller.taught(splits.unlabelled, "unlabelled")
    if swapped_words and not model.label_set.plain and not model.needs_pos:
        passages += labeller.taught(list(swapped(_sources([*splits.train, *read]), swapped_words)), "swapped")[0]
    if not passages:
        raise ValueError("The teacher has no text to label; give --unlabeled_file, or for spans --swapped_words.")
    if self_taught:
        model.crf.word_dropout = _WORD_DROPOUT
        model.crf.least_dropout = _DROPOUT
    return passages
