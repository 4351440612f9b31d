"""A run that starts from a trained tagger keeps its layers and types, and lets it label those that the data lacks."""

import logging
from collections.abc import Iterator, Mapping, Sequence, Set
from dataclasses import dataclass, field, replace
from itertools import chain, islice
from typing import NamedTuple, cast

from ...data.documents import Coverage, Document, Sentence, sentences_of
from ...data.passages import sections
from ...data.problems import quote
from ...hub.lineage import Lineage, lineage_of
from ...inference.backends.pytorch import TorchBackend
from ...inference.gazetteer import known_type
from ...inference.predictor import Predictor
from ...modeling_localcrf import LocalCRFPreTrainedModel
from ...schemes import UNKNOWN, LabelSet, complete_labels, labels_from_spans, outermost
from ...storage.finding_models import SavedModel, find_model
from ...storage.loading_models import check_trainable, is_tagger
from ...tagger_settings import read_settings
from ...tiers import Tier, by_layer, layer_numbers
from ...word_encoder import EncoderSpec
from ..data.splits import labels_of
from ..options.flags import DataFlags, ModelFlags
from .named_encoders import is_transformer

logger = logging.getLogger(__name__)


class _Layer(NamedTuple):
    name: str | None
    label_set: LabelSet
    tiers: int


@dataclass(frozen=True)
class EarlierTagger:
    """A trained tagger, as its config and its card describe it. Its weights are not loaded."""

    saved: SavedModel
    annotation_layers: Mapping[str | None, Sequence[Tier]] = field(repr=False)
    lineage: Lineage  # Read now, since the run may replace that card.
    drop_types: Sequence[str] | None  # If it is empty, all that the data lacks.

    @classmethod
    def named_by(cls, flags: ModelFlags) -> "EarlierTagger | None":
        """Find the tagger that the flags name. Return None if the run starts from encoders."""
        names = flags.model_name_or_path or []
        saved = find_model(names[0], **flags.hub_options()) if len(names) == 1 and is_transformer(names[0]) else None
        if saved is None or not is_tagger(saved):
            if flags.drop_types is not None:
                raise ValueError("--drop_types is for a trained tagger; name one with --model_name_or_path.")
            return None
        if flags.layers or flags.max_seq_length:
            raise ValueError(f"{saved.name} is a trained tagger, whose --layers and --max_seq_length cannot change.")
        check_trainable(saved)
        config = read_settings(saved.config)
        tiers = [Tier(config, layer) for layer in layer_numbers(config)]
        types = list(dict.fromkeys(kind for tier in tiers for kind in tier.lattice.types))
        dropped = flags.drop_types and [known_type(one, types) for one in flags.drop_types]
        return cls(saved, by_layer(config, tiers), lineage_of(saved), dropped)

    @property
    def types(self) -> list[str]:
        return [kind for tiers in self.annotation_layers.values() for kind in tiers[0].lattice.types]

    @property
    def has_only_transformers(self) -> bool:
        specs = cast(list[EncoderSpec], self.saved.config.get("encoders", []))  # BERT's idiom lists none.
        return all(spec["kind"] == "transformer" for spec in specs)

    @property
    def keeps_all(self) -> bool:
        return self.drop_types != []

    def data_flags(self, data: DataFlags) -> DataFlags:
        """Turn --nested on if the tagger has nested spans, and refuse flags that would lose one of its layers."""
        layers = self.annotation_layers
        if self.keeps_all and len(layers) > 1 and not layers.keys() <= set(data.label_column_name or ()):
            raise ValueError(
                f"{self.saved.name} has several layers. To keep them, give --label_column_name "
                f"{' '.join(map(str, layers))}, even if the data lacks some. To forget the others, give --drop_types."
            )
        if not (self.keeps_all and any(crfs[1:] for crfs in layers.values())):
            return data
        if data.teacher or data.unlabeled_file:
            raise ValueError(f"{self.saved.name} has nested spans, so it cannot learn from unlabelled text.")
        return replace(data, nested=True)

    def _layer(self, name: str | None, is_first: bool) -> _Layer | None:
        """Its own layer that one of the run's continues: that of the same name, or for the first, its first."""
        layers = self.annotation_layers
        own = name if name in layers or not is_first else next(iter(layers))
        return _Layer(own, layers[own][0].lattice, len(layers[own])) if own in layers else None

    def labels(self, documents: Sequence[Document], name: str | None, is_first: bool) -> list[str]:
        """For a layer: its own labels in their order, but for the dropped ones, and then the new ones."""
        sentences = sentences_of(documents)
        layer = self._layer(name, is_first)
        if layer is None:
            return labels_of(documents)
        old = layer.label_set
        marked = _marked_types(sentences)
        absent = not any(one.annotated for one in sentences)
        new = [] if absent else labels_of(documents)
        if not absent and sentences[0].plain != old.plain:
            logger.warning("Of %s and the data, one has plain tags and one spans; no type is kept.", self.saved.name)
            return new
        if still_marked := marked.intersection(self.drop_types or ()):
            raise ValueError(f"--drop_types has {quote(min(still_marked))}, which the training data marks.")
        respelt = {kind.casefold() for kind in marked.difference(old.types)}
        unwanted = (self.drop_types or ()) if self.keeps_all or absent else old.types
        gone = [one for one in old.types if one not in marked and (one in unwanted or one.casefold() in respelt)]
        if gone:
            logger.warning("The new model will not tag %s.", ", ".join(gone))
        gone_labels = {prefix + kind for kind in gone for prefix in ("B-", "" if old.plain else "I-")}
        return complete_labels(list(dict.fromkeys([*(one for one in old.labels if one not in gone_labels), *new])))

    def tiers(self, name: str | None, is_first: bool) -> int:
        """Return the fewest tiers that a layer must keep."""
        layer = self._layer(name, is_first)
        return layer.tiers if layer and self.keeps_all else 1

    def completed(
        self, groups: Sequence[Sequence[Document]], model: LocalCRFPreTrainedModel, own: TorchBackend
    ) -> list[list[Document]]:
        """Add this tagger's spans to groups of training documents, for the types on which they are silent.

        `own` runs this tagger, and `model` is the one that continues it.
        """
        groups = [[part for document in group for part in sections(document)] for group in groups]
        documents = list(chain(*groups))
        for name, old_name, kept in self._kept_types(model):
            sentences = [one.in_layer(name) for one in sentences_of(documents)]
            marked = _marked_types(sentences)
            silent = [_silent_types(one, kept, marked) for one in sentences]
            if not any(silent):
                continue
            listed = ", ".join(sorted(set().union(*silent)))
            logger.info("The data says nothing about %s, so %s labels those in it.", listed, self.saved.name)
            answers = (row.sentence for block in Predictor(own).only(old_name).read(documents) for row in block.rows())
            documents = _with_layer(documents, name, map(_merged, sentences, answers, silent) if marked else answers)
        rest = iter(documents)
        return [list(islice(rest, len(group))) for group in groups]

    def for_scoring(
        self, documents: Sequence[Document], train: Sequence[Document], model: LocalCRFPreTrainedModel
    ) -> list[Document]:
        """Dev or test data that does not judge the kept types which neither it nor the training data marks."""
        scored = list(documents)
        for name, _, kept in self._kept_types(model):
            marked = frozenset(_marked_types([one.in_layer(name) for one in sentences_of([*documents, *train])]))
            sentences = [one.in_layer(name) for one in sentences_of(scored)]
            covering = (_covering(one, marked) if _silent_types(one, kept, marked) else one for one in sentences)
            scored = _with_layer(scored, name, covering)
        return scored

    def _kept_types(self, model: LocalCRFPreTrainedModel) -> Iterator[tuple[str | None, str | None, set[str]]]:
        """For each layer that `model` has from this tagger: its name there and here, and the types of both."""
        for number, (name, crfs) in enumerate(model.annotation_layers.items()):
            layer = self._layer(name, not number)
            if layer and layer.label_set.plain == crfs[0].lattice.plain:
                yield name, layer.name, set(layer.label_set.types) & set(crfs[0].lattice.types)


def _marked_types(sentences: Sequence[Sentence]) -> set[str]:
    return {span.type for one in sentences for span in one.spans}


def _silent_types(sentence: Sentence, kept: set[str], marked: Set[str]) -> set[str]:
    """A plain tag rules out every other, so such data is silent only in a layer that it lacks altogether."""
    if sentence.plain and marked:
        return set()
    return kept - (sentence.coverage.types if sentence.coverage and sentence.coverage.types else marked)


def _covering(sentence: Sentence, types: frozenset[str]) -> Sentence:
    coverage = sentence.coverage or Coverage()
    return replace(sentence, coverage=coverage._replace(types=coverage.types or types))


def _merged(sentence: Sentence, answer: Sentence, silent: set[str]) -> Sentence:
    """The annotated spans always stay. Unless spans nest, a predicted one gives way to them."""
    if not silent:
        return sentence
    spans = sentence.spans
    taken = set() if sentence.nested else {word for span in spans for word in range(span.start, span.end)}
    unknown = {word for word, label in enumerate(sentence.labels) if label == UNKNOWN}
    for span in answer.spans:
        if span.type in silent and taken.isdisjoint(range(span.start, span.end)):
            spans.append(span)
        elif span.type in silent:
            unknown.update(range(span.start, span.end))
    outer, inner = outermost(spans, len(sentence.words))
    labels = labels_from_spans(outer, len(sentence.words))
    labels = [UNKNOWN if label == "O" and word in unknown else label for word, label in enumerate(labels)]
    coverage = sentence.coverage
    if coverage and coverage.types:
        coverage = coverage._replace(types=coverage.types | silent)
    return replace(sentence, labels=labels, inner=inner, coverage=coverage)


def _with_layer(documents: Sequence[Document], name: str | None, sentences: Iterator[Sentence]) -> list[Document]:
    """The documents, with `sentences` in the place of their own in one annotation layer."""
    return [
        replace(document, sentences=[one.with_layer(name, next(sentences)) for one in document.sentences])
        for document in documents
    ]
