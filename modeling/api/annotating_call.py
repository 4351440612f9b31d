"""`localcrf annotate`, as a function."""

import os
import random
from collections.abc import Iterator
from dataclasses import replace

from ..annotating.loop import AnnotationLoop
from ..data.documents import Document
from ..data.file_texts import texts_of
from ..data.formats.contract import ReadOptions, Unread
from ..data.reading import files_read, stream_documents
from ..data.type_lists import Types
from .outputs import check_output
from .questions import Several, paths_in, questions, with_ids


def shuffled_documents(paths: list[str], options: ReadOptions, unread: Unread) -> Iterator[Document]:
    """Read the files in a random order, so that the first passages stand for them all."""
    files = [file for path in paths for file in files_read(path, annotated=False)[1:]]
    random.Random(0).shuffle(files)
    unit = options.unit or ("file" if all(map(os.path.isdir, paths)) else None)
    return stream_documents(texts_of(files or paths, replace(options, unit=unit), unread))


def annotate(
    texts: Several,
    output: str | os.PathLike,
    *,
    types: Types | None = None,
    model: str | os.PathLike | None = None,
    language: str | None = None,
    seed: int = 0,
) -> AnnotationLoop:
    """Open the loop of `localcrf annotate`, with no page. Use it in a `with` block, which frees the output at its end.

    Args:
        texts: strings, `Document`s, or the `Path`s of files and folders.
        output: the `.jsonl` file for the labels. If it exists, the work goes on from there.
        types: their names, a dict with a description for each, or a file of those.
        model: a trained tagger to start from. It may take the place of `types`.
        language: an ISO 639 code, which chooses the encoder. By default it is guessed.
        seed: for the passages that are drawn at random.

    Returns:
        The loop. `next()` gives a `passage` with its suggested `spans`, and `decide(passage, spans)` saves the right
        ones, or skips it with None. `learn()` does one piece of the model's work, and returns whether there was any.
        `score()` gives the model's F1 with its interval, and `train_command()` the command for the final model.

    >>> import tempfile
    >>> output = f"{tempfile.mkdtemp()}/labels.jsonl"
    >>> with annotate(["Mara Voss left."], output, model="tests/checkpoints/format-4") as loop:
    ...     loop.decide(loop.next().passage, [(0, 9, "PER")])
    ...     print(loop.next())
    None
    """
    paths = paths_in(texts)
    if paths and all(isinstance(one, os.PathLike) for one in (texts if isinstance(texts, list | tuple) else [texts])):
        check_output(os.fspath(output), *paths, annotated=False)
        documents = shuffled_documents(paths, ReadOptions(tagged=False), Unread())
    else:
        documents = (one.document for one in with_ids(questions(texts, {}, "standard")))
    return AnnotationLoop(documents, output, types, model, language, seed)
