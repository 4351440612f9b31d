"""Which types a prior is asked to find in a text, and under which names."""

import random
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from .mixture import Text
from .type_names import BROAD_TYPES, OTHER, broader_among, spelling_of

_OTHERS = 20  # Draws of types that the text's source marks, and that the text may not have.
_DROPPED_SHARES = {0.0: 0.45, 0.25: 0.3, 0.6: 0.25}  # Of the types, each with its share of the texts.
_OTHER_RATE = 0.25  # Of the texts of names, in which the types that are not asked for are miscellaneous.
_ALL_NAMES = {"fewnerd", "multiconer2-en", "gum-by", "gum-sa"}  # These mark names of every kind.
_BROAD_RATE = 0.7  # How often each of a source's broad types is asked for.


class Question(NamedTuple):
    names: list[str]
    spans: list[tuple[int, int, int]]  # The last is the number of a name.


class Questioner:
    def __init__(self, sources: Mapping[str, Sequence[Text]], seed: int) -> None:
        self.chance = random.Random(seed)
        self.counts = {
            file: Counter(kind for text in texts for *_, kind in text.spans) for file, texts in sources.items()
        }

    def _types(self, text: Text) -> list[str]:
        chance = self.chance
        counts = self.counts[text.source]
        marked = text.known or list(counts)
        others = chance.choices(marked, [(1 + counts[kind]) ** 0.4 for kind in marked], k=_OTHERS)
        types = [kind for *_, kind in text.spans] + others
        if text.known:  # The narrower kinds of a broad type may be unmarked.
            types = [kind for kind in types if kind not in BROAD_TYPES] or types
        (dropped,) = chance.choices(list(_DROPPED_SHARES), list(_DROPPED_SHARES.values()))
        kept = [kind for kind in dict.fromkeys(types) if chance.random() >= dropped] or types[:1]
        if not text.known:
            kept += [kind for kind in counts if kind in BROAD_TYPES and chance.random() < _BROAD_RATE]
        if text.source in _ALL_NAMES and chance.random() < _OTHER_RATE:
            kept.append(OTHER)
        return list(dict.fromkeys(kept))

    def ask(self, text: Text) -> Question:
        numbers = {kind: number for number, kind in enumerate(self._types(text))}
        spans = [(start, end, broader_among(kind, numbers) or OTHER) for start, end, kind in text.spans]
        return Question(
            names=[spelling_of(kind, self.chance) for kind in numbers],
            spans=[(start, end, numbers[kind]) for start, end, kind in spans if kind in numbers],
        )
