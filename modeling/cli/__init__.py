"""The `localcrf` command. Results go to standard output, everything else to standard error."""

import importlib
import logging
import os
import sys
from collections.abc import Sequence

from .. import __version__
from ..views.terminal import printable

COMMANDS = {
    "inspect": "show what is understood of annotated files",
    "convert": "write annotated files in another format",
    "annotate": "correct a tagger in a browser while it learns",
    "label": "ask a language model for labels to train on",
    "train": "train a tagger",
    "tag": "find the entities in text",
    "redact": "hide the entities in text",
    "evaluate": "score a model, or a file of predictions",
    "compare": "say whether one model is really better than another",
    "drift": "say whether a model's score still holds on new text",
    "audit": "rank the annotations that are most likely wrong",
    "select": "pick the texts that are most worth annotating",
    "demo": "try a model in a browser",
    "serve": "answer requests over HTTP",
    "export": "write a quicker model for a CPU, or one with no custom code",
    "push": "publish a model on the Hub",
}
_INSTALL = "Install the whole package, with pip install . in its folder."


class _Formatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        return "Warning: " * (record.levelno > logging.INFO) + printable(record.getMessage())


def _log_to_stderr() -> None:
    logger = logging.getLogger("localcrf")
    handler = logging.StreamHandler()
    handler.setFormatter(_Formatter())
    logger.handlers = [handler]
    logger.propagate = False
    logger.setLevel(logging.INFO if os.environ.get("RANK", "0") == "0" else logging.ERROR)


def main(argv: Sequence[str] | None = None) -> int:
    name, *rest = (sys.argv[1:] if argv is None else argv) or ["--help"]
    if name in ("-h", "--help", "--version"):
        lines = ["usage: localcrf COMMAND [--help]\n", *(f"  {one:10}{about}" for one, about in COMMANDS.items())]
        print(f"localcrf {__version__}" if name == "--version" else "\n".join(lines))
        return 0
    _log_to_stderr()
    if hasattr(sys.stdout, "reconfigure"):
        sys.stdout.reconfigure(
            encoding="utf-8", errors="backslashreplace", newline="\n"
        )  # Or Windows would end a row of CSV in \r\r\n.
    try:
        if name not in COMMANDS:
            raise ValueError(f"Unknown command {name!r}; choose from {', '.join(COMMANDS)}.")
        status = importlib.import_module(f".{name}_command", __name__).main(rest)
        sys.stdout.flush()
        return status or 0
    except BrokenPipeError:  # The reader has had enough, as `head` does.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    except KeyboardInterrupt:
        print("Interrupted.", file=sys.stderr)
        return 130
    except ModuleNotFoundError as error:
        missing = str(error.name).partition(".")[0]
        if missing not in ("torch", "transformers", "datasets", "pyarrow"):
            raise
        print(f"Error: This needs {missing}; only tagging with an export works without it. {_INSTALL}", file=sys.stderr)
        return 2
    except (ValueError, OSError) as error:
        if os.environ.get("LOCALCRF_DEBUG"):
            raise
        named = isinstance(error, OSError) and error.filename
        print("Error:", printable(f"{error.filename}: {error.strerror}." if named else str(error)), file=sys.stderr)  # type: ignore[union-attr]
        return 2
    return 0
