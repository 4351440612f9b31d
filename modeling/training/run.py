"""One training run, from its settings to a saved model, its scores and its card."""

import json
import logging
import shutil
import time
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from transformers.trainer_callback import TrainerCallback

from ..data.documents import Document, Sentence, sentences_of
from ..data.formats.contract import Row
from ..data.layers import in_layer
from ..data.writing import write
from ..hub.card import write_card
from ..hub.lineage import lineage_of
from ..hub.publishing import check_access, push
from ..hub.refusals import explained
from ..hub.run_record import Effort, RunRecord, SplitScores, TrainingData
from ..modeling_localcrf import LocalCRFPreTrainedModel
from ..scoring.metrics import Ratios, headline
from ..scoring.prediction_files import label_line
from ..scoring.reliability import calibration_error, judge
from ..scoring.tallies import said, sure_scores
from ..storage.checkpoints import remove_checkpoints
from ..storage.output_guards import locked, refuse_losing_inputs
from ..storage.safe_writing import remove_reports, replacing
from ..tokenization_localcrf import LocalCRFTokenizer
from ..views.curve_page import curve_page
from .best_epoch import FindsBestCheckpoint
from .calibration import calibrate
from .frozen_rival import FrozenRival
from .learning_curve import learning_curve
from .plan import Plan, plan
from .resuming import check_belongs, definition, starting_point
from .run_trainer import RunTrainer
from .scored_split import ScoredSplit
from .self_teaching import FOLDER, HEADS, better_than_first, first_run, quietly, student_run, teaches_itself
from .settings import Settings, input_files
from .splits import FROM_FLAGS, GivenData, read_splits

logger = logging.getLogger(__name__)

Callbacks = Sequence[TrainerCallback | type[TrainerCallback]]


class Finished(NamedTuple):
    model: LocalCRFPreTrainedModel
    tokenizer: LocalCRFTokenizer
    results: dict[str, object] | None  # Those of all_results.json, on the main process only.
    settings: Settings  # With the default recipe's.
    effort: Effort  # That went into the weights which were kept.


def _save_predictions(folder: Path, sentences: Sequence[Sentence]) -> None:
    with replacing(folder / "predictions.txt") as path:  # As run_ner.py writes them.
        path.write_text("".join(label_line(one) for one in sentences), "utf-8", "replace")
    with replacing(folder / "predictions.jsonl") as path, path.open("w", encoding="utf-8") as file:
        levels = 1 + any(one.nested for one in sentences)
        write((Row(sentence, levels=levels) for sentence in sentences), "jsonl", file)


def _report(
    prefix: str,
    ready: Plan,
    documents: Sequence[Document],
    split: ScoredSplit,
    files: Sequence[str] | None,
    results: dict[str, object],
) -> SplitScores:
    """The first layer's scores are the run's."""
    scores, name = sure_scores(documents, split.first, ready.names), "Dev" if prefix == "eval" else "Test"
    results |= {f"{prefix}_{k}": v for k, v in {**scores, "loss": split.loss, "samples": len(split.gold)}.items()}
    parts: dict[str, Ratios] = {}
    if len(split.predicted) > 1:
        (first, _), *later = split.predicted.items()
        each = {str(first): scores} | {str(layer): sure_scores(in_layer(documents, layer), own) for layer, own in later}
        results[f"{prefix}_layers"] = each
        parts |= {f"the layer {layer}": own for layer, own in each.items()}
    if "outer" in scores:
        parts |= {"the outer spans": scores["outer"], "the inner spans": scores["inner"]}
    logger.info("%s F1 is %s.", name, said(scores))
    names = {
        "the names that are in the training data": scores["seen"],
        "the names that are not in the training data": scores["unseen"],
    }
    for kind, own in (parts | names).items():
        if own["support"]:
            logger.info("On %s, it is %s.", kind, said(own))
    parts = {kind: own for kind, own in parts.items() if own["support"]}
    return SplitScores(headline(scores), scores["per_type"], files or (), scores, parts)


def _own_teachers(settings: Settings, given: GivenData) -> tuple[Settings, Effort]:
    """Trains them. Returns the settings of their student, and the effort of the first."""
    with quietly():  # Refuses bad files before any training.
        read_splits(settings.data, 0, settings.model.download_options(), given)
    logger.info("Training on the annotated data alone first.")
    chosen, effort = _run(first_run(settings, 0), given, own_teacher=True)[-2:]
    firsts = [chosen]
    for number in range(1, HEADS if firsts[0].model.freeze_encoder else 1):
        logger.info("Training head %d of %d, for an ensemble.", number + 1, HEADS)
        with quietly():
            firsts.append(_run(first_run(settings, number), given, own_teacher=True).settings)
    return student_run(settings, firsts), effort


def run(settings: Settings, given: GivenData = FROM_FLAGS, callbacks: Callbacks = ()) -> Finished:
    folder = Path(settings.trainer.output_dir)
    if folder.exists() and not folder.is_dir():
        raise ValueError(f"--output_dir {folder} is a file; name a folder.")
    refuse_losing_inputs(folder, input_files(settings), [FOLDER])
    with locked(folder):
        return _run(settings, given, callbacks)


def _run(settings: Settings, given: GivenData, callbacks: Callbacks = (), own_teacher: bool = False) -> Finished:
    began, flags, data = time.perf_counter(), settings.trainer, settings.data
    folder = Path(flags.output_dir)
    checkpoint = starting_point(folder, flags.resume_from_checkpoint, settings.run.overwrite_output_dir)
    repository = flags.hub_model_id or folder.resolve().name
    if flags.push_to_hub:
        check_access(repository, flags.hub_token)
    planned, first_effort = _own_teachers(settings, given) if teaches_itself(settings) else (settings, None)
    ready = plan(planned, given, scores_test=not own_teacher)
    if own_teacher and not (ready.dev and ready.dev_is_whole):
        raise ValueError("A run that teaches itself needs complete dev data, to tell whether that helps.")
    lineage = lineage_of(ready.earlier) if ready.earlier else None  # Now, since the run may replace that card.
    curve = learning_curve(ready) if settings.run.learning_curve else None
    rival = FrozenRival(ready) if ready.try_frozen else None
    with explained(repository):
        args, share, trainer = ready.args, ready.train.share, RunTrainer(ready)
    for callback in callbacks:
        trainer.add_callback(callback)
    trainer.run_definition = definition(ready)
    check_belongs(checkpoint, trainer.run_definition, settings.model.model_name_or_path or ())
    if checkpoint is not None:
        trainer.add_callback(FindsBestCheckpoint(checkpoint))
    elif args.should_save:
        remove_checkpoints(folder)
    results: dict[str, object] = trainer.train(checkpoint and str(checkpoint)).metrics
    del results["total_flos"]
    blocks = list(trainer.predictor(cached=True).read(ready.dev))
    blocks = rival.better(blocks) if rival else blocks
    unlabelled_words, effort = ready.unlabelled_words, trainer.effort()
    if first_effort:
        first = first_run(settings, 0).trainer.output_dir
        blocks, gained = better_than_first(first, trainer.predictor(cached=True), ready.dev, blocks)
        if not gained:
            unlabelled_words, effort = 0, first_effort
    if blocks and ready.calibrates:
        blocks = calibrate(ready.model, sentences_of(ready.dev), blocks, ready.settings.model.decoding)
    trainer.save_model(_internal_call=True)
    if args.should_save:
        remove_reports(folder)
        shutil.rmtree(folder / FOLDER, ignore_errors=True)
        if "save_total_limit" not in settings.given:
            remove_checkpoints(folder, keep=trainer.state.best_global_step or trainer.state.global_step)
    if not trainer.is_world_process_zero():
        return Finished(ready.model, ready.tokenizer, None, ready.settings, effort)

    validation = test = None
    if ready.dev:
        split = ScoredSplit.of(ready.dev, blocks, ready.model, share)
        validation = _report("eval", ready, ready.dev, split, data.validation_file, results)
    if ready.test:  # By the encoder itself and in full precision, as it will be used.
        blocks = list(trainer.predictor(cached=False).read(ready.test))
        split, rows = (
            ScoredSplit.of(ready.test, blocks, ready.model, share),
            [row for one in blocks for row in one.layers[0].rows()],
        )
        results["predict_calibration_error"] = calibration_error(list(judge(split.gold, rows)))
        test = _report("predict", ready, ready.test, split, data.test_file, results)
        trainer.log({f"test_{name}": value for name, value in test.headline.items()})
        _save_predictions(folder, split.first)
    if curve:
        results["learning_curve"] = curve
        with replacing(folder / "learning_curve.html") as path:
            path.write_text(curve_page(curve), "utf-8")
    seconds = round(time.perf_counter() - began, 1)
    results |= {"train_samples": ready.sentences, "train_words": ready.words, "run_seconds": seconds}
    if ready.unlabelled_words:
        results["unlabelled_words"] = unlabelled_words
    results["estimated_seconds"] = round(ready.estimate, 1)
    with replacing(folder / "all_results.json") as path:
        path.write_text(json.dumps(results, indent=2) + "\n")
    in_memory = any(one is not None for one in given)
    record = RunRecord(
        ready.settings.run.card_facts(ready.language),
        ready.settings.model.model_name_or_path or (),
        effort,
        TrainingData(
            ready.sentences, ready.words, data.train_file or (), data.dataset_name, in_memory, unlabelled_words
        ),
        validation,
        test,
        ready.settings.given,
        lineage,
    )
    write_card(ready.model, ready.tokenizer, folder, record)
    if args.push_to_hub:
        url = push(folder, trainer.hub_model_id, args.hub_private_repo, args.hub_revision, token=args.hub_token)
        logger.info("Pushed to %s", url)
    return Finished(ready.model, ready.tokenizer, results, ready.settings, effort)
