"""`localcrf inspect`."""

from collections import Counter
from collections.abc import Sequence

from ..data.formats.contract import json_text
from ..data.problems import quote
from ..data.summary import Summary, shared_sentences, summarise
from ..views.terminal import printable, table
from .options import Parser, read_annotated


def _show(path: str, summary: Summary) -> None:
    lines = [f"{path}: format {summary['format']}, scheme {summary['scheme']}"]
    lines.append("{documents:,} documents, {sentences:,} sentences, {words:,} words, {spans:,} spans".format(**summary))
    for name, lengths in [("sentence", summary["sentence_words"])] + [("span", summary["span_words"])] * bool(
        summary["spans"]
    ):
        lines.append("Words in a {}: median {median}, 99% up to {p99}, longest {max}".format(name, **lengths))
    lines += [f"{summary['unknown_words']:,} words are marked as unknown"] * bool(summary["unknown_words"])
    lines += [f"Left out {count:,} text(s): {reason}" for reason, count in summary["left_out"].items()]
    lines += [f"These types differ only by case: {', '.join(group)}" for group in summary["case_clashes"]]
    print(*map(printable, lines), sep="\n")
    print("", table([("Type", "Count"), *((kind, f"{count:,}") for kind, count in summary["types"].items())]), sep="\n")
    kinds = Counter(repair["kind"] for repair in summary["repairs"])
    print("\nRepairs:", ", ".join(f"{kind} ({count:,})" for kind, count in kinds.items()) or "none")
    for repair in summary["repairs"]:
        print(" ", printable("{file}, line {line}: {kind}: {detail}".format(**repair)))


def main(argv: Sequence[str]) -> None:
    parser = Parser("inspect", "Show what is understood of a file; of two, also the sentences that they share.")
    parser.add_argument("file", help="a file, a .gz or a folder")
    parser.add_argument("other", nargs="?", help="a second one, such as the test data")
    parser.add_argument("--json", action="store_true", help="one JSON object; a second file's is under `other`")
    parser.add_word_rule()
    parser.add_reading()
    args = parser.parse_intermixed_args(argv)
    paths = [path for path in (args.file, args.other) if path]
    corpora = [read_annotated(path, args, warn=False) for path in paths]
    summaries = list(map(summarise, corpora))
    shared = shared_sentences(*corpora) if args.other else []
    if args.json:
        print(json_text({**summaries[0], "other": summaries[1], "shared": shared} if args.other else summaries[0]))
        return
    for path, summary in zip(paths, summaries, strict=True):
        _show(path, summary)
        print(end="\n" * bool(args.other))
    if args.other:
        print(
            f"{len(shared):,} sentence(s) of the second file are also in the first"
            + ("; the longest:" if shared else ".")
        )
        for one in sorted(shared, key=lambda one: -len(one["text"]))[:10]:
            print(printable(f"  lines {one['lines'][0]} and {one['lines'][1]}: {quote(one['text'])}"))
