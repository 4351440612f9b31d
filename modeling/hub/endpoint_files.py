"""The files with which Hugging Face Inference Endpoints runs a pushed model."""

import io
import zipfile
from importlib.metadata import requires
from pathlib import Path

# Not transformers, so that the endpoint's toolkit keeps the version that it runs on.
_FOR_AN_EXPORT = (
    *("defusedxml", "filelock", "jinja2", "numpy", "onnxruntime", "phonenumbers", "psutil", "pydantic"),
    *("python-stdnum", "pyyaml", "regex", "safetensors", "sentencex", "tokenizers", "tqdm"),
)
_HANDLER = '''"""Inference Endpoints runs this file. The package that it needs lies beside it, as localcrf.zip."""

import sys
from pathlib import Path

sys.path.append(str(Path(__file__).with_name("localcrf.zip")))

from localcrf.serving.endpoint import EndpointHandler

__all__ = ["EndpointHandler"]
'''


def _package() -> bytes:
    """The same bytes each time, so that pushing again changes nothing."""
    root = Path(__file__).parent.parent
    packed = io.BytesIO()
    sources = {path.relative_to(root).as_posix(): path for kind in ("py", "jinja") for path in root.rglob(f"*.{kind}")}
    with zipfile.ZipFile(packed, "w") as archive:
        for name, path in sorted(sources.items()):
            archive.writestr(zipfile.ZipInfo(f"localcrf/{name}"), path.read_bytes(), zipfile.ZIP_DEFLATED)
    return packed.getvalue()


def endpoint_files(exported: bool) -> dict[str, bytes]:
    listed = [line.partition(";")[::2] for line in requires("localcrf") or ()]
    wanted = _FOR_AN_EXPORT if exported else ("pydantic",)
    needed = sorted({name.strip() for name, extra in listed if name.startswith(wanted) or not (extra or exported)})
    return {
        "handler.py": _HANDLER.encode(),
        "requirements.txt": "\n".join([*needed, ""]).encode(),
        "localcrf.zip": _package(),
    }
