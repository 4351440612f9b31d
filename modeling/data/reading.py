"""Chooses a reader for a file or folder, and gathers its sentences into documents."""

import logging
import os
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import TypedDict, Unpack

from ..schemes import UNKNOWN
from ..words import WORD_RULES
from .documents import Corpus, Document, sentences_of
from .formats import known_formats
from .formats.contract import NO_SPANS, Entry, Format, ReadOptions
from .formats.json_records import read_dataset
from .formats.raw_text import text_table
from .passages import SECTION_WORDS
from .problems import DataError, Repair
from .tag_spellings import case_clashes, normalise
from .text_files import read_lines, suffix_of

logger = logging.getLogger(__name__)

_NOT_INPUT = re.compile(r"\.|__MACOSX|\d{6}-[0-9a-f]{24}\.part$")  # The last is the work of an interrupted `tag`.


class Reading(TypedDict, total=False):
    """The keywords of `read`."""

    format: str | None
    encoding: str
    word_column: str | int | None
    tag_column: str | int | None
    pos_column: str | int | None
    tag_names: Sequence[str] | None
    strict: bool
    word_rule: str | None


def _format_of(path: str, options: ReadOptions) -> Format:
    formats = known_formats()
    if options.format:
        return formats[options.format]
    found = [one for one in formats.values() if suffix_of(path) in one.suffixes]
    if not found and Path(path).is_file():  # A pipe can be read only once.
        lines = [line[:2000] for _, line in islice(read_lines(path, options.encoding), 200) if line.strip()]
        found = [one for one in formats.values() if one.recognises and one.recognises(lines, options)]
    return found[0] if found else formats["conll" if options.tagged else "text"]


def _files(path: str) -> tuple[list[str], list[Path], list[Path]]:
    """The files to read, those that are read along with them, and those that are skipped."""
    if not Path(path).is_dir():
        if path != "-" and not Path(path).exists():
            raise DataError(path, None, "no such file or folder; check the path.")
        return [path], [Path(path).with_suffix(".txt")] if suffix_of(path) == ".ann" else [], []
    found = [file for file in sorted(Path(path).rglob("*")) if file.is_file()]
    found = [file for file in found if not any(map(_NOT_INPUT.match, file.relative_to(path).parts))]
    if annotations := [file for file in found if file.suffix == ".ann"]:
        wanted, read_too = annotations, [file.with_suffix(".txt") for file in annotations]
    elif annotations := [file for file in found if file.suffix.endswith("gold_conll")]:
        wanted, read_too = annotations, []
    else:
        wanted, read_too = [file for file in found if not re.match(r"(?i)readme|licen[cs]e|.*\.md$", file.name)], []
    return list(map(str, wanted)), read_too, sorted({*found} - {*wanted, *read_too})


def files_read(path: str) -> list[str | Path]:
    wanted, read_too, _ = _files(path)
    return [*wanted, *read_too]


def entries(path: str | os.PathLike, options: ReadOptions) -> Iterator[tuple[str, Entry]]:
    """Stream the sentences of a file or folder, each with its file."""
    for name, given, known in (
        ("format", options.format, known_formats()),
        ("word_rule", options.word_rule, WORD_RULES),
    ):
        if given not in (None, *known):
            raise ValueError(f"Unknown {name} {given!r}; choose from {', '.join(known)}.")
    path = os.fspath(path)
    if Path(path, "state.json").is_file() and Path(path, "dataset_info.json").is_file():
        from datasets import load_from_disk

        yield from ((path, entry) for entry in read_dataset(load_from_disk(path), path, options))
        return
    wanted, _, skipped = _files(path)
    if skipped:
        logger.warning("%s: skipped %d file(s) without annotations, such as %s.", path, len(skipped), skipped[0].name)
    for file in wanted:
        maybe_texts = not options.tagged and options.format in (None, "csv") and suffix_of(file) in (".csv", ".tsv")
        stream = maybe_texts and text_table(file, options) or _format_of(file, options).read(file, options)
        yield from ((file, entry) for entry in stream)


def stream_documents(stream: Iterable[tuple[str, Entry]]) -> Iterator[Document]:
    """Entries as documents, each as soon as it is known to be whole; a long one in its sections."""
    number, words, document = -1, 0, Document([])
    for source, entry in stream:
        if entry.starts_document or number < 0:
            yield from [document] * bool(document.sentences)
            number += 1
            words, document = 0, Document([], source, entry.id, entry.meta, number)
        document.sentences.append(entry.sentence)
        words += len(entry.sentence.words)
        if words >= SECTION_WORDS or entry.sentence.raw:
            yield document
            words, document = 0, replace(document, sentences=[])
    yield from [document] * bool(document.sentences)


def gather(stream: Iterable[tuple[str, Entry]], options: ReadOptions, expected: str | None = None) -> Corpus:
    """Documents with BIO labels or plain tags, from a reader's entries."""
    corpus = Corpus()
    formats: Counter[str] = Counter()
    without_spans = []
    for source, entry in stream:
        formats[entry.format] += 1
        if entry.left_out == NO_SPANS:
            without_spans.append(entry.sentence)
        elif entry.left_out and options.tagged:
            corpus.left_out[entry.left_out] += 1
            continue
        if entry.starts_document or not corpus:
            corpus.append(Document([], source, entry.id, entry.meta, len(corpus)))
        corpus[-1].sentences.append(entry.sentence)
        corpus.repairs += [*entry.repairs, *(entry.sentence.raw.repairs if entry.sentence.raw else ())]
    if len(without_spans) < formats.total():  # Among annotated texts, a tool may omit an empty list of spans.
        for sentence in without_spans:
            sentence.labels = ["O"] * len(sentence.words)
    corpus.format = max(formats, key=lambda name: (name != "spans", formats[name]), default="")
    normalise(corpus, expected)
    if options.strict and corpus.repairs:
        source, line, kind, detail = corpus.repairs[0]
        raise DataError(
            source, line, f"{kind} ({len(corpus.repairs)} repairs in all); mend it, or drop --strict so that {detail}."
        )
    return corpus


def read(path: str | os.PathLike, **options: Unpack[Reading]) -> Corpus:
    """Read a file, a `.gz` or a folder into a list of `Document`s, with `format`, `scheme` and `repairs`.

    Options:
        format: overrides the format that the extension and the fields suggest; docs/data.md lists them.
        encoding: of the text; UTF-8 by default.
        word_column, tag_column, pos_column: a name, or a number from 1 (from -1 at the right).
        tag_names: the names of integer tags, in order.
        strict: refuse what would otherwise be repaired.
        word_rule: cuts texts that are annotated by offsets into words; `standard` by default.

    >>> read("examples/test.conll")[0].sentences[0].spans[0].type
    'PER'
    """
    chosen = ReadOptions(**options)
    return gather(entries(path, chosen), chosen)


def warn_of_repairs(repairs: Sequence[Repair], command: str = "localcrf inspect") -> None:
    firsts = {repair.kind: repair for repair in reversed(repairs)}
    for kind, count in Counter(repair.kind for repair in repairs).items():
        logger.warning("%d repair(s), the first at %s. `%s` lists them all.", count, firsts[kind], command)


def warn_about(corpus: Corpus, name: str) -> None:
    """Say what was repaired or left out, in a line a kind."""
    warn_of_repairs(corpus.repairs)
    for reason, count in corpus.left_out.items():
        logger.warning("%s: left out %d text(s): %s.", name, count, reason)
    pos = {tag for sentence in sentences_of(corpus) for tag in sentence.pos or ()} - {UNKNOWN}
    if pos and all(tag.isdecimal() for tag in pos):
        logger.warning(
            "%s: the POS tags are numbers with no names, so a model will know only these numbers, and not tags such "
            "as NN; write their names in the column, or make it a ClassLabel.",
            name,
        )
    for group in case_clashes(span.type for sentence in sentences_of(corpus) for span in sentence.spans):
        logger.warning("%s: the types %s differ only by case, and count as different.", name, " and ".join(group))
