"""Corrupts 5% of CoNLL-2003's dev spans, by type, boundary or removal, and counts them among `audit`'s top 100."""

import json
import random
import tempfile
from collections import Counter
from pathlib import Path

from common import conll2003, localcrf, parser, save

from localcrf import read
from localcrf.data.documents import Sentence, sentences_of
from localcrf.schemes import Span, labels_from_spans


def corrupt(sentence: Sentence, span: Span, how: str, chance: random.Random) -> bool:
    """False if the span has no room for another boundary."""
    others = [one for one in sentence.spans if one != span]
    taken = {word for one in others for word in range(one.start, one.end)}
    if how == "type":
        choices = [span._replace(type=kind) for kind in ("LOC", "MISC", "ORG", "PER") if kind != span.type]
    else:
        moved = [Span(span.start + a, span.end + b, span.type) for a, b in ((-1, 0), (1, 0), (0, -1), (0, 1))]
        choices = [
            one
            for one in moved
            if 0 <= one.start < one.end <= len(sentence.words) and taken.isdisjoint(range(*one[:2]))
        ]
    if how != "removal" and not choices:
        return False
    sentence.labels = labels_from_spans(
        others + ([] if how == "removal" else [chance.choice(choices)]), len(sentence.words)
    )
    return True


def main() -> None:
    args, flags = parser(__doc__, model=True).parse_known_args()
    documents = conll2003(args, "dev")
    chance = random.Random(0)
    sentences = sentences_of(documents)
    spans = [(index, span) for index, sentence in enumerate(sentences) for span in sentence.spans]
    planted: dict[tuple[int, Span], str] = {}
    for index, span in chance.sample(spans, len(spans)):
        how = ("type", "boundary", "removal")[len(planted) % 3]
        if len(planted) < 0.05 * len(spans) and corrupt(sentences[index], span, how, chance):
            planted[index, span] = how
    with tempfile.TemporaryDirectory() as folder:
        path = save(documents, Path(folder, "dev.conll"))
        saved = sentences_of(read(path))
        ranked = [
            json.loads(line)
            for line in localcrf("audit", args.model, path, "--json", "--top", len(planted), *flags).splitlines()
        ]

    def hit(record: dict) -> str | None:
        """How the span that a record touches was corrupted, if it was."""
        for (index, (start, end, _)), how in planted.items():
            low = saved[index].offsets[start][0]
            high = saved[index].offsets[end - 1][1]
            if record["line"] in saved[index].lines and any(
                one["start"] < high and one["end"] > low for one in record["annotated"] + record["suggested"]
            ):
                return how
        return None

    for top in (100, len(planted)):
        kinds = Counter(filter(None, map(hit, ranked[:top])))
        print(f"{kinds.total()} of the top {top} are among the {len(planted)} corrupted: {dict(kinds)}")


if __name__ == "__main__":
    main()
