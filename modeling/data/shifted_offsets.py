"""Refuses a file whose offsets all miss their words in the same way."""

from collections.abc import Sequence

from .documents import Corpus, sentences_of
from .finding_names import is_word_edge
from .marks import Mark
from .problems import DataError

_FEWEST = 3  # Spans.
_SOME = 0.25
_MOST = 0.5
_NEARLY_ALL = 0.9
_SHIFTS = {  # What mends the starts and the ends.
    (0, -1): "every end is one too large; subtract 1 from each",
    (0, 1): "every end is one too small, as if it were included; add 1 to each",
    (-1, -1): "every start and end is one too large; subtract 1 from each",
    (1, 1): "every start and end is one too small; add 1 to each",
    (-1, 0): "every start is one too large, as if it counted from 1; subtract 1 from each",
    (1, 0): "every start is one too small; add 1 to each",
}


def _fits(text: str, start: int, end: int) -> bool:
    """Whether it holds whole words, and no space or mark from beside them."""
    if not 0 <= start < end <= len(text) or any(one.isspace() or one in ",;:" for one in (text[start], text[end - 1])):
        return False
    ends_sentence = text[end - 1] in ".!?" and "." not in text[start : end - 1]
    is_unbalanced = text.count("(", start, end) != text.count(")", start, end)
    return is_word_edge(text, start) and is_word_edge(text, end) and not (ends_sentence or is_unbalanced)


def _fits_once_trimmed(text: str, mark: Mark) -> bool:
    inside = text[mark.start : mark.end]
    start = mark.start + len(inside) - len(inside.lstrip())
    return _fits(text, start, start + len(inside.strip()))


def _cuts_or_pads(text: str, mark: Mark) -> bool:
    inside = text[mark.start : mark.end]
    return inside != inside.strip() or not (is_word_edge(text, mark.start) and is_word_edge(text, mark.end))


def refuse_shifted(corpus: Corpus) -> None:
    """Spaces at the ends alone do no harm, since they are trimmed."""
    raws = [one.raw for one in sentences_of(corpus) if one.raw and one.raw.rule]
    marks: Sequence[tuple[str, Mark]] = [(raw.text, mark) for raw in raws for mark in raw.marks]
    if len(marks) < _FEWEST or sum(_fits(text, mark.start, mark.end) for text, mark in marks) >= _MOST * len(marks):
        return
    if sum(_cuts_or_pads(text, mark) for text, mark in marks) < _SOME * len(marks):
        return  # Its spans may be meant to have their punctuation, as the fields of a citation are.
    harmed = [mark for text, mark in marks if not _fits_once_trimmed(text, mark)]
    for (start, end), how in _SHIFTS.items() if len(harmed) >= _FEWEST else ():
        if sum(_fits(text, mark.start + start, mark.end + end) for text, mark in marks) >= _NEARLY_ALL * len(marks):
            raise DataError(corpus[0].source, harmed[0].line, f"the offsets are shifted: {how}.")
