"""Finer types, read off the text itself: "the poet Mara Voss" is a poet, and "Alder River" is a river, anywhere."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator

from .mixture import Text

_FEWEST = 4  # Different names, for a word to count as a type.
_PURITY = 0.3  # The share of a word's names that must be of one type.
_QUOTES = {"``", '"', "'", "“", "‘"}
_LINKS = {"of", "on", "for"}

Name = tuple[str, str]  # A span's text, and its type in the source.


def name_of(text: Text, start: int, end: int, kind: str) -> Name:
    return " ".join(text.words[start:end]), kind


def _cues(words: list[str], start: int, end: int) -> Iterator[str]:
    """The head of a name of several words, and the word before it."""
    inside = words[start:end]
    if inside[1:]:
        head = next((at - 1 for at, word in enumerate(inside) if at and word in _LINKS), -1)
        yield inside[head].lower()
    before = [word for word in words[max(start - 2, 0) : start] if word not in _QUOTES]
    if before and before[-1].islower():
        yield before[-1]


def finer_types(texts: Iterable[Text], nouns: Collection[str]) -> dict[Name, str]:
    """`nouns` are the words that some source has as a type."""
    names: dict[str, set[Name]] = defaultdict(set)
    for text in texts:
        for start, end, kind in text.spans:
            for cue in _cues(text.words, start, end):
                if cue in nouns:
                    names[cue].add(name_of(text, start, end, kind))
    found = {}
    for cue in sorted(names, key=lambda cue: (-len(names[cue]), cue)):  # The rarest cue of a name is its finest.
        counts = Counter(kind for _, kind in names[cue])
        least = max(_FEWEST, _PURITY * counts.total())
        found |= {name: cue for name in sorted(names[cue]) if counts[name[1]] >= least}
    return found
