"""The names that files give to their columns, and to integer tags."""

import re
from collections.abc import Iterable, Sequence

from .problems import DataError

# In order of preference.
WORD_NAMES = ("tokens", "words", "token", "word", "form", "text")
TAG_NAMES = (
    *("ner_tags", "ner_tag", "tags", "tag", "labels", "label", "ner", "entity", "bio", "iob"),
    *("chunk_tags", "chunk", "upos", "pos_tags", "pos", "xpos"),
)
SENTENCE_NAMES = ("sentence", "sentence_id", "sent_id", "sentence_idx", "sentence_number", "sentence_no", "sent")


def _plain(name: str) -> str:
    return re.sub(r"[\W_]", "", name.casefold())


def find_name(names: Iterable[str], wanted: Iterable[str]) -> str | None:
    """The one of `names` that is the first of `wanted`, whatever its case and punctuation."""
    names = list(names)
    by_plain = {_plain(name): name for name in reversed(names)}
    return next(
        (name if name in names else by_plain[_plain(name)] for name in wanted if _plain(name) in by_plain), None
    )


def listed_tags(flag: str | None) -> list[str] | None:
    """The names in `--tag_names`."""
    return [name.strip() for name in flag.split(",")] if flag else None


def name_tag(tag: str, names: Sequence[str] | None, source: str, line: int) -> str:
    """The name of an integer tag; any other tag as it is."""
    if names is None or not (tag.isdecimal() and len(tag) < 10):
        return tag
    if int(tag) >= len(names):
        raise DataError(
            source, line, f"the tag {tag} has no name, since there are {len(names)}; list all in --tag_names."
        )
    return names[int(tag)]
