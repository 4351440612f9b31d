"""Texts with their entities hidden. Each word is judged by itself, so a doubtful end is hidden too."""

from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from typing import NamedTuple

import numpy as np

from ..data.documents import Sentence
from ..data.formats.contract import as_entities
from ..schemes import Span, outermost
from .beliefs import Beliefs, check_threshold
from .gazetteer import known_type
from .known_facts import Rules

THRESHOLD = 0.1


class Suspicion(NamedTuple):
    """About one sentence."""

    sentence: Sentence
    document: int  # Its place in the block.
    spans: list[Span]  # The best answer, which is hidden at any threshold.
    chances: np.ndarray  # For each word, that it is in an entity; 1 in `spans`.
    likeliest: list[str]  # For each word, its type if it is.


def wanted_types(types: Iterable[str] | None, own: Collection[str], rules: Rules) -> list[str]:
    known = list(dict.fromkeys([*own, *rules.own_types]))
    return known if types is None else [known_type(kind, known) for kind in types]


def suspicions(beliefs: Beliefs, types: Collection[str]) -> Iterator[Suspicion]:
    label_set = beliefs.label_set
    if label_set.plain:
        raise ValueError("This model gives every word a tag, and finds no entities to hide.")
    kinds = [kind for kind in label_set.types if kind in types]
    marginals, best = beliefs.marginals(), beliefs.best()
    shares = np.zeros((len(marginals), len(kinds) or 1))
    for column, kind in enumerate(kinds):
        shares[:, column] = marginals[:, [label_set.ids[f"B-{kind}"], label_set.ids[f"I-{kind}"]]].sum(1)
    for index, sentence in enumerate(beliefs.sentences):
        own = shares[beliefs.starts[index] : beliefs.starts[index + 1]]
        found = [span for span in best[index] if span.type in types]
        spans, chances = outermost(found, len(own))[0], own.sum(1).clip(max=1)
        for start, end, _ in found:
            chances[start:end] = 1
        yield Suspicion(sentence, beliefs.owners[index], spans, chances, [(kinds or [""])[at] for at in own.argmax(1)])


def hidden_spans(one: Suspicion, threshold: float) -> list[Span]:
    """A suspect word joins the entity or the suspect word beside it, unless a line ends between them."""
    text, offsets, starts = one.sentence.text, one.sentence.offsets, {span.start: span for span in one.spans}
    found: list[Span] = []
    anchored = False  # Whether the last of them holds a span of the best answer.
    for word in np.flatnonzero((one.chances >= threshold) & (one.chances > 0)).tolist():
        if found and word < found[-1].end:
            continue
        span = starts.get(word, Span(word, word + 1, one.likeliest[word]))
        touches = bool(found) and found[-1].end == word and "\n" not in text[offsets[word - 1][1] : offsets[word][0]]
        if touches and not (anchored and word in starts):
            found[-1] = Span(found[-1].start, span.end, span.type if word in starts else found[-1].type)
            anchored |= word in starts
        else:
            found.append(span)
            anchored = word in starts
    return found


def redacted(
    blocks: Iterable[Beliefs], types: Collection[str], threshold: float, consistent: bool
) -> Iterator[tuple[Sentence, str]]:
    """With `consistent`, each name has its own number throughout its document."""
    check_threshold(threshold)
    for beliefs in blocks:
        holders: dict[tuple[int, str], str] = {}
        counts: Counter[tuple[int, str]] = Counter()
        for one in suspicions(beliefs, types):
            text, parts, done = one.sentence.text, [], 0
            for entity in as_entities(hidden_spans(one, threshold), one.sentence):
                kind, key = entity["entity_group"], (one.document, " ".join(entity["word"].casefold().split()))
                if consistent and key not in holders:
                    counts[one.document, kind] += 1
                    holders[key] = f"{kind}_{counts[one.document, kind]}"
                parts += [text[done : entity["start"]], f"[{holders.get(key, kind)}]"]
                done = entity["end"]
            yield one.sentence, "".join(parts) + text[done:]
