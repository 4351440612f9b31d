"""A language model's replies: the file that keeps them, and the names that one lists."""

import json
import re
import threading
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from ..data.finding_names import NameFinder
from .chat import Reply

_THOUGHTS = re.compile(r"(?is).*(?:[<\[◁]/(?:think|thinking|thought|reasoning)[>\]▷]|<\|channel\|>final<\|message\|>)")
_THINKING = re.compile(r"(?i)[<\[◁](?:think|thinking|thought|reasoning)[>\]▷]")


def _is_usable(reply: Reply) -> bool:
    with suppress(Unusable):
        return names_in_reply(reply) is not None
    return False


class KeptReplies:
    """A line for each reply, written as it arrives. With no path they are kept only in memory.

    A later job asks again where a reply was of no use. One that was cut off waits for more room or other options.
    """

    def __init__(self, path: Path | None, max_tokens: int, options: Mapping[str, object]) -> None:
        self.path = path
        self.max_tokens = max_tokens
        self.options = dict(options)
        self.found: dict[str, Reply] = {}
        self._lock = threading.Lock()
        for line in path.read_bytes().splitlines() if path and path.exists() else ():
            with suppress(ValueError, TypeError):  # The job was killed in the middle of this line.
                key, content, cut_off, limit, *sent = json.loads(line)
                reply = Reply(content, cut_off)
                if _is_usable(reply) or (cut_off and limit >= max_tokens and sent == [self.options]):
                    self.found[key] = reply

    @property
    def has_usable(self) -> bool:
        return any(map(_is_usable, self.found.values()))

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
                    file.write("\n" + json.dumps([key, *reply, self.max_tokens, self.options]))


class Unusable(Exception):
    """A reply that says nothing sure about its text."""


def names_in_reply(reply: Reply) -> list[tuple[str, str]]:
    """Each with its type. Thoughts, a code fence or a sentence may stand around the JSON."""
    content = reply.content[thoughts.end() :] if (thoughts := _THOUGHTS.match(reply.content)) else reply.content
    if reply.cut_off:
        raise Unusable("cut off (see --max_tokens)")
    if not content.strip():
        raise Unusable("empty")
    with suppress(ValueError, TypeError, KeyError, RecursionError):
        answer, end = json.JSONDecoder().raw_decode(content, content.index("{"))
        names = [(one["text"], one["type"]) for one in answer["entities"]]
        is_whole = isinstance(answer["entities"], list) and "{" not in content[end:] and not _THINKING.search(content)
        if is_whole and all(isinstance(part, str) for name in names for part in name):
            return names
    raise Unusable("malformed")


def check_use(reply: Reply, text: str) -> None:
    """Raises `Unusable` also for a reply that lists only names that its text lacks."""
    names = names_in_reply(reply)
    found = NameFinder(text, "").placed(names, 0, nested=False)
    if names and not (found.marks or found.doubtful):
        raise Unusable("a list of names that are not in its text")
