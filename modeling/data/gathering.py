"""A reader's entries → a corpus: which texts count as annotated, their labels, and what was repaired."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import replace

from .documents import Corpus, Document, fields_of, sentences_of, word_repairs
from .formats.contract import NO_SPANS, UNANNOTATED, Entry, ReadOptions
from .plausibility import check, refuse_many_strays
from .problems import OVERLAP, DataError, Repair, quote
from .shifted_offsets import refuse_shifted
from .tag_spellings import normalise
from .word_choice import fitting_rule, share_off_edges

_Stream = list[tuple[str, Entry]]
_OFF_EDGES = 0.05  # If a larger share of the spans stops inside the standard rule's words, other rules are tried.


def _one_a_text(stream: _Stream, keep_empty: bool) -> _Stream:
    """doccano writes every text into each member's file, with that member's spans or with none."""
    copies: dict[object, dict[str, Entry]] = defaultdict(dict)
    for source, entry in stream:
        if entry.format == "doccano" and entry.id is not None:
            copies[entry.id, entry.sentence.text][source] = entry
    merged = []
    for source, entry in stream:
        own = copies.get((entry.id, entry.sentence.text), {}) if entry.format == "doccano" else {}
        if len(own) > 1:
            marked = [name for name, one in own.items() if not one.doubtful]
            if source != (marked or list(own))[-1]:
                continue
            detail = f"one of {len(marked)} members' is used: the last"
            several = [Repair(source, entry.sentence.line_of(0), "several annotations", detail)] * (len(marked) > 1)
            reason = entry.left_out if marked or keep_empty else "no member has marked a span (see --empty_texts)"
            entry = replace(entry, repairs=[*entry.repairs, *several], left_out=reason)
        merged.append((source, entry))
    return merged


def _note_of_doubtful(doubtful: _Stream, total: int) -> list[str]:
    """In doccano's files, a few texts with no span are ordinary."""
    if not doubtful or (doubtful[0][1].format == "doccano" and 3 * len(doubtful) < total):
        return []
    places = (f"line {one.sentence.line_of(0)}" if one.format == "doccano" else source for source, one in doubtful)
    named = ", ".join(list(dict.fromkeys(places))[:3])
    return [
        f"{len(doubtful):,} text(s) have no span, such as {named}, and are taught as having no entities. "
        "If they were never annotated, leave them out with --empty_texts skip."
    ]


def _collect(stream: _Stream, options: ReadOptions, whole: bool) -> Corpus:
    corpus = Corpus()
    doubtful = []
    formats = Counter(entry.format for _, entry in stream)
    corpus.format = max(formats, key=lambda name: (name != "spans", formats[name]), default="")
    bare = sum(entry.left_out == NO_SPANS for _, entry in stream)
    omits_empty = bare < len(stream) and options.empty_texts == "keep"  # Some tools leave an empty list out.
    notes: Counter[str] = Counter()
    new_document = True
    for source, entry in stream:
        sentence = entry.sentence
        reason = entry.left_out
        corpus.unread.update(entry.unread)
        if reason == NO_SPANS and omits_empty:
            sentence.labels = ["O"] * len(sentence.words)
            reason = ""
            entry = replace(entry, doubtful=True)
        elif reason == NO_SPANS:
            corpus.unannotated += 1
            reason = "" if bare == len(stream) else f"{NO_SPANS} (--empty_texts keep takes that for no entities)"
        if (
            options.empty_texts == "skip"
            and not reason
            and (entry.doubtful or set(sentence.labels) <= {"O"} and sentence.raw)
        ):
            reason = UNANNOTATED
        new_document |= entry.starts_document
        if reason and not whole:
            corpus.left_out[reason] += 1
            corpus.unannotated += entry.left_out != NO_SPANS and (reason == UNANNOTATED or entry.doubtful)
            continue
        if new_document:
            corpus.append(Document([], source, entry.id, entry.meta, len(corpus), entry.cells))
        corpus[-1].sentences.append(sentence)
        corpus.repairs += entry.repairs
        notes.update(entry.notes)
        doubtful += [(source, entry)] * entry.doubtful
        new_document = False
    corpus.notes = [f"In {count:,} text(s), {note}." for note, count in notes.items()]
    if not whole and options.empty_texts is None and (note := _note_of_doubtful(doubtful, len(stream))):
        corpus.notes += note
        corpus.unannotated += len(doubtful)
    return corpus


def _fit_words(corpus: Corpus, asked: str | None) -> None:
    """Texts that were annotated by offsets are cut by the rule that was asked for, or by one that fits their spans."""
    texts = [one for one in sentences_of(corpus) if one.raw and one.raw.rule.startswith("standard")]
    spans = sum(len(one.outer_spans) for one in texts)
    inside = sum(repair.kind == "span inside a word" for repair in word_repairs(corpus))
    rule = asked
    every = bool(asked)
    if not asked and inside > _OFF_EDGES * spans:
        found = fitting_rule(texts)
        rule = found if share_off_edges(texts, found) < share_off_edges(texts, "standard") / 2 else None
        corpus.notes += [f"The spans fit the word rule {rule}, so the texts are cut by that."] * bool(rule)
    chosen = set(map(id, texts))
    for document in corpus if rule else ():
        document.sentences = [
            one.cut_by(str(rule), document.source, keep_apart=True) if every or id(one) in chosen else one
            for one in document.sentences
        ]


def _overlaps(corpus: Corpus) -> Iterable[Repair]:
    for document in corpus:
        for one in (one for one in document.sentences if not (one.raw and one.raw.rule)):
            for start, end, kind in one.inner:
                shown = quote(" ".join(one.words[start : min(end, start + 40)]))
                yield Repair(document.source, one.line_of(start), OVERLAP, f"{shown} ({kind}) is left out")


def gather(
    stream: Iterable[tuple[str, Entry]], options: ReadOptions, expected: str | None = None, whole: bool = False
) -> Corpus:
    """Documents with BIO labels or plain tags. `whole` is for texts that need no annotation: none is left out."""
    entries = list(stream)
    corpus = _collect(entries if whole else _one_a_text(entries, options.empty_texts == "keep"), options, whole)
    corpus.tag_names = next((entry.tag_names for _, entry in entries if entry.tag_names), options.tag_names or ())
    refuse_shifted(corpus)
    refuse_many_strays(corpus)
    normalise(corpus, expected)
    _fit_words(corpus, options.word_rule)
    corpus.repairs += [*word_repairs(corpus), *_overlaps(corpus)]
    order = {source: place for place, source in enumerate(dict.fromkeys(document.source for document in corpus))}
    kept = (repair for repair in corpus.repairs if not (options.nested and repair.kind == OVERLAP))
    corpus.repairs = sorted(kept, key=lambda repair: (order.get(repair.source, 0), repair.line))
    for sentence in sentences_of(corpus):
        sentence.nested = options.nested
    if not whole:
        may_be_empty = (
            options.empty_texts == "keep" or corpus.format in ("documents", "text") or bool(fields_of(corpus))
        )
        corpus.notes += check(corpus, options, needs_spans=not may_be_empty)
    if options.strict and corpus.repairs:
        first = corpus.repairs[0]
        count = len(corpus.repairs)
        problem = f"{first.kind} ({count} repairs in all); mend it, or drop --strict so that {first.explained}."
        raise DataError(first.source, first.line, problem)
    return corpus
