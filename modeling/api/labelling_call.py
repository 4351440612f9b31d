"""`localcrf label`, as a function."""

import os
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace

from ..data.documents import Document, Origin, Sentence
from ..data.formats.contract import ReadOptions
from ..data.inputs import Data, read_data
from ..data.origins import with_origins
from ..data.problems import quote
from ..data.reading import entries, files_read, warn_about
from ..data.type_lists import Types, described_types
from ..labelling.labeller import Labeller, Limits, prompts_for
from ..storage.output_guards import refuse_overwriting

Text = str | os.PathLike | Document


def _sentences(text: Text) -> Iterator[Sentence]:
    if isinstance(text, str):
        yield Sentence.from_text(text)
    elif isinstance(text, Document):
        origin = None if text.id is None else Origin(text.id, text.meta)
        yield from (replace(one, origin=origin) for one in text.sentences)
    elif isinstance(text, os.PathLike):
        yield from (entry.sentence for _, entry in with_origins(entries(text, ReadOptions(tagged=False)), False))
    else:
        raise TypeError(f"A text is a string, a Document or a Path, but one is {quote(text)}.")


def label(
    texts: Text | Iterable[Text],
    *,
    model: str,
    base_url: str,
    types: Types | None = None,
    examples: "Data | None" = None,
    output: str | os.PathLike | None = None,
    concurrency: int = Limits.concurrency,
    max_tokens: int = Limits.max_tokens,
    timeout: float = Limits.timeout,
    server_options: Mapping[str, object] | None = None,
) -> list[Document]:
    """Ask a language model for labels, as `localcrf label` does. Give them to `train` as `weak`.

    Args:
        texts: strings, `Document`s, or the `Path`s of files and folders.
        model: its name on the server.
        base_url: of a server with the chat-completions protocol. Its key is read from `LOCALCRF_API_KEY`.
        types: their names, a dict with a description for each, or a file of those.
        examples: annotated texts, in any form that `train` takes.
        output: a file for the labels. The replies are kept beside it, so that the same call resumes.
        concurrency, max_tokens, timeout: the most requests at once, and the most tokens and seconds for a reply.
        server_options: more fields for each request, such as `{"temperature": 0.6}`. None takes a field out.

    Returns:
        A `Document` for each text. One that got no usable reply has no `layers`.

    >>> label([], model="any", base_url="http://localhost:8080/v1", types={"PER": "the name of a person"})
    []
    """
    given = [texts] if isinstance(texts, Text) else list(texts)
    paths: list[str | os.PathLike] = [one for one in given if isinstance(one, os.PathLike)]
    paths += [one for one in (examples, types) if isinstance(one, str | os.PathLike) and os.path.exists(one)]
    if output:
        refuse_overwriting(os.fspath(output), [file for one in paths for file in files_read(os.fspath(one), False)])
    annotated = None if examples is None else read_data(examples, "the examples", ReadOptions())
    if annotated is not None:
        warn_about(annotated, "the examples")
    prompts = prompts_for(None if types is None else described_types(types), annotated or [])
    limits = Limits(concurrency, max_tokens, timeout)
    labeller = Labeller(prompts, model, os.fspath(output) if output else None, limits, server_options or {})
    labelled = labeller.run([sentence for text in given for sentence in _sentences(text)], base_url)
    return [Document([one], "", *(one.origin or ())) for one in labelled]
