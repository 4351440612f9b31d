import json
import os
import re
import shutil
import subprocess
import sys
import threading
import time

import documents
import pytest
from helpers import EXAMPLES
from playwright.sync_api import Error, expect, sync_playwright
from test_surviving import free_port

from localcrf.annotating.demo_page import THRESHOLD, demo_page
from localcrf.cli import main
from localcrf.views.pages import entities_html
from localcrf.views.terminal import marked

HOSTILE = "<script>window.ran = 1</script> <img src=x onerror='window.ran = 1'> &amp; ${window.ran = 1} {{7*7}}"
KNOWN = "Mara Voss opened a bakery in Oslo last winter."


@pytest.fixture
def page():
    if not shutil.which("chromium") and not os.environ.get("CI"):
        pytest.skip("Chromium is not installed")
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        page.route(lambda url: not url.startswith(("file:", "http://127.0.0.1")), lambda route: route.abort())
        yield page


def fits_a_phone(page):
    page.set_viewport_size({"width": 360, "height": 700})
    return page.evaluate("document.documentElement.scrollWidth") <= 360


_WORDS_FROM_THE_LEFT = """() => {
    const walker = document.createTreeWalker(document.querySelector("div"), NodeFilter.SHOW_TEXT), found = [];
    while (walker.nextNode()) {
        const node = walker.currentNode, range = document.createRange();
        for (const word of node.data.matchAll(/[\\p{L}\\d.]+/gu)) {
            range.setStart(node, word.index), range.setEnd(node, word.index + word[0].length);
            found.push([range.getBoundingClientRect().left, word[0]]);
        }
    }
    return found.sort((a, b) => a[0] - b[0]).map(one => one[1]);
}"""


@pytest.mark.parametrize("text", ["עובד Microsoft Azure בשנת 2020 שם", "He met דוד כהן ביום 12 there"])
def test_labels_leave_mixed_directions_in_order(page, text):
    page.set_content(entities_html(text, [], []))
    plain = page.evaluate(_WORDS_FROM_THE_LEFT)
    for word in re.finditer(r"\S+", text):
        entity = {"entity_group": "ORG", "start": word.start(), "end": word.end(), "score": 0.5}
        page.set_content(entities_html(text, [entity], []))
        found = page.evaluate(_WORDS_FROM_THE_LEFT)
        at = found.index("ORG")
        assert found[at + 1] == "0.50" and word[0] in found[max(at - 1, 0) : at + 3]
        assert found[:at] + found[at + 2 :] == plain


def test_a_terminal_gets_colours_but_none_of_the_texts_own_escapes():
    entities = [{"entity_group": "PER", "start": 5, "end": 9, "score": 0.912}]
    assert marked("\x1b[2J Mara", entities, ["PER"], colour=False) == r"\x1b[2J [Mara | PER 0.91]"
    coloured = marked("\x1b[2J Mara", entities, ["PER"], colour=True)
    assert "\x1b[30;48;5;" in coloured and "\x1b[2J" not in coloured


def test_a_notebook_and_an_html_file(cli, trained, tagger, page, tmp_path):
    (tmp_path / "in.txt").write_text(f"{KNOWN}\n{HOSTILE}\n")
    cli("tag", trained, tmp_path / "in.txt", "--to", "html", "--output", tmp_path / "out.html")
    page.goto((tmp_path / "out.html").as_uri())
    assert page.locator("article").first.locator("mark span").all_text_contents() == ["Mara Voss", "Oslo"]
    assert page.locator("script, img").count() == 0
    assert page.locator("#legend mark").all_text_contents() == ["LOC", "ORG", "PER"] and page.text_content("h1")
    assert page.locator("h2").first.text_content() == f"{tmp_path / 'in.txt'}:1" and fits_a_phone(page)
    page.set_content(tagger.show(HOSTILE, types=[])._repr_html_())
    assert page.text_content("div") == HOSTILE and page.evaluate("window.ran") is None


def test_the_page_of_texts_can_be_searched_and_says_where_a_hit_is_and_what_was_skipped(
    cli, trained, page, file, tmp_path
):
    (tmp_path / "in").mkdir()
    file("in/a.txt", "It was then that Mara\nVoss left.")
    file("in/b.pdf", documents.pdf("First", None, KNOWN))
    file("in/broken.pdf", b"%PDF-1.4 no more")
    arguments = [tmp_path / "in", "--unit", "file", "--gazetteer", file("names.tsv", "Mara Voss\tPER\n")]
    assert main(list(map(str, ["tag", trained, *arguments, "--output", tmp_path / "a.html"]))) == 1
    page.goto((tmp_path / "a.html").as_uri())
    assert page.evaluate("window.find('that Mara Voss')") and "broken.pdf" in page.text_content("#unread")
    assert page.locator("section", has_text="bakery").locator("h2").text_content().endswith("b.pdf, page 2")
    sure, unsure = (
        entities_html("a", [{"entity_group": "X", "start": 0, "end": 1, "score": one}], []) for one in (1, 0.43)
    )
    assert "dashed" in unsure and "dashed" not in sure


_LEAST_CONTRAST = """() => {
    const light = colour => colour.match(/[\\d.]+/g).slice(0, 3).map(one => one / 255)
        .map(one => one <= 0.04045 ? one / 12.92 : ((one + 0.055) / 1.055) ** 2.4)
        .reduce((sum, one, at) => sum + one * [0.2126, 0.7152, 0.0722][at], 0.05);
    const behind = one => getComputedStyle(one).backgroundColor.startsWith("rgba") ? behind(one.parentElement) : one;
    return Math.min(...[...document.querySelectorAll("body :is(p, span, small, td, th, label)")].map(one => {
        const ratio = light(getComputedStyle(one).color) / light(getComputedStyle(behind(one)).backgroundColor);
        return Math.max(ratio, 1 / ratio);
    }));
}"""


@pytest.mark.parametrize(("scheme", "paper"), [("light", "rgb(255, 255, 255)"), ("dark", "rgb(20, 24, 31)")])
def test_the_report_is_legible_in_both_schemes_and_keeps_short_names_whole(cli, trained, page, tmp_path, scheme, paper):
    cli("evaluate", trained, EXAMPLES / "test.conll", "--report", tmp_path / "a.html")
    page.emulate_media(color_scheme=scheme)
    page.goto((tmp_path / "a.html").as_uri())
    assert page.evaluate("getComputedStyle(document.body).backgroundColor") == paper and fits_a_phone(page)
    assert page.evaluate(_LEAST_CONTRAST) >= 4.5
    assert page.locator("#types th", has_text="LOC").bounding_box()["height"] < 32


def test_the_report(cli, trained, page, tmp_path):
    extra = "\n<script>window.ran=1</script>\tB-<img/src=x>\n"
    (tmp_path / "a.conll").write_text((EXAMPLES / "test.conll").read_text() + extra)
    scores = json.loads(cli("evaluate", trained, tmp_path / "a.conll", "--json", "--report", tmp_path / "report.html"))
    page.goto((tmp_path / "report.html").as_uri())
    assert page.locator(".figures b").first.text_content() == f"{100 * scores['f1']:.2f}"
    assert page.locator("#types tr th:first-child").all_text_contents() == ["Type", *scores["per_type"]]
    rows = [
        [int(cell or 0) for cell in row.locator("td").all_text_contents()]
        for row in page.locator("#confusions tr").all()
    ]
    assert list(map(sum, rows[1:-1])) == [row["support"] for row in scores["per_type"].values()]
    assert page.locator("#curve polyline").is_visible() and page.locator("#reliability circle").count() > 1
    assert page.locator("article.error").count() == sum(scores["errors"].values())
    assert "<script>window.ran=1</script>" in page.text_content("body") and page.locator("script, img").count() == 0
    threshold, precision, _ = page.locator("#goals tr", has_text="80%").locator("td").all_text_contents()
    there = json.loads(cli("evaluate", trained, tmp_path / "a.conll", "--json", "--threshold", threshold))
    assert precision == f"{100 * there['precision']:.2f}" and there["precision"] >= 0.8
    assert page.locator("#thresholds tr").count() > 8 and page.locator('.error mark[style*="border-bottom"]').count()
    page.get_by_label("missed").check()
    assert page.locator("article.error:visible").count() == scores["errors"]["missed"]
    page.get_by_label("<img/src=x>").check()
    page.get_by_label("every kind").check()
    expect(page.locator("article.error:visible")).to_contain_text(["<script>"])
    assert page.locator("article.error:visible").count() == 1 and fits_a_phone(page)


_HIDDEN_CELLS = """() => [...document.querySelectorAll("th, td")].filter(cell => {
    const range = document.createRange();
    range.selectNodeContents(cell);
    const own = range.getBoundingClientRect(), room = cell.closest("section").getBoundingClientRect();
    return own.width && (own.left < room.left - 1 || own.right > Math.min(room.right, innerWidth) + 1);
}).map(cell => cell.textContent)"""


def report_of(cli, file, pairs):
    """Of one-word sentences, each with an annotated and a predicted label."""
    gold, guess = (
        file(f"{side}.conll", "".join(f"w{at} {one[side]}\n\n" for at, one in enumerate(pairs))) for side in (0, 1)
    )
    cli("evaluate", gold, "--predictions", guess, "--report", gold.with_suffix(".html"))
    return gold.with_suffix(".html").as_uri()


@pytest.mark.parametrize("count", [2, 6, 14, 25])
@pytest.mark.parametrize("width", [360, 768, 1280])
def test_no_table_of_the_report_hides_a_digit(cli, file, page, count, width):
    labels = [f"B-a_very_long_name_of_the_type_number_{number}" for number in range(count)]
    pairs = [(one, other) for one in labels for other in [one] * 37 + labels[:3] + ["O"]] + [(labels[0],) * 2] * 1400
    page.goto(report_of(cli, file, pairs))
    page.set_viewport_size({"width": width, "height": 700})
    assert page.evaluate(_HIDDEN_CELLS) == [] and page.evaluate("document.documentElement.scrollWidth") <= width
    assert page.locator("#confusions td", has_text="1438").is_visible()


def test_the_reports_counts_and_its_cap_follow_the_type_filter(cli, file, page):
    page.goto(report_of(cli, file, [("B-COMMON", "O")] * 1005 + [("B-RARE", "O")] * 7 + [("B-RARE", "B-RARE")]))
    assert page.inner_text("#missed summary") == "Missed: 1012 (1007 are shown)"
    page.get_by_label("RARE").check()
    assert page.inner_text("#missed summary") == "Missed: 7" and page.locator("article.error:visible").count() == 7


def test_a_report_names_its_threshold(cli, trained, tmp_path):
    for flags in (["--threshold", "PER=0.2"], []):
        cli("evaluate", trained, EXAMPLES / "test.conll", "--report", tmp_path / "report.html", *flags)
        assert ("--threshold PER=0.2" in (tmp_path / "report.html").read_text()) == bool(flags)


def test_a_second_user_of_the_demo_sees_that_it_is_working(tagger, page, monkeypatch):
    predictor, release = tagger._predictor.only(None), threading.Event()
    read = predictor.read
    monkeypatch.setattr(predictor, "read", lambda texts: (texts[0].text != "slow" or release.wait(60)) and read(texts))
    demo = demo_page(predictor)
    address = demo.launch(server_name="127.0.0.1", server_port=free_port(), prevent_thread_lock=True, quiet=True)[1]
    try:
        pages = page, page.context.browser.new_page()
        pages[1].route(lambda url: not url.startswith("http://127.0.0.1"), lambda route: route.abort())
        for own in pages:
            own.goto(address)
            expect(own.locator("#entities")).to_contain_text("spring", timeout=60_000)
        for own, text in zip(pages, ("slow", KNOWN), strict=True):
            own.get_by_label("Text").fill(text)
            expect(own.locator("#entities")).to_contain_text("Working", timeout=20_000)
        release.set()
        expect(pages[1].locator("#entities")).to_contain_text("bakery", timeout=60_000)
        type_half_a_pair = "box => { box.value = 'half \\ud83d pair'; box.dispatchEvent(new Event('input')) }"
        page.get_by_label("Text").evaluate(type_half_a_pair)
        expect(page.locator("#entities")).to_contain_text("\ufffd", timeout=20_000)
    finally:
        release.set()
        demo.close()


def test_the_demo_clears_its_result_while_it_works(tagger):
    (update,) = (one.fn for one in demo_page(tagger._predictor).fns.values() if one.name == "update")
    first, last = update(KNOWN, THRESHOLD, None)
    assert "Working" in first and "Mara Voss" in last


def test_the_demo(trained, tagger, page):
    port = free_port()
    server = subprocess.Popen([sys.executable, "-m", "localcrf", "demo", trained, "--port", str(port)])
    try:
        while True:
            assert server.poll() is None
            try:
                page.goto(f"http://127.0.0.1:{port}")
                break
            except Error:
                time.sleep(0.5)
        expect.set_options(timeout=60_000)
        expect(page.locator("#entities")).to_contain_text("last")
        text, counts = "Lena Hartmann teaches music in Zurich, and Rafael Ortega resigned from Nimbus Telecom.", set()
        page.get_by_label("Text").fill(text)
        expect(page.locator("#entities mark span")).to_have_text([entity["word"] for entity in tagger(text)])
        page.get_by_label("Spans above a threshold").check()
        for threshold in (0.01, 0.99):
            page.get_by_label("number input for Threshold").clear()
            page.get_by_label("number input for Threshold").press_sequentially(str(threshold), delay=150)
            expected = [entity["word"] for entity in tagger(text, threshold=threshold)]
            expect(page.locator("#entities mark span")).to_have_text(expected)
            counts.add(len(expected))
        assert len(counts) == 2 and page.locator(".toast-body.error").count() == 0 and fits_a_phone(page)
        page.get_by_label("number input for Threshold").fill("1")
        page.get_by_label("Text").fill(HOSTILE)
        expect(page.locator("#entities")).to_contain_text(HOSTILE)
        assert page.evaluate("window.ran") is None
    finally:
        server.kill()
        server.wait()
