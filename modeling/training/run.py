"""One training run, stage by stage.

options ─resolve→ Plan ─prepare→ examples ─fit→ model ─calibrate→ model ─score→ results ─save→ folder
"""

import time
from typing import NamedTuple

from ..modeling_localcrf import LocalCRFPreTrainedModel
from ..tokenization_localcrf import LocalCRFTokenizer
from .calibration import calibrate
from .data.splits import FROM_FLAGS, GivenData
from .loop.fit import Callbacks
from .loop.job import job_for
from .loop.workload import measure
from .options.run_options import Options
from .plan import resolve
from .prepare import prepare
from .saving import claimed_folder, publish, save_card, save_model, save_results
from .scores import score_run
from .strategies.every_label import with_out_of_fold
from .strategies.frozen_or_tuned import frozen_or_tuned
from .strategies.learning_curve import learning_curve
from .strategies.self_training import own_teachers, student_options, student_or_teacher
from .strategies.time_budget import within_budget
from .strategies.weak_or_not import weak_or_not


class Finished(NamedTuple):
    model: LocalCRFPreTrainedModel
    tokenizer: LocalCRFTokenizer
    results: dict[str, object] | None  # Those of all_results.json, on the main process only.


def run(options: Options, given: GivenData = FROM_FLAGS, callbacks: Callbacks = ()) -> Finished:
    started = time.perf_counter()
    with claimed_folder(options) as checkpoint:
        teachers = own_teachers(options, given)
        plan = resolve(student_options(options, teachers) if teachers else options, given)

        prepared = prepare(plan)
        job = job_for(prepared, within_budget(prepared, measure(prepared), started))

        job = weak_or_not(with_out_of_fold(job), started)
        curve = learning_curve(job) if options.run.learning_curve else None
        fitted = frozen_or_tuned(job, checkpoint, callbacks)
        if teachers:
            fitted = student_or_teacher(job, fitted, teachers[0])

        fitted = calibrate(job, fitted)
        save_model(job, fitted)
        if job.args.process_index:
            return Finished(fitted.model, job.tokenizer, None)

        scores = score_run(job, fitted)
        results = save_results(job, fitted, scores, curve, started)
        save_card(job, fitted, scores, given)
        if job.args.push_to_hub:
            publish(job, fitted)
    return Finished(fitted.model, job.tokenizer, results)
