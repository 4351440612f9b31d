"""HTML, through inscriptis: the title, and the text that a browser shows."""

import re

from ..problems import DataError
from .charsets import decoded
from .contract import MAX_UNPACKED, PICTURES, Extracted, refusing_damage, require

_CHARSET = re.compile(rb"<meta[^>]+charset=[\"']?([\w-]+)", re.IGNORECASE)
_ENDS = re.compile(r"</(?:body|html)\s*>", re.IGNORECASE)  # A browser reads on after them, and lxml does not.
_NOT_TYPED = ("hidden", "password", "checkbox", "radio", "image", "file", "range", "color")
# No text has these, and inscriptis keeps them.
_CELL_END = "\ufdd0"
_BLOCK_END = "\ufdd1"
_BLOCKS = "address article aside blockquote button caption dd details div dt figcaption footer form h1 h2 h3 h4 h5 h6"
_BLOCKS += " header label legend li main nav option p pre section summary table textarea title tr"


def read_page(markup: str, source: str) -> Extracted:
    lxml = require("lxml.html")
    engine = require("inscriptis.html_engine")
    if len(markup) > MAX_UNPACKED:
        raise DataError(source, None, f"it is over the limit of {MAX_UNPACKED:,} characters; split it.")
    with refusing_damage(source, "HTML page"):
        parser = lxml.HTMLParser(encoding="utf-8", huge_tree=True)
        root = lxml.document_fromstring(_ENDS.sub("", markup).encode(errors="replace") + b"<p>", parser)
        if fatal := parser.error_log.filter_from_fatals():  # The rest of the page would be lost.
            raise ValueError(fatal[0].message)
        title = root.findtext("head/title") or ""
        for field in root.iter("input"):
            if field.get("value") and field.get("type", "").lower() not in _NOT_TYPED:
                field.tail = f" {field.get('value')} {field.tail or ''}"
        for block in root.iter(*_BLOCKS.split()):
            block.text = _BLOCK_END + (block.text or "")
            block.tail = _BLOCK_END + (block.tail or "")
        for part in list(root.iter("table", "tr", "td", "th", "li")):  # Its own layout would put cells side by side.
            is_cell = part.tag in ("td", "th")
            part.tag = "span" if is_cell else "div"
            part.tail = _CELL_END * is_cell + (part.tail or "")
        style = require("inscriptis.css_profiles").CSS_PROFILES["strict"]  # The default puts spaces around a span.
        settings = require("inscriptis.model.config").ParserConfig(css=style)
        text = title + _BLOCK_END + engine.Inscriptis(root, settings).get_text()
    blocks = (re.sub(f" *{_CELL_END} *", "\t", block).strip() for block in text.split(_BLOCK_END))
    text = "\n\n".join("\n".join(line.strip(" ") for line in block.split("\n")) for block in blocks if block) + "\n"
    return Extracted(text, left_out=[PICTURES] * (root.find(".//img") is not None))


def extract(content: bytes, source: str, encoding: str) -> Extracted:
    declared = _CHARSET.search(content[:4096]) if encoding == "utf-8" else None
    return read_page(decoded(content, declared and declared[1].decode(), source, encoding), source)
