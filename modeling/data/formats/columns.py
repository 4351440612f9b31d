"""Files with a word a row: CoNLL, CoNLL-U, Universal NER, and CSV or TSV tables."""

import csv
import logging
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import chain, islice

from ...schemes import UNKNOWN
from ..column_names import SENTENCE_NAMES, TAG_NAMES, WORD_NAMES, find_name, name_tag
from ..documents import Sentence
from ..problems import DataError, quote
from ..tag_spellings import is_span_tag, spelt
from ..text_files import MAX_WORDS, read_lines, suffix_of
from .contract import Entry, Format, ReadOptions, Row

logger = logging.getLogger(__name__)

_SAMPLE = 500  # The layout is judged by a file's first lines, so that the rest can stream.
_HEADER_WITHIN = 20
_CONLLU = ["id", "form", "lemma", "upos", "xpos", "feats", "head", "deprel", "deps", "misc"]
_NEW_DOCUMENT = re.compile(r"[\s\"]*-DOCSTART-(?![^\s,;\"])|#\s*newdoc\b", re.IGNORECASE)
_NOT_A_WORD = re.compile(r"\d+[-.]\d+")  # CoNLL-U's ranges and empty nodes
_QUOTED = re.compile(r'"(?:[^"]|"")*"')
_TAGGED_ROW = re.compile(r"(\S+[ \t]+){1,4}(O|[BIESLU]-\S+)")
_UNWRITABLE = re.compile(r"[\t\n\r\0\ud800-\udfff]|\A\s|\s\Z|\A\Z|\A\ufeff|\A[\"]*(?i:-DOCSTART-|#\s*newdoc\b)")


@dataclass
class _Layout:
    format: str
    separator: str
    names: list[str] = field(default_factory=list)
    header_line: int = 0
    width: int = 0
    word: int = 0
    tag: int | None = None
    pos: int | None = None
    sentence: int | None = None
    tags_seen: set[str] = field(default_factory=set)


def unquoted(cell: str) -> str:
    return cell[1:-1].replace('""', '"') if _QUOTED.fullmatch(cell) else cell


def _cells(line: str, separator: str, quoted: bool = False) -> list[str]:
    """A row's cells, less the empty ones at its end."""
    if separator in ",;|":
        cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True, strict=True), [])
    elif separator == "\t" and "\t" in line.strip(" ").rstrip("\t"):
        cells = line.split("\t")
        if quoted:  # Only a cell that is quoted whole: a lone " is a word.
            cells = list(map(unquoted, cells))
    else:
        cells = [cell for cell in line.replace("\t", " ").split(" ") if cell]
    cells = [cell.strip() or cell.strip(" ") for cell in cells]  # A no-break space alone is a word.
    while cells and not cells[-1].strip():
        cells.pop()
    return cells


def _sample_cells(line: str, separator: str, quoted: bool = False) -> list[str]:
    try:
        return _cells(line, separator, quoted)
    except csv.Error:  # Reported with its line when the row is read.
        return []


def _find_header(sample: list[tuple[int, str]], options: ReadOptions) -> _Layout | None:
    for number, line in sample[:_HEADER_WITHIN]:
        for separator in ("\t", ",", ";", "|", " "):
            names = _sample_cells(line[:10_000], separator, quoted=True) if separator in line else []
            word = find_name(names, [str(options.word_column), *WORD_NAMES])
            tag = find_name(names, [str(options.tag_column), *TAG_NAMES])
            other = tag or find_name(names, SENTENCE_NAMES)
            # "word POS" with O beside it is a row of data, and a comment may speak of words and tags.
            comment = separator == " " and line.startswith("#")
            if word and other and not comment and not any(name == "O" or name[:2] in ("B-", "I-") for name in names):
                return _Layout("csv", separator, names, number, len(names))
    return None


def _column(path: str, layout: _Layout, wanted: str | int, flag: str) -> int:
    """A column's index, from its name or its number (from 1, or from -1 at the right)."""
    if name := find_name(layout.names, [str(wanted)]):
        return layout.names.index(name)
    if re.fullmatch(r"-?\d{1,9}", str(wanted)) and 0 < abs(int(wanted)) <= layout.width:
        return int(wanted) - 1 if int(wanted) > 0 else layout.width + int(wanted)
    names = f" ({', '.join(layout.names)})" if layout.names else ""
    raise DataError(path, None, f"there is no column {wanted!r}; give {flag} one of 1 to {layout.width}{names}.")


def _layout_without_header(path: str, sample: list[tuple[int, str]], options: ReadOptions) -> _Layout:
    lines = [line for _, line in sample if line.strip() and not line.startswith("#") and not _NEW_DOCUMENT.match(line)]
    lines = lines or [line for _, line in sample if line.strip() and not _NEW_DOCUMENT.match(line)]
    separators = "\t;," if suffix_of(path) == ".csv" or options.format == "csv" else "\t"
    separator = next((s for s in separators if 2 * sum(s in line.strip() for line in lines) >= len(lines)), " ")
    rows = [cells for line in lines if (cells := _sample_cells(line, separator))]
    width = Counter(map(len, rows)).most_common(1)[0][0] if rows else 2
    numbered = (
        width > 2 and rows[0][0] in ("1", "1-2") and sum(row[0][:1].isdecimal() for row in rows) > 0.9 * len(rows)
    )
    named = options.format or {".conllu": "conllu", ".iob2": "iob2"}.get(suffix_of(path))
    signs = numbered + (named == "conllu") + (width == len(_CONLLU))
    if options.format == "conllu" or (signs > 1 and not options.format):
        return _Layout("conllu", separator, _CONLLU, width=len(_CONLLU), word=1, tag=3)
    third_has_spans = numbered and width == 5 and all(is_span_tag(row[2]) for row in rows if len(row) > 2)
    if numbered and (named == "iob2" or third_has_spans):
        return _Layout("iob2", separator, width=width, word=1, tag=2)
    return _Layout("conll", separator, width=width, word=int(numbered), tag=width - 1 if width > 1 else None)


def _layout(path: str, sample: list[tuple[int, str]], options: ReadOptions) -> _Layout:
    layout = _find_header(sample, options) if options.format in (None, "csv") else None
    if layout:
        if titles := [number for number, line in sample[: layout.header_line - 1] if line.strip(" \t,;")]:
            logger.warning("%s: skipped %d line(s) above the header on line %d.", path, len(titles), layout.header_line)
        word, tag, number = (find_name(layout.names, names) for names in (WORD_NAMES, TAG_NAMES, SENTENCE_NAMES))
        layout.word = layout.names.index(word) if word else 0
        layout.sentence = layout.names.index(number) if number else None
        spare = [index for index in range(layout.width) if index not in (layout.word, layout.sentence)]
        layout.tag = layout.names.index(tag) if tag else spare[-1] if spare else None
    else:
        layout = _layout_without_header(path, sample, options)
    if options.word_column is not None:
        layout.word = _column(path, layout, options.word_column, "--text_column_name")
    if options.tag_column is not None:
        layout.tag = _column(path, layout, options.tag_column, "--label_column_name")
    if options.pos_column is not None:
        layout.pos = _column(path, layout, options.pos_column, "--pos_column_name")
    return layout


def _is_comment(line: str, layout: _Layout, inside_sentence: bool) -> bool:
    """A line that starts with # is a word only if it has the shape of the other rows."""
    if not line.startswith("#"):
        return False
    if layout.header_line:
        return layout.separator not in line
    if layout.word > 0:
        return layout.format != "conll" or len(_sample_cells(line, layout.separator)) != layout.width
    cells = _sample_cells(line, layout.separator)
    if len(cells) != layout.width:
        return not (inside_sentence and cells[:1] != ["#"])
    if layout.tag is None or inside_sentence or (layout.separator != " " and layout.separator in line):
        return False
    tag = cells[layout.tag]
    return "=" in cells or not (tag in layout.tags_seen or tag in ("#", "O") or tag[:2] in ("B-", "I-", "S-", "U-"))


def _rows(path: str, lines: Iterable[tuple[int, str]], layout: _Layout) -> Iterator[tuple[int, list[str] | str]]:
    """Each word's cells, with "sentence" or "document" where one ends."""
    inside, number_before = False, None
    for number, line in lines:
        if number <= layout.header_line:
            continue
        if _NEW_DOCUMENT.match(line):
            inside = False
            yield number, "document"
            continue
        if _is_comment(line, layout, inside):
            continue
        try:
            cells = _cells(line, layout.separator, quoted=bool(layout.header_line))
        except csv.Error as error:
            raise DataError(path, number, f'bad CSV ({error}); write the word " as """".') from None
        if layout.header_line and cells == layout.names:  # Files were joined, each with its header.
            continue
        if not cells:
            inside = False
            if layout.sentence is None:
                yield number, "sentence"
            continue
        needed = max(layout.word, layout.tag or 0, layout.pos or 0) + 1 if layout.header_line else layout.width
        if not needed <= len(cells) <= layout.width:
            fix = "give each word a row with all its columns, and end a sentence with an empty line"
            raise DataError(
                path, number, f"expected {layout.width} columns, found {len(cells)} in {quote(line)}; {fix}."
            )
        cells += [""] * (layout.width - len(cells))
        if layout.format == "conllu" and _NOT_A_WORD.fullmatch(cells[0]):
            continue
        if layout.sentence is not None and cells[layout.sentence] not in ("", number_before):
            number_before = cells[layout.sentence]
            yield number, "sentence"
        inside = True
        yield number, cells


def read_columns(path: str, options: ReadOptions) -> Iterator[Entry]:
    return column_entries(read_lines(path, options.encoding), path, options)


def column_entries(numbered: Iterable[tuple[int, str]], path: str, options: ReadOptions) -> Iterator[Entry]:
    lines = ((number, line.rstrip("\n")) for number, line in numbered)
    sample = list(islice(lines, _SAMPLE))
    layout = _layout(path, sample, options)
    if layout.tag is None and options.tagged:
        raise DataError(path, sample[0][0], "there is only one column; put a tab or a space between word and tag.")
    if layout.tag is not None:
        rows = (_sample_cells(line, layout.separator) for _, line in sample if not line.startswith("#"))
        layout.tags_seen = {row[layout.tag] for row in rows if len(row) == layout.width}

    sentence, starts_document = Sentence([], []), True
    for number, cells in chain(_rows(path, chain(sample, lines), layout), [(0, "sentence")]):
        if isinstance(cells, str):
            if sentence.words:
                yield Entry(sentence, layout.format, starts_document)
                sentence, starts_document = Sentence([], []), False
            starts_document |= cells == "document"
            continue
        word, tag = cells[layout.word], UNKNOWN if layout.tag is None else cells[layout.tag]
        if not word or not tag:
            raise DataError(
                path, number, f"the {'tag' if word else 'word'} is empty; fill it in (? is an unknown tag)."
            )
        if len(tag) > 2 and (tag[0] + tag[-1] == "[]" or " " in tag and " " in word and is_span_tag(tag.split()[-1])):
            raise DataError(path, number, "this row holds a whole sentence; use a word a row, or JSON Lines.")
        if len(sentence.words) == MAX_WORDS:
            raise DataError(path, number, f"the sentence is over the limit of {MAX_WORDS:,} words; add empty lines.")
        sentence.words.append(word)
        sentence.labels.append(UNKNOWN if tag == "_" else name_tag(tag, options.tag_names, path, number))
        sentence.lines.append(number)
        if layout.pos is not None:
            sentence.pos = sentence.pos or []
            sentence.pos.append(cells[layout.pos])


def _has_tagged_rows(lines: Sequence[str], options: ReadOptions) -> bool:
    """Among files to tag. An annotated file that no other format claims is read as columns anyway."""
    rows = sum(bool(_TAGGED_ROW.fullmatch(line.strip())) for line in lines)
    return not options.tagged and (rows > 0.8 * len(lines) or "".join(lines).startswith("-DOCSTART-"))


def _conll(row: Row, scheme: str, starts_document: bool) -> str:
    lines = []
    for index, cells in enumerate(zip(row.sentence.words, spelt(row.sentence, scheme), strict=True)):
        if bad := [cell for cell in cells if _UNWRITABLE.search(cell) and cell != "\xa0"] + [""] * (not cells[0]):
            raise ValueError(
                f"Line {row.sentence.line_of(index)}: CoNLL cannot hold {quote(bad[0])}; write JSON Lines."
            )
        lines.append("\t".join(cells) + "\n")
    return "-DOCSTART-\tO\n\n" * starts_document + "".join(lines) + "\n" * bool(lines)


FORMATS = [
    Format("conll", read_columns, (".conll", ".iob", ".bio"), _has_tagged_rows, _conll),
    Format("conllu", read_columns, (".conllu",)),
    Format("iob2", read_columns, (".iob2",)),
    Format("csv", read_columns, (".csv", ".tsv")),
]
