"""E-mail, through the standard library: who wrote to whom, the subject, the body and the attachments."""

import email
import email.policy
import re
from collections.abc import Callable, Iterator
from email.message import EmailMessage

from ..problems import DataError
from .contract import Extracted, refusing_damage
from .web_page import text_of_page

_HEADERS = ("From", "Sender", "Reply-To", "To", "Cc", "Bcc", "Date", "Subject")
_MAILBOX = re.compile(rb"^From \S+ +\w{3} .*\d{4}.*\n", re.MULTILINE)  # Starts each message of an mbox file.

Attachments = Callable[[bytes, str], Extracted | None]  # Extracts a file, given its name. None if it is no document.


def _decoded(part: EmailMessage, encoding: str) -> str:
    content = part.get_payload(decode=True)
    assert isinstance(content, bytes)
    return content.decode(part.get_content_charset() or encoding, "replace").replace("\r\n", "\n")


def _parts(part: EmailMessage, source: str, encoding: str, attached: Attachments) -> Iterator[Extracted]:
    for header in _HEADERS:
        yield from (Extracted(f"{header}: {value}") for value in part.get_all(header, ()))
    if name := part.get_filename():
        yield Extracted(f"Attachment: {name}")
    if part.is_multipart():
        inner: list[EmailMessage] = part.get_payload()  # type: ignore[assignment]
        each = [list(_parts(one, source, encoding, attached)) for one in inner]
        if part.get_content_subtype() == "alternative":  # A plain version may say only that there is another.
            each = [max(each, key=lambda own: sum(len(one.text.split()) for one in own), default=[])]
        yield from (one for own in each for one in own)
    elif part.get_content_type() == "text/html":
        yield Extracted(text_of_page(_decoded(part, encoding), source))
    elif part.get_content_maintype() == "text" and part.get_content_subtype() != "rtf":
        yield Extracted(_decoded(part, encoding))
    elif part.get_content_maintype() != "image" or part.is_attachment():
        try:
            found = attached(part.get_payload(decode=True), name or "")  # type: ignore[arg-type]
        except DataError:
            found = None
        yield found or Extracted("", [f"an attachment of the type {part.get_content_type()}"])


def extract(content: bytes, source: str, encoding: str, attached: Attachments) -> Extracted:
    with refusing_damage(source, "e-mail"):
        messages = _MAILBOX.split(content.removeprefix(b"\xef\xbb\xbf").lstrip())
        parsed = (email.message_from_bytes(one, policy=email.policy.default) for one in messages if one)
        parts = [part for message in parsed for part in _parts(message, source, encoding, attached)]
    text = "\n\n".join(part.text.strip("\n") for part in parts if part.text.strip()) + "\n"
    return Extracted(text, [one for part in parts for one in part.unread])
