"""Between tokens and words: the labels that come in, and the logits that go out to the transformers pipeline.

`word_index` [batch, tokens] numbers each token's word from 1, and is 0 on special tokens and padding.
"""

import torch
from torch import Tensor
from torch.nn import functional
from transformers import TokenizersBackend

from .schemes import LabelSet

IGNORE = -100
SPECIAL = 0
STARTS_WORD = 1
CONTINUES_WORD = 2
_MARKS = 2  # Words on each side of a span.


def first_tokens(word_index: Tensor) -> Tensor:
    return (word_index > 0) & (word_index != functional.pad(word_index, (1, 0))[:, :-1])


def token_roles(tokenizer: TokenizersBackend, size: int) -> Tensor:
    """[size]: what each id of an encoder's own tokenizer does to a word, as far as its spelling tells."""
    prefix = getattr(tokenizer.backend_tokenizer.model, "continuing_subword_prefix", None)
    roles = [STARTS_WORD] * size
    for token, index in tokenizer.get_vocab().items():
        if index < size and (token.startswith(prefix) if prefix else token[0].isalnum() and token[0] != "Ġ"):
            roles[index] = CONTINUES_WORD
    for index in tokenizer.all_special_ids:
        if index < size and index != tokenizer.unk_token_id:
            roles[index] = SPECIAL
    return torch.tensor(roles, dtype=torch.uint8)


def guess_word_index(roles: Tensor, mask: Tensor, labels: Tensor | None) -> Tensor:
    """Find the words in another tokenizer's tokens: where token-aligned labels stand, or else by their roles."""
    inside = mask & (roles != SPECIAL)
    starts = inside & (roles == STARTS_WORD)
    if labels is not None and labels.shape == mask.shape and not (labels[~inside] != IGNORE).any():
        starts &= labels != IGNORE
    starts |= inside & (inside.cumsum(1) == 1)
    return starts.cumsum(1) * inside


def word_labels(labels: Tensor, lengths: Tensor, word_index: Tensor | None) -> Tensor:
    """[batch, words] labels from word-aligned or token-aligned ones, padded on either side."""
    lengths = lengths.to(labels.device)
    real = torch.arange(max(lengths.tolist(), default=0), device=labels.device) < lengths[:, None]
    given = labels != IGNORE
    aligned = labels.new_full(real.shape, IGNORE)
    if torch.equal(given.sum(1), lengths):
        aligned[real] = labels[given]
    elif word_index is not None and labels.shape == word_index.shape and not given[word_index == 0].any():
        aligned[real] = labels[first_tokens(word_index)]
    elif labels.shape[1] >= real.shape[1] and given.sum() == given[:, : real.shape[1]][real].sum():
        aligned[real] = labels[:, : real.shape[1]][real]
    else:
        raise ValueError(
            f"Expected one label a word or a token, but sequences of {lengths.tolist()} words have "
            f"{given.sum(1).tolist()} labels. Tokenize the labelled words with is_split_into_words=True."
        )
    return aligned


def token_logits(marginals: Tensor, answer: Tensor, word_index: Tensor, label_set: LabelSet) -> Tensor:
    """[batch, tokens, labels] log probabilities, whose argmax makes the transformers pipeline spell `answer`.

    They are the word's marginals [batch, words, labels], changed only as far as that takes.
    """
    count = len(label_set.labels)
    logits = marginals.new_zeros(*word_index.shape, count)
    row, token = torch.nonzero(word_index, as_tuple=True)
    word = word_index[row, token] - 1
    later = ~first_tokens(word_index)[row, token]
    opening, continuing = (torch.from_numpy(ids).to(answer.device) for ids in (label_set.opening, label_set.continuing))
    label = answer[row, word]
    probabilities = marginals[row, word]
    same_type = (word > 0) & (opening[answer[row, word - 1]] == opening[label])

    # The pipeline joins a token to a neighbour of its type unless it says B-, and cuts a bare tag at a hyphen.
    if label_set.plain:
        hyphenated = torch.tensor(["-" in name for name in label_set.labels], device=answer.device)
        on_first = torch.where(same_type | hyphenated[label], opening[label], label)
    else:
        on_first = label
    shown = torch.where(later, continuing[label], on_first)[:, None]
    own = probabilities.gather(1, label[:, None])
    probabilities = probabilities.scatter(1, label[:, None], probabilities.gather(1, shown)).scatter(1, shown, own)

    # Where another label is as probable as the answer's, spread the rest evenly.
    own = own.clamp(min=min(1.05 / count, 1.0))
    outvoted = probabilities.scatter(1, shown, 0.0).amax(1, keepdim=True) > 0.99 * probabilities.gather(1, shown)
    flat = ((1 - own) / max(count - 1, 1)).repeat(1, count).scatter(1, shown, own)
    probabilities = torch.where(outvoted, flat, probabilities)

    # `average` and `max` let later tokens vote. A near tie leaves the first token's B- to decide.
    half = 0.99 * own.clamp(max=0.5)
    tie = ((1 - 2 * half) / max(count - 2, 1)).repeat(1, count)
    tie = tie.scatter(1, on_first[:, None], half * (1 - 1e-5)).scatter(1, shown, half * (1 + 1e-5))
    probabilities = torch.where((same_type & (on_first != shown[:, 0]))[:, None], tie, probabilities)
    # With no space between, they also take the marks beside a span for parts of its word. Those give up their vote.
    if len(word) and not label_set.plain:
        outside = label_set.ids["O"]
        spans = functional.pad((answer != outside) & (answer >= 0), (_MARKS, _MARKS)).unfold(1, 2 * _MARKS + 1, 1)
        is_mark = (label == outside) & spans.any(2)[row, word]
        even = torch.full_like(probabilities, 1 / count).scatter(1, shown, 1.01 / count)
        probabilities = torch.where(is_mark[:, None], even / even.sum(1, keepdim=True), probabilities)
    logits[row, token] = probabilities.clamp(min=1e-30).log()
    return logits
