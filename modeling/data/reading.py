"""Chooses a reader for a file or folder, and gathers its sentences into documents."""

import logging
import os
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import chain, islice
from pathlib import Path
from typing import TypedDict, Unpack

from ..words import WORD_RULES
from .documents import Corpus, Document
from .extractors import kinds
from .extractors.contract import MAX_BYTES
from .extractors.workbook import notes_of, text_of_rows
from .formats import claimant, known_formats
from .formats.contract import Claim, Entry, Format, ReadOptions, Sample
from .formats.json_files import read_dataset
from .formats.label_tables import names_its_texts
from .formats.raw_text import extracted_entries, read_document, read_texts, tell_of_the_rest
from .formats.table_rows import all_rows
from .formats.text_tables import NoTextColumn, text_table
from .gathering import gather
from .passages import SECTION_WORDS
from .problems import EMPTY_WORD, STRAYS, DataError, NoAnnotations, Repair
from .text_files import document_kind, files_in, is_file, read_bytes, read_lines, sheet_rows, sheets_in, suffix_of

logger = logging.getLogger(__name__)

EMPTY_TEXTS = ("keep", "skip")
_NOT_INPUT = re.compile(
    r"\.|~\$|__MACOSX|\d{6}-[0-9a-f]{24}\.part$"
)  # Also Office's locks, and an interrupted `tag`'s parts.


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
    nested: bool
    empty_texts: str | None
    documents: tuple[str, ...]


def _format_of(path: str, options: ReadOptions) -> Format:
    formats = known_formats()
    suffix = suffix_of(path)
    if named := options.format or next(
        (k for k, one in formats.items() if one.by_suffix_alone and suffix in one.suffixes), None
    ):
        return formats[named]
    if not is_file(path):  # A pipe can be read only once.
        return next(
            (one for one in formats.values() if suffix in one.suffixes), formats["conll" if options.tagged else "text"]
        )
    if suffix == ".zip":
        raise DataError(
            path, None, "a zip file inside a folder or another zip file is not read; name it, or unpack it."
        )
    lines = [line[:2000] for _, line in islice(read_lines(path, options.encoding), 200) if line.strip()]
    sample = Sample(path, suffix, lines, options)

    def claim(one: Format) -> Claim:
        return max(
            Claim.NAME if suffix in one.suffixes else Claim.NONE,
            one.recognises(sample) if one.recognises else Claim.NONE,
        )

    found = claimant(path, claim)
    if found is None and options.tagged:
        names = ", ".join(name for name in formats if name != "text")
        raise NoAnnotations(
            path,
            None,
            f"no format recognises it. Is it raw text, with no annotations? If not, give --format one of {names}.",
        )
    return found or formats["text"]


def _partner(path: str) -> str | None:
    return next(filter(None, (one.partner(path) for one in known_formats().values() if one.partner)), None)


def is_plain_text(path: str, format: str | None) -> bool:
    """Whether a file that is to be read in a --unit holds text alone."""
    structured = (ending for one in known_formats().values() for ending in one.suffixes)
    return format == "text" if format else suffix_of(path) not in {*structured} - {".txt"}


def _files(path: str, annotated: bool) -> tuple[list[str], list[str], list[str]]:
    """The files to read, those that are read along with them, and those that are skipped."""
    if path != "-" and not Path(path).exists() and not is_file(path):
        raise DataError(path, None, "no such file or folder; check the path.")
    inside = None if path == "-" else files_in(path)
    if inside is None:
        return [path], list(filter(None, [_partner(path)])), []
    found = [f"{Path(path)}/{name}" for name in inside if not any(map(_NOT_INPUT.match, name.split("/")))]
    pairs = {file: partner for file in found if (partner := _partner(file))}
    about = r"(?i)readme|licen[cs]e|.*\.md$" if annotated else r"(?i)(readme|licen[cs]e)(\.\w+)?$"
    wanted = list(pairs) or [file for file in found if not re.match(about, Path(file).name)]
    used = set(map(Path, [*wanted, *pairs.values()]))
    return wanted, list(pairs.values()), [file for file in found if Path(file) not in used]


def files_read(path: str, annotated: bool = True) -> list[str]:
    wanted, read_too, _ = _files(path, annotated)
    return [path, *wanted, *read_too]


def _without_strays(stream: Iterable[Entry]) -> Iterator[Entry]:
    """Text to tag streams, so nobody could count its faults first."""
    for entry in stream:
        for repair in entry.repairs:
            if repair.kind == EMPTY_WORD:
                logger.warning("%s.", repair)
            elif repair.kind in STRAYS:
                raise DataError(repair.source, repair.line, f"{repair.detail}; {STRAYS[repair.kind].fix}.")
        yield entry


def entries(path: str | os.PathLike, options: ReadOptions) -> Iterator[tuple[str, Entry]]:
    """Stream the sentences of a file or folder, each with its file."""
    for name, given, known in (
        ("format", options.format, known_formats()),
        ("word_rule", options.word_rule, WORD_RULES),
        ("empty_texts", options.empty_texts, EMPTY_TEXTS),
    ):
        if given not in (None, *known):
            raise ValueError(f"Unknown {name} {given!r}; choose from {', '.join(known)}.")
    path = os.fspath(path)
    if Path(path, "state.json").is_file() and Path(path, "dataset_info.json").is_file():
        from datasets import load_from_disk

        yield from ((path, entry) for entry in read_dataset(load_from_disk(path), path, options))
        return
    wanted, _, skipped = _files(path, options.tagged)
    if skipped:
        logger.warning(
            "%s: skipped %d file(s) without annotations, such as %s.", path, len(skipped), Path(skipped[0]).name
        )
    if options.tagged and wanted[1:] and (tables := [one for one in wanted if is_table_of_documents(one, options)]):
        wanted = tables  # The other files are their texts.
    for file in wanted:
        try:
            stream = _file_entries(file, options)
            first = list(islice(stream, 1))
        except (DataError, PermissionError) as error:
            if not (options.unread and options.skips_unread):
                raise
            options.unread.add(file, f"{str(error).rstrip('.')}. It is skipped.")
            continue
        yield from chain(first, stream)


def is_table_of_documents(path: str, options: ReadOptions) -> bool:
    """Whether it is a table of annotations that only names its texts."""
    is_table = suffix_of(path) in (".csv", ".tsv") or kinds.SUFFIXES.get(suffix_of(path)) == kinds.WORKBOOK
    return is_table and is_file(path) and any(names_its_texts(sheet, options) for sheet in sheets_in(path))


def _sheet_entries(path: str, options: ReadOptions) -> Iterator[tuple[str, Entry]]:
    """A sheet with no column of texts is tagged whole. One with no annotations is skipped, if another has some."""
    sheets = sheets_in(path)
    refused = 0
    for sheet in sheets:
        try:
            yield from _file_entries(sheet, options)
        except NoTextColumn:
            refused += 1
            if options.word_column is not None and refused == len(sheets):
                raise
            yield from ((sheet, one) for one in extracted_entries(text_of_rows(sheet_rows(sheet)), sheet, options))
        except NoAnnotations:
            refused += 1
            if refused == len(sheets):
                raise
            logger.warning("%s has no annotations, and is skipped.", sheet)
    if not options.tagged:
        notes = notes_of(read_bytes(path, MAX_BYTES), path)
        tell_of_the_rest(notes, path, options)
        yield from ((path, one) for one in (extracted_entries(notes.text, path, options) if notes.text else ()))


def _file_entries(file: str, options: ReadOptions) -> Iterator[tuple[str, Entry]]:
    kind = None if options.format and suffix_of(file) not in kinds.SUFFIXES else document_kind(file)
    is_table = suffix_of(file) in (".csv", ".tsv")
    if kind == kinds.WORKBOOK and not options.as_documents:
        return _sheet_entries(file, options)
    if kind and not (options.format and kind in (kinds.HTML, kinds.MAIL)):
        if options.tagged:
            raise NoAnnotations(file, None, f"it is {kind}, which has no annotations; give it with a table of them.")
        stream = read_document(file, kind, options)
    elif options.as_documents:
        whole = is_table and not options.format and text_of_rows(all_rows(file, options))
        stream = extracted_entries(whole, file, options) if whole else read_texts(file, options)
    else:
        own = replace(options, format="text") if options.unit and is_plain_text(file, options.format) else options
        maybe_texts = not own.tagged and own.format in (None, "csv") and is_table
        stream = maybe_texts and text_table(file, own) or _format_of(file, own).read(file, own)
    return ((file, entry) for entry in (stream if options.tagged else _without_strays(stream)))


def stream_documents(stream: Iterable[tuple[str, Entry]]) -> Iterator[Document]:
    """Entries as documents, each as soon as it is known to be whole; a long one in its sections."""
    number = -1
    words = 0
    document = Document([])
    for source, entry in stream:
        if entry.starts_document or number < 0:
            yield from [document] * bool(document.sentences)
            number += 1
            words = 0
            document = Document([], source, entry.id, entry.meta, number)
        document.sentences.append(entry.sentence)
        words += len(entry.sentence.words)
        if words >= SECTION_WORDS or (entry.sentence.raw and entry.sentence.raw.rule):
            yield document
            words = 0
            document = replace(document, sentences=[])
    yield from [document] * bool(document.sentences)


def read(path: str | os.PathLike, **options: Unpack[Reading]) -> Corpus:
    """Read annotated texts.

    Args:
        path: a file, a `.gz`, a `.zip` or a folder.
        format: overrides the format that the extension and the fields suggest; docs/data.md lists them.
        encoding: of the text; UTF-8 by default.
        word_column, tag_column, pos_column: a name, or a number from 1 (from -1 at the right). `tag_column` also
            chooses an annotation layer.
        tag_names: the names of integer tags, in order.
        strict: refuse what would otherwise be repaired.
        word_rule: cuts texts that are annotated by offsets into words; by default, the one that fits them.
        nested: a sentence's `spans` are all of them, and not only the outermost.
        empty_texts: `keep` or `skip` the texts with no span, which nobody may have annotated.
        documents: files or folders with the texts that a table of entities only names.

    Returns:
        A list of `Document`s, which also has the `format`, the `scheme` and the `repairs`.

    >>> read("examples/test.conll")[0].sentences[0].spans[0].type
    'PER'
    """
    chosen = ReadOptions(**options)
    corpus = gather(entries(path, chosen), chosen)
    warn_of_notes(corpus, os.fspath(path))
    return corpus


def warn_of_notes(corpus: Corpus, name: str) -> None:
    for note in corpus.notes:
        logger.warning("%s: %s", name, note)


def warn_of_repairs(repairs: Sequence[Repair], command: str = "localcrf inspect") -> None:
    firsts = {repair.kind: repair for repair in reversed(repairs)}
    for kind, count in Counter(repair.kind for repair in repairs).items():
        logger.warning("%d repair(s), the first at %s. `%s` lists them all.", count, firsts[kind], command)


def warn_about(corpus: Corpus, name: str) -> None:
    """Say what was repaired or left out, in a line a kind."""
    warn_of_repairs(corpus.repairs)
    for reason, count in corpus.left_out.items():
        logger.warning("%s: left out %d text(s): %s.", name, count, reason)
    warn_of_notes(corpus, name)
