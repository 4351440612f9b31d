"""From a fresh process to the first answer of each export, beside `from transformers import pipeline`.

It also times the commands that need no model.
"""

import subprocess
import sys
from functools import partial
from pathlib import Path

from common import parser, seconds

EXAMPLE = str(Path(__file__).parents[1] / "examples" / "test.conll")
# Linux's own count: `getrusage` would include the peak of the process that started this one.
FIRST_ANSWER = """
import re, sys
from localcrf import Tagger
Tagger(sys.argv[1])("Ines Calloway joined Northgate Freight in Rotterdam last spring.")
print(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1])
"""


def python(*argv: str) -> str:
    return subprocess.run([sys.executable, *argv], check=True, capture_output=True, text=True).stdout


def main() -> None:
    arguments = parser(__doc__)
    arguments.add_argument("exports", nargs="*")
    args = arguments.parse_args()
    peer = seconds(partial(python, "-c", "from transformers import pipeline"), 3)
    print(f"Importing the pipeline: {peer:.2f} s")
    for export in args.exports:
        own = seconds(partial(python, "-c", FIRST_ANSWER, export), 3)
        megabytes = int(python("-c", FIRST_ANSWER, export)) * 1024 / 1e6
        print(f"The first answer of {export}: {own:.2f} s, {own / peer:.2f}x, in {megabytes:.0f} MB")
    for command in (["--help"], ["inspect", EXAMPLE], ["convert", EXAMPLE]):
        own = seconds(partial(python, "-m", "localcrf", *command), 3)
        print(f"localcrf {command[0]}: {own:.2f} s, {own / peer:.2f}x")


if __name__ == "__main__":
    main()
