"""Spans, the labels that spell them, and the lattices whose paths spell the labels."""

from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

UNKNOWN = "?"  # The label of a word that nobody has annotated.

# The states of one type, as (prefix, opens a span, closes it). None leaves that to the next word.
_BIO = (("B", True, None), ("I", False, None))
_BILO = (("B", True, None), ("I", False, False), ("L", False, True))
_BILOU = (("B", True, False), ("I", False, False), ("L", False, True), ("U", True, True))
_HALVES: dict[str, tuple[tuple[tuple[str, bool, bool | None], ...], ...]] = {
    "bio": (_BIO,),
    "bilo": (_BILO,),
    "bilou": (_BILOU,),
    "plain": ((("U", True, True),),),
    "latent-sentence": (_BIO, _BILOU),
    "latent-word": (_BIO, _BILOU),
}
SCHEMES = tuple(_HALVES)

# The prefixes that files give to a span's only, first and last word.
SPELLINGS = {"bio": "BBI", "iob2": "BBI", "iob1": "III", "io": "III", "bilo": "BBL", "bilou": "UBL", "iobes": "SBE"}


class Span(NamedTuple):
    """A typed run of words or of characters, `start` included and `end` not."""

    start: int
    end: int
    type: str

    def shifted(self, by: int) -> "Span":
        return Span(self.start + by, self.end + by, self.type)


def spans_from_labels(labels: Sequence[str]) -> list[Span]:
    """Read labels of any scheme as conlleval does: one that cannot continue a span starts one."""
    spans: list[Span] = []
    open_type = None
    for index, label in enumerate(labels):
        if label in ("O", UNKNOWN):
            open_type = None
            continue
        prefix = label[0]
        kind = label[2:]
        if kind == open_type and prefix in "IEL":
            spans[-1] = Span(spans[-1].start, index + 1, kind)
        else:
            spans.append(Span(index, index + 1, kind))
        open_type = kind if prefix in "BI" else None
    return spans


def labels_from_spans(spans: Iterable[Span], length: int, scheme: str = "bio") -> list[str]:
    """Spell spans that do not overlap as one label a word."""
    only, first, last = tuple(SPELLINGS[scheme])
    labels = ["O"] * length
    for start, end, kind in sorted(spans):
        prefixes = only if end - start == 1 else first + "I" * (end - start - 2) + last
        if scheme == "iob1" and start and labels[start - 1][2:] == kind:
            prefixes = "B" + prefixes[1:]
        labels[start:end] = [f"{prefix}-{kind}" for prefix in prefixes]
    return labels


def outermost(spans: Iterable[Span], length: int) -> tuple[list[Span], list[Span]]:
    """Spans that do not overlap, and the others. Of two that do, the longer stays; of two equally long, the earlier."""
    taken = bytearray(length)
    kept = []
    others = []
    for span in sorted(spans, key=lambda span: (span.start - span.end, span.start)):
        if taken.find(1, span.start, span.end) < 0:
            taken[span.start : span.end] = b"\1" * (span.end - span.start)
            kept.append(span)
        else:
            others.append(span)
    return sorted(kept), others


def in_order(spans: Iterable[Span]) -> list[Span]:
    """Sort spans by their start and then the longest first, and drop repeats."""
    return sorted(dict.fromkeys(spans), key=lambda span: (span.start, -span.end))


def plain_tags(labels: Sequence[str]) -> list[str]:
    """The plain tags among a model's labels; none if they are BIO labels."""
    if all(label == "O" or label.startswith(("B-", "I-")) for label in labels):
        return []
    tags = [label for label in labels if not label.startswith("B-")]
    if any(label.startswith("B-") and label[2:] not in tags for label in labels):
        raise ValueError(
            f"The labels must be BIO labels or plain tags, but got {list(labels)}. "
            "For a BILOU lattice, give BIO labels and scheme='bilou'."
        )
    return tags


def complete_labels(labels: Sequence[str]) -> list[str]:
    """Append the labels that a model needs and `labels` lacks; the given ones keep their ids.

    Plain tags gain a `B-` twin, which is the only way to keep equal neighbours apart in the transformers pipeline.
    """
    if len(set(labels)) < len(labels):
        raise ValueError(f"The labels must differ from each other, but got {list(labels)}.")
    if tags := plain_tags(labels):
        needed = [f"B-{tag}" for tag in tags]
    else:
        needed = ["O", *(f"{prefix}-{label[2:]}" for label in labels if label != "O" for prefix in "BI")]
    return list(dict.fromkeys([*labels, *needed]))


class LabelSet:
    """A model's labels as users see them: BIO labels, or plain tags."""

    def __init__(self, labels: Sequence[str]) -> None:
        self.labels = complete_labels(labels)
        self.ids = {label: index for index, label in enumerate(self.labels)}
        tags = plain_tags(self.labels)
        self.plain = bool(tags)
        self.types = tags or [label[2:] for label in self.labels if label.startswith("B-")]

        # For each label: the label of the same type that opens a span, and the one that continues it.
        prefix = "" if self.plain else "I-"
        self.opening = np.arange(len(self.labels))
        self.continuing = np.arange(len(self.labels))
        for kind in self.types:
            pair = [self.ids[f"B-{kind}"], self.ids[prefix + kind]]
            self.opening[pair], self.continuing[pair] = pair

    def spans(self, label_ids: Iterable[int]) -> list[Span]:
        """What label ids spell: BIO spans, or one span a word for plain tags."""
        labels = [self.labels[index] for index in label_ids]
        if self.plain:
            return [Span(index, index + 1, tag) for index, tag in enumerate(labels)]
        return spans_from_labels(labels)

    def spell(self, spans: Iterable[Span], length: int) -> list[int]:
        """The BIO label ids of spans that do not overlap."""
        return [self.ids[label] for label in labels_from_spans(spans, length)]

    def well_formed(self, labels: np.ndarray) -> np.ndarray:
        """Label ids `[batch, words]`, with an `I-X` that continues nothing as `B-X`, as conlleval reads it."""
        known = labels.clip(min=0)
        if self.plain:
            return np.where(labels < 0, labels, self.continuing[known])
        opening = np.where(labels < 0, labels, self.opening[known])
        previous = np.pad(opening, ((0, 0), (1, 0)), constant_values=self.ids["O"])[:, :-1]
        return np.where((previous >= 0) & (previous != opening), opening, labels)


class State(NamedTuple):
    half: int
    prefix: str
    type: str | None
    opens: bool
    closes: bool | None


class Lattice(LabelSet):
    """The states of a scheme over a label set, the transitions between them, and the label that each state shows.

    A word's label admits every state that shows it; the transitions then leave one path in each half of the lattice,
    or one state a half and word in `latent-word`. Under a span scheme, a run of equal plain tags is a span.
    """

    def __init__(self, scheme: str, labels: Sequence[str]) -> None:
        super().__init__(labels)
        self.scheme = scheme
        if scheme == "plain" and not self.plain:
            raise ValueError("The scheme 'plain' is for tags such as POS, but these labels mark spans: use 'bio'.")
        self.latent = len(_HALVES[scheme]) > 1

        self.states: list[State] = []
        for half, roles in enumerate(_HALVES[scheme]):
            if not self.plain:
                self.states.append(State(half, "O", None, True, True))
            self.states += [State(half, role[0], kind, *role[1:]) for kind in self.types for role in roles]

        self.state_label = np.array([self.ids[self._label(state)] for state in self.states])  # [states]
        self.transitions = np.array([[self._allows(a, b) for b in self.states] for a in self.states])  # [from, to]
        self.starts = np.array([state.opens for state in self.states])
        self.ends = np.array([state.closes is not False for state in self.states])

    @cached_property
    def span_states(self) -> tuple[np.ndarray, np.ndarray]:
        """For each type, the states that open one of its spans, and those that continue one. Not for plain tags."""
        opening, continuing = (
            np.array([np.flatnonzero(self.state_label == self.ids[f"{prefix}-{kind}"]) for kind in self.types])
            for prefix in "BI"
        )
        return opening, continuing

    def _label(self, state: State) -> str:
        if state.type is None:
            return "O"
        return state.type if self.plain else f"{'B' if state.opens else 'I'}-{state.type}"

    def _allows(self, left: State, entered: State) -> bool:
        if left.half != entered.half and self.scheme != "latent-word":
            return False
        if not entered.opens:
            return left.type == entered.type and left.closes is not True
        cuts_a_run = self.plain and self.scheme != "plain" and left.type == entered.type
        return left.closes is not False and not cuts_a_run
