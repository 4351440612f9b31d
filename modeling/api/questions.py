"""The arguments of a `Tagger` call → Documents, with what is known about them."""

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import groupby
from typing import Any, TypedDict

from ..data.documents import Document, Origin, Sentence
from ..data.file_texts import texts_of
from ..data.formats.contract import ReadOptions, Unread
from ..data.formats.raw_text import UNITS
from ..data.formats.span_fields import is_missing
from ..data.origins import expanded, plain_value
from ..data.problems import quote
from ..data.reading import stream_documents
from ..data.text_files import MAX_WORDS
from ..inference.constraints import Question, Range, Rules
from ..inference.gazetteer import Gazetteer, recent_gazetteer
from ..inference.patterns import Patterns
from ..inference.predictor import Predictor
from ..schemes import UNKNOWN

One = str | Mapping[str, Any]  # A text, or a dict with `text` or `words`, and maybe `pos`, `force` and `forbid`.
Several = os.PathLike | Document | Iterable[One | Sequence[str] | os.PathLike | Document]
_KEYS = {"text", "words", "pos", "force", "forbid"}


class Constraints(TypedDict, total=False):
    """What you already know about the texts of a call. The rest of each answer adapts to it.

    Args:
        force: spans that are entities, as `(start, end, type)` in characters. For one string only.
        forbid: ranges that hold no entity of a type, or as `(start, end)`, of any type. For one string only.
        types: find only these types.
        gazetteer: known names, as a file or as a mapping from each name to its type.
        gazetteer_bonus: favour those names by so many nats, instead of forcing them.
        gazetteer_ignore_case: match them in any letter case.
        patterns: regular expressions, as a file or as a mapping from each to its type.
        propagate: a sure name is evidence for its other mentions in the same text.
    """

    force: Sequence[Range]
    forbid: Sequence[Range]
    types: Iterable[str] | None
    gazetteer: str | os.PathLike | Mapping[str, str] | Gazetteer | None
    gazetteer_bonus: float | None
    gazetteer_ignore_case: bool
    patterns: str | os.PathLike | Mapping[str, str] | Patterns | None
    propagate: bool


class CallOptions(Constraints, total=False):
    """The keywords that every question to a `Tagger` takes: those of `Constraints`, and these.

    Args:
        batch_size: at most so many sentences or passages go through the model at once. By default a batch is
            filled up to a number of words that suits the device.
        show_progress_bar: count the finished texts on standard error.
        unit: one text of a file is each `line`, each `paragraph` or the whole `file`, as under `localcrf tag`.
        encoding: of the files, by default UTF-8.
        word_column: the column of a table that holds the texts.
    """

    batch_size: int | None
    show_progress_bar: bool
    unit: str | None
    encoding: str
    word_column: str | int | None


def is_one(texts: One | Several) -> bool:
    return isinstance(texts, str | Mapping)


def rules_of(constraints: Constraints, predictor: Predictor) -> Rules:
    return predictor.checked(unchecked_rules(constraints, predictor))


def unchecked_rules(constraints: Constraints, predictor: Predictor) -> Rules:
    if unknown := constraints.keys() - CallOptions.__annotations__.keys():
        raise TypeError(f"Unknown option {min(unknown)!r}; a call takes {', '.join(CallOptions.__annotations__)}.")
    known = predictor.types
    names = constraints.get("gazetteer")
    types = constraints.get("types")
    if names is not None and not isinstance(names, Gazetteer):
        names = recent_gazetteer(
            names, known, predictor.tokenizer.word_rule, constraints.get("gazetteer_ignore_case", False)
        )
    if (patterns := constraints.get("patterns")) is not None and not isinstance(patterns, Patterns):
        patterns = Patterns(patterns, known)
    wanted = None if types is None else [types] if isinstance(types, str) else list(types)
    return Rules(
        wanted, names, constraints.get("gazetteer_bonus"), False, patterns, constraints.get("propagate", False)
    )


def _sentence(given: object, pos: Sequence[str] | None, rule: str) -> Sentence:
    given = "" if is_missing(given) else given
    if isinstance(given, str):
        sentence = Sentence.from_text(given, None, rule, "Tagger")
    else:
        words: list[Any] = list(given) if isinstance(given, Iterable) and not isinstance(given, bytes) else [given]
        if not all(isinstance(word, str) for word in words):
            raise TypeError(f"A text is a string or a list of strings, but one is {quote(given)}.")
        if isinstance(given, tuple) and len(words) == 2 and any(len(word.split()) > 1 for word in words):
            raise TypeError(f"{quote(given)} looks like a text and its id; give the texts alone, or use `table`.")
        sentence = Sentence(words, [UNKNOWN] * len(words))
    count = len(sentence.words)
    if count > MAX_WORDS:
        raise ValueError(f"A text of {count:,} words is over the limit of {MAX_WORDS:,}; split it.")
    if pos is not None and len(pos) != count:
        raise ValueError(f"{count} words have {len(pos)} POS tags; give each word one.")
    sentence.pos = None if pos is None else list(pos)
    return sentence


def _question(item: object, rule: str) -> Question:
    fields: Mapping[str, Any] = item if isinstance(item, Mapping) else {"text": item}
    if set(fields) - _KEYS or ("text" in fields) == ("words" in fields):
        raise ValueError(
            f"A dict has text or words, and may have pos, force and forbid, but one has {quote(list(fields))}."
        )
    if isinstance(item, Mapping) and isinstance(own := fields.get("text"), list) and any(" " in str(x) for x in own):
        raise TypeError('"text" holds several texts; give that list itself.')
    sentence = _sentence(fields.get("text", fields.get("words")), fields.get("pos"), rule)
    return Question(Document([sentence]), list(fields.get("force") or ()), list(fields.get("forbid") or ()))


def paths_in(texts: One | Several) -> list[str]:
    """Return the files and folders among the inputs of a call, without using up an iterator."""
    items = texts if isinstance(texts, list | tuple) else [texts]
    return expanded([os.fspath(item) for item in items if isinstance(item, os.PathLike)])


def file_documents(
    paths: Sequence[str], options: CallOptions, unread: Unread, whole: bool = False
) -> Iterator[Document]:
    """Read files as `localcrf tag` does. With `whole`, a table or a JSON file is one text too."""
    if options.get("unit") not in (None, *UNITS):
        raise ValueError(f"unit must be one of {', '.join(UNITS)}, but is {options['unit']!r}.")
    reading = ReadOptions(
        encoding=options.get("encoding", "utf-8"),
        word_column=options.get("word_column"),
        tagged=False,
        unit=options.get("unit"),
        as_documents=whole,
    )
    yield from stream_documents(texts_of(paths, reading, unread))
    unread.report()


def _questions(items: Iterable[object], options: CallOptions, rule: str, unread: Unread) -> Iterator[Question]:
    for are_paths, run in groupby(items, lambda item: isinstance(item, os.PathLike)):
        if are_paths:
            yield from map(Question, file_documents(paths_in(list(run)), options, unread))  # type: ignore[arg-type]
        else:
            yield from (Question(item) if isinstance(item, Document) else _question(item, rule) for item in run)


def questions(
    texts: One | Several, options: CallOptions, rule: str, unread: Unread | None = None
) -> Iterator[Question]:
    """A string is a text, and a `Path` is a file or a folder."""
    if hasattr(texts, "columns") or hasattr(texts, "column_names") and set(texts.column_names) - _KEYS:
        raise TypeError('For a table, call tagger.table(frame, column="text"), or give one column of it.')
    if options.get("force") or options.get("forbid"):
        if not isinstance(texts, str):
            raise ValueError("force and forbid are for one string; else give dicts of text, force and forbid.")
        texts = {"text": texts, "force": options.get("force"), "forbid": options.get("forbid")}
    if is_one(texts) or isinstance(texts, os.PathLike | Document):
        return _questions([texts], options, rule, unread or Unread())
    if not isinstance(texts, Iterable) or isinstance(texts, bytes):
        raise TypeError(f"Give a text or several, not {quote(texts)}.")
    return _questions(texts, options, rule, unread or Unread())


def one_by_one(asked: Iterable[Question]) -> Iterator[Question]:
    """Make each text a document of its own, for a question whose answer is about a whole document."""
    for question in asked:
        document = question.document
        yield from (question._replace(document=replace(document, sentences=[one])) for one in document.sentences)


def with_ids(asked: Iterable[Question]) -> Iterator[Question]:
    """Give each text that is not from a file its document's id and fields, or else its number in the call."""
    for number, question in enumerate(asked):
        document = question.document
        origin = Origin(number if document.id is None else document.id, plain_value(document.meta))  # type: ignore[arg-type]
        sentences = [one if one.origin else replace(one, origin=origin) for one in document.sentences]
        yield question._replace(document=replace(document, sentences=sentences))
