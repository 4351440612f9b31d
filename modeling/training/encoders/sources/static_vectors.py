"""Word vectors, from a file in GloVe's format or by skip-gram on the training text."""

import logging
import tempfile
import zipfile
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch

from ....data.passages import words_of
from ....data.problems import DataError, quote
from ....data.text_files import read_lines
from ....encoder_vectors import VectorEncoder, VectorSpec
from . import Builder, Built, Material
from .table_tokenizers import SPECIAL, numbered, table_tokenizer

logger = logging.getLogger(__name__)

Vectors = dict[str, np.ndarray]


def _numbers(cells: Sequence[str]) -> np.ndarray | None:
    try:
        with np.errstate(over="ignore"):
            vector = np.array(cells, np.float32)
    except ValueError:
        return None
    return vector if np.isfinite(vector).all() else None


def _read_text(path: str, name: str) -> Vectors:
    vectors: Vectors = {}
    width = repeats = 0
    for number, line in read_lines(path, "utf-8"):
        cells = [cell for cell in line.rstrip("\r\n").replace("\t", " ").split(" ") if cell]
        if not cells or (not width and len(cells) == 2 and "".join(cells).isdecimal()):  # word2vec's header
            continue
        width = width or max(len(cells) - 1, 1)
        vector = _numbers(cells[-width:]) if len(cells) > width else None
        # Some of GloVe's words hold spaces, as in "at name@domain.com"; a number there is a ragged row.
        if vector is None or (len(cells) > width + 1 and _numbers(cells[-width - 1 :]) is not None):
            raise DataError(name, number, f"expected a word and {width} numbers, apart by spaces, in {quote(line)}.")
        repeats += vectors.setdefault(" ".join(cells[:-width]), vector) is not vector
    if not vectors:
        raise DataError(name, None, "there are no vectors; give each word a line, with its numbers.")
    if repeats:
        logger.warning("%s: %d word(s) come twice; the first vector is used.", name, repeats)
    return vectors


def read_vectors(path: Path) -> Vectors:
    """A text file, a `.gz`, a `.zip` of one file, or `ARCHIVE.zip/FILE`."""
    archive = next((one for one in (path, *path.parents) if one.suffix.lower() == ".zip" and one.is_file()), None)
    if archive is None:
        return _read_text(str(path), str(path))
    try:
        with zipfile.ZipFile(archive) as packed, tempfile.TemporaryDirectory() as folder:
            names = [name for name in packed.namelist() if not name.endswith("/") and not name.startswith("__MACOSX")]
            chosen = [name for name in names if path in (archive, archive / name)]
            if len(chosen) != 1:
                raise DataError(
                    str(path), None, f"name one of the archive's files, as in {archive / min(names, default='FILE')}."
                )
            return _read_text(packed.extract(chosen[0], folder), str(path))
    except zipfile.BadZipFile as error:
        raise DataError(str(archive), None, f"the archive is damaged ({error}); download it again.") from None


def skip_gram(texts: Sequence[list[str]], width: int, seed: int) -> Vectors:
    """Words that occur once get no vector, so that they train the one for unknown words."""
    try:
        from gensim.models import Word2Vec
    except ImportError:
        raise ValueError("skipgram needs gensim: install the extra, with pip install 'localcrf[skipgram]'.") from None
    runs = [words[at : at + 10_000] for words in texts for at in range(0, len(words), 10_000)]  # gensim's limit
    repeated = max(Counter(word for words in runs for word in words).values()) > 1
    trained = Word2Vec(
        runs, vector_size=width, sg=1, window=2, min_count=1 + repeated, epochs=15, workers=1, seed=seed
    ).wv
    scaled = (trained.vectors - trained.vectors.mean(0)) / (trained.vectors.std(0) + 1e-6)
    return dict(zip(trained.index_to_key, scaled, strict=True))


def _encoder(vectors: Vectors, material: Material) -> Built:
    """A training word that has no vector starts from its lower-case form's, or from zero if it occurs twice."""
    lowercase = all(word == word.lower() for word in vectors)
    counts = Counter(word.lower() if lowercase else word for one in material.passages for word in words_of(one))
    seen = numbered(word for word, count in counts.items() if count > 1 or word in vectors or word.lower() in vectors)
    table = numbered([*seen, *vectors])
    width = len(next(iter(vectors.values())))
    encoder = VectorEncoder(
        VectorSpec(
            kind="vectors",
            seen=len(seen),
            others=len(table) - len(seen),
            width=width,
            lstm=material.lstm_width,
            attention=material.attention,
            dropout=material.dropout,
        )
    )
    zero = np.zeros(width, np.float32)
    rows = torch.from_numpy(np.stack([vectors.get(word, vectors.get(word.lower(), zero)) for word in table]))
    with torch.no_grad():
        encoder.seen[len(SPECIAL) :] = rows[len(SPECIAL) : len(seen)]
        encoder.others[:] = rows[len(seen) :]
    known = sum(count for word, count in counts.items() if word in vectors or word.lower() in vectors)
    logger.info("%s vectors cover %.1f%% of the training words.", f"{len(vectors):,}", 100 * known / counts.total())
    return encoder, table_tokenizer(table, lowercase)


def _pretrained(width: str, material: Material) -> Built:
    if not (width.isdecimal() and 0 < int(width) <= 4096):
        raise ValueError(f"skipgram:{width}: give the vectors' width, as in skipgram:64.")
    return _encoder(
        skip_gram(list(map(words_of, material.passages)), int(width), torch.initial_seed() % 2**31), material
    )


BUILDERS: dict[str, Builder] = {
    "vectors:": lambda name, material: _encoder(read_vectors(material.locate(name)), material),
    "skipgram:": _pretrained,
}
