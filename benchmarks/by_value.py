"""Frozen BERT on CoNLL-2003's first 2,000 sentences: from their offsets, and from lists of names with no offsets."""

import json
import tempfile
from pathlib import Path
from typing import Any

from common import CONLL2003, FROZEN_BERT, conll2003, localcrf, parser

from localcrf.data.documents import sentences_of
from localcrf.data.formats.contract import as_entities


def main() -> None:
    args = parser(__doc__).parse_args()
    sentences = sentences_of(conll2003(args, "train"))[:2000]
    by_offsets: list[Any] = [as_entities(one.spans, one) for one in sentences]
    by_value = [list(dict.fromkeys((one["word"], one["entity_group"]) for one in own)) for own in by_offsets]
    with tempfile.TemporaryDirectory() as scratch:
        for name, entities in {"offsets": by_offsets, "value": by_value}.items():
            path = Path(scratch, f"{name}.jsonl")
            records = ({"text": one.text, "entities": own} for one, own in zip(sentences, entities, strict=True))
            path.write_text("".join(json.dumps(record) + "\n" for record in records))
            flags = [*FROZEN_BERT, "--layers", "4-6", "--head_width", 128, "--output_dir", Path(scratch, name)]
            printed = localcrf("train", *flags, "--train_file", path, "--test_file", args.data_dir / CONLL2003["test"])
            print(f"By {name}: test F1 {100 * json.loads(printed)['predict_f1']:.2f}", flush=True)


if __name__ == "__main__":
    main()
