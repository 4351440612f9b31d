"""Works out, from the start of a file with a word a row, what each of its columns holds."""

import csv
import logging
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import pairwise

from ..column_names import SENTENCE_NAMES, TAG_NAMES, WORD_NAMES, find_name
from ..problems import DataError, MissingLayer
from ..tag_spellings import are_span_tags, is_span_tag, spans_of_tags
from ..text_files import suffix_of
from .contract import ReadOptions

logger = logging.getLogger(__name__)

NEW_DOCUMENT = re.compile(r"[\s\"]*-DOCSTART-(?![^\s,;\"])|#\s*newdoc\b|# (\w+:)?document_id =", re.IGNORECASE)
_HEADER_WITHIN = 20
_CONLLU = ["id", "form", "lemma", "upos", "xpos", "feats", "head", "deprel", "deps", "misc"]
_DECLARED = re.compile(r"#\s*global\.columns\s*=(.*)", re.IGNORECASE)  # As in CoNLL-U Plus.
_LEVEL = re.compile(r"nested|inner|level", re.IGNORECASE)
_QUOTED = re.compile(r'"(?:[^"]|"")*"')
_LANGUAGE = re.compile(r"[a-z]{2,3}(-[a-z]+)*:(?=.)")

Lines = Sequence[tuple[int, str]]


@dataclass
class Layout:
    format: str
    separator: str
    names: list[str] = field(default_factory=list)
    header_line: int = 0
    width: int = 0
    word: int = 0
    tag: int | None = None
    pos: int | None = None
    sentence: int | None = None
    counter: int | None = None  # The column that numbers a sentence's words.
    first_count: str = "1"
    misc: int | None = None
    misc_keys: list[str] = field(default_factory=list)  # Those with span tags. They count as further columns.
    levels: list[int] = field(default_factory=list)  # The columns of the spans inside those of `tag`.
    layers: list[int] = field(default_factory=list)  # The other columns of spans.
    tags_seen: set[str] = field(default_factory=set)
    prefix: str = ""  # Of every word, such as `en:`.
    characters: bool = False  # A row is a character.
    positions: bool = False  # Each is followed by its place in its word.

    def name(self, column: int) -> str:
        if column >= self.width:
            return f"MISC:{self.misc_keys[column - self.width]}"
        return self.names[column] if self.names else str(column + 1)

    def with_misc(self, cells: list[str]) -> list[str]:
        if not self.misc_keys or self.misc is None:
            return cells
        values = dict(pair.partition("=")[::2] for pair in cells[self.misc].split("|"))
        return cells + [values.get(key) or "O" for key in self.misc_keys]


def unquoted(cell: str) -> str:
    return cell[1:-1].replace('""', '"') if _QUOTED.fullmatch(cell) else cell


def cells_of(line: str, separator: str, quoted: bool = False) -> list[str]:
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


def sample_cells(line: str, separator: str, quoted: bool = False) -> list[str]:
    try:
        return cells_of(line, separator, quoted)
    except csv.Error:  # Reported with its line when the row is read.
        return []


def _data_lines(sample: Lines) -> list[str]:
    lines = [line for _, line in sample if line.strip() and not NEW_DOCUMENT.match(line)]
    return [line for line in lines if not line.startswith("#")] or lines


def _find_header(sample: Lines, options: ReadOptions) -> Layout | None:
    for index, (number, line) in enumerate(sample[:_HEADER_WITHIN]):
        if (declared := _DECLARED.match(line)) and (names := declared[1].split()) != list(map(str.upper, _CONLLU)):
            return Layout("conll", "\t", names, number, len(names))
        for separator in ("\t", ",", ";", "|", " ") if options.format in (None, "csv") else ():
            names = sample_cells(line[:10_000], separator, quoted=True) if separator in line else []
            word = find_name(names, [str(options.word_column), *WORD_NAMES])
            # "word POS" with O beside it is a row of data, and a comment may speak of words and tags.
            comment = separator == " " and line.startswith("#")
            if not word or comment or any(name == "O" or name[:2] in ("B-", "I-") for name in names):
                continue
            below = [sample_cells(one, separator) for one in _data_lines(sample[index + 1 :][:50])]
            columns = zip(*(row for row in below if len(row) == len(names)), strict=True)
            over_tags = any(
                (are_span_tags(own) or "O" in own) and name not in (word, *own) and not is_span_tag(name)
                for name, own in zip(names, columns, strict=False)
            )
            if find_name(names, [str(options.tag_column), *TAG_NAMES, *SENTENCE_NAMES]) or over_tags:
                return Layout("csv", separator, names, number, len(names))
    return None


def _counts(column: Sequence[str]) -> str | None:
    """Whether a column numbers the `words`, names the `sentences`, or holds `nothing`."""
    filled = [cell for cell in column if cell]
    repeats = 2 * sum(b in (a, "") for a, b in pairwise(column)) >= len(column) > 2
    tags = are_span_tags(filled) and any(cell[0] in "OoBbIi" for cell in filled)  # A sentence may be named s-1.
    if not filled or (repeats and not tags):
        return "sentences" if filled else "nothing"
    numbered = column[0] in ("0", "1", "1-2") and sum(cell[:1].isdecimal() for cell in column) > 0.9 * len(column)
    return "words" if numbered else None


def _without_header(path: str, sample: Lines, options: ReadOptions) -> Layout:
    lines = _data_lines(sample)
    separators = "\t;,|" if suffix_of(path) == ".csv" or options.format == "csv" else "\t"
    separator = next((s for s in separators if 2 * sum(s in line.strip(" ") for line in lines) >= len(lines)), " ")
    rows = [cells for line in lines if (cells := sample_cells(line, separator))]
    width = Counter(map(len, rows)).most_common(1)[0][0] if rows else 2
    columns = list(zip(*(row for row in rows if len(row) == width), strict=True))
    layout = Layout("conll", separator, width=width, tag=width - 1 if width > 1 else None)
    while layout.word + 2 < len(columns) and layout.counter is None and (counts := _counts(columns[layout.word])):
        if counts == "sentences" and layout.sentence is not None:
            break
        layout.sentence = layout.word if counts == "sentences" else layout.sentence
        layout.counter = layout.word if counts == "words" else None
        layout.first_count = columns[layout.word][0]
        layout.word += 1
    named = options.format or {".conllu": "conllu", ".iob2": "iob2"}.get(suffix_of(path))
    signs = (layout.counter == 0) + (named == "conllu") + (width == len(_CONLLU))
    if options.format == "conllu" or (signs > 1 and not options.format):
        return Layout("conllu", separator, _CONLLU, width=len(_CONLLU), word=1, tag=3, counter=0)
    if layout.counter == 0 and width == 5 and (named == "iob2" or all(map(is_span_tag, columns[2]))):
        # Universal NER's last two columns are notes, unless they are levels of nesting.
        layout.format, layout.tag = ("conll", 4) if all(map(are_span_tags, columns[2:])) else ("iob2", 2)
    elif len(columns) > 1 and not are_span_tags(columns[-1]):
        spans = [at for at in range(layout.word, width) if are_span_tags(columns[at])]
        if spans[:1] == [layout.word]:  # The tag comes first.
            layout.tag = layout.word
            layout.word = next(at for at in range(layout.word, width) if at not in spans)
        elif spans and all(cell in ("_", "-") or cell.isdecimal() for cell in columns[-1]):
            layout.tag = spans[-1]
    return layout


def _column(path: str, layout: Layout, wanted: str | int, flag: str) -> int:
    """A column's index, from its name or its number (from 1, or from -1 at the right)."""
    names = [*layout.names, *map(layout.name, range(layout.width, layout.width + len(layout.misc_keys)))]
    if name := find_name(names, [str(wanted), f"MISC:{wanted}"]):
        found = names.index(name)
    elif re.fullmatch(r"-?\d{1,9}", str(wanted)) and 0 < abs(int(wanted)) <= layout.width:
        found = int(wanted) - 1 if int(wanted) > 0 else layout.width + int(wanted)
    else:
        listed = f" ({', '.join(names)})" if names else ""
        fault = MissingLayer if flag == "--label_column_name" else DataError
        raise fault(path, None, f"there is no column {wanted!r}; give {flag} one of 1 to {layout.width}{listed}.")
    return layout.width if found == layout.misc and layout.misc_keys else found


def _are_levels(outer: Sequence[str], inner: Sequence[str]) -> bool:
    """Whether a column has spans only where the one before it has. Chunks, or a second opinion, are no level."""
    first = spans_of_tags(outer)
    second = spans_of_tags(inner)
    covered = {word for span in first for word in range(span.start, span.end)}
    inside = sum(not covered.isdisjoint(range(span.start, span.end)) for span in second)
    same = len({span[:2] for span in first} & {span[:2] for span in second})
    chunks = any(span.type in ("NP", "VP") for span in first)
    return not chunks and inside >= 0.95 * len(second) and same <= 0.5 * len(first)


def _choose_tags(layout: Layout, columns: Sequence[Sequence[str]], options: ReadOptions) -> list[int]:
    """Set `tag` and `levels`, and return all the columns of spans."""
    spare = [at for at in range(len(columns)) if at not in (layout.word, layout.sentence, layout.counter)]
    spans = [at for at in spare if are_span_tags(columns[at])]
    if layout.header_line:
        named = find_name(layout.names, TAG_NAMES)
        layout.tag = layout.names.index(named) if named else None
        if not named or find_name([named], TAG_NAMES[TAG_NAMES.index("chunk_tags") :]):
            others = (at for at in spans if at != layout.tag and at < layout.width and spans_of_tags(columns[at]))
            layout.tag = next(others, layout.tag)
        if layout.tag is None:
            free = [at for at in range(layout.width) if at not in (layout.word, layout.sentence)]
            with_outside = [at for at in free if at < len(columns) and "O" in columns[at]]
            layout.tag = next(iter(spans or with_outside), free[-1] if free else None)
        layout.levels = [at for at in spans if at != layout.tag and _LEVEL.search(layout.name(at))]
    elif layout.tag in spans and not options.last_column:
        last = first = int(layout.tag or 0)
        while first - 1 in spans and _are_levels(columns[first - 1], columns[first]):
            first -= 1
        layout.tag = first
        layout.levels = list(range(first + 1, last + 1))
    return spans


def _look_at_words(layout: Layout, words: Sequence[str]) -> None:
    words = [word for word in words if word]
    if len(words) > 1 and (match := _LANGUAGE.match(words[0])) and all(word.startswith(match[0]) for word in words):
        layout.prefix = match[0]
    if 2 * sum(word[0] >= "\u0e00" for word in words) > len(words):  # Thai, and the scripts of East Asia.
        layout.positions = sum(word[1:].isdecimal() for word in words) > 0.95 * len(words)
        layout.characters = layout.positions or sum(len(word) == 1 for word in words) > 0.98 * len(words)


def layout_of(path: str, sample: Lines, options: ReadOptions) -> Layout:
    layout = _find_header(sample, options) or _without_header(path, sample, options)
    if layout.header_line:
        if titles := [number for number, line in sample[: layout.header_line - 1] if line.strip(" \t,;")]:
            logger.warning("%s: skipped %d line(s) above the header on line %d.", path, len(titles), layout.header_line)
        word, number = (find_name(layout.names, names) for names in (WORD_NAMES, SENTENCE_NAMES))
        layout.word = layout.names.index(word) if word else 0
        layout.sentence = layout.names.index(number) if number else None
    if options.word_column is not None:
        layout.word = _column(path, layout, options.word_column, "--text_column_name")
    rows = [
        sample_cells(line, layout.separator, bool(layout.header_line))
        for line in _data_lines(sample[layout.header_line :])
    ]
    rows = [
        row + [""] * (layout.width - len(row))
        for row in rows
        if len(row) == layout.width or layout.header_line and len(row) < layout.width
    ]
    if misc := find_name(layout.names, ["misc"]):
        layout.misc = layout.names.index(misc)
        pairs = [pair.partition("=") for row in rows for pair in row[layout.misc].split("|")]
        keys = dict.fromkeys(key for key, _, value in pairs if value[:2] in ("B-", "S-", "U-") or value == "O")
        layout.misc_keys = [key for key in list(keys)[:20] if are_span_tags([c for a, _, c in pairs if a == key])]
    columns = list(zip(*map(layout.with_misc, rows), strict=True))
    spans = _choose_tags(layout, columns, options)
    if options.tag_column is not None:
        chosen = _column(path, layout, options.tag_column, "--label_column_name")
        layout.tag, layout.levels = chosen, layout.levels if chosen == layout.tag else []
    if options.pos_column is not None:
        layout.pos = _column(path, layout, options.pos_column, "--pos_column_name")
    layout.layers = [at for at in spans if at not in (layout.tag, *layout.levels)] if options.tagged else []
    if columns:
        layout.tags_seen = set() if layout.tag is None else set(columns[layout.tag])
        _look_at_words(layout, columns[layout.word])
    return layout
