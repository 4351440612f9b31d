"""A tokenizer that cuts text into words by one rule, whatever the vocabulary, and says which word each piece is in."""

import json
import os
import zlib
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from tokenizers import Encoding, Tokenizer
from transformers import AutoTokenizer, BatchEncoding, TokenizersBackend
from transformers.models.auto.tokenization_auto import get_tokenizer_config
from transformers.utils import PaddingStrategy, is_torch_tensor, to_py_obj

from .shipping import ship_code
from .words import FIRST_RULES, WORD_RULES, as_read, cut_words, line_breaks

_EXTRA_FILE = "extra_tokenizers.json"
_LONGEST_WORD = 100  # Characters. The encoder reads a longer word by its two ends.
_STAND_IN = "_"  # Read for a word of which the vocabulary keeps nothing, such as a zero-width space.
_SAMPLE_WORDS = ["Mara", "left", "in", "2019", "(", "U.S.", "don't", "3.5", "e-mail", "é", ",", "the", "end"]
_MARKING: dict[str, dict[str, Any]] = {
    "ByteLevel": {"add_prefix_space": True},
    "Metaspace": {"prepend_scheme": "always"},
}
_NO_PIECE = [0, 0, 0]
_FILLERS = {"word_index": 0, "offset_mapping": (0, 0), "extra_pieces": _NO_PIECE, "pos_ids": 0, "line_breaks": 0}
_NOT_BY_PIECE = ("extra_pieces", "pos_ids", "line_breaks")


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


def _encode(backend: Tokenizer, batch: list[list[str]], special: bool) -> list[Encoding]:
    """Encode word lists so that every word has at least one piece."""
    if not backend.encode_special_tokens:  # It cannot be set while another thread encodes.
        backend.encode_special_tokens = True  # "[SEP]" in a user's text is text.
    encodings = backend.encode_batch(batch, is_pretokenized=True, add_special_tokens=special)
    for row, (words, encoding) in enumerate(zip(batch, encodings, strict=True)):
        seen = set(encoding.word_ids) - {None}
        if len(seen) < len(words):
            words = [word if index in seen else _STAND_IN for index, word in enumerate(words)]
            encodings[row] = backend.encode(words, is_pretokenized=True, add_special_tokens=special)
    return encodings


def _readable(word: str, rule: str) -> str:
    word = as_read(word, rule)
    if len(word) > _LONGEST_WORD:
        word = word[: _LONGEST_WORD // 2] + word[-_LONGEST_WORD // 2 :]
    return word if word.isascii() else word.encode(errors="replace").decode()  # A lone surrogate is not UTF-8.


def _word_index(encoding: Encoding) -> list[int]:
    return [0 if word is None else word + 1 for word in encoding.word_ids]


def _offsets(encoding: Encoding, words: Sequence[tuple[int, int]]) -> list[tuple[int, int]]:
    """Pieces' offsets in the text. Together, a word's pieces cover exactly the word."""
    owners = [None, *encoding.word_ids, None]
    offsets = []
    for before, word, after, (low, high) in zip(owners, owners[1:], owners[2:], encoding.offsets, strict=False):
        start, end = (0, 0) if word is None else words[word]
        offsets.append(
            (min(start + low, end) if before == word else start, min(start + high, end) if after == word else end)
        )
    return offsets


def pos_id(tag: str) -> int:
    """A POS tag's id: never 0, and needing no vocabulary."""
    return zlib.crc32(tag.encode()) + 1


class LocalCRFTokenizer(TokenizersBackend):
    """Gives `input_ids`, `attention_mask` and `word_index`: each piece's word, from 1, or 0 if it is special.

    With several encoders, `extra_pieces` holds the others' pieces as rows of (encoder, id, word index).
    For raw text, all but the first four word rules add `line_breaks`: what comes before each word.
    Nothing is truncated unless you ask with `max_length`.

    >>> tokenizer = LocalCRFTokenizer.from_encoder("distilbert/distilbert-base-cased")
    >>> tokenizer("Voss's boat")["word_index"]
    [0, 1, 1, 2, 2, 3, 0]
    """

    vocab_files_names = {"tokenizer_file": "tokenizer.json", "extra_file": _EXTRA_FILE}
    model_input_names = ["input_ids", "attention_mask", "word_index"]

    def __init__(
        self, word_rule: str = "standard", extra_file: str | None = None, language: str = "en", **kwargs: Any
    ) -> None:
        if word_rule in FIRST_RULES and kwargs.pop("word_rule_revised", False):
            word_rule += "-2"
        kwargs["auto_map"] = {"AutoTokenizer": ["tokenization_localcrf.LocalCRFTokenizer", None]}
        super().__init__(word_rule=word_rule, language=language, **kwargs)
        if word_rule not in WORD_RULES:
            raise ValueError(f"word_rule must be one of {', '.join(WORD_RULES)}, but is {word_rule!r}.")
        self.word_rule, self.language = word_rule, language  # The language's own rules cut long text into sentences.
        specs = json.loads(Path(extra_file).read_bytes()) if extra_file else []
        self.extra_backends = [Tokenizer.from_str(json.dumps(spec)) for spec in specs]

    @classmethod
    def convert_to_native_format(cls, trust_remote_code: bool = False, **kwargs: Any) -> dict[str, Any]:
        """Load `tokenizer.json` as it was saved; the base class would rebuild it from its vocabulary."""
        return kwargs

    @classmethod
    def from_encoder(
        cls, name_or_path: str | os.PathLike | Sequence[str], word_rule: str = "standard", **hub: Any
    ) -> "LocalCRFTokenizer":
        """The tokenizer for a tagger over one pretrained encoder, or a list of them."""
        names = [name_or_path] if isinstance(name_or_path, str | os.PathLike) else name_or_path
        stock = [pretrained_tokenizer(name, **hub) for name in names]
        return cls.from_stock(stock, word_rule)

    @classmethod
    def from_stock(cls, tokenizers: Sequence[TokenizersBackend], word_rule: str) -> "LocalCRFTokenizer":
        """The same, from the encoders' own tokenizers."""
        first, *others = (_word_by_word(tokenizer.backend_tokenizer)[0] for tokenizer in tokenizers)
        special = {name: str(token) for name, token in tokenizers[0].special_tokens_map.items()}
        special.setdefault("pad_token", special.get("eos_token") or special["unk_token"])
        tokenizer = cls(word_rule, tokenizer_object=first, **special)
        tokenizer.extra_backends = others
        return tokenizer

    @classmethod
    def from_pretrained(cls, name_or_path: str | os.PathLike, *args: Any, **kwargs: Any) -> "LocalCRFTokenizer":
        """Load a tagger's tokenizer. A stock tokenizer is wrapped, as by `from_encoder`."""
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
        # A revised rule is saved under its first name, so that release 0.1.0 opens the model, with its older rule.
        rule, first = self.word_rule, self.word_rule.removesuffix("-2")
        self.init_kwargs |= {"word_rule": first, "word_rule_revised": first != rule, "language": self.language}
        ship_code(__name__, save_directory)
        extra = Path(save_directory, _EXTRA_FILE)
        extra.unlink(missing_ok=True)
        if self.extra_backends:
            extra.write_text(f"[{','.join(backend.to_str() for backend in self.extra_backends)}]", encoding="utf-8")
        self.word_rule = first  # The base class saves the attribute.
        try:
            return super().save_pretrained(save_directory, *args, **kwargs)
        finally:
            self.word_rule = rule

    def cut(self, text: str) -> list[tuple[int, int]]:
        """The character offsets of the words of `text`."""
        return cut_words(text, self.word_rule)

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
            batch = [[_readable(word, self.word_rule) for word in words] for words in texts]
        else:
            cuts = [self.cut(one) for one in texts]
            batch = [
                [_readable(one[a:b], self.word_rule) for a, b in cut] for one, cut in zip(texts, cuts, strict=True)
            ]

        encodings = _encode(self._tokenizer, batch, add_special_tokens)
        if max_length is not None and options.get("truncation_strategy", "do_not_truncate") != "do_not_truncate":
            encodings = _encode(self._tokenizer, batch, False)
            for encoding in encodings:
                encoding.truncate(max_length - self.num_special_tokens_to_add() * add_special_tokens)
            encodings = [self._tokenizer.post_process(one, None, add_special_tokens) for one in encodings]
        data: dict[str, list] = {"input_ids": [one.ids for one in encodings]}
        data["word_index"] = [_word_index(one) for one in encodings]
        if options.get("return_special_tokens_mask"):
            data["special_tokens_mask"] = [[int(word == 0) for word in row] for row in data["word_index"]]
        if options.get("return_offsets_mapping"):
            if is_split_into_words:
                cuts = [[(0, len(word)) for word in words] for words in texts]
            data["offset_mapping"] = [_offsets(one, cut) for one, cut in zip(encodings, cuts, strict=True)]
        if options.get("return_token_type_ids"):
            data["token_type_ids"] = [one.type_ids for one in encodings]
        if options.get("return_length"):
            data["length"] = [len(one) for one in encodings]
        if pos_tags is not None:
            data["pos_ids"] = [[pos_id(tag) for tag in tags] for tags in (pos_tags if batched else [pos_tags])]
        if not is_split_into_words and self.word_rule not in FIRST_RULES:
            data["line_breaks"] = list(map(line_breaks, texts, cuts))
        if self.extra_backends:
            data["extra_pieces"] = [[_NO_PIECE] for _ in batch]  # Never empty, so that it always has three axes.
        for number, backend in enumerate(self.extra_backends, 1):
            for rows, one in zip(data["extra_pieces"], _encode(backend, batch, True), strict=True):
                rows += ([number, *piece] for piece in zip(one.ids, _word_index(one), strict=True))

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
        stock = {key: rows for key, rows in encoded_inputs.items() if key not in own}
        padded = super().pad(stock, padding, *args, **kwargs)
        ids = padded["input_ids"]
        batched = len(ids) > 0 and np.ndim(ids[0]) > 0
        left = (kwargs.get("padding_side") or self.padding_side) == "left"
        for key, rows in own.items():
            rows = rows if batched else [rows]
            if padding not in (False, PaddingStrategy.DO_NOT_PAD):
                width = max(map(len, rows)) if key in _NOT_BY_PIECE else len(ids[0] if batched else ids)
                fills = [[_FILLERS[key]] * (width - len(row)) for row in rows]
                rows = [fill + row if left else row + fill for row, fill in zip(rows, fills, strict=True)]
            own[key] = rows if batched else rows[0]
        kind = "pt" if is_torch_tensor(ids) else "np" if isinstance(ids, np.ndarray) else None
        padded.update(BatchEncoding(own, tensor_type=kind))
        return padded
