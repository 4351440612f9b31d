"""Tells the Auto classes of transformers about our models, as soon as a program has imported it and no sooner."""

import importlib.util
import sys
from collections.abc import Sequence
from importlib.abc import MetaPathFinder
from importlib.machinery import ModuleSpec
from types import ModuleType


def _register() -> None:
    if sys.modules["transformers"].__version__.startswith("4."):  # An export runs beside it; a checkpoint needs 5.
        return
    from transformers import AutoConfig, AutoModel, AutoModelForTokenClassification, AutoTokenizer

    from .configuration_localcrf import LocalCRFConfig
    from .modeling_bert_localcrf import BertForLocalCRFTagging
    from .modeling_localcrf import LocalCRFForTokenClassification
    from .tokenization_localcrf import LocalCRFTokenizer

    for model in (LocalCRFForTokenClassification, BertForLocalCRFTagging):
        AutoConfig.register(model.config_class.model_type, model.config_class, exist_ok=True)
        AutoModel.register(model.config_class, model, exist_ok=True)
        AutoModelForTokenClassification.register(model.config_class, model, exist_ok=True)
        AutoTokenizer.register(model.config_class, LocalCRFTokenizer, exist_ok=True)
    AutoTokenizer.register(LocalCRFConfig, fast_tokenizer_class=LocalCRFTokenizer, exist_ok=True)


class _Watcher(MetaPathFinder):
    """Registers once transformers is imported, and none of our own modules is half-way through its import.

    A plain post-import hook would not do: it may be one of the modules to register that imports transformers.
    """

    searching = False
    unfinished = 0

    def find_spec(self, name: str, path: Sequence[str] | None, target: ModuleType | None = None) -> ModuleSpec | None:
        if self.searching or not (name == "transformers" or name.startswith(f"{__package__}.")):
            return None
        self.searching = True
        try:
            spec = importlib.util.find_spec(name)
        finally:
            self.searching = False
        if spec is None or spec.loader is None:
            return spec
        execute = spec.loader.exec_module

        def execute_and_register(module: ModuleType) -> None:
            self.unfinished += 1
            try:
                execute(module)
            finally:
                self.unfinished -= 1
            if not self.unfinished and sys.modules.get("transformers") and self in sys.meta_path:
                sys.meta_path.remove(self)
                _register()

        spec.loader.exec_module = execute_and_register  # type: ignore[method-assign]
        return spec


def register_with_transformers() -> None:
    if sys.modules.get("transformers"):
        _register()
    else:
        sys.meta_path.insert(0, _Watcher())
