"""Writes docs/api.md from the public docstrings. A test fails while that page is out of date."""

import ast
import inspect
import re
import textwrap
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import localcrf
from localcrf.api.questions import CallOptions, Constraints
from localcrf.configuration_localcrf import ModelSettings

PAGE = Path(__file__).parents[1] / "docs" / "api.md"
# Each name, with those of its members that are ours and public.
PUBLIC: dict[Any, tuple[str, ...]] = {
    localcrf.train: (),
    localcrf.annotate: (),
    localcrf.export: (),
    localcrf.label: (),
    localcrf.Tagger: (
        *(
            "__call__",
            "stream",
            "nbest",
            "uncertainty",
            "table",
            "records",
            "write",
            "redact",
            "write_redacted",
            "redaction_threshold",
            "show",
            "evaluate",
        ),
        *("drift", "save", "push_to_hub", "from_model"),
    ),
    CallOptions: (),
    Constraints: (),
    localcrf.read: (),
    localcrf.Document: ("from_text",),
    localcrf.Sentence: (),
    localcrf.LocalCRFForTokenClassification: ("from_encoder", "forward", "chain"),
    ModelSettings: (),
    localcrf.LocalCRFConfig: ("from_encoder",),
    localcrf.LocalCRFTokenizer: ("from_encoder",),
    localcrf.LocalCRFTrainer: (),
    localcrf.DataCollatorForLocalCRF: (),
    localcrf.BertForLocalCRFTagging: (),
    localcrf.BertLocalCRFConfig: (),
    localcrf.LinearChain: (
        *("log_partition", "log_prob", "log_mass", "marginals", "viterbi", "restrict", "temper", "cross_entropy"),
    ),
}


def signature(name: str, thing: Any) -> str | None:  # noqa: ANN401
    """As the source has it, with the defaults and without the types. None for a record."""
    source = thing.__init__ if thing is localcrf.Tagger else thing
    tree = ast.parse(textwrap.dedent(inspect.getsource(source))).body[0]
    found = (one for one in ast.walk(tree) if isinstance(one, ast.FunctionDef))
    function = next((one for one in found if one is tree or one.name == "__init__"), None)
    if function is None:
        return None
    function.args.args = [one for one in function.args.args if one.arg not in ("self", "cls")]
    for argument in ast.walk(function.args):
        if isinstance(argument, ast.arg):
            argument.annotation = None
    return f"{name}({ast.unparse(function.args)})"


def markdown(docstring: str) -> Iterator[str]:
    for paragraph in docstring.split("\n\n"):
        title, _, rest = paragraph.partition("\n")
        if title == "Args:":
            entries = (" ".join(one.split()).split(": ", 1) for one in re.split(r"\n(?=    \S)", rest))
            yield "\n".join(f"- `{names}`: {about}" for names, about in entries)
        elif title == "Returns:":
            yield f"**Returns:** {' '.join(rest.split())}"
        else:
            yield f"```pycon\n{paragraph}\n```" if title.startswith(">>>") else paragraph


def entries() -> Iterator[tuple[str, Any]]:
    for thing, members in PUBLIC.items():
        yield thing.__name__, thing
        yield from ((f"{thing.__name__}.{member}", getattr(thing, member)) for member in members)


def page() -> str:
    blocks = ["# API reference", "This page is made from the docstrings, by `python .ci/api_reference.py`."]
    for name, thing in entries():
        blocks.append(f"{'###' if '.' in name else '##'} `{name}`")
        if called := signature(name, thing):
            blocks.append(f"```text\n{textwrap.fill(called, 110, subsequent_indent='    ')}\n```")
        blocks += markdown(inspect.getdoc(thing) or "")
    return "\n\n".join(blocks) + "\n"


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
