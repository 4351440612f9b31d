"""`redact` on court judgments of the Text Anonymization Benchmark, by characters other than white space."""

import json

from common import load, parser

from localcrf import Document
from localcrf.inference.constraints import Rules
from localcrf.redaction.placeholders import union
from localcrf.redaction.redactor import THRESHOLD, Redactor


def main() -> None:
    arguments = parser(__doc__)
    arguments.add_argument("model")
    args = arguments.parse_args()
    records = list(map(json.loads, (args.data_dir / "judgments/dev.jsonl").read_text("utf-8").splitlines()))
    redactor = Redactor(load(args.model), Rules(propagate=True))
    places: dict[str, set[tuple[int, int]]] = {"hidden": set(), "spans": set(), "direct": set()}
    found = redactor.findings(Document.from_text(record["text"]) for record in records)
    for number, (record, findings) in enumerate(zip(records, found, strict=True)):
        for name, spans in (record | {"hidden": union(findings, THRESHOLD)}).items():
            for start, end, _ in spans if name in places else ():
                places[name] |= {(number, at) for at in range(start, end) if not record["text"][at].isspace()}
    hidden, wanted, direct = places.values()
    right = len(hidden & wanted)
    print(f"Precision {right / len(hidden):.3f}, recall {right / len(wanted):.3f}")
    print(f"F1 {2 * right / (len(hidden) + len(wanted)):.3f}; direct, hidden {len(hidden & direct) / len(direct):.3f}")


if __name__ == "__main__":
    main()
