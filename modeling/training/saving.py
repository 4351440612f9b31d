"""A run's folder: claiming it, and writing the model, the results and the card."""

import json
import logging
import shutil
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from ..data.documents import Sentence, count_words, sentences_of
from ..data.formats.contract import Row
from ..data.writing import write
from ..hub.card import write_card
from ..hub.publishing import check_access, push
from ..hub.run_record import DevMethod, RunRecord, TrainingData
from ..scoring.prediction_files import label_line
from ..storage.checkpoints import remove_checkpoints
from ..storage.output_guards import locked, refuse_losing_inputs
from ..storage.safe_writing import move_model, remove_reports, replacing, staging
from ..views.curve_page import Curve, curve_page
from .data.splits import GivenData
from .data.weak_labels import labelling_models
from .loop.fit import Fitted
from .loop.job import Job
from .loop.resuming import starting_point
from .options.run_options import Options, input_files
from .scores import RunScores, unmeasured_types

logger = logging.getLogger(__name__)

TEACHERS_FOLDER = ".teachers"  # In the run's own, until it ends.


@contextmanager
def claimed_folder(options: Options) -> Iterator[Path | None]:
    """Keeps other jobs out of the run's folder. Yields the checkpoint to resume from, if there is one."""
    flags = options.trainer
    folder = Path(flags.output_dir)
    if folder.exists() and not folder.is_dir():
        raise ValueError(f"--output_dir {folder} is a file; name a folder.")
    refuse_losing_inputs(folder, input_files(options), [TEACHERS_FOLDER])
    with locked(folder):
        checkpoint = starting_point(folder, flags.resume_from_checkpoint, options.run.overwrite_output_dir)
        if flags.push_to_hub:
            check_access(options.repository, flags.hub_token)
        yield checkpoint


def save_model(job: Job, fitted: Fitted) -> None:
    """Save the model, and remove what an earlier model left. A checkpoint stays only if flags show a use for one."""
    if not job.args.should_save:
        return
    with staging(job.folder) as hidden:
        fitted.model.save_pretrained(hidden)
        job.start.tokenizer.save_pretrained(hidden)
        move_model(hidden, job.folder)
    remove_reports(job.folder)
    shutil.rmtree(job.folder / TEACHERS_FOLDER, ignore_errors=True)
    given = job.plan.options.given
    if fitted.trainer and "save_total_limit" not in given:
        state = fitted.trainer.state
        is_wanted = given.keys() & {"save_strategy", "save_steps", "resume_from_checkpoint", "time_budget"}
        remove_checkpoints(job.folder, keep=(state.best_global_step or state.global_step) if is_wanted else -1)


def _save_predictions(folder: Path, sentences: Sequence[Sentence]) -> None:
    with replacing(folder / "predictions.txt") as path:  # As run_ner.py writes them.
        path.write_text("".join(label_line(one) for one in sentences), "utf-8", "replace")
    with replacing(folder / "predictions.jsonl") as path, path.open("w", encoding="utf-8") as file:
        levels = 1 + any(one.nested for one in sentences)
        write((Row(sentence, levels=levels) for sentence in sentences), "jsonl", file)


def _dev_method(job: Job) -> DevMethod:
    if job.data.held_back:
        return "held back"
    return "cross-validation" if job.data.folds else "agreement" if job.plan.splits.dev_is_weak else "held out"


def save_results(job: Job, fitted: Fitted, scores: RunScores, curve: Curve | None, started: float) -> dict[str, object]:
    """Write all_results.json, and return its contents. `started` is a time of `time.perf_counter`."""
    gold = sentences_of(job.plan.splits.train)
    results = dict(scores.results)
    if scores.test:
        _save_predictions(job.folder, scores.test_answers)
    if curve:
        results["learning_curve"] = curve
        with replacing(job.folder / "learning_curve.html") as path:
            path.write_text(curve_page(curve), "utf-8")
    results["train_samples"] = len(gold)
    results["train_words"] = count_words(gold)
    results["run_seconds"] = round(time.perf_counter() - started, 1)
    if job.data.weak:
        results["weak_words"] = count_words(sentences_of(job.plan.splits.weak))
    if job.data.dev:
        results["eval_method"] = _dev_method(job)
    if job.data.unlabelled_words:
        results["unlabelled_words"] = fitted.unlabelled_words
    results["estimated_seconds"] = round(job.estimate, 1)
    with replacing(job.folder / "all_results.json") as path:
        path.write_text(json.dumps(results, indent=2) + "\n")
    return results


def save_card(job: Job, fitted: Fitted, scores: RunScores, given: GivenData) -> None:
    options = job.plan.options
    splits = job.plan.splits if job.data.weak else job.plan.splits._replace(weak=())  # They may have been left out.
    gold = sentences_of(splits.train)
    data = TrainingData(
        sentences=len(gold),
        words=count_words(gold),
        files=options.data.train_file or options.data.weak_train_file or (),
        dataset=options.data.dataset_name,
        in_memory=any(one is not None for one in given),
        unlabelled_words=fitted.unlabelled_words,
        weak_words=count_words(sentences_of(splits.weak)),
        labelling_models=labelling_models([*splits.marked, *job.data.dev, *job.data.test]),
        dev_method=_dev_method(job),
        unmeasured=unmeasured_types(job),
    )
    record = RunRecord(
        details=options.run.card_details(job.plan.language),
        encoders=options.model.model_name_or_path or (),
        cost=fitted.cost,
        data=data,
        validation=scores.validation,
        test=scores.test,
        flags=options.given,
        earlier=job.plan.earlier.lineage if job.plan.earlier else None,
    )
    write_card(fitted.model, job.start.tokenizer, job.folder, record)


def publish(job: Job, fitted: Fitted) -> None:
    args = job.args
    repository = fitted.trainer.hub_model_id if fitted.trainer else job.plan.options.repository
    url = push(job.folder, repository, args.hub_private_repo, args.hub_revision, token=args.hub_token)
    logger.info("Pushed to %s", url)
