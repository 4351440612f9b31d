"""Whether new text is so unlike a model's dev data that its dev score says little about it. No labels are needed."""

import math
from collections import Counter
from collections.abc import Iterable, Iterator
from typing import Literal, TypedDict

import numpy as np

from ..inference.predictions import Predictions
from ..inference.predictor import Predictor
from ..tagger_settings import Profile

_FLOOR = 0.02  # Less likely spans add next to nothing to the expected number.
_ENOUGH_WORDS = 1_000
_ENOUGH_SPANS = 30  # That so many words of the dev data would have had.
_FEW_SPANS = 10  # The standard error of so few scores cannot be told from them.
_SURENESS_DROP = 0.04
_RATE_FACTOR = 2.0
_TYPE_SHIFT = 0.25
_ERRORS = 2.0  # Standard errors, which a sign must pass beside its limit.


class Drift(TypedDict):
    """`signs` says in words what has changed, and `dev` and `new` have the figures."""

    verdict: Literal["alike", "drifted", "too little text"]
    drifted: bool
    signs: list[str]
    advice: str
    dev: Profile
    new: Profile


def _sentences(block: Predictions, types: Counter[str]) -> Iterator[tuple[float, ...]]:
    """Count each sentence's words, spans, expected right spans, and expected true ones."""
    best = block.best()
    candidates = block.candidates(_FLOOR)
    for index, sentence in enumerate(block.sentences):
        types.update(span.type for span in best[index])
        yield len(sentence.words), len(best[index]), sum(best[index].values()), sum(candidates[index].values())


def profile_of(blocks: Iterable[Predictions]) -> Profile:
    """Make the profile of the first annotation layer."""
    types: Counter[str] = Counter()
    totals = np.zeros(4)
    for block in blocks:
        totals += np.array(list(_sentences(block.layers[0], types))).reshape(-1, 4).sum(0)
    words, spans, right, true = totals.tolist()
    sureness = 2 * right / max(spans + true, 1e-9)
    return {
        "words": round(words),
        "spans": round(spans),
        "mean_score": round(right / max(spans, 1), 4),
        "sureness": round(sureness, 4),
        "type_counts": dict(sorted(types.items())),
    }


def _less_sure(dev: Profile, new: Profile) -> str | None:
    if new["spans"] < _FEW_SPANS and new["words"] < _ENOUGH_WORDS:
        return None
    error = math.sqrt(sum(one["sureness"] * (1 - one["sureness"]) / 2 / max(one["spans"], 1) for one in (dev, new)))
    if dev["sureness"] - new["sureness"] <= _SURENESS_DROP + _ERRORS * error:
        return None
    return f"It is less sure: its spans have a mean score of {new['mean_score']:.2f}, against {dev['mean_score']:.2f}."


def _other_rate(dev: Profile, new: Profile) -> str | None:
    before, now = (1000 * (one["spans"] + 0.5) / max(one["words"], 1) for one in (dev, new))
    error = math.sqrt(1 / (dev["spans"] + 0.5) + 1000 / (max(before, now) * new["words"]))
    if abs(math.log(now / before)) <= math.log(_RATE_FACTOR) + _ERRORS * error:
        return None
    return f"It finds {1000 * new['spans'] / new['words']:.0f} spans in 1,000 words, against {before:.0f}."


def _other_types(dev: Profile, new: Profile) -> str | None:
    if not (dev["spans"] and new["spans"]):
        return None
    types = sorted({*dev["type_counts"], *new["type_counts"]})
    before, now = (np.array([one["type_counts"].get(kind, 0) / one["spans"] for kind in types]) for one in (dev, new))
    by_chance = np.sqrt(before * (1 - before) * (1 / dev["spans"] + 1 / new["spans"])).sum() / 2
    if np.abs(now - before).sum() / 2 <= _TYPE_SHIFT + by_chance:
        return None
    most = int(np.abs(now - before).argmax())
    return f"It finds other types: {now[most]:.0%} of its spans are {types[most]}, against {before[most]:.0%}."


def dev_profile(predictor: Predictor, remedy: str) -> Profile:
    saved = predictor.model.config.dev_profile
    if saved is None or predictor.layer != next(iter(predictor.model.annotation_layers)):
        raise ValueError(f"The model has kept no figures of its dev data for this; give such text as {remedy}.")
    return saved


def drift(dev: Profile, new: Profile) -> Drift:
    if not (dev["words"] and new["words"]):
        raise ValueError("There is no text to compare.")
    signs = [sign for check in (_less_sure, _other_rate, _other_types) if (sign := check(dev, new))]
    score = f"dev F1 of {100 * dev['f1']:.1f}" if "f1" in dev else "score"
    found: Drift = {
        "verdict": "alike",
        "drifted": False,
        "signs": signs,
        "advice": f"Nothing shows that this text is unlike the dev data, so the model's {score} is a fair guide.",
        "dev": dev,
        "new": new,
    }
    needed = max(_ENOUGH_WORDS, _ENOUGH_SPANS * dev["words"] / max(dev["spans"], 1))
    if signs:
        found["verdict"] = "drifted"
        found["drifted"] = True
        found["advice"] = (
            f"This text is unlike the dev data, so do not believe the model's {score} for it. "
            "`localcrf select` picks the texts to annotate: score the model on some, and train it on the others."
        )
    elif dev["spans"] < _ENOUGH_SPANS:
        found["verdict"] = "too little text"
        found["advice"] = (
            f"The model finds only {dev['spans']} span(s) in the dev data, which are too few to tell by; "
            "give more text on which it is known to be good as the reference."
        )
    elif new["words"] < needed:
        found["verdict"] = "too little text"
        found["advice"] = f"This is too little text to tell; give at least {round(needed, -2):,.0f} words."
    return found
