"""Which format an output gets, and whether it may be written."""

import logging
from collections.abc import Mapping
from pathlib import Path

from ..data.formats import writable_formats
from ..data.reading import files_read
from ..data.text_files import suffix_of
from ..inference.predictor import Predictor
from ..storage.output_guards import model_files, refuse_overwriting
from ..storage.safe_writing import is_plain_file
from ..views.table_files import TABLES, check_table_output

logger = logging.getLogger(__name__)
JSON_ENDINGS = (".jsonl", ".json", ".ndjson", ".jsonlines")
_OTHER_ENDINGS = {".doc", ".docx", ".odt", ".rtf", ".pdf", ".xls", ".xlsx", ".ods", ".pptx", ".zip", ".parquet", ".xml"}
ENDINGS = dict.fromkeys(("", ".txt", *JSON_ENDINGS), "spans") | {f".{one}": one for one in (*TABLES, "conll")}
_MAPPING_ENDINGS = dict.fromkeys(("", ".txt", *JSON_ENDINGS), "jsonl") | {f".{one}": one for one in TABLES}


def check_writable(predictor: Predictor, to: str) -> None:
    if to in writable_formats() and to != "spans":
        predictor.refuse_several_layers(f"To write {to}, which has room for only one")


def check_output(output: str | None, *inputs: str | None, model: str | None = None, annotated: bool = True) -> None:
    read = [file for one in inputs if one for file in files_read(one, annotated)]
    refuse_overwriting(output, [*read, *(model_files(model) if model else ())])
    for folder in filter(None, inputs) if output and not Path(output).exists() else ():
        if Path(str(output)).resolve().is_relative_to(Path(folder).resolve()):
            logger.warning("%s lies in the input folder, so a later command on that folder will read it.", output)


def output_format(output: str | None, asked: str | None, endings: Mapping[str, str]) -> str:
    """Return the format that is asked for, or that of the output's ending. The ending "" has the default.

    A file never gets an ending that promises another program's format.
    """
    ending = suffix_of(output or "") if is_plain_file(output) else ""
    if asked and (ending not in _OTHER_ENDINGS or asked == endings.get(ending)):
        return asked
    if ending not in endings or asked:
        known = ", ".join(filter(None, endings))
        raise ValueError(f"This command cannot write {asked or 'anything'} to a {ending} file; it writes {known}.")
    return endings[ending]


def mapping_format(mapping: str | None, output: str | None) -> str:
    """Return the format of the mapping of a redaction that goes to `output`, or refuse its place."""
    found = output_format(mapping, None, _MAPPING_ENDINGS)
    check_table_output(found, mapping)
    if mapping and Path(mapping).resolve().is_relative_to(Path(output or "-").resolve()):
        raise ValueError("--mapping holds all that is hidden, so it must lie apart from the redacted output.")
    if mapping and Path(mapping).is_file() and Path(mapping).stat().st_size:
        raise ValueError(f"{mapping} exists already, and may be the only key to other copies; name another.")
    return found
