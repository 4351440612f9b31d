"""Redacts files: to one output or to a copy of each, with a mapping, in parts that an interrupted job keeps."""

import json
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import IO, TypedDict

from ..data.documents import Document
from ..data.entity_tables import Table
from ..data.extractors.contract import MAX_BYTES
from ..data.extractors.kinds import PDF
from ..data.formats.contract import json_text
from ..data.text_files import document_kind, read_bytes
from ..inference.resumable_parts import finished_parts, parts_folder, remove_parts
from ..schemes import Span
from ..storage.output_guards import locked
from ..storage.safe_writing import is_plain_file, replacing, writing
from ..views.table_files import write_table
from .output_copies import Copies, shared_mode
from .page_images import write_blacked_out
from .placeholders import Hidden, Redacted, hidden_in, redacted, replaced, union
from .redactor import Redactor

_PRIVATE_FILE = 0o600
_PRIVATE_FOLDER = 0o700
_MAPPING = {"id": "string", "input_id": "string", "placeholder": "string", "text": "string"}
_MAPPING |= {"start": "int64", "end": "int64"}


class Result(TypedDict):
    input_id: str | int
    id: str | int  # Redacted. For a copy, its name without the ending.
    text: str
    hidden: list[Hidden]


class Outputs:
    """Where the results go. It refuses at once to replace a file."""

    def __init__(
        self,
        sources: Sequence[str],
        file: str | None,
        folder: str | None,
        *,
        as_pdf: bool,
        as_text: bool = False,
        by_line: bool = False,
        keep_pictures: bool = False,
    ) -> None:
        self.sources = sources
        self.file = file
        self.as_pdf = as_pdf
        self.as_text = as_text
        self.by_line = by_line
        self.keep_pictures = keep_pictures
        named = str(Path(folder).resolve()) if folder else file if is_plain_file(file) else None
        self.parts = parts_folder(named) if named else None
        self.copies = Copies(sources, Path(folder), self.parts) if folder and self.parts else None

    def _write_whole(self, result: Result, path: Path, as_pdf: bool) -> None:
        source = str(result["input_id"])
        mode = shared_mode([source], path)
        if as_pdf:
            with replacing(path, mode) as partial:
                spans = [one[:2] for one in result["hidden"]]
                write_blacked_out(read_bytes(source, MAX_BYTES), source, spans, partial, self.keep_pictures)
        else:
            with writing(str(path), mode) as file:
                file.write(result["text"])

    def written(self, results: Iterable[Result]) -> Iterator[Result]:
        """Yield each result once it is written, with the id that it has there."""
        if self.copies:
            self.copies.remove_earlier()
        if self.copies or self.as_pdf:
            for result in results:
                source = str(result["input_id"])
                as_pdf = self.as_pdf and document_kind(source) == PDF
                path = self.copies.path_of(str(result["id"]), source, as_pdf) if self.copies else Path(str(self.file))
                self._write_whole(result, path, as_pdf)
                yield result | {"id": str(path)}
            return
        with writing(self.file, shared_mode(self.sources, Path(self.file or "-"))) as file:
            for result in results:
                text = result["text"]
                if self.as_text:
                    file.write(text + "\n" * (self.by_line or not text.endswith(("\n", "\r"))))
                else:  # A record's other fields might hold names too.
                    file.write(json_text({"id": result["id"], "text": text}) + "\n")
                yield result


@dataclass(frozen=True)
class RedactionJob:
    redactor: Redactor
    threshold: float
    consistent: bool
    outputs: Outputs
    mapping: str | None
    mapping_format: str

    def _result(self, one: Redacted) -> Result:
        origin = one.findings.sentence.origin
        assert origin is not None
        name = self.outputs.copies.name_of(str(origin.id)) if self.outputs.copies else origin.id
        if self.outputs.copies or not self.outputs.as_text:
            findings = self.redactor.in_name(str(name), one.findings)
            findings.kept += [Span(at, at + 1, "") for at, character in enumerate(str(name)) if character in "/\\"]
            if hidden := hidden_in(findings, union(findings, self.threshold), one.numbering):
                name = replaced(str(name), hidden)
        return {"input_id": origin.id, "id": name, "text": one.text, "hidden": one.hidden}

    def _results(self, documents: Iterable[Document]) -> Iterator[Result]:
        return map(self._result, redacted(self.redactor.findings(documents), self.threshold, self.consistent))

    def _resumable(self, documents: Iterable[Document], folder: Path, stamp: str) -> Iterator[Result]:
        def render(block: list[Document], before: int | None) -> Iterator[str]:
            return (json.dumps(result) + "\n" for result in self._results(block))

        for path in finished_parts(documents, render, folder, stamp, _PRIVATE_FOLDER):
            yield from map(json.loads, path.read_text("utf-8").splitlines())

    @contextmanager
    def _mapping_rows(self) -> Iterator[IO[str]]:
        """They wait on disk until the job is whole."""
        with tempfile.TemporaryFile("w+", encoding="utf-8") as spool:
            yield spool
            spool.seek(0)
            rows = map(json.loads, spool)
            if self.mapping and self.mapping_format == "jsonl":
                with writing(self.mapping, _PRIVATE_FILE) as file:
                    file.writelines(json_text(dict(zip(_MAPPING, row, strict=True))) + "\n" for row in rows)
            elif self.mapping:
                write_table(Table(_MAPPING, rows), self.mapping_format, self.mapping, _PRIVATE_FILE)

    def _write(self, results: Iterable[Result]) -> None:
        with self._mapping_rows() as spool:
            for result in self.outputs.written(results):
                for start, end, text, placeholder in result["hidden"] if self.mapping else ():
                    spool.write(json.dumps([result["id"], result["input_id"], placeholder, text, start, end]) + "\n")

    def run(self, documents: Iterable[Document], stamp: str) -> None:
        """A part that was made with another `stamp` is not used."""
        parts = self.outputs.parts
        if parts is None:
            return self._write(self._results(documents))
        with locked(parts, _PRIVATE_FOLDER):
            self._write(self._resumable(documents, parts, stamp))
            if self.outputs.copies:
                self.outputs.copies.finish()
        remove_parts(parts)
