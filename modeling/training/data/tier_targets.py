"""Nested spans and annotation layers → the labels that each tier learns."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ...data.documents import Sentence
from ...modeling_localcrf import LocalCRFPreTrainedModel
from ...schemes import UNKNOWN
from .partial_annotation import targets


def in_tiers(sentence: Sentence, count: int) -> list[Sentence]:
    """By depth from the outside. A span that crosses another goes to a later tier. Unknown words stay unknown."""
    if count == 1:
        return [sentence]
    first, *later = sentence.levels(count)[:count]
    for tier in later:
        pairs = zip(tier.labels, first.labels, strict=True)
        tier.labels = [UNKNOWN if outer == UNKNOWN and own == "O" else own for own, outer in pairs]
    return [first, *(replace(tier, coverage=sentence.coverage) for tier in later)]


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
