"""What the training text says about letter case: whether it has any, and whether the labels rest on it."""

from collections import defaultdict
from collections.abc import Sequence
from statistics import mean

from ...data.documents import Sentence
from ...words import recased

_SAMPLE = 5_000  # Sentences.
_MIXED = 0.02  # A corpus is in one case if fewer of its sentences have both.
_SIGNAL = 0.4  # Of a type's spans. Under a tenth of the names in news or tweets have an unmarked twin.
_FEWEST_SPANS = 10


def _hangs_on_case(sentences: Sequence[Sentence]) -> bool:
    """Whether many spans of some type are runs of capitals, as headings are, or occur unmarked in another case."""
    unmarked: dict[str, set[str]] = defaultdict(set)
    for one in sentences:
        for word, label in zip(one.words, one.labels, strict=True):
            unmarked[word.lower()] |= {word} if label == "O" else set()
    telling = defaultdict(list)
    for one in sentences:
        for start, end, kind in one.outer_spans:
            words = one.words[start:end]
            twins = [unmarked[word.lower()] for word in words]
            has_twin = all(twins) and any(word not in own for word, own in zip(words, twins, strict=True))
            telling[kind].append(has_twin or recased(words, "any") != words)
    return any(len(own) >= _FEWEST_SPANS and mean(own) > _SIGNAL for own in telling.values())


def fitting_case(sentences: Sequence[Sentence]) -> str:
    """A corpus in one case gives a model that ignores case. A script without case, or a task of case, keeps it."""
    sample = sentences[:: 1 + len(sentences) // _SAMPLE]
    texts = ["".join(filter(str.isalpha, "".join(one.words))) for one in sample]
    cased = [text for text in texts if 2 * sum(letter.islower() or letter.isupper() for letter in text) > len(text)]
    if not texts:
        return "any"
    if 2 * len(cased) <= len(texts):
        return "kept"
    if max(mean(map(str.islower, cased)), mean(map(str.isupper, cased))) > 1 - _MIXED:
        return "ignored"
    return "kept" if _hangs_on_case(sample) else "any"
