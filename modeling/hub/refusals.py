"""The Hub's refusals, as one line each."""

from collections.abc import Iterator
from contextlib import contextmanager

from huggingface_hub import constants
from huggingface_hub.errors import HfHubHTTPError, HFValidationError, OfflineModeIsEnabled
from huggingface_hub.utils import httpx


@contextmanager
def explained(repo_id: str) -> Iterator[None]:
    try:
        yield
    except HFValidationError:
        raise ValueError(
            f"{repo_id!r} is no repository name; write NAME or OWNER/NAME, in letters, digits and -_."
        ) from None
    except HfHubHTTPError as error:
        status = error.response.status_code
        causes = {
            401: "the token is missing or not valid; run `hf auth login`, or set HF_TOKEN",
            403: "the token has no permission to write there; use a write token, or --create_pr",
        }
        cause = causes.get(status, error.server_message or "try again later")
        raise OSError(f"The Hub refused {repo_id} (HTTP {status}): {cause}.") from None
    except (httpx.TransportError, OfflineModeIsEnabled):
        raise OSError(
            f"Cannot reach {constants.ENDPOINT}; check the network and HF_HUB_OFFLINE, and try again."
        ) from None
