"""A tokenizer that cuts text into words by one rule, whatever the vocabulary, and says which word each token is in."""

import json
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Unpack

import numpy as np
from tokenizers import Encoding, Tokenizer
from transformers import AutoTokenizer, BatchEncoding, TokenizersBackend
from transformers.models.auto.tokenization_auto import get_tokenizer_config
from transformers.utils import PaddingStrategy, is_torch_tensor, to_py_obj

from .shipping import ship_code
from .tagger_settings import HubOptions
from .word_tokens import (
    EXTRA_FILE,
    WordTokenizer,
    encode_words,
    pos_id,
    read_extra_backends,
    saved_word_rule,
    word_index,
)
from .words import FIRST_RULES, LETTER_CASES, line_breaks

_SAMPLE_WORDS = ["Mara", "left", "in", "2019", "(", "U.S.", "don't", "3.5", "e-mail", "é", ",", "the", "end"]
_MARKING: dict[str, dict[str, Any]] = {
    "ByteLevel": {"add_prefix_space": True},
    "Metaspace": {"prepend_scheme": "always"},
}
_NO_TOKEN = [0, 0, 0]
_WORD_STARTS = "Ġ", "▁"
_FILLERS = {"word_index": 0, "offset_mapping": (0, 0), "extra_pieces": _NO_TOKEN, "pos_ids": 0, "line_breaks": 0}
_NOT_BY_TOKEN = ("extra_pieces", "pos_ids", "line_breaks")


def _marking_starts(spec: dict[str, Any]) -> dict[str, Any]:
    """For a pre-tokenizer that can itself mark the start of a word, as RoBERTa's and XLM-R's can."""

    def marked(part: dict[str, Any]) -> dict[str, Any]:
        if part["type"] == "Sequence":
            return part | {"pretokenizers": list(map(marked, part["pretokenizers"]))}
        return part | _MARKING.get(part["type"], {})

    return spec | {"pre_tokenizer": spec["pre_tokenizer"] and marked(spec["pre_tokenizer"])}


def _with_space_before(spec: dict[str, Any]) -> dict[str, Any]:
    """For one that cuts a word before it marks it, as Qwen's does, or marks words in its normaliser, as Gemma's."""
    steps = [{"type": "Prepend", "prepend": " "}, *filter(None, [spec["normalizer"]])]
    return spec | {"normalizer": {"type": "Sequence", "normalizers": steps}}


def _word_by_word(backend: Tokenizer) -> tuple[Tokenizer, bool]:
    """A copy that neither cuts nor pads, and whether it gives each word the tokens that it has after a space."""
    spec = json.loads(backend.to_str()) | {"truncation": None, "padding": None}
    plain = Tokenizer.from_str(json.dumps(spec))
    if spec["model"]["type"] == "WordLevel":  # A table of words or characters marks no starts.
        return plain, True
    in_a_text = plain.encode(" ".join(["a", *_SAMPLE_WORDS]), add_special_tokens=False).ids
    expected = in_a_text[len(plain.encode("a", add_special_tokens=False)) :]
    for change in (_marking_starts, _with_space_before, dict):
        changed = Tokenizer.from_str(json.dumps(change(spec)))
        if changed.encode(_SAMPLE_WORDS, is_pretokenized=True, add_special_tokens=False).ids == expected:
            return changed, True
    return plain, False


def pretrained_tokenizer(name_or_path: str | os.PathLike, **hub: Any) -> TokenizersBackend:
    """An encoder's own tokenizer. One that cannot tell us the tokens of each word is refused."""
    advice = "Name another encoder, such as FacebookAI/xlm-roberta-base."
    try:
        tokenizer = AutoTokenizer.from_pretrained(name_or_path, trust_remote_code=False, **hub)
    except (ImportError, TypeError, ValueError) as error:
        cause = " ".join(str(error).split())[:300]
        raise ValueError(f"The tokenizer of {name_or_path} does not load ({cause}). {advice}") from None
    kind = type(tokenizer).__name__
    if not isinstance(tokenizer, TokenizersBackend):
        raise ValueError(f"{name_or_path} has a {kind}, which is not built on the tokenizers library. {advice}")
    if not _word_by_word(tokenizer.backend_tokenizer)[1]:
        raise ValueError(f"{name_or_path} has a {kind}, whose tokens do not keep to the edges of words. {advice}")
    return tokenizer


def _offsets(encoding: Encoding, words: Sequence[tuple[int, int]]) -> list[tuple[int, int]]:
    """Tokens' offsets in the text. Together, a word's tokens cover exactly the word."""
    owners = [None, *encoding.word_ids, None]
    offsets = []
    for before, word, after, (low, high) in zip(owners, owners[1:], owners[2:], encoding.offsets, strict=False):
        start, end = (0, 0) if word is None else words[word]
        offsets.append(
            (min(start + low, end) if before == word else start, min(start + high, end) if after == word else end)
        )
    return offsets


def _fields(encodings: list[Encoding], cuts: list[list[tuple[int, int]]], asked: dict[str, Any]) -> dict[str, list]:
    """Return the fields that have an entry for each token, and what else was `asked` for."""
    data: dict[str, list] = {
        "input_ids": [one.ids for one in encodings],
        "word_index": list(map(word_index, encodings)),
    }
    if asked.get("return_special_tokens_mask"):
        data["special_tokens_mask"] = [[int(word == 0) for word in row] for row in data["word_index"]]
    if asked.get("return_offsets_mapping"):
        data["offset_mapping"] = list(map(_offsets, encodings, cuts))
    if asked.get("return_token_type_ids"):
        data["token_type_ids"] = [one.type_ids for one in encodings]
    if asked.get("return_length"):
        data["length"] = list(map(len, encodings))
    return data


class LocalCRFTokenizer(TokenizersBackend, WordTokenizer):
    """Gives `input_ids`, `attention_mask` and `word_index`: each token's word, from 1, or 0 if it is special.

    With several encoders, `extra_pieces` holds the others' tokens as rows of (encoder, id, word index).
    For raw text, all but the first four word rules add `line_breaks`: what comes before each word.
    Nothing is truncated unless you ask with `max_length`.

    Args:
        word_rule: the rule that cuts raw text into words.
        extra_file: the saved tokenizers of the encoders after the first.
        language: the one by whose rules `Tagger` cuts a long text into sentences.
        letter_case: `kept` reads words as they are written, `any` reads a run of capitals in title case, and
            `ignored` reads all in lower case.
        kwargs: those of any tokenizer.

    >>> tokenizer = LocalCRFTokenizer.from_encoder("distilbert/distilbert-base-cased")
    >>> tokenizer("Voss's boat")["word_index"]
    [0, 1, 1, 2, 2, 3, 0]
    """

    vocab_files_names = {"tokenizer_file": "tokenizer.json", "extra_file": EXTRA_FILE}
    model_input_names = ["input_ids", "attention_mask", "word_index"]

    def __init__(
        self,
        word_rule: str = "standard",
        extra_file: str | None = None,
        language: str = "en",
        letter_case: str = "kept",
        **kwargs: Any,
    ) -> None:
        word_rule = saved_word_rule(word_rule, kwargs.pop("word_rule_revised", False))
        if letter_case not in LETTER_CASES:
            raise ValueError(f"letter_case must be one of {', '.join(LETTER_CASES)}, but is {letter_case!r}.")
        kwargs["auto_map"] = {"AutoTokenizer": ["tokenization_localcrf.LocalCRFTokenizer", None]}
        super().__init__(word_rule=word_rule, language=language, letter_case=letter_case, **kwargs)
        self.word_rule = word_rule
        self.language = language
        self.letter_case = letter_case
        self.extra_backends = read_extra_backends(extra_file)

    @classmethod
    def convert_to_native_format(cls, trust_remote_code: bool = False, **kwargs: Any) -> dict[str, Any]:
        """Load `tokenizer.json` as it was saved; the base class would rebuild it from its vocabulary."""
        return kwargs

    @classmethod
    def from_encoder(
        cls, name_or_path: str | os.PathLike | Sequence[str], word_rule: str = "standard", **hub: Unpack[HubOptions]
    ) -> "LocalCRFTokenizer":
        """Make the tokenizer of a new tagger.

        Args:
            name_or_path: a pretrained encoder, or a list of them.
            word_rule: the rule that cuts raw text into words. docs/models.md lists them.
            hub: `revision`, `token`, `cache_dir` and `local_files_only`.

        Returns:
            A tokenizer with the vocabulary of each encoder.
        """
        names = [name_or_path] if isinstance(name_or_path, str | os.PathLike) else name_or_path
        plain = [pretrained_tokenizer(name, **hub) for name in names]
        return cls.from_tokenizers(plain, word_rule)

    @classmethod
    def from_tokenizers(cls, tokenizers: Sequence[TokenizersBackend], word_rule: str) -> "LocalCRFTokenizer":
        """The tokenizer of a new tagger, from its encoders' own."""
        first, *others = (_word_by_word(tokenizer.backend_tokenizer)[0] for tokenizer in tokenizers)
        special = {name: str(token) for name, token in tokenizers[0].special_tokens_map.items()}
        special.setdefault("pad_token", special.get("eos_token") or special["unk_token"])
        tokenizer = cls(word_rule, tokenizer_object=first, **special)
        tokenizer.extra_backends = others
        return tokenizer

    @classmethod
    def from_pretrained(cls, name_or_path: str | os.PathLike, *args: Any, **kwargs: Any) -> "LocalCRFTokenizer":
        """Load a tagger's tokenizer. An encoder's own tokenizer is wrapped, as by `from_encoder`."""
        hub = {
            key: kwargs[key]
            for key in ("cache_dir", "revision", "token", "subfolder", "local_files_only")
            if key in kwargs
        }
        if "word_rule" in get_tokenizer_config(name_or_path, **hub):
            named = {"word_rule_revised": False} if "word_rule" in kwargs else {}
            return super().from_pretrained(name_or_path, *args, **named | kwargs)
        if kwargs.get("_from_auto"):  # AutoTokenizer has chosen this class by the model, and would do so for ever.
            raise OSError(
                f"{name_or_path} has no tokenizer_config.json with a word_rule; save the tokenizer beside the model."
            )
        tokenizer = cls.from_encoder(name_or_path, kwargs.get("word_rule", "standard"), **hub)
        tokenizer.padding_side = kwargs.get("padding_side", "right")
        return tokenizer

    def save_pretrained(self, save_directory: str | os.PathLike, *args: Any, **kwargs: Any) -> tuple[str, ...]:
        for origin in ("is_local", "local_files_only", "extra_file", "tokenizer_file"):
            self.init_kwargs.pop(origin, None)
        self.init_kwargs |= {"word_rule": self.word_rule, "language": self.language, "letter_case": self.letter_case}
        ship_code(__name__, save_directory)
        self.save_extra_backends(Path(save_directory))
        return super().save_pretrained(save_directory, *args, **kwargs)

    def convert_tokens_to_string(self, tokens: list[str]) -> str:
        """The pipeline spells its entities by this, from tokens or from words that it has already spelt so."""
        marks_starts = self.convert_ids_to_tokens(self.token_ids(["a"]))[0].startswith(_WORD_STARTS)
        if marks_starts and not any(token.startswith(_WORD_STARTS) for token in tokens):
            return " ".join(tokens)
        return super().convert_tokens_to_string(tokens).strip()

    def _encodings(self, batch: list[list[str]], special: bool, max_length: int | None) -> list[Encoding]:
        if max_length is None:
            return encode_words(self._tokenizer, batch, special)
        encodings = encode_words(self._tokenizer, batch, False)
        for encoding in encodings:
            encoding.truncate(max_length - self.num_special_tokens_to_add() * special)
        return [self._tokenizer.post_process(one, None, special) for one in encodings]

    def _extra_tokens(self, batch: list[list[str]]) -> list[list[list[int]]]:
        found = [[_NO_TOKEN] for _ in batch]  # Never empty, so that it always has three axes.
        for number, backend in enumerate(self.extra_backends, 1):
            for rows, one in zip(found, encode_words(backend, batch, True), strict=True):
                rows += ([number, *token] for token in zip(one.ids, word_index(one), strict=True))
        return found

    def _encode_plus(
        self,
        text: Any,  # noqa: ANN401  # A text, a list of words, or a batch of either.
        text_pair: object = None,
        add_special_tokens: bool = True,
        padding_strategy: PaddingStrategy = PaddingStrategy.DO_NOT_PAD,
        max_length: int | None = None,
        is_split_into_words: bool = False,
        return_tensors: str | None = None,
        pos_tags: Any = None,  # noqa: ANN401
        **options: Any,
    ) -> BatchEncoding:
        if text_pair is not None:
            raise ValueError("A tagger reads one text at a time, not pairs.")
        batched = not isinstance(text, str) and (not is_split_into_words or bool(text) and not isinstance(text[0], str))
        texts = text if batched else [text]
        if is_split_into_words:
            cuts = [[(0, len(word)) for word in words] for words in texts]
            batch = list(map(self.as_read, texts))
        else:
            cuts = list(map(self.cut, texts))
            batch = [self.as_read(one[a:b] for a, b in cut) for one, cut in zip(texts, cuts, strict=True)]

        truncates = options.get("truncation_strategy", "do_not_truncate") != "do_not_truncate"
        encodings = self._encodings(batch, add_special_tokens, max_length if truncates else None)
        data = _fields(encodings, cuts, options)
        if pos_tags is not None:
            data["pos_ids"] = [[pos_id(tag) for tag in tags] for tags in (pos_tags if batched else [pos_tags])]
        if not is_split_into_words and self.word_rule not in FIRST_RULES:
            data["line_breaks"] = list(map(line_breaks, texts, cuts))
        if self.extra_backends:
            data["extra_pieces"] = self._extra_tokens(batch)

        passed = {key: options.get(key) for key in ("pad_to_multiple_of", "padding_side", "return_attention_mask")}
        padded = self.pad(data, padding_strategy, max_length, **passed).data
        if not batched and return_tensors is None:
            padded = {key: rows[0] for key, rows in padded.items()}
        return BatchEncoding(padded, encodings, tensor_type=return_tensors)

    def pad(self, encoded_inputs: Any, padding: bool | str = True, *args: Any, **kwargs: Any) -> BatchEncoding:  # noqa: ANN401
        """Pad as any tokenizer does, and this one's own keys with zeros."""
        if isinstance(encoded_inputs, list | tuple):
            encoded_inputs = {key: [row[key] for row in encoded_inputs] for key in encoded_inputs[0]}
        own = {key: to_py_obj(rows) for key, rows in encoded_inputs.items() if key in _FILLERS}
        plain = {key: rows for key, rows in encoded_inputs.items() if key not in own}
        padded = super().pad(plain, padding, *args, **kwargs)
        ids = padded["input_ids"]
        batched = len(ids) > 0 and np.ndim(ids[0]) > 0
        left = (kwargs.get("padding_side") or self.padding_side) == "left"
        for key, rows in own.items():
            rows = rows if batched else [rows]
            if padding not in (False, PaddingStrategy.DO_NOT_PAD):
                width = max(map(len, rows)) if key in _NOT_BY_TOKEN else len(ids[0] if batched else ids)
                fills = [[_FILLERS[key]] * (width - len(row)) for row in rows]
                rows = [fill + row if left else row + fill for row, fill in zip(rows, fills, strict=True)]
            own[key] = rows if batched else rows[0]
        kind = "pt" if is_torch_tensor(ids) else "np" if isinstance(ids, np.ndarray) else None
        padded.update(BatchEncoding(own, tensor_type=kind))
        return padded
