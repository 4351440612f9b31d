"""Writes documents as other programs do."""

import html
import io
from email.message import EmailMessage

import docx
import xlsxwriter
from reportlab.lib.styles import getSampleStyleSheet
from reportlab.pdfgen.canvas import Canvas
from reportlab.platypus import PageBreak, Paragraph, SimpleDocTemplate, Table


def pdf(*blocks, **options):
    """A block is a paragraph, the rows of a table, None for the end of a page, or one of reportlab's own."""
    style, content = getSampleStyleSheet()["BodyText"], io.BytesIO()

    def flowing(block):
        if isinstance(block, str):
            return Paragraph(html.escape(block), style)
        return Table(block, colWidths=140) if isinstance(block, list) else block or PageBreak()

    SimpleDocTemplate(content, **options).build(list(map(flowing, blocks)))
    return content.getvalue()


def drawn(draw, size=(595, 842)):
    """A page on which `draw` has used reportlab's canvas."""
    canvas = Canvas(content := io.BytesIO(), size)
    draw(canvas)
    canvas.save()
    return content.getvalue()


def bare_pdf(stream, page="", pages="/MediaBox[0 0 400 200]", catalog="", annotation=None):
    """One page, spelt out. Its font is /F, and its annotation the object 5."""
    objects = [
        f"<</Type/Catalog/Pages 2 0 R{catalog}>>",
        f"<</Type/Pages/Kids[3 0 R]/Count 1{pages}>>",
        f"<</Type/Page/Parent 2 0 R/Contents 4 0 R{page}{'/Annots[5 0 R]' if annotation else ''}"
        "/Resources<</Font<</F<</Type/Font/Subtype/Type1/BaseFont/Helvetica/Encoding/WinAnsiEncoding>>>>>>>>",
        f"<</Length {len(stream)}>>stream\n{stream}\nendstream",
        f"<</Type/Annot/F 4{annotation or ''}>>",
    ]
    body = "".join(f"{number} 0 obj\n{one}\nendobj\n" for number, one in enumerate(objects, 1))
    return f"%PDF-1.7\n{body}trailer<</Root 1 0 R>>".encode("cp1252")


def line(text, x=20, y=150, before=""):
    return f"BT /F 12 Tf {before} {x} {y} Td ({text}) Tj ET "


def word(*blocks, header=""):
    document, content = docx.Document(), io.BytesIO()
    for block in blocks:
        if isinstance(block, str):
            document.add_paragraph(block)
            continue
        for row, cells in zip(document.add_table(len(block), len(block[0])).rows, block, strict=True):
            for cell, text in zip(row.cells, cells, strict=True):
                cell.text = text
    document.sections[0].header.paragraphs[0].text = header
    document.save(content)
    return content.getvalue()


def page(*blocks):
    def element(block):
        if isinstance(block, str):
            return f"<div>{html.escape(block)}</div>"
        rows = ("".join(f"<td>{html.escape(cell)}</td>" for cell in row) for row in block)
        return f"<table>{''.join(f'<tr>{row}</tr>' for row in rows)}</table>"

    return f"<!doctype html><script>var hidden</script>{''.join(map(element, blocks))}".encode()


def mail(body, **attachments):
    message = EmailMessage()
    message["From"], message["Subject"] = "Renée Fenwick <renee@x.example>", "Notes"
    message.set_content(body, cte="base64")
    for name, content in attachments.items():
        message.add_attachment(content, "application", "octet-stream", filename=name.replace("_", "."))
    return bytes(message)


def workbook(**sheets):
    content = io.BytesIO()
    with xlsxwriter.Workbook(content) as book:
        for name, rows in sheets.items():
            sheet = book.add_worksheet(name)
            for number, row in enumerate(rows):
                sheet.write_row(number, 0, row)
    return content.getvalue()
