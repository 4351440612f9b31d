"""E-mail, through the standard library: who wrote to whom, the subject, the body and the attachments."""

import email
import email.header
import email.policy
import re
from collections.abc import Iterator
from dataclasses import dataclass
from email.message import EmailMessage

from ..problems import DataError
from .charsets import decoded
from .contract import PICTURES, Attachments, Extracted, joined, refusing_damage
from .web_page import read_page

_HEADERS = re.compile(
    r"(?i)(resent-|x-original-|original-)?(from|sender|reply-to|to|cc|bcc|date|subject)"
    r"|delivered-to|disposition-notification-to|organization|comments|keywords"
)
_MAILBOX = re.compile(rb"^From \S+ +\w{3} .*\d{4}.*\n", re.MULTILINE)  # Starts each message of an mbox file.
_ENCODED_WORD = r"=\?[\w*-]+\?[BbQq]\?[!->@-~ ]*\?="
_ENCODED_WORDS = re.compile(rf"{_ENCODED_WORD}(?:\s+{_ENCODED_WORD})*", re.ASCII)


def _unflowed(text: str, deletes_space: bool) -> str:
    """Under `format=flowed`, a line that ends in a space goes on in the next that is quoted as deeply."""
    parts = []
    goes_on = None  # The quotation marks of the line before, if that goes on.
    for line in text.split("\n"):
        words = line.lstrip(">")
        marks = line.removesuffix(words)
        is_soft = words.endswith(" ") and words.strip() not in ("", "--")
        own = words.removeprefix(" ") if goes_on == marks else f"\n{line}"
        parts.append(own.removesuffix(" " * (is_soft and deletes_space)))
        goes_on = marks if is_soft else None
    return "".join(parts)


@dataclass(frozen=True)
class _Reader:
    source: str
    encoding: str
    attached: Attachments

    def _header(self, raw: str) -> str:
        """Decode a header as it was written, since parsing an address loses names."""

        def plain(words: re.Match[str]) -> str:
            parts = (
                (part, (charset or "").partition("*")[0]) for part, charset in email.header.decode_header(words[0])
            )
            return "".join(decoded(part, charset, self.source, self.encoding) for part, charset in parts)

        text = decoded(raw.encode("ascii", "surrogateescape"), None, self.source, self.encoding)
        return " ".join(_ENCODED_WORDS.sub(plain, text).split())

    def _body(self, part: EmailMessage) -> Extracted:
        content = part.get_payload(decode=True)
        assert isinstance(content, bytes)
        if part.get_content_maintype() == "image" and not part.is_attachment():
            return Extracted("", left_out=[PICTURES])
        if part.get_content_maintype() != "text" or part.get_content_subtype() == "rtf":
            return self.attached(
                content, part.get_filename() or "", f"an attachment of the type {part.get_content_type()}"
            )
        text = decoded(content, part.get_content_charset(), self.source, self.encoding).replace("\r\n", "\n")
        if part.get_content_subtype() == "html":
            return read_page(text, self.source)
        if str(part.get_param("format")).lower() == "flowed":
            text = _unflowed(text, str(part.get_param("delsp")).lower() == "yes")
        return Extracted(text)

    def parts(self, part: EmailMessage) -> Iterator[Extracted]:
        headers = ((name, raw) for name, raw in part.raw_items() if _HEADERS.fullmatch(name))
        yield from (Extracted(f"{name}: {self._header(raw)}") for name, raw in headers)
        if name := part.get_filename():
            yield Extracted(f"Attachment: {name}")
        if part.is_multipart():
            inner: list[EmailMessage] = part.get_payload()  # type: ignore[assignment]
            each = [joined(self.parts(one)) for one in inner]
            if part.get_content_subtype() == "alternative":  # A plain version may say only that there is another.
                each = sorted(each, key=lambda own: -len(own.text.split()))[:1]
            yield from each
            return
        try:
            yield self._body(part)
        except DataError as error:
            if not name:
                raise
            yield Extracted("", [f"an attachment ({error.problem.partition(';')[0]})"])

    def message(self, content: bytes) -> Extracted:
        if b"\0" in content[:100]:
            raise DataError(self.source, None, "this mail is in UTF-16, or is binary; save it as UTF-8.")
        return joined(self.parts(email.message_from_bytes(content, policy=email.policy.default)))


def extract(content: bytes, source: str, encoding: str, attached: Attachments) -> Extracted:
    """In a mailbox, a message that cannot be read is named, and the others are read."""
    reader = _Reader(source, encoding, attached)
    messages = list(filter(None, _MAILBOX.split(content.removeprefix(b"\xef\xbb\xbf").lstrip())))
    each = []
    for number, message in enumerate(messages, 1):
        try:
            with refusing_damage(source, "e-mail"):
                each.append(reader.message(message))
        except DataError as error:
            if len(messages) == 1:
                raise
            each.append(Extracted("", [f"message {number} ({error.problem.rstrip('.')})"]))
    return joined(each)
