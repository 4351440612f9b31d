"""Works out which scheme a corpus's tags are in, and rewrites them as BIO labels."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable

from ..schemes import UNKNOWN, labels_from_spans, spans_from_labels
from .documents import Corpus, Sentence
from .problems import DataError, Repair, quote
from .text_files import MAX_LABELS

BARE_TYPE = "ENTITY"  # The type of spans marked with a bare B or I.
_SPAN_TAG = re.compile(r"([BIESLU])(?:[-_](.+))?", re.IGNORECASE | re.DOTALL)
_UNKNOWNS = (UNKNOWN, "-")


def is_span_tag(tag: str) -> bool:
    return tag in ("O", "o", *_UNKNOWNS) or bool(_SPAN_TAG.fullmatch(tag))


def case_clashes(types: Iterable[str]) -> list[list[str]]:
    """Groups of types that differ only by letter case."""
    groups = defaultdict(list)
    for name in sorted(set(types)):
        groups[name.casefold()].append(name)
    return [group for group in groups.values() if len(group) > 1]


def _refuse(corpus: Corpus, tags: set[str], problem: str) -> DataError:
    """An error at the first word that has one of `tags`."""
    return next(
        DataError(document.source, sentence.line_of(index), problem.format(quote(tag)))
        for document in corpus
        for sentence in document.sentences
        for index, tag in enumerate(sentence.labels)
        if tag in tags
    )


def _spellings(corpus: Corpus, counts: Counter[str]) -> dict[str, str] | None:
    """Each tag as `O`, `?` or prefix-type; None if the tags are plain."""
    others = {tag for tag in counts if not is_span_tag(tag)}
    outside = counts["O"] + counts["o"]
    if others:
        prefixed = any(re.match("[BI]-.", tag, re.IGNORECASE) for tag in counts)
        if prefixed or (outside and any(re.match("[A-Z]-.", tag) for tag in others)):
            problem = "the tag {} has no known prefix; use O, or B-, I-, E-, S-, L- or U- before the type."
            raise _refuse(corpus, others, problem)
        if all(tag.isdecimal() for tag in counts if tag != UNKNOWN):
            raise _refuse(corpus, others, "the tag {} is a number; give the names in order, with --tag_names O,B-PER,…")
        if outside < max(counts.values()):
            return None
    spellings = {}
    for tag in counts:
        if tag in ("O", "o", *_UNKNOWNS):
            spellings[tag] = UNKNOWN if tag in _UNKNOWNS else "O"
        elif others:  # IO with bare types, where O is the commonest tag.
            spellings[tag] = f"I-{tag}"
        else:
            spellings[tag] = f"{tag[0].upper()}-{tag[2:] or BARE_TYPE}"
    return spellings


def _span_scheme(corpus: Corpus, prefixes: set[str]) -> str:
    if prefixes & set("ES"):
        return "iobes"
    if prefixes & set("LU"):
        return "bilou" if "U" in prefixes else "bilo"
    if "B" not in prefixes:
        return "io" if "I" in prefixes else "bio"
    openers = Counter(
        label[0]
        for document in corpus
        for sentence in document.sentences
        for before, label in zip(["O", *sentence.labels], sentence.labels, strict=False)
        if label[2:] != before[2:] and before != UNKNOWN
    )
    return "iob1" if openers["I"] > 10 * openers["B"] else "bio"


def spelt(sentence: Sentence, scheme: str) -> list[str]:
    """A sentence's labels in another scheme."""
    if sentence.plain or scheme in ("bio", "iob2"):
        return sentence.labels
    spans = sentence.spans
    if UNKNOWN in sentence.labels and spans:
        raise ValueError(f"Line {sentence.line_of(0)} has unknown words, which only --scheme bio can keep.")
    if scheme == "io" and any(a.end == b.start and a.type == b.type for a, b in zip(spans, spans[1:], strict=False)):
        raise ValueError(f"Line {sentence.line_of(0)} has two adjacent spans that IO would join; use --scheme iob1.")
    return labels_from_spans(spans, len(sentence.words), scheme) if spans else sentence.labels


def normalise(corpus: Corpus, expected: str | None = None) -> None:
    """Set the corpus's scheme, rewrite its labels, and record each span that its scheme would spell otherwise.

    Tags that would pass for IO or IOB1 count as ill-formed BIO if that is `expected`, as it is of predictions.
    """
    counts = Counter(tag for document in corpus for sentence in document.sentences for tag in sentence.labels)
    if len(counts) > MAX_LABELS:
        problem = f"{{}} is past the limit of {MAX_LABELS:,} different tags; is --label_column_name the right column?"
        raise _refuse(corpus, set(list(counts)[MAX_LABELS:]), problem)
    spellings = None if expected == "plain" else _spellings(corpus, counts)
    for document in corpus:
        for sentence in document.sentences:
            sentence.plain = spellings is None
            if spellings is not None:
                sentence.labels = [spellings[tag] for tag in sentence.labels]
    if spellings is None:
        corpus.scheme = "plain"
        return
    corpus.scheme = _span_scheme(corpus, {label[0] for label in spellings.values()})
    if expected == "bio" and corpus.scheme in ("io", "iob1"):
        corpus.scheme = "bio"

    for document in corpus:
        for sentence in document.sentences:
            given, spans = sentence.labels, spans_from_labels(sentence.labels)
            proper = labels_from_spans(spans, len(given), corpus.scheme)
            labels = labels_from_spans(spans, len(given))
            for start, end, kind in spans:
                if start and given[start - 1] == UNKNOWN and given[start][0] in "IEL":
                    labels[start] = f"I-{kind}"  # The span may have begun on the unknown word.
                elif corpus.scheme == "iob1":
                    continue  # Any IOB1 tags spell spans; a B- where I- would do is no fault.
                elif given[start:end] != proper[start:end] and UNKNOWN not in given[end : end + 1]:
                    detail = f"{quote(' '.join(given[start:end]))} read as {quote(' '.join(proper[start:end]))}"
                    corpus.repairs.append(Repair(document.source, sentence.line_of(start), "ill-formed tags", detail))
            sentence.labels = [UNKNOWN if old == UNKNOWN else new for old, new in zip(given, labels, strict=True)]
