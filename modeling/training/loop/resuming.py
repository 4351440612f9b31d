"""Where a run starts: from a whole checkpoint of the same run, or afresh in a folder that it may overwrite."""

import json
import logging
from collections.abc import Iterable, Sequence
from pathlib import Path

from accelerate.utils import gather_object

from ...data.documents import Sentence, sentences_of
from ...data.passages import Passage
from ...data.problems import quote
from ...storage.checkpoints import Definition, checkpoints_in, definition_of, fault_of, step_of
from ...storage.fingerprints import of_values, of_weights
from ...storage.output_guards import refuse_replacing_a_model
from ...tagger_settings import settings_of
from ..data.soft_targets import TaughtSentence
from .job import Job

logger = logging.getLogger(__name__)

_ENCODER = "the encoder"
_LABELS = "the labels"
_HASHED = (_ENCODER, "the tokenizer", "the training data", "the dev data", "the teachers", "which weights train")
_FITTED = (
    *("decoding", "span_temperature", "span_threshold", "split_above", "line_break_cost"),
    *("entity_prior", "fields", "dev_profile", "format_version"),
)


def _last_whole(candidates: Sequence[Path]) -> Path:
    faults: list[str] = []
    for checkpoint in candidates:
        if fault := fault_of(checkpoint):
            faults.append(f"{checkpoint} {fault}")
            continue
        if faults:
            logger.warning("%s; resuming from %s, the last whole one.", ", and ".join(faults), checkpoint.name)
        return checkpoint
    raise ValueError(
        f"No checkpoint is whole: {', and '.join(faults)}. "
        "Start afresh, with --overwrite_output_dir in place of --resume_from_checkpoint."
    )


def starting_point(folder: Path, resume: str | None, overwrite: bool) -> Path | None:
    """The checkpoint to resume from, if any. Refuses to overwrite a model unasked."""
    own = checkpoints_in(folder)
    candidates = []
    if resume is not None and resume.lower() not in ("last", "true", "false"):
        named = Path(resume)
        if named.is_dir() and (step_of(named) >= 0 or (named / "trainer_state.json").is_file()):
            candidates = [named, *(one for one in checkpoints_in(named.parent) if step_of(one) < step_of(named))]
        elif not (candidates := checkpoints_in(named)):
            raise ValueError(f"{resume} holds no checkpoint; name a checkpoint-N folder, or nothing for the last one.")
    elif resume is not None and resume.lower() != "false":
        candidates = own
        if not own:
            logger.info("There is no checkpoint to resume from; starting afresh.")
    if not overwrite and not (candidates and candidates[0].resolve().parent == folder.resolve()):
        refuse_replacing_a_model(folder, "--overwrite_output_dir")
        if own:
            raise ValueError(f"{folder} already holds a run; add --resume_from_checkpoint or --overwrite_output_dir.")
    return _last_whole(candidates) if candidates else None


def _of_sentences(sentences: Iterable[Sentence], with_pos: bool) -> str:
    def covered(one: Sentence) -> object:
        return one.coverage and [
            sorted(one.coverage.types or ()),
            one.coverage.incomplete,
            *(one.coverage.errors or ()),
        ]

    def more(one: Sentence) -> list[object]:
        return [own.spans for own in one.layers] if one.nested or one.layers[1:] else []

    each = (
        of_values(
            one.words, isinstance(one, TaughtSentence) or one.labels, with_pos and one.pos, covered(one), *more(one)
        )
        for one in sentences
    )
    return of_values(*each)


def definition(job: Job, passages: Sequence[Passage]) -> Definition:
    """All that a resumed run must keep. It may change how long it runs, and how often it saves and logs."""
    model = job.start.model
    args = job.args
    flags = job.plan.options.run
    items = args.per_device_train_batch_size * args.gradient_accumulation_steps * args.world_size
    own = ("head_learning_rate", "transition_learning_rate", "ngram_learning_rate", "l2", "nesterov_momentum")
    found = {
        _LABELS: model.label_set.labels,
        "the training data": _of_sentences((one for run in passages for one in run), model.needs_pos),
        "the dev data": _of_sentences(sentences_of(job.data.dev), model.needs_pos),
        _ENCODER: of_values(
            *([of_weights(one), one.spec.get("layers"), one.spec.get("window")] for one in model.encoders)
        ),
        "the teachers": job.data.teachers,
        "the tokenizer": of_values(job.start.tokenizer.get_vocab()),
        "which weights train": of_values([one.requires_grad for one in model.parameters()]),
        "--word_rule": job.start.tokenizer.word_rule,
        "--letter_case": job.start.tokenizer.letter_case,
        **{f"--{name}": value for name, value in settings_of(model.config).items() if name not in _FITTED},
        **{f"--{name}": getattr(args, name) for name in ("seed", "learning_rate", "weight_decay", "optim")},
        **{f"--{name}": getattr(flags, name) for name in (*own, "loss_per")},
        "the batch size over all processes and accumulated steps": items,
    }
    return json.loads(json.dumps(found))


def _legacy_definition(checkpoint: Path) -> Definition:
    logger.warning("%s does not record its run, so only its labels and its head can be checked.", checkpoint)
    config = json.loads((checkpoint / "config.json").read_bytes())
    labels = [config["id2label"][str(index)] for index in range(len(config["id2label"]))]
    return {_LABELS: labels} | {f"--{name}": config.get(name) for name in ("head", "head_width", "scheme", "context")}


def check_belongs(checkpoint: Path | None, now: Definition, encoders: Sequence[str]) -> None:
    """Refuses a checkpoint of another run, and processes that would start from different steps."""
    if len(set(gather_object([checkpoint and checkpoint.name]))) > 1:
        raise ValueError(
            "The processes have found different checkpoints. Where they share no disk, train with "
            "--save_on_each_node, or copy the checkpoint to every machine."
        )
    if checkpoint is None:
        return
    before = dict(definition_of(checkpoint) or _legacy_definition(checkpoint))
    if any(Path(name).resolve() == checkpoint.resolve() for name in encoders):  # It is named as the model too.
        before.pop(_ENCODER, None)
    changes = [
        name if name in _HASHED else f"{name}: from {quote(value)} to {quote(now[name])}"
        for name, value in before.items()
        if now.get(name, value) != value
    ]
    if changes:
        raise ValueError(
            f"{checkpoint} belongs to another run. What has changed: {'; '.join(changes)}. Repeat that run's command, "
            "or start afresh without --resume_from_checkpoint."
        )
