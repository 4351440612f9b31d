"""Plays the user of `localcrf annotate` from true labels, beside a user who marks 200 random sentences from nothing."""

import logging
import tempfile
from pathlib import Path
from random import Random
from statistics import mean

from common import SMALL_CORPORA, parser, shuffled_corpus
from names import SPELT_OUT

import localcrf
from localcrf.annotating.loop import AnnotationLoop
from localcrf.annotating.pool import PoolPassage, key_of
from localcrf.data.documents import Sentence, count_words
from localcrf.schemes import Span

RANDOM_SENTENCES = 200
SCORED_EVERY = 5
CHECKED_EVERY = 25


def edits(suggested: set[Span], true: set[Span]) -> int:
    """Marking a span is one edit, and replaces the suggestions that it overlaps. Removing any other is one more."""
    new = true - suggested
    return len(new) + sum(
        not any(one.start < own.end and own.start < one.end for own in new) for one in suggested - true
    )


def f1_of(loop: AnnotationLoop, scored: list[Sentence]) -> float:
    while not loop.is_current:
        loop.learn()
    found = list(map(set, loop.answers([one.text for one in scored])))
    true = [set(one.exact_spans) for one in scored]
    return 2 * sum(len(a & b) for a, b in zip(found, true, strict=True)) / sum(map(len, [*found, *true]))


def opened(pool: list[Sentence], folder: str, seed: int) -> AnnotationLoop:
    types = {kind: SPELT_OUT.get(kind, "") for kind in sorted({span.type for one in pool for span in one.spans})}
    documents = [localcrf.Document([one.relabelled(["?"] * len(one.words), False)]) for one in pool]
    output = Path(tempfile.mkdtemp(dir=folder), "labels.jsonl")
    return localcrf.annotate(documents, output, types=types, language="en", seed=seed)


def at_random(pool: list[Sentence], scored: list[Sentence], folder: str, seeds: int) -> tuple[float, float, float]:
    """Return the mean F1, words and spans of random sentences, under the loop's own model."""
    each = []
    with opened(pool, folder, 0) as loop:
        for seed in range(seeds):
            drawn = Random(seed).sample(pool, RANDOM_SENTENCES)
            for one in drawn:
                loop.decide(PoolPassage(key_of(one.text), one.text, ""), one.exact_spans)
            each.append((f1_of(loop, scored), count_words(drawn), sum(len(one.spans) for one in drawn)))
            while loop.undo():
                pass
    f1, words, spans = map(mean, zip(*each, strict=True))
    return f1, words, spans


def play(
    pool: list[Sentence], scored: list[Sentence], folder: str, seed: int, goal: float, most: int
) -> dict[str, float]:
    by_text = {one.text: one for one in pool}
    words = changes = 0
    found: dict[str, float] = {"checks": 0, "within": 0}
    with opened(pool, folder, seed) as loop:
        while loop.learn():
            pass
        for count in range(1, most + 1):
            if (shown := loop.next()) is None:
                break
            true = by_text[shown.passage.text]
            loop.decide(shown.passage, true.exact_spans)
            while loop.learn():
                pass
            words += len(true.words)
            changes += edits(set(shown.spans), set(true.exact_spans))
            is_checked = count % CHECKED_EVERY == 0
            if is_checked or ("words" not in found and count % SCORED_EVERY == 0):
                f1 = f1_of(loop, scored)
                if f1 >= goal and "words" not in found:
                    found |= {"words": words, "edits": changes, "passages": count}
                if is_checked and (score := loop.score()):
                    found["checks"] += 1
                    found["within"] += score["interval"][0] <= f1 <= score["interval"][1]
                    print(f"  {count} passages, {words:,} words: F1 {100 * f1:.1f}; the page says {score}", flush=True)
    return found


def main() -> None:
    arguments = parser(__doc__)
    arguments.add_argument("--corpora", nargs="+", choices=list(SMALL_CORPORA), default=list(SMALL_CORPORA))
    arguments.add_argument(
        "--split", choices=["dev", "test"], default="test", help="dev is a part of the training text"
    )
    arguments.add_argument("--seeds", type=int, default=2)
    arguments.add_argument("--passages", type=int, default=150)
    args = arguments.parse_args()
    logging.disable(logging.WARNING)
    for name in args.corpora:
        pool, test = shuffled_corpus(args, name)
        held = min(len(pool) // 4, 600)
        scored = pool[:held] if args.split == "dev" else test
        pool = pool[held:] if args.split == "dev" else pool
        with tempfile.TemporaryDirectory() as folder:
            goal, words, spans = at_random(pool, scored, folder, 3)
            print(f"{name}, at random: {words:,.0f} words, {spans:.0f} spans and an F1 of {100 * goal:.1f}.")
            for seed in range(args.seeds):
                found = play(pool, scored, folder, seed, goal, args.passages)
                print(f"{name}, seed {seed}: {found['within']} of {found['checks']} intervals held the true F1.")
                if "words" in found:
                    shares = f"{found['words'] / words:.2f} of the words and {found['edits'] / spans:.2f} of the edits"
                    print(f"It reached that F1 with {shares}.", flush=True)


if __name__ == "__main__":
    main()
