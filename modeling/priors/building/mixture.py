"""What a prior is trained on: a balanced draw from several corpora, as batches of sentences and passages."""

import gzip
import json
import random
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from ...data.passages import runs
from ...word_tokens import WordTokenizer
from ...words import title_case
from .type_names import common_type

_BATCH_WORDS = 320
_PASSAGE_RATE = 0.03  # Of the texts. A passage has several sentences, so this is about a seventh of the words.
_ANCHORED_RATE = 0.25  # Of the texts. These cost a second pass, through the original encoder.
_CASES: dict[Callable[[str], str], float] = {str: 0.4, str.lower: 0.4, title_case: 0.2}  # In anchored batches.


class Text(NamedTuple):
    source: str
    words: list[str]
    spans: list[tuple[int, int, str]]
    known: list[str] | None  # The types that are marked, if not all are.


class Shown(NamedTuple):
    text: Text
    words: list[str]  # As the encoder gets them, perhaps in another letter case.


@dataclass(frozen=True)
class Batch:
    texts: list[Text]
    shown: list[list[str]]
    anchored: bool  # Its features are pulled towards the original encoder's, for the words as they were written.


def _text(row: dict, source: str) -> Text:
    words = row["tokens"]
    spans = [(start, end, common_type(kind, " ".join(words[start:end]))) for start, end, kind in row["spans"]]
    known = list(dict.fromkeys(map(common_type, row["known"]))) if "known" in row else None
    return Text(source, words, spans, known)


def read_source(folder: Path, name: str) -> list[Text]:
    """The texts of the file `NAME.jsonl.gz`, which lies anywhere under the folder."""
    path = next(folder.rglob(f"{name}.jsonl.gz"), folder / f"{name}.jsonl.gz")
    with gzip.open(path, "rt", encoding="utf-8") as file:
        return [_text(json.loads(line), name) for line in file]


def _richest_first(texts: Sequence[Text], chance: random.Random) -> list[Text]:
    """A random order that favours texts with many spans, of rare types and with rare names, for their length."""

    def name(text: Text, start: int, end: int) -> str:
        return " ".join(text.words[start:end]).lower()

    types = Counter(kind for text in texts for *_, kind in text.spans)
    names = Counter(name(text, start, end) for text in texts for start, end, _ in text.spans)
    typical = types.total() / len(types)

    def worth(text: Text) -> float:
        spans = sum((typical / types[kind] / names[name(text, a, b)]) ** 0.5 for a, b, kind in text.spans)
        return (0.3 + spans) / (4 + len(text.words))

    return sorted(texts, key=lambda text: chance.expovariate(worth(text) ** 2))


def _drawn(texts: Sequence[Text], words: float, chance: random.Random) -> Iterator[Text]:
    while words > 0:
        for text in _richest_first(texts, chance):
            yield text
            words -= len(text.words)
            if words <= 0:
                return


def _joined(texts: Sequence[Text]) -> Text:
    words: list[str] = []
    spans: list[tuple[int, int, str]] = []
    for text in texts:
        spans += [(start + len(words), end + len(words), kind) for start, end, kind in text.spans]
        words += text.words
    return texts[0]._replace(words=words, spans=spans)


def _with_passages(texts: Sequence[Text], chance: random.Random) -> Iterator[Text]:
    alike = sorted(texts, key=lambda text: text.known or [])
    at = 0
    while at < len(alike):
        following = alike[at : at + (chance.randint(3, 9) if chance.random() < _PASSAGE_RATE else 1)]
        joined = [text for text in following if text.known == alike[at].known]
        yield _joined(joined)
        at += len(joined)


def _batches(shown: Sequence[Shown], tokenizer: WordTokenizer, anchored: bool) -> list[Batch]:
    """Make batches of texts of one length in tokens, and so with hardly any padding."""
    counts = tokenizer.token_arrays([one.words for one in shown])[0].counts
    groups = runs((shown[at] for at in counts.argsort(kind="stable")), lambda one: len(one.words), _BATCH_WORDS)
    return [Batch([one.text for one in group], [one.words for one in group], anchored) for group in groups]


def batches(
    sources: Mapping[str, Sequence[Text]], words: Mapping[str, float], tokenizer: WordTokenizer, seed: int
) -> list[Batch]:
    """About so many words from each source, in the same order for the same seed."""
    chance = random.Random(seed)
    texts = [
        text for name, own in sources.items() for text in _with_passages(list(_drawn(own, words[name], chance)), chance)
    ]
    chance.shuffle(texts)
    anchored = round(_ANCHORED_RATE * len(texts))
    cases = chance.choices(list(_CASES), list(_CASES.values()), k=anchored)
    recased = [Shown(text, list(map(case, text.words))) for text, case in zip(texts, cases, strict=False)]
    as_written = [Shown(text, text.words) for text in texts[anchored:]]
    made = _batches(recased, tokenizer, True) + _batches(as_written, tokenizer, False)
    chance.shuffle(made)
    return made
