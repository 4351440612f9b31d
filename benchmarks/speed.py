"""Words a second, peak memory and F1 on CoNLL-2003's test sentences: taggers or exports, beside the pipeline.

All get the same strings, in the corpus's order, and a process of their own. Loading is not timed.
"""

import json
import resource
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path
from statistics import median
from typing import Any, NamedTuple

from common import PEER, conll2003, parser, seconds

from localcrf.data.documents import Sentence, sentences_of

BATCH_SIZES = 1, 4, 8, 16, 32
SHORT = "Ines Calloway joined Northgate Freight in Rotterdam last spring."


class Figures(NamedTuple):
    words_a_second: float
    short_seconds: float  # For one short sentence alone.
    megabytes: float
    f1: float


def measure(name: str, batch_size: str) -> None:
    """Texts come on standard input. A batch size means the transformers pipeline."""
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
    taken = time.perf_counter() - began
    short = median(seconds(lambda: tag([SHORT])) for _ in range(51))
    spans = [[row, one["start"], one["end"], one["entity_group"]] for row, own in enumerate(found) for one in own]
    print(json.dumps([taken, short, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024, spans]))


def figures(sentences: list[Sentence], name: str, batch_size: int | None = None) -> Figures:
    script = f"import sys; sys.path.append({str(Path(__file__).parent)!r}); import speed; speed.measure(*sys.argv[1:])"
    texts = json.dumps([sentence.text for sentence in sentences]).encode()
    output = subprocess.check_output([sys.executable, "-c", script, name, str(batch_size or "")], input=texts)
    taken, short, memory, spans = json.loads(output)
    gold = {
        (row, one.offsets[start][0], one.offsets[end - 1][1], kind)
        for row, one in enumerate(sentences)
        for start, end, kind in one.spans
    }
    f1 = 200 * len(gold & set(map(tuple, spans))) / (len(gold) + len(spans))
    return Figures(sum(len(one.words) for one in sentences) / taken, short, memory, f1)


def plot(results: dict[str, Figures], path: Path) -> None:
    """A line joins each model to its export, which `localcrf export --int8` names after it."""
    from matplotlib.figure import Figure  # Here, so that it is not in the measured processes' memory.
    from matplotlib.ticker import LogLocator

    figure = Figure((7.5, 4.2), layout="constrained")
    axes = figure.subplots()
    points = {name: (one.words_a_second / results[PEER].words_a_second, one.f1) for name, one in results.items()}
    for name, point in points.items():
        if name.removesuffix("-int8") == name or name.removesuffix("-int8") not in points:
            (line,) = axes.plot(*point, "o", label="transformers pipeline" if name == PEER else Path(name).name)
            if export := points.get(f"{name}-int8"):
                axes.plot(*zip(point, export, strict=True), "s-", color=line.get_color(), markevery=[1])
    axes.set(
        xscale="log", xlabel="Times the transformers pipeline's speed (squares are int8 exports)", ylabel="Test F1"
    )
    axes.xaxis.set_major_locator(LogLocator(subs=(1, 2, 5)))
    axes.xaxis.set_major_formatter("{x:g}")
    axes.xaxis.set_minor_formatter("")
    axes.grid(alpha=0.3)
    figure.legend(loc="outside right upper", frameon=False)
    figure.savefig(path, dpi=110, metadata={"Software": None})


def main() -> None:
    arguments = parser(__doc__)
    arguments.add_argument("models", nargs="+", help="taggers trained on CoNLL-2003, or their exports")
    arguments.add_argument("--every", type=int, default=1, metavar="N", help="only every Nth run of 32 sentences")
    arguments.add_argument("--plot", type=Path, metavar="PNG", help="draw F1 against speed")
    args = arguments.parse_args()
    test = sentences_of(conll2003(args, "test"))
    # Runs of neighbours, which are more alike in length than sentences at random.
    sentences, sample = ([one for at, one in enumerate(test) if at // 32 % step == 0] for step in (args.every, 18))
    trials = {size: figures(sample, PEER, size).words_a_second for size in BATCH_SIZES}
    print("The pipeline on a sample:", ", ".join(f"{speed:.0f} at batch {size}" for size, speed in trials.items()))
    best = max(trials, key=lambda size: trials[size])
    peer = figures(sentences, PEER, best)
    results = {}
    for name in (PEER, *args.models):
        one = results[name] = peer if name == PEER else figures(sentences, name)
        print(
            f"{name}: {one.words_a_second:,.0f} words a second, {one.words_a_second / peer.words_a_second:.1f}x; "
            f"one sentence {1000 * one.short_seconds:.1f} ms, {one.short_seconds / peer.short_seconds:.2f}x; "
            f"{one.megabytes:,.0f} MB; F1 {one.f1:.2f}",
            flush=True,
        )
    if args.plot:
        plot(results, args.plot)


if __name__ == "__main__":
    main()
