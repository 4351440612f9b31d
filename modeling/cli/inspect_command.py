"""`localcrf inspect`."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace

from ..data.documents import Corpus, sentences_of
from ..data.fields.cells import describe, overrides_in
from ..data.formats.contract import as_entities, json_text
from ..data.problems import quote
from ..data.reading import warn_of_notes
from ..data.summary import Summary, shared_sentences, summarise
from ..data.type_lists import described_types
from ..views.terminal import marked, printable, table, wants_colour
from .options import Parser, read_annotated, read_options

_SHOWN = 30  # Words.


def _examples(corpus: Corpus, types: list[str]) -> Iterator[str]:
    """Three sentences from all over the file, with spans if any have them. Of a long one, only some words."""
    sentences = [one for one in sentences_of(corpus) if one.words]
    chosen = [one for one in sentences if one.spans]
    chosen = chosen if len(chosen) > 2 else chosen + [one for one in sentences if not one.spans][: 3 - len(chosen)]
    for sentence in chosen[:: max(1, len(chosen) // 3)][:3]:
        spans = sentence.outer_spans
        offsets = sentence.offsets
        first = max(spans[0].start - _SHOWN // 3, 0) if spans else 0
        last = min(max(first + _SHOWN, spans[0].end if spans else 0), len(offsets))
        last = max([last, *(span.end for span in spans if span.start < last)])
        low, high = offsets[first][0], offsets[last - 1][1]
        entities = as_entities([span for span in spans if span.end <= last], sentence)
        for entity in entities:
            entity["start"], entity["end"] = entity["start"] - low, entity["end"] - low
        text = marked(sentence.text[low:high], entities, types, wants_colour())
        yield f"line {sentence.line_of(first)}: " + "… " * (first > 0) + text + " …" * (last < len(offsets))


def _show(path: str, summary: Summary, corpus: Corpus) -> None:
    lines = [f"{path}: format {summary['format']}, scheme {summary['scheme']}"]
    unit = "document" if summary["fields"] else "sentence"  # A sheet's documents are not cut into sentences.
    counted = dict.fromkeys(["documents", f"{unit}s", "words", "spans"])
    lines.append(", ".join(f"{dict(summary)[name]:,} {name}" for name in counted))
    sizes = {unit: summary["sentence_words"]} | ({"span": summary["span_words"]} if summary["spans"] else {})
    for name, lengths in sizes.items():
        lines.append("Words in a {}: median {median}, 99% up to {p99}, longest {max}".format(name, **lengths))
    lines += [f"{summary['unknown_words']:,} words are marked as unknown"] * bool(summary["unknown_words"])
    lines += [f"Left out {count:,} text(s): {reason}" for reason, count in summary["left_out"].items()]
    if (share := summary["on_word_edges"]) < 1:
        lines.append(f"Under the word rule {summary['word_rule']}, {100 * share:.1f}% of the spans lie on word edges")
    print(*map(printable, [*lines, *summary["notes"]]), sep="\n")
    print("", *_examples(corpus, list(summary["types"])), sep="\n")
    types = [("Type", "Count"), *((kind, f"{count:,}") for kind, count in summary["types"].items())]
    fields = [(one["name"], f"{one['values']:,}", f"{one['found']:,}", describe(one)) for one in summary["fields"]]
    print("", table([("Field", "Values", "Found", "Read as"), *fields] if fields else types), sep="\n")
    kinds = Counter(repair["kind"] for repair in summary["repairs"])
    print("\nRepairs:", ", ".join(f"{kind} ({count:,})" for kind, count in kinds.items()) or "none")
    for repair in summary["repairs"]:
        print(" ", printable("{file}, line {line}: {kind}: {detail}".format(**repair)))


def main(argv: Sequence[str]) -> None:
    parser = Parser("inspect", "Show what is understood of a file; of two, also the sentences that they share.")
    parser.add_argument("file", help="a file, a .gz, a .zip or a folder")
    parser.add_argument("other", nargs="?", help="a second one, such as the test data")
    parser.add_argument("--json", action="store_true", help="one JSON object; a second file's is under `other`")
    parser.add_argument("--types", nargs="+", help="as for `train`: names or a file, which may set a field's kind")
    parser.add_words_and_nesting()
    parser.add_reading()
    args = parser.parse_intermixed_args(argv)
    paths = [path for path in (args.file, args.other) if path]
    options = replace(read_options(args), fields=overrides_in(described_types(args.types) if args.types else {})[1])
    corpora = [read_annotated(path, args, warn=False, options=options) for path in paths]
    summaries = [summarise(corpus, args.word_rule) for corpus in corpora]
    shared = shared_sentences(*corpora) if args.other else []
    if args.json:
        for path, corpus in zip(paths, corpora, strict=True):
            warn_of_notes(corpus, path)
        print(json_text({**summaries[0], "other": summaries[1], "shared": shared} if args.other else summaries[0]))
        return
    for path, summary, corpus in zip(paths, summaries, corpora, strict=True):
        _show(path, summary, corpus)
        print(end="\n" * bool(args.other))
    if args.other:
        print(
            f"{len(shared):,} sentence(s) of the second file are also in the first"
            + ("; the longest:" if shared else ".")
        )
        for one in sorted(shared, key=lambda one: -len(one["text"]))[:10]:
            print(printable(f"  lines {one['lines'][0]} and {one['lines'][1]}: {quote(one['text'])}"))
