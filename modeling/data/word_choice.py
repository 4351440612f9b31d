"""Which word rule suits a corpus."""

from collections.abc import Sequence

from ..words import closest_rule, cut_words
from .documents import Sentence

_SAMPLE = 500_000  # Characters.
_NOTICEABLE = 0.005  # A rule that is less like the corpus's own must fit this share of the spans more.


def share_off_edges(sentences: Sequence[Sentence], rule: str) -> float:
    """Of the spans in raw text, the share that starts or ends inside one of the rule's words."""
    texts = [one for one in sentences if one.raw and not one.plain and one.spans]
    off = total = 0
    for sentence in texts[:: 1 + sum(len(one.text) for one in texts) // _SAMPLE]:
        edges = {edge for word in cut_words(sentence.text, rule) for edge in word}
        fits = [start in edges and end in edges for start, end, _ in sentence.exact_spans]
        off = off + fits.count(False)
        total = total + len(fits)
    return off / max(total, 1)


def fitting_rule(sentences: Sequence[Sentence]) -> str:
    """The rule that is most like the corpus's own words, unless more spans lie on the word edges of another."""
    closest = closest_rule(word for sentence in sentences for word in sentence.words)
    closest += "-2" if closest == "spaces" else "-3"
    shares = {rule: share_off_edges(sentences, rule) for rule in dict.fromkeys([closest, "standard-3", "syllables"])}
    return next(rule for rule, share in shares.items() if share <= min(shares.values()) + _NOTICEABLE)
