"""What importing the package, and a first call, do and leave alone."""

import json
import subprocess
import sys

import pytest
import torch
from helpers import EXAMPLES, ROOT

from localcrf import Tagger
from localcrf.cli import COMMANDS

MODEL = str(ROOT / "tests" / "checkpoints" / "format-1")
_LIGHT = """
import contextlib, json, sys, localcrf
from localcrf.cli import main
for argv in json.loads(sys.argv[1]):
    with contextlib.suppress(SystemExit):
        assert main(argv) == 0
localcrf.read(argv[1])
print([name for name in ("torch", "transformers", "numba", "datasets", "pandas", "gradio") if name in sys.modules])
"""
_LOADS = f"""
import sys
model = transformers.AutoModel.from_pretrained({MODEL!r})
found = transformers.pipeline("token-classification", {MODEL!r}, aggregation_strategy="simple")("Mara Voss left")
tools = [name for name in ("evaluate", "seqeval", "gradio", "transformers.trainer") if name in sys.modules]
print(type(model).__module__, found[0]["word"], tools)
"""


def last_line(script, *argv):
    done = subprocess.run(
        [sys.executable, "-c", script, *argv], capture_output=True, text=True, stdin=subprocess.DEVNULL
    )
    assert done.returncode == 0, done.stderr[-2000:]
    return done.stdout.splitlines()[-1]


def test_commands_that_need_no_model_import_no_torch():
    file = str(EXAMPLES / "test.conll")
    commands = [
        ["--help"],
        *([name, "--help"] for name in COMMANDS if name != "train"),
        ["inspect", file],
        ["convert", file],
    ]
    assert last_line(_LIGHT, json.dumps(commands)) == "[]"


@pytest.mark.parametrize(
    "imports",
    [
        "import localcrf, transformers",
        "import transformers, localcrf",
        "from localcrf.configuration_localcrf import LocalCRFConfig; import transformers",
    ],
)
def test_the_auto_classes_know_the_model_in_any_order_of_imports(imports):
    assert last_line(imports + _LOADS) == "localcrf.modeling_localcrf Mara Voss []"


def test_tagging_changes_no_setting_of_torch(trained, monkeypatch):
    monkeypatch.setattr(torch, "set_num_threads", lambda count: pytest.fail("the threads were set"))
    tagger, seen = Tagger(trained), []
    layer = tagger.model.encoders[0].model.encoder.layer[0]
    layer.register_forward_hook(lambda *args: seen.append(torch.backends.mkldnn.enabled))
    assert tagger("Mara Voss left") and seen == [True] and torch.is_grad_enabled()
