"""A server with the chat-completions protocol: which key it gets, what it takes, and when to ask it again."""

import json
import logging
import os
import random
import re
import threading
import time
from collections.abc import Mapping
from contextlib import suppress
from email.utils import parsedate_to_datetime
from typing import NamedTuple, TypedDict
from urllib.parse import SplitResult, urlsplit

from huggingface_hub import get_token
from huggingface_hub.utils import httpx

logger = logging.getLogger(__name__)

KEY_VARIABLE = "LOCALCRF_API_KEY"
_TRIES = 5
_FIRST_WAIT = 0.5  # In seconds. It doubles with each try.
_LONGEST_WAIT = 600
_LONGEST_ERROR = 600  # Characters.
_UNSUITABLE = (400, 413, 415, 422, 501)  # The request is at fault, so it is no use to repeat it.
_FIXES = {
    401: f"put the server's key in {KEY_VARIABLE}",
    402: "the account has no credit left",
    403: f"check the key in {KEY_VARIABLE}, and its right to this model",
    404: "check --base_url and --model",
}
_AZURE = "/openai/deployments/"
_SCHEMA = "response_format"
_REFUSED_SCHEMAS = 3  # After so many passages went through only without the schema, the server takes none.
_FILTERED = re.compile(r"(?i)content.?(filter|policy|management)|safety|prohibited")
_TOO_LONG = re.compile(r"(?i)context|too (long|large|many)|exceed")


class Message(TypedDict):
    role: str
    content: str


class Reply(NamedTuple):
    content: str
    cut_off: bool


class Unanswered(Exception):
    """One request got no reply. Others may."""


class Refused(Unanswered):
    """The server will refuse the same request again."""


class Filtered(Refused):
    """The server's filter objects to the text."""


def _endpoint(url: SplitResult) -> str:
    """An address with no version gets `/v1`, unless it is one of Azure's."""
    path = url.path.rstrip("/")
    if not path.endswith("/chat/completions"):
        path += "/v1" * (not re.search(rf"/v\d|{_AZURE}", path)) + "/chat/completions"
    return url._replace(path=path).geturl()


def _text_in(content: object) -> str:
    """A message's content may be a list of parts, some of which are thoughts."""
    if isinstance(content, list):
        return "".join(_text_in(part.get("text")) for part in content if part.get("type", "text") == "text")
    return content if isinstance(content, str) else ""


def _reply_in(response: "httpx.Response") -> Reply:
    """Some servers put the whole answer among the model's thoughts."""
    try:
        (choice, *_) = response.json()["choices"]
        if choice.get("finish_reason") == "content_filter":
            raise Filtered("the server's filter withheld the reply")
        texts = (_text_in(choice["message"].get(key)) for key in ("content", "reasoning_content", "reasoning"))
        return Reply(next(filter(str.strip, texts), ""), choice.get("finish_reason") == "length")
    except (AttributeError, KeyError, TypeError, ValueError):
        raise Unanswered("its answer was no chat completion") from None


def _key_for(host: str) -> tuple[str | None, str]:
    """The key, and its name for the user. A provider's own key goes to that provider alone."""
    if key := os.environ.get(KEY_VARIABLE, "").strip():
        return key, f"the key in {KEY_VARIABLE}"
    if host.endswith((".huggingface.co", ".huggingface.cloud")) and (token := get_token()):
        return token, "your Hugging Face token"
    if host == "api.openai.com" and (key := os.environ.get("OPENAI_API_KEY", "").strip()):
        return key, "the key in OPENAI_API_KEY"
    return None, "no key"


def _asked_wait(headers: Mapping[str, str]) -> float:
    """Retry-After has seconds or a date."""
    asked = headers.get("retry-after", "").strip()
    with suppress(ValueError):
        is_number = re.fullmatch(r"[\d.]+", asked)
        return float(asked) if is_number else parsedate_to_datetime(asked).timestamp() - time.time()
    return 0.0


class ChatServer:
    """Several threads may ask it at once. When it asks one to wait, all do.

    `options` are the user's, for the body of each request. One that is None is left out.
    """

    def __init__(
        self, base_url: str, model: str, max_tokens: int, timeout: float, options: Mapping[str, object]
    ) -> None:
        url = urlsplit(base_url)
        if url.scheme not in ("http", "https") or not url.hostname:
            raise ValueError("--base_url must start with http:// or https://, as in http://localhost:8080/v1.")
        key, self.key_name = _key_for(url.hostname)
        if key and not re.fullmatch("[!-~]+", key):
            raise ValueError(f"There is a space or an unusual character in {self.key_name}; copy it again.")
        self.address = f"{url.scheme}://{url.netloc.rpartition('@')[2]}{url.path}"  # The rest may hold a secret.
        self.model = model
        self.stopping = threading.Event()
        self._secrets = [one for one in (key, url.password, url.query) if one]
        headers = {"Authorization": f"Bearer {key}"} if key else {}
        headers |= {"api-key": key} if key and _AZURE in url.path else {}
        self._client = httpx.Client(headers=headers, timeout=timeout, limits=httpx.Limits(max_connections=None))
        self._endpoint = _endpoint(url)
        self._given = options
        limit = {} if "max_completion_tokens" in options else {"max_tokens": max_tokens}
        self._defaults: dict[str, object] = {"temperature": 0, **limit}
        self._takes_schema: bool | None = None  # Until a request shows it.
        self._refused_schemas = 0
        self._quiet_until = 0.0
        self._lock = threading.Lock()

    def close(self) -> None:
        self._client.close()

    def ask(self, messages: list[Message], schema: Mapping[str, object]) -> Reply:
        """A refusal changes later requests only if it is about their form, and the user is then told."""
        shape = {"type": "json_schema", "json_schema": {"name": "entities", "schema": schema, "strict": True}}
        with_schema = self._takes_schema is not False and _SCHEMA not in self._given
        without_schema = False
        while True:
            defaults = self._defaults
            options = {**defaults, **({_SCHEMA: shape} if with_schema else {}), **self._given}
            try:
                reply = self._patiently({"model": self.model, "messages": messages, **options})
            except Refused as refusal:
                if isinstance(refusal, Filtered) or _TOO_LONG.search(str(refusal)):
                    raise
                if self._adapted(defaults, str(refusal)):
                    continue
                if not with_schema or self._takes_schema:
                    raise
                with_schema, without_schema = False, True
            else:
                self._note(with_schema, without_schema)
                return reply

    def _adapted(self, sent: Mapping[str, object], refusal: str) -> bool:
        """Gives up a default that a refusal names. Reasoning models have another name for the limit on tokens."""
        name = next((name for name in sent if name in refusal and name not in self._given), None)
        if name not in ("temperature", "max_tokens"):
            return False
        with self._lock:
            if name in self._defaults:
                renamed = {"max_completion_tokens": sent[name]} if name == "max_tokens" else {}
                self._defaults = {key: value for key, value in self._defaults.items() if key != name} | renamed
                logger.info(
                    "The server refuses %s, so requests %s.", name, f"have {[*renamed][0]}" if renamed else "go without"
                )
        return True

    def _note(self, had_schema: bool, schema_was_refused: bool) -> None:
        with self._lock:
            self._refused_schemas += schema_was_refused
            if had_schema:
                self._takes_schema = True
            elif self._takes_schema is None and self._refused_schemas >= _REFUSED_SCHEMAS:
                self._takes_schema = False
                logger.warning("The server refuses a JSON schema, so the other requests go without one.")

    def _patiently(self, body: Mapping[str, object]) -> Reply:
        for tries in range(_TRIES - 1):
            try:
                return self._request(body)
            except Refused:
                raise
            except Unanswered:
                self.stopping.wait(_FIRST_WAIT * 2**tries * random.uniform(0.8, 1.2))
        return self._request(body)

    def _request(self, body: Mapping[str, object]) -> Reply:
        if self.stopping.wait(max(self._quiet_until - time.monotonic(), 0)):
            raise Unanswered("the job was stopped")
        content = json.dumps({key: value for key, value in body.items() if value is not None})
        try:
            response = self._client.post(self._endpoint, content=content, headers={"Content-Type": "application/json"})
        except httpx.TimeoutException:
            raise Unanswered("it timed out; see --timeout") from None
        except httpx.HTTPError as error:
            raise Unanswered(f"the connection failed: {self._scrubbed(str(error))}") from None
        if not response.is_success:
            raise self._refusal(response)
        return _reply_in(response)

    def _scrubbed(self, text: str) -> str:
        for secret in self._secrets:
            text = text.replace(secret, "…")
        return " ".join(text.split())[:_LONGEST_ERROR]

    def _refusal(self, response: "httpx.Response") -> Exception:
        status = response.status_code
        answer = f"it answered {status}"
        answer += "" if status in (401, 403) else f" {self._scrubbed(response.text)!r}"  # Those quote keys.
        wait = _asked_wait(response.headers)
        if status in _UNSUITABLE:
            return (Filtered if _FILTERED.search(answer) else Refused)(answer)
        if status < 500 and status not in (408, 409, 425, 429):
            return ValueError(f"{self.address} refuses the job: {answer}; {_FIXES.get(status, 'check --base_url')}.")
        if wait > _LONGEST_WAIT:
            return ValueError(f"{self.address} asks to wait {wait / 60:.0f} minutes; run the same command then.")
        self._quiet_until = max(self._quiet_until, time.monotonic() + wait)
        return Unanswered(answer)
