"""PDF, Word, HTML, e-mail and Excel in; workbooks out."""

import base64
import io
import random
import zipfile
from concurrent.futures import ThreadPoolExecutor

import documents
import pytest
import xlsxwriter
from documents import bare_pdf, line
from helpers import EXAMPLES, json_lines, results_of
from PIL import Image as Picture
from python_calamine import load_workbook
from reportlab.pdfgen.canvas import Canvas
from reportlab.platypus import Image

from localcrf.cli import main
from localcrf.data.extractors import contract, kinds, pdf
from localcrf.data.formats.contract import ReadOptions
from localcrf.data.problems import DataError
from localcrf.data.reading import entries
from localcrf.words import as_read, cut_words

KNOWN = "Mara Voss opened a bakery in Oslo last winter."
BLOCKS = KNOWN, [["Renée Fenwick", "Leeds"], ["Ivo Brandt", "Bergen"]], "The end."
FILES = {"a.pdf": documents.pdf, "a.docx": documents.word, "a.html": documents.page}


def texts(path, **options):
    return [entry.sentence.text for _, entry in entries(path, ReadOptions(tagged=False, **options))]


def scan():
    Picture.new("RGB", (40, 40), "grey").save(content := io.BytesIO(), "PNG")
    return Image(io.BytesIO(content.getvalue()), 430, 650)


def rewritten(content, **parts):
    """A zip file with parts changed by a function, or added."""
    with zipfile.ZipFile(io.BytesIO(content)) as old, zipfile.ZipFile(new := io.BytesIO(), "w") as archive:
        for name in {*old.namelist(), *parts}:
            change = parts.get(name, lambda text: text)
            archive.writestr(name, change if isinstance(change, bytes) else change(old.read(name)))
    return new.getvalue()


@pytest.mark.parametrize("name", FILES)
def test_a_document_keeps_its_blocks_and_cells(file, name):
    (text,) = texts(file(name, FILES[name](*BLOCKS)))
    assert text.split("\n")[0] == KNOWN and text.strip().endswith("Bergen\n\nThe end.")
    assert [line for line in text.split("\n") if "\t" in line] == ["Renée Fenwick\tLeeds", "Ivo Brandt\tBergen"]


def test_words_headers_footnotes_and_insertions_are_read_and_its_deletions_are_not(file):
    space = b'xmlns:w="http://schemas.openxmlformats.org/wordprocessingml/2006/main"'
    kind = b"application/vnd.openxmlformats-officedocument.wordprocessingml.footnotes+xml"
    changes = b"<w:p><w:ins><w:r><w:t>New</w:t></w:r></w:ins><w:del><w:r><w:delText>Old</w:delText></w:r></w:del></w:p>"
    parts = {
        "word/footnotes.xml": b"<w:footnotes %s><w:p><w:r><w:t>A note</w:t></w:r></w:p></w:footnotes>" % space,
        "word/document.xml": lambda xml: xml.replace(b"<w:body>", b"<w:body>" + changes),
        "[Content_Types].xml": lambda xml: xml.replace(
            b"</Types>", b'<Override PartName="/word/footnotes.xml" ContentType="%s"/></Types>' % kind
        ),
        "word/_rels/document.xml.rels": lambda xml: xml.replace(
            b"</Relationships>", b'<Relationship Id="n" Type="footnotes" Target="footnotes.xml"/></Relationships>'
        ),
    }
    content = rewritten(documents.word("Body", header="Head"), **parts)
    assert texts(file("a.docx", content)) == ["New\n\nBody\n\nHead\n\nA note\n"]


def test_a_page_in_its_own_encoding_and_under_any_name(file):
    content = '<html><meta charset="iso-8859-1"><title>T</title><li>Renée<li>Ivo&nbsp;Brandt<br>left'.encode("latin-1")
    assert [" ".join(one.split()) for one in texts(file("a.txt", content), unit="paragraph")] == [
        "T",
        "Renée",
        "Ivo Brandt left",
    ]


def test_a_mail_is_decoded_with_its_attachments(file, caplog):
    content = documents.mail(KNOWN, a_docx=documents.word("Signed"), b_bin=b"\0\1")
    for name in ("a.eml", "a.txt"):
        (text,) = texts(file(name, content))
        assert all(one in text for one in ("Renée Fenwick", KNOWN, "a.docx\n\nSigned"))
    assert "not an attachment of the type application/octet-stream" in caplog.text


def test_a_sheet_is_a_table_of_texts_or_else_one_text(file):
    book = documents.workbook(Notes=[["Our notes"], [], ["id", "text"], [7, KNOWN]], People=[["Ivo", 3], ["Mara"]])
    assert texts(file("a.xlsx", book)) == [KNOWN, "Ivo\t3\n\nMara\n\n"]


def test_a_pdfs_form_fields_and_hyphens(file):
    canvas = Canvas(content := io.BytesIO())
    canvas.drawString(50, 700, "She came that morning from her office in Rotter-")
    canvas.drawString(50, 686, "dam to meet the seller.")
    canvas.acroForm.textfield(name="name", value="Mara Voss", x=50, y=600)
    canvas.save()
    (text,) = texts(file("a.pdf", content.getvalue()))
    assert "Rotter-\ndam to" in text and "Mara Voss" in text


@pytest.mark.parametrize("unit", ["file", "paragraph", "line"])
def test_an_entity_in_a_pdf_has_its_page(cli, trained, file, unit):
    path = file("a.pdf", documents.pdf(KNOWN, None, "It rained.", None, KNOWN))
    found = [one for row in json_lines(cli("tag", trained, path, "--unit", unit)) for one in row["entities"]]
    assert [one["page"] for one in found if one["word"] == "Mara Voss"] == [1, 3]


def test_a_folder_goes_on_after_files_that_cannot_be_read(trained, file, tmp_path, capsys):
    bad = {
        "damaged.docx": (documents.word(KNOWN)[:900], "no whole Word file"),
        "locked.pdf": (documents.pdf(KNOWN, encrypt="secret"), "password"),
        "letter.rtf": (rb"{\rtf1 Mara}", "RTF"),
        "partly.pdf": (documents.pdf(KNOWN, None, scan()), "not the scanned page(s) 2"),
        "scan.pdf": (documents.pdf(scan()), "OCR"),
    }
    for name, (content, _) in bad.items():
        file(name, content)
    file("z.txt", KNOWN)
    assert main(["tag", str(trained), str(tmp_path)]) == 1
    out, err = capsys.readouterr()
    assert [one["id"] for one in json_lines(out)] == [f"{tmp_path}/partly.pdf", f"{tmp_path}/z.txt:1"]
    assert all(any(name in line and cause in line for line in err.splitlines()) for name, (_, cause) in bad.items())
    assert "5 file(s) could not be read whole" in err


def test_no_encoding_makes_a_binary_file_into_text(cli, trained, file):
    for name, content in (("a.doc", contract.OLE + b"Mara"), ("a.bin", documents.word(KNOWN))):
        error = cli.fails("tag", trained, file(name, content), "--encoding", "latin-1")
        assert "save it as" in error and "--encoding" not in error
    assert "has no annotations" in cli.fails("inspect", file("a.pdf", documents.pdf(KNOWN)))


def test_limits(file, monkeypatch):
    far = rewritten(
        documents.workbook(A=[[1], [2]]),
        **{"xl/worksheets/sheet1.xml": lambda xml: xml.replace(b'"A2"', b'"XFD1000000"')},
    )
    with pytest.raises(DataError, match="limit of 20,000,000 cells"):
        texts(file("a.xlsx", far))
    monkeypatch.setattr(pdf, "MAX_PAGES", 1)
    monkeypatch.setattr(contract, "MAX_UNPACKED", 1000)
    for name, content in (("a.pdf", documents.pdf("a", None, "b")), ("a.docx", documents.word("a"))):
        with pytest.raises(DataError, match="over the limit"):
            texts(file(name, content))


@pytest.mark.parametrize("kind", [kinds.PDF, kinds.WORD, kinds.HTML, kinds.MAIL, kinds.WORKBOOK])
def test_a_spoilt_document_is_read_or_refused(kind):
    chance = random.Random(0)
    make = {kinds.PDF: documents.pdf, kinds.WORD: documents.word, kinds.HTML: documents.page}
    others = {
        kinds.MAIL: documents.mail(KNOWN, a_pdf=documents.pdf(KNOWN)),
        kinds.WORKBOOK: documents.workbook(A=BLOCKS[1]),
    }
    whole, outcomes = make[kind](*BLOCKS) if kind in make else others[kind], set()

    def spoilt(content):
        at = chance.randrange(len(content))
        return (
            content[:at]
            + chance.choice([b"", b"<", b"9" * 12, b"\xff", content[:at]])
            + content[at + chance.choice([0, 9, 9999]) :]
        )

    inner = "word/document.xml" if kind == kinds.WORD else "xl/worksheets/sheet1.xml"
    for number in range(40):
        content = rewritten(whole, **{inner: spoilt}) if whole[:2] == b"PK" and number % 4 else spoilt(whole)
        try:
            outcomes.add(type(kinds.extract(kind, content, "a", "utf-8").text))
        except DataError:
            outcomes.add(None)
    assert str in outcomes


@pytest.mark.parametrize("model", ["trained", "first release"])
def test_a_cell_or_an_item_ends_an_entity(cli, trained, file, model):
    model = trained if model == "trained" else EXAMPLES.parent / "tests" / "checkpoints" / "format-1"
    names = "Mara\tVoss\tMara\nVoss\tMara\tVoss\n" + "\nMara Voss\nMara\nVoss\nMara Voss" * (model == trained)
    for path in (file("a.txt", names), file("a.docx", documents.word("Mara", "Voss", [["Mara", "Voss"]]))):
        (row,) = json_lines(cli("tag", model, path, "--unit", "file", "--threshold", 0.001))
        assert row["entities"] and not [one for one in row["entities"] if {"\t", "\n"} & set(one["word"])]


def test_the_printed_word_rules_mend_what_printing_does():
    text = "Cliﬀord Dun\u00ad\nmore Varga2,3 of Rotter-\r\ndam, a London-\nbased Oslo/Bergen and/or p53 Ｖｏｓｓ"
    words = [as_read(text[start:end], "compounds-3") for start, end in cut_words(text, "compounds-3")]
    assert " ".join(words) == (
        "Clifford Dunmore Varga 2,3 of Rotterdam , a London - based Oslo / Bergen and/or p53 Voss"
    )
    assert as_read("ﬀ", "standard-2") == "ﬀ"


def test_a_workbook_with_a_row_for_each_document(cli, trained, file, tmp_path):
    (tmp_path / "in").mkdir()
    file("in/=a.pdf", documents.pdf(KNOWN, KNOWN))
    file("in/b.txt", "\n")
    cli("tag", trained, tmp_path / "in", "--rows", "document", "--output", tmp_path / "a.xlsx")
    assert load_workbook(tmp_path / "a.xlsx").get_sheet_by_index(0).to_python() == [
        ["id", "LOC", "ORG", "PER"],
        [f"{tmp_path}/in/=a.pdf", "Oslo", "", "Mara Voss"],
        [f"{tmp_path}/in/b.txt", "", "", ""],
    ]
    cli("tag", trained, file("a.jsonl", [{"id": "=1+1", "text": KNOWN}]), "--output", tmp_path / "b.xlsx")
    assert b"<f>" not in zipfile.ZipFile(tmp_path / "b.xlsx").read("xl/worksheets/sheet1.xml")
    cli("tag", trained, tmp_path / "in", "--output", tmp_path / "a.csv")
    assert (tmp_path / "a.csv").read_text("utf-8").startswith("\ufeffid,entity_group,score,word,start,end,page\n")


@pytest.mark.parametrize("command", ["tag", "select", "redact"])
def test_an_ending_that_is_not_written_is_refused(cli, trained, file, tmp_path, command):
    assert "cannot write" in cli.fails(command, trained, file("a.txt", KNOWN), "--output", tmp_path / "a.docx")
    assert "cannot write" in cli.fails("convert", EXAMPLES / "test.conll", tmp_path / "a.xlsx", "--to", "conll")


def test_documents_are_unlabelled_text(train, trained, file):
    folder = train(
        "--teacher", trained, "--unlabeled_file", file("a.pdf", documents.pdf("Ivo left.")), "--swapped_words", 0
    )
    assert results_of(folder)["unlabelled_words"] == 3


def test_a_pdfs_short_paragraphs_stay_apart_and_its_wrapped_lines_together(file):
    short, long = ["Ana Ruiz 12", "Bo Lind 9", "Cy Okafor 7", "Di Voss 4"], "The crew met Ana Ruiz in Cadiz. " * 9
    for blocks in (short, [*short, long.strip()]):
        ((_, entry),) = entries(file("a.pdf", documents.pdf(*blocks)), ReadOptions(tagged=False, unit="file"))
        assert [" ".join(block.split()) for block in entry.sentence.text.split("\n\n")] == blocks


WRAPPED = [
    "The tenant said that in the morning she had met Odile",
    "Brandt by the station, and that they went to see Tomas",
    "Fenwick.",
]
ROWS = [("Odile Brandt", "Director"), ("Mara Voss", "Clerk")]
TABLE = "".join(line(cell, 20 + 90 * x, 150 - 16 * y) for y, row in enumerate(ROWS) for x, cell in enumerate(row))
FIELD = "/Subtype/Widget/FT/Tx/T(a)/V(Odile Brandt)/Rect[20 20 200 40]/DA(0 g /F 11 Tf)"
PDFS = {
    "double spacing": (
        bare_pdf("".join(line(one, y=150 - 26 * at) for at, one in enumerate(WRAPPED))),
        "\n".join(WRAPPED),
    ),
    "justified": (
        bare_pdf(line("to Ann Lee") + line("to Ann Lee", y=100) + line("a b", y=86, before="41.03 Tw")),
        "to Ann Lee\n\nto Ann Lee\na b",
    ),
    "turned table": (bare_pdf(f"0 1 -1 0 300 0 cm {TABLE}", "/Rotate 90"), "Odile Brandt\tDirector\nMara Voss\tClerk"),
    "turned page": (bare_pdf(TABLE, "/Rotate 270"), "Odile Brandt\tDirector\nMara Voss\tClerk"),
    "one line upside down": (
        bare_pdf(line("It is signed here") + "-1 0 0 -1 400 200 cm " + line("by Odile") + line("Brandt", 68)),
        "It is signed here\n\nby Odile Brandt",
    ),
    "accents": (bare_pdf("BT /F 12 Tf 20 90 Td [(Ren)-112(´)444(ee isn)(´)(t)] TJ ET"), "Renée isn´t"),
    "field": (
        bare_pdf(line("Name:"), catalog="/AcroForm<</Fields[5 0 R]>>", annotation=FIELD),
        "Name:\n\nOdile Brandt",
    ),
    "note": (bare_pdf(line("A"), annotation="/Subtype/FreeText/Contents(Call Ivo)/Rect[20 20 90 40]"), "A\n\nCall Ivo"),
    "drawn twice": (bare_pdf(line("by Mara V") + line("by Mara Voss", before="1 Tr")), "by Mara Voss"),
    "spaced out": (
        bare_pdf("BT /F 12 Tf 20 90 Td [(I)-300(v)-300(o)-800(H)-300(o)-300(l)-300(m)] TJ ET " + line("a b c d", y=20)),
        "Ivo Holm\n\na b c d",
    ),
    "black box": (bare_pdf(line("Pay") + line("900", y=90) + "15 85 60 18 re f"), "Pay"),
    "white box": (bare_pdf(line("Pay") + line("900", y=90) + "1 g 15 85 60 18 re f"), "Pay"),
    "cropped": (bare_pdf(line("Pay") + line("900", y=20), pages="/MediaBox[0 0 400 200]/CropBox[0 99 400 200]"), "Pay"),
}


@pytest.mark.parametrize("name", PDFS)
def test_a_pdf_is_read_as_a_person_reads_it(file, name):
    assert texts(file("a.pdf", PDFS[name][0])) == [PDFS[name][1]]


def test_threads_may_read_pdfs_at_once():
    content = documents.pdf(*[KNOWN] * 30)
    with ThreadPoolExecutor(4) as pool:
        found = set(pool.map(lambda _: pdf.extract(content, "a", "utf-8").text, range(24)))
    assert [one.count(KNOWN) for one in found] == [30]


@pytest.mark.parametrize("mode", [0, 3])
def test_a_scan_with_a_stamp_is_named_and_one_with_ocr_is_not(trained, file, capsys, mode):
    def draw(canvas):
        canvas.drawInlineImage(Picture.effect_noise((90, 90), 20), 0, 0, 595, 842)
        canvas.drawString(40, 20, "Received on the third of May, as one page of one, by post", mode)

    assert main(["tag", str(trained), str(file("a.pdf", documents.drawn(draw)))]) == (mode == 0)
    out, err = capsys.readouterr()
    assert "by post" in out and ("scanned page(s) 1" in err) == (mode == 0) and "pictures" in err


def plain_mail(body, charset=None, more=""):
    kind = f"Content-Type: text/plain; charset={charset}{more}\n" if charset else ""
    return f"From: a@x.example (Mara Voss)\nTo: Bo <b@x.example>; Di <d@x.example>\n{kind}\n".encode() + body


@pytest.mark.parametrize(
    ("charset", "codec", "name"),
    [
        ("gb2312", "gbk", "陈堃"),
        ("shift_jis", "cp932", "髙橋"),
        ("iso-8859-1", "cp1252", "Š’"),
        ("windows-874", "cp874", "ก"),
    ],
)
def test_a_mail_is_decoded_as_a_mail_program_decodes_it(file, charset, codec, name):
    subject = f"Subject: =?{charset}?B?{base64.b64encode(name.encode(codec)).decode()}?=\n".encode()
    (text,) = texts(file("a.eml", subject + plain_mail(name.encode(codec), charset)))
    assert text.count(name) == 2 and "(Mara Voss)" in text and "Di <d@x.example>" in text


def test_a_mail_that_does_not_decode_is_refused_and_the_rest_of_a_mailbox_is_read(file, caplog):
    for content in (plain_mail(b"Hi").decode().encode("utf-16"), plain_mail(b"Jos\xe9"), plain_mail(b"Hi", "x-odd")):
        with pytest.raises(DataError, match="save it as UTF-8"):
            texts(file("a.eml", content))
    assert "José" in texts(file("a.eml", plain_mail(b"Jos\xe9")), encoding="cp1252")[0]
    start = b"\nFrom a@x.example Mon Jan  1 10:00:00 2024\n"
    assert "Second" in texts(file("a.mbox", start + plain_mail(b"First", "x-odd") + start + plain_mail(b"Second")))[0]
    assert "not message 1 (its character set 'x-odd' is unknown" in caplog.text


def test_the_soft_line_breaks_of_a_mail_are_joined(file):
    content = plain_mail(b"> by Mara  \n> Voss\nand Callo \nway\n", "utf-8", "; format=flowed; delsp=yes")
    assert texts(file("a.eml", content))[0].endswith("> by Mara Voss\nand Calloway\n")


def test_a_page_keeps_its_spans_whole_and_is_read_to_its_end(file):
    content = "<html><p><span>M</span><span>ara</span> <input value=Voss></p></html>By Ivo"
    assert texts(file("a.html", content))[0].split() == ["Mara", "Voss", "By", "Ivo"]


def test_words_drop_caps_joined_paragraphs_and_embedded_pages(file):
    body = (
        b'<w:p><w:pPr><w:framePr w:dropCap="drop"/></w:pPr><w:r><w:t>O</w:t></w:r></w:p>'
        b"<w:p><w:pPr><w:rPr><w:del/></w:rPr></w:pPr><w:r><w:t>di</w:t></w:r></w:p>"
        b'<w:p><w:r><w:t>le</w:t></w:r></w:p><w:altChunk r:id="c"/>'
    )
    parts = {
        "word/more.html": b"<p>Ivo</p>",
        "word/document.xml": lambda xml: xml.replace(b"<w:body>", b"<w:body>" + body),
        "[Content_Types].xml": lambda xml: xml.replace(
            b"</Types>", b'<Default Extension="html" ContentType="text/html"/></Types>'
        ),
        "word/_rels/document.xml.rels": lambda xml: xml.replace(
            b"</Relationships>", b'<Relationship Id="c" Type="aFChunk" Target="more.html"/></Relationships>'
        ),
    }
    assert texts(file("a.docx", rewritten(documents.word("End"), **parts))) == ["Odile\n\nIvo\n\nEnd\n"]


def test_a_workbooks_comments_and_text_boxes_are_read(tmp_path):
    with xlsxwriter.Workbook(tmp_path / "a.xlsx") as book:
        sheet = book.add_worksheet()
        sheet.write_column(0, 0, ["text", KNOWN])
        sheet.write_comment(1, 0, "Ask Ivo")
        sheet.insert_textbox(4, 4, "Seen by Di")
    assert texts(tmp_path / "a.xlsx") == [KNOWN, "Ask Ivo\n\nSeen by Di\n"]
    assert "Ask Ivo" in texts(tmp_path / "a.xlsx", as_documents=True)[0]
