"""Writes a loaded tagger to a folder, as a run would have left it."""

import json
import shutil
from contextlib import suppress
from pathlib import Path

from ..inference.backends.onnx import exported_files
from ..inference.predictor import Predictor
from ..storage.finding_models import EXPORTED, SavedModel
from ..storage.output_guards import locked, refuse_replacing_a_model
from ..storage.safe_writing import move_model, remove_reports, staging
from ..tagger_settings import settings_of
from .card import card_without_a_run


def save_tagger(
    predictor: Predictor, origin: SavedModel | None, card: str | None, folder: Path, overwrite: bool
) -> None:
    if origin is not None and origin.is_softmax_model:
        raise ValueError(
            f"{origin.name} is a pretrained softmax model, to which localcrf adds no weights; use it where it is."
        )
    if origin is not None and origin.is_unchanged():
        with suppress(OSError):
            card = origin.file("README.md").read_text(encoding="utf-8-sig")
    with locked(folder), staging(folder) as hidden:
        if not overwrite:
            refuse_replacing_a_model(folder, "overwrite=True")
        if origin is not None and origin.kind == EXPORTED:
            for name in exported_files(origin):
                shutil.copyfile(origin.file(name), hidden / name)
            changed = settings_of(predictor.model.config)  # They may have been changed in memory.
            (hidden / "config.json").write_text(json.dumps({**origin.config, **changed}, indent=2), encoding="utf-8")
        else:
            predictor.model.save_pretrained(hidden)  # type: ignore[attr-defined]
        predictor.tokenizer.save_pretrained(hidden)  # type: ignore[attr-defined]
        card = card or card_without_a_run(predictor.backend, folder.resolve().name)
        (hidden / "README.md").write_text(card, encoding="utf-8", errors="replace")
        if origin is None or Path(origin.place).resolve() != folder.resolve():
            remove_reports(folder)
        move_model(hidden, folder)
