"""An ordinary token classifier that a tagger has taught: its encoder, with a softmax for each token."""

import logging
import math
import tempfile
from collections.abc import Iterator, Sequence
from copy import deepcopy
from functools import partial

import numpy as np
import regex
import torch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence
from transformers import (
    AutoModelForTokenClassification,
    AutoTokenizer,
    PreTrainedModel,
    TokenizersBackend,
    Trainer,
    set_seed,
)
from transformers.modeling_outputs import TokenClassifierOutput

from ..data.documents import Document, Sentence, count_words, joined_offsets, sentences_of
from ..data.passages import runs
from ..data.sentence_ends import shortened
from ..encoder_transformer import TransformerEncoder
from ..inference.backends.pytorch import TorchBackend
from ..inference.predictions import answers_in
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
_DISCORD_WEIGHT = 2.0
_NO_SPACE = regex.compile(r"[-(\[“$\p{Han}\p{Hiragana}\p{Katakana}] .|. (?:[-,.;:!?%)\]”]|['’]s|n't)$")


def _labelled(predictor: Predictor, documents: Sequence[Document]) -> Iterator[tuple[Sentence, np.ndarray]]:
    """Yield the tagger's answers as short sentences, each with its words' probabilities of the labels."""
    for block in predictor.read(documents):
        marginals = block.marginals()
        for one in shortened([one for one in answers_in([block]) if one.words]):
            own, marginals = np.split(marginals, [len(one.words)])
            yield one, own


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
    labelled: Sequence[tuple[Sentence, np.ndarray]], tokenizer: TokenizersBackend, ids: dict[str, int]
) -> Iterator[dict[str, Tensor]]:
    """Every token has a target, and a word's later tokens continue its span, so that the pipeline joins them."""
    own = np.eye(len(ids), dtype=np.float32)
    continued = own[[ids["I" + label[1:] if label[:2] == "B-" else label] for label in ids]]
    only_inside = own[[ids[label if label[:2] == "I-" else "O"] for label in ids]]
    for number, (one, marginals) in enumerate(labelled):
        spaced = _typed(one.words) if number % 2 else (" ".join(one.words), joined_offsets(one.words))
        text, offsets = (one.text, one.offsets) if one.raw else spaced
        tokens = tokenizer(text.encode(errors="replace").decode(), truncation=True, return_offsets_mapping=True)
        starts = np.array([start for start, _ in offsets])
        shares = np.vstack([marginals, own[ids["O"]]])  # The last is for a space after the last word.
        targets = np.zeros((len(tokens["input_ids"]), len(ids)), np.float32)
        last = None
        for at, (start, end) in enumerate(tokens["offset_mapping"]):
            word = max(int(starts.searchsorted(end - 1, "right")) - 1, 0)
            if text[start:end].strip():
                targets[at] = shares[word] @ continued if word == last else shares[word]
                last = word
            elif end:  # A space by itself, and no special token.
                targets[at] = shares[word + (word == last)] @ only_inside
        yield {name: torch.tensor(tokens[name]) for name in ("input_ids", "attention_mask")} | {
            "labels": torch.from_numpy(targets)
        }


def _collate(examples: Sequence[dict[str, Tensor]], pad_id: int) -> dict[str, Tensor]:
    fillers = {"input_ids": pad_id, "attention_mask": 0, "labels": 0}
    return {name: pad_sequence([one[name] for one in examples], True, filler) for name, filler in fillers.items()}


def _loss(outputs: TokenClassifierOutput, targets: Tensor, ids: dict[str, int], **_: object) -> Tensor:
    """Neighbours in a span are also pulled to rank the types alike, since the pipeline cuts where they differ."""
    assert outputs.logits is not None
    logits = outputs.logits.float()
    kinds = [label[2:] for label in ids if label[:2] == "B-"]
    begins, insides = ([ids[f"{prefix}-{kind}"] for kind in kinds] for prefix in "BI")
    steps = torch.logaddexp(logits[..., begins], logits[..., insides]).diff(dim=1)
    discord = targets[:, 1:, insides].sum(-1) * steps.var(-1, correction=0)
    return (_DISCORD_WEIGHT * discord.sum() - (targets * logits.log_softmax(-1)).sum()) / targets.sum()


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
    labelled = list(_labelled(predictor, given))
    sentences = [one for one, _ in labelled]
    missing = min(_WORDS - count_words(sentences), 10 * count_words(sentences))
    labelled += _labelled(predictor, list(swapped([Document([one]) for one in sentences], missing)))
    words = count_words(one for one, _ in labelled)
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
            training_arguments(flags, len(labelled), 1, words, has_dev=False),
            partial(_collate, pad_id=tokenizer.pad_token_id or 0),
            list(_examples(labelled, tokenizer, model.config.label2id)),
            compute_loss_func=partial(_loss, ids=model.config.label2id),
            optimizers=(torch.optim.AdamW(groups, fused=True), None),
        )
        logger.info("The classifier learns from %s words, for %g epochs.", f"{words:,}", flags.num_train_epochs)
        report_on_stderr(trainer)
        trainer.train()
    return trainer.accelerator.unwrap_model(model, keep_fp32_wrapper=False).cpu().eval(), tokenizer
