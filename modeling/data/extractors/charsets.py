"""Bytes → text, by the table of character sets that browsers and mail programs use."""

import codecs

from ..problems import DataError, quote
from .contract import require


def decoded(content: bytes, declared: str | None, source: str, encoding: str) -> str:
    """`encoding` is the user's, for content that declares none."""
    web = require("webencodings")
    try:
        charset = web.lookup(declared) if declared else web.Encoding(encoding, codecs.lookup(encoding))
        text = web.decode(content, charset or str(declared), "strict")[0]
    except LookupError:
        problem = f"its character set {quote(declared or encoding)} is unknown; save it as UTF-8."
        raise DataError(source, None, problem) from None
    except UnicodeError:
        text = "\0"
    if "\0" in text:
        fix = "save it as UTF-8" + ", or name its --encoding" * (not declared)
        raise DataError(source, None, f"this is not {(declared or encoding).upper()} text; {fix}.")
    return text
