"""Works out which scheme a corpus's tags are in, and rewrites them as BIO labels."""

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from functools import lru_cache

from ..schemes import UNKNOWN, Span, labels_from_spans, spans_from_labels
from .documents import Corpus, Sentence
from .problems import DataError, Repair, quote
from .text_files import MAX_LABELS

BARE_TYPE = "ENTITY"  # The type of spans marked with a bare B or I.
_PREFIXED = re.compile(r"([BIESLUM])(?:[-_](?!-)(.+))?", re.IGNORECASE | re.DOTALL)
_SUFFIXED = re.compile(r"(.+)[-_]([BIESLUM])", re.IGNORECASE | re.DOTALL)
_UNKNOWNS = (UNKNOWN, "-")
_OUTSIDE = ("0", "other", "others", "none", "out", "outside")  # Where there is no O.


@lru_cache(maxsize=4 * MAX_LABELS)
def _spelling(tag: str) -> str | None:
    """As `O`, `?` or prefix-type; None if it is no span tag. M, for the middle of a span, is I."""
    if tag in ("O", "o", *_UNKNOWNS):
        return UNKNOWN if tag in _UNKNOWNS else "O"
    if match := _PREFIXED.fullmatch(tag):
        prefix = match[1]
        kind = match[2] or BARE_TYPE
    elif match := _SUFFIXED.fullmatch(tag):
        kind, prefix = match.groups()
    else:
        return None
    return f"{prefix.upper().replace('M', 'I')}-{kind}"


def is_span_tag(tag: str) -> bool:
    return _spelling(tag) is not None


def are_span_tags(tags: Sequence[object]) -> bool:
    """Whether a column is one of spans, but for a stray cell. Single letters alone, such as `I`, do not show it."""
    counts = Counter(tag if isinstance(tag, str) else "\0" for tag in tags)
    others = sum(count for tag, count in counts.items() if tag not in ("_", "") and not is_span_tag(tag))
    return others <= 0.02 * len(tags) and any(tag in ("O", "o") or len(tag) > 2 and is_span_tag(tag) for tag in counts)


def look_like_tags(tags: Sequence[str]) -> bool:
    """Whether a column is spelt as plain tags are, in capitals or as punctuation, or has few values for its length."""
    tags = [tag for tag in tags if tag not in ("", "_")]
    if not any(re.search(r"[^\W\d_]", tag) for tag in tags) or any(len(tag.split()) > 2 for tag in tags):
        return False
    capitals = sum(bool(re.fullmatch(r"[^\sa-z\d=][^\sa-z=]{0,15}", tag)) for tag in tags)
    return capitals >= 0.9 * len(tags) or len(tags) >= max(5 * len(set(tags)), 20)


def spans_of_tags(tags: Sequence[str]) -> list[Span]:
    return spans_from_labels([_spelling(tag) or UNKNOWN for tag in tags])


def marks_spans(labels: Sequence[str]) -> bool:
    """Whether a model's labels are those of spans, and not plain tags."""
    has_outside = bool({"O", "o"} & {*labels}) or labels[0].lower() in _OUTSIDE
    return has_outside or all(is_span_tag(label) or label.lower() in _OUTSIDE for label in labels)


def as_bio_labels(labels: Sequence[str]) -> list[str]:
    """A model's or a data set's span labels, in any spelling, each as a BIO label. A bare type continues a span."""
    outside = {"O", "o"} & {*labels} or {label for label in labels if label.lower() in _OUTSIDE}
    bare_prefixes = all(is_span_tag(label) for label in labels if label not in outside)

    def as_bio(label: str) -> str:
        if label in outside:
            return "O"
        spelling = _spelling(re.sub(r"^([BI])[:. ](?=\w)", r"\1-", label))
        if spelling in (None, UNKNOWN) or (len(label) == 1 and not bare_prefixes):
            return f"I-{label}"
        prefix, kind = str(spelling).split("-", 1)
        return f"{'B' if prefix in 'BSU' else 'I'}-{kind}"

    return list(map(as_bio, labels))


def case_clashes(types: Iterable[str]) -> list[list[str]]:
    """Groups of types that differ only by letter case, or by the way their accents are stored."""
    groups = defaultdict(list)
    for name in sorted(set(types)):
        groups[unicodedata.normalize("NFKC", name).casefold()].append(name)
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
    """Spell each tag as `O`, `?` or prefix-type. Return None if the tags are plain."""
    (commonest, _), *_ = counts.most_common(1) or [("O", 0)]
    named = (
        commonest.lower() in _OUTSIDE
        and not {"O", "o"} & counts.keys()
        and not all(map(str.isdecimal, counts.keys() - {UNKNOWN}))
    )
    spellings = {tag: "O" if named and tag == commonest else _spelling(tag) for tag in counts}
    if "0" in counts and "O" in counts and not any(tag.isdecimal() for tag in counts.keys() - {"0"}):
        spellings["0"] = "O"  # A slip of the finger.
    others = {tag for tag, own in spellings.items() if own is None}
    if not others:
        return {tag: str(own) for tag, own in spellings.items()}
    outside = sum(counts[tag] for tag, own in spellings.items() if own == "O")
    if (
        not outside
        and 2 * sum(counts[tag] for tag in others) > counts.total()
        and not any(re.match("[BI]-[A-Z]", tag) for tag in counts)
    ):
        prefixed = False  # Positional tags, such as `i--------`, may look like a span's by chance.
    else:
        prefixed = any(re.match("[BI]-[^-]", tag, re.IGNORECASE) for tag in counts)
    if prefixed or (outside and all(re.match("[A-Z]-[^-]", tag) for tag in others)):
        problem = "the tag {} has no known prefix; use O, or B-, I-, M-, E-, S-, L- or U- before the type."
        raise _refuse(corpus, others, problem)
    if all(tag.isdecimal() for tag in counts if tag != UNKNOWN):
        raise _refuse(corpus, others, "the tag {} is a number; give the names in order, with --tag_names O,B-PER,…")
    if outside < min(max(counts.values()), 0.3 * counts.total()):
        return None
    return {tag: own if own in ("O", UNKNOWN) else f"I-{tag}" for tag, own in spellings.items()}  # IO with bare types.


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
            given = sentence.labels
            spans = spans_from_labels(sentence.labels)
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
