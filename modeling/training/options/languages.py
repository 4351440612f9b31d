"""The language of a run's text, and the encoders that suit it."""

import logging
import re
from collections.abc import Sequence

import py3langid

from ...data.documents import Sentence

logger = logging.getLogger(__name__)

_ENGLISH_ONLY = re.compile(r"(.*/)?((distil)?roberta-(base|large)|(distil)?bert-(base|large)-(un)?cased|.*-english)")
_LEAST_LEAD = 15  # In nats, for another language over English,
_LEAST_SHARE = 0.03  # and as a share of the whole score.
MULTILINGUAL = "FacebookAI/xlm-roberta-base"
BY_CHARACTER = "google-bert/bert-base-multilingual-cased"  # Of the default encoders, only this one has no prior.


def language_of(named: Sequence[str] | None, sentences: Sequence[Sentence], types: Sequence[str] = ()) -> str:
    """A few names of types show a language only by letters that English lacks."""
    if named:
        return re.split("[-_]", named[0].lower())[0]
    sample = " ".join(one.text[:300] for one in sentences[:: 1 + len(sentences) // 100])
    if not sample:
        sample = " ".join(types)
        if all(letter.isascii() for letter in sample if letter.isalpha()):
            return "en"
    # Text in capitals looks like no language. A code of three letters is that of a language that no encoder knows.
    scores = {code: score for code, score in py3langid.rank(sample.lower().encode(errors="ignore")) if len(code) == 2}
    likeliest = max(scores, key=lambda code: scores[code])
    if likeliest != "en" and scores[likeliest] - scores["en"] < max(_LEAST_LEAD, _LEAST_SHARE * -scores["en"]):
        logger.info("The text's language is unclear, so it is taken to be English. If it is not, give --language.")
        return "en"
    return likeliest


def encoder_for(languages: Sequence[str]) -> str | None:
    """None where the recipes' own, English one suits. Chinese and Japanese are cut into characters, as mBERT's were."""
    if all(re.split("[-_]", one.lower())[0] in ("en", "eng") for one in languages):
        return None
    return BY_CHARACTER if languages[0] in ("zh", "ja") else MULTILINGUAL


def warn_of_english(encoders: Sequence[str], language: str) -> None:
    if encoders and all(map(_ENGLISH_ONLY.fullmatch, encoders)) and (better := encoder_for([language])):
        logger.warning("%s knows only English, and the text's language is %s; try %s.", encoders[0], language, better)
