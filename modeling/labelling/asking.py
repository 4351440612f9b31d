"""Many requests side by side, none of them twice."""

import logging
from collections.abc import Mapping
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from itertools import islice

from tqdm.auto import tqdm

from .chat import ChatServer, Filtered, Refused, Unanswered
from .prompts import Excerpt, Prompts
from .replies import KeptReplies, Unusable, check_use

logger = logging.getLogger(__name__)

_FAILURES = 8  # After so many in a row, the fault is not with single texts.
_USELESS = 40  # The same for replies, from a model that has given useful ones.


class _Outcomes:
    """Judges when a job is no longer worth going on with."""

    def __init__(self, server: ChatServer, has_worked: bool) -> None:
        self.server = server
        self.has_worked = has_worked
        self.failures: list[Unanswered] = []
        self.unanswered = 0  # In a row.
        self.useless = 0

    def add(self, fault: Unanswered | Unusable | None) -> None:
        if isinstance(fault, Unanswered):
            self.failures.append(fault)
            is_of_its_text = isinstance(fault, Filtered) or (isinstance(fault, Refused) and self.has_worked)
            self.unanswered += not is_of_its_text
            return
        self.unanswered = 0
        self.useless = self.useless + 1 if fault else 0
        self.has_worked |= fault is None
        if self.useless >= (_USELESS if self.has_worked else _FAILURES):
            raise ValueError(
                f"The job is stopped, since {self.useless} replies in a row were useless; the last was {fault}. "
                "Try another --model, a larger --max_tokens, or --server_options."
            )

    def refuse_if_dead(self, requests: int) -> None:
        if not self.has_worked and (self.unanswered >= _FAILURES or len(self.failures) == requests):
            raise ValueError(
                f"{self.server.address} gives no replies: {self.failures[-1]}. Once it does, the same command goes on."
            )


def ask_all(
    server: ChatServer, prompts: Prompts, excerpts: Mapping[str, Excerpt], replies: KeptReplies, concurrency: int
) -> None:
    """Adds to `replies` what it lacks, by the keys of `excerpts`. Requests that are under way are kept in any case."""

    def ask(key: str) -> Unanswered | Unusable | None:
        try:
            reply = server.ask(prompts.messages(excerpts[key]), prompts.schema)
            replies.add(key, reply)
            check_use(reply, excerpts[key].text)
        except (Unanswered, Unusable) as fault:
            return fault
        return None

    missing = [key for key in excerpts if key not in replies.found]
    keys = iter(missing)
    running: set[Future[Unanswered | Unusable | None]] = set()
    outcomes = _Outcomes(server, replies.has_usable)
    with ThreadPoolExecutor(concurrency) as pool, tqdm(total=len(missing), desc="Asking", disable=None) as bar:
        try:
            while running := running | {pool.submit(ask, key) for key in islice(keys, concurrency - len(running))}:
                done, running = wait(running, return_when=FIRST_COMPLETED)
                for one in done:
                    outcomes.add(one.result())
                bar.update(len(done))
                outcomes.refuse_if_dead(len(missing))
                keys = iter(()) if outcomes.unanswered >= _FAILURES else keys
        except BaseException:
            server.stopping.set()
            raise
    if failures := outcomes.failures:
        logger.warning("%d request(s) got no reply: %s. The same command asks again.", len(failures), failures[-1])
