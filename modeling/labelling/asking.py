"""Many requests side by side, none of them twice."""

import logging
from collections.abc import Mapping
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from itertools import islice

from tqdm.auto import tqdm

from .chat import ChatServer, Unanswered
from .prompts import Excerpt, Prompts
from .replies import KeptReplies

logger = logging.getLogger(__name__)

_FAILURES = 8  # After so many in a row, the fault is not with single texts.


def ask_all(
    server: ChatServer, prompts: Prompts, excerpts: Mapping[str, Excerpt], replies: KeptReplies, concurrency: int
) -> None:
    """Adds to `replies` what it lacks, by the keys of `excerpts`. Requests that are under way are kept in any case."""

    def ask(key: str) -> Unanswered | None:
        try:
            replies.add(key, server.ask(prompts.messages(excerpts[key]), prompts.schema))
        except Unanswered as failure:
            return failure
        return None

    missing = [key for key in excerpts if key not in replies.found]
    keys = iter(missing)
    running: set[Future[Unanswered | None]] = set()
    failures: list[Unanswered] = []
    in_a_row = 0
    with ThreadPoolExecutor(concurrency) as pool, tqdm(total=len(missing), desc="Asking", disable=None) as bar:
        try:
            while running := running | {pool.submit(ask, key) for key in islice(keys, concurrency - len(running))}:
                done, running = wait(running, return_when=FIRST_COMPLETED)
                for failure in (one.result() for one in done):
                    failures += filter(None, [failure])
                    in_a_row = in_a_row + 1 if failure else 0
                bar.update(len(done))
                if in_a_row >= _FAILURES or (failures and len(failures) == len(missing) and not replies.found):
                    raise ValueError(
                        f"{server.address} gives no replies: {failures[-1]}. Once it does, the same command goes on."
                    )
        except BaseException:
            server.stopping.set()
            raise
    if failures:
        logger.warning("%d request(s) got no reply: %s. The same command asks again.", len(failures), failures[-1])
