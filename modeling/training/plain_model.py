"""An ordinary token classifier that a tagger has taught: its encoder, with a softmax for each token."""

import logging
import math
import tempfile
from collections.abc import Iterator, Sequence
from copy import deepcopy
from typing import Any

import numpy as np
import regex
import torch
from transformers import (
    AutoModelForTokenClassification,
    AutoTokenizer,
    DataCollatorForTokenClassification,
    PreTrainedModel,
    TokenizersBackend,
    Trainer,
    set_seed,
)

from ..alignment import IGNORE
from ..data.documents import Document, Sentence, count_words, joined_offsets, sentences_of
from ..data.passages import runs
from ..data.sentence_ends import shortened
from ..encoder_transformer import TransformerEncoder
from ..inference.backends.pytorch import TorchBackend
from ..inference.predictor import Predictor, words_in
from ..quick_kernels import use_quick_kernels
from ..storage.finding_models import PLAIN_MARK
from ..transformer_families import layer_list
from .loop.progress import report_on_stderr
from .options.flags import TrainerFlags
from .options.schedule import training_arguments
from .teachers.swapping import swapped

logger = logging.getLogger(__name__)
_WORDS = 50_000  # Swapping names makes the text up to so much.
_MOST_WORDS = 150_000
_WORDS_READ = 120_000  # In all the epochs, at least.
_TUNED_LAYERS = 6
_LEARNING_RATE = 1.5e-4
_CLASSIFIER_RATE = 3e-3
_NO_SPACE = regex.compile(r"[-(\[“$\p{Han}\p{Hiragana}\p{Katakana}] .|. (?:[-,.;:!?%)\]”]|['’]s|n't)$")


def _labelled(predictor: Predictor, documents: Sequence[Document]) -> list[Sentence]:
    """Return the tagger's answers, in the passages that it reads."""
    rows = (row for block in predictor.read(documents) for row in block.rows())
    return [one for row in rows if row.sentence.words for one in shortened([row.sentence])]


def _typed(words: Sequence[str]) -> tuple[str, list[tuple[int, int]]]:
    """Space words as a person would, and return the text with each word's place in it."""
    text = ""
    offsets = []
    for before, word in zip(["( ", *words], words, strict=False):
        text += "" if not text or _NO_SPACE.match(f"{before[-1]} {word}") else " "
        offsets.append((len(text), len(text) + len(word)))
        text += word
    return text, offsets


def _examples(
    sentences: Sequence[Sentence], tokenizer: TokenizersBackend, ids: dict[str, int]
) -> Iterator[dict[str, Any]]:
    """Every token has a label, and a word's later tokens continue its span, so that the pipeline joins them."""
    for number, one in enumerate(sentences):
        spaced = _typed(one.words) if number % 2 else (" ".join(one.words), joined_offsets(one.words))
        text, offsets = (one.text, one.offsets) if one.raw else spaced
        tokens = tokenizer(text.encode(errors="replace").decode(), truncation=True, return_offsets_mapping=True)
        starts = np.array([start for start, _ in offsets])
        labels = []
        last = None
        for start, end in tokens.pop("offset_mapping"):
            word = max(int(starts.searchsorted(end - 1, "right")) - 1, 0)
            label = one.labels[word]
            if not text[start:end].strip():  # A special token, or a space by itself.
                following = one.labels[word + 1 : word + 2] if last == word else [label]
                labels.append(IGNORE if end == 0 else ids[next((own for own in following if own[:2] == "I-"), "O")])
                continue
            labels.append(ids["I" + label[1:] if word == last and label[:2] == "B-" else label])
            last = word
        yield {"input_ids": tokens["input_ids"], "attention_mask": tokens["attention_mask"], "labels": labels}


def _classifier(backend: TorchBackend) -> PreTrainedModel:
    tagger = backend.model
    encoder = tagger.encoders[0]
    if tagger.label_set.plain or tagger.crfs[1:] or tagger.needs_pos or not isinstance(encoder, TransformerEncoder):
        raise ValueError("--plain is for one layer of spans that do not nest, over a transformer.")
    config = deepcopy(encoder.model.config)
    config.id2label = dict(enumerate(tagger.label_set.labels))
    config.label2id = dict(tagger.label_set.ids)
    setattr(config, PLAIN_MARK, True)
    model = AutoModelForTokenClassification.from_config(config)
    model.base_model.load_state_dict(encoder.model.state_dict(), strict=False)  # It may have a pooler.
    use_quick_kernels(model)
    if layers := layer_list(model.base_model):
        model.base_model.requires_grad_(False)
        layers[-_TUNED_LAYERS:].requires_grad_(True)
    return model


def _own_tokenizer(backend: TorchBackend, model: PreTrainedModel) -> TokenizersBackend:
    """Return the encoder's ordinary tokenizer, which the tagger's own has kept but for its way with spaces."""
    with tempfile.TemporaryDirectory() as folder:
        model.config.save_pretrained(folder)
        backend.tokenizer.backend_tokenizer.save(f"{folder}/tokenizer.json")
        special = {name: str(token) for name, token in backend.tokenizer.special_tokens_map.items()}
        window = getattr(backend.model.encoders[0], "window", 512)
        cased = {"do_lower_case": getattr(backend.tokenizer.backend_tokenizer.normalizer, "lowercase", False)}
        return AutoTokenizer.from_pretrained(folder, model_max_length=window, add_prefix_space=True, **special, **cased)


def taught_classifier(
    backend: TorchBackend, documents: Sequence[Document]
) -> tuple[PreTrainedModel, TokenizersBackend]:
    """Teach a classifier the tagger's answers for some texts, and for more that are made by swapping their names."""
    set_seed(0)
    model = _classifier(backend)
    tokenizer = _own_tokenizer(backend, model)
    predictor = Predictor(backend)
    given = next(runs(documents, words_in, _MOST_WORDS))
    logger.info("The tagger labels %s words.", f"{count_words(sentences_of(given)):,}")
    sentences = _labelled(predictor, given)
    missing = min(_WORDS - count_words(sentences), 10 * count_words(sentences))
    sentences += _labelled(predictor, list(swapped([Document([one]) for one in sentences], missing)))
    words = count_words(sentences)
    own = [weights for name, weights in model.named_parameters() if not name.startswith(f"{model.base_model_prefix}.")]
    tuned = [weights for weights in model.base_model.parameters() if weights.requires_grad]
    groups = [{"params": tuned, "lr": _LEARNING_RATE}, {"params": own, "lr": _CLASSIFIER_RATE}]
    with tempfile.TemporaryDirectory() as folder:
        flags = TrainerFlags(
            folder,
            num_train_epochs=min(max(math.ceil(_WORDS_READ / words), 2), 10),
            per_device_train_batch_size=16,
            save_strategy="no",
            others={"train_sampling_strategy": "group_by_length"},
        )
        trainer = Trainer(
            model,
            training_arguments(flags, len(sentences), 1, words, has_dev=False),
            DataCollatorForTokenClassification(tokenizer),
            list(_examples(sentences, tokenizer, model.config.label2id)),
            optimizers=(torch.optim.AdamW(groups, fused=True), None),
        )
        logger.info("The classifier learns from %s words, for %g epochs.", f"{words:,}", flags.num_train_epochs)
        report_on_stderr(trainer)
        trainer.train()
    return trainer.accelerator.unwrap_model(model, keep_fp32_wrapper=False).cpu().eval(), tokenizer
