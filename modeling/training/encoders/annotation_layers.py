"""Annotation layers and nested spans → the tiers of a model."""

import logging
from collections.abc import Sequence

from ...data.documents import Document, sentences_of
from ...data.layers import in_layer
from ...data.problems import quote
from ...schemes import plain_tags
from ...tagger_settings import AnnotationLayer
from ..data.splits import labels_of
from .earlier_tagger import EarlierTagger

logger = logging.getLogger(__name__)

MOST_TIERS = 6  # In a layer.


def suits_latent(labels: Sequence[str]) -> bool:
    """A latent lattice has six states a type, and the chain's cost is their square."""
    return not plain_tags(labels) and len(labels) <= 41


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
    known = earlier.annotation_layers if earlier else ()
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
