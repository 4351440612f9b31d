"""`localcrf redact`."""

import logging
import os
from collections.abc import Sequence
from pathlib import Path

from tqdm import tqdm

from ..data.formats.contract import ReadOptions, json_text
from ..data.gathering import gather
from ..data.origins import expanded
from ..data.reading import entries, files_read, is_plain_text, stream_documents, warn_about
from ..scoring.matching_data import read_for
from ..storage.safe_writing import writing
from .options import Parser, check_output, load_predictor
from .tagging_options import FILES, add_rules, add_unit, listed_types, rules_of, texts_of

logger = logging.getLogger(__name__)


def _parser() -> Parser:
    parser = Parser("redact", "Replace each entity by [TYPE]. In doubt, it hides too much rather than too little.")
    parser.add_argument("model", help="a trained tagger or a stock model: a folder, or a name on the Hub")
    parser.add_argument("files", nargs="*", default=["-"], metavar="FILE", help=FILES)
    where = parser.add_mutually_exclusive_group()
    where.add_argument("--output", metavar="FILE", help="for all the texts; default: standard output")
    where.add_argument("--output_dir", metavar="FOLDER", help="for a redacted copy of each file of plain text")
    how = parser.add_mutually_exclusive_group()
    how.add_argument("--threshold", type=float, help="hide a word that is this likely in an entity; default: 0.1")
    how.add_argument("--recall", type=float, help="set the threshold to hide this share in --validation_file")
    parser.add_argument("--validation_file", metavar="FILE", help="annotated texts, to measure the recall on")
    parser.add_argument("--consistent", action="store_true", help="number the names of a document, as in [PER_1]")
    parser.add_argument(
        "--no_propagate", dest="propagate", action="store_false", help="judge each mention of a name by itself"
    )
    add_unit(parser, "file")
    add_rules(parser)
    parser.add_reading()
    parser.add_running()
    return parser


def _copies(files: Sequence[str], folder: str) -> dict[str, str]:
    """Where each file's copy goes."""
    base = os.path.commonpath([Path(os.path.abspath(file)).parent for file in files])
    copies = {file: str(Path(folder, os.path.relpath(file, base))) for file in files}
    if taken := next(filter(os.path.lexists, copies.values()), None):
        raise ValueError(f"{taken} exists already; name another --output_dir.")
    return copies


def main(argv: Sequence[str]) -> None:
    parser = _parser()
    args = parser.parse_intermixed_args(argv)
    if args.recall is not None and not args.validation_file:
        parser.error("--recall needs --validation_file")
    files, args.unit = expanded(args.files), args.unit or "file"
    check_output(
        args.output, *files, args.gazetteer, args.patterns, args.validation_file, model=args.model, annotated=False
    )
    sources = [file for name in files for file in files_read(name, annotated=False)[1:]]
    plain = args.unit != "paragraph" and all(is_plain_text(file, args.format) for file in sources)
    if args.output_dir and (not plain or args.unit != "file" or "-" in files or not sources):
        parser.error("--output_dir is for whole files of plain text")
    copies, stream = _copies(sources, args.output_dir) if args.output_dir else {}, texts_of(files, args)
    from ..inference.redaction import THRESHOLD, redacted, wanted_types
    from ..scoring.redaction_recall import expectation

    predictor = load_predictor(args)
    predictor.refuse_several_layers("To redact")
    args.propagate &= not predictor.nested
    rules, known = rules_of(args, predictor, None), predictor.label_set.types
    types = wanted_types(listed_types(args, known), known, rules)
    threshold = THRESHOLD if args.threshold is None else args.threshold
    if args.validation_file:
        options = ReadOptions(encoding=args.encoding, tag_column=args.label_column_name)
        dev = read_for(predictor, lambda own: gather(entries(args.validation_file, own), own), options)[1]
        warn_about(dev, args.validation_file)
        found = expectation(predictor.read(dev, rules), types, args.recall, args.threshold)
        threshold = found["threshold"]
        logger.info(
            f"At the threshold {threshold:.3g}, {found['recall']:.1%} of the characters of the annotated entities are "
            f"hidden, and {found['visible']:,} of {found['entities']:,} entities stay at least partly visible. "
            f"Of all that is hidden, {found['precision']:.1%} belongs to an entity. Expect less recall on other texts."
        )
    else:
        logger.warning("Some entities will stay visible. To learn how many, give --validation_file.")
    documents = stream_documents(
        tqdm(stream, "Redacting", unit=" texts", disable=None if args.output or copies else True)
    )
    with writing(args.output) as file:
        for sentence, text in redacted(predictor.read(documents, rules), types, threshold, args.consistent):
            assert sentence.origin is not None
            if copies:
                with writing(copies[str(sentence.origin.id)]) as copy:
                    copy.write(text)
            elif plain:
                file.write(text + "\n" * (args.unit == "line" or not text.endswith(("\n", "\r"))))
            else:  # Its other fields might hold names too.
                file.write(json_text({"id": sentence.origin.id, "text": text}) + "\n")
