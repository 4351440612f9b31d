"""A page on which a person pastes text and moves the threshold."""

import re
import threading
from collections.abc import Callable, Iterator
from functools import lru_cache

import gradio

from ..data.documents import Document
from ..inference.predictions import Predictions
from ..inference.predictor import Predictor
from ..views.pages import entities_html

MAX_CHARACTERS = 100_000
BEST = "The best answer"
THRESHOLD = "Spans above a threshold"
_STEP = 0.01
_EXAMPLE = "Ines Calloway joined Northgate Freight in Rotterdam last spring, after six years with the Port of Oslo."


def renderer(predictor: Predictor) -> Callable[[str, str, float], str]:
    """The page's one function: its three inputs → HTML."""
    one_at_a_time = threading.Lock()

    @lru_cache(maxsize=8)
    def read(text: str) -> Predictions:
        """Moving the threshold does not run the encoder again."""
        return next(predictor.read([Document.from_text(text)]))

    def show(text: str, mode: str, threshold: float) -> str:
        if len(text) > MAX_CHARACTERS:
            return f"<p>This page takes up to {MAX_CHARACTERS:,} characters; <code>localcrf tag</code> takes more.</p>"
        text = re.sub("[\ud800-\udfff]", "\ufffd", text)  # Half of a pair cannot be sent back.
        with one_at_a_time:
            (row,) = read(text).rows(None if mode == BEST else threshold)
        return entities_html(text, row.entities, predictor.types)

    return show


def demo_page(predictor: Predictor) -> gradio.Blocks:
    show = renderer(predictor)

    def update(text: str | None, mode: str, threshold: float | None) -> Iterator[str]:
        """It gets a threshold unchecked, at each key that is typed."""
        yield "<p>Working…</p>"
        yield show(text or "", mode, min(max(threshold or 0.0, _STEP), 1.0))

    with gradio.Blocks(title="localcrf", analytics_enabled=False) as page:
        gradio.Markdown(
            "# localcrf\nPaste a text. Each number is the probability that exactly that span is an entity of that type."
        )
        text = gradio.Textbox(_EXAMPLE, label="Text", lines=4, max_lines=12)
        mode = gradio.Radio([BEST, THRESHOLD], value=BEST, label="Show")
        about = "Lower finds more; higher is surer."
        threshold = gradio.Slider(0.0, 1.0, 0.5, step=_STEP, label="Threshold", info=about, visible=False)
        result = gradio.HTML(elem_id="entities")
        mode.change(lambda chosen: gradio.update(visible=chosen == THRESHOLD), mode, threshold, show_progress="hidden")
        events = [page.load, text.change, mode.change, threshold.change]
        inputs = [text, mode, threshold]
        gradio.on(
            events,
            update,
            inputs,
            result,
            preprocess=False,
            trigger_mode="always_last",
            show_progress="hidden",
            concurrency_limit=None,  # Whoever waits for another's text sees that the page is working.
        )
    return page


def serve_demo(predictor: Predictor, host: str, port: int | None) -> None:
    theme = gradio.themes.Default(font=["system-ui", "sans-serif"], font_mono=["monospace"])  # No fonts to fetch.
    demo_page(predictor).launch(
        server_name=host, server_port=port, share=False, theme=theme, ssr_mode=False, footer_links=[]
    )
