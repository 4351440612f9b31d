"""The options of a run."""

from collections.abc import Sequence
from dataclasses import dataclass, field, fields, replace
from pathlib import Path
from typing import Any

from ...data.reading import files_read
from ...hub.run_record import Flags
from .flags import DataFlags, ModelFlags, RunFlags, TrainerFlags

Values = dict[str, Any]  # Typed values by the names of their flags. They go no further than this folder.


@dataclass(frozen=True)
class Options:
    model: ModelFlags
    data: DataFlags
    run: RunFlags
    trainer: TrainerFlags
    given: Flags = field(repr=False)  # Only what the recipes and flags set.
    self_taught: bool = False  # Its teachers have learnt from the same annotated data.
    recipe_files: Sequence[Path] = field(default=(), compare=False)

    @property
    def repository(self) -> str:
        """The name on the Hub, if the run is pushed."""
        return self.trainer.hub_model_id or Path(self.trainer.output_dir).resolve().name


def input_files(options: Options) -> list[Path]:
    """The files that a run reads, but for models."""
    data = options.data
    annotated = data.train_file, data.weak_train_file, data.validation_file, data.test_file
    lists = (
        *annotated,
        data.unlabeled_file,
        [data.gazetteer, data.patterns],
        [name for name in data.types or () if data.locate(name[:200]).is_file()],
    )
    paths = [data.locate(name) for names in lists for name in names or () if name]
    files = [Path(file) for path in paths if path.exists() for file in files_read(str(path))]
    return [*options.recipe_files, *files]


def with_flags(options: Options, flags: Values) -> Options:
    """The options with these flags changed, and all else as it was."""
    rest = dict(flags)

    def own(kind: type) -> Values:
        return {one.name: rest.pop(one.name) for one in fields(kind) if one.name in rest}

    return replace(
        options,
        model=replace(options.model, **own(ModelFlags)),
        data=replace(options.data, **own(DataFlags)),
        run=replace(options.run, **own(RunFlags)),
        trainer=replace(options.trainer, **own(TrainerFlags), others={**options.trainer.others, **rest}),
        given={**options.given, **flags},
    )
