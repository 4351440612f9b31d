"""`localcrf redact`."""

import argparse
import logging
from collections.abc import Sequence
from dataclasses import replace

from tqdm import tqdm

from ..api.outputs import JSON_ENDINGS, check_output, mapping_format, output_format
from ..data.extractors.kinds import PDF
from ..data.file_texts import texts_of
from ..data.formats.contract import ReadOptions, Unread
from ..data.gathering import gather
from ..data.origins import expanded
from ..data.reading import entries, files_read, is_plain_text, stream_documents, warn_about
from ..data.text_files import document_kind
from ..inference.predictions import check_threshold
from ..redaction.job import Outputs, RedactionJob
from ..redaction.recall import expectation
from ..redaction.redactor import THRESHOLD, Redactor, words_to_keep
from ..scoring.matching_data import read_for
from ..storage.fingerprints import of_values
from .int8_hint import with_int8_hint
from .options import Parser, load_predictor, read_options
from .tagging_options import FILES, add_rules, add_unit, rules_of

logger = logging.getLogger(__name__)

_ENDINGS = dict.fromkeys(("", ".txt", ".text", ".md", ".log", *JSON_ENDINGS), "text") | {".pdf": "pdf"}


def _parser() -> Parser:
    parser = Parser("redact", "Replace each entity by [TYPE]. In doubt, it hides too much rather than too little.")
    parser.add_argument("model", help="a trained tagger or a pretrained softmax model: a folder, or a name on the Hub")
    parser.add_argument("files", nargs="*", default=["-"], metavar="FILE", help=FILES)
    where = parser.add_mutually_exclusive_group()
    where.add_argument("--output", metavar="FILE", help="for all the texts; default: standard output")
    where.add_argument("--output_dir", metavar="FOLDER", help="for a redacted copy of each file")
    parser.add_argument(
        "--to", type=str.lower, choices=["text", "pdf"], help="pdf: a PDF's copy has pictures of its pages, blacked out"
    )
    parser.add_argument("--keep_pictures", action="store_true", help="leave the pictures of a PDF visible, unread")
    how = parser.add_mutually_exclusive_group()
    how.add_argument("--threshold", type=float, help="hide a word that is this likely in an entity; default: 0.1")
    how.add_argument("--recall", type=float, help="set the threshold to hide this share in --validation_file")
    parser.add_argument("--validation_file", metavar="FILE", help="annotated texts, to measure the recall on")
    parser.add_argument("--consistent", action="store_true", help="number the names of a document, as in [PER_1]")
    parser.add_argument("--keep", metavar="FILE", help="words and phrases never to hide, one on each line")
    parser.add_argument("--mapping", metavar="FILE", help="a private table of what each placeholder stands for")
    parser.add_argument(
        "--no_propagate", dest="propagate", action="store_false", help="judge each mention of a name by itself"
    )
    about = "leave long numbers, codes, dates and addresses to the model"
    parser.add_argument("--no_identifiers", dest="identifiers", action="store_false", help=about)
    add_unit(parser, "file")
    add_rules(parser)
    parser.add_reading()
    parser.add_running()
    return parser


def _check(parser: Parser, args: argparse.Namespace, files: Sequence[str], sources: Sequence[str]) -> None:
    if args.recall is not None and not args.validation_file:
        parser.error("--recall needs --validation_file")
    if (args.output_dir or args.to == "pdf") and (args.unit != "file" or "-" in files or not sources):
        parser.error("--output_dir and --to pdf are for whole files")
    if args.to == "pdf" and not args.output_dir and not (args.output and list(map(document_kind, sources)) == [PDF]):
        parser.error("only a PDF comes out as a PDF: one to --output, or several to --output_dir")
    inputs = *files, args.gazetteer, args.patterns, args.validation_file, args.keep
    for output in {args.output, args.mapping or args.output}:
        check_output(output, *inputs, model=args.model, annotated=False)


def _threshold(args: argparse.Namespace, redactor: Redactor) -> float:
    if not args.validation_file:
        logger.warning("Some entities will stay visible. To learn how many, give --validation_file.")
        return THRESHOLD if args.threshold is None else args.threshold
    options = ReadOptions(encoding=args.encoding, tag_column=args.label_column_name, documents=tuple(args.documents))
    dev = read_for(redactor.predictor, lambda own: gather(entries(args.validation_file, own), own), options)[1]
    warn_about(dev, args.validation_file)
    found = expectation(redactor.findings(dev), redactor.types, args.recall, args.threshold)
    logger.info(
        f"At the threshold {found['threshold']:.3g}, {found['recall']:.1%} of the characters of the annotated entities "
        f"are hidden, and {found['visible']:,} of {found['entities']:,} entities stay at least partly visible. "
        f"Of all that is hidden, {found['precision']:.1%} belongs to an entity. Expect less recall on other texts."
    )
    return found["threshold"]


def main(argv: Sequence[str]) -> int:
    parser = _parser()
    args = parser.parse_intermixed_args(argv)
    args.unit = args.unit or "file"
    args.to = output_format(args.output, args.to, _ENDINGS)
    files = expanded(args.files)
    sources = [file for name in files for file in files_read(name, annotated=False)[1:]]
    _check(parser, args, files, sources)
    mapped_as = mapping_format(args.mapping, args.output_dir or args.output)
    check_threshold(args.threshold)
    as_text = args.unit != "paragraph" and all(is_plain_text(file, args.format) for file in sources)
    outputs = Outputs(
        sources,
        args.output,
        args.output_dir,
        as_pdf=args.to == "pdf",
        as_text=as_text,
        by_line=args.unit == "line",
        keep_pictures=args.keep_pictures,
    )
    unread = Unread()
    options = replace(read_options(args, tagged=False), as_documents=bool(args.output_dir))
    stream = texts_of(files, options, unread)
    predictor = load_predictor(args)
    keep = words_to_keep(args.keep, args.encoding)
    redactor = Redactor(predictor, rules_of(args, predictor), keep, args.identifiers)
    job = RedactionJob(redactor, _threshold(args, redactor), args.consistent, outputs, args.mapping, mapped_as)
    stamp = of_values(predictor.identity(), vars(args), redactor.rules.contents, keep, job.threshold)
    hidden = None if args.output or args.output_dir else True
    job.run(
        stream_documents(
            tqdm(with_int8_hint(stream, predictor, args.model), "Redacting", unit=" texts", disable=hidden)
        ),
        stamp,
    )
    return unread.report()
