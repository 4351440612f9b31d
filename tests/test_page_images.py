"""A redacted page shows what a viewer showed and was read, and nothing else. These look at the rendered copy."""

import random

import numpy as np
import pypdfium2
import pytest
from documents import bare_pdf, drawn, line
from PIL import Image

from localcrf.data.extractors import pdf
from localcrf.redaction.page_images import write_blacked_out

NAME = "Mara Voss"
DARK = 70


def rendered(content):
    document = pypdfium2.PdfDocument(content)
    return np.array(document[0].render(2).to_pil().convert("L"), int)


@pytest.fixture
def redacted(tmp_path):
    def run(content, keep_pictures=False):
        text = pdf.extract(content, "a", "utf-8").text
        spans = [(at, at + len(NAME)) for at in range(len(text)) if text.startswith(NAME, at)]
        write_blacked_out(content, "a", spans, tmp_path / "copy.pdf", keep_pictures)
        return rendered((tmp_path / "copy.pdf").read_bytes())

    return run


def is_blacked(copy, whole, without):
    """Whether the copy is black wherever `whole` has something that `without` lacks, and between its strokes."""
    (top, left), (bottom, right) = (pick(np.argwhere(abs(whole - without) > 99), 0) for pick in (np.min, np.max))
    return copy[top + 1 : bottom, left + 1 : right].max() < DARK


def is_shown(copy, original):
    """Whether the copy has the ink of `original`, and paper between its strokes."""
    (top, left), (bottom, right) = (pick(np.argwhere(original < 99), 0) for pick in (np.min, np.max))
    area = slice(top, bottom), slice(left, right)
    return np.corrcoef(copy[area].ravel(), original[area].ravel())[0, 1] > 0.7


@pytest.mark.parametrize("seed", range(12))
def test_no_ink_shows_where_there_was_a_hidden_name_or_a_picture(redacted, seed):
    chance = random.Random(seed)
    font, size = chance.choice(["Helvetica", "Times-Italic", "Courier-Bold"]), chance.randint(7, 26)
    turn, angle = chance.choice([0, 90, 180, 270]), chance.choice([0, 0, 90, 180, 270])
    x, y, width = chance.randint(-150, -60), chance.randint(-150, -90), chance.randint(10, 150)

    def page(*parts):
        def draw(canvas):
            canvas.setPageRotation(turn)
            canvas.translate(200, 200)
            canvas.rotate(angle)
            canvas.setFont(font, size)
            if "text" in parts:
                canvas.drawString(x, 120, "Signed in the spring")
            if "name" in parts:
                canvas.drawString(x, 40, NAME)
            if "picture" in parts:
                canvas.beginForm("inner", -200, -200, 200, 200)
                canvas.drawInlineImage(Image.new("L", (9, 9), 120), x, y, width, 40)
                canvas.endForm()
                canvas.translate(7, 9)
                canvas.doForm("inner")
            canvas.showPage()

        return drawn(draw, (400, 400))

    whole = page("text", "name", "picture")
    copy = redacted(whole)[:800, :800]
    assert is_blacked(copy, rendered(page("name")), 255) and is_blacked(copy, rendered(page("picture")), 255)
    assert is_shown(copy, rendered(page("text")))
    kept = redacted(whole, keep_pictures=True)[:800, :800]
    assert is_blacked(kept, rendered(page("name")), 255) and not is_blacked(kept, rendered(page("picture")), 255)


SIGNED = line("Signed by")
UNREAD = {
    "actual text": "BT /F 14 Tf 20 90 Td /Span<</ActualText(Mara Voss)>>BDC (Ma) Tj (ra ) Tj (Voss) Tj EMC ET",
    "false actual text": "BT /F 14 Tf 20 90 Td /Span<</ActualText(the seller)>>BDC (Ivo Brandt) Tj EMC ET",
    "signature": "20 80 m 30 120 40 60 50 100 c 60 60 70 120 80 80 c S",
    "letters as shapes": "20 80 2 12 re 20 80 8 2 re 31 80 2 12 re 36 80 2 12 re 36 90 8 2 re f",
    "shapes under invisible text": "20 90 2 9 re 26 90 2 9 re 32 90 2 9 re f " + line("HHH", y=90, before="3 Tr"),
}


@pytest.mark.parametrize("name", UNREAD)
def test_what_is_not_tied_to_the_text_is_black(redacted, name):
    content = bare_pdf(SIGNED + UNREAD[name])
    copy = redacted(content)[:400, :800]
    assert is_blacked(copy, rendered(content), rendered(bare_pdf(SIGNED))) and is_shown(
        copy, rendered(bare_pdf(SIGNED))
    )


@pytest.mark.parametrize("kind", ["Square/IC[0 0 0]", "Redact/IC[0 0 0]", "Polygon/IC[0 0 0]"])
def test_an_earlier_black_box_stays(redacted, kind):
    secret = line("salary 900", y=90)
    copy = redacted(bare_pdf(SIGNED + secret, annotation=f"/Subtype/{kind}/Rect[15 85 120 105]"))
    assert is_blacked(copy, rendered(bare_pdf(secret)), 255)


def test_a_page_keeps_the_size_and_the_crop_that_it_inherits(redacted):
    boxes = "/MediaBox[0 0 900 300]/CropBox[10 120 880 200]"
    content = bare_pdf(
        line("Far right", 800) + line("Cut off", y=20), pages=boxes, annotation="/Subtype/Link/Rect[0 0 9 9]"
    )
    copy, original = redacted(content), rendered(content)
    assert np.allclose(copy.shape, original.shape, atol=2) and is_shown(copy, original)


def test_the_rules_of_a_table_stay_and_hide_nothing(redacted):
    content = bare_pdf(SIGNED + "15 140 150 30 re 165 140 150 30 re S")
    assert is_shown(redacted(content), rendered(content))
