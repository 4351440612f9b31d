"""WebAnno TSV 3, which INCEpTION exports. Each feature of each span layer is an annotation layer."""

import re
from collections import defaultdict
from collections.abc import Iterator
from itertools import chain, pairwise
from typing import NamedTuple

from ...schemes import UNKNOWN, Span
from ..column_names import find_name
from ..documents import Sentence
from ..problems import DataError, MissingLayer, quote
from ..text_files import MAX_WORDS, read_lines
from .contract import Claim, Entry, Format, ReadOptions, Sample
from .offsets import UTF16, counted

_ROW = re.compile(r"(\d{1,9})-\d{1,9}(\.\d+)?\t(\d{1,9})-(\d{1,9})\t([^\t]*)(?:\t(.*))?", re.DOTALL)
_VALUE = re.compile(r"((?:\\.|[^\\|\[])+)(?:\[(\d+)\])?")  # A label, with the number that joins a span's words.
_OF_WORDS = ("POS", "Lemma", "MorphologicalFeatures", "Stem", "SurfaceForm")  # Layers that tag every word.
_ESCAPES = {"t": "\t", "n": "\n", "r": "\r"}


class _Token(NamedTuple):
    line: int
    start: int
    end: int
    text: str
    cells: list[str]
    is_part: bool  # A part of the word above it, which has an annotation of its own.


def _unescaped(text: str) -> str:
    return re.sub(r"\\(.)", lambda match: _ESCAPES.get(match[1], match[1]), text)


def _sentences(path: str, options: ReadOptions) -> tuple[list[str], list[list[_Token]]]:
    """The names of the columns of spans, as `Layer.feature`; and the rows."""
    columns: list[str] = []
    sentences: dict[str, list[_Token]] = defaultdict(list)
    for number, line in read_lines(path, options.encoding):
        if line.upper().startswith("#T_SP="):
            layer, *features = line.strip()[6:].split("|")
            columns += [".".join(filter(None, [layer.rpartition(".")[2], one])) for one in features or [""]]
        elif line.strip() and not line.startswith("#"):
            row = _ROW.fullmatch(line.rstrip("\n"))
            if not row or len(cells := (row[6] or "").split("\t")) < len(columns):
                raise DataError(path, number, f"{quote(line)} is not a row of this file's layers; export it again.")
            start, end = int(row[3]), int(row[4])
            text = row[5] if counted(row[5], UTF16)[-1] == end - start else _unescaped(row[5])  # Older versions escape.
            sentences[row[1]].append(_Token(number, start, end, text, cells, bool(row[2])))
    return columns, list(sentences.values())


def _words(tokens: list[_Token]) -> Iterator[_Token]:
    """A word is cut where an annotation starts or ends inside it."""
    edges: list[set[int]] = []
    for token in tokens:
        if token.is_part and edges:
            edges[-1] |= {token.start, token.end}
        else:
            edges.append(set())
    wholes = (token for at, token in enumerate(tokens) if not token.is_part or not at)
    for token, own in zip(wholes, edges, strict=True):
        if not own:
            yield token
            continue
        places = {token.start + unit: index for index, unit in enumerate(counted(token.text, UTF16))}
        for start, end in pairwise(sorted(places.keys() & {*own, min(places), max(places)})):
            yield token._replace(start=start, end=end, text=token.text[places[start] : places[end]])


def _spans(tokens: list[_Token], words: list[_Token], column: int, name: str) -> list[Span]:
    """A span with no value for this feature has its layer's name as its type."""
    first, last = ({word[side]: index for index, word in enumerate(words)} for side in (1, 2))
    spans: dict[object, Span] = {}
    for token in tokens:
        for at, (value, number) in enumerate(_VALUE.findall(token.cells[column].strip())):
            if value != "_" and token.start in first and last.get(token.end, -1) >= first[token.start]:
                kind = name.partition(".")[0] if value == "*" else _unescaped(value)
                key = number or (token.line, at)
                span = spans.get(key, Span(first[token.start], 0, kind))
                spans[key] = Span(min(span.start, first[token.start]), max(span.end, last[token.end] + 1), kind)
    return list(spans.values())


def _chosen(path: str, columns: list[str], valued: list[str], wanted: str | int | None) -> str:
    if wanted is None:
        candidates = (
            [name for name in valued or columns if name.partition(".")[0] not in _OF_WORDS] or valued or columns
        )
        return find_name(candidates, ["NamedEntity.value"]) or candidates[0]
    names = {str(number): name for number, name in enumerate(columns, 4)}
    for name in reversed([*sorted(valued, key=lambda name: not name.endswith(".value")), *columns]):
        names |= dict.fromkeys([name, *name.split(".")], name)
    if not (found := find_name(names, [str(wanted)])):
        raise MissingLayer(
            path, None, f"there is no layer {wanted!r}; give --label_column_name one of {', '.join(columns)}."
        )
    return names[found]


def _read(path: str, options: ReadOptions) -> Iterator[Entry]:
    columns, sentences = _sentences(path, options)
    values = ({token.cells[at].strip()[:1] for token in chain(*sentences)} for at in range(len(columns)))
    valued = [name for name, own in zip(columns, values, strict=True) if own - {"_", "*", ""}]
    layer = _chosen(path, columns, valued, options.tag_column) if columns else ""
    for number, tokens in enumerate(sentences):
        words = list(_words(tokens))
        if len(words) > MAX_WORDS:
            raise DataError(path, tokens[0].line, f"the sentence is over the limit of {MAX_WORDS:,} words; split it.")
        layers = {name: _spans(tokens, words, at, name) for at, name in enumerate(columns) if name in (layer, *valued)}
        sentence = Sentence.from_spans(
            [word.text for word in words], layers.pop(layer, []), [word.line for word in words]
        )
        if layer.partition(".")[0] in _OF_WORDS:
            sentence.labels = [label[2:] or UNKNOWN for label in sentence.labels]
        sentence.layer = layer or sentence.layer
        sentence.add_layers(layers)
        yield Entry(sentence, "webanno", not number, doubtful=not valued and not sentence.spans)


def _has_header(sample: Sample) -> Claim:
    return Claim.SURE if any(line.upper().startswith("#FORMAT=WEBANNO") for line in sample.lines[:20]) else Claim.NONE


FORMATS = [Format("webanno", _read, recognises=_has_header)]
