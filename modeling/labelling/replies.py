"""A language model's replies: the file that keeps them, and the names that one lists."""

import json
import re
import threading
from contextlib import suppress
from pathlib import Path

from .chat import Reply

_THOUGHTS = re.compile(r".*</think>", re.DOTALL)


class KeptReplies:
    """A line for each reply, written as it arrives. With no path they are kept only in memory."""

    def __init__(self, path: Path | None, max_tokens: int) -> None:
        self.path = path
        self.max_tokens = max_tokens
        self.found: dict[str, Reply] = {}
        self._lock = threading.Lock()
        for line in path.read_bytes().splitlines() if path and path.exists() else ():
            with suppress(ValueError, TypeError):  # The job was killed in the middle of this line.
                key, content, cut_off, limit = json.loads(line)
                if not cut_off or limit >= max_tokens:
                    self.found[key] = Reply(content, cut_off)

    def open(self) -> None:
        """Fails before anything is paid for, if the replies could not be kept."""
        if self.path:
            self.path.parent.mkdir(parents=True, exist_ok=True)
            self.path.touch(0o600)
            self.path.open("a").close()

    def add(self, key: str, reply: Reply) -> None:
        with self._lock:
            self.found[key] = reply
            if self.path:
                with self.path.open("a", encoding="ascii") as file:
                    file.write("\n" + json.dumps([key, *reply, self.max_tokens]))


class Unusable(Exception):
    """A reply that says nothing sure about its text."""


def names_in_reply(reply: Reply) -> list[tuple[str, str]]:
    """Each with its type. Thoughts, a code fence or a sentence may stand around the JSON."""
    content = _THOUGHTS.sub("", reply.content, count=1) if "</think>" in reply.content else reply.content
    if reply.cut_off:
        raise Unusable("cut off (see --max_tokens)")
    if not content.strip():
        raise Unusable("empty")
    with suppress(ValueError, TypeError, KeyError, RecursionError):
        answer, end = json.JSONDecoder().raw_decode(content, content.index("{"))
        names = [(one["text"], one["type"]) for one in answer["entities"]]
        is_whole = isinstance(answer["entities"], list) and "{" not in content[end:] and "<think>" not in content
        if is_whole and all(isinstance(part, str) for name in names for part in name):
            return names
    raise Unusable("malformed")
