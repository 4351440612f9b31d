"""A sentence a line, each word with its tag: `Oslo/B-LOC`, `Oslo_NNP` or `Oslo|NNP|B-LOC`."""

import re
from collections.abc import Iterator, Sequence
from itertools import chain, islice

from ...schemes import UNKNOWN
from ..documents import Sentence
from ..problems import BAD_ROW, DataError, MissingLayer, Repair, quote
from ..tag_spellings import are_span_tags
from ..text_files import MAX_WORDS, read_lines
from .contract import Claim, Entry, Format, ReadOptions, Sample

_TAG = re.compile(r"[^\s<>]{1,60}")


def _separator(lines: Sequence[str]) -> str | None:
    """The character that parts nearly every word from a tag."""
    tokens = [token for line in lines for token in line.split()[:200]]

    def parted(separator: str) -> int:
        return sum(bool(word and _TAG.fullmatch(tag)) for word, _, tag in (one.rpartition(separator) for one in tokens))

    best = max("/|_", key=parted)
    return best if len(tokens) > 1 and parted(best) >= 0.75 * len(tokens) else None


def _recognises(sample: Sample) -> Claim:
    """Among files to tag, only span tags tell such a file from a list of paths."""
    if not (separator := _separator(sample.lines)):
        return Claim.NONE
    if sample.suffix in (".csv", ".tsv"):  # A table's rows of paths have slashes and underscores too.
        return Claim.LOOSE
    tags = [token.rpartition(separator)[2] for line in sample.lines for token in line.split()[:-1] or line.split()]
    return Claim.SURE if sample.options.tagged or (are_span_tags(tags) and set(tags) != {"O"}) else Claim.NONE


def _read(path: str, options: ReadOptions) -> Iterator[Entry]:
    lines = read_lines(path, options.encoding)
    sample = list(islice(lines, 200))
    if not (separator := _separator([line for _, line in sample])):
        raise DataError(path, None, "most words have no tag; write each as word/TAG.")
    tokens = [token for _, line in sample for token in line.split()]
    tags = 1 + (sum(token.count(separator) > 1 for token in tokens) > 0.9 * len(tokens))
    wanted = {"2": 1, "3": 2, "-1": tags, "pos": 1, "none": tags}.get(str(options.tag_column).lower(), tags + 1)
    if wanted > tags:
        raise MissingLayer(path, None, f"there is no column {options.tag_column!r}; a word has only {tags} tag(s).")
    word_a_line = all(len(line.split()) < 2 for _, line in sample)
    sentence = Sentence([], [])
    first = True
    repairs: list[Repair] = []
    for number, line in chain(sample, lines, [(0, "")]):
        for token in line.split():
            parts = token.rsplit(separator, tags)
            if len(parts) <= tags or not all(parts):
                repairs.append(Repair(path, number, BAD_ROW, f"{quote(token)} is not a word, {separator} and a tag"))
                parts = [token, *[UNKNOWN] * tags]
            sentence.words.append(parts[0])
            sentence.labels.append(parts[wanted])
            sentence.lines.append(number)
            if options.pos_column is not None and tags > 1:
                sentence.pos = sentence.pos or []
                sentence.pos.append(parts[1])
        if len(sentence.words) > MAX_WORDS:
            raise DataError(path, number, f"the sentence is over the limit of {MAX_WORDS:,} words; split it.")
        if sentence.words and not (word_a_line and line.strip()):
            yield Entry(sentence, "word-tag", first, repairs)
            sentence = Sentence([], [])
            first = False
            repairs = []


FORMATS = [Format("word-tag", _read, recognises=_recognises)]
