"""A server with the chat-completions protocol: which key it gets, what it takes, and when to ask it again."""

import os
import random
import re
import threading
import time
from collections.abc import Mapping
from contextlib import suppress
from email.utils import parsedate_to_datetime
from typing import Any, NamedTuple, TypedDict
from urllib.parse import urlsplit

from huggingface_hub import InferenceClient, get_token
from huggingface_hub.errors import HfHubHTTPError, InferenceTimeoutError, OfflineModeIsEnabled
from huggingface_hub.utils import httpx

from ..data.problems import quote

KEY_VARIABLE = "LOCALCRF_API_KEY"
_NO_KEY = "none"  # With no key at all, the client would send the user's Hub token to any server.
_TRIES = 5
_FIRST_WAIT = 0.5  # In seconds. It doubles with each try.
_LONGEST_WAIT = 600
_UNSUITABLE = (400, 413, 415, 422, 501)  # The request is at fault, so it is no use to repeat it.
_FIXES = {
    401: f"put the server's key in {KEY_VARIABLE}",
    402: "the account has no credit left",
    403: f"check the key in {KEY_VARIABLE}, and its right to this model",
    404: "check --base_url and --model",
}


class Message(TypedDict):
    role: str
    content: str


class Reply(NamedTuple):
    content: str
    cut_off: bool


class Unanswered(Exception):
    """One request got no reply. Others may."""


class _Unsuitable(Unanswered):
    pass


class _Verbatim(str):
    """The client would rewrite a `json_schema` format into the dialect of one server, which the others refuse."""

    def __eq__(self, other: object) -> bool:
        return self is other

    __hash__ = str.__hash__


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
    """Several threads may ask it at once. When it asks one to wait, all do."""

    def __init__(self, base_url: str, model: str, max_tokens: int, timeout: float) -> None:
        url = urlsplit(base_url)
        if url.scheme not in ("http", "https") or not url.hostname:
            raise ValueError("--base_url must start with http:// or https://, as in http://localhost:8080/v1.")
        key, self.key_name = _key_for(url.hostname)
        if key and not re.fullmatch("[!-~]+", key):
            raise ValueError(f"There is a space or an unusual character in {self.key_name}; copy it again.")
        self.address = f"{url.scheme}://{url.netloc.rpartition('@')[2]}{url.path}"  # The rest may hold a secret.
        self.model = model
        self.max_tokens = max_tokens
        self.stopping = threading.Event()
        self._secrets = [one for one in (key, url.password, url.query) if one]
        self._client = InferenceClient(base_url=url.geturl(), api_key=key or _NO_KEY, timeout=timeout)
        self._dialect = 0  # The first that the server is known to take.
        self._quiet_until = 0.0

    def ask(self, messages: list[Message], schema: Mapping[str, object]) -> Reply:
        """With the schema if the server takes one. Some models also refuse a temperature or a limit."""
        sampling: dict[str, Any] = {"temperature": 0, "max_tokens": self.max_tokens}
        shape = {"type": _Verbatim("json_schema"), "json_schema": {"name": "entities", "schema": schema}}
        dialects = [sampling | {"response_format": shape}, sampling]
        for number, options in list(enumerate(dialects))[self._dialect :]:
            with suppress(_Unsuitable):
                return self._in_dialect(number, messages, options)
        return self._in_dialect(len(dialects), messages, {})

    def _in_dialect(self, number: int, messages: list[Message], options: dict[str, Any]) -> Reply:
        for tries in range(_TRIES):
            if self.stopping.wait(max(self._quiet_until - time.monotonic(), 0)):
                raise Unanswered("the job was stopped")
            try:
                reply = self._request(messages, options)
            except _Unsuitable:
                raise
            except Unanswered:
                if tries + 1 == _TRIES:
                    raise
                self.stopping.wait(_FIRST_WAIT * 2**tries * random.uniform(0.8, 1.2))
            else:
                self._dialect = max(self._dialect, number)
                break
        return reply

    def _request(self, messages: list[Message], options: dict[str, Any]) -> Reply:
        try:
            (choice, *_) = self._client.chat_completion(list(map(dict, messages)), model=self.model, **options).choices
            content = choice.message.content
        except HfHubHTTPError as error:
            raise self._refusal(error.response) from None
        except OfflineModeIsEnabled:
            raise ValueError("HF_HUB_OFFLINE forbids every request, even to your own server; unset it.") from None
        except InferenceTimeoutError:
            raise Unanswered("it timed out; see --timeout") from None
        except httpx.HTTPError as error:
            raise Unanswered(f"the connection failed: {self._scrubbed(str(error))}") from None
        except (AttributeError, TypeError, ValueError):
            raise Unanswered("its answer was no chat completion") from None
        return Reply(content if isinstance(content, str) else "", choice.finish_reason == "length")

    def _scrubbed(self, text: str) -> str:
        for secret in self._secrets:
            text = text.replace(secret, "…")
        return " ".join(text.split())[:200]

    def _refusal(self, response: "httpx.Response") -> Exception:
        status = response.status_code
        answer = f"it answered {status}"
        with suppress(httpx.StreamError):
            answer += "" if status in (401, 403) else f" {quote(self._scrubbed(response.text))}"  # They quote keys.
        wait = _asked_wait(response.headers)
        if status in _UNSUITABLE:
            return _Unsuitable(answer)
        if status < 500 and status not in (408, 409, 425, 429):
            return ValueError(f"{self.address} refuses the job: {answer}; {_FIXES.get(status, 'check --base_url')}.")
        if wait > _LONGEST_WAIT:
            return ValueError(f"{self.address} asks to wait {wait / 60:.0f} minutes; run the same command then.")
        self._quiet_until = max(self._quiet_until, time.monotonic() + wait)
        return Unanswered(answer)
