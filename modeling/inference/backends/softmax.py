"""Scores from a pretrained softmax model, as an encoder under a chain with no weights of its own."""

import re
from collections.abc import Sequence
from typing import cast

import torch
from torch import Tensor
from torch.nn import functional
from transformers import AutoModelForTokenClassification, PreTrainedModel
from transformers.utils import logging

from ...configuration_localcrf import LocalCRFConfig
from ...data.tag_spellings import as_bio_labels, marks_spans
from ...encoder_transformer import TransformerEncoder
from ...modeling_localcrf import LocalCRFForTokenClassification
from ...schemes import LabelSet, Lattice
from ...sequences import neighbour_counts
from ...storage.finding_models import SavedModel
from ...tokenization_localcrf import LocalCRFTokenizer
from ...word_encoder import Tokens
from .pytorch import TorchBackend

# No span starts with one of these. A model's corpus may have had them inside words, where it learnt nothing about them.
_CLOSERS = ".,;:!?)]"
_SENTENCE_WORDS = 64  # Such models are trained on sentences.


class _Classifier(TransformerEncoder, kind="softmax"):
    """A word has the log probabilities of its first token, which is the one that such models are trained on."""

    gives_scores = True
    merging: Tensor
    closers: Tensor

    def __init__(self, model: PreTrainedModel, labels: Sequence[str], closers: Sequence[int]) -> None:
        super().__init__({"kind": "softmax", "layers": None, "window": None}, model.base_model)
        self.model = model
        self.width = len(labels)
        distinct = list(dict.fromkeys(labels))
        self.lattice = Lattice("plain" if LabelSet(distinct).plain else "bio", distinct)
        ids = torch.tensor([self.lattice.ids[label] for label in labels])
        self.register_buffer("merging", functional.one_hot(ids, len(self.lattice.labels)).float())
        self.register_buffer("closers", torch.tensor(closers, dtype=torch.long))

    def read(self, ids: Tensor, mask: Tensor) -> Tensor:
        return self.model(input_ids=ids, attention_mask=mask).logits

    def forward(self, tokens: Tokens) -> Tensor:
        real = tokens.word >= 0
        lattice = self.lattice
        alone = tokens._replace(
            word=torch.where(real, real.cumsum(0) - 1, -1), lengths=real.sum()[None].cpu(), host_word=None
        )
        words = tokens.word[real]
        logits = super().forward(alone)[words != functional.pad(words, (1, 0), value=-1)[:-1]]
        with torch.autocast(logits.device.type, enabled=False):
            shares = logits.softmax(1) @ self.merging
        if not lattice.plain:  # Under IOB1 and IO, an I- label opens a span where none of its type comes before.
            opening, going_on = ([lattice.ids[f"{prefix}-{kind}"] for kind in lattice.types] for prefix in "BI")
            follows = (neighbour_counts(tokens.lengths)[0] > 0).to(shares.device)[:, None]
            before = (shares[:, opening] + shares[:, going_on]).roll(1, 0) * follows
            shares[:, opening] += shares[:, going_on] * (1 - before).clamp(min=0)
            shares[:, opening] *= ~torch.isin(tokens.first_ids(), self.closers)[:, None]
        return shares[:, lattice.state_label].clamp(min=1e-20).log()


def softmax_labels(saved: SavedModel) -> list[str]:
    """One for each of its outputs, as BIO labels or plain tags. Several may be the same."""
    names = cast(dict[str, str], saved.config.get("id2label") or {})
    labels = [names[key] for key in sorted(names, key=int)]
    if all(re.fullmatch(r"LABEL_\d+", label) for label in labels):
        raise ValueError(f"{saved.name} does not name its labels; fill in id2label in its config.json.")
    return as_bio_labels(labels) if marks_spans(labels) else labels


def _load(saved: SavedModel) -> tuple[LocalCRFForTokenClassification, LocalCRFTokenizer]:
    tokenizer = LocalCRFTokenizer.from_encoder(saved.place, "standard-3", **saved.hub)
    options = {"trust_remote_code": False, **saved.hub}
    verbosity = logging.get_verbosity()
    logging.set_verbosity_error()  # Its report would list an unused pooler.
    try:
        softmax_model, report = AutoModelForTokenClassification.from_pretrained(
            saved.place, dtype=torch.float32, output_loading_info=True, **options
        )
    except Exception as error:  # The libraries' errors share no narrower class.
        raise ValueError(f"{saved.name} does not load as a token-classification model: {error}") from None
    finally:
        logging.set_verbosity(verbosity)
    if missing := sorted(report["missing_keys"]):
        raise ValueError(f"{saved.name}: {len(missing)} weights are missing, such as {missing[0]}.")
    spelt = (tokenizer.token_ids([closer]) for closer in _CLOSERS)
    closers = [ids[0] for ids in spelt if len(ids) == 1 and ids[0] != tokenizer.unk_token_id]
    encoder = _Classifier(softmax_model, softmax_labels(saved), closers)
    if "MISC" in encoder.lattice.types:  # The type of CoNLL's corpora, which keep `London-based` whole.
        tokenizer.word_rule = "compounds-3"
    config = LocalCRFConfig([encoder.spec], encoder.lattice.labels, head="linear", split_above=_SENTENCE_WORDS)
    return LocalCRFForTokenClassification(config, [encoder]), tokenizer


class SoftmaxBackend(TorchBackend):
    _read = staticmethod(_load)
