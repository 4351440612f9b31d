"""`localcrf export`, as a function."""

import json
import os
import shutil
import tempfile
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Unpack

from transformers import pipeline

from ..data.documents import Document, Sentence, sentences_of
from ..data.passages import runs, sections
from ..hub.card import card_without_a_run
from ..hub.export_card import export_card, plain_model_card
from ..inference.backends.pytorch import TorchBackend
from ..inference.exporting.checked_export import write_checked
from ..inference.exporting.graph_writer import write_classifier
from ..inference.predictions import answers_in
from ..inference.predictor import BLOCK_WORDS, Predictor, words_in
from ..schemes import Span
from ..scoring.metrics import score
from ..storage.finding_models import EXPORTED, PLAIN_MARK, SavedModel, find_model
from ..storage.output_guards import locked
from ..storage.safe_writing import move_model, staging
from ..tagger_settings import HubOptions
from ..training.plain_model import taught_classifier
from ..training.run_data import RunData, run_data_of
from .questions import Several, questions
from .training_call import train

FORMS = ("onnx", "int8", "plain", "fast")
_MOST_TAUGHT = 150_000  # Words.
_HELD_OUT = 10  # One in so many of the texts, to see how close a taught model comes.


def _check_free(folder: Path, overwrite: bool) -> None:
    if folder.exists() and (not folder.is_dir() or any(not path.name.startswith(".") for path in folder.iterdir())):
        saved = find_model(folder) if (folder / "config.json").is_file() else None
        if not saved or not (saved.kind == EXPORTED or saved.config.get(PLAIN_MARK)):
            raise ValueError(f"{folder} holds something other than an export; name another --output_dir.")
        if not overwrite:
            raise ValueError(f"{folder} already holds an export; name another, or add --overwrite_output_dir.")


def _first(documents: Iterable[Document], words: int) -> list[Document]:
    return next(runs((part for one in documents for part in sections(one)), words_in, words), [])


def _cost(original: Predictor, exported: Predictor, data: RunData) -> str:
    """Compare the two on the run's dev data, or on its training data if it had no file of the first."""
    scored = _first(data.dev or data.train, BLOCK_WORDS)
    if not scored:
        return ""
    before, after = (
        100 * score(sentences_of(scored), answers_in(one.read(scored)))["f1"] for one in (original, exported)
    )
    which = "dev" if data.dev else "training"
    return f" On the run's {which} data, its F1 is {after:.1f} where the model's is {before:.1f}."


def _texts(data: RunData, sample: Iterable[Document] | None) -> tuple[list[Document], list[Document]]:
    """Return the unlabelled texts to teach with, and others to compare on."""
    texts = [Document([one]) for one in sentences_of(_first(data.others if sample is None else sample, _MOST_TAUGHT))]
    texts = [one for one in texts if words_in(one)]
    if not texts and not data.train:
        raise ValueError("There is no text to teach with; give --sample, with texts like those that it will tag.")
    held = _first(texts[_HELD_OUT - 1 :: _HELD_OUT], BLOCK_WORDS // 4)
    return [one for at, one in enumerate(texts) if (at + 1) % _HELD_OUT or at >= _HELD_OUT * len(held)], held


def _agreement(teacher: Sequence[Sentence], student: Iterable[Iterable[Span]], how: str, unseen: bool) -> str:
    pairs = [(set(one.exact_spans), set(other)) for one, other in zip(teacher, student, strict=True)]
    f1 = 200 * sum(len(a & b) for a, b in pairs) / max(sum(len(a) + len(b) for a, b in pairs), 1)
    texts = "texts that it was not taught with" if unseen else "the training texts, which flatter it"
    return f"{how}its spans agree with the tagger's at an F1 of {f1:.1f}, on {texts}."


def _write_plain(
    saved: SavedModel, folder: Path, name: str, data: RunData, sample: Iterable[Document] | None
) -> tuple[str, str]:
    texts, held = _texts(data, sample)
    backend = TorchBackend.load(saved, None, "auto")
    model, tokenizer = taught_classifier(backend, [*data.train, *texts])
    model.save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    (folder / "onnx").mkdir()
    write_classifier(model, folder / "onnx" / "model.onnx")
    wanted = answers_in(Predictor(backend).read(_first(held or data.dev or data.train or texts, BLOCK_WORDS // 4)))
    piped = pipeline(
        "token-classification", str(folder), aggregation_strategy="simple", stride=tokenizer.model_max_length // 4
    )
    found = ([Span(one["start"], one["end"], one["entity_group"]) for one in piped(text.text)] for text in wanted)
    report = _agreement(wanted, found, "In the ordinary pipeline, ", bool(held or data.dev))
    return plain_model_card(name, backend.model.label_set.types), report


def _write_student(
    saved: SavedModel, folder: Path, name: str, data: RunData, sample: Iterable[Document] | None
) -> tuple[str, str]:
    texts, held = _texts(data, sample)
    with tempfile.TemporaryDirectory() as scratch:
        unlabelled = Path(scratch, "unlabelled.jsonl")
        unlabelled.write_text("".join(json.dumps({"text": one.text}) + "\n" for one in texts))
        student = Path(scratch, name)
        flags = {"teacher": saved.place, "unlabeled_file": unlabelled if texts else None, "validation_split": 0}
        train(data.train or None, dev=data.dev or None, recipe=["fast", "student"], output_dir=student, **flags)  # type: ignore[arg-type]
        write_checked(find_model(student), folder, True, None)
        teacher = Predictor.load(saved)
        exported = Predictor.load(find_model(folder))
        scored = _first(held or data.dev or data.train or texts, BLOCK_WORDS // 4)
        found = (one.exact_spans for one in answers_in(exported.read(scored)))
        report = "It is a small model that a tagger has taught, and "
        report = _agreement(answers_in(teacher.read(scored)), found, report, bool(held or data.dev))
        report += _cost(teacher, exported, RunData(dev=data.dev))
        return export_card(card_without_a_run(exported.backend, name), find_model(student), report), report


def export(
    model: str | os.PathLike,
    form: str = "onnx",
    *,
    output_dir: str | os.PathLike | None = None,
    sample: Several | None = None,
    overwrite: bool = False,
    **hub: Unpack[HubOptions],
) -> tuple[Path, str]:
    """Write a tagger in another form, with its card, as `localcrf export` does.

    Args:
        model: a trained tagger, in a folder or on the Hub.
        form: `onnx` and `int8` are the same model for ONNX Runtime. The tagger teaches the other two: `plain` is an
            ordinary token classifier with no custom code, and `fast` is a small model in int8.
        output_dir: by default, the model's name with that of the form after it.
        sample: texts, as for a `Tagger` call, to check the first two forms on or to teach the others with.
        overwrite: replace an export that is there.
        hub: `revision`, `token`, `cache_dir` and `local_files_only`.

    Returns:
        The folder, and a report of how close the export comes to the model.

    >>> import tempfile
    >>> export("tests/checkpoints/format-4", output_dir=tempfile.mkdtemp())[1].partition(", ")[2][:22]
    '0 changed their label.'
    """
    if form not in FORMS:
        raise ValueError(f"form must be one of {', '.join(FORMS)}, but is {form!r}.")
    saved = find_model(model, **hub)
    folder = Path(output_dir or f"{Path(model).resolve() if Path(model).exists() else Path(model).name}-{form}")
    _check_free(folder, overwrite)
    name = folder.resolve().name
    documents = None if sample is None else (one.document for one in questions(sample, {}, "standard"))
    data = RunData() if form == "onnx" else run_data_of(saved)
    with locked(folder), staging(folder) as hidden:
        _check_free(folder, overwrite)  # Another job may have finished meanwhile.
        if form == "plain":
            own, report = _write_plain(saved, hidden, name, data, documents)
            card = export_card(own, saved, report)
        elif form == "fast":
            card, report = _write_student(saved, hidden, name, data, documents)
        else:
            report = write_checked(saved, hidden, form == "int8", documents or data.dev or data.train or None)
            exported = Predictor.load(find_model(hidden))
            report += _cost(Predictor.load(saved), exported, data) if data.train or data.dev else ""
            card = export_card(card_without_a_run(exported.backend, name), saved, report)
        (hidden / "README.md").write_text(card, "utf-8", "replace")
        shutil.rmtree(folder / "onnx", ignore_errors=True)
        move_model(hidden, folder)
    return folder, report
