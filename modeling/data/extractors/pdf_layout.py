"""Words with their places → lines, cells and blocks. Distances are in heights of a letter.

pdftext and pdfminer.six give no cells, and misread turned pages and forms, so the layout is our own.
"""

from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

from .page_pictures import Box
from .pdf_words import Word

_SAME_LINE = 0.5  # A superscript is raised by less.
_CELL_GAP = 1.3  # Between two words of a line.
_WIDEST_SPACE = 5  # Of a justified line that has only two words.
_BLOCK_GAP = 1.3  # Between two lines, in the page's usual distances of lines.
_WIDEST_LINES = 2.8  # Double spacing is less.
_AFTER_SHORT_LINE = 1.35  # Single spacing is less.
_FEWEST_WORDS = 6  # In a line of running text that is not justified.
_RAGGED = 0.15  # Of a column's width. A typist ends lines this far before its margin.
_LETTER_WIDTH = 0.5
_FLUSH = 0.15
_NEAR_LINES = 5  # On each side. The longest of them shows the margin of its column.
_SENTENCE_ENDS = tuple('.!?:"”)')


class _Line(NamedTuple):
    words: list[Word]
    box: Box  # Upright.
    gaps: list[float]  # Between its words.

    @property
    def height(self) -> float:
        return max(self.box.height, 1e-3)

    @property
    def has_wide_gap(self) -> bool:
        return max(self.gaps, default=0) > _CELL_GAP

    def is_flush_with(self, other: "_Line") -> bool:
        return abs(self.box.right - other.box.right) < _FLUSH * self.height


def _lines(words: Sequence[Word]) -> Iterator[_Line]:
    boxes = [word.box.turned(word.quarters) for word in words]
    first = 0
    gaps: list[float] = []
    for at, (own, following) in enumerate(pairwise([*boxes, None])):
        assert own is not None
        height = max(own.height, following.height if following else 0, 1e-3)
        if following and abs(own.bottom - following.bottom) < _SAME_LINE * height and not words[at].is_hyphenated:
            gaps.append(max(following.left - own.right, own.left - following.right) / height)
        else:
            whole = Box.around(boxes[first : at + 1])
            yield _Line(list(words[first : at + 1]), whole._replace(bottom=own.bottom, top=own.top), gaps)
            first = at + 1
            gaps = []


def _is_justified(line: _Line, near: Sequence[_Line]) -> bool:
    """Its spaces are all alike, and it ends where a line of running text beside it does."""
    are_even = max(line.gaps) - min(line.gaps) < _FLUSH and (len(line.gaps) > 1 or line.gaps[0] < _WIDEST_SPACE)
    return are_even and any(one.gaps and not one.has_wide_gap and one.is_flush_with(line) for one in near)


def _stops_short(line: _Line, following: _Line, near: Sequence[_Line]) -> bool:
    """Whether a line ends its paragraph, going by the room that it leaves and by its words."""
    next_word = following.words[0].text
    if next_word[0].islower() and not line.has_wide_gap:
        return False
    is_justified = sum(one.is_flush_with(line) for one in near) > 2 and not line.has_wide_gap
    if len(line.words) < _FEWEST_WORDS and not is_justified and next_word.isascii():
        return True
    margin = max(one.box.right for one in near)
    room = margin - line.box.right - (len(next_word) + 2) * _LETTER_WIDTH * line.height
    ends_sentence = line.words[-1].text.endswith(_SENTENCE_ENDS)
    return room > (0 if ends_sentence else _RAGGED * (margin - line.box.left))


def gaps_after(words: Sequence[Word]) -> Iterator[str]:
    """What stands after each word of one direction: a space, a tab, a line end or a blank line."""
    lines = list(_lines(words))
    drops = [(own.box.bottom - following.box.bottom) / own.height for own, following in pairwise(lines)]
    downward = sorted(drop for drop in drops if drop > _SAME_LINE)
    widest = min(_BLOCK_GAP * downward[len(downward) // 4], _WIDEST_LINES) if downward else _WIDEST_LINES
    for number, line in enumerate(lines):
        near = lines[max(number - _NEAR_LINES, 0) : number + _NEAR_LINES + 1]
        has_cells = line.has_wide_gap and not _is_justified(line, near)
        yield from ("\t" if has_cells and gap > _CELL_GAP else " " for gap in line.gaps)
        if number == len(drops):
            yield "\n\n"
            return
        # Where most paragraphs have one line, theirs is the usual distance. They show by stopping short.
        limit = min(widest, _AFTER_SHORT_LINE) if _stops_short(line, lines[number + 1], near) else widest
        reads_on = -_SAME_LINE <= drops[number] <= limit or line.words[-1].is_hyphenated
        yield "\n" if reads_on else "\n\n"
