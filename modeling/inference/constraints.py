"""Constraints about a text → log-weights on its words' labels, under which the chain decodes."""

import operator
from bisect import bisect_left, bisect_right
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from ..data.documents import Document, Sentence
from ..data.formats.contract import as_entities
from ..data.problems import quote
from ..schemes import LabelSet, Span
from .gazetteer import Gazetteer, known_type
from .patterns import Patterns

Range = Sequence[Any] | Mapping[str, Any]  # `(start, end, type)` in characters, or an entity as `Tagger` gives it.

_NEVER = -np.inf
_MOST_BONUS = 1_000  # In nats, either way. A larger one would round the model's own scores away.


class Constraint(NamedTuple):
    span: Span  # In words. A forbidden range's type is "" if it forbids them all.
    name: str  # For messages.


@dataclass(frozen=True)
class Rules:
    """The constraints that hold for every text of a call."""

    types: Sequence[str] | None = None
    gazetteer: Gazetteer | None = None
    bonus: float | None = None  # None makes the gazetteer a hard rule.
    keep_spans: bool = False  # Force the spans that the documents already have.
    patterns: Patterns | None = None
    propagate: bool = False

    @property
    def own_types(self) -> list[str]:
        """The types of the gazetteer and the patterns, which the model may lack."""
        return [kind for source in (self.gazetteer, self.patterns) if source for kind in source.types]

    @property
    def apply(self) -> bool:
        """Whether there are any."""
        return self != Rules()

    @property
    def contents(self) -> object:
        """What their files held."""
        patterns = self.patterns and [(one.pattern, kind) for one, kind in self.patterns.compiled]
        return self.gazetteer and [self.gazetteer.ignore_case, *self.gazetteer.names.items()], patterns

    def checked(self, label_set: LabelSet) -> "Rules":
        """Spell each type as this model spells it."""
        if self.bonus is not None and (self.gazetteer is None or not abs(self.bonus) <= _MOST_BONUS):
            raise ValueError(f"gazetteer_bonus needs a gazetteer, and is a finite number of at most {_MOST_BONUS:,}.")
        if self.gazetteer and self.bonus is None:
            self.gazetteer.refuse_ambiguity()
        for kind in self.own_types if label_set.plain else ():  # Every word must get one of the model's tags.
            known_type(kind, label_set.types)
        known = list(dict.fromkeys([*label_set.types, *self.own_types]))
        return self if self.types is None else replace(self, types=[known_type(one, known) for one in self.types])


class Question(NamedTuple):
    """A document, with the constraints that hold for its first sentence alone."""

    document: Document
    force: Sequence[Range] = ()
    forbid: Sequence[Range] = ()


class Known(NamedTuple):
    weights: np.ndarray | None  # [words, labels]
    inside: set[int]  # The words that continue a forced span or a known name.
    foreign: list[Span]  # Those that no chain is made to find, such as those of types that the model lacks.


def in_words(ranges: Sequence[Range], sentence: Sentence, types: Sequence[str], forced: bool) -> list[Constraint]:
    found = []
    if ranges:
        text = sentence.text
        starts, ends = np.array(sentence.offsets, int).reshape(-1, 2).T.tolist()
    for given in ranges:
        try:
            start, end, *rest = (
                [given[key] for key in ("start", "end", "entity_group")] if isinstance(given, Mapping) else given
            )
            start = operator.index(start)
            end = operator.index(end)
            (kind,) = rest or [None]
        except (KeyError, TypeError, ValueError):
            raise ValueError(f"A constraint is (start, end, type), in characters, but one is {quote(given)}.") from None
        kind = known_type(kind, types) if forced or kind is not None else ""
        name = f"{'force' if forced else 'forbid'} {(start, end, kind or None)}"
        first = bisect_right(ends, start)
        last = bisect_left(starts, end)
        if not 0 <= start < end <= len(text) or (forced and first >= last):
            raise ValueError(f"{name} covers no word of a text of {len(text)} characters.")
        if forced and (starts[first] < start or ends[last - 1] > end):
            whole = starts[first], ends[last - 1]
            raise ValueError(f"{name} stops inside a word; {quote(text[whole[0] : whole[1]])} is at {whole}.")
        found.append(Constraint(Span(first, last, kind), name))
    return found


def _labels(span: Span, label_set: LabelSet) -> tuple[np.ndarray, list[int]]:
    """The span's words, and the label of each."""
    first, later = (span.type,) * 2 if label_set.plain else (f"B-{span.type}", f"I-{span.type}")
    return np.arange(span.start, span.end), [label_set.ids[first]] + [label_set.ids[later]] * (
        span.end - span.start - 1
    )


def _refuse_contradictions(force: Sequence[Constraint], forbid: Sequence[Constraint], plain: bool) -> None:
    owners: dict[int, Constraint] = {}
    for constraint in force:
        for word in range(constraint.span.start, constraint.span.end):
            other = owners.setdefault(word, constraint)
            if other.span != constraint.span and not (plain and other.span.type == constraint.span.type):
                raise ValueError(f"{other.name} contradicts {constraint.name}: they overlap.")
    for constraint in forbid if owners else ():
        for word in range(constraint.span.start, constraint.span.end):
            if word in owners and constraint.span.type in ("", owners[word].span.type):
                raise ValueError(f"{owners[word].name} contradicts {constraint.name}.")


def label_weights(
    label_set: LabelSet,
    length: int,
    force: Sequence[Constraint] = (),
    forbid: Sequence[Constraint] = (),
    types: Collection[str] | None = None,
    favoured: Sequence[Span] = (),
    bonus: float = 0.0,
) -> np.ndarray | None:
    """[words, labels], or None if there is nothing to apply."""
    if types is not None:
        name = f"types={list(types)}"
        forbid = [*forbid, *(Constraint(Span(0, length, kind), name) for kind in label_set.types if kind not in types)]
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
        names = dict.fromkeys(
            constraint.name for constraint in forbid if constraint.span.start <= word < constraint.span.end
        )
        raise ValueError(f"{' and '.join(names)}: word {word + 1} is left with no tag.")
    return weights


def rule_matches(
    sentence: Sentence, rules: Rules, force: Sequence[Constraint] = (), forbid: Sequence[Constraint] = ()
) -> list[tuple[Span, bool]]:
    """A sentence's matches, each with whether a pattern made it. Constraints beat patterns, and those beat names."""
    found = []
    if rules.patterns:
        closed = {(word, "") for (start, end, _), _ in force for word in range(start, end)}
        closed |= {(word, kind) for (start, end, kind), _ in forbid for word in range(start, end)}
        for span in rules.patterns.matches(sentence):
            free = closed.isdisjoint((word, kind) for word in range(span.start, span.end) for kind in ("", span.type))
            found += [(span, True)] * (free and (rules.types is None or span.type in rules.types))
    taken = {word for span, _ in found for word in range(span.start, span.end)}
    names = rules.gazetteer.matches(sentence.words) if rules.gazetteer else ()
    return found + [(span, False) for span in names if taken.isdisjoint(range(span.start, span.end))]


def known_about(question: Question, rules: Rules, label_set: LabelSet, nested: bool = False) -> Known:
    """Over all the words of the document. If spans are `nested`, a forced one is added, and rules out no other."""
    force: list[Constraint] = []
    forbid: list[Constraint] = []
    names: list[Span] = []
    foreign: dict[tuple[int, int], Span] = {}
    start = 0
    for index, sentence in enumerate(question.document.sentences):
        forced, forbidden = (question.force, question.forbid) if index == 0 else ((), ())
        if rules.keep_spans:
            forced = [*forced, *as_entities(sentence.spans, sentence)]
        own = in_words(forced, sentence, label_set.types, True), in_words(forbidden, sentence, label_set.types, False)
        for constraints, new in zip((force, forbid), own, strict=True):
            constraints += (Constraint(span.shifted(start), name) for span, name in new)
        for span, by_pattern in rule_matches(sentence, rules, *own):
            shown = quote(" ".join(sentence.words[span.start : span.end]))
            span, name = span.shifted(start), f"the {'pattern' if by_pattern else 'gazetteer'}'s {shown} ({span.type})"
            if span.type in label_set.types:
                names.append(span)
                force += [Constraint(span, name)] * (by_pattern or rules.bonus is None)
            elif rules.types is None or span.type in rules.types:
                foreign.setdefault(span[:2], span)
                forbid += [Constraint(span._replace(type=""), name)] * (not nested)
        start += len(sentence.words)
    whole = (*names, *foreign.values(), *(constraint.span for constraint in force))
    inside = {word for span in whole for word in range(span.start + 1, span.end)}
    if nested:
        for constraint in force:
            _refuse_contradictions([constraint], forbid, False)
            if rules.types is not None and constraint.span.type not in rules.types:
                raise ValueError(f"{constraint.name} contradicts types={list(rules.types)}.")
        added = [*foreign.values(), *(constraint.span for constraint in force)]
        return Known(label_weights(label_set, start, (), forbid, rules.types), inside, added)
    weights = label_weights(label_set, start, force, forbid, rules.types, names, rules.bonus or 0.0)
    return Known(weights, inside, list(foreign.values()))
