"""With unlabelled text and no teacher, a run first trains its own teachers, and must then beat the first of them."""

import logging
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from accelerate import PartialState

from ..data.documents import Document
from ..inference.beliefs import Beliefs
from ..inference.predictor import Predictor
from ..scoring.comparing import verdict
from ..storage.finding_models import find_model
from ..storage.loading_models import load_tagger
from .frozen_trials import answers_in
from .settings import Settings

logger = logging.getLogger(__name__)

FOLDER = ".teachers"  # In the run's own, until it ends.
HEADS = 3  # In the ensemble, where the encoder is frozen and another head is therefore cheap.
_STUDENT_EPOCHS = {True: 3.0, False: 1.0}  # By whether the encoder is frozen.


def teaches_itself(settings: Settings) -> bool:
    data = settings.data
    return bool(data.unlabeled_file) and not (data.teacher or data.gazetteer or data.patterns)


@contextmanager
def quietly() -> Iterator[None]:
    """For steps whose messages another step gives too."""
    package = logging.getLogger(__name__.partition(".")[0])
    level = package.level
    package.setLevel(logging.ERROR)
    try:
        yield
    finally:
        package.setLevel(level)


def first_run(settings: Settings, number: int) -> Settings:
    """On the annotated data alone. Number 0 is the run that would have been made without the unlabelled text."""
    if settings.run.time_budget or PartialState(cpu=bool(settings.trainer.use_cpu)).num_processes > 1:
        raise ValueError(
            "A run teaches itself only in one process and with no --time_budget. "
            "Train without --unlabeled_file first, and then name that model as the --teacher."
        )
    trainer, folder = settings.trainer, Path(settings.trainer.output_dir, FOLDER, str(number))
    trainer = replace(trainer, output_dir=str(folder), seed=trainer.seed + number, push_to_hub=False)
    resumes = str(trainer.resume_from_checkpoint).lower() not in ("none", "false")
    return replace(
        settings,
        data=replace(settings.data, unlabeled_file=None),
        run=replace(settings.run, overwrite_output_dir=True, learning_curve=False),
        trainer=replace(trainer, resume_from_checkpoint="last" if resumes else None),
    )


def student_run(settings: Settings, firsts: Sequence[Settings]) -> Settings:
    """`firsts` are those of the finished first runs, with the recipe that they chose."""
    first, flags = firsts[0], settings.trainer
    where = {name: getattr(flags, name) for name in ("output_dir", "resume_from_checkpoint", "push_to_hub")}
    epochs = flags.num_train_epochs or _STUDENT_EPOCHS[first.model.freeze_encoder]
    return replace(
        settings,
        model=replace(first.model, try_frozen=False),
        data=replace(settings.data, teacher=[one.trainer.output_dir for one in firsts]),
        trainer=replace(first.trainer, num_train_epochs=epochs, **where),
        self_taught=True,
    )


def better_than_first(
    first: str, predictor: Predictor, dev: list[Document], blocks: list[Beliefs]
) -> tuple[list[Beliefs], bool]:
    """Leaves the better weights in the student. Returns their beliefs about dev, and whether they are its own."""
    model = predictor.model
    plain = load_tagger(find_model(first))[0].to(model.device)
    own = list(Predictor(plain, predictor.tokenizer, features=predictor.features).read(dev))
    alike = "spans" if plain.config.decoding == "spans" else "viterbi"  # The student has no temperature yet.
    found = verdict(dev, *(answers_in([one.calibrated(decoding=alike) for one in side]) for side in (own, blocks)))
    gained = found["difference"] > 0
    scores = 100 * found["a"]["f1"], 100 * found["b"]["f1"], "second" if gained else "first"
    logger.info("Dev F1 is %.1f without the unlabelled text and %.1f with it, so the %s model is kept.", *scores)
    if gained:
        return blocks, True
    model.load_state_dict(plain.state_dict())
    for encoder, kept in zip(model.encoders, plain.encoders, strict=True):
        if not kept.spec.get("tuned") and encoder.spec.pop("tuned", False):
            encoder.freeze()
    return own, False
