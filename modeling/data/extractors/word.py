"""Word, through python-docx: the body with its tables and text boxes, then headers, footers, notes and comments."""

import io
import re
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

from .contract import PICTURES, Attachments, Extracted, office_archive, refusing_damage, require

Element = Any  # Of lxml, which has no types.

_PARTS = ("main", "header", "footer", "footnotes", "endnotes", "comments", "diagramData")
# Deleted text, second copies of text boxes, styles, and the phonetic guides above Japanese words.
_SKIPPED = {"del", "moveFrom", "Fallback", "pPr", "rPr", "rt"}
_CHARACTERS = {"tab": "\t", "ptab": "\t", "br": "\n", "cr": "\n", "noBreakHyphen": "-", "softHyphen": "\u00ad"}


def _local(name: object) -> str:
    return str(name).rpartition("}")[2]


def _attribute(element: Element, name: str) -> str:
    return next((value for key, value in element.items() if _local(key) == name), "")


def _runs_on(paragraph: Element) -> bool:
    """Whether its end was deleted, or it is only the large first letter of the next."""
    frame = paragraph.find("{*}pPr/{*}framePr")
    is_drop_cap = frame is not None and _attribute(frame, "dropCap") in ("drop", "margin")
    return is_drop_cap or any(
        paragraph.find(f"{{*}}pPr/{{*}}rPr/{{*}}{one}") is not None for one in ("del", "moveFrom")
    )


def _texts(element: Element, embedded: Callable[[str], str]) -> Iterator[str]:
    """python-docx's own `text` leaves out insertions, content controls and text boxes."""
    name = _local(element.tag)
    if name in _SKIPPED:
        return
    if name == "t":
        yield element.text or ""
    inside = "".join(text for child in element for text in _texts(child, embedded))
    if name == "tc":
        yield inside.strip("\n") + "\t"
    elif name == "tr":
        yield inside.removesuffix("\t") + "\n\n"
    elif name == "p":
        yield inside + "\n\n" * (not _runs_on(element))
    elif name == "txbxContent":
        yield f"\n\n{inside}\n\n"
    elif name == "altChunk":
        yield f"\n\n{embedded(_attribute(element, 'id'))}\n\n"
    else:
        yield _CHARACTERS.get(name, inside)


def extract(content: bytes, source: str, encoding: str, attached: Attachments) -> Extracted:
    docx = require("docx")
    chunks: list[Extracted] = []

    def embedded(part: Element, relation: str) -> str:
        chunk = part.related_parts[relation]
        chunks.append(attached(chunk.blob, str(chunk.partname), f"an embedded file of the type {chunk.content_type}"))
        return chunks[-1].text

    with refusing_damage(source, "Word file"):
        names = office_archive(content, source).namelist()
        package = require("docx.package").Package.open(io.BytesIO(content))  # `Document` refuses Strict Open XML.
        found = sorted(package.iter_parts(), key=lambda part: str(part.partname))
        own = [part for part in found if str(part.partname).endswith(".xml")]
        parts = [part for kind in _PARTS for part in own if part.content_type.endswith(f".{kind}+xml")]
        if not parts or "word" not in parts[0].content_type:
            raise ValueError("it has no body")
        roots = ((docx.oxml.parse_xml(part.blob), partial(embedded, part)) for part in parts)
        text = "".join(text for root in roots for text in _texts(*root))
    files = sum("/embeddings/" in name.lower() for name in names)
    return Extracted(
        text=re.sub(r"\n{3,}", "\n\n", text).strip("\n") + "\n",
        unread=[f"{files} embedded file(s)"] * bool(files) + [one for chunk in chunks for one in chunk.unread],
        left_out=[PICTURES] * any("/media/" in name for name in names),
    )
