"""The rules that cut raw text into words. A saved tokenizer names its rule, so none of them may ever change."""

import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from functools import cache
from itertools import groupby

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


# A hyphen at the end of a line. Before these words it is that of a compound, which the line's end did not make.
_SECOND_PARTS = "based|led|born|owned|backed|style|like|wide|run|held|made|era|area|speaking|listed|related|controlled"
_BROKEN = rf"(?:\u00ad|[-\u2010](?=\s++(?!(?:{_SECOND_PARTS}|and|or|und|oder)\b)\p{{Ll}}))[ ]?\r?\n[ ]*+"
_HYPHENATION = regex.compile(r"[-\u2010\u00ad][ ]?\r?\n[ ]*|\u00ad")
_LIGATURES = regex.compile("[\ufb00-\ufb06\uff01-\uff5e]+")  # And full-width letters.


def _rule(
    joiners: str, *whole: str, handles: bool = False, unspaced: str = _UNSPACED, printed: bool = False
) -> regex.Pattern:
    """A `printed` rule joins a hyphenated word, and parts a name from a footnote's number or a slash."""
    first = rf"[[\p{{L}}\p{{N}}]--[{unspaced}]]"
    letter = rf"[[\p{{L}}\p{{N}}\p{{M}}]--[{unspaced}]]"
    negation = rf"(?i:n['’]t)(?!{letter})"
    clitic = rf"(?i:['’](?:s|re|ve|ll|d|m))(?!{letter})"
    joint = rf"[{joiners}&_\u00ad\u200c\u200d\u2060]|(?!{clitic})['’]|(?<=\d)[.,:](?=\d)"
    run = rf"{first}(?:(?!{negation}){letter})*+"
    if printed:
        joint = rf"(?<=\p{{L}}){_BROKEN}|(?!(?<=\p{{Ll}})/\p{{Lu}})(?:{joint})"
        whole = (*whole, rf"\p{{Lu}}\p{{Ll}}{{3,}}+(?=[\d¹²³⁰-⁹]{{1,2}}(?:,[\d¹²³⁰-⁹]{{1,2}})*+(?![-_]?{letter}))")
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
    "standard-3": lambda: _rule("", *_ABBREVIATIONS, printed=True),
    "compounds-3": lambda: _rule(r"\-/", *_ABBREVIATIONS, printed=True),
    "social-3": lambda: _rule(r"\-/", *_ABBREVIATIONS, handles=True, printed=True),
}
WORD_RULES = tuple(_MAKERS)
FIRST_RULES = WORD_RULES[:4]  # Under these a line break is a space, and accents are read as they are written.
LETTER_CASES = "kept", "any", "ignored"
_SHOUTED = 10  # Characters of neighbouring words in capitals. An acronym or two have fewer.

# What comes before a word: nothing or spaces, a break in hard-wrapped text, another line break, a blank line,
# the end of an item in a list, or the end of a cell.
SPACE = 1
WRAP = 2
LINE = 3
BLANK = 4
ITEM = 5
CELL = 6
_LIST_WIDTH = 30  # Three or more lines that are all narrower are a list, unless they read on in lower case.
_LINE_END = regex.compile(r"\r\n|[\n\r\v\x85\u2028]")
_BULLET = regex.compile(r"[•◦▪‣●·*] ")
_FULL = 0.75  # A line was wrapped if, with the next word, it has this share of its paragraph's width.


@cache
def pattern_of(rule: str) -> regex.Pattern:
    return _MAKERS[rule]()


def composed(word: str) -> str:
    return word if word.isascii() else unicodedata.normalize("NFC", word)


def unhyphenated(word: str) -> str:
    """Whole again, if it goes on over the end of a line."""
    return _HYPHENATION.sub("", word) if "\n" in word else word


def as_read(word: str, rule: str) -> str:
    """What the encoder is given for a word."""
    if rule in FIRST_RULES or (word.isascii() and "\n" not in word):
        return word
    if rule.endswith("-3"):
        word = _HYPHENATION.sub("", word) or word
        word = _LIGATURES.sub(lambda match: unicodedata.normalize("NFKC", match[0]), word) if word.isalnum() else word
    return composed(word)


def _paragraph_breaks(text: str, offsets: Sequence[tuple[int, int]], lines: list[tuple[int, int]]) -> Iterator[int]:
    """The kind of each break between `lines`, which are given by their first word and the word after them."""
    texts = [composed(text[offsets[first][0] : offsets[after - 1][1]]) for first, after in lines]
    width = max(len(part) for line in texts for part in line.split("\n"))
    is_list = len(lines) > 2 and width < _LIST_WIDTH and not any(line[0].islower() for line in texts[1:])
    for line, following, (_, word) in zip(texts, texts[1:], lines, strict=False):
        with_next = len(line.rpartition("\n")[2]) + 1 + len(composed(text[slice(*offsets[word])]))
        if "\t" in line or "\t" in following:
            yield CELL
        elif is_list or _BULLET.match(following):
            yield ITEM
        else:
            yield WRAP if with_next >= _FULL * width else LINE


def line_breaks(text: str, offsets: Sequence[tuple[int, int]]) -> list[int]:
    """What comes before each word."""
    kinds = [SPACE] * len(offsets)
    lines: list[tuple[int, int]] = []  # Those of the paragraph so far.
    start = 0
    for index in range(1, len(offsets) + 1):
        gap = text[offsets[index - 1][1] : offsets[index][0]] if index < len(offsets) else "\f"
        if gap == " ":
            continue
        ends = len(_LINE_END.findall(gap)) + 2 * ("\f" in gap or "\u2029" in gap)
        if ends:
            lines.append((start, index))
            start = index
        elif "\t" in gap:
            kinds[index] = CELL
        if ends > 1:
            for (_, word), kind in zip(lines, _paragraph_breaks(text, offsets, lines), strict=False):
                kinds[word] = kind
            kinds[index : index + 1] = [BLANK] * (index < len(offsets))
            lines = []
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


def title_case(word: str) -> str:
    """`JAPAN'S` → `Japan's`, and `U.S.` stays."""
    return regex.sub(r"(?<=[\p{L}\p{M}'’])\p{L}+", lambda rest: rest[0].lower(), word.upper())


def recased(words: list[str], letter_case: str) -> list[str]:
    """Under `any`, a run of words in capitals gets title case, in which an encoder knows them. Codes stay."""
    if letter_case != "any":
        return [word.lower() for word in words] if letter_case == "ignored" else words
    read = []
    for _, group in groupby(words, lambda word: word.isupper() or not word.isalpha()):
        run = list(group)
        capitals = {word for word in run if word.isupper() and not any(map(str.isdigit, word))}
        is_shouted = sum(len(word) for word in run if word in capitals) >= _SHOUTED
        read += [title_case(word) if word in capitals else word for word in run] if is_shouted else run
    return read
