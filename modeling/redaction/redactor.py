"""What is to be hidden in a text. The model reads it without the rules, so that no rule can make it find less."""

import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import groupby

import numpy as np
import regex

from ..data.documents import Document, Sentence, cut_by
from ..data.finding_names import NameFinder
from ..data.marks import in_characters
from ..data.text_files import read_lines, sheets_in
from ..inference.constraints import Question, Range, Rules, in_words
from ..inference.gazetteer import known_type
from ..inference.predictions import Predictions
from ..inference.predictor import Predictor
from ..schemes import Span
from ..words import cut_words
from . import identifiers
from .likely_words import Reading, name_guesser, plain_word_guesser, readings
from .respelling import respelt_parts, spaced, unescaped
from .spellings import Spellings, name_parts

THRESHOLD = 0.1
_PERSON = regex.compile(r"(?i)per|.*(person|name|patient|doctor|author|people|人名).*")
_TITLES = {"mrs", "miss", "prof", "sir", "the", "van", "von", "der", "den", "del", "and"}
_TWO_CAPITALS = regex.compile(r"\p{Lu}\p{Ll}+ +\p{Lu}\p{Ll}+")
_AFTER_INITIAL = regex.compile(r"(?<![\p{L}\d])(?:\p{Lu}\.[ _]?)+\p{Lu}\p{Ll}{2,}(?:-\p{Lu}\p{Ll}+)?")


def words_to_keep(source: str | os.PathLike | Iterable[str] | None, encoding: str = "utf-8") -> list[str]:
    """A file has a word or a phrase on each line."""
    if not isinstance(source, str | os.PathLike):
        return list(source or ())
    return [line.strip() for sheet in sheets_in(os.fspath(source)) for _, line in read_lines(sheet, encoding)]


@dataclass
class Findings:
    """About one text. All spans count its characters."""

    sentence: Sentence
    readings: list[Reading]
    names: Spellings  # Those of its whole document, whose sentences share this.
    ruled: list[Span] = field(default_factory=list)  # By rules and by form.
    spellings: list[Span] = field(default_factory=list)  # Of names that the model found.
    kept: list[Span] = field(default_factory=list)

    def found(self, threshold: float) -> list[Span]:
        """They may overlap. The surest of their type come first."""
        suspects = (span for one in self.readings for span in one.in_characters(one.suspects(threshold)))
        return [*self.ruled, *suspects, *self.spellings]

    def chances(self) -> np.ndarray:
        """For each character, the highest threshold at which it is hidden; 0 if it never is."""
        chances = np.zeros(len(self.sentence.text))
        for one in self.readings:
            words = one.in_characters([Span(at, at + 1, "") for at in range(len(one.chances))])
            for (start, end, _), chance in zip(words, one.chances, strict=True):
                chances[start:end] = chances[start:end].clip(min=chance)
        for spans, chance in (([*self.ruled, *self.spellings], 1), (self.kept, 0)):
            for start, end, _ in spans:
                chances[start:end] = chance
        return chances


def _in_both(text: str, find: Callable[[str], Iterable[Span]]) -> list[Span]:
    """Search the text both as it stands and without its escapes."""
    view = unescaped(text)
    return [*find(text), *(map(view.original, find(view.text)) if view.text != text else ())]


def _note_name(names: Spellings, name: str, kind: str) -> None:
    """A person's first or last name is enough. The words of other names count by themselves only in addresses."""
    letters = "".join(name_parts(name))
    if len(letters) < 2 + letters.isascii() * (not name.isupper()) or letters in _TITLES:
        return
    names.add(name, kind, in_lower_case=len(letters) > 3 or not name.isupper())
    for word in regex.findall(r"\p{L}[\p{L}\p{M}'’]{2,}", regex.sub(r"[-\u00ad]\r?\n\s*", "", name)):
        if word.casefold() not in _TITLES and (name.islower() or not word.islower()):
            names.add(word, kind, in_running_text=bool(_PERSON.fullmatch(kind)))


class Redactor:
    """Finds what is to be hidden.

    Args:
        rules: their `types` choose among the model's. All that the gazetteer and the patterns match is hidden.
        keep: words and phrases that are never hidden, unless they are only part of a name or an identifier.
        with_identifiers: whether to hide long numbers, codes, dates and addresses by their shape.
    """

    def __init__(
        self, predictor: Predictor, rules: Rules, keep: Iterable[str] = (), with_identifiers: bool = True
    ) -> None:
        predictor.refuse_several_layers("To redact")
        if predictor.label_set.plain:
            raise ValueError("This model gives every word a tag, and finds no entities to hide.")
        self.predictor = predictor
        self.rules = rules
        self.with_identifiers = with_identifiers
        own = list(dict.fromkeys([*predictor.types, *rules.own_types]))
        known = [*own, *(kind for kind in identifiers.TYPES if kind not in map(str.upper, own))]
        self.types = known if rules.types is None else [known_type(kind, known) for kind in rules.types]
        self.is_name = name_guesser(predictor)
        self.is_plain = plain_word_guesser(predictor)
        self._names_in_label = lru_cache(maxsize=10_000)(self._read_label)
        self.listed = Spellings(self.is_plain)
        for words, kinds in rules.gazetteer.names.items() if rules.gazetteer else ():
            self.listed.add(" ".join(words), next(iter(kinds)))
        self.kept_phrases = [" ".join(one.split()) for one in keep if one.strip()]

    def findings(self, documents: Iterable[Document | Question]) -> Iterator[Findings]:
        """Yield what is found in each sentence, in order."""
        asked: dict[int, Question] = {}  # By the `id` of a sentence.

        def bare(given: Document | Question) -> Document:
            if isinstance(given, Document):
                return given
            document = cut_by(given.document, self.predictor.tokenizer.word_rule)
            if given.force or given.forbid:
                asked[id(document.sentences[0])] = given
            return document

        rules = Rules(propagate=self.rules.propagate and not self.predictor.nested)
        for predictions in self.predictor.read(map(bare, documents), rules):
            for one in self._block(predictions):
                if question := asked.pop(id(one.sentence), None):
                    self._obey(one, question.force, question.forbid)
                yield one

    def _obey(self, one: Findings, force: Sequence[Range], forbid: Sequence[Range]) -> None:
        forced, forbidden = (in_words(own, one.sentence, self.types, own is force) for own in (force, forbid))
        one.ruled += one.readings[0].in_characters([constraint.span for constraint in forced])
        for start, end, kind in one.readings[0].in_characters([constraint.span for constraint in forbidden]):
            inside = {span.type for span in one.found(THRESHOLD) if span.start < end and start < span.end}
            one.kept += [Span(start, end, "")] * (not kind or inside <= {kind})

    def _second_readings(self, sentences: Sequence[Sentence]) -> Iterator[tuple[int, Reading]]:
        rule = self.predictor.tokenizer.word_rule
        parts = [(at, view) for at, one in enumerate(sentences) for view in respelt_parts(one.text, self.is_name)]
        blocks = self.predictor.read(Document([Sentence.from_text(view.text, None, rule)]) for _, view in parts)
        found = (reading for predictions in blocks for reading in readings(predictions, self.types))
        return ((at, reading._replace(view=view)) for (at, view), reading in zip(parts, found, strict=True))

    def _block(self, predictions: Predictions) -> Iterator[Findings]:
        each = [[reading] for reading in readings(predictions, self.types)]
        for at, reading in self._second_readings(predictions.sentences) if not self.predictor.model.needs_pos else ():
            each[at].append(reading)
        for _, group in groupby(zip(predictions.owners, each, strict=True), lambda pair: pair[0]):
            sentences = [own for _, own in group]
            names = Spellings(self.is_plain)
            for name, kind in dict.fromkeys(pair for own in sentences for one in own for pair in one.names()):
                if not self._is_kept(name):
                    _note_name(names, name, kind)
            for own in sentences:
                yield self._completed(Findings(own[0].sentence, own, names), self.rules.propagate)

    def _is_kept(self, name: str) -> bool:
        return any(span.end - span.start == len(name) for span in self._kept_in(name))

    def _kept_in(self, text: str) -> list[Span]:
        finder = NameFinder(text, "")
        return [Span(*place, "") for phrase in self.kept_phrases for place in finder.places(phrase)]

    def _pattern_matches(self, text: str) -> list[Span]:
        """Widened to whole words."""
        if not self.rules.patterns:
            return []
        offsets = cut_words(text, self.predictor.tokenizer.word_rule)
        spans = self.rules.patterns.all_matches(text, offsets)
        return [in_characters(span, text, offsets) for span in spans]

    def _completed(self, one: Findings, spread_names: bool) -> Findings:
        text = one.sentence.text
        language = self.predictor.tokenizer.language
        by_form = _in_both(text, lambda own: identifiers.identifiers(own, language)) if self.with_identifiers else []
        one.ruled = [*_in_both(text, self._pattern_matches), *by_form]
        one.ruled += _in_both(text, self.listed.found_in)
        one.spellings = _in_both(text, one.names.found_in) if spread_names else []
        one.kept = list(self._opened(one)) if self.kept_phrases else []
        return one

    def _opened(self, one: Findings) -> Iterator[Span]:
        """The kept words that are not part of a longer name or identifier, and stand for no name that is hidden."""
        best = [span for reading in one.readings for span in reading.in_characters(reading.spans)]
        starts = np.arange(len(one.sentence.text))
        ends = starts + 1  # With `starts`, how far the spans over each character reach.
        for start, end, _ in (*one.ruled, *best, *one.spellings):
            starts[start:end] = starts[start:end].clip(max=start)
            ends[start:end] = ends[start:end].clip(min=end)
        mentions = {span[:2] for span in one.spellings}
        for span in self._kept_in(one.sentence.text):
            if starts[span.start] >= span.start and ends[span.end - 1] <= span.end and span[:2] not in mentions:
                yield span

    def _read_label(self, label: str) -> list[Span]:
        """The model's best answer for a file's name or an id, if that may hold somebody's name."""
        view = spaced(label)
        is_plain = all(map(self.is_plain, regex.findall(r"\p{L}{3,}", view.text)))
        if self.predictor.model.needs_pos or (is_plain and not _TWO_CAPITALS.search(view.text)):
            return []
        (predictions,) = self.predictor.read([Document.from_text(view.text)])
        each = [*readings(predictions, self.types), *(one for _, one in self._second_readings(predictions.sentences))]
        return [view.original(span) for one in each for span in one.in_characters(one.spans)]

    def in_name(self, name: str, beside: Findings) -> Findings:
        """For the id or the file name of a text. With so little context, an initial marks a name too."""
        sentence = Sentence.from_text(name, None, self.predictor.tokenizer.word_rule)
        found = self._completed(Findings(sentence, [], beside.names), spread_names=True)
        own = list(self._names_in_label(regex.sub(r"\d", " ", name)))
        if person := next(filter(_PERSON.fullmatch, self.types), None):
            own += [Span(match.start(), match.end(), person) for match in _AFTER_INITIAL.finditer(name)]
        found.ruled += own
        found.kept = list(self._opened(found))
        return found
