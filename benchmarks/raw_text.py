"""CoNLL-2003 as raw strings with ordinary spacing, through the pipeline, beside the same model on its words."""

import re

from common import answers, conll2003, in_pipeline, load, parser
from transformers import pipeline

from localcrf.data.documents import sentences_of
from localcrf.scoring.metrics import score
from localcrf.training.data.cached_features import with_features

_CLINGS_LEFT = re.compile(r"[.,;:!?%)\]]+|'|(?i:n't|'(s|re|ve|ll|d|m))")


def as_typed(words: list[str]) -> tuple[str, list[tuple[int, int]]]:
    """The words as a person would space them, and where each lies."""
    text = ""
    offsets = []
    in_quotes = False
    tight = True
    for word in words:
        text += "" if tight or _CLINGS_LEFT.fullmatch(word) or (word == '"' and in_quotes) else " "
        offsets.append((len(text), len(text) + len(word)))
        text += word
        in_quotes ^= word == '"'
        tight = word in ("(", "[", "$", "¿", "¡") or (word == '"' and in_quotes)
    return text, offsets


def main() -> None:
    arguments = parser(__doc__, model=True)
    arguments.add_argument("--split", default="test")
    args = arguments.parse_args()
    documents = conll2003(args, args.split)
    gold = sentences_of(documents)
    on_words = score(gold, answers(with_features(load(args.model), documents), documents))["f1"]

    typed = [as_typed(sentence.words) for sentence in gold]
    found = in_pipeline(
        pipeline("token-classification", args.model, aggregation_strategy="simple"), [text for text, _ in typed]
    )
    right = inside = 0
    for sentence, (text, offsets), entities in zip(gold, typed, found, strict=True):
        truths = {(offsets[start][0], offsets[end - 1][1], kind) for start, end, kind in sentence.spans}
        right += sum((one["start"], one["end"], one["entity_group"]) in truths for one in entities)
        ends = {end for word in offsets for end in word}  # "n't" and "'s" are words of the corpus.
        inside += sum(
            any(at not in ends and text[at - 1 : at + 1].isalnum() for at in (one["start"], one["end"]))
            for one in entities
        )
    predicted = sum(map(len, found))
    true = sum(len(sentence.spans) for sentence in gold)
    print(f"F1 {100 * on_words:.2f} on words and {200 * right / (predicted + true):.2f} on raw strings.")
    print(f"{inside} of {predicted} entities start or end inside a word.")


if __name__ == "__main__":
    main()
