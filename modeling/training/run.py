"""One training run, stage by stage.

options ─resolve→ Plan ─prepare→ TrainingSet ─solve, fit→ model ─calibrate→ model ─score→ results ─save→ folder
"""

import time
from dataclasses import replace
from typing import NamedTuple

from ..modeling_localcrf import LocalCRFPreTrainedModel
from ..tokenization_localcrf import LocalCRFTokenizer
from .calibration import calibrate
from .data.splits import FROM_FLAGS, GivenData
from .loop.fit import Callbacks, learn_held_back
from .loop.job import job_for
from .options.run_options import Options
from .plan import resolve
from .prepare import prepare
from .run_data import note_run_data
from .saving import claimed_folder, publish, save_card, save_model, save_results
from .scores import score_run
from .strategies.frozen_or_tuned import frozen_or_tuned
from .strategies.learning_curve import learning_curve
from .strategies.self_training import own_teachers, student_options, student_or_teacher
from .strategies.weak_or_not import weak_labels_help


class Finished(NamedTuple):
    model: LocalCRFPreTrainedModel
    tokenizer: LocalCRFTokenizer
    results: dict[str, object] | None  # Those of all_results.json, on the main process only.


def run(options: Options, given: GivenData = FROM_FLAGS, callbacks: Callbacks = ()) -> Finished:
    started = time.perf_counter()
    with claimed_folder(options) as checkpoint:
        teachers = own_teachers(options, given)
        plan = resolve(student_options(options, teachers) if teachers else options, given)

        start, data = prepare(plan)
        job = job_for(plan, start, data, started)
        if plan.checks_weak_labels and not weak_labels_help(job):
            job = job_for(plan, start, replace(data, weak=()), started)
        curve = learning_curve(job) if options.run.learning_curve else None
        fitted = frozen_or_tuned(job, checkpoint, callbacks)
        if data.held_back:
            learn_held_back(job, fitted.model)
        if teachers:
            fitted = student_or_teacher(job, fitted, teachers[0])

        fitted = calibrate(job, fitted)
        save_model(job, fitted)
        if job.args.process_index:
            return Finished(fitted.model, start.tokenizer, None)

        scores = score_run(job, fitted)
        results = save_results(job, fitted, scores, curve, started)
        note_run_data(job.folder, plan.options)
        save_card(job, fitted, scores, given)
        if job.args.push_to_hub:
            publish(job, fitted)
    return Finished(fitted.model, start.tokenizer, results)
