"""How long the commands that need no model take from start to end, beside importing transformers' model classes."""

import os
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

from common import parser, seconds

EXAMPLE = str(Path(__file__).parents[1] / "examples" / "test.conll")
CHECKPOINT = str(Path(__file__).parents[1] / "tests" / "checkpoints" / "format-1")


def python(*argv: str, **environment: str) -> None:
    subprocess.run([sys.executable, *argv], check=True, capture_output=True, env=os.environ | environment)


def main() -> None:
    parser(__doc__).parse_args()
    peer = seconds(partial(python, "-c", "from transformers import AutoModel, PreTrainedModel"), 3)
    print(f"Importing transformers: {peer:.2f} s")
    for command in (["--help"], ["inspect", EXAMPLE], ["convert", EXAMPLE]):
        own = seconds(partial(python, "-m", "localcrf", *command), 3)
        print(f"localcrf {command[0]}: {own:.2f} s, {own / peer:.2f}x")
    with tempfile.TemporaryDirectory() as cache:
        tag = partial(python, "-m", "localcrf", "tag", CHECKPOINT, EXAMPLE, NUMBA_CACHE_DIR=cache)
        print(f"The first tagging after an install takes {seconds(tag) - seconds(tag, 2):.1f} s more than later ones.")


if __name__ == "__main__":
    main()
