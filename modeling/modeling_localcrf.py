"""The tagger as a transformers model: tokens → word features → scores → chain."""

import os
import shutil
from collections.abc import Callable, Mapping, MutableMapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, ClassVar, Unpack, cast

import torch
from torch import Tensor, nn
from torch.utils.weak import WeakIdKeyDictionary
from transformers import PreTrainedModel, initialization
from transformers.utils import ModelOutput

from .adapters import train_head_whole
from .alignment import IGNORE, STARTS_WORD, guess_word_index, token_logits, token_roles, word_labels
from .chain import LinearChain
from .configuration_localcrf import LocalCRFConfig, ModelSettings, hub_options, load_encoders
from .crf import CRF, Scaler, Transitions
from .encoder_transformer import TransformerEncoder
from .losses import as_trained, summed_loss, taught_loss
from .schemes import LabelSet
from .shipping import ship_code
from .tagger_settings import HubOptions, TaggerConfig, settle
from .tiers import by_layer, layer_numbers, layer_posteriors
from .tokenization_localcrf import LocalCRFTokenizer, pretrained_tokenizer
from .transfers import inputs_on_host
from .word_encoder import Encoder, Tokens, encoder_from


@dataclass
class LocalCRFOutput(ModelOutput):
    """`logits` [batch, tokens, labels] are for the pipeline; `word_labels` [batch, words] are the answer."""

    loss: Tensor | None = None
    logits: Tensor | None = None
    word_labels: Tensor | None = None
    hidden_states: tuple[Tensor, ...] | None = None


class _TrainingOutput(LocalCRFOutput):
    """Holds only the loss until somebody asks for more, so that a training step decodes nothing."""

    # Found by the loss, since Accelerate builds a new output around it under mixed precision.
    unread: ClassVar[MutableMapping[Tensor, Callable[[], tuple[Tensor | None, Tensor]]]] = WeakIdKeyDictionary()

    def _complete(self) -> None:
        if self.loss is not None and (answer := self.unread.pop(self.loss, None)):
            logits, self["word_labels"] = answer()
            if logits is not None:
                self["logits"] = logits
                self.move_to_end("word_labels")

    def __getattribute__(self, name: str) -> Any:  # noqa: ANN401
        if name in ("logits", "word_labels"):
            self._complete()
        return super().__getattribute__(name)

    def __getitem__(self, key: str | int | slice) -> Any:  # noqa: ANN401
        if key not in ("loss", 0):
            self._complete()
        return super().__getitem__(key)


class LocalCRFPreTrainedModel(PreTrainedModel):
    """All of a tagger but the place where it keeps its encoders."""

    accepts_loss_kwargs = True
    supports_gradient_checkpointing = True
    _supports_sdpa = True
    _keep_in_fp32_modules_strict = ["crf", "later_crfs"]

    config: TaggerConfig
    encoders: Sequence[Encoder]
    piece_roles: Tensor
    encoder_names: Sequence[str] = ()  # Those given to `from_encoder`.
    _pushing = False
    _is_replica = False  # DataParallel sets it on its copies.

    def _add_crf(self, vocab_size: int) -> None:
        settle(self.config)
        width = sum(encoder.width for encoder in self.encoders if not encoder.gives_scores)
        self.crf = CRF(self.config, width)
        layers = layer_numbers(self.config)
        if layers[1:] and any(encoder.gives_scores for encoder in self.encoders):
            raise ValueError("N-gram features score one lattice, so they cannot learn nested spans or several layers.")
        self.later_crfs = nn.ModuleList(CRF(self.config, width, layer) for layer in layers[1:])
        self.register_buffer("piece_roles", torch.empty(vocab_size, dtype=torch.uint8))
        self.post_init()
        # A device map keeps these whole. `post_init` finds those of a transformer only if it is a direct child.
        whole = [type(one).__name__ for one in (self.crf, *self.encoders) if not isinstance(one, TransformerEncoder)]
        inner = (name for module in self.modules() for name in getattr(module, "_no_split_modules", None) or ())
        self._no_split_modules = {*whole, *inner}
        for path, module in self.named_modules():  # Nor does it find tied weights, such as T5's embeddings.
            for copy, source in getattr(module, "all_tied_weights_keys", {}).items() if path else ():
                self.all_tied_weights_keys[f"{path}.{copy}"] = f"{path}.{source}"

    def __setattr__(self, name: str, value: Any) -> None:  # noqa: ANN401
        super().__setattr__(name, value)
        if name == "peft_config":  # PEFT sets this once it has put its adapters in.
            for adapter, config in value.items():
                train_head_whole(self, adapter, config)

    def _init_weights(self, module: nn.Module) -> None:
        if isinstance(module, nn.Linear):
            bound = module.in_features**-0.5
            initialization.uniform_(module.weight, -bound, bound)
            if module.bias is not None:
                initialization.zeros_(module.bias)
        elif isinstance(module, Transitions):
            for scores in module.parameters():
                initialization.zeros_(scores)
        elif isinstance(module, Scaler):
            initialization.zeros_(module.mean)
            initialization.ones_(module.deviation)
        elif module is self:
            initialization.constant_(self.piece_roles, STARTS_WORD)

    def learn_token_roles(self, name_or_path: str | os.PathLike, hub: HubOptions) -> None:
        """Note which tokens continue a word, for input from an encoder's own tokenizer, which has no `word_index`."""
        try:
            tokenizer = pretrained_tokenizer(name_or_path, **hub)
        except (OSError, ValueError):  # Weights with no tokenizer that we can use: each token counts as a word.
            return
        self.piece_roles.copy_(token_roles(tokenizer, len(self.piece_roles)))

    def freeze_encoder(self) -> None:
        """Train only what lies above the encoders."""
        for encoder in self.encoders:
            encoder.freeze()

    @property
    def is_frozen(self) -> bool:
        return all(encoder.frozen for encoder in self.encoders)

    @property
    def needs_pos(self) -> bool:
        return any(encoder.needs_pos for encoder in self.encoders)

    @property
    def label_set(self) -> LabelSet:
        return self.crf.lattice

    @property
    def crfs(self) -> list[CRF]:
        """The CRF of each tier."""
        return [self.crf, *cast(Sequence[CRF], self.later_crfs)]

    @property
    def annotation_layers(self) -> dict[str | None, list[CRF]]:
        """The tiers of each, by its name. An only layer has none."""
        return by_layer(self.config, self.crfs)

    def get_input_embeddings(self) -> nn.Module | None:
        first = self.encoders[0]
        return first.model.get_input_embeddings() if isinstance(first, TransformerEncoder) else None

    def _tokens(
        self,
        input_ids: Tensor,
        attention_mask: Tensor | None = None,
        word_index: Tensor | None = None,
        extra_pieces: Tensor | None = None,
        pos_ids: Tensor | None = None,
        labels: Tensor | None = None,
    ) -> tuple[list[Tokens], Tensor]:
        """Return each encoder's packed tokens, and the first one's word index. They lie where the inputs do."""
        input_ids = input_ids.long()  # A batch with no tokens at all arrives as floats.
        mask = torch.ones_like(input_ids, dtype=torch.bool) if attention_mask is None else attention_mask.bool()
        if word_index is None and not len(self.piece_roles):
            raise ValueError("Give this model the output of its own LocalCRFTokenizer.")
        if word_index is None:
            word_index = guess_word_index(self.piece_roles.to(input_ids.device)[input_ids], mask, labels)
        word_index = word_index.long() * mask
        lengths = nn.functional.pad(word_index, (0, 1)).amax(1).cpu()
        pos = None if pos_ids is None else pos_ids[pos_ids > 0].long()
        tokens = [Tokens.pack(input_ids, mask, word_index, lengths, pos)]
        for number in range(1, len(self.encoders)):
            if extra_pieces is None:
                raise ValueError("This model has several encoders: give it the output of its own LocalCRFTokenizer.")
            owner, ids, words = extra_pieces.unbind(-1)
            tokens.append(Tokens.pack(ids, owner == number, words, lengths, pos))
        return tokens, word_index

    def tier_scores(self, tokens: Sequence[Tokens]) -> list[Tensor]:
        """Packed scores [words, states] for each tier, from each encoder's tokens."""
        features: list[Tensor] = []
        scores: list[Tensor] = []
        for encoder, own in zip(self.encoders, tokens, strict=True):
            (scores if encoder.gives_scores else features).append(encoder(own).to(own.ids.device))
        later: list[Tensor] = []
        if features:
            joined = torch.cat(features, 1) if features[1:] else features[0]
            first, *later = (crf.score(joined, tokens[0].lengths) for crf in self.crfs)
            scores.append(first)
        return [torch.stack([one.to(scores[-1].device) for one in scores]).sum(0), *later]

    def _read(
        self,
        input_ids: Tensor | None = None,
        attention_mask: Tensor | None = None,
        word_index: Tensor | None = None,
        extra_pieces: Tensor | None = None,
        pos_ids: Tensor | None = None,
        word_features: Tensor | None = None,
        word_counts: Tensor | None = None,
        labels: Tensor | None = None,
        line_breaks: Tensor | None = None,
        device: torch.device | None = None,
        **unused: object,
    ) -> tuple[list[LinearChain], Tensor | None]:
        """Return each tier's chain, and the word of each token if there are tokens.

        With a `device`, the inputs have been brought from there to the host, and the chains are on the host too.
        """
        if word_features is not None and word_counts is not None:
            if self._is_replica:
                raise ValueError("DataParallel cannot divide packed word_features; use LocalCRFTrainer, or torchrun.")
            lengths = word_counts.cpu()
            word_index = None
            scores = [crf.score(word_features, lengths) for crf in self.crfs]
        elif input_ids is None:
            raise ValueError("Give input_ids, or word_features and word_counts.")
        else:
            tokens, word_index = self._tokens(input_ids, attention_mask, word_index, extra_pieces, pos_ids, labels)
            lengths = tokens[0].lengths
            scores = self.tier_scores([one.to(device) for one in tokens] if device else tokens)
        if labels is None:  # An annotation says for itself where its spans end.
            scores = [crf.across_lines(own, line_breaks, lengths) for crf, own in zip(self.crfs, scores, strict=True)]
        return [crf.chain(own, lengths, bool(device)) for crf, own in zip(self.crfs, scores, strict=True)], word_index

    def _answer(
        self, chains: Sequence[LinearChain], word_index: Tensor | None, device: torch.device
    ) -> tuple[Tensor | None, Tensor]:
        """The logits of the tokens, if there are tokens, and the label of each word, in the first layer."""
        posterior, *_ = layer_posteriors(self.annotation_layers, [chain.arrays() for chain in chains]).values()
        best = torch.from_numpy(posterior.best_labels).to(device)
        logits = None
        if word_index is not None:
            marginals = torch.from_numpy(posterior.marginals()).to(chains[0].emissions.dtype).to(device)
            logits = token_logits(marginals, best, word_index.to(device), self.label_set)
            if self._is_replica:  # The copies' answers are joined, so need one width.
                best = nn.functional.pad(best, (0, word_index.shape[1] - best.shape[1]), value=-1)
        return logits, best.masked_fill(best < 0, IGNORE)

    def chain(self, **inputs: Tensor) -> LinearChain:
        """Score a batch without decoding it.

        Args:
            inputs: any batch that `forward` takes.

        Returns:
            A `LinearChain` over the paths of the first tier.
        """
        return self._read(**inputs, device=None)[0][0]

    def forward(
        self,
        input_ids: Tensor | None = None,
        attention_mask: Tensor | None = None,
        token_type_ids: Tensor | None = None,
        word_index: Tensor | None = None,
        extra_pieces: Tensor | None = None,
        pos_ids: Tensor | None = None,
        word_features: Tensor | None = None,
        word_counts: Tensor | None = None,
        labels: Tensor | None = None,
        unknown_weights: Tensor | None = None,
        num_items_in_batch: Tensor | int | None = None,
        return_dict: bool | None = None,
        line_breaks: Tensor | None = None,
        teacher_states: Tensor | None = None,
        teacher_transitions: Tensor | None = None,
        later_tiers: Tensor | None = None,
        output_hidden_states: bool | None = None,
        **unused: object,
    ) -> LocalCRFOutput | tuple[Tensor, ...]:
        """Tag a batch, and give its loss if it has labels.

        Args:
            input_ids, attention_mask, word_index, extra_pieces, pos_ids, line_breaks: the tokenizer's output.
            token_type_ids, unused: ignored.
            word_features, word_counts: cached features `[words, width]` and `[batch]`, in place of tokens.
            labels: one id for each word, or for each token with -100 on all but a word's first. A word whose label is
                negative is unknown, and is summed over.
            unknown_weights: log-weights `[batch, words, labels]` for the unknown words.
            later_tiers: the other tiers' labels, `[batch, words, later tiers]`.
            teacher_states, teacher_transitions: what a teacher expects, for a sequence of unknown words.
            num_items_in_batch: what the loss is divided by. By default it is the number of labels other than -100.
            output_hidden_states: also give the first encoder's, from a second pass.
            return_dict: with False, the result is a tuple.

        Returns:
            The `loss`, `logits` for each token, and `word_labels`, which spell the outermost spans of the answer.
        """
        inputs = {
            "input_ids": input_ids,
            "attention_mask": attention_mask,
            "word_index": word_index,
            "extra_pieces": extra_pieces,
            "pos_ids": pos_ids,
            "word_counts": word_counts,
            "line_breaks": line_breaks,
            "labels": labels,
            "later_tiers": later_tiers,
            "unknown_weights": unknown_weights,
            "teacher_states": teacher_states,
            "teacher_transitions": teacher_transitions,
        }
        given = input_ids if word_features is None else word_features
        device = self.device if given is None else given.device  # A replica of DataParallel has no `device`.
        is_step = labels is not None and self.training and return_dict is not False and not output_hidden_states
        if is_step:  # The loss is computed on the host, so a step waits for a GPU only a few times.
            inputs = inputs_on_host(inputs)
        chains, word_index = self._read(**inputs, word_features=word_features, device=device if is_step else None)
        loss = None
        if labels is not None:
            count = (labels != IGNORE).sum() if num_items_in_batch is None else torch.as_tensor(num_items_in_batch)
            loss = self._summed_loss(chains, word_index, inputs).to(device) / count.to(device).clamp(min=1)
        if loss is not None and is_step:
            _TrainingOutput.unread[loss] = partial(self._answer, chains, word_index, device)
            return _TrainingOutput(loss)
        states = self._hidden_states(input_ids, attention_mask) if output_hidden_states else None
        logits, best = self._answer(chains, word_index, chains[0].emissions.device)
        output = LocalCRFOutput(loss, logits, best, states)
        return output.to_tuple() if return_dict is False else output

    def _summed_loss(
        self, chains: Sequence[LinearChain], word_index: Tensor | None, inputs: Mapping[str, Tensor | None]
    ) -> Tensor:
        labels, states, transitions = (inputs[name] for name in ("labels", "teacher_states", "teacher_transitions"))
        assert labels is not None
        by_word = word_labels(labels, chains[0].lengths, word_index)
        loss = summed_loss(self.crfs, chains, by_word, inputs["later_tiers"], inputs["unknown_weights"])
        if states is None or transitions is None:
            return loss
        return loss + taught_loss(as_trained(chains[0], self.crf), states, transitions).sum()

    def _hidden_states(self, input_ids: Tensor | None, attention_mask: Tensor | None) -> tuple[Tensor, ...]:
        first = self.encoders[0]
        if input_ids is None or not isinstance(first, TransformerEncoder) or input_ids.shape[1] > first.window:
            raise ValueError(
                "Hidden states need tokens that fit in one window of a first encoder that is a transformer."
            )
        return first.model(input_ids=input_ids, attention_mask=attention_mask, output_hidden_states=True).hidden_states

    def save_pretrained(self, save_directory: str | os.PathLike, *args: Any, **kwargs: Any) -> None:
        """Save weights and config, with the code that loads them."""
        model = next(kind for kind in type(self).__mro__ if LocalCRFPreTrainedModel in kind.__bases__)
        classes = {"AutoConfig": type(self.config), "AutoModel": model, "AutoModelForTokenClassification": model}
        self.config.auto_map = {
            auto: f"{kind.__module__.rpartition('.')[2]}.{kind.__name__}" for auto, kind in classes.items()
        }
        # The "original format" has BERT's old weight names, which Trainer would not find when it reloads a checkpoint.
        super().save_pretrained(save_directory, *args, **{"save_original_format": False} | kwargs)
        if kwargs.get("is_main_process", True):
            for weights in Path(save_directory).glob("*.safetensors"):  # safetensors lets only their owner read them.
                with suppress(FileNotFoundError):
                    shutil.copymode(Path(save_directory, "config.json"), weights)
            ship_code(model.__module__, save_directory, [encoder.spec["kind"] for encoder in self.encoders])
            with suppress(OSError, ValueError):  # Weights that came without a tokenizer leave without one.
                if self._pushing and self.encoder_names:
                    LocalCRFTokenizer.from_encoder(self.encoder_names).save_pretrained(save_directory)
                elif self._pushing and self.name_or_path:
                    LocalCRFTokenizer.from_pretrained(self.name_or_path).save_pretrained(save_directory)

    def push_to_hub(self, *args: Any, **kwargs: Any) -> str:
        """Push as any model does, with the tokenizer that lies where this model came from."""
        self._pushing = True
        try:
            return super().push_to_hub(*args, **kwargs)
        finally:
            self._pushing = False


class LocalCRFForTokenClassification(LocalCRFPreTrainedModel):
    """A CRF over the word features of one or more encoders.

    Args:
        config: a `LocalCRFConfig`. Most programs call `from_encoder` or `from_pretrained` instead.
        encoders: with their weights. By default they are built from the config, untrained.

    >>> model = LocalCRFForTokenClassification.from_encoder(
    ...     "distilbert/distilbert-base-cased", labels=["O", "B-PER", "I-PER"], scheme="latent-word"
    ... )
    >>> round(sum(weights.numel() for weights in model.crf.parameters()) / 1e6, 1)
    3.9
    """

    config_class = LocalCRFConfig
    base_model_prefix = "localcrf"

    def __init__(self, config: LocalCRFConfig, encoders: Sequence[Encoder] | None = None) -> None:
        super().__init__(config)
        if not config.encoders:
            raise ValueError("The config names no encoder. To start from a pretrained one, use from_encoder().")
        for module in (module for encoder in encoders or () for module in encoder.modules()):
            module._is_hf_initialized = True  # type: ignore[assignment]  # noqa: SLF001  # Or their weights would be drawn afresh.
        self.encoders = nn.ModuleList(encoders or [encoder_from(spec) for spec in config.encoders])  # type: ignore[assignment]
        first = self.encoders[0]
        self._add_crf(first.vocab_size if isinstance(first, TransformerEncoder) else 0)

    @classmethod
    def from_encoder(
        cls,
        name_or_path: str | os.PathLike | Sequence[str],
        labels: Sequence[str] | None = None,
        **config: Unpack[ModelSettings],
    ) -> "LocalCRFForTokenClassification":
        """Make a new tagger.

        Args:
            name_or_path: a pretrained encoder on the Hub or in a folder, or a list of them.
            labels: BIO labels or plain tags, in the order of their ids.
            config: the keywords of `ModelSettings`.

        Returns:
            A model with an untrained head, in evaluation mode.
        """
        rest = dict(config)
        hub = hub_options(rest)
        encoders = load_encoders(name_or_path, rest)
        model = cls(LocalCRFConfig([encoder.spec for encoder in encoders], labels, **rest), encoders)
        names = [name_or_path] if isinstance(name_or_path, str | os.PathLike) else name_or_path
        model.encoder_names = [str(name) for name in names]
        model.learn_token_roles(names[0], hub)
        return model.eval()
