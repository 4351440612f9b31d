"""CoNLL-2003's test documents as plain text, PDF, Word and HTML: their F1, and a redacted PDF's time and remains."""

import html
import tempfile
from collections.abc import Callable, Sequence
from pathlib import Path

import docx
import pypdfium2
from common import answers, conll2003, load, localcrf, parser, seconds
from reportlab.lib.styles import getSampleStyleSheet
from reportlab.platypus import PageBreak, Paragraph, SimpleDocTemplate

from localcrf import Sentence
from localcrf.data.formats.contract import ReadOptions
from localcrf.data.reading import entries, stream_documents
from localcrf.scoring.metrics import score


def write_pdf(paragraphs: Sequence[str], path: Path, copies: int = 1) -> None:
    style = getSampleStyleSheet()["BodyText"]
    blocks = [[*(Paragraph(html.escape(one), style) for one in paragraphs), PageBreak()] for _ in range(copies)]
    SimpleDocTemplate(str(path)).build([block for own in blocks for block in own])


def write_word(paragraphs: Sequence[str], path: Path) -> None:
    document = docx.Document()
    for paragraph in paragraphs:
        document.add_paragraph(paragraph)
    document.save(str(path))


WRITERS: dict[str, Callable[[Sequence[str], Path], object]] = {
    ".txt": lambda paragraphs, path: path.write_text("\n\n".join(paragraphs)),
    ".pdf": write_pdf,
    ".docx": write_word,
    ".html": lambda paragraphs, path: path.write_text("".join(f"<p>{html.escape(one)}" for one in paragraphs)),
}


def scaling(model: str, paragraphs: Sequence[str], folder: Path) -> None:
    for command in ("tag", "redact"):
        times = []
        for pages in (1, 10, 100):  # The first warms up.
            write_pdf(paragraphs, source := folder / f"{pages}.pdf", pages)
            output = folder / f"{pages}-out.{'csv' if command == 'tag' else 'pdf'}"
            times.append(seconds(lambda: localcrf(command, model, source, "--output", output)))  # noqa: B023
        print(f"{command}: ten times the pages take {times[2] / times[1]:.1f} times as long")
    copy = pypdfium2.PdfDocument(output)
    characters = sum(page.get_textpage().count_chars() for page in copy)
    fields = sum(map(bool, copy.get_metadata_dict().values()))
    print(f"The redacted PDF has {characters} characters of text, and {fields} fields of metadata")


def main() -> None:
    arguments = parser(__doc__, model=True)
    arguments.add_argument("--scaling", action="store_true", help="time 10 and 100 pages instead")
    args = arguments.parse_args()
    documents = conll2003(args, "test")
    gold = [
        Sentence(
            [word for one in own.sentences for word in one.words], [x for one in own.sentences for x in one.labels]
        )
        for own in documents
    ]
    with tempfile.TemporaryDirectory() as scratch:
        if args.scaling:
            return scaling(args.model, [one.text for one in documents[0].sentences[:12]], Path(scratch))
        predictor = load(args.model)
        for ending, write in WRITERS.items():
            (folder := Path(scratch, ending[1:])).mkdir()
            for number, document in enumerate(documents):
                write([one.text for one in document.sentences], folder / f"{number:03}{ending}")
            texts = stream_documents(entries(folder, ReadOptions(tagged=False, unit="file")))
            print(f"{ending}: F1 {100 * score(gold, answers(predictor, texts))['f1']:.2f}", flush=True)


if __name__ == "__main__":
    main()
