"""The rules that cut raw text into words. A saved tokenizer names its rule, so none of them may ever change."""

from collections.abc import Iterable

import regex

_UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}ー\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}\p{Tibetan}"
_FIRST = rf"[[\p{{L}}\p{{N}}]--[{_UNSPACED}]]"
_LETTER = rf"[[\p{{L}}\p{{N}}\p{{M}}]--[{_UNSPACED}]]"
_NOT = rf"(?i:n['’]t)(?!{_LETTER})"
_CLITIC = rf"(?i:['’](?:s|re|ve|ll|d|m))(?!{_LETTER})"
_HANDLE = rf"(?<![{_LETTER}_])[@#][{_FIRST}_][{_LETTER}_]*+"


def _rule(joiners: str, *whole: str) -> regex.Pattern:
    joint = rf"[{joiners}&_\u00ad\u200c\u200d\u2060]|(?!{_CLITIC})['’]|(?<=\d)[.,:](?=\d)"
    run = rf"{_FIRST}(?:(?!{_NOT}){_LETTER})*+"
    words = [
        *whole,
        r"https?://[[!-~]--[()\[\]<>\"]]*[\w/&&[!-~]]",
        rf"(?:[[\p{{Lu}}\p{{Ll}}]]\.){{2,8}}+(?!{_LETTER})",  # U.S.
        r"(?:Mr|Mrs|Ms|Dr|Prof)\.",
        _NOT,
        _CLITIC,
        rf"(?:[cdjlmnstL]|qu|un|(?:a|da|de|ne|su)ll)(?!{_CLITIC})['’](?={_FIRST})",  # l' in l'Europe
        rf"{run}(?:(?:{joint}){run})*+",
        r"\.{2,}|-{2,}|``|''",
        # A flag, as \X would match it, but without counting back through all the flags before it.
        r"\p{GCB=RI}{1,2}[\p{GCB=Extend}\p{GCB=ZWJ}\p{GCB=SpacingMark}]*+",
        r"(?![\s\p{Cc}\p{Cf}])\X",  # Any other visible character, with its accents.
    ]
    return regex.compile("|".join(words), regex.VERSION1)


WORD_RULES = {
    "standard": _rule(""),
    "compounds": _rule(r"\-/"),  # Keeps `London-based` whole, as the Penn Treebank does.
    "social": _rule(r"\-/", _HANDLE),
    "spaces": regex.compile(r"\S+"),
}


def cut_words(text: str, rule: str = "standard") -> list[tuple[int, int]]:
    """The character offsets of the words of `text`."""
    return [match.span() for match in WORD_RULES[rule].finditer(text)]


def closest_rule(words: Iterable[str]) -> str:
    """The rule that cuts text most nearly as a corpus's words were cut."""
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
    return "compounds" if compounds > hyphens else "standard"
