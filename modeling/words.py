"""The rules that cut raw text into words. A saved tokenizer names its rule, so none of them may ever change."""

import unicodedata
from collections.abc import Iterable, Sequence
from functools import cache

import regex

_UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}ー\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}\p{Tibetan}"
_OPENERS = "The|A|An|I|It|He|She|We|They|You|This|That|These|There|In|On|At|But|And|If|When|As|For|His|Her|What"
# An initial, or a short form that stands before a name, with its full stop. No sentence ends there.
BEFORE_A_NAME = regex.compile(
    r"(?:\p{Lu}\p{M}*|St|Ste|Mt|Ft|Gen|Gov|Sen|Rep|Rev|Lt|Col|Sgt|Capt|Sra|Srta|Dra|Sto|Sta|Hr|Mme|Mlle|ул|им|пр)\."
)
_ABBREVIATIONS = (
    r"(?:[\p{Lu}\p{Ll}]\p{M}*\.){2,8}+(?![\p{L}\p{N}])",
    rf"{BEFORE_A_NAME.pattern}(?=[ \u00a0](?!(?:{_OPENERS})\b(?!\.))\p{{Lu}})",
)


def _rule(joiners: str, *whole: str, handles: bool = False, unspaced: str = _UNSPACED) -> regex.Pattern:
    first, letter = rf"[[\p{{L}}\p{{N}}]--[{unspaced}]]", rf"[[\p{{L}}\p{{N}}\p{{M}}]--[{unspaced}]]"
    negation, clitic = rf"(?i:n['’]t)(?!{letter})", rf"(?i:['’](?:s|re|ve|ll|d|m))(?!{letter})"
    joint = rf"[{joiners}&_\u00ad\u200c\u200d\u2060]|(?!{clitic})['’]|(?<=\d)[.,:](?=\d)"
    run = rf"{first}(?:(?!{negation}){letter})*+"
    words = [
        *[rf"(?<![{letter}_])[@#][{first}_][{letter}_]*+"] * handles,
        *whole,
        r"https?://[[!-~]--[()\[\]<>\"]]*[\w/&&[!-~]]",
        rf"(?:[[\p{{Lu}}\p{{Ll}}]]\.){{2,8}}+(?!{letter})",  # U.S.
        r"(?:Mr|Mrs|Ms|Dr|Prof)\.",
        negation,
        clitic,
        rf"(?:[cdjlmnstL]|qu|un|(?:a|da|de|ne|su)ll)(?!{clitic})['’](?={first})",  # l' in l'Europe
        rf"{run}(?:(?:{joint}){run})*+",
        r"\.{2,}|-{2,}|``|''",
        # A flag, as \X would match it, but without counting back through all the flags before it.
        r"\p{GCB=RI}{1,2}[\p{GCB=Extend}\p{GCB=ZWJ}\p{GCB=SpacingMark}]*+",
        r"(?![\s\p{Cc}\p{Cf}])\X",  # Any other visible character, with its accents.
    ]
    return regex.compile("|".join(words), regex.VERSION1)


_MAKERS = {
    "standard": lambda: _rule(""),
    "compounds": lambda: _rule(r"\-/"),  # Keeps `London-based` whole, as the Penn Treebank does.
    "social": lambda: _rule(r"\-/", handles=True),
    "spaces": lambda: regex.compile(r"\S+"),
    "standard-2": lambda: _rule("", *_ABBREVIATIONS),
    "compounds-2": lambda: _rule(r"\-/", *_ABBREVIATIONS),
    "social-2": lambda: _rule(r"\-/", *_ABBREVIATIONS, handles=True),
    "spaces-2": lambda: regex.compile(r"\S+"),
    "syllables": lambda: _rule("", *_ABBREVIATIONS, unspaced=_UNSPACED + r"\p{Hangul}"),  # Korean names end in a word.
}
WORD_RULES = tuple(_MAKERS)
FIRST_RULES = WORD_RULES[:4]  # Under these a line break is a space, and accents are read as they are written.

# What comes before a word: nothing or spaces, a break in hard-wrapped text, another line break, or a blank line.
SPACE, WRAP, LINE, BLANK = 1, 2, 3, 4
_LINE_END = regex.compile(r"\r\n|[\n\r\v\x85\u2028]")
_FULL = 0.75  # A line was wrapped if, with the next word, it has this share of its paragraph's width.


@cache
def pattern_of(rule: str) -> regex.Pattern:
    return _MAKERS[rule]()


def composed(word: str) -> str:
    return word if word.isascii() else unicodedata.normalize("NFC", word)


def line_breaks(text: str, offsets: Sequence[tuple[int, int]]) -> list[int]:
    """What comes before each word."""
    kinds = [SPACE] * len(offsets)
    paragraph: list[tuple[int, int]] = []  # For each line: the word after it, and its length.
    start = 0
    for index in range(1, len(offsets) + 1):
        gap = text[offsets[index - 1][1] : offsets[index][0]] if index < len(offsets) else "\f"
        if gap == " " or not (ends := len(_LINE_END.findall(gap)) + 2 * ("\f" in gap or "\u2029" in gap)):
            continue
        paragraph.append((index, len(composed(text[offsets[start][0] : offsets[index - 1][1]]))))
        start = index
        if ends > 1:
            width = max(length for _, length in paragraph)
            for word, length in paragraph[:-1]:
                with_next = length + 1 + len(composed(text[slice(*offsets[word])]))
                kinds[word] = WRAP if with_next >= _FULL * width else LINE
            kinds[index : index + 1], paragraph = [BLANK] * (index < len(offsets)), []
    return kinds


def cut_words(text: str, rule: str = "standard") -> list[tuple[int, int]]:
    """The character offsets of the words of `text`."""
    return [match.span() for match in pattern_of(rule).finditer(text)]


def closest_rule(words: Iterable[str]) -> str:
    """Of the first rules, the one that cuts text most nearly as a corpus's words were cut."""
    total = attached = compounds = hyphens = handles = 0
    for word in words:
        total += 1
        attached += len(word) > 2 and word[-1] in ",.;:" and word[-2].isalnum()
        compounds += "-" in word.strip("-") and "://" not in word
        hyphens += word == "-"
        handles += word.startswith(("@", "#")) and word[1:2].isalpha()
    if attached > 0.15 * total:
        return "spaces"
    if handles > 0.005 * total:
        return "social"
    # A corpus that keeps compounds whole still has lone hyphens, as dashes.
    return "compounds" if 4 * compounds > hyphens else "standard"
