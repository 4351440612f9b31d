"""Sequence tagging with locally-contextual and latent-schema CRFs. Importing this registers the Auto classes."""

import importlib
from typing import TYPE_CHECKING

from .registration import register_with_transformers

if TYPE_CHECKING:
    from .api.annotating_call import annotate
    from .api.exporting_call import export
    from .api.labelling_call import label
    from .api.tagger import Tagger
    from .api.training_call import train
    from .chain import LinearChain
    from .configuration_localcrf import LocalCRFConfig
    from .data.documents import Document, Sentence
    from .data.reading import read
    from .modeling_bert_localcrf import BertForLocalCRFTagging, BertLocalCRFConfig
    from .modeling_localcrf import LocalCRFForTokenClassification
    from .tokenization_localcrf import LocalCRFTokenizer
    from .training.data.collation import DataCollatorForLocalCRF
    from .training.loop.trainer import LocalCRFTrainer

__version__ = "0.4.0"

__all__ = [
    "BertForLocalCRFTagging",
    "BertLocalCRFConfig",
    "DataCollatorForLocalCRF",
    "Document",
    "LinearChain",
    "LocalCRFConfig",
    "LocalCRFForTokenClassification",
    "LocalCRFTokenizer",
    "LocalCRFTrainer",
    "Sentence",
    "Tagger",
    "annotate",
    "export",
    "label",
    "read",
    "train",
]

# Each name loads on first use, so that a program that only reads files never imports torch.
_HOMES = {
    "BertForLocalCRFTagging": ".modeling_bert_localcrf",
    "BertLocalCRFConfig": ".modeling_bert_localcrf",
    "DataCollatorForLocalCRF": ".training.data.collation",
    "Document": ".data.documents",
    "LinearChain": ".chain",
    "LocalCRFConfig": ".configuration_localcrf",
    "LocalCRFForTokenClassification": ".modeling_localcrf",
    "LocalCRFTokenizer": ".tokenization_localcrf",
    "LocalCRFTrainer": ".training.loop.trainer",
    "Sentence": ".data.documents",
    "Tagger": ".api.tagger",
    "annotate": ".api.annotating_call",
    "export": ".api.exporting_call",
    "label": ".api.labelling_call",
    "read": ".data.reading",
    "train": ".api.training_call",
}


def __getattr__(name: str) -> object:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(_HOMES[name], __name__), name)


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})


register_with_transformers()
