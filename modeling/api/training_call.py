"""`localcrf train`, as a function."""

import os
import tempfile
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Unpack

from transformers.trainer_callback import TrainerCallback

from ..data.inputs import Data, paths_of, rereadable
from ..storage.finding_models import find_model
from ..storage.loading_models import load_tagger
from ..training.data.splits import GivenData, dataset_splits
from ..training.options.parsing import from_keywords
from ..training.run import Finished, run
from .tagger import Tagger
from .train_keywords import TrainKeywords


def train(
    data: "Data | Mapping[str, Data] | None" = None,
    *,
    dev: "Data | None" = None,
    test: "Data | None" = None,
    weak: "Data | None" = None,
    recipe: str | os.PathLike | Sequence[str | os.PathLike] | None = None,
    output_dir: str | os.PathLike | None = None,
    callbacks: Sequence[TrainerCallback | type[TrainerCallback]] | None = None,
    **flags: Unpack[TrainKeywords],
) -> Tagger:
    """Make the run of `localcrf train`.

    Args:
        data, dev, test: each a path or a list of paths, `Document`s, a `datasets` data set or a DataFrame. A
            `DatasetDict` gives all three. `data` may be None if a recipe or a flag names the training data, or
            if `types=` names the types to find: a list, a dict with a description for each, or a file.
        weak: more training data whose labels are trusted less, such as those from `label`. It may be all there is.
        recipe: the name or the file of a recipe, or several.
        output_dir: where the model, its card and its scores are saved. Without it, nothing stays on disk but cached
            features; call `save` to keep the model.
        callbacks: as for `Trainer`. They follow the run's own model, not the heads and teachers that it also trains.
        flags: any flag of the command, as a keyword.

    Returns:
        A `Tagger` over the trained model.

    >>> tagger = train("examples/train.conll", recipe="latent-crf/crf-bio", num_train_epochs=3)
    >>> tagger.evaluate("examples/train.conll")["f1"] > 0.5
    True
    """
    splits = dataset_splits(data) if isinstance(data, Mapping) and "train" in data else GivenData(data)
    given = GivenData(splits.train, splits.dev if dev is None else dev, splits.test if test is None else test, weak)
    keywords, in_memory = _with_files(flags, given)
    if isinstance(names := keywords.get("tag_names"), list | tuple):
        keywords["tag_names"] = ",".join(names)
    if isinstance(types := keywords.get("types"), Mapping):
        keywords["types"] = [f"{name}: {description or ''}" for name, description in types.items()]
    recipes = [recipe] if isinstance(recipe, str | os.PathLike) else recipe or ()
    with ExitStack() as stack:
        scratch = None if output_dir else stack.enter_context(tempfile.TemporaryDirectory(ignore_cleanup_errors=True))
        folder = Path(output_dir or Path(str(scratch), "tagger"))
        options = from_keywords(list(map(str, recipes)), keywords | {"output_dir": folder})
        return _tagger_of(run(options, in_memory, callbacks or ()), folder, stays=bool(output_dir))


def _with_files(flags: Mapping[str, object], given: GivenData) -> tuple[dict[str, object], GivenData]:
    """Data that is a path becomes a flag. The rest stays in memory."""
    keywords = dict(flags)
    in_memory = []
    for name, own in zip(("train_file", "validation_file", "test_file", "weak_train_file"), given, strict=True):
        if own is not None and name in flags:
            raise ValueError(f"The same data is given twice; leave {name} out.")
        if paths := own is not None and paths_of(own):
            keywords[name] = paths
        in_memory.append(None if paths or own is None else rereadable(own))
    return keywords, GivenData(*in_memory)


def _tagger_of(finished: Finished, folder: Path, stays: bool) -> Tagger:
    if finished.results is None:  # Only the main process of several has saved.
        return Tagger.from_model(finished.model, finished.tokenizer)
    if stays:
        return Tagger(folder, finished.model.device)
    model, tokenizer = load_tagger(find_model(folder))  # Free of what training has wrapped around it.
    card = (folder / "README.md").read_text(encoding="utf-8")
    return Tagger.from_model(model.to(finished.model.device), tokenizer, card=card)
