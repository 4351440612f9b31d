"""Tags a large input in parts, which the processes of a launcher share and an interrupted run keeps."""

import logging
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

from ..data.documents import Document
from ..data.passages import runs
from ..storage.fingerprints import of_values
from ..storage.output_guards import locked
from ..storage.safe_writing import replacing
from . import predictor
from .launcher import ending_together, launched

logger = logging.getLogger(__name__)


def _mode_like(output: Path) -> int:
    """The parts of a private file are private too."""
    return 0o700 if output.exists() and not output.stat().st_mode & 0o004 else 0o777


Render = Callable[[list[Document], int | None], Iterable[str]]  # Also gets the number of the document before.


def parts_folder(output: str) -> Path:
    return Path(f"{Path(output)}.parts")


def finished_parts(
    documents: Iterable[Document], render: Render, folder: Path, stamp: str, mode: int
) -> Iterator[Path]:
    """The file of each part, once this process has written it if it is its own.

    A part's name is a hash of `stamp` and of its input, so a part from another model or input is never used.
    """
    rank, processes = launched()
    document = None
    kept = 0
    number = -1
    for number, block in enumerate(runs(documents, predictor.words_in, predictor.BLOCK_WORDS, predictor.BLOCK_TEXTS)):
        content = [
            [own.number, [[one.text, one.words, one.labels, one.pos, one.origin] for one in own.sentences]]
            for own in block
        ]
        path = folder / f"{number:06}-{of_values(stamp, document, content)}.part"
        if path.exists():
            kept += 1
        elif number % processes == rank:
            folder.mkdir(mode, parents=True, exist_ok=True)
            with replacing(path) as partial, partial.open("w", encoding="utf-8", newline="\n") as file:
                file.writelines(render(block, document))
        document = None if block[-1].sentences[-1].raw else block[-1].number
        yield path
    if kept and processes == 1:
        logger.info("Resumed: %d of %d parts were done already.", kept, number + 1)


def remove_parts(folder: Path) -> None:
    for path in (*folder.glob("*.part"), *folder.glob(".*.partial")):
        path.unlink()
    if folder.is_dir() and not any(folder.iterdir()):
        folder.rmdir()


def in_parts(documents: Iterable[Document], render: Render, output: str, stamp: str) -> Iterator[Iterator[str]]:
    """Yields, once and on the first process only, the rendered text of all the parts; then removes them."""
    rank, _ = launched()
    folder = parts_folder(output)
    mode = _mode_like(Path(output))
    with locked(folder, mode):
        with ending_together():
            paths = list(finished_parts(documents, render, folder, stamp, mode))
        if rank == 0:
            yield (path.read_bytes().decode() for path in paths)
            remove_parts(folder)
    if rank == 0:
        remove_parts(folder)  # The lock has gone now.
