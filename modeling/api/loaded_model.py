"""The half of `Tagger` that holds a model: it loads, pickles, saves and pushes it."""

import os
import tempfile
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Self, SupportsIndex, TypeVar, Unpack, cast

from ..inference.backends import load_backend
from ..inference.backends.contract import Backend, Device, State
from ..inference.predictor import Predictor
from ..storage.finding_models import SavedModel, find_model
from ..tagger_settings import HubOptions

if TYPE_CHECKING:  # An export is used without torch. What needs torch is imported by the method that does.
    from ..modeling_localcrf import LocalCRFPreTrainedModel
    from ..tokenization_localcrf import LocalCRFTokenizer

Loaded = TypeVar("Loaded", bound="LoadedModel")


class LoadedModel:
    _saved: SavedModel | None = None
    _precision = "fp32"
    _card: str | None = None  # Of a model whose folder is gone.
    _in_fork: Backend | None = None
    _as_loaded: State | None = None  # Taken when the model or the tokenizer is first handed out.

    def __init__(
        self,
        model_name_or_path: str | os.PathLike,
        device: Device = None,
        *,
        split_sentences: bool | None = None,
        precision: str = "fp32",
        layer: str | None = None,
        **hub: Unpack[HubOptions],
    ) -> None:
        self._saved = find_model(model_name_or_path, **hub)
        self._precision = precision
        self._predictor = Predictor.load(self._saved, device, precision, split_sentences).only(layer)

    @classmethod
    def from_model(
        cls,
        model: "LocalCRFPreTrainedModel",
        tokenizer: "LocalCRFTokenizer",
        *,
        split_sentences: bool | None = None,
        precision: str = "fp32",
        card: str | None = None,
        layer: str | None = None,
    ) -> Self:
        """Tag with a model that is in memory.

        Args:
            model: it stays on its device, and is put in evaluation mode.
            tokenizer: the model's own.
            split_sentences, precision, layer: as for `Tagger`.
            card: the README.md to save with it. By default one is made from the model's settings.

        Returns:
            A `Tagger` that shares the model's weights.
        """
        from ..inference.backends.pytorch import TorchBackend

        backend = TorchBackend.over(model, tokenizer, precision)
        return cls.over(Predictor(backend, split_sentences, chosen_layer=layer), card)

    @classmethod
    def over(cls, predictor: Predictor, card: str | None = None) -> Self:
        """Wrap a predictor that a command has already loaded."""
        return _restore(cls, {"_predictor": predictor, "_card": card})

    def _editable(self) -> Backend:
        if self._saved is not None and self._as_loaded is None:
            self._as_loaded = _state(self._predictor.backend)
        return self._predictor.backend

    def _is_edited(self) -> bool:
        if self._as_loaded is None:
            return False
        before = self._as_loaded
        now = _state(self._predictor.backend)
        comparable = before.contents is not None and now.contents is not None
        return before.settings != now.settings or (comparable and before.contents != now.contents)

    def _same_files(self) -> SavedModel | None:
        """Return the files that the model came from, if they still hold exactly this model."""
        return self._saved if self._saved and self._saved.is_unchanged() and not self._is_edited() else None

    @property
    def model(self) -> "LocalCRFPreTrainedModel":
        """The torch model. That of an export has only its `config` and its `label_set`."""
        return cast("LocalCRFPreTrainedModel", self._editable().model)

    @model.setter
    def model(self, model: "LocalCRFPreTrainedModel") -> None:
        self._predictor = replace(self._predictor, backend=replace(self._editable(), model=model))

    @property
    def tokenizer(self) -> "LocalCRFTokenizer":
        """The model's tokenizer. That of an export has only its `word_rule`, its `language` and `cut`."""
        return cast("LocalCRFTokenizer", self._editable().tokenizer)

    @tokenizer.setter
    def tokenizer(self, tokenizer: "LocalCRFTokenizer") -> None:
        self._predictor = replace(self._predictor, backend=replace(self._editable(), tokenizer=tokenizer))

    @property
    def split_sentences(self) -> bool | None:
        """As it was given to `Tagger`. You may change it."""
        return self._predictor.split_sentences

    @split_sentences.setter
    def split_sentences(self, split: bool | None) -> None:
        self._predictor = replace(self._predictor, split_sentences=split)

    def __reduce_ex__(self, protocol: SupportsIndex) -> str | tuple[object, ...]:
        """While its files hold the same model, another process loads them again: no weights are sent or hashed."""
        if saved := self._same_files():
            device = self._predictor.backend.device
            return _reload, (
                type(self),
                saved,
                device,
                self._precision,
                self.split_sentences,
                self._predictor.chosen_layer,
            )
        return _restore, (type(self), vars(self) | {"_in_fork": None})

    def _usable(self, batch_size: int | None = None) -> Predictor:
        """A forked process inherits a model on a GPU that it cannot use, and loads one of its own."""
        backend = self._predictor.backend
        if not backend.lost_in_fork:
            return self._predictor if batch_size is None else replace(self._predictor, batch_size=batch_size)
        saved = self._same_files()
        if saved is None:
            raise ValueError("A forked process cannot use a model on a GPU; save it and load it, or drop num_proc.")
        self._in_fork = self._in_fork or load_backend(saved, backend.device, self._precision)
        return replace(self._predictor, backend=self._in_fork, batch_size=batch_size)

    def save(self, folder: str | os.PathLike, *, overwrite: bool = False) -> None:
        """Write the model, its tokenizer, its code and its card.

        Args:
            folder: where they go.
            overwrite: replace a model that is there.
        """
        from ..hub.saving import save_tagger

        save_tagger(self._predictor, self._saved, self._card, Path(folder), overwrite)

    def push_to_hub(
        self,
        repo_id: str,
        *,
        private: bool | None = None,
        revision: str | None = None,
        create_pr: bool = False,
        commit_message: str = "Upload the tagger",
        token: str | None = None,
    ) -> str:
        """Publish the model in one commit, as `localcrf push` does.

        Args:
            repo_id: such as `me/tagger`. It is created if need be.
            private: whether a new repository is private.
            revision: the branch to commit to.
            create_pr: open a pull request instead.
            commit_message: its title.
            token: by default, that of `hf auth login`.

        Returns:
            The address of the commit or of the pull request.
        """
        from ..hub.publishing import push

        with tempfile.TemporaryDirectory() as scratch:
            folder = Path(scratch, repo_id.rpartition("/")[2].strip(".") or "tagger")
            self.save(folder)
            return push(folder, repo_id, private, revision, create_pr, commit_message, token)


def _state(backend: Backend) -> State:
    tokenizer = backend.tokenizer
    reading = tokenizer.word_rule, tokenizer.letter_case, tokenizer.language
    words = id(tokenizer), reading, tokenizer.backend_tokenizer.get_vocab_size()
    model = backend.state()
    return State([model.settings, words], model.contents)


def _reload(
    kind: type[Loaded], saved: SavedModel, device: str, precision: str, split_sentences: bool | None, layer: str | None
) -> Loaded:
    """The stamp in `saved` also tells a retrained model from the one before it, to whoever hashes the pickle."""
    return kind(saved.place, device, split_sentences=split_sentences, precision=precision, layer=layer, **saved.hub)


def _restore(kind: type[Loaded], state: dict[str, object]) -> Loaded:
    loaded = kind.__new__(kind)
    vars(loaded).update(state)
    return loaded
