"""The passages that there are to annotate. Files are read in a random order, and only as far as is needed."""

import hashlib
import random
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

from ..data.documents import Document
from ..data.fields.values import text_key
from ..inference.predictor import Predictor

_CHECKED_SHARE = 0.2  # Of the passages. These are only ever drawn at random, so that they can score the model.


def key_of(text: str) -> str:
    """Equal texts are one passage, in every file and in every run."""
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()[:20]


def is_for_checks(key: str) -> bool:
    return int(key[:4], 16) < _CHECKED_SHARE * 16**4


class PoolPassage(NamedTuple):
    key: str
    text: str
    document: str  # Its id.
    page: int | None = None


def passages_in(document: Document, cutter: Predictor) -> Iterator[PoolPassage]:
    """Cut a document as the model will, and leave out the parts that have no letter or digit."""
    for given in document.sentences:
        sentence = given.cut_by(cutter.tokenizer.word_rule)
        text = sentence.text
        offsets = sentence.offsets
        name = str(given.origin.id if given.origin else document.id or document.source)
        page = sentence.raw and sentence.raw.page
        done = 0
        for (part,) in cutter.passages([Document([sentence])]):
            start, end = offsets[done][0], offsets[done + len(part.words) - 1][1]
            page = page and page + text.count("\f", offsets[done - 1][1] if done else 0, start)
            done += len(part.words)
            if text_key(text[start:end]):
                yield PoolPassage(key_of(text[start:end]), text[start:end], name, page or None)


class Pool:
    """Any thread may use it."""

    def __init__(self, documents: Iterable[Document], cutter: Predictor, seed: int = 0) -> None:
        self._documents = iter(documents)
        self._cutter = cutter
        self._chance = random.Random(seed)
        self._reading = threading.Lock()  # PDFium is not thread-safe.
        self._drawing = threading.Lock()
        self._passages: list[PoolPassage] = []  # In the order of reading.
        self._sources: list[str] = []  # The file of each.
        self._places: dict[str, int] = {}
        self._undrawn: dict[bool, list[str]] = {True: [], False: []}  # By whether they are for checks.
        self.is_read = False

    def __len__(self) -> int:
        return len(self._places)

    def get(self, key: str) -> PoolPassage | None:
        return self._passages[self._places[key]] if key in self._places else None

    def read(self, seconds: float) -> None:
        """Read at least one more document, and go on for about so long."""
        end = time.perf_counter() + seconds
        with self._reading:
            for document in self._documents:
                for passage in passages_in(document, self._cutter):
                    self._passages.append(passage)
                    self._sources.append(document.source)
                    if self._places.setdefault(passage.key, len(self._passages) - 1) == len(self._passages) - 1:
                        self.put_back(passage.key)
                if time.perf_counter() > end:
                    return
            self.is_read = True

    def undrawn(self) -> int:
        return sum(map(len, self._undrawn.values()))

    def put_back(self, key: str) -> None:
        with self._drawing:
            self._undrawn[is_for_checks(key)].append(key)

    def draw(self, for_checks: bool, is_open: Callable[[str], bool]) -> PoolPassage | None:
        """Take an open passage at random from those that have been read."""
        keys = self._undrawn[for_checks]
        with self._drawing:
            while keys:
                at = self._chance.randrange(len(keys))
                keys[at], keys[-1] = keys[-1], keys[at]
                if is_open(key := keys.pop()):
                    return self.get(key)
        return None

    def surroundings(self, key: str) -> tuple[str, str]:
        """Return the passages before and after one in its file."""
        if (at := self._places.get(key)) is None:
            return "", ""
        near = (other if 0 <= other < len(self._sources) else None for other in (at - 1, at + 1))
        before, after = (
            self._passages[other].text if other is not None and self._sources[other] == self._sources[at] else ""
            for other in near
        )
        return before, after

    def search(self, query: str) -> Iterator[PoolPassage]:
        """Yield the passages read so far that hold some words, in any letter case and over any line break."""
        wanted = " ".join(query.casefold().split())
        distinct = (self._passages[at] for at in list(self._places.values()))
        return (one for one in distinct if wanted and wanted in " ".join(one.text.casefold().split()))
