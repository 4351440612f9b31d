"""`localcrf label`."""

import json
import os
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

from ..api.outputs import JSON_ENDINGS, check_output, output_format
from ..data.file_texts import texts_of
from ..data.formats.contract import ReadOptions, Unread
from ..data.origins import expanded
from ..data.type_lists import described_types
from ..labelling.chat import KEY_VARIABLE
from ..labelling.labeller import Labeller, Limits, prompts_for
from ..labelling.prompts import excerpts
from ..storage.safe_writing import is_plain_file
from ..views.terminal import printable
from .options import Parser, read_annotated, read_options
from .tagging_options import FILES, add_unit


def server_option(flag: str) -> tuple[str, object]:
    """`NAME=VALUE`, where the value is JSON or else a string."""
    name, value = flag.split("=", 1)
    with suppress(ValueError):
        return name, json.loads(value)
    return name, value


def _parser() -> Parser:
    parser = Parser("label", f"Ask a language model for labels to train on. A key is read from {KEY_VARIABLE}.")
    parser.add_argument("files", nargs="*", default=["-"], metavar="FILE", help=FILES)
    parser.add_argument("--model", required=True, metavar="NAME", help="as the server knows it")
    parser.add_argument("--base_url", metavar="URL", help="of a chat-completions server; there is no default")
    parser.add_argument(
        "--types",
        nargs="+",
        metavar="FILE",
        help="with a line such as `PER: a person` for each; or the types themselves",
    )
    parser.add_argument("--examples", metavar="FILE", help="annotated texts; each text is shown those most like it")
    parser.add_argument("--output", metavar="FILE", help="JSON lines; the same command resumes an interrupted job")
    parser.add_argument("--dry_run", action="store_true", help="show one prompt and the size of the job, and stop")
    add_unit(parser, "a line of plain text, and a whole document")
    parser.add_argument("--concurrency", type=int, default=Limits.concurrency, help="requests; default: %(default)s")
    parser.add_argument("--max_tokens", type=int, default=Limits.max_tokens, help="of a reply; default: %(default)s")
    parser.add_argument("--timeout", type=float, default=Limits.timeout, help="seconds a reply; default: %(default)s")
    parser.add_argument(
        "--server_options",
        nargs="+",
        type=server_option,
        default=[],
        metavar="NAME=VALUE",
        help="more fields for each request, such as temperature=0.6; null takes a field out",
    )
    parser.add_reading()
    return parser


def main(argv: Sequence[str]) -> int:
    parser = _parser()
    args = parser.parse_intermixed_args(argv)
    if not (args.dry_run or is_plain_file(args.output)):
        parser.error("give --output a file, beside which the replies are kept")
    limits = Limits(args.concurrency, args.max_tokens, args.timeout)
    files = expanded(args.files)
    output_format(args.output, None, dict.fromkeys(("", *JSON_ENDINGS), "spans"))
    check_output(args.output, *files, args.examples, *filter(os.path.isfile, args.types or ()), annotated=False)

    annotated = ReadOptions(encoding=args.encoding, tag_column=args.label_column_name, documents=tuple(args.documents))
    annotated = replace(annotated, tag_names=read_options(args).tag_names, empty_texts=args.empty_texts)
    examples = read_annotated(args.examples, args, options=annotated) if args.examples else []
    prompts = prompts_for(args.types and described_types(args.types, args.encoding), examples)
    unread = Unread()
    texts = [entry.sentence for _, entry in texts_of(files, read_options(args, tagged=False), unread)]
    first = next((part for text in texts for part in excerpts(text)), None)
    if first is None:
        raise ValueError(f"{files[0]}: there is no text to label.")

    labeller = Labeller(prompts, args.model, args.output, limits, dict(args.server_options))
    if args.dry_run:
        server = args.base_url and labeller.server(args.base_url)
        labeller.announce(texts, f"{server.address if server else '--base_url'}; a dry run sends none")
        for message in prompts.messages(first):
            print(f"[{message['role']}]", *map(printable, message["content"].split("\n")), "", sep="\n")
        return unread.report()
    labelled = labeller.run(texts, args.base_url)
    return unread.report() or int(not (labeller.is_complete and any(one.annotated for one in labelled)))
