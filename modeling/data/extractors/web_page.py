"""HTML, through inscriptis: the title, and the text that a browser shows."""

import re

from ..problems import DataError
from .contract import MAX_UNPACKED, Extracted, refusing_damage, require

_CHARSET = re.compile(rb"<meta[^>]+charset=[\"']?([\w-]+)", re.IGNORECASE)
# No text has these, and inscriptis keeps them.
_CELL_END = "\ufdd0"
_BLOCK_END = "\ufdd1"
_BLOCKS = "address article aside blockquote button caption dd details div dt figcaption footer form h1 h2 h3 h4 h5 h6"
_BLOCKS += " header label legend li main nav option p pre section summary table textarea title tr"


def text_of_page(markup: str, source: str) -> str:
    lxml = require("lxml.html")
    engine = require("inscriptis.html_engine")
    if len(markup) > MAX_UNPACKED:
        raise DataError(source, None, f"it is over the limit of {MAX_UNPACKED:,} characters; split it.")
    with refusing_damage(source, "HTML page"):
        parser = lxml.HTMLParser(encoding="utf-8", huge_tree=True)
        root = lxml.document_fromstring(markup.encode(errors="replace") + b"<p>", parser)
        if fatal := parser.error_log.filter_from_fatals():  # The rest of the page would be lost.
            raise ValueError(fatal[0].message)
        title = root.findtext("head/title") or ""
        for block in root.iter(*_BLOCKS.split()):
            block.text = _BLOCK_END + (block.text or "")
            block.tail = _BLOCK_END + (block.tail or "")
        for part in list(root.iter("table", "tr", "td", "th", "li")):  # Its own layout would put cells side by side.
            is_cell = part.tag in ("td", "th")
            part.tag = "span" if is_cell else "div"
            part.tail = _CELL_END * is_cell + (part.tail or "")
        text = title + _BLOCK_END + engine.Inscriptis(root).get_text()
    blocks = (re.sub(f" *{_CELL_END} *", "\t", block).strip() for block in text.split(_BLOCK_END))
    return "\n\n".join("\n".join(line.strip(" ") for line in block.split("\n")) for block in blocks if block) + "\n"


def extract(content: bytes, source: str, encoding: str) -> Extracted:
    declared = _CHARSET.search(content[:4096])
    codec = declared[1].decode() if declared and encoding == "utf-8" else encoding
    try:
        markup = content.decode({"iso-8859-1": "cp1252"}.get(codec.lower(), codec))  # As browsers do.
    except (LookupError, UnicodeError):
        raise DataError(source, None, f"this is not {codec.upper()} text; name its --encoding.") from None
    return Extracted(text_of_page(markup.removeprefix("\ufeff"), source))
