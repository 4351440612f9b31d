"""`localcrf tag`."""

import sys
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice

from tqdm import tqdm

from ..data.documents import Document
from ..data.formats import writable_formats
from ..data.formats.contract import Entry, ReadOptions
from ..data.gathering import gather
from ..data.reading import entries, stream_documents, warn_about
from ..data.writing import framed, render
from ..inference.gazetteer import Gazetteer
from ..inference.known_facts import Rules
from ..schemes import SPELLINGS
from ..storage.safe_writing import is_plain_file, writing
from ..views.pages import entities_page
from ..views.terminal import marked, wants_colour
from .options import Parser, check_output, load_predictor, read_options


def _parser() -> Parser:
    parser = Parser("tag", "Find the entities in text. The output is in the input's order.")
    parser.add_argument("model", help="a trained tagger: a folder, or a name on the Hub")
    parser.add_argument(
        "file", nargs="?", default="-", help="a text a line, or any format of docs/data.md; default: standard input"
    )
    parser.add_argument(
        "--output", metavar="FILE", help="resumes after an interruption, and is shared by a launcher's processes"
    )
    parser.add_argument(
        "--to",
        type=str.lower,
        choices=[*writable_formats(), "terminal", "html"],
        default="spans",
        help="default: spans, a JSON line a text",
    )
    parser.add_argument("--scheme", type=str.lower, choices=list(SPELLINGS), default="bio", help="for conll and jsonl")
    parser.add_argument("--threshold", type=float, help="keep the spans of at least this probability")
    parser.add_argument("--alternatives", action="store_true", help="list the overlapping candidates that lost")
    parser.add_argument("--types", nargs="+", metavar="TYPE", help="allow only these")
    parser.add_argument("--gazetteer", metavar="FILE", help="known names: a name, a tab and a type on each line")
    parser.add_argument(
        "--gazetteer_bonus", type=float, metavar="NATS", help="favour their words instead of forcing them"
    )
    parser.add_argument("--keep_spans", action="store_true", help="force the spans that the input already has")
    parser.add_argument(
        "--split_sentences",
        choices=["auto", "always", "never"],
        default="auto",
        help="auto: long texts, for a model trained on sentences",
    )
    parser.add_reading()
    parser.add_running()
    return parser


def _annotated(path: str, stream: Iterable[tuple[str, Entry]], options: ReadOptions) -> list[tuple[str, Entry]]:
    """A file's scheme shows only in the whole of it, so this does not stream."""
    corpus = gather(stream, options, whole=True)
    warn_about(corpus, path)
    return [
        (document.source, Entry(sentence, corpus.format, not index, id=document.id, meta=document.meta))
        for document in corpus
        for index, sentence in enumerate(document.sentences)
    ]


def main(argv: Sequence[str]) -> None:
    args = _parser().parse_intermixed_args(argv)
    check_output(args.output, args.file, args.gazetteer, model=args.model)
    options = read_options(args, tagged=args.keep_spans)
    stream: Iterable[tuple[str, Entry]] = entries(args.file, options)
    if args.file != "-":
        stream = chain(list(islice(stream, 1)), stream)  # A bad file is refused before the model loads.
    if args.keep_spans:
        stream = _annotated(args.file, stream, options)
    from ..inference.beliefs import check_threshold
    from ..inference.resumable_parts import in_parts, launched, own_gpu
    from ..storage.fingerprints import of_values, of_weights

    check_threshold(args.threshold)
    (rank, processes), in_file = launched(), is_plain_file(args.output) and args.to != "html"
    if processes > 1 and (args.file == "-" or not in_file):
        raise ValueError("Several processes need an input file and an --output file, in a format other than html.")
    predictor = load_predictor(
        args, args.device or own_gpu(), {"always": True, "never": False}.get(args.split_sentences)
    )
    types = predictor.label_set.types
    names = Gazetteer(args.gazetteer, types, predictor.tokenizer.word_rule, args.encoding) if args.gazetteer else None
    wanted = args.types and [part for one in args.types for part in ([one] if one in types else one.split(","))]
    rules = Rules.checked(types, wanted, names, args.gazetteer_bonus, args.keep_spans)
    colour = not args.output and wants_colour()

    def rendered(some: Iterable[Document], document: int | None = None) -> Iterator[str]:
        rows = (
            row for beliefs in predictor.read(some, rules) for row in beliefs.rows(args.threshold, args.alternatives)
        )
        if args.to == "html":
            return entities_page(((row.sentence.text, row.entities) for row in rows), types)
        if args.to == "terminal":
            return (marked(row.sentence.text, row.entities, types, colour) + "\n" for row in rows)
        return render(rows, args.to, args.scheme, document)

    typed = args.file == "-" and sys.stdin.isatty()
    hidden = rank > 0 or typed or (not args.output and sys.stdout.isatty()) or None
    documents = stream_documents(tqdm(stream, "Tagging", unit=" texts", disable=hidden))
    if in_file:
        model = of_weights(predictor.model), predictor.model.config.to_json_string()  # type: ignore[attr-defined]
        stamp = of_values(model, predictor.tokenizer.word_rule, vars(args), names and list(names.names.items()))
        outputs = in_parts(documents, rendered, args.output, stamp)
    elif typed and args.to in ("spans", "terminal"):  # Answer each line as it is typed.
        outputs = (rendered([Document([entry.sentence])]) for _, entry in stream)
    else:
        outputs = iter([rendered(documents)])
    for texts in outputs:
        with writing(args.output) as file:
            file.writelines(framed(texts, args.to))
