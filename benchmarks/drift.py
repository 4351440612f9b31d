"""Whether `drift` flags the text on which a tagger loses 15 F1 or more, and leaves text of its own kind alone.

It reads the models that `scoreboard.py --models_dir` has kept, and a tagger for CoNLL-2003.
"""

import argparse
from collections.abc import Iterator, Mapping, Sequence
from itertools import islice
from pathlib import Path

from common import conll2003, load, parser
from scoreboard import ROWS, splits

import localcrf
from localcrf.data.documents import Document, Sentence, count_words, sentences_of
from localcrf.data.passages import runs
from localcrf.inference.predictions import Predictions
from localcrf.inference.predictor import Predictor
from localcrf.schemes import labels_from_spans
from localcrf.scoring.drift import dev_profile, drift, profile_of
from localcrf.scoring.metrics import score
from localcrf.training.data.cached_features import with_features
from localcrf.training.strategies.winner import answers_in

_CROSSNER = {
    **dict.fromkeys(["person", "researcher", "writer", "musicalartist"], "PER"),
    **dict.fromkeys(["organisation", "university", "band"], "ORG"),
    **dict.fromkeys(["location", "country"], "LOC"),
}
SHARED = {  # The types that corpora share, under one name.
    **dict.fromkeys(["crossner-ai", "crossner-literature", "crossner-music"], _CROSSNER),
    "wnut17": {"person": "PER", "location": "LOC", "corporation": "ORG", "group": "ORG"},
    "conll2003": {"PER": "PER", "LOC": "LOC", "ORG": "ORG"},
    "mit-restaurant": {"Location": "LOC"},
    "atis": {f"{role}loc.city_name": "LOC" for role in ("from", "to", "stop")} | {"airline_name": "ORG"},
    "ncbi-disease": {"Disease": "Disease"},
    "uner-ewt": {"PER": "PER", "LOC": "LOC", "ORG": "ORG"},
    "bc5cdr": {"Disease": "Disease"},
}
NO_MODEL = {"uner-ewt": "formats/uner/en_ewt-ud-dev.iob2", "bc5cdr": "formats/pubtator/CDR_sample.txt"}
SAMPLE_WORDS = 2_000


def samples(documents: Sequence[Document]) -> Iterator[list[Document]]:
    """Of neighbouring texts, as they would arrive."""
    parts = runs(documents, lambda one: count_words(one.sentences), SAMPLE_WORDS)
    return (part for part in parts if count_words(sentences_of(part)) >= SAMPLE_WORDS)


def shared_f1(
    documents: Sequence[Document], blocks: Sequence[Predictions], text: str, model: str, types: set[str]
) -> float:
    def renamed(one: Sentence, names: Mapping[str, str]) -> Sentence:
        spans = [span._replace(type=names[span.type]) for span in one.spans if names.get(span.type) in types]
        return Sentence(one.words, labels_from_spans(spans, len(one.words)))

    gold = [renamed(one, SHARED[text]) for one in sentences_of(documents)]
    return 100 * score(gold, [renamed(row.sentence, SHARED[model]) for block in blocks for row in block.rows()])["f1"]


def judged(name: str, predictor: Predictor, texts: Mapping[str, list[Document]]) -> Iterator[tuple[str, bool]]:
    """Each sample's kind, and whether it is flagged."""
    dev = dev_profile(predictor, "")
    own = list(predictor.read(texts[name]))
    found = [(name, part) for part in islice(samples(texts[name]), 20)]
    found += [(other, next(samples(texts[other]))) for other in texts if other != name]
    for text, part in found:
        blocks = list(predictor.read(part))
        verdict = drift(dev, profile_of(blocks))
        types = set(SHARED[name].values()) & set(SHARED[text].values())
        kind = "of its own kind" if text == name else "with no type in common"
        if types and text != name:
            loss = shared_f1(texts[name], own, name, name, types) - shared_f1(part, blocks, text, name, types)
            kind = "that lose 15 or more" if loss >= 15 else "that lose less"
        true = f"true F1 {100 * score(sentences_of(part), answers_in(blocks))['f1']:.0f}" if text == name else ""
        print(name, "on", text, kind, verdict["verdict"], f"expected F1 {100 * verdict['new']['sureness']:.0f}", true)
        yield kind, verdict["drifted"]


def texts_for(args: argparse.Namespace) -> dict[str, list[Document]]:
    index = {"dev": 1, "test": 2}[args.split]
    texts = {name: splits(ROWS[name], args.data_dir)[index] for name in SHARED if name in ROWS}
    for name, file in NO_MODEL.items():
        documents = localcrf.read(args.data_dir / file)
        texts[name] = documents[index - 1 :: 2]
    return texts | {"conll2003": conll2003(args, args.split)[::4]}


def main() -> None:
    arguments = parser(__doc__, model=True)
    arguments.add_argument("models_dir", type=Path)
    arguments.add_argument("--split", default="test", choices=["dev", "test"])
    args = arguments.parse_args()
    texts = texts_for(args)
    flagged: dict[str, list[bool]] = {}
    for name in (name for name in SHARED if name not in NO_MODEL):
        model = args.model if name == "conll2003" else str(args.models_dir / name / "seed-0")
        read = [*texts[name], *(one for own in texts.values() for one in next(samples(own)))]
        for kind, drifted in judged(name, with_features(load(model), read, str(args.models_dir / "features")), texts):
            flagged.setdefault(kind, []).append(drifted)
    for kind, own in flagged.items():
        print(f"Of {len(own)} samples {kind}, {sum(own)} are flagged.")


if __name__ == "__main__":
    main()
