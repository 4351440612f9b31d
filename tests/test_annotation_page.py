"""The page of `localcrf annotate`, in Chromium and over HTTP."""

import contextlib
import random
import re
import subprocess
import sys
import threading

import httpx
import pytest
from helpers import json_lines, spans_of
from playwright.sync_api import expect
from test_views import fits_a_phone, page  # noqa: F401

import localcrf
from localcrf.serving import annotation_server

# Each text, with the words to mark: the first, the last, and what they spell.
TEXTS = {
    "👩‍🔬 😀 Mara Voss left 𝒪slo": ("Mara", "Voss", "Mara Voss"),
    "我住在北京上": ("北", "京", "北京"),
    "עובד דוד כהן בשנת 2020": ("דוד", "כהן", "דוד כהן"),
    "<img src=x onerror='window.ran=1'> &amp; <b>Rosa Keel</b>": ("Rosa", "Keel", "Rosa Keel"),
}


@contextlib.contextmanager
def serving(texts, output, model):
    """The server of the command, in a thread of this process."""
    import uvicorn

    with localcrf.annotate(texts, output, model=model) as loop, annotation_server.local_listener(0) as listener:
        port = listener.getsockname()[1]
        server = uvicorn.Server(
            uvicorn.Config(annotation_server.application(loop, port, threading.Event()), log_level="error")
        )
        (thread := threading.Thread(target=server.run, args=([listener],))).start()
        try:
            yield f"http://127.0.0.1:{port}"
        finally:
            server.should_exit = True
            thread.join()


def ready(page):  # noqa: F811
    page.wait_for_selector("body[aria-busy=false]")
    return page


def words_of(page):  # noqa: F811
    return ready(page).locator("#passage span[data-word]")


def shown(page):  # noqa: F811
    words = words_of(page).all_text_contents()
    (text,) = (text for text in TEXTS if "".join(words) == text.replace(" ", ""))
    return words, TEXTS[text]


def by_mouse(page):  # noqa: F811
    words, (first, last, _) = shown(page)
    for _ in range(page.locator("#passage mark").count()):
        page.locator("#passage mark button").first.click()
    assert not page.locator("#passage mark").count()
    page.locator(".type", has_text="LOC").click()
    for word, press in ((first, page.mouse.down), (last, page.mouse.up)):
        box = words_of(page).nth(words.index(word)).bounding_box()
        page.mouse.move(box["x"] + 0.4 * box["width"], box["y"] + box["height"] / 2, steps=3)
        press()
    page.locator(".type", has_text="PER").click()
    page.click("#accept")


def by_keyboard(page):  # noqa: F811
    words, (first, last, _) = shown(page)
    onward = "ArrowLeft" if first == "דוד" else "ArrowRight"
    keys = [*[onward, "Delete"] * len(words), "Home", *[onward] * words.index(first)]
    for key in [*keys, *[f"Shift+{onward}"] * (words.index(last) - words.index(first)), "3", "Enter"]:
        page.keyboard.press(key)


@pytest.mark.parametrize("annotate", [by_mouse, by_keyboard])
def test_a_whole_job_saves_the_right_offsets(page, trained, tmp_path, annotate):  # noqa: F811
    with serving(list(TEXTS), tmp_path / "a.jsonl", trained) as address:
        page.goto(address)
        for _ in TEXTS:
            annotate(page)
        expect(page.locator("#passage")).to_have_text("Every passage is done.")
        page.keyboard.press("f")
        expect(page.locator("#command")).to_contain_text("localcrf train --train_file")
        assert page.evaluate("window.ran") is None and page.locator("img").count() == 0 and fits_a_phone(page)
    saved = {one["text"]: spans_of(one["entities"]) for one in json_lines((tmp_path / "a.jsonl").read_text("utf-8"))}
    assert saved == {
        text: [(text.index(name), text.index(name) + len(name), "PER")] for text, (*_, name) in TEXTS.items()
    }


def test_search_types_repeats_undo_going_back_and_a_second_tab(page, trained, tmp_path):  # noqa: F811
    output = tmp_path / "a.jsonl"

    def press(*keys):
        for key in keys:
            ready(page).keyboard.press(key)
        ready(page)

    def find(query):
        press("/")
        page.keyboard.type(f"{query}\n")
        ready(page).locator("#hits button").click()

    with serving(["Skua met the Skua crew", "the big Skua sank", "Mara Voss left"], output, trained) as address:
        other = page.context.browser.new_page()
        for tab in (page, other):
            tab.goto(address)
        find("crew")
        press("n")
        page.keyboard.type("boat\n")
        press("Home", "4", "r", "m")
        page.keyboard.type("ship\n")
        press("Enter")
        ships = [one for one in spans_of(json_lines(output.read_text())[0]["entities"]) if one[2] == "ship"]
        assert ships == [(0, 4, "ship"), (13, 17, "ship")]
        find("sank")
        expect(page.locator("mark", has_text="ship")).to_contain_text("Skua")
        press("s")
        assert json_lines(output.read_text())[1]["entities"] is None
        press("u", "b")
        assert len(json_lines(output.read_text())) == 1 and "accepted before" in page.text_content("#document")
        before = output.read_text()
        ready(other).click("#accept")
        expect(other.locator("#message")).to_contain_text("Another tab")
        assert output.read_text() == before


def test_a_tap_marks_a_word(page, trained, tmp_path):  # noqa: F811
    phone = page.context.browser.new_page(has_touch=True, is_mobile=True, viewport={"width": 360, "height": 700})
    with serving(["the last winter"], tmp_path / "a.jsonl", trained) as address:
        phone.goto(address)
        words_of(phone).nth(2).tap()
        phone.tap("#accept")
        expect(phone.locator("#passage")).to_have_text("Every passage is done.")
    assert (9, 15, "LOC") in spans_of(json_lines((tmp_path / "a.jsonl").read_text())[0]["entities"])


def test_another_site_can_neither_read_nor_write(trained, tmp_path):
    with serving(["Mara Voss left"], tmp_path / "a.jsonl", trained) as address:
        client = httpx.Client(base_url=address, trust_env=False)
        renamed = {"Host": "other.example", "Origin": "http://other.example"}
        for headers in ({}, {"Origin": "http://other.example"}, {"Origin": "null"}, renamed):
            assert client.post("/show", json={}, headers=headers).status_code == 403
        assert client.get("/", headers=renamed).status_code == 403 and client.get("/show").status_code == 405
        assert client.post("/show", json={}, headers={"Origin": address}).json()["passage"]
        own = client.get("/")
        assert "Mara" not in own.text and "frame-ancestors 'none'" in own.headers["content-security-policy"]


def test_a_kill_at_any_moment_loses_no_accepted_passage(trained, file, tmp_path):
    texts = file("a.txt", "".join(f"Mara Voss left on day {number}.\n" for number in range(3000)))
    command = [sys.executable, "-m", "localcrf", "annotate", texts, "--model", trained, "--port", "0", "--no_browser"]
    accepted = set()
    for delay in (random.Random(seed).uniform(0.2, 0.8) for seed in range(3)):
        with subprocess.Popen(command, cwd=tmp_path, stderr=subprocess.PIPE, text=True) as server:
            address = next(found[0] for line in server.stderr if (found := re.search(r"http://\S+", line)))
            client = httpx.Client(base_url=address, trust_env=False, headers={"Origin": address}, timeout=60)
            state = client.post("/show", json={}).json()
            assert state["accepted"] >= len(accepted)
            threading.Timer(delay, server.kill).start()
            with contextlib.suppress(httpx.TransportError):
                while passage := state["passage"]:
                    asked = {"revision": state["revision"], "key": passage["key"], "spans": [[0, 2, "PER"]]}
                    state = client.post("/decide", json=asked).raise_for_status().json()
                    accepted.add("".join(gap + word for gap, word in passage["words"]))
        assert accepted <= {one.text for one in localcrf.read(tmp_path / "labels.jsonl")}
    assert len(accepted) > 3
