"""From documents to a file of results. `localcrf tag` and `Tagger.write` are both this."""

import json
import os
from collections.abc import Iterable, Iterator, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field

from ..data.documents import Document
from ..data.entity_tables import Table, entity_columns, tabled
from ..data.formats.contract import Record, Row, Unread
from ..data.formats.span_fields import with_entities
from ..data.writing import framed, render
from ..inference.constraints import Question, Rules
from ..inference.field_answers import rows_with_fields
from ..inference.predictions import Threshold, check_threshold
from ..inference.predictor import Predictor
from ..inference.resumable_parts import in_parts
from ..storage.fingerprints import of_values
from ..storage.safe_writing import is_plain_file, writing
from ..views.pages import entities_page
from ..views.table_files import TABLES, check_table_output, write_table
from ..views.terminal import marked, wants_colour
from .outputs import ENDINGS, check_writable, output_format


@dataclass(frozen=True)
class Output:
    """Where the results go, and in what form."""

    file: str | None  # None is standard output.
    format: str
    by_document: bool = False  # A table has a row for each document, and not for each entity.
    alternatives: bool = False
    scheme: str = "bio"

    @classmethod
    def checked(
        cls, file: str | None, to: str | None, rows: str, alternatives: bool = False, scheme: str = "bio"
    ) -> "Output":
        if rows not in ("entity", "document"):
            raise ValueError(f"rows must be entity or document, but is {rows!r}.")
        by_document = rows == "document"
        to = output_format(file, to, ENDINGS | {".html": "html", ".htm": "html"} | ({"": "csv"} if by_document else {}))
        check_table_output(to, file)
        if to in TABLES and alternatives:
            raise ValueError("A table has no place for --alternatives; write JSON lines.")
        if by_document and to not in TABLES:
            raise ValueError("--rows document is for a table; give --output a name that ends in .xlsx or .csv.")
        return cls(file, to, by_document, alternatives, scheme)

    @property
    def is_resumable(self) -> bool:
        return is_plain_file(self.file) and self.format != "html"

    def default_unit(self, files: Sequence[str]) -> str | None:
        """In a table of documents or of folders, each whole file is one text."""
        return "file" if self.by_document or (self.format in TABLES and all(map(os.path.isdir, files))) else None


@dataclass(frozen=True)
class TaggingJob:
    predictor: Predictor
    rules: Rules
    threshold: Threshold
    output: Output
    unread: Unread = field(default_factory=Unread)  # Where the reader notes the files that it could not read.

    def __post_init__(self) -> None:
        check_threshold(self.threshold)
        check_writable(self.predictor, self.output.format)

    @property
    def _types(self) -> list[str]:
        return list(dict.fromkeys([*self.predictor.types, *self.rules.own_types]))

    def rows(self, documents: Iterable[Document | Question]) -> Iterator[Row]:
        blocks = self.predictor.read(documents, self.rules)
        asked = self.predictor.fields, self.threshold, self.output.alternatives
        return (row for predictions in blocks for row in rows_with_fields(predictions, *asked))

    def table(self, records: Iterable[Record]) -> AbstractContextManager[Table]:
        columns = entity_columns(self.predictor.layer is not None)
        if self.output.by_document:
            return tabled(records, columns, self._types, fields=self.predictor.fields)
        return tabled(records, columns)

    def _rendered(self, documents: Iterable[Document], document_before: int | None = None) -> Iterator[str]:
        to = self.output.format
        rows = self.rows(documents)
        if to == "html":
            return entities_page(rows, self._types, self.unread.problems)
        if to == "terminal":
            colour = not self.output.file and wants_colour()
            return (marked(row.sentence.text, row.entities, self._types, colour) + "\n" for row in rows)
        return render(rows, "spans" if to in TABLES else to, self.output.scheme, document_before)

    def _write_table(self, records: Iterable[Record]) -> None:
        with self.table(records) as table:
            write_table(table, self.output.format, self.output.file)

    def _write_text(self, texts: Iterable[str]) -> None:
        with writing(self.output.file) as file:
            file.writelines(framed(texts, self.output.format, self.predictor.tiers))

    def write(self, documents: Iterable[Document], settings: object) -> None:
        """A file is written in parts, which an interrupted job keeps and a launcher's processes share.

        A part is used again only under the same `settings`, which are all the options of the command or the call.
        """
        output = self.output
        is_table = output.format in TABLES
        if not output.is_resumable and is_table:
            return self._write_table(map(with_entities, self.rows(documents)))
        if not output.is_resumable:
            return self._write_text(self._rendered(documents))
        stamp = of_values(self.predictor.identity(), settings, self.rules.contents)
        for parts in in_parts(documents, self._rendered, str(output.file), stamp):
            if is_table:
                self._write_table(json.loads(line) for part in parts for line in part.split("\n") if line)
            else:
                self._write_text(parts)
