"""Words a second, peak memory and F1 on CoNLL-2003's test sentences: taggers or exports, beside the pipeline.

All get the same strings, in the corpus's order, and a process of their own. Loading counts only for the first answer.
"""

import json
import subprocess
import sys
import time
from typing import NamedTuple

from common import PEER, conll2003, parser

from localcrf.data.documents import Sentence, count_words, sentences_of

BATCH_SIZES = 4, 8, 16, 32
SHORT = "Ines Calloway joined Northgate Freight in Rotterdam last spring."


class Runner(NamedTuple):
    model: str
    library: str = "localcrf"  # Or `pipeline`, or `spacy`.
    batch_size: int = 0
    aggregation: str = "first"
    dtype: str = "float32"


class Figures(NamedTuple):
    words_a_second: float
    first_seconds: float  # From a fresh process to the first answer.
    short_seconds: float  # For one short sentence alone.
    megabytes: float
    f1: float


# The process imports only the library that it measures.
_MEASURE = """
import json, statistics, sys, time, timeit
began, (model, library, batch_size, aggregation, dtype), short, texts = json.load(sys.stdin)
if library == "pipeline":
    from transformers import pipeline
    tag = pipeline(
        "token-classification", model, aggregation_strategy=aggregation, batch_size=batch_size, device=-1, dtype=dtype
    )
elif library == "spacy":
    import spacy
    nlp = spacy.load(model)
    tag = lambda texts: [
        [{"start": one.start_char, "end": one.end_char, "entity_group": one.label_} for one in document.ents]
        for document in nlp.pipe(texts, batch_size=batch_size)
    ]
else:
    from localcrf import Tagger
    tag = Tagger(model, "cpu", split_sentences=False)
tag([short])
first = time.time() - began
began = time.perf_counter()
found = tag(texts)
taken = time.perf_counter() - began
alone = statistics.median(timeit.repeat(lambda: tag([short]), number=1, repeat=21))
spans = [[row, one["start"], one["end"], one["entity_group"]] for row, own in enumerate(found) for one in own]
peak = next(int(line.split()[1]) for line in open("/proc/self/status") if line.startswith("VmHWM"))
print(json.dumps([taken, first, alone, peak / 1024, spans]))
"""


def figures(sentences: list[Sentence], runner: Runner) -> Figures:
    job = json.dumps([time.time(), runner, SHORT, [sentence.text for sentence in sentences]]).encode()
    taken, first, short, memory, spans = json.loads(
        subprocess.check_output([sys.executable, "-c", _MEASURE], input=job)
    )
    gold = {(row, *span) for row, one in enumerate(sentences) for span in one.exact_spans}
    f1 = 200 * len(gold & set(map(tuple, spans))) / (len(gold) + len(spans))
    return Figures(count_words(sentences) / taken, first, short, memory, f1)


def main() -> None:
    arguments = parser(__doc__)
    arguments.add_argument("models", nargs="+", help="taggers trained on CoNLL-2003, or their exports")
    arguments.add_argument("--every", type=int, default=1, metavar="N", help="only every Nth run of 32 sentences")
    args = arguments.parse_args()
    test = sentences_of(conll2003(args, "test"))
    # Runs of neighbours, which are more alike in length than sentences at random.
    sentences, sample = ([one for at, one in enumerate(test) if at // 32 % step == 0] for step in (args.every, 27))
    peers = []
    for dtype in "float32", "bfloat16":
        trials = [Runner(PEER, "pipeline", size, dtype=dtype) for size in BATCH_SIZES]
        peers.append(max(trials, key=lambda runner: figures(sample, runner).words_a_second))
    results = {runner: figures(sentences, runner) for runner in (*peers, *map(Runner, args.models))}
    for runner, one in results.items():
        name = f"The pipeline in {runner.dtype} at batch {runner.batch_size}" if runner in peers else runner.model
        ratios = " and ".join(f"{one.words_a_second / results[peer].words_a_second:.1f}x" for peer in peers)
        print(
            f"{name}: {one.words_a_second:,.0f} words a second, {ratios}; "
            f"one sentence {1000 * one.short_seconds:.1f} ms; first answer {one.first_seconds:.1f} s; "
            f"{one.megabytes:,.0f} MB; F1 {one.f1:.2f}"
        )


if __name__ == "__main__":
    main()
