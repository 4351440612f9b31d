"""Where a run starts: from a checkpoint, or afresh in a folder that it may overwrite."""

import logging
import shutil
from pathlib import Path

from transformers.trainer_utils import get_last_checkpoint

from ..storage.safe_writing import refuse_replacing_a_model

logger = logging.getLogger(__name__)


def starting_point(folder: Path, resume: str | None, overwrite: bool) -> str | None:
    """The checkpoint to resume from, if any. Refuses to overwrite a model unasked."""
    if folder.exists() and not folder.is_dir():
        raise ValueError(f"--output_dir {folder} is a file; name a folder.")
    last = get_last_checkpoint(folder) if folder.is_dir() else None
    if resume is not None and resume.lower() not in ("last", "true", "false"):
        named = Path(resume).is_dir() and (
            resume if Path(resume, "trainer_state.json").is_file() else get_last_checkpoint(resume)
        )
        if not named:
            raise ValueError(f"{resume} holds no checkpoint; name a checkpoint-N folder, or nothing for the last one.")
        if Path(named).resolve().parent == folder.resolve():
            return named
    elif resume is not None and resume.lower() != "false" and last:
        return last
    else:
        named = None
    if not overwrite:
        refuse_replacing_a_model(folder, "--overwrite_output_dir")
        if last:
            raise ValueError(f"{folder} already holds a run; add --resume_from_checkpoint or --overwrite_output_dir.")
    if resume and not named:
        logger.info("There is no checkpoint to resume from; starting afresh.")
    return named


def remove_checkpoints(folder: Path) -> None:
    for checkpoint in folder.glob("checkpoint-*"):
        if checkpoint.name.removeprefix("checkpoint-").isdecimal():
            shutil.rmtree(checkpoint, ignore_errors=True)
