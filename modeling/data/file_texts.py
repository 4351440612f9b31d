"""Files and folders → the texts to tag, each with its id."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import chain, islice
from pathlib import Path

from .formats.contract import Entry, ReadOptions, Unread
from .gathering import gather
from .origins import with_origins
from .reading import entries, warn_about
from .text_files import files_in

Stream = Iterable[tuple[str, Entry]]


def _annotated(path: str, options: ReadOptions) -> Stream:
    """A file's scheme shows only in the whole of it, so this does not stream."""
    stream = list(entries(path, options))
    corpus = gather(stream, options, whole=True)
    warn_about(corpus, path)
    sentences = (sentence for document in corpus for sentence in document.sentences)
    return [(source, replace(entry, sentence=one)) for (source, entry), one in zip(stream, sentences, strict=True)]


def texts_of(files: Sequence[str], options: ReadOptions, unread: Unread) -> Stream:
    """Of several files, one that cannot be read is noted in `unread`, and the others go on."""
    several = len(files) > 1 or (files[0] != "-" and Path(files[0]).exists() and files_in(files[0]) is not None)
    options = replace(options, unread=unread, skips_unread=several and not options.tagged)
    read = _annotated if options.tagged else entries
    stream = with_origins((one for path in files for one in read(path, options)), several)
    if "-" in files:
        return stream
    first = list(islice(stream, 1))  # Refuses before the model loads.
    if unread.files and not first:
        raise ValueError(f"None of the {len(unread.files):,} file(s) could be read; the warnings say why.")
    return chain(first, stream)
