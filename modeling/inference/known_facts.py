"""Known facts about a text → log-weights on its words' labels, under which the chain decodes."""

import math
import operator
from bisect import bisect_left, bisect_right
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from ..data.documents import Document, Sentence
from ..data.formats.contract import as_entities
from ..data.problems import quote
from ..schemes import LabelSet, Span
from .gazetteer import Gazetteer, known_type

Range = Sequence[Any] | Mapping[str, Any]  # `(start, end, type)` in characters, or an entity as `Tagger` gives it.

_NEVER = -np.inf


class Fact(NamedTuple):
    span: Span  # In words. A forbidden range's type is "" if it forbids them all.
    name: str  # For messages.


@dataclass(frozen=True)
class Rules:
    """The facts that hold for every text of a call."""

    types: Sequence[str] | None = None
    gazetteer: Gazetteer | None = None
    bonus: float | None = None  # None makes the gazetteer a hard rule.
    keep_spans: bool = False  # Force the spans that the documents already have.

    @classmethod
    def checked(
        cls,
        known: Sequence[str],
        types: Sequence[str] | None,
        gazetteer: Gazetteer | None,
        bonus: float | None,
        keep_spans: bool = False,
    ) -> "Rules":
        """For a model with the `known` types."""
        if bonus is not None and (gazetteer is None or not math.isfinite(bonus)):
            raise ValueError("gazetteer_bonus must be a finite number, and needs a gazetteer.")
        if gazetteer and bonus is None:
            gazetteer.refuse_ambiguity()
        return cls(None if types is None else [known_type(one, known) for one in types], gazetteer, bonus, keep_spans)


class Question(NamedTuple):
    """A document, with the facts that hold for its first sentence alone."""

    document: Document
    force: Sequence[Range] = ()
    forbid: Sequence[Range] = ()


class Known(NamedTuple):
    weights: np.ndarray | None  # [words, labels]
    inside: set[int]  # The words that continue a forced span or a known name.


def _facts(ranges: Sequence[Range], sentence: Sentence, types: Sequence[str], forced: bool) -> list[Fact]:
    found = []
    if ranges:
        text, (starts, ends) = sentence.text, np.array(sentence.offsets, int).reshape(-1, 2).T.tolist()
    for given in ranges:
        try:
            start, end, *rest = (
                [given[key] for key in ("start", "end", "entity_group")] if isinstance(given, Mapping) else given
            )
            start, end, (kind,) = operator.index(start), operator.index(end), rest or [None]
        except (KeyError, TypeError, ValueError):
            raise ValueError(f"A constraint is (start, end, type), in characters, but one is {quote(given)}.") from None
        kind = known_type(kind, types) if forced or kind is not None else ""
        name = f"{'force' if forced else 'forbid'} {(start, end, kind or None)}"
        first, last = bisect_right(ends, start), bisect_left(starts, end)
        if not 0 <= start < end <= len(text) or (forced and first >= last):
            raise ValueError(f"{name} covers no word of a text of {len(text)} characters.")
        if forced and (starts[first] < start or ends[last - 1] > end):
            whole = starts[first], ends[last - 1]
            raise ValueError(f"{name} stops inside a word; {quote(text[whole[0] : whole[1]])} is at {whole}.")
        found.append(Fact(Span(first, last, kind), name))
    return found


def _labels(span: Span, label_set: LabelSet) -> tuple[np.ndarray, list[int]]:
    """The span's words, and the label of each."""
    first, later = (span.type,) * 2 if label_set.plain else (f"B-{span.type}", f"I-{span.type}")
    return np.arange(span.start, span.end), [label_set.ids[first]] + [label_set.ids[later]] * (
        span.end - span.start - 1
    )


def _refuse_contradictions(force: Sequence[Fact], forbid: Sequence[Fact], plain: bool) -> None:
    owners: dict[int, Fact] = {}
    for fact in force:
        for word in range(fact.span.start, fact.span.end):
            other = owners.setdefault(word, fact)
            if other.span != fact.span and not (plain and other.span.type == fact.span.type):
                raise ValueError(f"{other.name} contradicts {fact.name}: they overlap.")
    for fact in forbid if owners else ():
        for word in range(fact.span.start, fact.span.end):
            if word in owners and fact.span.type in ("", owners[word].span.type):
                raise ValueError(f"{owners[word].name} contradicts {fact.name}.")


def label_weights(
    label_set: LabelSet,
    length: int,
    force: Sequence[Fact] = (),
    forbid: Sequence[Fact] = (),
    types: Collection[str] | None = None,
    favoured: Sequence[Span] = (),
    bonus: float = 0.0,
) -> np.ndarray | None:
    """[words, labels], or None if there is nothing to apply."""
    if types is not None:
        name = f"types={list(types)}"
        forbid = [*forbid, *(Fact(Span(0, length, kind), name) for kind in label_set.types if kind not in types)]
    if not (force or forbid or favoured):
        return None
    _refuse_contradictions(force, forbid, label_set.plain)
    weights = np.zeros((length, len(label_set.labels)), np.float32)
    for span in favoured:
        weights[_labels(span, label_set)] += bonus
    for (start, end, kind), _ in forbid:
        for one in [kind] if kind else label_set.types:
            weights[start:end, label_set.opening == label_set.ids[f"B-{one}"]] = _NEVER
    for span, _ in force:
        weights[span.start : span.end] = _NEVER
        weights[_labels(span, label_set)] = 0.0
        if not label_set.plain:
            weights[span.end : span.end + 1, label_set.ids[f"I-{span.type}"]] = _NEVER
    for word in np.flatnonzero(np.isneginf(weights).all(1))[:1]:
        names = dict.fromkeys(fact.name for fact in forbid if fact.span.start <= word < fact.span.end)
        raise ValueError(f"{' and '.join(names)}: word {word + 1} is left with no tag.")
    return weights


def known_about(question: Question, rules: Rules, label_set: LabelSet) -> Known:
    """Over all the words of the document."""
    force: list[Fact] = []
    forbid: list[Fact] = []
    names: list[Span] = []
    start = 0
    for index, sentence in enumerate(question.document.sentences):
        forced, forbidden = (question.force, question.forbid) if index == 0 else ((), ())
        if rules.keep_spans:
            forced = [*forced, *as_entities(sentence.spans, sentence)]
        for facts, ranges in ((force, forced), (forbid, forbidden)):
            own = _facts(ranges, sentence, label_set.types, facts is force)
            facts += (Fact(span.shifted(start), name) for span, name in own)
        for span in rules.gazetteer.matches(sentence.words) if rules.gazetteer else ():
            names.append(span.shifted(start))
            if rules.bonus is None:
                shown = quote(" ".join(sentence.words[span.start : span.end]))
                force.append(Fact(names[-1], f"the gazetteer's {shown} ({span.type})"))
        start += len(sentence.words)
    inside = {word for span in (*names, *(fact.span for fact in force)) for word in range(span.start + 1, span.end)}
    return Known(label_weights(label_set, start, force, forbid, rules.types, names, rules.bonus or 0.0), inside)
