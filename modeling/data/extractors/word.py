"""Word, through python-docx: the body with its tables and text boxes, then headers, footers, notes and comments."""

import io
import re
from collections.abc import Iterator
from typing import Any

from .contract import Extracted, office_archive, refusing_damage, require

_OTHER_PARTS = ("header+xml", "footer+xml", "footnotes+xml", "endnotes+xml", "comments+xml")
_SKIPPED = {"del", "moveFrom", "Fallback", "pPr", "rPr"}  # Deleted text, second copies of text boxes, and styles.
_CHARACTERS = {"tab": "\t", "ptab": "\t", "br": "\n", "cr": "\n", "noBreakHyphen": "-", "softHyphen": "\u00ad"}


def _texts(element: Any) -> Iterator[str]:  # noqa: ANN401
    """python-docx's own `text` leaves out insertions, content controls and text boxes."""
    name = str(element.tag).rpartition("}")[2]
    if name in _SKIPPED:
        return
    if name == "t":
        yield element.text or ""
    inside = "".join(text for child in element for text in _texts(child))
    if name == "tc":
        yield inside.strip("\n") + "\t"
    elif name == "tr":
        yield inside.removesuffix("\t") + "\n\n"
    elif name in ("p", "txbxContent"):
        yield "\n\n" * (name != "p") + inside + "\n\n"
    else:
        yield _CHARACTERS.get(name, inside)


def extract(content: bytes, source: str, encoding: str) -> Extracted:
    docx = require("docx")
    with refusing_damage(source, "Word file"):
        archive = office_archive(content, source)
        document = docx.Document(io.BytesIO(content))
        parts = sorted(document.part.package.iter_parts(), key=lambda part: str(part.partname))
        others = [docx.oxml.parse_xml(one.blob) for kind in _OTHER_PARTS for one in parts if kind in one.content_type]
        text = "".join(text for root in (document.element, *others) for text in _texts(root))
    embedded = [name for name in archive.namelist() if re.search("/embeddings/|afchunk", name, re.IGNORECASE)]
    unread = [f"{len(embedded)} embedded file(s)"] * bool(embedded)
    return Extracted(re.sub(r"\n{3,}", "\n\n", text).strip("\n") + "\n", unread)
