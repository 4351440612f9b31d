"""A model that a run learns from, and the soft labels that it gives."""

import logging
from collections.abc import Sequence
from functools import partial

import numpy as np

from ...data.documents import Document
from ...data.problems import quote
from ...data.soft_labels import SoftLabels
from ...encoder_transformer import TransformerEncoder
from ...inference.backends.contract import Backend
from ...inference.backends.pytorch import TorchBackend
from ...inference.backends.softmax import softmax_labels
from ...inference.constraints import Rules
from ...inference.predictor import Predictor
from ...schemes import LabelSet, complete_labels
from ...storage.feature_cache import cache_folder
from ...storage.finding_models import SavedModel
from ...storage.fingerprints import of_values
from ...storage.loading_models import check_is_tagger
from ...tagger_settings import read_settings
from ...tiers import Tier
from ..data.cached_features import with_features
from ..options.run_options import Options
from .teacher_cache import cached_labels

logger = logging.getLogger(__name__)

_VERSION = 1  # Raise it when a teacher's labels for the same text change.


class Teacher:
    def __init__(self, saved: SavedModel, options: Options) -> None:
        self.name = saved.name
        self.options = options
        self.predictor = Predictor.load(saved, "cpu" if options.trainer.use_cpu else None)
        self.label_set = self.predictor.label_set
        self.fingerprint = of_values(_VERSION, *self.predictor.identity())

    def ids_in(self, student: LabelSet) -> np.ndarray:
        """The student's id for each of its labels. A type that the student lacks is `O`."""
        folded = {label.casefold(): index for label, index in student.ids.items()}
        other = student.ids.get("O", 0)
        return np.array([student.ids.get(one, folded.get(one.casefold(), other)) for one in self.label_set.labels])

    def _compute(self, block: Sequence[Document], rules: Rules, keep_features: bool) -> SoftLabels:
        predictor = self.predictor
        if keep_features and _has_pretrained_features(predictor.backend):
            predictor = with_features(predictor, block, self.options.model.feature_cache_dir)
        found = []
        done = 0
        for predictions in predictor.read(block, rules):
            found.append(predictions.soft_labels())
            found[-1].places[:, 0] += done
            done += predictions.starts[-1]
        return SoftLabels(*map(np.concatenate, zip(*found, strict=True)))

    def soft_labels(self, block: Sequence[Document], rules: Rules, keep_features: bool) -> SoftLabels:
        flags = self.options.model
        text = [[(one.words, one.pos) for one in own.sentences] for own in block]
        folder = cache_folder(flags.feature_cache_dir) / f"teacher-{self.fingerprint}"
        compute = partial(self._compute, block, rules, keep_features)
        return cached_labels(folder, of_values(text, rules.contents), compute, flags.overwrite_cache)


def _has_pretrained_features(backend: Backend) -> bool:
    return isinstance(backend, TorchBackend) and all(
        type(encoder) is TransformerEncoder and not encoder.spec.get("tuned") for encoder in backend.model.encoders
    )


def _label_set(teacher: SavedModel) -> LabelSet:
    if teacher.is_softmax_model:
        return LabelSet(list(dict.fromkeys(softmax_labels(teacher))))
    check_is_tagger(teacher)
    config = read_settings(teacher.config)
    if config.annotation_layers:
        raise ValueError(f"The teacher {teacher.name} has nested spans or several layers; a teacher must have neither.")
    return Tier(config).lattice


def labels_under(teachers: Sequence[SavedModel], labels: Sequence[str]) -> list[str]:
    """The student's labels: those that it has by itself, or else the teachers'."""
    label_sets = list(map(_label_set, teachers))
    own = LabelSet(labels) if labels else label_sets[0]
    for teacher, label_set in zip(teachers, label_sets, strict=True):
        name = teacher.name
        types = label_set.types
        if label_set.plain != own.plain:
            raise ValueError(f"Of the teacher {name} and the other data, one has plain tags and one has spans.")
        known = {kind.casefold() for kind in types}
        wanted = {kind.casefold() for kind in own.types}
        if lacking := [kind for kind in own.types if kind.casefold() not in known]:
            raise ValueError(
                f"The teacher {name} lacks the type {quote(lacking[0])}, and would teach the student to miss it. "
                f"It has {', '.join(types[:50])}. Train it on your types first, or leave it out."
            )
        if more := [kind for kind in types if kind.casefold() not in wanted]:
            if own.plain:
                own = LabelSet(complete_labels([*own.types, *more]))
            else:
                logger.warning("The teacher %s also finds %s, which the student will not.", name, ", ".join(more))
    return own.labels
