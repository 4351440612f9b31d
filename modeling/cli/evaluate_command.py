"""`localcrf evaluate`."""

from collections.abc import Sequence
from pathlib import Path

from ..api.outputs import check_output
from ..data.formats.contract import json_text
from ..scoring.cell_scores import table_lines
from ..scoring.error_kinds import describe
from ..scoring.evaluation import Evaluation, evaluate_file, evaluate_model
from ..storage.safe_writing import writing
from ..views.report import report_page
from ..views.terminal import printable, table
from .options import Parser, model_and_annotations, read_annotated, read_options
from .tagging_options import thresholds


def _show(evaluation: Evaluation, examples: int) -> None:
    scores = evaluation.results
    found = evaluation.errors
    parts = {"outer": scores.get("outer"), "inner": scores.get("inner")}
    parts |= {"seen names": scores.get("seen"), "unseen names": scores.get("unseen")}
    names = [(kind, own) for kind, own in parts.items() if own]
    cells = (
        (
            kind,
            *(f"{100 * share:.2f}" for share in (row["precision"], row["recall"], row["f1"])),
            row["support"],
            " to ".join(f"{100 * end:.1f}" for end in row["f1_interval"]),
        )
        for kind, row in [*scores["per_type"].items(), ("all", scores), *names]
    )
    print(table([("Type", "Precision", "Recall", "F1", "Count", "95% interval of F1"), *cells]))
    print(f"\nAccuracy of words' labels: {100 * scores['accuracy']:.2f}")
    if "calibration_error" in scores:
        print(f"Expected calibration error: {scores['calibration_error']:.3f}")
    for kind, count in scores["errors"].items():
        print(f"\n{kind.capitalize()} errors: {count:,}")
        for _, sentence, (gold, predicted), _ in [error for error in found if error.kind == kind][:examples]:
            line = sentence.line_of((gold or predicted)[0].start)
            print(printable(f"  line {line}: {describe(gold, sentence)} was tagged as {describe(predicted, sentence)}"))


def _show_cells(evaluation: Evaluation, examples: int) -> None:
    scores = evaluation.results["table"]
    print(table([("Field", "Right", "95% interval", "Count"), *table_lines(scores)]))
    print(f"\nMarked for review: {100 * scores['marked']['share']:.1f}% of the cells")
    print(f"F1 over values: {100 * scores['value_f1']:.1f}")
    for name in scores["fields"]:
        wrong = [one for one in evaluation.wrong_cells if one.field == name]
        print(printable(f"\nWrong cells of {name}: {len(wrong):,}"))
        for cell in wrong[:examples]:
            expected, found = ("; ".join(own.values()) or "nothing" for own in (cell.expected, cell.found))
            print(printable(f"  {cell.document}: {expected} was given as {found}"))


def main(argv: Sequence[str]) -> None:
    parser = Parser("evaluate", "Score a model, or a file of predictions, against annotations.")
    parser.add_argument("model", nargs="?", help="a trained tagger; leave it out with --predictions")
    parser.add_argument("file", help="the annotations")
    parser.add_argument("--predictions", metavar="FILE", help="the same texts, with a system's labels")
    parser.add_argument(
        "--threshold", type=thresholds, help="score the spans of at least this probability: 0.3, or PER=0.2,LOC=0.6"
    )
    parser.add_argument(
        "--train_file", nargs="+", default=[], help="also score the names that are in it, and the others"
    )
    parser.add_argument("--json", action="store_true", help="one JSON object, with scores from 0 to 1")
    parser.add_argument("--report", metavar="FILE.html", help="also write a page of tables, plots and errors")
    parser.add_argument("--examples", type=int, default=3, metavar="N", help="of each kind of error; default: 3")
    parser.add_nesting()
    parser.add_reading()
    parser.add_running()
    args = parser.parse_intermixed_args(argv)
    if (args.model is None) == (args.predictions is None):
        parser.error("give MODEL FILE, or FILE --predictions FILE")
    if args.predictions and args.threshold is not None:
        parser.error("--threshold is for a model; for a file, give it to `localcrf tag`")
    check_output(args.report, args.file, args.predictions, *args.train_file, model=args.model)
    predictor, corpus = (
        model_and_annotations(args.file, args) if args.model else (None, read_annotated(args.file, args))
    )
    train = [document for path in args.train_file for document in read_annotated(path, args, warn=False)]
    if predictor is None:
        evaluation = evaluate_file(args.predictions, corpus, args.file, read_options(args), train)
    else:
        evaluation = evaluate_model(predictor, corpus, args.file, args.threshold, bool(args.report), train)
    if args.report:
        with writing(args.report) as file:
            title = f"{Path(args.model or args.predictions).resolve().name} on {Path(args.file).name}"
            file.writelines(report_page(title, evaluation, args.threshold))
    if args.json:
        print(json_text(evaluation.results))
    elif "table" in evaluation.results:
        _show_cells(evaluation, max(args.examples, 0))
    else:
        _show(evaluation, max(args.examples, 0))
