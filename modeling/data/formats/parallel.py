"""Words in one file and their tags in another, a sentence a line: `seq.in` with `seq.out`, and the like."""

import re
from collections.abc import Iterator
from itertools import zip_longest
from pathlib import Path

from ...schemes import UNKNOWN
from ..column_names import name_tag
from ..documents import Sentence
from ..problems import BAD_RECORD, DataError, Repair
from ..text_files import MAX_WORDS, is_file, read_lines
from .contract import Claim, Entry, Format, ReadOptions, Sample

_PAIRS = (("seq.in", "seq.out"), ("words.txt", "tags.txt"), ("sentences.txt", "labels.txt"))


def _tags_file(path: str) -> str | None:
    name = Path(path).name
    others = (re.sub(re.escape(words), tags, name, flags=re.IGNORECASE) for words, tags in _PAIRS)
    paths = (str(Path(path).with_name(one)) for other in others if other != name for one in (other, other.upper()))
    return next(filter(is_file, paths), None)


def _recognises(sample: Sample) -> Claim:
    return (
        Claim.SURE
        if _tags_file(sample.path) or sample.path.lower().endswith("seq.in") and sample.options.tagged
        else Claim.NONE
    )


def _read(path: str, options: ReadOptions) -> Iterator[Entry]:
    if not (other := _tags_file(path)):
        raise DataError(path, None, "its tags are missing; name it seq.in, and put seq.out beside it.")
    sides = (
        [(number, line.split()) for number, line in read_lines(one, options.encoding) if line.strip()]
        for one in (path, other)
    )
    for index, ((number, words), (_, tags)) in enumerate(zip_longest(*sides, fillvalue=(0, []))):
        if not words or not tags:
            raise DataError(
                path, number, f"it and {Path(other).name} differ in their number of lines; make them agree."
            )
        if len(words) > MAX_WORDS:
            raise DataError(path, number, f"the sentence is over the limit of {MAX_WORDS:,} words; split it.")
        uneven = [Repair(path, number, BAD_RECORD, f"{len(words)} words have {len(tags)} tags")] * (
            len(words) != len(tags)
        )
        labels = [UNKNOWN] * len(words) if uneven else [name_tag(tag, options.tag_names, other, number) for tag in tags]
        yield Entry(Sentence(words, labels, lines=[number]), "parallel", not index, uneven)


FORMATS = [Format("parallel", _read, recognises=_recognises, partner=_tags_file)]
