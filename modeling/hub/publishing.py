"""Sends a saved tagger to the Hub in one commit."""

import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import cast

from huggingface_hub import CommitOperationAdd, HfApi, get_token
from huggingface_hub.errors import HfHubHTTPError
from huggingface_hub.utils import validate_repo_id

from ..inference.backends.onnx import OnnxBackend, exported_files
from ..inference.backends.pytorch import TorchBackend
from ..inference.backends.softmax import SoftmaxBackend
from ..shipping import shipped_files
from ..storage.finding_models import EXPORTED, PLAIN_MARK, SavedModel, find_model
from ..storage.fingerprints import sha256
from ..storage.loading_models import load_tagger
from .card import card_without_a_run, with_repository
from .endpoint_files import endpoint_files
from .refusals import explained

_DATA = (
    "config.json",
    "model*.safetensors",
    "model.safetensors.index.json",
    "tokenizer*.json",
    "extra_tokenizers.json",
)


def _check_that_it_loads(files: dict[str, Path | bytes], folder: Path) -> None:
    """Load only the files that would be sent, in a new process."""
    with tempfile.TemporaryDirectory() as scratch:
        copy = Path(scratch, "model")
        copy.mkdir()
        for name, content in files.items():
            if isinstance(content, bytes):
                (copy / name).write_bytes(content)
            else:
                shutil.copyfile(content, copy / name)
        environment = os.environ | {"HF_HUB_OFFLINE": "1", "HF_MODULES_CACHE": str(Path(scratch, "modules"))}
        script = Path(__file__).with_name("load_check.py")
        done = subprocess.run([sys.executable, "-P", script, copy], env=environment, capture_output=True, text=True)
    if done.returncode:
        cause = (done.stderr.strip().splitlines() or [f"exit status {done.returncode}"])[-1]
        raise ValueError(f"{folder} would not load for others, so nothing was sent: {cause}")


def _check_export(saved: SavedModel) -> None:
    for name, expected in cast(dict[str, str], saved.config["sha256"]).items():
        if sha256(saved.file(name)) != expected:
            raise ValueError(f"{saved.name}: {name} has changed since it was exported, so nothing was sent.")


def _plain_files(saved: SavedModel, repo_id: str, revision: str | None) -> dict[str, Path | bytes]:
    """An ordinary model needs no code, not even for Inference Endpoints."""
    SoftmaxBackend.load(saved, "cpu", "fp32")  # It refuses a damaged one.
    folder = Path(saved.place)
    paths = (path for pattern in (*_DATA, "onnx/model.onnx*") for path in sorted(folder.glob(pattern)))
    card = with_repository(saved.file("README.md").read_text("utf-8-sig"), repo_id, revision)
    return {"README.md": card.encode(), **{path.relative_to(folder).as_posix(): path for path in paths}}


def files_to_send(folder: str | os.PathLike, repo_id: str, revision: str | None = None) -> dict[str, Path | bytes]:
    """The files to send, by their names in the repository, once they are known to load.

    The code is this package's own, so that no other Python file in the folder is ever run or sent.
    """
    with explained(repo_id):
        validate_repo_id(repo_id)
    folder = Path(folder)
    if not folder.is_dir():
        raise ValueError(f"{folder}: no such folder; name the --output_dir of a training run.")
    saved = find_model(folder)
    if saved.is_softmax_model and saved.config.get(PLAIN_MARK):
        return _plain_files(saved, repo_id, revision)
    exported = saved.kind == EXPORTED
    backend = OnnxBackend.load(saved) if exported else TorchBackend(*load_tagger(saved))
    files: dict[str, Path | bytes] = {path.name: path for pattern in _DATA for path in sorted(folder.glob(pattern))}
    with tempfile.TemporaryDirectory() as scratch:  # Saved afresh: it may have been an encoder's own tokenizer.
        backend.tokenizer.save_pretrained(scratch)  # type: ignore[attr-defined]
        files |= {path.name: path.read_bytes() for path in sorted(Path(scratch).glob("*.json"))}
    readme = folder / "README.md"
    card = readme.read_text("utf-8-sig") if readme.is_file() else card_without_a_run(backend, repo_id)
    files["README.md"] = with_repository(card, repo_id, revision).encode()
    files |= endpoint_files(exported)
    if not isinstance(backend, TorchBackend):
        _check_export(saved)
        return files | {name: folder / name for name in exported_files(saved)}
    model = backend.model
    code = shipped_files(type(model).__module__, [encoder.spec["kind"] for encoder in model.encoders])
    files |= {name: source.encode() for name, source in sorted(code.items())}
    _check_that_it_loads(files, folder)
    return files


def check_access(repo_id: str, token: str | None) -> None:
    """What can be refused without the network."""
    with explained(repo_id):
        validate_repo_id(repo_id)
    if not (token or get_token()):
        raise ValueError("There is no Hub token; run `hf auth login`, or set HF_TOKEN.")


def push(
    folder: str | os.PathLike,
    repo_id: str,
    private: bool | None = None,
    revision: str | None = None,
    create_pr: bool = False,
    commit_message: str = "Upload the tagger",
    token: str | None = None,
) -> str:
    """Returns the address of the commit, or of the pull request."""
    check_access(repo_id, token)
    files = files_to_send(folder, repo_id, revision)
    api = HfApi(token=token)
    with explained(repo_id):
        try:
            full_name = api.create_repo(repo_id, private=private, exist_ok=True).repo_id
        except HfHubHTTPError as error:  # A pull request needs no right to the repository.
            if not (create_pr and error.response.status_code == 403):
                raise
            full_name = repo_id
        if private and api.model_info(full_name).private is False:
            raise ValueError(
                f"{full_name} exists and is public, so nothing was sent; make it private, or drop --private."
            )
        if revision not in (None, "main") and not create_pr and not str(revision).startswith("refs/"):
            api.create_branch(full_name, branch=str(revision), exist_ok=True)
        files["README.md"] = with_repository(bytes(files["README.md"]).decode(), full_name, revision).encode()
        operations = [CommitOperationAdd(name, content) for name, content in files.items()]
        commit = api.create_commit(
            full_name, operations, commit_message=commit_message, revision=revision, create_pr=create_pr
        )
    return commit.pr_url or commit.commit_url
