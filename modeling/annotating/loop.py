"""The loop of annotation: choose a passage, record its labels, solve the head. It knows nothing of the web."""

import os
import shlex
import threading
from collections import deque
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import chain, islice
from pathlib import Path
from typing import NamedTuple, Self

from ..data.documents import Coverage, Document, Sentence, count_words, sentences_of
from ..data.finding_names import NameFinder
from ..data.marks import Mark, in_characters, on_word_edges
from ..data.problems import quote
from ..data.type_lists import Types, described_types
from ..posterior import Scored
from ..schemes import Span
from ..training.options.languages import language_of
from .choosing import Candidate, Chooser, judged
from .label_file import Decision, LabelFile, Settings
from .learner import Learner, from_names, from_tagger
from .pool import Pool, PoolPassage
from .progress import Counts, Score, advice_from, checked, score_of

_CHECK_EVERY = 5  # Passages.
_CANDIDATE_WORDS = 12_000  # Have their features, and are judged again by each new head.
_FRESH_WORDS = 500  # After each label, so many of the dullest make way for others.
_READ_AHEAD = 50_000  # Passages.
_RECENT = 20  # Passages, to which the next should not be alike.
_ALTERNATIVES_FROM = 0.08
_SURE_LONGER_NAME = 0.9  # A repeat gives way to a longer name around it that is so probable.


class Suggestion(NamedTuple):
    """A passage as it is shown. Its spans are in characters."""

    passage: PoolPassage
    spans: Scored  # The model's answer, or the labels if it has been accepted before.
    alternatives: Scored  # Likely spans that lost.


class AnnotationLoop:
    """One thread may call `learn` while others ask and decide."""

    def __init__(
        self,
        documents: Iterable[Document],
        output: str | os.PathLike,
        types: Types | None = None,
        model: str | os.PathLike | None = None,
        language: str | None = None,
        seed: int = 0,
    ) -> None:
        self.file = LabelFile(Path(output))
        try:
            self._open(iter(documents), {} if types is None else described_types(types), model, language, seed)
        except BaseException:
            self.file.close()
            raise

    def _open(
        self,
        documents: Iterator[Document],
        given: Mapping[str, str],
        model: str | os.PathLike | None,
        language: str | None,
        seed: int,
    ) -> None:
        settings = self.file.settings
        self._model = os.fspath(model) if model else None
        first = list(islice(documents, 10))
        if not first:
            raise ValueError("There is no text to annotate.")
        described = {settings.first_names.get(name, name): own for name, own in settings.types.items()}
        described |= {
            name: own or described.get(name, "") for name, own in given.items() if name not in settings.first_names
        }
        if self._model:
            self._learner = Learner(*from_tagger(self._model))
        elif described:
            self._learner = Learner(
                *from_names(described, language_of([language] if language else None, sentences_of(first)))
            )
        else:
            raise ValueError("Say what to mark with --types, or name a tagger with --model.")
        self._learner.add_types(described)
        self._learner.learn([])
        shown = {first_name: name for name, first_name in settings.first_names.items()}
        types = {shown.get(kind, kind): described.get(kind, "") for kind in self._learner.types}
        self.file.save(self.file.decisions, replace(settings, types=dict.fromkeys(settings.types, "") | types))
        self.pool = Pool(chain(first, documents), self._learner.cutter, seed)
        self.pool.read(1.0)
        self._lock = threading.RLock()
        self._candidates: dict[str, Candidate] = {}
        self._checks: deque[PoolPassage] = deque()  # Drawn ahead, so that their features are ready.
        self._shown: PoolPassage | None = None
        self._check_key: str | None = None  # That of the last check to be shown.
        self._undo: list[tuple[str, Decision | None]] = []
        self._sentences: dict[tuple[object, ...], Sentence] = {}
        self.revision = 0  # It counts the changes.
        self._solved = self._judged = self._refreshed = -1  # The revisions for which each was last done.
        self._scored = self._advised = 0  # The number of accepted passages at which each was last done.
        self._held_out: tuple[list[Sentence], list[Sentence], list[Counts]] = [], [], []  # Taught, checks, counts.
        self.advice = ""

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *unused: object) -> None:
        self.file.close()

    @property
    def types(self) -> list[str]:
        return list(self.file.settings.types)

    @property
    def is_current(self) -> bool:
        """Whether the suggestions have learnt from every decision."""
        return self._solved == self.revision

    def accepted(self) -> list[Decision]:
        return [one for one in self.file.decisions.values() if one.spans is not None]

    def _is_open(self, key: str) -> bool:
        return key not in self.file.decisions

    def _first_name(self, kind: str) -> str:
        """The model knows a type by its first name."""
        return self.file.settings.first_names.get(kind, kind)

    def sentence(self, text: str, spans: Iterable[Span] | None = None) -> Sentence:
        marks = None if spans is None else [Mark(*span) for span in spans]
        return Sentence.from_text(text, marks, self._learner.tokenizer.word_rule)

    def _labelled(self, decision: Decision) -> Sentence:
        spans = tuple(span._replace(type=self._first_name(span.type)) for span in decision.spans or ())
        covers = frozenset(map(self._first_name, decision.covers))
        key = decision.passage.key, spans, covers
        if key not in self._sentences:
            self._sentences[key] = replace(self.sentence(decision.passage.text, spans), coverage=Coverage(covers))
        return self._sentences[key]

    def _in_characters(self, sentence: Sentence, scored: Scored) -> Scored:
        shown = {first: name for name, first in self.file.settings.first_names.items()}
        placed = {in_characters(span, sentence.text, sentence.offsets): share for span, share in scored.items()}
        return {span._replace(type=shown.get(span.type, span.type)): share for span, share in sorted(placed.items())}

    def _with_known_names(self, text: str, spans: Scored) -> Scored:
        finder = NameFinder(text, "")
        for name, kind in sorted(self.file.settings.known_names.items(), key=lambda item: len(item[0])):
            marks = [Mark(start, end, kind) for start, end in finder.places(name)]
            for start, end, *_ in on_word_edges(text, marks, self._learner.tokenizer.word_rule) if marks else ():
                around = (one for one in spans if one.start <= start and end <= one.end and one[:2] != (start, end))
                if not any(spans[one] >= _SURE_LONGER_NAME for one in around):
                    spans = {one: share for one, share in spans.items() if one.end <= start or end <= one.start}
                    spans[Span(start, end, kind)] = 1.0
        return dict(sorted(spans.items()))

    def answers(self, texts: Sequence[str]) -> list[Scored]:
        """Return the current model's spans for some short texts."""
        sentences = list(map(self.sentence, texts))
        found = [
            best[at]
            for block in self._learner.predict(sentences)
            for best in [block.best()]
            for at in range(len(block.sentences))
        ]
        return list(map(self._in_characters, sentences, found))

    def suggest(self, passage: PoolPassage) -> Suggestion:
        """Mark any passage with the current model."""
        sentence = self.sentence(passage.text)
        (block,) = self._learner.predict([sentence])
        own = self._in_characters(sentence, block.best()[0])
        decision = self.file.decisions.get(passage.key)
        labels = decision and decision.spans
        spans = self._with_known_names(passage.text, own) if labels is None else dict.fromkeys(labels, 1.0)
        likely = self._in_characters(sentence, block.candidates(_ALTERNATIVES_FROM)[0])
        return Suggestion(passage, spans, {span: share for span, share in likely.items() if span not in spans})

    def _chooser(self) -> Chooser:
        recent = list(self.file.decisions.values())[-_RECENT:]
        return Chooser(map(self._labelled, self.accepted()), list(map(self._labelled, recent)))

    def _most_telling(self) -> PoolPassage | None:
        chooser = self._chooser()
        candidates = [item for item in self._candidates.items() if self._is_open(item[0])]
        ranked = sorted(candidates, key=lambda item: -chooser.worth(item[1]))
        unlike = (key for key, one in ranked if not chooser.is_like_a_recent_one(one.sentence))
        key = next(chain(unlike, (key for key, _ in ranked)), None)
        return self.pool.get(key) if key else self.pool.draw(False, self._is_open)

    def _check(self) -> PoolPassage | None:
        while self._checks and not self._is_open(self._checks[0].key):
            self._checks.popleft()
        passage = self._checks.popleft() if self._checks else self.pool.draw(True, self._is_open)
        self._check_key = passage.key if passage else None
        return passage

    def next(self) -> Suggestion | None:
        """Return the passage to annotate now, until it is accepted or skipped. None says that there is no more."""
        with self._lock:
            while not (self._shown and self._is_open(self._shown.key)):
                is_due = len(self.file.decisions) % _CHECK_EVERY == _CHECK_EVERY - 1
                self._shown = (self._check() if is_due else None) or self._most_telling() or self._check()
                if not self._shown and self.pool.is_read:
                    return None
                if not self._shown:
                    self.pool.read(0.1)
            return self.suggest(self._shown)

    def _change(self, decisions: dict[str, Decision], settings: Settings | None = None) -> None:
        self.file.save(decisions, settings)
        self.revision += 1

    def decide(self, passage: PoolPassage, spans: Iterable[tuple[int, int, str]] | None) -> None:
        """Accept a passage with all its spans, in characters, or skip it with None. It is on disk when this returns."""
        own = None if spans is None else sorted({Span(*span) for span in spans})
        for span, before in zip(own or (), [Span(0, 0, ""), *(own or ())], strict=False):
            if span.type not in self.types or not before.end <= span.start < span.end <= len(passage.text):
                raise ValueError(
                    f"The span {tuple(span)} overlaps another, lies outside its text or has an unknown type."
                )
        with self._lock:
            earlier = self.file.decisions.get(passage.key)
            is_check = passage.key == self._check_key or bool(earlier and earlier.is_check)
            self._change(self.file.decisions | {passage.key: Decision(passage, own, self.types, is_check)})
            self._undo.append((passage.key, earlier))

    def undo(self) -> Decision | None:
        """Take the last decision of this run back, and return it."""
        with self._lock:
            if not self._undo:
                return None
            key, earlier = self._undo[-1]
            undone = self.file.decisions[key]
            kept = {own: one for own, one in self.file.decisions.items() if own != key}
            self._change(self.file.decisions | {key: earlier} if earlier else kept)
            self._undo.pop()
            if not earlier:
                if self._shown and self._shown.key not in self._candidates:
                    self.pool.put_back(self._shown.key)
                self._shown = undone.passage
            return undone

    def _checked_name(self, name: str) -> tuple[str, str]:
        ((name, description), *others) = described_types([name]).items()
        if others or name.casefold() in map(str.casefold, [*self.types, *self.file.settings.first_names.values()]):
            raise ValueError(f"Give one name that no type has or had, and not {quote(name)}.")
        return name, description

    def add_type(self, line: str) -> None:
        """Add a type, as `NAME` or `NAME: description`. The passages accepted so far say nothing about it."""
        with self._lock:
            settings = self.file.settings
            self._change(
                self.file.decisions, replace(settings, types=settings.types | dict([self._checked_name(line)]))
            )

    def rename_type(self, old: str, new: str) -> None:
        with self._lock:
            settings = self.file.settings
            if old not in settings.types:
                raise ValueError(f"There is no type {quote(old)}.")
            new = new if new == self._first_name(old) else self._checked_name(new)[0]
            names = {kind: kind for kind in settings.types} | {old: new}

            def renamed(one: Decision) -> Decision:
                spans = one.spans and [span._replace(type=names[span.type]) for span in one.spans]
                return one._replace(spans=spans, covers=[names[kind] for kind in one.covers])

            first_names = {names[kind]: self._first_name(kind) for kind in settings.types}
            changed = Settings(
                types={names[kind]: own for kind, own in settings.types.items()},
                first_names={name: first for name, first in first_names.items() if name != first},
                known_names={name: names[kind] for name, kind in settings.known_names.items()},
            )
            self._change({key: renamed(one) for key, one in self.file.decisions.items()}, changed)
            self._undo = [(key, earlier and renamed(earlier)) for key, earlier in self._undo]

    def mark_repeats(self, name: str, kind: str) -> None:
        """Suggest a name with this type in every passage from now on."""
        if kind not in self.types:
            raise ValueError(f"There is no type {quote(kind)}.")
        with self._lock:
            settings = self.file.settings
            self._change(self.file.decisions, replace(settings, known_names=settings.known_names | {name: kind}))

    def score(self) -> Score | None:
        """Return the F1 on the random passages, of a head that has learnt only from the others."""
        return score_of(self._held_out[2])

    def train_command(self) -> str:
        """Return the command that trains the final model."""
        settings = self.file.settings
        marked = {span.type for one in self.accepted() for span in one.spans or ()}
        known = self._learner.first_types if self._model else []
        named = [name for name, own in settings.types.items() if own or name not in {*marked, *known}]
        words = ["localcrf", "train", "--train_file", os.fspath(self.file.path)]
        words += ["--types"] * bool(named) + [": ".join(filter(None, [name, settings.types[name]])) for name in named]
        if self._model:
            dropped = [first for first in settings.first_names.values() if first in known]
            words += ["--model_name_or_path", self._model, *["--drop_types"] * bool(dropped), *dropped]
        return shlex.join([*words, "--output_dir", f"{self.file.path.with_suffix('')}-tagger"])

    def _solve(self) -> None:
        with self._lock:
            revision = self.revision
            described = {self._first_name(name): own for name, own in self.file.settings.types.items()}
            sentences = list(map(self._labelled, self.accepted()))
        if described.keys() - self._learner.types:
            self._learner.add_types(described)
        self._learner.learn(sentences)
        self._solved = revision

    def _judge(self, sentences: Mapping[str, Sentence]) -> dict[str, Candidate]:
        return dict(zip(sentences, judged(self._learner.predict(list(sentences.values()))), strict=True))

    def _more_candidates(self) -> bool:
        """Judge some more passages, in the place of the dullest if there are enough. Return whether there is room."""
        fresh: dict[str, Sentence] = {}
        while count_words(fresh.values()) < _FRESH_WORDS and (passage := self.pool.draw(False, self._is_open)):
            fresh[passage.key] = self.sentence(passage.text)
        candidates = self._candidates | self._judge(fresh)
        with self._lock:
            chooser = self._chooser()
        ranked = sorted(candidates, key=lambda key: -chooser.worth(candidates[key]))
        words = count_words(one.sentence for one in candidates.values())
        is_full = words > _CANDIDATE_WORDS
        while words > _CANDIDATE_WORDS and ranked[1:]:
            dullest = candidates.pop(key := ranked.pop()).sentence
            words -= len(dullest.words)
            if self._is_open(key):
                self._learner.features.forget(dullest.words)
                self.pool.put_back(key)
        self._candidates = candidates
        return bool(fresh) and not is_full

    def _score(self) -> None:
        with self._lock:
            accepted = self.accepted()
            taught = [self._labelled(one) for one in accepted if not one.is_check]
            checks = [self._labelled(one) for one in accepted if one.is_check]
        self._scored = len(accepted)
        self._held_out = taught, checks, checked(self._learner, taught, checks)

    def _advise(self) -> None:
        """Compare the score with that of a head that has only the first half of the labels."""
        taught, checks, counts = self._held_out
        self._advised = self._scored
        self.advice = advice_from(checked(self._learner, taught[: len(taught) // 2], checks), counts) if counts else ""

    def learn(self) -> bool:
        """Do the most urgent piece of the work behind the page, and return whether there was any."""
        revision = self.revision
        if self._solved != revision:
            self._solve()
        elif self._judged != revision:
            still_open = {key: one.sentence for key, one in self._candidates.items() if self._is_open(key)}
            self._candidates = self._judge(still_open)
            self._judged = revision
        elif not self._checks and (passage := self.pool.draw(True, self._is_open)):
            self._learner.features.add([self.sentence(passage.text).words])
            self._checks.append(passage)
        elif self._refreshed != revision:
            if not self.pool.is_read and self.pool.undrawn() < _READ_AHEAD:
                self.pool.read(0.2)
            self._refreshed = self._refreshed if self._more_candidates() else revision
        elif abs(len(self.accepted()) - self._scored) >= _CHECK_EVERY:
            self._score()
        elif self._advised != self._scored:
            self._advise()
        else:
            return False
        return True
