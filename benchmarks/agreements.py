"""Reads 120 real PDFs: how many of their parties stand whole in the text, and the time against that of tagging."""

import csv
import re

from common import answers, load, parser, seconds

from localcrf import Document
from localcrf.data.extractors import pdf


def folded(text: str) -> str:
    """A line end inside a block is a space. The sheets give names in title case, with no commas."""
    return re.sub(r" +", " ", re.sub(r"(?<!\n)\n(?!\n)", " ", re.sub(r"[,.]", "", text.lower())))


def main() -> None:
    arguments = parser(__doc__)
    arguments.add_argument("model")
    arguments.add_argument("--every", type=int, default=1, help="time only every so many documents")
    args = arguments.parse_args()
    folder = args.data_dir / "agreements"
    rows = [row for sheet in sorted(folder.glob("*.csv")) for row in csv.DictReader(sheet.read_text().splitlines())]
    files = [(folder / row["file"]).read_bytes() for row in rows]
    texts = [pdf.extract(content, "", "utf-8").text for content in files]
    parties = [(party, text) for row, text in zip(rows, texts, strict=True) for party in row["party"].split("; ")]
    whole = [folded(party) in folded(text) for party, text in parties if party]
    print(f"{len(texts)} PDFs are read, and {sum(whole)} of their {len(whole)} parties stand whole")
    predictor = load(args.model)
    reading = seconds(lambda: [pdf.extract(content, "", "utf-8") for content in files[:: args.every]])
    tagging = seconds(lambda: answers(predictor, map(Document.from_text, texts[:: args.every])))
    print(f"Reading takes {reading:.1f} s, which is {reading / tagging:.3f} of the time of tagging")


if __name__ == "__main__":
    main()
