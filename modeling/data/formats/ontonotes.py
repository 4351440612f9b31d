"""The CoNLL-2012 files of OntoNotes 5: the word in column 4, POS in 5, and entities in brackets in 11."""

import re
from collections.abc import Iterator
from itertools import chain

from ..documents import Sentence
from ..problems import DataError, quote
from ..text_files import MAX_WORDS, read_lines
from .contract import Claim, Entry, Format, ReadOptions, Sample

_BRACKETS = re.compile(r"(?:\(([^()*]+))?\*?(\))?")  # (PERSON*   *   *)   (GPE)


def read_ontonotes(path: str, options: ReadOptions) -> Iterator[Entry]:
    if options.word_column is not None or options.tag_column is not None:
        raise DataError(path, None, "the columns of CoNLL-2012 are fixed; leave the column names out.")
    sentence = Sentence([], [], pos=[])
    starts_document = True
    inside = None
    for number, line in chain(read_lines(path, options.encoding), [(0, "")]):
        cells = line.split()
        if not cells or line.startswith("#"):
            if inside:
                raise DataError(path, sentence.lines[-1], f"the sentence ends inside a {inside}; close its bracket.")
            if sentence.words:
                yield Entry(sentence, "conll2012", starts_document)
                sentence = Sentence([], [], pos=[])
                starts_document = False
            starts_document |= line.lower().startswith("#begin document")
            continue
        match = _BRACKETS.fullmatch(cells[10]) if len(cells) > 10 else None
        if not match or (match[1] and inside) or (match[2] and not (match[1] or inside)):
            raise DataError(
                path, number, f"column 11 of {quote(line)} must be *, or open or close one entity's bracket."
            )
        if len(sentence.words) == MAX_WORDS:
            raise DataError(path, number, f"the sentence is over the limit of {MAX_WORDS:,} words; add empty lines.")
        sentence.words.append(cells[3])
        sentence.labels.append(f"B-{match[1]}" if match[1] else f"I-{inside}" if inside else "O")
        sentence.lines.append(number)
        sentence.pos.append(cells[4])  # type: ignore[union-attr]
        inside = None if match[2] else match[1] or inside


def _begins_document(sample: Sample) -> Claim:
    begins = "".join(sample.lines[:1]).lower().startswith("#begin document")
    return Claim.SURE if begins and sample.options.tag_column is None else Claim.NONE


def _itself(path: str) -> str | None:
    """The corpus's folders also hold skeletons and parses, which are not read."""
    return path if path.endswith("gold_conll") else None


FORMATS = [Format("conll2012", read_ontonotes, (".gold_conll", ".v4_gold_conll"), _begins_document, partner=_itself)]
