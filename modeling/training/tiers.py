"""Annotation layers and nested spans → the tiers of a model, and the labels that each tier learns."""

import logging
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ..configuration_localcrf import AnnotationLayer
from ..data.documents import Document, Sentence, sentences_of
from ..data.layers import in_layer
from ..data.problems import quote
from ..modeling_localcrf import LocalCRFPreTrainedModel
from ..schemes import UNKNOWN, plain_tags
from .earlier_tagger import EarlierTagger
from .partial_annotation import targets
from .splits import labels_of

logger = logging.getLogger(__name__)

MOST_TIERS = 6  # In a layer.


def suits_latent(labels: Sequence[str]) -> bool:
    """A latent lattice has six states a type, and the chain's cost is their square."""
    return not plain_tags(labels) and len(labels) <= 41


def in_tiers(sentence: Sentence, count: int) -> list[Sentence]:
    """By depth from the outside. A span that crosses another goes to a later tier. Unknown words stay unknown."""
    if count == 1:
        return [sentence]
    first, *later = sentence.levels(count)[:count]
    for tier in later:
        pairs = zip(tier.labels, first.labels, strict=True)
        tier.labels = [UNKNOWN if outer == UNKNOWN and own == "O" else own for own, outer in pairs]
    return [first, *(replace(tier, coverage=sentence.coverage) for tier in later)]


def _depth(documents: Sequence[Document]) -> int:
    levels = [one.levels() for one in sentences_of(documents) if one.nested and one.inner]
    if lost := [(tier, span) for own in levels for tier in own[MOST_TIERS:] for span in tier.spans]:
        sentence, (start, end, kind) = lost[0]
        example = quote(" ".join(sentence.words[start:end])), kind, sentence.line_of(start)
        logger.warning(
            "%d span(s) need more than %d tiers and are left out, such as %s (%s) on line %d.",
            len(lost),
            MOST_TIERS,
            *example,
        )
    return min(max(map(len, levels), default=1), MOST_TIERS)


def refuse_absent_layers(documents: Sequence[Document], names: Sequence[str], earlier: EarlierTagger | None) -> None:
    known = earlier.model.annotation_layers if earlier else ()
    for name in names if names[1:] else ():
        if name not in known and not any(one.in_layer(name).annotated for one in sentences_of(documents)):
            raise ValueError(f"No training file has the layer {quote(name)}; see what `localcrf inspect` finds.")


def layers_for(
    documents: Sequence[Document], names: Sequence[str], scheme: str | None, earlier: EarlierTagger | None = None
) -> list[AnnotationLayer] | None:
    """None if one tier is enough. `scheme` is that of the first layer, which the others share where it suits them."""
    if len(names) < 2:
        depth = max(_depth(documents), earlier.tiers(next(iter(names), None), True) if earlier else 1)
        return [{"name": None, "tiers": depth}] if depth > 1 else None
    layers: list[AnnotationLayer] = []
    for name in names:
        own = in_layer(documents, name)
        layers.append({"name": name, "tiers": max(_depth(own), earlier.tiers(name, not layers) if earlier else 1)})
        if layers[1:]:
            labels = earlier.labels(own, name, False) if earlier else labels_of(own)
            shared = scheme not in (None, "plain") and suits_latent(labels)
            fitting = "plain" if plain_tags(labels) else scheme if shared else "bio"
            layers[-1] |= {"labels": labels, "scheme": str(fitting), "decoding": "viterbi", "span_temperature": 1.0}
    return layers


def tier_targets(passage: Sequence[Sentence], model: LocalCRFPreTrainedModel, share: float) -> dict[str, object]:
    """What `forward` takes: the first tier's labels, the later ones', and the weights of all side by side."""
    each = []
    for name, crfs in model.annotation_layers.items():
        tiers = zip(*(in_tiers(sentence.in_layer(name), len(crfs)) for sentence in passage), strict=True)
        each += [targets(tier, crfs[0].lattice, share) for tier in tiers]
    if len(each) == 1:
        return {**each[0]}
    found: dict[str, object] = {
        "labels": each[0]["labels"],
        "later_tiers": np.array([one["labels"] for one in each[1:]]).T,
    }
    if any("unknown_weights" in one for one in each):
        empty = (np.zeros((len(each[0]["labels"]), len(crf.lattice.labels)), np.float32) for crf in model.crfs)
        found["unknown_weights"] = np.hstack(
            [one.get("unknown_weights", none) for one, none in zip(each, empty, strict=True)]
        )
    return found
