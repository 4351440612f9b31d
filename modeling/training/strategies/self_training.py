"""With unlabelled text and no teacher, a run first trains its own teachers, and must then beat the first of them."""

import logging
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from accelerate import PartialState

from ...hub.run_record import TrainingCost
from ...storage.finding_models import find_model
from ...storage.loading_models import load_tagger
from ..calibration import calibrate
from ..data.splits import GivenData, read_splits
from ..loop.fit import Fitted
from ..loop.job import Job, job_for
from ..loop.resuming import starting_point
from ..options.run_options import Options
from ..plan import resolve
from ..prepare import prepare
from ..saving import TEACHERS_FOLDER, save_model
from .frozen_or_tuned import frozen_or_tuned
from .winner import Candidate, costlier_wins

logger = logging.getLogger(__name__)

_HEADS = 3  # In the ensemble, where the encoder is frozen and another head is therefore cheap.
_STUDENT_EPOCHS = {True: 3.0, False: 1.0}  # By whether the encoder is frozen.


class OwnTeacher(NamedTuple):
    """A model that was trained on the annotated data alone, and lies in its options' folder."""

    options: Options
    cost: TrainingCost
    is_frozen: bool


@contextmanager
def _quietly() -> Iterator[None]:
    """Silence a step whose messages another step gives too."""
    package = logging.getLogger(__name__.partition(".")[0])
    level = package.level
    package.setLevel(logging.ERROR)
    try:
        yield
    finally:
        package.setLevel(level)


def own_teachers(options: Options, given: GivenData) -> list[OwnTeacher]:
    """Train the teachers, if the run needs any. The first is the run that would have been made without the raw text."""
    data = options.data
    if not data.unlabeled_file or data.teacher or data.gazetteer or data.patterns:
        return []
    if options.run.time_budget or PartialState(cpu=bool(options.trainer.use_cpu)).num_processes > 1:
        raise ValueError(
            "A run teaches itself only in one process and with no --time_budget. "
            "Train without --unlabeled_file first, and then name that model as the --teacher."
        )
    with _quietly():  # Refuses bad files before any training.
        read_splits(data, 0, options.model.download_options(), given)
    logger.info("Training on the annotated data alone first.")
    teachers = [_train_teacher(_teacher_options(options, 0), given)]
    has_cheap_variants = teachers[0].options.model.freeze_encoder and teachers[0].cost.steps  # Solved heads agree.
    for number in range(1, _HEADS if has_cheap_variants else 1):
        logger.info("Training head %d of %d, for an ensemble.", number + 1, _HEADS)
        with _quietly():
            teachers.append(_train_teacher(_teacher_options(options, number), given))
    return teachers


def _teacher_options(options: Options, number: int) -> Options:
    resumes = str(options.trainer.resume_from_checkpoint).lower() not in ("none", "false")
    trainer = replace(
        options.trainer,
        output_dir=str(Path(options.trainer.output_dir, TEACHERS_FOLDER, str(number))),
        seed=options.trainer.seed + number,
        push_to_hub=False,
        resume_from_checkpoint="last" if resumes else None,
    )
    data = replace(options.data, unlabeled_file=None)
    return replace(options, data=data, run=replace(options.run, learning_curve=False), trainer=trainer)


def _train_teacher(options: Options, given: GivenData) -> OwnTeacher:
    checkpoint = starting_point(Path(options.trainer.output_dir), options.trainer.resume_from_checkpoint, True)
    plan = resolve(options, given, with_test=False)
    if not (plan.splits.dev and plan.dev_is_whole):
        raise ValueError("A run that teaches itself needs complete dev data, to tell whether that helps.")
    job = job_for(plan, *prepare(plan), time.perf_counter())
    fitted = calibrate(job, frozen_or_tuned(job, checkpoint))
    save_model(job, fitted)
    return OwnTeacher(plan.options, fitted.cost, fitted.model.is_frozen)


def student_options(options: Options, teachers: Sequence[OwnTeacher]) -> Options:
    """The student has the recipe that the first teacher chose."""
    first = teachers[0].options
    where = {name: getattr(options.trainer, name) for name in ("output_dir", "resume_from_checkpoint", "push_to_hub")}
    epochs = options.trainer.num_train_epochs or _STUDENT_EPOCHS[first.model.freeze_encoder]
    return replace(
        options,
        model=replace(first.model, try_frozen=False),
        data=replace(options.data, teacher=[teacher.options.trainer.output_dir for teacher in teachers]),
        trainer=replace(first.trainer, num_train_epochs=epochs, **where),
        self_taught=True,
    )


def student_or_teacher(job: Job, student: Fitted, teacher: OwnTeacher) -> Fitted:
    model = load_tagger(find_model(teacher.options.trainer.output_dir))[0].to(job.args.device)
    dev = list(job.predictor(model, cached=True).read(job.data.dev))
    alike = "spans" if model.config.decoding == "spans" else "viterbi"  # The student has no temperature yet.
    first = Candidate("first", "without the unlabelled text", [one.calibrated(decoding=alike) for one in dev])
    second = Candidate("second", "with it", [one.calibrated(decoding=alike) for one in student.dev])
    if costlier_wins(job.data.dev, first, second, usually_helps=False):
        return student
    if teacher.is_frozen:
        model.freeze_encoder()
    return replace(student, model=model, dev=dev, cost=teacher.cost, unlabelled_words=0)
