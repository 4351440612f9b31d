"""One check after any reader, for the signs of a file that has been misread."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import pairwise

from ..schemes import UNKNOWN
from .documents import Corpus, Sentence, sentences_of
from .formats.contract import ReadOptions
from .problems import (
    BAD_RECORD,
    BAD_ROW,
    BAD_SPAN,
    EMPTY_WORD,
    NOT_FOUND,
    STRAYS,
    DataError,
    MissingLayer,
    NoAnnotations,
)
from .tag_spellings import case_clashes

_TAG = re.compile(r"O|[BIESLU]-[^\W\d].*")
_NUMBER = re.compile(r"(?:\d+[-.])?(\d{1,9})")


def refuse_many_strays(corpus: Corpus) -> None:
    """A stray fault is a repair. If a tenth of the file has it, or a quarter of the words is empty, it is no stray."""
    counts = Counter(repair.kind for repair in corpus.repairs)
    sentences = sentences_of(corpus)
    if counts.keys().isdisjoint(STRAYS):
        return
    words = sum(len(one.words) for one in sentences)
    spans = sum(len(one.marks) for one in sentences if counts[BAD_SPAN])
    allowed = {BAD_ROW: words / 10, EMPTY_WORD: words / 3, BAD_SPAN: spans / 9, BAD_RECORD: len(sentences) / 10}
    for source, line, kind, detail in corpus.repairs:
        if counts[kind] > allowed.get(kind, counts[kind]):
            more = f" ({counts[kind]:,} such faults in all)" * (counts[kind] > 1)
            raise DataError(source, line, f"{detail}{more}; {STRAYS[kind].fix}.")


def layer_counts(corpus: Corpus) -> tuple[Counter[str], Counter[str]]:
    """The number of spans in each layer that was read, and in each that was not."""
    read: Counter[str] = Counter()
    others = corpus.unread.copy()
    for one in sentences_of(corpus):
        read[one.layer] += 0 if one.plain else len(one.outer_spans) + len(one.inner)
        others.update({name: len(spans) for name, spans in one.other_layers.items()})
    return +read or read, others


def _wrong_column(sentences: Sequence[Sentence]) -> str | None:
    words = [word for one in sentences if not one.raw for word in one.words][:20_000]
    numbers = [int(match[1]) if (match := _NUMBER.fullmatch(word)) else -9 for word in words]
    if (
        len(words) > 4
        and sum(b == a + 1 or b == 1 and a > 0 for a, b in pairwise(numbers)) > 0.8 * (len(words) - 1)
        and len(set(words)) > 3
    ):
        return "its words are running numbers"
    tags = [word for word in words if _TAG.fullmatch(word)]
    if len(tags) > 0.8 * len(words) > 2 and set(tags) != {"O"}:
        return "its words look like tags"
    labels = {label for one in sentences[:5_000] for label in one.labels}
    if len(words) > 200 and len(labels) > 3 * len(set(words)):
        return "it has far more different tags than words"
    return None


def _refuse_spanless(corpus: Corpus, source: str, other_layers: str) -> None:
    if other_layers:
        raise MissingLayer(source, None, f"that layer has no spans; give --label_column_name one of {other_layers}.")
    if missed := [repair for repair in corpus.repairs if repair.kind == NOT_FOUND]:
        problem = "none of its names is in its text; is --text_column_name the right field?"
        raise DataError(source, missed[0].line, problem)
    fix = "name their column or field with --label_column_name. If its texts truly have none, give --empty_texts keep"
    raise NoAnnotations(source, None, f"it has no spans at all; {fix}.")


def check(corpus: Corpus, options: ReadOptions, needs_spans: bool) -> Iterator[str]:
    """Refuses what cannot be meant, and yields notes on what is unlikely."""
    sentences = sentences_of(corpus)
    read, others = layer_counts(corpus)
    source = corpus[0].source if corpus else "The data"
    plain = corpus.scheme == "plain"
    if not plain and not read.total() and corpus.unread:
        field = corpus.unread.most_common(1)[0][0]
        problem = (
            f"no span was read, but the field {field!r} looks like a list of them; read it with --label_column_name."
        )
        raise MissingLayer(source, None, problem)
    if options.word_column is None and (sign := _wrong_column(sentences)):
        raise DataError(source, None, f"{sign}; name the columns with --text_column_name and --label_column_name.")
    listed = ", ".join(f"{name} ({count:,} spans)" for name, count in (+others).items())
    if needs_spans and sentences and not plain and not read.total():
        _refuse_spanless(corpus, source, listed)
    if listed and options.tag_column is None:
        yield f"The layer {' and '.join(read)} is read. It also has {listed}; choose one with --label_column_name."
    if not options.nested and (inner := sum(len(one.inner) for one in sentences)):
        yield f"It has {inner:,} nested span(s), which are left out. To keep them, add --nested."
    if 2 * (inside := sum(repair.kind == "span inside a word" for repair in corpus.repairs)) > read.total() > 2:
        yield f"The offsets of {inside:,} of its {read.total():,} spans cut words; are they shifted, or ends included?"
    labels = Counter(label for one in sentences for label in one.labels)
    if plain and len(labels) > 0.5 * labels.total() > 10:
        yield "Most of its tags occur only once; is it raw text, or is --label_column_name the wrong column?"
    if not plain and not labels["O"] and 2 * labels[UNKNOWN] > labels.total() > labels[UNKNOWN]:
        yield "No word is marked as outside a span, so a model would find too many; write O for such words."
    pos = {tag for one in sentences for tag in one.pos or ()} - {UNKNOWN}
    if pos and all(tag.isdecimal() for tag in pos):
        yield (
            "The POS tags are numbers with no names, so a model will know only these numbers, and not tags such as "
            "NN; write their names in the column, or make it a ClassLabel."
        )
    for group in case_clashes(span.type for one in sentences for span in one.spans):
        yield f"The types {' and '.join(group)} differ only by case, and count as different."
