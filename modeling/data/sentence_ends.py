"""Raw text → sentences."""

from bisect import bisect_left
from collections.abc import Iterator, Sequence
from itertools import accumulate, pairwise

from sentencex import get_sentence_boundaries

from ..words import BEFORE_A_NAME, composed
from .documents import Sentence

_LONG = 128  # Words.
_BLOCK = 2_000  # Words handed to the splitter at a time, which keeps its cost linear whatever the text.


def _composed(text: str, offsets: Sequence[tuple[int, int]]) -> tuple[str, list[tuple[int, int]]]:
    edges = [0, *(edge for word in offsets for edge in word)]
    parts = [composed(text[start:end]) for start, end in pairwise(edges)]  # Gaps and words in turn.
    ends = list(accumulate(map(len, parts)))
    return "".join(parts), list(zip(ends[::2], ends[1::2], strict=True))


def sentence_starts(text: str, offsets: Sequence[tuple[int, int]], language: str = "en") -> list[int]:
    """The indices of the words, at `offsets` in `text`, that start a sentence."""
    if composed(text) != text:  # The splitter knows its abbreviations only with composed accents.
        text, offsets = _composed(text, offsets)
    word_starts = [start for start, _ in offsets]
    starts = [0]
    first = 0
    while first < len(offsets):
        last = min(first + _BLOCK, len(offsets))
        low = offsets[first][0]
        block = text[low : offsets[last - 1][1]].encode(errors="replace").decode()
        for boundary in get_sentence_boundaries(language, block):
            word = bisect_left(word_starts, low + boundary["start_index"])
            if starts[-1] < word < last and not BEFORE_A_NAME.fullmatch(text, *offsets[word - 1]):
                starts.append(word)
        # The block's end cut its last sentence short, so the next block starts with that sentence.
        first = starts[-1] if last < len(offsets) and starts[-1] > first + _BLOCK // 2 else last
    return starts


def _parts(sentence: Sentence, language: str = "en") -> Iterator[Sentence]:
    natural = set(sentence_starts(sentence.text, sentence.offsets, language))
    start = 0
    count = len(sentence.words)
    for end in range(1, count + 1):
        if end == count or ((end in natural or end - start >= _LONG) and not sentence.labels[end].startswith("I-")):
            yield sentence.part(start, end)
            start = end


def own_sentences(text: Sentence, language: str) -> list[Sentence]:
    """Of a text that came as a string. Words that were given as a sentence are one."""
    return list(_parts(text, language)) if text.raw else shortened([text])


def shortened(passage: Sequence[Sentence]) -> list[Sentence]:
    """The passage with each very long sentence, such as a whole annotated text, cut into its own. No span is cut."""
    return [part for one in passage for part in (_parts(one) if len(one.words) > _LONG else [one])]
