"""Words a second, peak memory and F1 on CoNLL-2003's test sentences: taggers or exports, beside the stock pipeline.

All get the same strings, in the corpus's order, and a process of their own. Loading is not timed.
"""

import json
import resource
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

from common import PEER, conll2003, parser

from localcrf.data.documents import Sentence, sentences_of

BATCH_SIZES = 1, 4, 8, 16, 32


def measure(name: str, batch_size: str) -> None:
    """Texts come on standard input. A batch size means the stock pipeline."""
    texts = json.load(sys.stdin)
    tag: Callable[[list[str]], Any]
    if batch_size:
        from transformers import pipeline

        tag = pipeline(
            "token-classification", name, aggregation_strategy="first", batch_size=int(batch_size), device=-1
        )
    else:
        from localcrf import Tagger

        tag = Tagger(name, "cpu", split_sentences=False)
    tag(texts[:4])
    began = time.perf_counter()
    found = tag(texts)
    seconds = time.perf_counter() - began
    spans = [[row, one["start"], one["end"], one["entity_group"]] for row, own in enumerate(found) for one in own]
    print(json.dumps([seconds, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024, spans]))


def figures(sentences: list[Sentence], name: str, batch_size: int | None = None) -> tuple[float, float, float]:
    """Words a second, MB and F1."""
    script = f"import sys; sys.path.append({str(Path(__file__).parent)!r}); import speed; speed.measure(*sys.argv[1:])"
    texts = json.dumps([sentence.text for sentence in sentences]).encode()
    output = subprocess.check_output([sys.executable, "-c", script, name, str(batch_size or "")], input=texts)
    seconds, memory, spans = json.loads(output)
    gold = {
        (row, one.offsets[start][0], one.offsets[end - 1][1], kind)
        for row, one in enumerate(sentences)
        for start, end, kind in one.spans
    }
    f1 = 200 * len(gold & set(map(tuple, spans))) / (len(gold) + len(spans))
    return sum(len(one.words) for one in sentences) / seconds, memory, f1


def main() -> None:
    arguments = parser(__doc__)
    arguments.add_argument("models", nargs="+", help="taggers trained on CoNLL-2003, or their exports")
    arguments.add_argument("--every", type=int, default=1, metavar="N", help="only every Nth run of 32 sentences")
    args = arguments.parse_args()
    test = sentences_of(conll2003(args, "test"))
    # Runs of neighbours, which are more alike in length than sentences at random.
    sentences, sample = ([one for at, one in enumerate(test) if at // 32 % step == 0] for step in (args.every, 18))
    trials = {size: figures(sample, PEER, size)[0] for size in BATCH_SIZES}
    print("The pipeline on a sample:", ", ".join(f"{speed:.0f} at batch {size}" for size, speed in trials.items()))
    best = max(trials, key=lambda size: trials[size])
    peer = figures(sentences, PEER, best)
    for name in (PEER, *args.models):
        speed, memory, f1 = peer if name == PEER else figures(sentences, name)
        print(f"{name}: {speed:,.0f} words a second, {speed / peer[0]:.1f}x; {memory:,.0f} MB; F1 {f1:.2f}", flush=True)


if __name__ == "__main__":
    main()
