"""Which types a prior is asked to find in a text, and under which names."""

import random
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from .finer_types import finer_types, name_of
from .mixture import Text
from .type_names import BROAD_TYPES, OTHER, broader_among, spelling_of, spellings_of

_OTHERS = 20  # Draws of types that the text's source marks, and that the text may not have.
_DROPPED_SHARES = {0.0: 0.45, 0.25: 0.3, 0.6: 0.25}  # Of the types, each with its share of the texts.
_OTHER_RATE = 0.25  # Of the texts of names, in which the types that are not asked for are miscellaneous.
_ALL_NAMES = {"fewnerd", "multiconer2-en", "gum-by", "gum-sa"}  # These mark names of every kind.
_WITH_FINER = {"fewnerd", "fewnerd-partial", "multiconer2-en"}  # Their spans are names, and their types are many.
_FINER_RATE = 0.7  # How often a name that has a finer type is asked for by that.
_FINER_OTHERS = 6  # Draws of finer types that a text does not have.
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
        nouns = {name for own in self.counts.values() for kind in own for name in spellings_of(kind) if name.isalpha()}
        self.finer = finer_types((text for file in sorted(_WITH_FINER) for text in sources.get(file, ())), nouns)
        self.finer_kinds = sorted({(finer, kind) for (_, kind), finer in self.finer.items()})

    def _finer_others(self, text: Text) -> list[str]:
        """None that a span of the text might have unbeknown, or that the text might hold unmarked."""
        unsure = {kind for start, end, kind in text.spans if name_of(text, start, end, kind) not in self.finer}
        families = {broader_among(kind, BROAD_TYPES) or kind for kind in unsure}
        known = text.known or self.counts[text.source]
        own = {kind for *_, kind in text.spans} - unsure
        siblings = [pair for pair in self.finer_kinds if pair[1] in own]
        drawn = self.chance.choices(self.finer_kinds, k=_FINER_OTHERS) if self.finer_kinds else []
        drawn += self.chance.choices(siblings, k=_FINER_OTHERS // 2) if siblings else []
        return [
            finer
            for finer, kind in drawn
            if kind in known and (broader_among(kind, BROAD_TYPES) or kind) not in families
        ]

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
        spelt = {kind: spelling_of(kind, self.chance) for kind in self._types(text)}
        has_finer = text.source in _WITH_FINER and self.chance.random() < _FINER_RATE
        spans = []
        for start, end, kind in text.spans:
            finer = self.finer.get(name_of(text, start, end, kind)) if has_finer else None
            if name := finer or spelt.get(broader_among(kind, spelt) or OTHER):
                spans.append((start, end, name))
        others = self._finer_others(text) if has_finer else []
        names = list(dict.fromkeys([*spelt.values(), *(name for *_, name in spans), *others]))
        return Question(names, [(start, end, names.index(name)) for start, end, name in spans])
