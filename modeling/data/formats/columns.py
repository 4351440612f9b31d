"""Files with a word or a character a row: CoNLL, CoNLL-U, Universal NER, and CSV or TSV tables."""

import csv
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import accumulate, chain, islice

from ...schemes import UNKNOWN, labels_from_spans, outermost
from ...words import unhyphenated
from ..column_names import TAG_NAMES, find_name, name_tag
from ..documents import Sentence
from ..marks import RawText
from ..problems import BAD_ROW, EMPTY_WORD, DataError, NoAnnotations, Repair, quote
from ..tag_spellings import are_span_tags, is_span_tag, look_like_tags, spans_of_tags, spelt
from ..text_files import MAX_WORDS, read_lines, suffix_of
from .column_layout import NEW_DOCUMENT, Layout, cells_of, layout_of, sample_cells
from .contract import Claim, Entry, Format, ReadOptions, Row, Sample
from .text_tables import are_texts

_SUFFIXES = (".conll", ".iob", ".bio")
_SAMPLE = 2_000  # The layout is judged by a file's first lines, so that the rest can stream.
_NOT_A_WORD = re.compile(r"\d+[-.]\d+")  # CoNLL-U's ranges and empty nodes
_REMARK = re.compile(r"## \S|# [\w:.]+ = ")
_TAGGED_ROW = re.compile(r"(\S+[ \t]+){1,4}(O|[BIESLUM]-\S+)|(O|[BIESLU]-\S+)\t\S+")
_UNWRITABLE = re.compile(r"[\t\n\r\0\ud800-\udfff]|\A\s|\s\Z|\A\Z|\A\ufeff|\A[\"]*(?i:-DOCSTART-|#\s*newdoc\b)")

_Rows = list[tuple[int, list[str]]]


def _is_comment(line: str, layout: Layout, inside_sentence: bool) -> bool:
    """A line that starts with # is a word only if it has the shape of the other rows."""
    if not line.startswith("#"):
        return False
    if layout.counter == 0 or (_REMARK.match(line) and layout.separator != " "):
        return True
    if layout.header_line:
        return layout.separator not in line
    cells = sample_cells(line, layout.separator)
    if layout.word > 0:
        return len(cells) != layout.width
    if len(cells) != layout.width:
        return not (inside_sentence and cells[:1] != ["#"])
    if layout.tag is None or inside_sentence or (layout.separator != " " and layout.separator in line):
        return False
    tag = cells[layout.tag]
    return "=" in cells or not (tag in layout.tags_seen or tag in ("#", "O") or tag[:2] in ("B-", "I-", "S-", "U-"))


def _mended(cells: list[str], layout: Layout) -> list[str]:
    """Of a row with too few or too many cells, only the word is kept, if it seems to have one."""
    word = "".join(cells[layout.word : layout.word + 1])
    row = [UNKNOWN] * layout.width
    row[layout.word] = "" if is_span_tag(word) else word
    return row


def _rows(
    path: str, lines: Iterable[tuple[int, str]], layout: Layout
) -> Iterator[tuple[int, list[str] | str] | Repair]:
    """Yield each word's cells, with "sentence" or "document" where one ends."""
    inside = False
    number_before = None
    needed = max(layout.word, layout.tag or 0, layout.pos or 0) + 1 if layout.header_line else layout.width
    for number, line in lines:
        if number <= layout.header_line:
            continue
        if NEW_DOCUMENT.match(line):
            inside = False
            yield number, "document"
            continue
        if _is_comment(line, layout, inside):
            continue
        try:
            cells = cells_of(line, layout.separator, quoted=bool(layout.header_line))
        except csv.Error as error:
            raise DataError(path, number, f'bad CSV ({error}); write the word " as """".') from None
        if layout.header_line and cells == layout.names:  # Files were joined, each with its header.
            continue
        if not cells:
            inside = False
            if layout.sentence is None or not (layout.header_line or layout.separator in ",;|"):
                yield number, "sentence"
            continue
        if layout.characters and layout.word == 0 and len(cells) == layout.width - 1 and line[0] == " ":
            cells.insert(0, "")  # A space, in a file whose columns are apart by spaces.
        if not min(needed, layout.width) <= len(cells) <= layout.width:
            yield Repair(path, number, BAD_ROW, f"expected {layout.width} columns, found {len(cells)} in {quote(line)}")
            if (cells := _mended(cells, layout))[layout.word]:
                yield number, cells + [UNKNOWN] * len(layout.misc_keys)
            continue
        cells += [""] * (layout.width - len(cells))
        if layout.format == "conllu" and _NOT_A_WORD.fullmatch(cells[0]):
            continue
        if layout.sentence is not None and cells[layout.sentence] not in ("", number_before):
            number_before = cells[layout.sentence]
            yield number, "sentence"
        elif layout.counter is not None and cells[layout.counter] == layout.first_count:
            yield number, "sentence"
        inside = True
        yield number, layout.with_misc(cells)
        if layout.misc is not None and "EndOfSentence" in cells[layout.misc]:
            yield number, "sentence"


def _of_characters(rows: _Rows, layout: Layout) -> tuple[_Rows, RawText]:
    """The rows that are not spaces, and the text that all of them spell."""
    parts = []
    kept = []
    for index, (number, cells) in enumerate(rows):
        word = cells[layout.word]
        if layout.positions:
            cells[layout.word] = word = word[:1] if word[1:].isdecimal() else word.rstrip("0123456789") or word
        parts.append(word or " ")
        if word.strip():
            kept.append((index, number, cells))
        elif layout.tag is not None and index + 1 < len(rows) and not cells[layout.tag].startswith("I-"):
            following = rows[index + 1][1]  # No span goes on over this space.
            following[layout.tag] = re.sub("^I-", "B-", following[layout.tag])
    ends = list(accumulate(map(len, parts), initial=0))
    offsets = [(ends[index], ends[index + 1]) for index, _, _ in kept]
    return [(number, cells) for _, number, cells in kept], RawText("".join(parts), offsets, "")


def _sentence(path: str, rows: _Rows, layout: Layout, options: ReadOptions) -> Sentence:
    rows, raw = _of_characters(rows, layout) if layout.characters else (rows, None)

    def column(at: int) -> list[str]:
        return [cells[at] for _, cells in rows]

    words = [word.removeprefix(layout.prefix) or word for word in column(layout.word)]
    lines = [number for number, _ in rows]
    sentence = Sentence(words, [UNKNOWN] * len(words), lines=lines, raw=raw)
    if layout.tag is not None:
        pairs = zip(column(layout.tag), lines, strict=True)
        sentence.labels = [
            UNKNOWN if tag in ("_", "") else name_tag(tag, options.tag_names, path, at) for tag, at in pairs
        ]
        sentence.layer = layout.name(layout.tag)
    if inner := [span for at in layout.levels for span in spans_of_tags(column(at))]:
        first = spans_of_tags(sentence.labels)
        outer, sentence.inner = outermost([*first, *inner], len(words))
        sentence.labels = sentence.labels if outer == first else labels_from_spans(outer, len(words))
    sentence.add_layers({layout.name(at): spans_of_tags(column(at)) for at in layout.layers})
    sentence.pos = None if layout.pos is None else column(layout.pos)
    return sentence


def _shows_tags(path: str, sample: list[tuple[int, str]], layout: Layout, options: ReadOptions) -> bool:
    """Whether the user, the file's name, its header or its cells say that a column holds words' tags."""
    if options.format or options.tag_column is not None or options.tag_names or layout.format in ("conllu", "iob2"):
        return True
    lines = [line for _, line in sample[layout.header_line :] if not line.startswith("#")]
    rows = [
        cells
        for line in lines
        if len(cells := sample_cells(line, layout.separator)) > max(layout.tag or 0, layout.word)
    ]
    words, tags = ([row[at] for row in rows] for at in (layout.word, layout.tag or 0))
    if not rows or are_texts(words):
        return not any(map(str.strip, lines))
    counts = Counter(tags)
    commonest, most = counts.most_common(1)[0]
    outside = counts["O"] + counts["o"] + most * (commonest.lower() in ("other", "others", "none", "out", "outside"))
    of_spans = outside + sum(count for tag, count in counts.items() if tag[:2] in ("B-", "I-") or tag == UNKNOWN)
    if suffix_of(path) in _SUFFIXES or are_span_tags(tags) or of_spans >= 0.3 * len(rows):
        return True
    if layout.header_line:
        return find_name([layout.name(layout.tag or 0)], TAG_NAMES) is not None or look_like_tags(tags)
    has_sentences = "" in map(str.strip, lines) or layout.sentence is not None or layout.counter is not None
    regular = len(rows) >= 0.9 * sum(map(bool, lines)) and all(len(row) == layout.width for row in rows[:20])
    varied = sum(word.isalpha() for word in words) > 0.3 * len(words) and len(counts) > 1
    numbered = all(map(str.isdecimal, tags)) and len(counts) < len(
        tags
    )  # They are refused later, with the right advice.
    return regular and varied and (numbered or look_like_tags(tags)) and (has_sentences or len(rows) <= 100)


def read_columns(path: str, options: ReadOptions) -> Iterator[Entry]:
    return column_entries(read_lines(path, options.encoding), path, options)


def column_entries(numbered: Iterable[tuple[int, str]], path: str, options: ReadOptions) -> Iterator[Entry]:
    lines = ((number, line.rstrip("\n")) for number, line in numbered)
    sample = list(islice(lines, _SAMPLE))
    layout = layout_of(path, sample, options)
    if layout.tag is None and options.tagged:
        raise NoAnnotations(path, sample[0][0], "there is only one column; put a tab or a space between word and tag.")
    if options.tagged and not _shows_tags(path, sample, layout, options):
        fix = "If it has a word and its tag in each row, give --format conll, or --label_column_name"
        raise NoAnnotations(path, None, f"no format recognises it. Is it raw text, with no annotations? {fix}.")
    notes = [f"the prefix {layout.prefix} of every word is left out"] * bool(layout.prefix)
    notes += ["a row is read as a character"] * layout.characters

    rows: _Rows = []
    repairs: list[Repair] = []
    starts_document = True
    for found in chain(_rows(path, chain(sample, lines), layout), [(0, "end")]):
        if isinstance(found, Repair):
            repairs.append(found)
            continue
        number, cells = found
        if isinstance(cells, str):
            if rows or (repairs and cells == "end"):
                yield Entry(
                    _sentence(path, rows, layout, options), layout.format, starts_document, repairs, notes=notes
                )
                rows = []
                repairs = []
                starts_document = False
            starts_document |= cells == "document"
            continue
        word = cells[layout.word]
        tag = UNKNOWN if layout.tag is None else cells[layout.tag]
        if not word and not layout.characters:
            repairs.append(Repair(path, number, EMPTY_WORD, "the row has no word"))
            continue
        if not tag:
            repairs.append(Repair(path, number, BAD_ROW, "the tag is empty"))
        if len(tag) > 2 and (tag[0] + tag[-1] == "[]" or " " in tag and " " in word and is_span_tag(tag.split()[-1])):
            raise DataError(path, number, "this row holds a whole sentence; use a word a row, or JSON Lines.")
        if len(rows) == MAX_WORDS:
            raise DataError(path, number, f"the sentence is over the limit of {MAX_WORDS:,} words; add empty lines.")
        rows.append((number, cells))


def _has_rows(sample: Sample) -> Claim:
    """An annotated file needs rows of one width here, and must show its tags when it is read. A file to tag must show
    them here, or it is raw text.
    """
    lines = [line.strip() for line in sample.lines if not line.startswith("#")] or sample.lines
    if sample.options.tagged:
        widths = Counter(line.count("\t") or len(line.split()) - 1 for line in lines)
        return Claim.LOOSE if not lines or 2 * max(widths.values()) >= len(lines) else Claim.NONE
    rows = sum(bool(_TAGGED_ROW.fullmatch(line)) for line in lines)
    return Claim.SHAPE if rows > 0.8 * len(lines) or "".join(lines[:1]).startswith("-DOCSTART-") else Claim.NONE


def _conll(row: Row, scheme: str, starts_document: bool) -> str:
    """Nested spans get a column for each level."""
    sentence = row.sentence
    lines = []
    columns = [spelt(level, scheme) for level in sentence.levels(row.levels)]
    if len(columns) > row.levels:
        raise ValueError(
            f"Line {sentence.line_of(0)}: its spans need more than {row.levels} columns; write JSON Lines."
        )
    for index, cells in enumerate(zip(map(unhyphenated, sentence.words), *columns, strict=True)):
        if bad := [cell for cell in cells if _UNWRITABLE.search(cell) and cell != "\xa0"] + [""] * (not cells[0]):
            raise ValueError(f"Line {sentence.line_of(index)}: CoNLL cannot hold {quote(bad[0])}; write JSON Lines.")
        lines.append("\t".join(cells) + "\n")
    return ("-DOCSTART-" + "\tO" * row.levels + "\n\n") * starts_document + "".join(lines) + "\n" * bool(lines)


def _heading(levels: int) -> str:
    names = " ".join(f"LEVEL-{level + 1}" for level in range(levels))
    return f"# global.columns = FORM {names}\n" * (levels > 1)


FORMATS = [
    Format("conll", read_columns, _SUFFIXES, _has_rows, write=_conll, heading=_heading),
    Format("conllu", read_columns, (".conllu",)),
    Format("iob2", read_columns, (".iob2",)),
    Format("csv", read_columns, (".csv", ".tsv")),
]
