"""`localcrf train`."""

import gc
import json
from collections.abc import Sequence

from .options import quiet_transformers


def main(argv: Sequence[str]) -> None:
    from torch import distributed

    from ..training.run import run
    from ..training.settings import parse

    quiet_transformers()
    results = run(parse(argv)).results
    if results is not None:
        print(
            json.dumps(
                {name: value for name, value in results.items() if not name.endswith(("per_type", "_layers"))}, indent=2
            )
        )
    if distributed.is_initialized():
        gc.collect()  # The trainer holds the group, whose threads could otherwise abort the process as Python exits.
        distributed.destroy_process_group()
