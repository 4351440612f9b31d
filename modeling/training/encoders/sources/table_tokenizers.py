"""Tokenizers that look whole words, or single characters, up in a table."""

from collections.abc import Iterable

from tokenizers import Regex, Tokenizer, models, normalizers, pre_tokenizers, processors
from transformers import TokenizersBackend

# An unknown word has id 0. The start token means that no text is empty.
SPECIAL = ("[UNK]", "[PAD]", "[START]")


def table_tokenizer(table: dict[str, int], lowercase: bool = False, by_character: bool = False) -> TokenizersBackend:
    backend = Tokenizer(models.WordLevel(table, SPECIAL[0]))
    if lowercase:
        backend.normalizer = normalizers.Lowercase()
    if by_character:
        backend.pre_tokenizer = pre_tokenizers.Split(Regex(r"[\s\S]"), "isolated")
    backend.post_processor = processors.TemplateProcessing(
        f"{SPECIAL[2]} $A", special_tokens=[(SPECIAL[2], table[SPECIAL[2]])]
    )
    return TokenizersBackend(tokenizer_object=backend, unk_token=SPECIAL[0], pad_token=SPECIAL[1], bos_token=SPECIAL[2])


def numbered(words: Iterable[str]) -> dict[str, int]:
    return {word: index for index, word in enumerate(dict.fromkeys([*SPECIAL, *words]))}
